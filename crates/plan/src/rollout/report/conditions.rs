//! A rollout's conditions. `Ready`, `Reconciling` and `Stalled` follow kstatus, so that Flux and Argo CD can wait for a rollout.
//! `InSync` and `RollbackComplete` are tranche's own.

use tranche_api::{Condition, ConditionStatus, ConditionType, Phase};

use super::messages::{drift, phrases::StatusParts, ready, rollback};
use crate::rollout::{
    assess::{assessment::Assessment, completeness},
    clusters::health::is_past_budget,
    model::facts::RolloutFacts,
};

pub fn all(facts: &RolloutFacts, assessment: &Assessment, parts: &StatusParts) -> Vec<Condition> {
    let Assessment { state, table, strategy, .. } = assessment;
    let (generation, before) = (facts.rollout.metadata.generation.unwrap_or_default(), &facts.status.conditions);
    let (reason, message) = ready::reason_and_message(facts, assessment, parts);
    let kstatus =
        |ready, is_stalled| Condition::all(ready, is_stalled, (reason, &message), generation, before, facts.now);
    let mut conditions = match state.phase() {
        Phase::Halted | Phase::TimedOut | Phase::RolledBack => kstatus(ConditionStatus::False, true),
        Phase::Succeeded if assessment.queued.is_some() => kstatus(ConditionStatus::Unknown, false),
        Phase::Succeeded if is_past_budget(facts, table, strategy) => kstatus(ConditionStatus::False, false),
        Phase::Succeeded => kstatus(ConditionStatus::True, false),
        Phase::RollingBack => {
            let reconciling = kstatus(ConditionStatus::Unknown, false).pop();
            kstatus(ConditionStatus::False, false).into_iter().chain(reconciling).collect()
        }
        Phase::Pending | Phase::Progressing | Phase::Paused => kstatus(ConditionStatus::Unknown, false),
    };
    let condition = |type_, (status, reason, message): (ConditionStatus, &str, String)| {
        Condition::new((type_, status), (reason, &message), generation, before, facts.now)
    };
    conditions.push(condition(ConditionType::InSync, drift::in_sync(facts, table)));
    let completeness = completeness::assess(facts, state, table);
    conditions
        .extend(completeness.map(|found| condition(ConditionType::RollbackComplete, rollback::completeness(&found))));
    conditions
}
