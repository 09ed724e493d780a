//! The guard on deselection. A mistyped selector looks just like a decision to take a workload off the whole fleet.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use tranche_api::{Action, PartKind, REMOVAL_STAGE};

use super::{
    RolloutFacts, RolloutPlan, approvals,
    rules::ResolvedStrategy,
    selection,
    standing::Blocker,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// Defers the turns that would remove too much, and takes an approval of them if there is one.
pub fn guard(
    facts: &RolloutFacts,
    table: &mut ClusterTable,
    rules: &ResolvedStrategy,
    plan: &mut RolloutPlan,
) -> Option<Blocker> {
    let names = |keep: &dyn Fn(&ClusterRow) -> bool| -> Vec<String> {
        table.rows.iter().filter(|row| keep(row)).map(|row| row.cluster.name().to_owned()).collect()
    };
    let waiting = names(&|row| row.place == RowPhase::Waiting && loses_by_deselection(facts, row));
    let leaving: BTreeSet<_> =
        names(&|row| row.place == RowPhase::Waiting && row.action == Action::Remove).into_iter().collect();
    let since =
        facts.settling.leaving.as_ref().filter(|(known, _)| leaving.is_subset(known)).map_or(facts.now, |it| it.1);
    let quiet_at = since.checked_add(rules.settle).unwrap_or(Timestamp::MAX);

    let approved: HashSet<&String> = approvals::serving(facts).flat_map(|(_, status)| &status.clusters).collect();
    let unapproved: Vec<_> = waiting.iter().filter(|name| !approved.contains(name)).cloned().collect();
    let under_way = names(&|row| row.place == RowPhase::Started && row.action == Action::Remove);
    let at_once = unapproved.len() + under_way.iter().filter(|name| !approved.contains(name)).count();

    let too_many = at_once > rules.max_removals;
    let guarded: HashSet<_> =
        names(&|row| row.place == RowPhase::Waiting && is_guarded(facts, rules, row)).into_iter().collect();
    let is_settling = !leaving.is_empty() && facts.now < quiet_at;
    let unapproved: Vec<_> =
        unapproved.into_iter().filter(|name| is_settling || too_many || guarded.contains(name)).collect();

    let wait = if is_settling {
        plan.wake_by(Some(quiet_at));
        Some(Blocker::MoreRemovals(quiet_at))
    } else if !unapproved.is_empty() {
        // That it has been used must be on the hub before the first removal.
        if let Some(approval) = approvals::on_offer(facts, REMOVAL_STAGE) {
            approvals::take(facts, approval, &unapproved, plan);
        }
        Some(Blocker::Removal { clusters: unapproved.clone(), too_many })
    } else {
        None
    };
    if wait.is_some() {
        let deferred: HashSet<_> = unapproved.iter().map(String::as_str).collect();
        table
            .rows
            .iter_mut()
            .filter(|row| deferred.contains(row.cluster.name()))
            .for_each(|row| row.place = RowPhase::Deferred);
    }
    plan.settling.leaving = (!leaving.is_empty()).then_some((leaving, since));
    wait
}

/// Whether a cluster that is to lose objects is, or was until now, in a stage that needs approval.
fn is_guarded(facts: &RolloutFacts, rules: &ResolvedStrategy, row: &ClusterRow) -> bool {
    loses_by_deselection(facts, row)
        && match row.action {
            Action::Apply => rules.pace(row.stage).needs_approval,
            Action::Remove | Action::Release => {
                let former = row.target.and_then(|target| selection::former_stage(facts.strategy(), target));
                former.or(selection::guarded_stage(facts.strategy(), row.cluster.labels())).is_some()
            }
        }
}

/// Whether the rollout, or a policy that is still in it, no longer selects the cluster.
pub fn loses_by_deselection(facts: &RolloutFacts, row: &ClusterRow) -> bool {
    let parts = facts.current().map_or(&[][..], |current| &current.head.parts);
    let is_lost = |name: &String| {
        parts.iter().any(|part| part.kind == PartKind::FleetPolicy && part.name == *name)
            && row.holding.policies.iter().all(|policy| policy.name != *name)
    };
    let loses_policy = || row.target.is_some_and(|target| target.spec.pin.policies.iter().any(is_lost));
    row.action == Action::Remove || (row.action == Action::Apply && loses_policy())
}
