//! The list of recent revisions in a rollout's status, each with why it was made and how its run ended.

use tranche_api::{HistoryEntry, Phase, RolloutStatus, seconds};

use crate::rollout::model::{facts::RolloutFacts, state::RolloutState};

const MAX_ENTRIES: u32 = 20;

/// The history for `status`. While its phase is about the inputs, the run's own entry stays as it was.
pub fn entries(facts: &RolloutFacts, status: &RolloutStatus, state: &RolloutState) -> Vec<HistoryEntry> {
    let mut history = facts.status.history.clone();
    let Some(current) = facts.current() else { return history };
    let phase = if state.has_succeeded() { Phase::Succeeded } else { state.phase() };
    let known = history.first().is_some_and(|entry| entry.revision == current.head.number);
    // Clusters that join later do not open an entry again. Only a rollback has more to say of a revision that has succeeded.
    let has_succeeded = history.first().is_some_and(|entry| entry.phase == Phase::Succeeded.to_string());
    if known && (state.is_about_inputs() || (has_succeeded && !facts.is_rolled_back())) {
        return history;
    }
    history.retain(|entry| entry.revision < current.head.number);
    let unfinished = [Phase::Pending, Phase::Progressing, Phase::Paused, Phase::RollingBack].map(|it| it.to_string());
    if let Some(last) = history.first_mut().filter(|_| !known) {
        // A revision that has succeeded stays one to go back to, whatever became of the clusters that joined later.
        if facts.status.stable_revision == Some(last.revision) {
            last.phase = Phase::Succeeded.to_string();
        } else if unfinished.contains(&last.phase) {
            last.phase = "Superseded".into();
        }
    }
    let entry = HistoryEntry {
        revision: current.head.number,
        phase: phase.to_string(),
        cause: current.head.cause.clone(),
        source: current.head.source.clone(),
        started_at: seconds(current.head.created_at),
        completed_at: status.completed_at.clone(),
    };
    history.insert(0, entry);
    history.truncate(facts.rollout.spec.revision_history_limit.clamp(1, MAX_ENTRIES) as usize);
    history
}
