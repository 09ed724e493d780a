//! The status of a policy or an override: what its rollouts report, put together.

mod messages;
mod sources;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use jiff::Timestamp;
use tranche_api::{
    Condition, ConditionStatus, FailureGroup, InputStatus, Listing, Matched, ObjectId, ObjectProgress, PartKind,
    Reason, count, one_line, some_names,
};

#[doc(hidden)]
pub use crate::compat::input::*;
pub use crate::rollout::queries::progress::InputProgress;
use crate::{event::Event, rollout::report::messages::phrases::largest_cause};
pub use sources::{SourceReport, chart_events, source_events, with_sources};

const MAX_ROLLOUTS: usize = 20;
const MAX_OBJECTS: usize = 50;
const MAX_GROUPS: usize = 10;

/// The status of this generation of an input, from the reports of all the rollouts that use it.
pub fn status(
    kind: PartKind,
    generation: i64,
    reports: &[&InputProgress],
    before: &[Condition],
    now: Timestamp,
) -> (InputStatus, Matched) {
    let mut objects: BTreeMap<&Listing, ObjectProgress> = BTreeMap::new();
    for (listed, counts) in reports.iter().flat_map(|report| &report.objects) {
        let ObjectId { kind, namespace, name, .. } = listed.id.clone();
        let sum =
            objects.entry(listed).or_insert(ObjectProgress { kind, namespace, name, ..ObjectProgress::default() });
        (sum.applied, sum.ready, sum.total) =
            (sum.applied + counts.applied, sum.ready + counts.ready, sum.total + counts.total);
    }
    let clusters: HashSet<_> = reports.iter().flat_map(|report| &report.clusters).collect();
    let matched = Matched { objects: objects.len() as u32, clusters: clusters.len() as u32 };
    let mut objects: Vec<_> = objects.into_values().collect();
    objects.sort_by_key(|object| (Reverse(object.total - object.ready), Reverse(object.total - object.applied)));
    objects.truncate(MAX_OBJECTS);
    objects.iter_mut().for_each(|object| object.name = one_line(&object.name, 253));

    let mut reports = reports.to_vec();
    reports.sort_by_key(|report| (report.rolled_out, !is_stopped(report), &report.rollout.name));
    let failures = failures(&reports);
    let (ready, reason, message) = verdict(kind, &reports, &matched, &failures);
    let status = InputStatus {
        observed_generation: generation,
        conditions: Condition::all(
            ready,
            ready == ConditionStatus::False,
            (&reason, &message),
            generation,
            before,
            now,
        ),
        rollouts: reports.iter().take(MAX_ROLLOUTS).map(|report| report.rollout.clone()).collect(),
        sources: Vec::new(),
        objects,
        failures,
    };
    (status, matched)
}

fn is_stopped(report: &InputProgress) -> bool {
    report.rollout.phase.is_stopped()
}

fn failures(reports: &[&InputProgress]) -> Vec<FailureGroup> {
    let mut groups: Vec<FailureGroup> = Vec::new();
    for group in reports.iter().flat_map(|report| &report.failures) {
        match groups
            .iter_mut()
            .find(|it| (it.reason, &it.message, &it.policy) == (group.reason, &group.message, &group.policy))
        {
            Some(same) => {
                same.count += group.count;
                same.clusters.extend(group.clusters.iter().take(10_usize.saturating_sub(same.clusters.len())).cloned());
            }
            None => groups.push(group.clone()),
        }
    }
    groups.sort_by_key(|group| Reverse(group.count));
    groups.truncate(MAX_GROUPS);
    groups
}

/// `reports` has the furthest behind first.
fn verdict(
    kind: PartKind,
    reports: &[&InputProgress],
    matched: &Matched,
    failures: &[FailureGroup],
) -> (ConditionStatus, String, String) {
    let sum = |count: fn(&tranche_api::Summary) -> u32| {
        reports.iter().map(|report| count(&report.rollout.summary)).sum::<u32>()
    };
    let so_far = messages::so_far(&sum(|it| it.compliant), &count(sum(|it| it.total) as usize, "cluster"));
    let done = |reason: &str, message: String| (ConditionStatus::True, reason.to_owned(), message);
    match (reports.first(), kind) {
        (Some(behind), _) if !behind.rolled_out => {
            let ready = if is_stopped(behind) { ConditionStatus::False } else { ConditionStatus::Unknown };
            let own =
                behind.failures.first().filter(|group| group.reason == Reason::OverrideFailed && is_stopped(behind));
            let reason = own.map_or(behind.why.0.clone(), |group| group.reason.to_string());
            let so_far = if behind.rollout.summary.total == 0 { String::new() } else { so_far + " " };
            (ready, reason, messages::behind(&so_far, &behind.rollout.name, &behind.why.1))
        }
        (None, PartKind::FleetPolicy) => done("NotReferenced", messages::NOT_REFERENCED.into()),
        (None, PartKind::FleetOverride) => done("NothingMatched", messages::NO_OBJECT_MATCHED.into()),
        (Some(_), PartKind::FleetOverride) if matched.clusters == 0 => {
            done("NothingMatched", messages::NO_CLUSTER_MATCHED.into())
        }
        _ if sum(|it| it.failed + it.timed_out) > 0 => done("SucceededWithFailures", so_far + &largest_cause(failures)),
        _ => done("Succeeded", so_far),
    }
}

/// The Events for a change of status. `left_out` names a policy's Helm hooks that are not applied.
pub fn events(before: &InputStatus, after: &InputStatus, left_out: &[String]) -> Vec<Event> {
    let mut events = Vec::new();
    let is_new = before.observed_generation != after.observed_generation;
    if !left_out.is_empty() && (is_new || before.rollouts.is_empty()) {
        let message = messages::hooks_left_out(&some_names(left_out));
        events.push(Event { warning: false, reason: "HooksLeftOut".into(), message });
    }
    if let Some(ready) = after.conditions.first().filter(|ready| ready.status != ConditionStatus::Unknown)
        && (is_new || before.conditions.first().is_none_or(|old| old.reason != ready.reason))
    {
        let warning = ready.status == ConditionStatus::False
            || matches!(&*ready.reason, "NothingMatched" | "SucceededWithFailures");
        events.push(Event { warning, reason: ready.reason.clone(), message: ready.message.clone() });
    }
    events
}
