//! A cluster that joins a stopped rollout gets the stable revision, rather than nothing.

use std::collections::BTreeMap;

use tranche_api::{Action, Pin, Snapshot, State};

use super::{
    RolloutFacts, RolloutPlan, approvals,
    batches::Slots,
    dependencies,
    pins::PinWrites,
    rules::ResolvedStrategy,
    table::{ClusterRow, ClusterTable},
    windows::Fit,
};

fn holds_nothing(row: &ClusterRow) -> bool {
    let emptied = |target: &tranche_api::RolloutTarget| match target.state() {
        State::Compliant => target.spec.pin.action == Action::Remove,
        State::NotApplied | State::Skipped => target.spec.inventory.is_empty() && !row.is_unreachable(),
        _ => false,
    };
    row.action == Action::Apply && !row.cluster.spec.suspend && row.target.is_none_or(emptied)
}

/// The clusters that would get the stable revision if it had been approved for their stage, by stage.
pub fn unapproved<'a>(facts: &'a RolloutFacts, table: &'a ClusterTable) -> BTreeMap<&'a str, Vec<&'a ClusterRow<'a>>> {
    let mut waiting = BTreeMap::<_, Vec<_>>::new();
    let Some(stable) = facts.stable().filter(|stable| stable.head.number < table.revision) else { return waiting };
    for row in table.rows.iter().filter(|row| holds_nothing(row)) {
        if let Some(stage) = approvals::lacking(facts, stable.head.number, row.stage)
            && !(stable.render)(facts.cluster_values(row.cluster)).policies.is_empty()
        {
            waiting.entry(stage).or_default().push(row);
        }
    }
    waiting
}

/// Starts as many as there are places for, in their windows and after their dependencies and approvals, unless too many
/// before them have failed.
pub fn start(
    facts: &RolloutFacts,
    table: &ClusterTable,
    rules: &ResolvedStrategy,
    plan: &mut RolloutPlan,
    pins: &mut PinWrites,
) {
    let Some(stable) = facts.stable().filter(|stable| stable.head.number < table.revision) else { return };
    let failed =
        table.rows.iter().filter_map(|row| row.target).filter(|it| it.spec.pin.joins && it.state().is_failure());
    if failed.count() > rules.max_failures || dependencies::unmet(facts, table).is_some() {
        return;
    }
    for stage in unapproved(facts, table).into_keys() {
        approvals::take_for_stable(facts, stable.head, stage, plan);
    }
    let length = rules.lone_turn_length().min(rules.turn_length(Default::default(), 1));
    let mut places = Slots::new(facts);
    for row in table.rows.iter().filter(|row| holds_nothing(row)) {
        let cluster_values = facts.cluster_values(row.cluster);
        let snapshot = Snapshot::new(stable.head.number, cluster_values, &(stable.render)(cluster_values));
        match rules.windows.fit(row.cluster, facts.now, length) {
            _ if snapshot.policies.is_empty() || approvals::lacking(facts, snapshot.revision, row.stage).is_some() => {}
            Fit::Later(opens) => plan.wake_by(opens),
            Fit::Now if places.take(cluster_values.name, rules.pace(row.stage).max_concurrency) => {
                let pin = Pin::new(row.next_turn(), snapshot.clone(), (facts.now, facts.after(length)));
                pins.set(cluster_values.name, Pin { stable: Some(snapshot), joins: true, ..pin });
            }
            Fit::Now => {}
        }
    }
}
