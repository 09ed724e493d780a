//! What one rollout would do.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::{Client, ResourceExt};
use serde_json::Value;
use tranche_api::{
    Action, ClusterGroupRollout, ClusterStatus, Existing, FleetCluster, Inventory, ObjectId, Part, RolloutTarget,
    State, Treatment, marks, names,
};
use tranche_operator::Revision;
use tranche_plan::rollout::{self, Problem, selects};
use tranche_render::{Content, Holdings, Object, RenderedPolicy, SecretVariables, secret_data};

use super::{
    adoptions,
    diff::diff,
    report::{Batch, Diff, Finding, Planned},
};
use crate::{
    fleet::{self, Fleet, Variables},
    forecast::{self, Forecast},
};

/// What the hub has of a rollout.
#[derive(Default)]
struct Stored {
    targets: Vec<Arc<RolloutTarget>>,
    revisions: BTreeMap<u64, Revision>,
}

pub async fn plan(hub: Option<&Client>, fleet: &mut Fleet, mut rollout: ClusterGroupRollout) -> Result<Planned> {
    let mut planned = Planned { name: rollout.name_any(), ..Planned::default() };
    let (content, parts) = match inputs(fleet, &rollout) {
        Ok((content, parts)) => (Arc::new(content), parts),
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    if let Some(hub) = hub {
        fleet.fetch_variables(hub, &content).await?;
    }
    let (fleet, mut variables) = (&*fleet, fleet.variables(&content));
    let stored = match hub {
        Some(hub) => stored(hub, &rollout, &mut variables).await?,
        None => Stored::default(),
    };
    // What would happen once the inputs had settled and nothing held the run up.
    (rollout.spec.strategy.settle, rollout.spec.preflight) = ("0s".into(), false);
    let (inputs, holdings) = (Ok((&*content, &*parts)), Holdings::default());
    let forecast =
        Forecast { fleet, rollout: &rollout, targets: &stored.targets, variables: &variables, inputs, holdings };
    let newest = stored.revisions.values().last();
    let made = match forecast.ask(newest, rollout::next_revision) {
        Ok(head) => head.map(|head| Revision { head, content: content.clone() }),
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    let current = made.as_ref().or(newest);
    (planned.digest, planned.is_new) = (Some(content.digest().to_owned()), made.is_some());
    (planned.revision, planned.cause) = current.map(|it| (it.head.number, it.head.cause.clone())).unzip();
    planned.needs_approval = forecast.ask(current, rollout::needs_approval);

    let clusters = forecast.ask(current, rollout::every_cluster);
    let targets: HashMap<_, _> = stored.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
    let elsewhere = fleet.rollouts.values().filter(|other| other.name_any() != planned.name);
    let elsewhere = elsewhere.filter_map(|other| Some((other, self::inputs(fleet, other).ok()?.0))).collect();
    let mut survey =
        Survey { content: &content, stored: &stored, variables: &variables, elsewhere, found: Found::default() };
    for (status, cluster) in clusters.iter().filter_map(|status| Some((status, &**fleet.clusters.get(&status.name)?))) {
        let selected = selects(&rollout.spec, cluster);
        let holding = forecast.holdings.of(&content, variables.of(cluster));
        let applied = holding.objects.iter().filter(|_| selected).flat_map(|object| object.overrides.iter());
        planned.overrides.extend(applied.map(|name| name.to_string()));
        if place(status, &mut planned) {
            survey.cluster(cluster, selected, targets.get(cluster.name()).copied());
        }
    }
    survey.finish(hub, &mut planned).await;
    Ok(planned)
}

fn inputs(fleet: &Fleet, rollout: &ClusterGroupRollout) -> Result<(Content, Vec<Part>), Problem> {
    let policy = |name: &String| {
        fleet.policies.iter().find(|it| it.name_any() == *name).ok_or_else(|| Problem::policies_not_found(&[name]))
    };
    let policies: Vec<_> = rollout.spec.policies.iter().map(policy).collect::<Result<_, _>>()?;
    fleet.content(&policies).map_err(|error| Problem::invalid(&error.to_string()))
}

async fn stored(hub: &Client, rollout: &ClusterGroupRollout, variables: &mut Variables) -> Result<Stored> {
    let name = rollout.name_any();
    let mut stored = Stored { targets: forecast::targets(hub, &name).await?, revisions: BTreeMap::new() };
    let pins = || stored.targets.iter().map(|target| &target.spec.pin);
    for number in pins()
        .map(|pin| pin.revision)
        .chain(rollout.status.as_ref().and_then(|it| it.revision))
        .collect::<BTreeSet<_>>()
    {
        stored.revisions.insert(number, forecast::revision(hub, &name, number).await?);
    }
    for digest in pins().filter_map(|pin| pin.secret_variables.as_ref()) {
        if !variables.values.contains_key(digest) {
            let pinned = fleet::secret(hub, names::variables_prefix(&name) + digest).await?;
            variables.values.extend(pinned.map(|secret| (digest.clone(), SecretVariables(secret_data(secret)))));
        }
    }
    Ok(stored)
}

/// Puts a cluster in its batch, or among those that have none. Returns whether a turn is ahead of it.
fn place(cluster: &ClusterStatus, planned: &mut Planned) -> bool {
    let name = cluster.name.clone();
    match (cluster.state, cluster.batch) {
        (State::NotApplied, Some(number)) => match planned.batches.last_mut().filter(|last| last.batch == number) {
            Some(batch) => batch.clusters.push(name),
            None => planned.batches.push(Batch { batch: number, canary: cluster.canary, clusters: vec![name] }),
        },
        (State::Skipped, _) => planned.skipped.push(name),
        _ => planned.unaffected += 1,
    }
    cluster.state == State::NotApplied
}

/// Clusters, by what holds for them.
type Groups<K> = BTreeMap<K, Vec<String>>;

#[derive(Default)]
struct Found<'a> {
    failures: Groups<(Option<String>, String)>,
    removals: Groups<(Option<String>, String)>,
    warnings: Groups<(Option<String>, String)>,
    /// By the digests of each changed object before and after.
    diffs: BTreeMap<Vec<(Option<String>, Option<String>)>, Diff>,
    to_adopt: Vec<(&'a FleetCluster, Vec<Arc<Object>>)>,
}

struct Survey<'a> {
    content: &'a Content,
    stored: &'a Stored,
    variables: &'a Variables,
    /// The fleet's other rollouts, with their inputs.
    elsewhere: Vec<(&'a ClusterGroupRollout, Content)>,
    found: Found<'a>,
}

/// The objects that are written, by their identity as it is shown.
fn written(content: &Content, policies: &[RenderedPolicy]) -> BTreeMap<ObjectId, Arc<Object>> {
    let objects = policies.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    objects.map(|(_, object)| (content.shown(&object.id), object.clone())).collect()
}

impl<'a> Survey<'a> {
    fn cluster(&mut self, cluster: &'a FleetCluster, selected: bool, target: Option<&RolloutTarget>) {
        let name = cluster.name();
        let note = |groups: &mut Groups<_>, object: Option<&ObjectId>, message: String| {
            groups.entry((object.map(ToString::to_string), message)).or_default().push(name.to_owned());
        };
        let rendered = self.content.render(self.variables.of(cluster));
        if let Some(trouble) = rendered.holding.trouble.filter(|_| selected) {
            return note(&mut self.found.failures, None, trouble.message);
        }
        let policies = if selected { &rendered.policies[..] } else { &[] };
        let notes = selected.then(|| self.content.notes(self.variables.of(cluster)));
        notes.into_iter().flatten().for_each(|message| note(&mut self.found.warnings, None, message));

        let pinned = target.filter(|target| target.spec.pin.action == Action::Apply).and_then(|target| {
            let content = &self.stored.revisions.get(&target.spec.pin.revision)?.content;
            Some(written(content, &content.render(self.variables.at(target.site())).policies))
        });
        let (mut before, mut after) = (pinned.unwrap_or_default(), written(self.content, policies));
        for (id, _) in after.extract_if(.., |_, object| object.treatment == Treatment::Absent) {
            if before.get(&id).is_none_or(|old| old.treatment != Treatment::Absent) {
                note(&mut self.found.removals, Some(&id), "deleted if it is there, since it must be absent".into());
            }
        }
        // What is still listed stays, even if it is now only looked at.
        let listed: Vec<_> = policies.iter().flat_map(|policy| &policy.objects).map(|(_, object)| &object.id).collect();
        let inventory = target.and_then(|target| Inventory::decode(&target.spec.inventory).ok()).unwrap_or_default();
        for entry in inventory.0.iter().filter(|entry| !listed.iter().any(|id| entry.id.is_listed_as(id))) {
            let fate = self.fate(cluster, &entry.id, before.get(&entry.id));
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
        self.compare(name, &before, &after);
    }

    fn fate(&self, cluster: &FleetCluster, id: &ObjectId, old: Option<&Arc<Object>>) -> String {
        let wants = |content: &Content| {
            content.identities(self.variables.of(cluster)).iter().any(|listed| id.is_listed_as(listed))
        };
        let prune = old
            .and_then(|old| old.manifest["metadata"]["annotations"][marks::PRUNE].as_str())
            .map(|value| value == "true");
        match self.elsewhere.iter().find(|(other, content)| selects(&other.spec, cluster) && wants(content)) {
            Some((other, _)) => format!("handed over to the rollout {}", other.name_any()),
            None if prune.unwrap_or(!id.holds_data()) && old.is_none_or(|old| old.treatment != Treatment::Patch) => {
                "deleted, if tranche made or adopted it".into()
            }
            None => "left in place".into(),
        }
    }

    fn compare(
        &mut self,
        cluster: &str,
        before: &BTreeMap<ObjectId, Arc<Object>>,
        after: &BTreeMap<ObjectId, Arc<Object>>,
    ) {
        let digest = |object: Option<&Arc<Object>>| object.map(|object| object.digest.clone());
        let ids: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let pairs = ids.into_iter().map(|id| (id, before.get(id), after.get(id)));
        let changed: Vec<_> = pairs.filter(|(_, old, new)| digest(*old) != digest(*new)).collect();
        if changed.is_empty() {
            return;
        }
        let shown =
            |object: Option<&Arc<Object>>| object.map_or(Value::Null, |object| self.content.shown_manifest(object));
        let text = |&(id, old, new): &(&ObjectId, Option<&Arc<Object>>, Option<&Arc<Object>>)| {
            diff(
                &id.to_string(),
                shown(old),
                shown(new),
                [old, new].into_iter().flatten().any(|object| object.sensitive),
            )
        };
        let key = changed.iter().map(|(_, old, new)| (digest(*old), digest(*new))).collect();
        let group = self
            .found
            .diffs
            .entry(key)
            .or_insert_with(|| Diff { clusters: Vec::new(), diff: changed.iter().map(text).collect() });
        group.clusters.push(cluster.to_owned());
    }

    async fn finish(mut self, hub: Option<&Client>, planned: &mut Planned) {
        let mut adopted = Groups::new();
        let ask = |(cluster, objects): (&'a FleetCluster, Vec<Arc<Object>>)| async move {
            let answer = match hub {
                Some(hub) => adoptions::on(hub, cluster, &objects).await,
                None => Err(anyhow::anyhow!("--offline asks no member")),
            };
            (cluster.name().to_owned(), answer)
        };
        for (cluster, answer) in stream::iter(self.found.to_adopt).map(ask).buffered(32).collect::<Vec<_>>().await {
            match answer {
                Ok(objects) => objects.into_iter().for_each(|(id, manager)| {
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
        // Objects that differ may still change in the same way.
        let mut by_text: Groups<String> = Groups::new();
        self.found.diffs.into_values().for_each(|group| by_text.entry(group.diff).or_default().extend(group.clusters));
        planned.diffs = by_text.into_iter().map(|(diff, clusters)| Diff { clusters, diff }).collect();
        planned.diffs.iter_mut().for_each(|group| rollout::sort_by_name(&mut group.clusters, String::as_str));
        planned.diffs.sort_by_key(|group| (std::cmp::Reverse(group.clusters.len()), group.clusters.first().cloned()));
    }
}
