//! The failing clusters and the drifted objects that get series of their own in the metrics. Their number is bounded, so it does
//! not grow with the fleet.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{DriftEntry, PausedObject, Reason};

use crate::rollout::{
    checks::{precache, preflight},
    clusters::table::ClusterTable,
    model::facts::RolloutFacts,
    spec::selection::Selection,
};

const MAX_CLUSTERS: usize = 100;
/// Of each list of objects.
const MAX_OBJECTS: usize = 100;

/// What is wrong in one rollout, by cluster name.
#[derive(Clone, Debug, Default)]
pub struct FailureReport {
    /// When the run last began, went on, started a cluster or saw one become compliant.
    pub last_progress: Option<Timestamp>,
    /// The clusters that failed, or do not serve.
    pub failing: Vec<FailingCluster>,
    /// Those that cannot be seen, and since when.
    pub unreachable: Vec<(String, Timestamp)>,
    /// The drift that still stands, then the newest.
    pub drift: Vec<(String, DriftEntry)>,
    /// The objects whose annotation holds off writes.
    pub paused: Vec<(String, PausedObject)>,
}

/// A cluster that fails, and why.
#[derive(Clone, Debug)]
pub struct FailingCluster {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The kind of cause.
    pub reason: Reason,
    /// The policy that it is in; empty if none.
    pub policy: String,
    /// The override that is the cause; empty if none.
    pub override_: String,
}

/// The failures, given `facts.status` as the last plan left it.
pub fn failure_report(facts: &RolloutFacts) -> FailureReport {
    let mut table = ClusterTable::for_run(facts, &Selection::new(facts));
    preflight::check(facts, &table).mark(&mut table);
    precache::check(facts, &table).mark(&mut table);
    let statuses = || table.rows.iter().filter_map(|row| Some((row.cluster.name(), row.status()?)));
    let failing: Vec<_> = table.rows.iter().filter(|row| row.is_unhealthy(facts.now)).collect();
    let mut drift: Vec<_> =
        statuses().flat_map(|(name, status)| status.drift.iter().map(move |it| (name, it))).collect();
    drift.sort_by_key(|(_, entry)| entry.precedence());
    drift.truncate(MAX_OBJECTS);
    let unreachable = || statuses().filter_map(|(name, status)| Some((name, status.unreachable_since.as_ref()?.0)));
    let paused = || statuses().flat_map(|(name, status)| status.paused.iter().map(move |it| (name, it)));

    // Each kind of failure takes a place in turn, so that a hundred dead sites hide no drift.
    let kinds: [Vec<&str>; 4] = [
        failing.iter().map(|row| row.cluster.name()).collect(),
        drift.iter().map(|(name, _)| *name).collect(),
        unreachable().map(|(name, _)| name).collect(),
        paused().map(|(name, _)| name).collect(),
    ];
    let mut chosen = HashSet::new();
    let rounds = kinds.iter().map(Vec::len).max().unwrap_or(0);
    for name in (0..rounds).flat_map(|round| kinds.iter().filter_map(move |kind| kind.get(round))) {
        chosen.extend((chosen.len() < MAX_CLUSTERS).then_some(*name));
    }

    let failing = failing.iter().filter(|row| chosen.contains(row.cluster.name())).map(|row| {
        let cause = row.cause();
        let (policy, override_) = (cause.policy.unwrap_or_default().into(), cause.override_.unwrap_or_default().into());
        FailingCluster {
            cluster: row.cluster.name().into(),
            reason: cause.reason.unwrap_or(Reason::NotReady),
            policy,
            override_,
        }
    });
    let turns = facts.targets.iter().map(|target| target.spec.pin.started_at.0);
    let results = statuses().filter_map(|(_, status)| Some(status.completed_at.as_ref()?.0));
    let run = [facts.status.started_at.as_ref().map(|time| time.0), facts.run().progressing_since.map(|time| time.0)];
    FailureReport {
        last_progress: turns.chain(results).chain(run.into_iter().flatten()).max(),
        failing: failing.collect(),
        unreachable: unreachable()
            .filter(|(name, _)| chosen.contains(name))
            .map(|(name, since)| (name.into(), since))
            .collect(),
        drift: drift
            .into_iter()
            .filter(|(name, _)| chosen.contains(name))
            .map(|(name, it)| (name.into(), it.clone()))
            .collect(),
        paused: paused()
            .filter(|(name, _)| chosen.contains(name))
            .take(MAX_OBJECTS)
            .map(|(name, it)| (name.into(), it.clone()))
            .collect(),
    }
}
