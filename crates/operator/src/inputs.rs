//! A rollout's policies as they are now, read again only when one of them, or a source of theirs, has changed.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use tranche_api::{FleetPolicy, Input};
use tranche_plan::rollout::Problem;
use tranche_render::{Content, Policy, PolicyError, SourceKind, Sources, sources_of};

use crate::{
    hub::{Hub, HubError},
    store::Key,
    wake::Waker,
};

#[derive(Clone)]
pub struct Resolved {
    pub content: Arc<Content>,
    pub resources: Vec<Input>,
}

/// The versions of all that went into a result.
#[derive(PartialEq)]
struct Versions {
    policies: Vec<(Option<String>, Option<i64>)>,
    sources: BTreeMap<(SourceKind, String), Option<String>>,
}

#[derive(Default)]
pub struct Inputs(Option<(Versions, Result<Resolved, Problem>)>);

impl Inputs {
    pub async fn read(
        &mut self,
        hub: &Hub,
        rollout: &Key,
        names: &[String],
        waker: &Waker,
    ) -> Result<Result<Resolved, Problem>, HubError> {
        let found: Vec<_> = names.iter().map(|name| (name, hub.policies.get(&rollout.sibling(name), waker))).collect();
        let missing: Vec<_> =
            found.iter().filter(|(_, policy)| policy.is_none()).map(|(name, _)| name.as_str()).collect();
        if !missing.is_empty() {
            return Ok(Err(Problem::policies_not_found(&missing)));
        }
        let policies: Vec<_> = found.into_iter().filter_map(|(_, policy)| policy).collect();
        let sources = policies.iter().flat_map(|policy| sources_of(&policy.spec)).map(|(kind, source)| {
            let key = rollout.sibling(&source.name);
            let version = match kind {
                SourceKind::ConfigMap => hub.config_maps.get(&key, waker).and_then(|found| found.resource_version()),
                SourceKind::Secret => hub.secrets.get(&key, waker).and_then(|found| found.resource_version()),
            };
            ((kind, key.name), version)
        });
        let versions = Versions {
            policies: policies.iter().map(|policy| (policy.uid(), policy.metadata.generation)).collect(),
            sources: sources.collect(),
        };
        if let Some((_, result)) = self.0.as_ref().filter(|(known, _)| *known == versions) {
            return Ok(result.clone());
        }

        let mut sources = Sources::new();
        for (kind, name) in versions.sources.keys() {
            if let Some(data) = fetch(hub, *kind, &rollout.sibling(name)).await? {
                sources.insert((*kind, name.clone()), data);
            }
        }
        // Megabytes of YAML would hold up the other tasks of this thread.
        let result = tokio::task::block_in_place(|| resolve(&policies, &sources));
        Ok(self.0.insert((versions, result)).1.clone())
    }
}

async fn fetch(hub: &Hub, kind: SourceKind, key: &Key) -> Result<Option<BTreeMap<String, Vec<u8>>>, HubError> {
    Ok(match kind {
        SourceKind::ConfigMap => hub.fetch::<ConfigMap>(key).await?.map(|found| {
            let text = found.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            text.chain(found.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
        }),
        SourceKind::Secret => (hub.fetch::<Secret>(key).await?)
            .map(|found| found.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect()),
    })
}

fn resolve(policies: &[Arc<FleetPolicy>], sources: &Sources) -> Result<Resolved, Problem> {
    let problem = |subject: &str, error: PolicyError| match error {
        PolicyError::TooLarge => Problem::too_large(&format!("{subject}: {error}")),
        _ => Problem::invalid(&format!("{subject}: {error}")),
    };
    let (mut snapshots, mut resources) = (Vec::new(), Vec::new());
    for policy in policies {
        let name = policy.name_any();
        let snapshot = Policy::resolve(&name, &policy.spec, sources);
        snapshots.push(snapshot.map_err(|error| problem(&format!("FleetPolicy {name}"), error))?);
        resources.push(Input {
            kind: "FleetPolicy".into(),
            name,
            generation: policy.metadata.generation.unwrap_or_default(),
        });
    }
    let content = Content::new(snapshots).map_err(|error| problem("the policies together", error))?;
    Ok(Resolved { content: Arc::new(content), resources })
}
