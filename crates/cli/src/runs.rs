//! A fleet's runs, for `history` and the page: the RolloutRecords, and the revisions that have none.

use std::{cmp::Reverse, collections::HashSet};

use kube::ResourceExt;
use tranche_api::{
    ClusterGroupRollout, HistoryEntry, RecordAction, RecordSpec, RecordStatus, RecordedApproval, RolloutRecord,
    microseconds, names,
};

/// The newest first. A revision from before records were kept has what its rollout's status says of it.
pub fn all<'a>(
    mut records: Vec<RolloutRecord>,
    rollouts: impl Iterator<Item = &'a ClusterGroupRollout>,
) -> Vec<RolloutRecord> {
    let key = |it: &RolloutRecord| {
        (it.namespace(), it.spec.rollout.clone(), it.spec.revision, it.spec.started_at.0.as_second())
    };
    let recorded: HashSet<_> = records.iter().map(key).collect();
    let entries = rollouts
        .flat_map(|rollout| rollout.status.iter().flat_map(|it| &it.history).map(|entry| of_entry(rollout, entry)));
    records.extend(entries.filter(|record| !recorded.contains(&key(record))));
    records.iter_mut().for_each(|record| record.metadata.managed_fields = None);
    records.sort_by_key(|it| Reverse((it.spec.started_at.0, names::record_number(&it.name_any()))));
    records
}

fn of_entry(rollout: &ClusterGroupRollout, entry: &HistoryEntry) -> RolloutRecord {
    let mut spec =
        RecordSpec::new(&rollout.name_any(), entry.revision, RecordAction::Release, microseconds(entry.started_at.0));
    (spec.cause, spec.source) = (entry.cause.clone(), entry.source.clone());
    let mut status = RecordStatus::default();
    (status.outcome, status.completed_at) =
        (entry.phase.clone(), entry.completed_at.as_ref().map(|time| microseconds(time.0)));
    let mut record = RolloutRecord::new("", spec);
    (record.metadata.name, record.metadata.namespace, record.status) = (None, rollout.namespace(), Some(status));
    record
}

/// What a run changed: its versions if any did, and else its cause.
pub fn change(record: &RolloutRecord) -> String {
    let changes = record.status.iter().flat_map(|status| &status.changes).filter(|it| it.to != it.from);
    let versions = changes.filter_map(|change| {
        let from = change.from.as_ref().map(|from| format!("{from} to ")).unwrap_or_default();
        Some(format!("{} {from}{}", change.policy, change.to.as_ref()?))
    });
    let cause = &record.spec.cause;
    match (tranche_api::some_names(versions), record.spec.action) {
        (versions, _) if versions.is_empty() => cause.clone(),
        (versions, RecordAction::Release) if cause.contains(&versions) => cause.clone(),
        (versions, RecordAction::Release) if cause.starts_with("FleetPolicy") && !cause.contains(',') => versions,
        (versions, RecordAction::Release) => format!("{versions} ({cause})"),
        (versions, _) => format!("{}: {versions}", cause.trim_end_matches('.')),
    }
}

/// Who asked for a run and who approved it, or where it came from if no name was given.
pub fn people(record: &RolloutRecord) -> Vec<String> {
    let is_asked = record.spec.action == RecordAction::Retry || record.spec.requested_by.is_some();
    let asker = is_asked.then(|| format!("requested {}", signed(record.spec.requested_by.as_ref(), None)));
    asker.into_iter().chain(record.status.iter().flat_map(|status| &status.approvals).map(approval)).collect()
}

fn approval(approval: &RecordedApproval) -> String {
    let stage = (!approval.stage.is_empty()).then(|| format!("{} approved", approval.stage));
    let effects: Vec<_> =
        stage.into_iter().chain((!approval.bypass.is_empty()).then(|| "waits bypassed".into())).collect();
    let reason = approval.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{} {}{reason}", effects.join(" and "), signed(approval.by.as_ref(), approval.source.as_ref()))
}

fn signed(name: Option<&String>, source: Option<&String>) -> String {
    match (name, source) {
        (Some(name), _) => format!("by {name}"),
        (None, Some(source)) => format!("with no name, from {source}"),
        (None, None) => "with no name".into(),
    }
}

/// How long it worked and waited, if that is known.
pub fn times(record: &RolloutRecord) -> Option<[String; 2]> {
    let status = record.status.as_ref().filter(|status| status.since.is_some())?;
    Some(tranche_plan::rollout::worked_and_waited(status, jiff::Timestamp::now()).map(|length| length.to_string()))
}
