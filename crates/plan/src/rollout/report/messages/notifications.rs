//! What a message to the notifiers says of its rollout.

use std::collections::BTreeSet;

use tranche_api::{DriftEntry, FailureGroup, Notification, NotifierEvent, RolloutStatus, count, one_line, some_names};

use super::phrases::command;
use crate::{limits::MESSAGE_BYTES, rollout::model::facts::RolloutFacts};

/// A message is kept in two statuses, and read on a phone.
const MAX_GROUPS: usize = 3;
const MAX_NAMES: usize = 5;

/// It has no id yet.
pub fn of_status(facts: &RolloutFacts, status: &RolloutStatus, event: NotifierEvent) -> Notification {
    let head = facts.current().map(|current| current.head);
    let brief = |group: &FailureGroup| FailureGroup {
        clusters: group.clusters.iter().take(MAX_NAMES).cloned().collect(),
        ..group.clone()
    };
    Notification {
        id: String::new(),
        event,
        rollout: facts.name().to_owned(),
        time: facts.now,
        phase: status.phase,
        revision: status.revision,
        digest: status.digest.clone(),
        cause: head.map(|head| one_line(&head.cause, MESSAGE_BYTES)),
        source: head.and_then(|head| head.source.clone()),
        stage: None,
        message: status.ready().map(|ready| ready.message.clone()).unwrap_or_default(),
        summary: status.summary.clone(),
        failures: status.failures.iter().take(MAX_GROUPS).map(brief).collect(),
    }
}

/// Each case follows its cluster's name.
pub fn drift(facts: &RolloutFacts, cases: &[(&str, &DriftEntry)]) -> String {
    let clusters: BTreeSet<_> = cases.iter().map(|(cluster, _)| *cluster).collect();
    let open = cases.iter().filter(|(_, entry)| entry.is_open()).count();
    let worst = cases.iter().min_by_key(|(_, entry)| entry.outcome);
    let worst =
        worst.map(|(cluster, entry)| one_line(&format!("{cluster}: {entry}"), MESSAGE_BYTES)).unwrap_or_default();
    format!(
        "{} of drift on {} ({}), {open} not repaired. {worst}. See: {}",
        count(cases.len(), "case"),
        count(clusters.len(), "cluster"),
        some_names(&clusters),
        command(facts, "drift", "")
    )
}
