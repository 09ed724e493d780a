//! A cluster that joins a stopped rollout gets the stable revision, rather than nothing.

use tranche_api::{Action, Pin, Snapshot, State};

use super::{
    Facts, Plan,
    batches::Places,
    dependencies,
    pins::Pins,
    roster::{Roster, Row},
    rules::Rules,
    windows::Fit,
};

fn holds_nothing(row: &Row) -> bool {
    let emptied = |target: &tranche_api::RolloutTarget| match target.state() {
        State::Compliant => target.spec.pin.action == Action::Remove,
        State::NotApplied | State::Skipped => target.spec.inventory.is_empty() && !row.is_unreachable(),
        _ => false,
    };
    row.action == Action::Apply && !row.cluster.spec.suspend && row.target.is_none_or(emptied)
}

/// Starts as many as there are places for, in their windows and after their dependencies, unless too many before them have failed.
pub fn start(facts: &Facts, roster: &Roster, rules: &Rules, plan: &mut Plan, pins: &mut Pins) {
    let Some(stable) = facts.stable().filter(|stable| stable.head.number < roster.revision) else { return };
    let failed =
        roster.rows.iter().filter_map(|row| row.target).filter(|it| it.spec.pin.joins && it.state().is_failure());
    if failed.count() > rules.max_failures || dependencies::unmet(facts, roster).is_some() {
        return;
    }
    let length = rules.lone_turn_length().min(rules.turn_length(Default::default(), 1));
    let mut places = Places::of(facts);
    for row in roster.rows.iter().filter(|row| holds_nothing(row)) {
        let site = facts.site(row.cluster);
        let snapshot = Snapshot::of(stable.head.number, site, &(stable.render)(site));
        match rules.windows.fit(row.cluster, facts.now, length) {
            _ if snapshot.policies.is_empty() => {}
            Fit::Later(opens) => plan.wake_by(opens),
            Fit::Now if places.take(site.name, rules.pace(row.stage).max_concurrency) => {
                let pin = Pin::new(row.next_turn(), snapshot.clone(), (facts.now, facts.after(length)));
                pins.set(site.name, Pin { stable: Some(snapshot), joins: true, ..pin });
            }
            Fit::Now => {}
        }
    }
}
