//! The pins of one plan. Several steps may have something to change in one, and it is written once.

use std::collections::BTreeMap;

use tranche_api::{Pin, RolloutTarget};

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
