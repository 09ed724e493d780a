//! What `plan` supposes to be deleted: by `--delete`, by `--prune`, or because only the base has it.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, DeletionPolicy, marks, some_names};
use tranche_plan::rollout::{selects, sort_by_name};

use super::report::{Finding, Planned, Report};
use crate::{files::BadInput, fleet::Fleet, forecast, names::Kind};

pub fn names_in(fleet: &Fleet) -> BTreeSet<(Kind, String)> {
    let policies = fleet.policies.iter().map(|policy| (Kind::Policy, policy.name_any()));
    let named = |kind| move |name: &String| (kind, name.clone());
    let others =
        fleet.rollouts.keys().map(named(Kind::Rollout)).chain(fleet.overrides.keys().map(named(Kind::Override)));
    policies.chain(others).chain(fleet.clusters.keys().map(named(Kind::Cluster))).collect()
}

#[derive(Default)]
pub struct Deletions {
    rollouts: Vec<ClusterGroupRollout>,
    clusters: Vec<String>,
}

impl Deletions {
    pub fn delete(&mut self, fleet: &mut Fleet, kind: Kind, name: &str) -> Result<(), BadInput> {
        let found = match kind {
            Kind::Override => fleet.overrides.remove(name).is_some(),
            Kind::Freeze => fleet.freezes.remove(name).is_some(),
            Kind::Budget => fleet.budgets.remove(name).is_some(),
            Kind::Notifier => {
                return Err(BadInput("--delete: a notifier changes no cluster, so there is nothing to plan".into()));
            }
            Kind::Cluster => fleet.clusters.remove(name).map(|_| self.clusters.push(name.to_owned())).is_some(),
            Kind::Policy => fleet.policies.extract_if(.., |policy| policy.name_any() == name).count() > 0,
            Kind::Rollout => fleet.rollouts.remove(name).map(|rollout| self.rollouts.push(rollout)).is_some(),
        };
        if found { Ok(()) } else { Err(BadInput(format!("--delete: there is no {name} of that kind"))) }
    }

    /// Deletes all but what is `given`. Clusters stay if an inventory has made them, or if the files have none and so do not
    /// manage them.
    pub fn prune(&mut self, fleet: &mut Fleet, given: &BTreeSet<(Kind, String)>) {
        let has_clusters = given.iter().any(|(kind, _)| *kind == Kind::Cluster);
        for (kind, name) in names_in(fleet).difference(given) {
            let is_imported =
                fleet.clusters.get(name).is_some_and(|cluster| cluster.annotations().contains_key(marks::ORIGIN));
            if *kind != Kind::Cluster || (has_clusters && !is_imported) {
                // It is there, so this cannot fail.
                let _ = self.delete(fleet, *kind, name);
            }
        }
    }

    pub fn lacking(&mut self, base: &Fleet, files: &Fleet) {
        self.clusters = base.clusters.keys().filter(|name| !files.clusters.contains_key(*name)).cloned().collect();
        self.rollouts =
            base.rollouts.values().filter(|it| !files.rollouts.contains_key(&it.name_any())).cloned().collect();
    }

    /// `before` has the clusters that a deleted rollout was on, if there is no hub to say.
    pub async fn report(self, hub: Option<&Client>, before: &Fleet, after: &Fleet, report: &mut Report) -> Result<()> {
        report.warnings.extend((!self.clusters.is_empty()).then(|| {
            format!(
                "deleting the FleetCluster {} leaves its objects on the member, and its account too until you run tranche unjoin",
                some_names(&self.clusters)
            )
        }));
        for rollout in self.rollouts {
            let name = rollout.name_any();
            let mut clusters: Vec<_> = match hub {
                Some(hub) => forecast::targets(hub, &name)
                    .await?
                    .into_iter()
                    .map(|it| Arc::unwrap_or_clone(it).spec.cluster)
                    .collect(),
                None => {
                    before.clusters.values().filter(|it| selects(&rollout.spec, it)).map(|it| it.name_any()).collect()
                }
            };
            sort_by_name(&mut clusters, String::as_str);
            let deletes = rollout.spec.deletion_policy == DeletionPolicy::Delete;
            let message = match deletes {
                true => "its objects are deleted, since it has deletionPolicy: Delete",
                false => "its objects are left in place, and no longer managed, since it has deletionPolicy: Orphan",
            };
            let waiting = after.rollouts.values().filter(|other| other.spec.depends_on.contains(&name));
            report
                .warnings
                .extend(waiting.map(|other| format!("rollout {} would wait for ever for {name}", other.name_any())));
            report.changes |= deletes && !clusters.is_empty();
            let removals = vec![Finding { object: None, message: message.into(), clusters }];
            report.rollouts.push(Planned { name, deleted: true, removals, ..Planned::default() });
        }
        Ok(())
    }
}
