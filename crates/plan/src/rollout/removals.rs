//! The guard on deselection. A mistyped selector looks just like a decision to take a workload off the whole fleet.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use tranche_api::{
    Action, ApprovalStatus, Condition, ConditionStatus, PartKind, REMOVAL_STAGE, RolloutApproval, count, some_names,
};

use super::{
    Facts, Plan, events,
    roster::{Place, Roster, Row},
    rules::Rules,
};

/// Why some clusters cannot lose their objects yet.
pub enum Wait {
    /// More may be about to be deselected, and they must be counted together.
    Settling(Timestamp),
    Approval(Vec<String>),
    /// An approval is being marked as used, which must be on the hub before the first removal.
    Recording,
}

/// Defers the turns that would remove too much, and keeps the approvals' statuses.
pub fn guard(facts: &Facts, roster: &mut Roster, rules: &Rules, plan: &mut Plan) -> Option<Wait> {
    let names = |keep: &dyn Fn(&Row) -> bool| -> Vec<String> {
        roster.rows.iter().filter(|row| keep(row)).map(|row| row.cluster.name().to_owned()).collect()
    };
    let waiting = names(&|row| row.place == Place::Waiting && loses_by_deselection(facts, row));
    let leaving: BTreeSet<_> =
        names(&|row| row.place == Place::Waiting && row.action == Action::Remove).into_iter().collect();
    let since =
        facts.settling.leaving.as_ref().filter(|(known, _)| leaving.is_subset(known)).map_or(facts.now, |it| it.1);
    let quiet_at = since.checked_add(rules.settle).unwrap_or(Timestamp::MAX);

    let serving =
        facts.approvals.iter().filter_map(|approval| used(approval)).filter(|it| it.revision == Some(roster.revision));
    let approved: HashSet<&String> = serving.flat_map(|status| &status.clusters).collect();
    let unapproved: Vec<_> = waiting.iter().filter(|name| !approved.contains(name)).cloned().collect();
    let under_way = names(&|row| row.place == Place::Started && row.action == Action::Remove);
    let at_once = unapproved.len() + under_way.iter().filter(|name| !approved.contains(name)).count();

    let mut taken = None;
    let wait = if !leaving.is_empty() && facts.now < quiet_at {
        Some(Wait::Settling(quiet_at))
    } else if !unapproved.is_empty() && at_once > rules.max_removals {
        taken = facts.approvals.iter().find(|approval| reason(facts, approval).0 == "Unused");
        Some(if taken.is_some() { Wait::Recording } else { Wait::Approval(unapproved.clone()) })
    } else {
        None
    };
    for approval in facts.approvals {
        let taken = taken.is_some_and(|taken| taken.metadata.name == approval.metadata.name);
        let status = status(facts, approval, taken.then_some((roster.revision, &unapproved[..])), &waiting);
        let name = approval.metadata.name.clone().unwrap_or_default();
        plan.events.extend(taken.then(|| events::approved(&name, &unapproved)));
        plan.approvals.extend((approval.status.as_ref() != Some(&status)).then_some((name, status)));
    }
    if wait.is_some() {
        let deferred: HashSet<_> = unapproved.iter().map(String::as_str).collect();
        roster
            .rows
            .iter_mut()
            .filter(|row| deferred.contains(row.cluster.name()))
            .for_each(|row| row.place = Place::Deferred);
    }
    plan.settling.leaving = (!leaving.is_empty()).then_some((leaving, since));
    wait
}

/// Whether the rollout, or a policy that is still in it, no longer selects the cluster.
fn loses_by_deselection(facts: &Facts, row: &Row) -> bool {
    let parts = facts.current().map_or(&[][..], |current| &current.head.parts);
    let is_lost = |name: &String| {
        parts.iter().any(|part| part.kind == PartKind::FleetPolicy && part.name == *name)
            && row.holding.policies.iter().all(|policy| policy.name != *name)
    };
    row.action == Action::Remove || row.target.is_some_and(|target| target.spec.pin.policies.iter().any(is_lost))
}

/// Its status, if it has been used as it now stands. Editing it makes it a new approval.
fn used(approval: &RolloutApproval) -> Option<&ApprovalStatus> {
    approval
        .status
        .as_ref()
        .filter(|it| it.revision.is_some() && Some(it.observed_generation) == approval.metadata.generation)
}

fn reason(facts: &Facts, approval: &RolloutApproval) -> (&'static str, String) {
    let digest = facts.current().map(|current| &current.head.digest);
    match used(approval) {
        Some(status) => ("Used", format!("Revision {} has used it.", status.revision.unwrap_or_default())),
        None if approval.spec.stage != REMOVAL_STAGE => (
            "UnknownStage",
            format!("The rollout has no stage {}. The stage {REMOVAL_STAGE} approves removals.", approval.spec.stage),
        ),
        None if digest == Some(&approval.spec.digest) => ("Unused", "Nothing has needed it yet.".into()),
        None => ("OtherDigest", format!("The rollout's digest is {}.", digest.map_or("not known yet", String::as_str))),
    }
}

fn status(
    facts: &Facts,
    approval: &RolloutApproval,
    taken: Option<(u64, &[String])>,
    waiting: &[String],
) -> ApprovalStatus {
    let (revision, clusters) = match (taken, used(approval)) {
        (Some((revision, clusters)), _) => (Some(revision), clusters.to_vec()),
        (None, Some(used)) => {
            let waiting: HashSet<_> = waiting.iter().collect();
            let serves =
                used.revision == Some(facts.last_number()) && used.clusters.iter().any(|name| waiting.contains(name));
            (used.revision, if serves { used.clusters.clone() } else { Vec::new() })
        }
        (None, None) => (None, Vec::new()),
    };
    let (reason, message) = match clusters.len() {
        0 => reason(facts, approval),
        number => {
            ("InUse", format!("It approves the removal from {}: {}.", count(number, "cluster"), some_names(&clusters)))
        }
    };
    ApprovalStatus { revision, clusters, ..approval_status(approval, (reason, &message), facts.now) }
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
