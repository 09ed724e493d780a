//! `plan --live`: what each cluster's turn would change of the objects as they are on the member.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::{Client, ResourceExt};
use serde_json::Value;
use tranche_api::{ClusterGroupRollout, FleetCluster, ObjectId, RulesVersion, Treatment, marks};
use tranche_delivery::{CallError, Writer};
use tranche_operator::desired;
use tranche_render::{Cleaned, Content, Object, Target};

use super::report::{Diff, Finding, Planned};
use crate::{
    diff::diff,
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
    /// What each cluster has been given. An object that held a secret value then holds it on the member still.
    pub pinned: &'a dyn Fn(&str) -> BTreeMap<ObjectId, Arc<Object>>,
}

/// One member's diff, and its refusals.
type Compared = (String, Vec<String>);

impl LiveComparison<'_> {
    pub async fn compare(&self, clusters: Vec<(&FleetCluster, Target<'_>)>, planned: &mut Planned) {
        let compare =
            |(cluster, target)| async move { (FleetCluster::name(cluster), self.member(cluster, target).await) };
        let mut compared = stream::iter(clusters).map(compare).buffered(MEMBERS_AT_ONCE);
        let (mut diffs, mut warnings) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        while let Some((cluster, outcome)) = compared.next().await {
            let messages = match outcome {
                Ok((diff, refusals)) => {
                    diffs.entry(diff).or_default().push(cluster.to_owned());
                    refusals
                }
                Err(error) => vec![format!("what the member holds is not known: {error:#}")],
            };
            messages.into_iter().for_each(|message| warnings.entry(message).or_default().push(cluster.to_owned()));
        }
        planned.warnings.extend(warnings.into_iter().map(|(message, clusters)| Finding {
            object: None,
            message,
            clusters,
        }));
        let mut diffs: Vec<_> = diffs.into_iter().map(|(diff, clusters)| Diff { clusters, diff }).collect();
        diffs.sort_by_key(|group| std::cmp::Reverse(group.clusters.len()));
        planned.live_diffs = Some(diffs);
    }

    async fn member(&self, cluster: &FleetCluster, target: Target<'_>) -> Result<Compared> {
        let rendered = self.content.render(target);
        anyhow::ensure!(rendered.holding.trouble.is_none(), "its objects cannot be rendered");
        let session = self.access.connect(self.hub, cluster, self.rollout.spec.service_account.as_ref()).await?;
        let owner = format!("{}/{}", self.hub.default_namespace(), self.rollout.name_any());
        let writer =
            Writer { owner: &owner, cluster: cluster.name(), revision: self.revision, rules: RulesVersion::CURRENT };
        let (mut text, mut refusals) = (String::new(), Vec::new());
        let pinned = (self.pinned)(cluster.name());
        // Whether a hook runs is decided in the turn.
        let objects = written(self.content, &rendered.policies).into_iter();
        for (shown, object) in objects.filter(|(_, it)| it.treatment != Treatment::Absent && it.hook().is_none()) {
            let pair = match session.resolve(&object.id.group, &object.version, &object.id.kind).await.map_err(said)? {
                None => Ok(Some([Value::Null, self.content.shown_manifest(&object)])),
                Some(resource) => {
                    session
                        .preview(&resource, &resource.identify(&object.id), &desired(&object, &object.manifest, writer))
                        .await
                }
            };
            match pair.map(|pair| pair.map(|pair| pair.map(without_bookkeeping))) {
                Ok(Some([before, after])) if before != after => {
                    text += &diff(
                        &shown.to_string(),
                        before,
                        after,
                        object.sensitive || pinned.get(&shown).is_some_and(|old| old.sensitive),
                    )
                }
                Ok(_) => {}
                Err(CallError::Trouble(failure)) => {
                    refusals.push(format!("{shown}: the member refuses a dry run: {}", failure.message))
                }
                Err(CallError::Changed) => refusals.push(format!("{shown}: it changed while it was being compared")),
            }
        }
        Ok((text, refusals))
    }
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
