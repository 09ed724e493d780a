//! What each cluster's turn would change, gathered into groups of clusters.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream};
use kube::{Client, ResourceExt};
use tranche_api::{
    Action, ClusterGroupRollout, Existing, FleetCluster, Inventory, ObjectId, RolloutTarget, ServiceAccountRef,
    Treatment, some_names,
};
use tranche_operator::Renderer;
use tranche_plan::rollout::selects;
use tranche_render::{Content, Object, Target, beyond_agent};

use super::{
    adoptions,
    report::{Finding, Planned},
};
use crate::{
    diff::{DiffGroups, Objects},
    forecast::StoredRollout,
    member::MemberAccess,
    objects::{is_pruned, written},
};

const HELM_WARNING: &str = "Helm still has a release with these objects, and helm uninstall would delete them. Delete the \
    release's Secrets instead: kubectl delete secret -l owner=helm,name=RELEASE";

/// Clusters, by what holds for them.
type Groups<K> = BTreeMap<K, Vec<String>>;

#[derive(Default)]
pub struct Findings<'a> {
    failures: Groups<(Option<String>, String)>,
    removals: Groups<(Option<String>, String)>,
    warnings: Groups<(Option<String>, String)>,
    restarts: Groups<(Option<String>, String)>,
    diffs: DiffGroups,
    to_adopt: Vec<(&'a FleetCluster, Vec<Arc<Object>>)>,
}

pub struct Comparison<'a> {
    pub content: &'a Content,
    /// Whether that is the content of a revision which upholds a rollback.
    pub is_held: bool,
    pub stored: &'a StoredRollout,
    pub variables: &'a Renderer,
    /// The fleet's other rollouts, with their inputs.
    pub elsewhere: Vec<(&'a ClusterGroupRollout, Content)>,
    pub found: Findings<'a>,
}

/// The objects that a cluster's pin gives it.
pub fn pinned(
    stored: &StoredRollout,
    variables: &Renderer,
    target: Option<&RolloutTarget>,
) -> BTreeMap<ObjectId, Arc<Object>> {
    let objects = target.filter(|target| target.spec.pin.action == Action::Apply).and_then(|target| {
        let content = &stored.revisions.get(&target.spec.pin.revision)?.content;
        Some(written(content, &content.render(variables.target(target.cluster_values())).policies))
    });
    objects.unwrap_or_default()
}

impl<'a> Comparison<'a> {
    pub fn target(&self, cluster: &'a FleetCluster) -> Target<'a> {
        if self.is_held { self.variables.held_back(cluster) } else { self.variables.current(cluster) }
    }

    pub fn cluster(
        &mut self,
        cluster: &'a FleetCluster,
        (selected, has_account): (bool, bool),
        target: Option<&RolloutTarget>,
    ) {
        let name = cluster.name();
        let note = |groups: &mut Groups<_>, object: Option<&ObjectId>, message: String| {
            groups.entry((object.map(ToString::to_string), message)).or_default().push(name.to_owned());
        };
        let rendered = self.content.render(self.target(cluster));
        if let Some(failure) = rendered.holding.trouble.filter(|_| selected) {
            return note(&mut self.found.failures, None, failure.message);
        }
        let policies = if selected { &rendered.policies[..] } else { &[] };
        if let Some(failure) =
            cluster.spec.open_cluster_management.as_ref().and_then(|_| beyond_agent(policies, has_account))
        {
            return note(&mut self.found.failures, None, failure.message);
        }
        let notes = selected.then(|| self.content.notes(self.target(cluster)));
        notes.into_iter().flatten().for_each(|message| note(&mut self.found.warnings, None, message));

        let (mut before, mut after) = (pinned(self.stored, self.variables, target), written(self.content, policies));
        for (id, _) in after.extract_if(.., |_, object| object.treatment == Treatment::Absent) {
            if before.get(&id).is_none_or(|old| old.treatment != Treatment::Absent) {
                note(&mut self.found.removals, Some(&id), "deleted if it is there, since it must be absent".into());
            }
        }
        // What is still listed stays, even if it is now only looked at.
        let listed: Vec<_> = policies.iter().flat_map(|policy| &policy.objects).map(|(_, object)| &object.id).collect();
        let inventory = target.and_then(|target| Inventory::decode(&target.spec.inventory).ok()).unwrap_or_default();
        for entry in inventory.0.iter().filter(|entry| !listed.iter().any(|id| entry.id.is_listed_as(id))) {
            let fate = if entry.informed {
                "left in place".into()
            } else {
                self.fate(cluster, &entry.id, before.get(&entry.id))
            };
            note(&mut self.found.removals, Some(&entry.id), fate);
        }
        before.retain(|id, old| {
            old.treatment != Treatment::Absent
                && (after.contains_key(id) || !listed.iter().any(|it| id.is_listed_as(it)))
        });

        let adopts = |object: &Object| object.treatment == Treatment::Own(Existing::Adopt);
        let to_adopt: Vec<_> =
            after.iter().filter(|(id, new)| adopts(new) && !before.get(*id).is_some_and(|old| adopts(old))).collect();
        self.found.to_adopt.extend(
            (!to_adopt.is_empty()).then(|| (cluster, to_adopt.into_iter().map(|(_, it)| it.clone()).collect())),
        );
        self.note_restarts(name, &before, &after);
        self.found.diffs.add(name, self.content, &before, &after);
    }

    fn fate(&self, cluster: &FleetCluster, id: &ObjectId, old: Option<&Arc<Object>>) -> String {
        let wants = |content: &Content| {
            content.identities(self.variables.current(cluster)).iter().any(|listed| id.is_listed_as(listed))
        };
        match self.elsewhere.iter().find(|(other, content)| selects(&other.spec, cluster) && wants(content)) {
            Some((other, _)) => format!("handed over to the rollout {}", other.name_any()),
            None if is_pruned(id, old.map(|old| &**old)) => "deleted, if tranche made or adopted it".into(),
            None => "left in place".into(),
        }
    }

    /// Notes which workloads restart for a changed ConfigMap or Secret, and which would go on without seeing it.
    fn note_restarts(&mut self, cluster: &str, before: &Objects, after: &Objects) {
        let template = |object: &Object| object.manifest["spec"]["template"].clone();
        let has_changed =
            |id: &ObjectId| before.get(id).zip(after.get(id)).is_some_and(|(old, new)| old.digest != new.digest);
        for (id, workload) in after.iter().filter(|(_, object)| object.rolls_pods()) {
            let Some(old) = before.get(id) else { continue };
            let rolls_anyway = template(old) != template(workload);
            let changed: Vec<_> = workload.configuration().into_iter().filter(has_changed).collect();
            let (seen, unseen): (Vec<_>, Vec<_>) = changed.iter().partition(|it| workload.restarts_for(it));
            let names = |ids: Vec<&ObjectId>| some_names(ids.iter().map(|it| format!("{} {}", it.kind, it.name)));
            let has_checksum = |object: &Object| object.configuration().iter().any(|it| object.restarts_for(it));
            let (groups, message) = match (seen.is_empty(), unseen.is_empty()) {
                _ if rolls_anyway => continue,
                (false, _) => (&mut self.found.restarts, format!("its pods restart, since {} changes", names(seen))),
                _ if has_checksum(old) != has_checksum(workload) => (
                    &mut self.found.restarts,
                    "its pods restart once, since restartOnChange is turned on or off".into(),
                ),
                (true, false) => (
                    &mut self.found.warnings,
                    format!(
                        "its pods do not restart, so no canary tries the change to {}. Set restartOnChange: true, and apply that \
                         object no later than this one",
                        names(unseen)
                    ),
                ),
                (true, true) => continue,
            };
            groups.entry((Some(id.to_string()), message)).or_default().push(cluster.to_owned());
        }
    }

    pub async fn finish(
        mut self,
        hub: Option<&Client>,
        access: &MemberAccess,
        account: Option<&ServiceAccountRef>,
        planned: &mut Planned,
    ) {
        let mut adopted = Groups::new();
        let ask = |(cluster, objects): (&'a FleetCluster, Vec<Arc<Object>>)| async move {
            let answer = match hub {
                Some(hub) => adoptions::on(hub, access, (cluster, account), &objects).await,
                None => Err(anyhow::anyhow!("--offline and --base ask no member")),
            };
            (cluster.name().to_owned(), answer)
        };
        for (cluster, answer) in stream::iter(self.found.to_adopt).map(ask).buffered(32).collect::<Vec<_>>().await {
            match answer {
                Ok(objects) => objects.into_iter().for_each(|(id, manager)| {
                    if manager == "helm" && !self.content.has_charts() {
                        let clusters = self.found.warnings.entry((None, HELM_WARNING.into())).or_default();
                        clusters.extend((clusters.last() != Some(&cluster)).then(|| cluster.clone()));
                    }
                    adopted
                        .entry((Some(id.to_string()), format!("taken over from {manager}")))
                        .or_default()
                        .push(cluster.clone());
                }),
                Err(error) => self
                    .found
                    .warnings
                    .entry((None, format!("adoptions are not known: {error:#}")))
                    .or_default()
                    .push(cluster),
            }
        }
        let findings = |groups: Groups<(Option<String>, String)>| {
            groups.into_iter().map(|((object, message), clusters)| Finding { object, message, clusters }).collect()
        };
        (planned.failures, planned.adoptions) = (findings(self.found.failures), findings(adopted));
        (planned.removals, planned.warnings) = (findings(self.found.removals), findings(self.found.warnings));
        (planned.restarts, planned.diffs) = (findings(self.found.restarts), self.found.diffs.finish());
    }
}
