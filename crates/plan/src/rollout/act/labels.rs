//! `clusterLabels`: labels each FleetCluster once as its turn starts, and once when it is compliant. What someone changes
//! afterwards stays.

use tranche_api::{Action, State};

use super::decisions::Decisions;
use crate::rollout::{assess::assessment::Assessment, clusters::row::RowPhase, model::facts::RolloutFacts};

pub fn apply(facts: &RolloutFacts, Assessment { table, strategy, .. }: &Assessment, decisions: &mut Decisions) {
    let Some(labels) = &facts.rollout.spec.cluster_labels else { return };
    // The labels have been validated only if the inputs are current.
    if facts.is_rolled_back() || strategy.error.is_some() || decisions.plan.settling.inputs.is_some() {
        return;
    }
    for row in table.rows.iter().filter(|row| row.action == Action::Apply) {
        let finished = row.target.filter(|target| target.spec.pin.unlabelled && target.state() == State::Compliant);
        let change = if row.phase == RowPhase::Starting {
            &labels.on_start
        } else if let Some(target) = finished {
            decisions.pins.edit(target, |pin| pin.unlabelled = false);
            &labels.on_compliant
        } else {
            continue;
        };
        let now = row.cluster.labels();
        let change = change.as_ref().filter(|change| change.made_to(now) != *now);
        decisions.plan.labels.extend(change.map(|change| (row.cluster.name().to_owned(), change.clone())));
    }
}
