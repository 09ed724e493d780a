//! The words of the `InSync` condition: on how many clusters an object has drifted, and the worst case.

use tranche_api::{ConditionStatus, DriftOutcome, count, one_line, some_names};

use super::phrases::command;
use crate::rollout::{clusters::table::ClusterTable, model::facts::RolloutFacts};

/// The status, reason and message of the condition.
pub fn in_sync(facts: &RolloutFacts, table: &ClusterTable) -> (ConditionStatus, &'static str, String) {
    let drifted: Vec<_> = table.rows.iter().filter(|row| row.drift().next().is_some()).collect();
    let cases = drifted.iter().flat_map(|row| row.drift().map(|entry| (row.cluster.name(), entry)));
    match cases.min_by_key(|(_, entry)| entry.outcome) {
        Some((cluster, entry)) => {
            let reason = match entry.outcome {
                DriftOutcome::RepairFailed => "RepairFailed",
                DriftOutcome::Contested => "Contested",
                DriftOutcome::Paused => "RepairPaused",
                DriftOutcome::Repairing | DriftOutcome::Repaired | DriftOutcome::Reported => "Drifted",
            };
            let (how_many, names) =
                (count(drifted.len(), "cluster"), some_names(drifted.iter().map(|row| row.cluster.name())));
            let why = entry.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let case = one_line(&format!("{entry}{why}"), 600);
            let message =
                format!("Drift on {how_many} ({names}). {cluster}: {case}. See: {}", command(facts, "drift", ""));
            (ConditionStatus::False, reason, message)
        }
        None if facts.targets.is_empty() => {
            (ConditionStatus::Unknown, "NothingApplied", "No cluster has had a turn.".into())
        }
        None => {
            let unseen = table.rows.iter().filter(|row| row.is_unreachable()).count();
            let unseen =
                if unseen > 0 { format!(" {} cannot be seen.", count(unseen, "cluster")) } else { String::new() };
            (ConditionStatus::True, "InSync", format!("No object is known to have drifted.{unseen}"))
        }
    }
}
