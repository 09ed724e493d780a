//! How far one rollout has got with each of its policies and overrides, object by object. The status of a policy or an override
//! is put together from the progress of every rollout that uses it.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use tranche_api::{
    Action, FailureGroup, HeldObject, InputRollout, Listing, ObjectProgress, Part, PartKind, Phase, Readiness, State,
    Summary,
};

use crate::{
    rollout::{
        checks::{freeze, precache, preflight},
        clusters::{
            health::failure_groups,
            row::{ClusterRow, RowPhase},
            table::ClusterTable,
        },
        model::facts::RolloutFacts,
        report::clusters::policy_state,
        spec::selection::Selection,
    },
    target::Held,
};

/// One input's counts so far.
#[derive(Default)]
struct Tally<'a> {
    summary: Summary,
    objects: HashMap<&'a Arc<Listing>, ObjectProgress>,
    failing: Vec<&'a ClusterRow<'a>>,
    clusters: Vec<u64>,
}

/// The progress with each input, given `facts.status` as the last plan left it and what each cluster was seen to hold.
pub fn progress(facts: &RolloutFacts, held: &HashMap<String, Arc<Held>>) -> Vec<InputProgress> {
    let (Some(phase), Some(ready)) = (facts.status.phase, facts.status.ready()) else { return Vec::new() };
    let mut table = ClusterTable::for_run(facts, &Selection::new(facts));
    freeze::mark(facts, &mut table);
    preflight::check(facts, &table).mark(&mut table);
    precache::check(facts, &table).mark(&mut table);
    let mut tallies = HashMap::new();
    for row in table.rows.iter().filter(|row| row.action == Action::Apply) {
        count(facts, row, held.get(row.cluster.name()).map(|held| &**held), &mut tallies);
    }

    let stored = facts.current().map_or(&[][..], |current| &current.head.parts);
    let inputs: Vec<(PartKind, &str, Option<&Part>)> = match &facts.inputs {
        Ok(inputs) => {
            let same = |part: &Part| stored.iter().find(|old| old.is_of_same(part) && old.digest == part.digest);
            inputs.parts.iter().map(|part| (part.kind, &*part.name, same(part))).collect()
        }
        Err(_) => {
            let policies = facts.rollout.policy_names().map(|name| (PartKind::FleetPolicy, &**name, None));
            let overrides = stored.iter().filter(|part| part.kind == PartKind::FleetOverride);
            policies.chain(overrides.map(|part| (part.kind, &*part.name, None))).collect()
        }
    };
    let progress = |(kind, name, stored): (PartKind, &str, Option<&Part>)| {
        // The counts are of the current revision, and say nothing of content that is not in it.
        let tally = tallies.get(&(kind, name)).filter(|_| stored.is_some());
        let summary = tally.map(|tally| tally.summary.clone()).unwrap_or_default();
        let rolled_out = stored
            .is_some_and(|part| phase == Phase::Succeeded || facts.status.stable_revision >= Some(part.since))
            && summary.not_applied + summary.in_progress == 0
            && (summary.failed + summary.timed_out == 0 || phase == Phase::Succeeded);
        // Or one override's edit would have the status of each other one written twice.
        let phase = match phase {
            Phase::Pending | Phase::Progressing | Phase::Paused if rolled_out && kind == PartKind::FleetOverride => {
                Phase::Succeeded
            }
            phase @ (Phase::Pending
            | Phase::Progressing
            | Phase::Paused
            | Phase::Succeeded
            | Phase::Halted
            | Phase::TimedOut
            | Phase::RollingBack
            | Phase::RolledBack) => phase,
        };
        InputProgress {
            kind,
            name: name.to_owned(),
            rollout: InputRollout { name: facts.rollout.metadata.name.clone().unwrap_or_default(), phase, summary },
            rolled_out,
            why: (ready.reason.clone(), ready.message.clone()),
            objects: tally
                .iter()
                .flat_map(|it| &it.objects)
                .map(|(listed, it)| ((*listed).clone(), it.clone()))
                .collect(),
            failures: tally.map(|tally| failure_groups(&tally.failing)).unwrap_or_default(),
            clusters: tally.map(|tally| tally.clusters.clone()).unwrap_or_default(),
        }
    };
    inputs.into_iter().map(progress).collect()
}

fn count<'a>(
    facts: &RolloutFacts,
    row: &'a ClusterRow<'a>,
    held: Option<&Held>,
    tallies: &mut HashMap<(PartKind, &'a str), Tally<'a>>,
) {
    let policies: HashMap<_, _> = row.rendered.policies.iter().map(|it| (&*it.name, policy_state(row, it).0)).collect();
    // A member that has not been seen holds what it has passed with, and nobody knows how that is doing.
    let seen = |object: &HeldObject| match held {
        Some(held) => held.get(object.fingerprint).map(|ready| ready && row.readiness() != Readiness::Unknown),
        None => (policies.get(&*object.listed.policy) == Some(&State::Compliant)).then_some(false),
    };
    // For each override: whether all its objects are applied, and whether all are ready.
    let mut overrides: HashMap<&str, (bool, bool)> = HashMap::new();
    for object in &row.rendered.objects {
        let (applied, ready) = seen(object).map_or((false, false), |ready| (true, ready));
        let by = object.overrides.iter().map(|name| (PartKind::FleetOverride, &**name));
        for input in by.chain([(PartKind::FleetPolicy, &*object.listed.policy)]) {
            let objects = &mut tallies.entry(input).or_default().objects;
            let counts = objects.entry(&object.listed).or_default();
            (counts.applied, counts.ready) = (counts.applied + u32::from(applied), counts.ready + u32::from(ready));
            counts.total += 1;
        }
        for name in object.overrides.iter() {
            let all = overrides.entry(name).or_insert((true, true));
            *all = (all.0 && applied, all.1 && ready);
        }
    }

    let (cause, unhealthy) = (row.cause(), row.is_unhealthy(facts.now));
    for (name, state) in policies {
        let tally = tallies.entry((PartKind::FleetPolicy, name)).or_default();
        tally.summary.add(state);
        tally.summary.drifted += u32::from(row.drift().any(|entry| entry.policy == name));
        tally.failing.extend((unhealthy && cause.policy.is_none_or(|policy| policy == name)).then_some(row));
    }
    let mut hasher = DefaultHasher::new();
    row.cluster.name().hash(&mut hasher);
    for (name, (applied, ready)) in overrides {
        let carried = row.state() != State::Compliant && cause.override_ != Some(name) && has_carried(facts, row, name);
        let state = match row.state() {
            State::Skipped => State::Skipped,
            State::NotApplied | State::InProgress | State::Compliant | State::Failed | State::TimedOut
                if ready || carried || (applied && row.phase == RowPhase::Waiting) =>
            {
                State::Compliant
            }
            State::Failed | State::TimedOut if cause.override_.is_some_and(|other| other != name) => State::NotApplied,
            state @ (State::NotApplied | State::InProgress | State::Compliant | State::Failed | State::TimedOut) => {
                state
            }
        };
        let tally = tallies.entry((PartKind::FleetOverride, name)).or_default();
        tally.summary.add(state);
        tally.clusters.push(hasher.finish());
        tally.failing.extend((unhealthy && !ready && !carried && state != State::NotApplied).then_some(row));
    }
}

/// Whether the cluster got this override, as it stands, in a run that succeeded. It then has it still, in whichever
/// version of its objects another change has left it with.
fn has_carried(facts: &RolloutFacts, row: &ClusterRow, name: &str) -> bool {
    let Some(head) = facts.current().map(|current| current.head) else { return false };
    let given = facts.status.stable_revision.min(row.status().and_then(|status| status.revision));
    let is_old = |part: &Part| part.kind == PartKind::FleetOverride && part.name == name && given >= Some(part.since);
    head.parts.iter().any(is_old) && !head.relabelled.contains_key(row.cluster.name())
}

/// How far one rollout has got with one policy or override.
#[derive(Clone, Debug, PartialEq)]
pub struct InputProgress {
    /// The input's kind.
    pub kind: PartKind,
    /// The input's name.
    pub name: String,
    pub(crate) rollout: InputRollout,
    pub(crate) rolled_out: bool,
    /// The rollout's reason and message.
    pub(crate) why: (String, String),
    pub(crate) objects: BTreeMap<Arc<Listing>, ObjectProgress>,
    pub(crate) failures: Vec<FailureGroup>,
    /// For an override, a hash of the name of each cluster that it applies on.
    pub(crate) clusters: Vec<u64>,
}
