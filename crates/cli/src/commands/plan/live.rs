//! `plan --live`: what each cluster's turn would change of the objects as they are on the member.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::{Client, ResourceExt};
use serde_json::Value;
use tranche_api::{ClusterGroupRollout, FleetCluster, ObjectId, RulesVersion, Treatment, marks};
use tranche_delivery::{CallError, Session, Writer};
use tranche_operator::desired;
use tranche_plan::target::other_helm_release;
use tranche_render::{Cleaned, Content, Object, Target};

use super::report::{Finding, Planned};
use crate::{
    diff::{Diff, diff},
    member::{MemberAccess, said},
    objects::written,
};

/// Each holds its cluster's objects while it is compared.
const MEMBERS_AT_ONCE: usize = 16;

pub struct LiveComparison<'a> {
    pub hub: &'a Client,
    pub access: &'a MemberAccess,
    pub rollout: &'a ClusterGroupRollout,
    pub content: &'a Content,
    pub revision: u64,
    pub salt: Option<&'a str>,
    /// What each cluster has been given. An object that held a secret value then holds it on the member still.
    pub pinned: &'a dyn Fn(&str) -> BTreeMap<ObjectId, Arc<Object>>,
}

/// What is found on one member.
#[derive(Default)]
struct Compared {
    diff: String,
    failures: Vec<String>,
    warnings: Vec<String>,
}

impl LiveComparison<'_> {
    pub async fn compare(&self, clusters: Vec<(&FleetCluster, Target<'_>)>, planned: &mut Planned) {
        let compare =
            |(cluster, target)| async move { (FleetCluster::name(cluster), self.member(cluster, target).await) };
        let mut compared = stream::iter(clusters).map(compare).buffered(MEMBERS_AT_ONCE);
        let [mut diffs, mut failures, mut warnings] = [(); 3].map(|()| BTreeMap::<String, Vec<String>>::new());
        while let Some((cluster, outcome)) = compared.next().await {
            let note = |groups: &mut BTreeMap<_, Vec<_>>, texts: Vec<String>| {
                texts.into_iter().for_each(|text| groups.entry(text).or_default().push(cluster.to_owned()));
            };
            match outcome {
                Ok(found) => {
                    note(&mut diffs, vec![found.diff]);
                    note(&mut failures, found.failures);
                    note(&mut warnings, found.warnings);
                }
                Err(error) => note(&mut warnings, vec![format!("what the member holds is not known: {error:#}")]),
            }
        }
        let finding = |(message, clusters)| Finding { object: None, message, clusters };
        planned.failures.extend(failures.into_iter().map(finding));
        planned.warnings.extend(warnings.into_iter().map(finding));
        planned.live_diffs = Some(Diff::merged(diffs.into_iter().map(|(diff, clusters)| Diff { clusters, diff })));
    }

    async fn member(&self, cluster: &FleetCluster, target: Target<'_>) -> Result<Compared> {
        let rendered = self.content.render(target).with_checksums(self.salt);
        anyhow::ensure!(rendered.holding.trouble.is_none(), "its objects cannot be rendered");
        let session = self.access.connect(self.hub, cluster, self.rollout.spec.service_account.as_ref()).await?;
        let owner = format!("{}/{}", self.hub.default_namespace(), self.rollout.name_any());
        let writer =
            Writer { owner: &owner, cluster: cluster.name(), revision: self.revision, rules: RulesVersion::CURRENT };
        let (mut found, pinned) = (Compared::default(), (self.pinned)(cluster.name()));
        let all = written(self.content, &rendered.policies);
        let mut namespaces = BTreeSet::new();
        for policy in &rendered.policies {
            // Whether a hook runs is decided in the turn.
            let objects = written(self.content, [policy]).into_iter();
            for (shown, object) in objects.filter(|(_, it)| it.treatment != Treatment::Absent && it.hook().is_none()) {
                let (id, desired) = (&object.id, desired(&object, &object.manifest, writer));
                let pair = match session.resolve(&id.group, &object.version, &id.kind).await.map_err(said)? {
                    None => Ok(Some([Value::Null, self.content.shown_manifest(&object)])),
                    Some(resource) => {
                        let id = resource.identify(id);
                        namespaces.extend((!id.namespace.is_empty()).then(|| id.namespace.clone()));
                        session.preview(&resource, &id, &desired).await
                    }
                };
                match pair {
                    Ok(Some(pair)) => {
                        let release = policy.adopted_release.as_ref().map(|(_, name)| &**name);
                        let is_masked = object.sensitive || pinned.get(&shown).is_some_and(|old| old.sensitive);
                        found.add((&shown, &object), release, is_masked, pair);
                    }
                    Ok(None) => {}
                    Err(CallError::Trouble(failure)) => {
                        // The turn may bring a schema that allows it.
                        let is_its_crd = |crd: &ObjectId| {
                            crd.kind == "CustomResourceDefinition" && crd.name.ends_with(&format!(".{}", id.group))
                        };
                        let is_certain = failure.lasting && !all.keys().any(is_its_crd);
                        let list = if is_certain { &mut found.failures } else { &mut found.warnings };
                        list.push(format!("{shown}: the member refuses a dry run: {}", failure.message));
                    }
                    Err(CallError::Changed) => {
                        found.warnings.push(format!("{shown}: it changed while it was being compared"))
                    }
                }
            }
        }
        namespaces.retain(|name| !all.keys().any(|id| id.is("", "Namespace") && id.name == *name));
        found.warnings.extend(missing(&session, namespaces).await.into_iter().map(|name| {
            format!("there is no namespace {name}, and the rollout makes none. Add it, or set createNamespace: true")
        }));
        Ok(found)
    }
}

impl Compared {
    /// `release` is the Helm release that the object's policy takes over.
    fn add(&mut self, (shown, object): (&ObjectId, &Object), release: Option<&str>, is_masked: bool, pair: [Value; 2]) {
        let metadata = &pair[0]["metadata"];
        let conflict = other_helm_release(shown, release, marks::helm_release(metadata));
        self.failures.extend(conflict.map(|message| format!("{shown}: {message}")));
        let is_new_to_us = !metadata.is_null() && metadata["annotations"][marks::OWNER].is_null();
        let [before, after] = pair.map(without_bookkeeping);
        if is_new_to_us && object.id.group == "apps" && before["spec"]["template"] != after["spec"]["template"] {
            self.warnings.push(format!("{shown}: taking it over changes its pod template, so its pods restart"));
        }
        if before != after {
            self.diff += &diff(&shown.to_string(), before, after, is_masked);
        }
    }
}

/// Those of these namespaces that the member says that it lacks. An account may not be allowed to ask.
async fn missing(session: &Session, names: BTreeSet<String>) -> Vec<String> {
    let Ok(Some(namespaces)) = session.resolve("", "v1", "Namespace").await else { return Vec::new() };
    let mut missing = Vec::new();
    for name in names {
        let id = ObjectId { group: String::new(), kind: "Namespace".into(), namespace: String::new(), name };
        missing.extend(matches!(session.get(&namespaces, &id).await, Ok(None)).then_some(id.name));
    }
    missing
}

/// An object without its status, what the server sets, or tranche's marks.
fn without_bookkeeping(object: Value) -> Value {
    let Ok(Cleaned { mut manifest, .. }) = Cleaned::new(object, "") else { return Value::Null };
    if let Some(metadata) = manifest["metadata"].as_object_mut() {
        metadata.get_mut("labels").and_then(Value::as_object_mut).map(|labels| labels.remove(marks::MANAGED));
        metadata.retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    manifest
}
