//! Builds pins, and gathers those of one pass. Several steps may have something to change in one cluster's pin, and it is
//! written once.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::{Action, ClusterValues, Labels, Pin, RolloutTarget, Snapshot};

use crate::rollout::{
    clusters::{rollback, row::ClusterRow, stable},
    model::facts::RolloutFacts,
};

/// A pin of the current revision, with the care that the rollback has taken on this cluster.
fn upholding(facts: &RolloutFacts, row: &ClusterRow, pin: Pin) -> Pin {
    let (Some(target), Ok(inputs)) = (row.target, &facts.inputs) else { return Pin { upholds: true, ..pin } };
    let is_forced = facts.hold().is_some_and(|hold| hold.forced);
    let before = &target.spec.pin;
    let may_have_it = is_forced || !before.frozen.is_empty() || stable::has_failed(facts, before);
    let undone = (inputs.render)(facts.own_values(row.cluster));
    let differs = |name: &String| {
        let [undone, held] =
            [&undone, &row.rendered].map(|rendered| rendered.policies.iter().find(|it| it.name == *name));
        undone != held
    };
    let frozen = rollback::frozen(facts).into_iter().filter(|name| may_have_it && differs(name)).collect();
    let was_behind = !is_forced && target.state().is_failure() && (before.rolls_back.is_some() || before.was_behind);
    Pin { upholds: true, was_behind, frozen, ..pin }
}

#[derive(Default)]
pub struct PinWrites(BTreeMap<String, Pin>);

impl PinWrites {
    /// Gives a cluster a new pin, in place of any change to its old one.
    pub fn set(&mut self, cluster: &str, pin: Pin) {
        self.0.insert(cluster.to_owned(), pin);
    }

    /// Changes the pin of a target's present turn, unless the plan gives it another.
    pub fn edit(&mut self, target: &RolloutTarget, change: impl FnOnce(&mut Pin)) {
        let pin = self.0.entry(target.spec.cluster.clone()).or_insert_with(|| target.spec.pin.clone());
        if pin.turn == target.spec.pin.turn {
            change(pin);
        }
    }

    pub fn into_writes(self) -> Vec<(String, Pin)> {
        self.0.into_iter().collect()
    }
}

/// The pin that gives a cluster what the current revision renders for it, in a turn that begins and times out at these times.
pub fn current(facts: &RolloutFacts, row: &ClusterRow, turn: u64, times: (Timestamp, Timestamp)) -> Pin {
    let (values, none, applies) = (facts.cluster_values(row.cluster), Labels::new(), row.action == Action::Apply);
    let values = if applies {
        values
    } else {
        ClusterValues { labels: &none, variables: &none, secret_variables: None, ..values }
    };
    let before = row.target.filter(|_| applies);
    let pin = Pin {
        action: row.action,
        stable: before.and_then(|target| stable::last(facts, target)),
        earlier: before.map(stable::earlier).unwrap_or_default(),
        ..Pin::new(turn, Snapshot::new(facts.last_number(), values, &row.rendered), times)
    };
    if row.is_held { upholding(facts, row, pin) } else { pin }
}
