//! The record of drift in a target's status.

use jiff::Timestamp;
use tranche_api::{DriftEntry, DriftMode, DriftOutcome, ObjectId, TargetStatus, one_line, seconds, some_names};

use super::{drift::DriftScan, facts::TargetFacts, messages};
use crate::limits::MESSAGE_BYTES;

/// How many entries a stored status has. In memory it has every open one, so that none is announced twice.
pub const MAX_DRIFT_ENTRIES: usize = 20;
const MAX_PATHS: usize = 10;

/// Something to tell people about drift.
#[derive(Clone, Debug, PartialEq)]
pub enum DriftNews {
    /// A new case.
    Detected(DriftEntry),
    /// The repair of a known one is refused, or has begun to be fought over.
    Setback(DriftEntry),
}

fn is_same(one: &DriftEntry, other: &DriftEntry) -> bool {
    (&one.name, &one.namespace, &one.kind, &one.group) == (&other.name, &other.namespace, &other.kind, &other.group)
        && (one.change, &one.manager, &one.paths) == (other.change, &other.manager, &other.paths)
}

/// The trail once it has this survey in it, the open entries first and then the newest; and what is news.
pub fn update(facts: &TargetFacts, scan: &DriftScan) -> (Vec<DriftEntry>, Vec<DriftNews>) {
    let (mut before, mut trail, mut news) = (facts.status.drift.clone(), Vec::new(), Vec::new());
    let cases = scan.cases.iter().filter(|case| case.policy.drift != DriftMode::Ignore);
    for (case, departure) in cases.flat_map(|case| case.departures.iter().map(move |departure| (case, departure))) {
        let ObjectId { group, kind, namespace, name } = case.id.clone();
        let paths = departure.changed.iter().chain(departure.added.iter().map(|(path, _)| path));
        let mut entry = DriftEntry {
            group,
            kind,
            namespace,
            name,
            policy: case.policy.name.clone(),
            change: case.change,
            paths: paths.take(MAX_PATHS).map(|path| one_line(path, 200)).collect(),
            manager: departure.manager.clone(),
            changed_at: departure.at.map(seconds),
            time: seconds(facts.now),
            outcome: case.outcome,
            message: case.message.as_ref().map(|message| one_line(message, MESSAGE_BYTES)),
            resolved_at: None,
        };
        let is_setback = matches!(entry.outcome, DriftOutcome::RepairFailed | DriftOutcome::Contested);
        // One fight is one entry, or it would push everything else off the trail.
        let known = before
            .iter()
            .position(|it| is_same(it, &entry) && (it.is_open() || entry.outcome == DriftOutcome::Contested));
        match known.map(|index| before.remove(index)) {
            Some(known) if known.is_open() => {
                entry.time = known.time;
                news.extend((is_setback && known.outcome != entry.outcome).then(|| DriftNews::Setback(entry.clone())));
            }
            _ => news.push(DriftNews::Detected(entry.clone())),
        }
        trail.push(entry);
    }
    for entry in before.iter_mut().filter(|entry| entry.is_open() && !scan.unknown.contains(&entry.id())) {
        entry.resolved_at = Some(seconds(facts.now));
    }
    trail.extend(before);
    trail.sort_by_key(DriftEntry::precedence);
    trail.truncate(MAX_DRIFT_ENTRIES.max(trail.iter().filter(|entry| entry.is_open()).count()));
    (trail, news)
}

/// Notes in a status that an object has been repaired, but for the fields that the member has `kept`.
pub fn repaired(status: &mut TargetStatus, id: &ObjectId, kept: &[String], now: Timestamp) {
    for entry in status.drift.iter_mut().filter(|entry| entry.is_open() && entry.id() == *id) {
        let left: Vec<_> = entry.paths.iter().filter(|path| kept.contains(path)).collect();
        let is_futile = !left.is_empty() && left.len() == entry.paths.len();
        let message = messages::value_kept(&some_names(&left));
        entry.message = (!left.is_empty()).then(|| one_line(&message, MESSAGE_BYTES));
        entry.outcome = if is_futile { DriftOutcome::Reported } else { DriftOutcome::Repaired };
        entry.resolved_at = Some(seconds(now));
    }
}
