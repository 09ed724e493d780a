//! What a record's status adds up from the turns of its run: versions, stages, and the time that it worked and waited.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    Duration, Phase, RecordStatus, RecordedStage, RolloutTarget, State, VersionChange, microseconds, seconds,
};

/// For each policy, the version that most of these targets have.
pub(super) fn versions<'a>(
    targets: impl Iterator<Item = &'a RolloutTarget>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut counts = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for policy in targets.flat_map(|target| &target.status).flat_map(|status| &status.policies) {
        if let Some(version) = &policy.version {
            *counts.entry(&policy.name).or_default().entry(version).or_default() += 1;
        }
    }
    counts
        .into_iter()
        .filter_map(|(policy, counts)| Some((policy, counts.into_iter().max_by_key(|(_, count)| *count)?.0)))
}

pub(super) fn note_versions(status: &mut RecordStatus, turns: &[&RolloutTarget]) {
    let written = turns.iter().copied().filter(|target| target.touched() || target.state() == State::Compliant);
    for (policy, version) in versions(written) {
        if status.changes.iter().all(|change| change.policy != policy) {
            let mut change = VersionChange::default();
            policy.clone_into(&mut change.policy);
            status.changes.push(change);
        }
        status
            .changes
            .iter_mut()
            .filter(|change| change.policy == policy)
            .for_each(|change| change.to = Some(version.into()));
    }
}

/// A removal's targets go as they finish, so a stage's count never falls.
pub(super) fn note_stages(status: &mut RecordStatus, turns: &[&RolloutTarget]) {
    let mut by_stage = BTreeMap::<&str, Vec<&RolloutTarget>>::new();
    for target in turns {
        let unnamed = if target.spec.pin.canary { "(canaries)" } else { "(others)" };
        by_stage.entry(target.spec.pin.stage.as_deref().unwrap_or(unnamed)).or_default().push(target);
    }
    for (name, turns) in by_stage {
        if status.stages.iter().all(|stage| stage.name != name) {
            let earlier: SignedDuration = status.stages.iter().map(|stage| length(&stage.waited)).sum();
            let mut stage = RecordedStage::default();
            (stage.name, stage.waited) = (name.to_owned(), Some((length(&status.waited) - earlier).into()));
            stage.started_at = turns.iter().map(|target| target.spec.pin.started_at.0).min().map(seconds);
            status.stages.push(stage);
        }
        let ends: Option<Vec<_>> = turns.iter().map(|target| Some(target.answer()?.completed_at.as_ref()?.0)).collect();
        for stage in status.stages.iter_mut().filter(|stage| stage.name == name) {
            stage.clusters = stage.clusters.max(turns.len() as u32);
            stage.completed_at = ends.iter().flatten().copied().max().map(seconds);
        }
    }
    status.stages.sort_by_key(|stage| stage.started_at.as_ref().map(|time| time.0));
}

fn length(duration: &Option<Duration>) -> SignedDuration {
    duration.as_ref().and_then(Duration::get).unwrap_or_default()
}

/// How long a run has worked, and how long it has waited, by this time.
pub fn worked_and_waited(status: &RecordStatus, now: Timestamp) -> [Duration; 2] {
    let since = status.since.as_ref().filter(|_| status.completed_at.is_none());
    // By whole seconds, so that the parts add up however many there are.
    let elapsed = SignedDuration::from_secs(since.map_or(0, |since| now.as_second() - since.0.as_second()).max(0));
    let is_working = [Phase::Progressing, Phase::RollingBack].iter().any(|phase| phase.to_string() == status.outcome);
    let [worked, waited] = [&status.worked, &status.waited].map(length);
    if is_working { [worked + elapsed, waited] } else { [worked, waited + elapsed] }.map(Duration::from)
}

pub(super) fn enter(status: &mut RecordStatus, outcome: &str, now: Timestamp) {
    if status.outcome != outcome {
        settle_times(status, now);
        outcome.clone_into(&mut status.outcome);
    }
}

fn settle_times(status: &mut RecordStatus, now: Timestamp) {
    [status.worked, status.waited] = worked_and_waited(status, now).map(Some);
    status.since = Some(microseconds(now));
}

pub(super) fn end(status: &mut RecordStatus, outcome: &str, now: Timestamp) {
    settle_times(status, now);
    (status.outcome, status.completed_at) = (outcome.to_owned(), Some(microseconds(now)));
    status.changes.retain(|change| change.to.is_some() && change.to != change.from);
}
