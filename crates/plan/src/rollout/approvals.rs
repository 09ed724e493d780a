//! Approvals. One is marked with the revision that takes it before it lets anything through, and serves no other.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{
    ApprovalStatus, Bypass, Condition, ConditionStatus, REMOVAL_STAGE, RevisionHead, RolloutApproval, StageApproval,
    count, some_names,
};

use super::{
    RolloutFacts, RolloutPlan, events,
    table::{ClusterTable, RowPhase, is_in_run},
};

/// In place of a revision's number: no revision of the rollout as it now is may use the approval.
const UNKNOWN_REVISION: u64 = 0;

/// Its status, if it has been used as it now stands. Editing it makes it a new approval.
fn used(approval: &RolloutApproval) -> Option<&ApprovalStatus> {
    let status = approval.status.as_ref()?;
    (status.revision.is_some() && Some(status.observed_generation) == approval.metadata.generation).then_some(status)
}

/// The approvals that the current revision has taken.
pub fn serving<'a>(
    facts: &RolloutFacts<'a>,
) -> impl Iterator<Item = (&'a RolloutApproval, &'a ApprovalStatus)> + use<'a> {
    let revision = facts.newest.as_ref().map(|newest| newest.head.number);
    let used = facts.approvals.iter().filter_map(|approval| Some((&**approval, used(approval)?)));
    used.filter(move |(_, status)| status.revision == revision)
}

pub fn bypasses(facts: &RolloutFacts, wait: Bypass) -> bool {
    serving(facts).any(|(approval, status)| approval.spec.bypass.contains(&wait) && is_in_use(status))
}

/// An emergency ends with its run, and does not begin again for a cluster that joins later.
fn is_in_use(status: &ApprovalStatus) -> bool {
    status.conditions.first().is_some_and(|ready| ready.reason == "InUse")
}

pub fn has_stage(facts: &RolloutFacts, stage: &str) -> bool {
    serving(facts).any(|(approval, _)| approval.spec.stage == stage)
}

/// The name of the stage with this index, if it needs an approval and this revision has had none for it.
pub fn lacking<'a>(facts: &'a RolloutFacts, revision: u64, stage: usize) -> Option<&'a str> {
    let stage = facts.strategy().stages.get(stage).filter(|stage| stage.approval == StageApproval::Required)?;
    let mut of_stage = facts.approvals.iter().filter(|approval| approval.spec.stage == stage.name);
    let has_had_one = of_stage.any(|approval| used(approval).is_some_and(|status| status.revision == Some(revision)));
    (!has_had_one).then_some(&stage.name)
}

/// Marks an unused approval of the stable revision's digest as that revision's, if there is one for this stage.
pub fn take_for_stable(facts: &RolloutFacts, stable: &RevisionHead, stage: &str, plan: &mut RolloutPlan) {
    let mut unused = facts.approvals.iter().filter(|approval| used(approval).is_none());
    let Some(approval) = unused.find(|approval| approval.spec.stage == stage && approval.spec.digest == stable.digest)
    else {
        return;
    };
    plan.approvals.retain(|(name, _)| Some(name) != approval.metadata.name.as_ref());
    plan.events.push(events::approved(approval, &[]));
    let status = approval_status(approval, ("Used", &used_by(stable.number)), facts.now);
    write(approval, ApprovalStatus { revision: Some(stable.number), ..status }, plan);
}

/// An approval of this stage that is there for the taking.
pub fn on_offer<'a>(facts: &RolloutFacts<'a>, stage: &str) -> Option<&'a RolloutApproval> {
    facts.approvals.iter().map(|it| &**it).find(|it| it.spec.stage == stage && reason(facts, it).0 == "Unused")
}

/// Marks an approval as the current revision's. One of removals is for these clusters alone.
pub fn take(facts: &RolloutFacts, approval: &RolloutApproval, clusters: &[String], plan: &mut RolloutPlan) {
    plan.events.push(events::approved(approval, clusters));
    write(approval, in_use(facts, approval, clusters), plan);
}

/// Takes any bypass, and the approval of the stage that the run has `reached`; and keeps every other's status.
pub fn keep(facts: &RolloutFacts, table: &ClusterTable, reached: Option<&str>, plan: &mut RolloutPlan) {
    let waiting = table.rows.iter().filter(|row| matches!(row.place, RowPhase::Waiting | RowPhase::Deferred));
    let waiting: HashSet<_> = waiting.filter(|_| !facts.approvals.is_empty()).map(|row| row.cluster.name()).collect();
    for approval in facts.approvals {
        // A second approval of the same thing must not be left over for a later revision.
        let stage = Some(&*approval.spec.stage).filter(|stage| !stage.is_empty() && *stage != REMOVAL_STAGE);
        let is_due =
            !approval.spec.bypass.is_empty() || stage.is_some_and(|it| reached == Some(it) || has_stage(facts, it));
        let serves = used(approval).filter(|status| status.revision == Some(table.revision));
        let serves = serves.filter(|status| match &*approval.spec.stage {
            REMOVAL_STAGE => status.clusters.iter().any(|name| waiting.contains(&**name)),
            _ => table.has_work() && (approval.spec.bypass.is_empty() || is_in_use(status)),
        });
        match serves {
            _ if plan.approvals.iter().any(|(name, _)| Some(name) == approval.metadata.name.as_ref()) => {}
            _ if is_due && reason(facts, approval).0 == "Unused" => take(facts, approval, &[], plan),
            Some(status) => write(approval, in_use(facts, approval, &status.clusters), plan),
            None => {
                let (reason, message) = reason(facts, approval);
                write(approval, approval_status(approval, (reason, &message), facts.now), plan);
            }
        }
    }
}

/// Uses up the approvals that have lost their status, since any of them may have served already. One goes on serving only
/// if the pins show that the run has entered its stage.
pub fn after_restore(facts: &RolloutFacts) -> Vec<(String, ApprovalStatus)> {
    let (number, digest) = (facts.last_number(), facts.current().map(|current| &current.head.digest));
    let pins = facts.targets.iter().map(|target| &target.spec.pin);
    let entered: HashSet<_> =
        pins.filter(|pin| is_in_run(pin, number) && !pin.canary).filter_map(|pin| pin.stage.as_ref()).collect();
    let lost = facts.approvals.iter().filter(|it| it.status.as_ref().is_none_or(|status| status.conditions.is_empty()));
    lost.map(|approval| {
        let serves = digest == Some(&approval.spec.digest) && entered.contains(&approval.spec.stage);
        used_up(facts, approval, if serves { number } else { UNKNOWN_REVISION })
    })
    .collect()
}

/// Spends the approvals that a deleted rollout of this name has used. Its revisions' numbers are about to be used again.
pub fn of_a_predecessor(facts: &RolloutFacts) -> Vec<(String, ApprovalStatus)> {
    let is_numbered =
        |approval: &RolloutApproval| used(approval).is_some_and(|it| it.revision > Some(UNKNOWN_REVISION));
    let spent = facts.approvals.iter().filter(|approval| is_numbered(approval) && facts.last_number() == 0);
    spent.map(|approval| used_up(facts, approval, UNKNOWN_REVISION)).collect()
}

fn used_up(facts: &RolloutFacts, approval: &RolloutApproval, revision: u64) -> (String, ApprovalStatus) {
    let status = approval_status(approval, ("Used", &used_by(revision)), facts.now);
    (approval.metadata.name.clone().unwrap_or_default(), ApprovalStatus { revision: Some(revision), ..status })
}

fn used_by(revision: u64) -> String {
    match revision {
        UNKNOWN_REVISION => {
            "It may have been used before the hub was restored, or the rollout made again. Approve again if need be."
                .into()
        }
        _ => format!("Revision {revision} has used it."),
    }
}

fn write(approval: &RolloutApproval, status: ApprovalStatus, plan: &mut RolloutPlan) {
    if approval.status.as_ref() != Some(&status) {
        plan.approvals.push((approval.metadata.name.clone().unwrap_or_default(), status));
    }
}

/// What it lets through, to follow "It".
pub fn effect(approval: &RolloutApproval, clusters: &[String]) -> String {
    let stage = match &*approval.spec.stage {
        "" => None,
        REMOVAL_STAGE => {
            Some(format!("approves the removal from {}: {}", count(clusters.len(), "cluster"), some_names(clusters)))
        }
        stage => Some(format!("approves the stage {stage}")),
    };
    let waits = some_names(approval.spec.bypass.iter().map(Bypass::to_string));
    let bypass = (!waits.is_empty()).then(|| format!("bypasses {waits}"));
    stage.into_iter().chain(bypass).collect::<Vec<_>>().join(", and ")
}

fn in_use(facts: &RolloutFacts, approval: &RolloutApproval, clusters: &[String]) -> ApprovalStatus {
    let status = approval_status(approval, ("InUse", &format!("It {}.", effect(approval, clusters))), facts.now);
    ApprovalStatus { revision: Some(facts.last_number()), clusters: clusters.to_vec(), ..status }
}

/// Why an approval is in no use.
pub fn reason(facts: &RolloutFacts, approval: &RolloutApproval) -> (&'static str, String) {
    let (stage, digest) = (&*approval.spec.stage, facts.current().map(|current| &current.head.digest));
    let stages = facts.strategy().stages.iter().map(|stage| &*stage.name).chain([REMOVAL_STAGE]);
    match used(approval) {
        Some(status) => ("Used", used_by(status.revision.unwrap_or_default())),
        None if !stage.is_empty() && stages.clone().all(|known| known != stage) => {
            ("UnknownStage", format!("The rollout has no stage {stage}. It has: {}.", some_names(stages)))
        }
        None if digest == Some(&approval.spec.digest) => ("Unused", "Nothing has needed it yet.".into()),
        None => ("OtherDigest", format!("The rollout's digest is {}.", digest.map_or("not known yet", String::as_str))),
    }
}

/// The status of an approval that is in no use, for this reason.
pub fn approval_status(approval: &RolloutApproval, why: (&str, &str), now: Timestamp) -> ApprovalStatus {
    let generation = approval.metadata.generation.unwrap_or_default();
    let before = approval.status.as_ref().map_or(&[][..], |status| &status.conditions);
    ApprovalStatus {
        observed_generation: generation,
        revision: used(approval).and_then(|status| status.revision),
        clusters: Vec::new(),
        conditions: Condition::all(ConditionStatus::True, false, why, generation, before, now),
    }
}
