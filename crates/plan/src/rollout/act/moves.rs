//! Notes in a cluster's pin that the cluster has moved into a stage that needs approval. A later change of its labels then
//! cannot take it out of that stage unapproved.

use tranche_api::Action;

use super::pins::PinWrites;
use crate::rollout::{
    clusters::table::ClusterTable,
    model::facts::RolloutFacts,
    spec::selection::{former_stage, guarded_stage},
};

/// The move may need no turn.
pub fn note_moves(facts: &RolloutFacts, table: &ClusterTable, pins: &mut PinWrites) {
    for (row, target) in table.rows.iter().filter_map(|row| Some((row, row.target?))) {
        if let Some(stage) = guarded_stage(facts.strategy(), row.cluster.labels())
            && (row.action, target.spec.pin.action) == (Action::Apply, Action::Apply)
            && former_stage(facts.strategy(), target) != Some(stage)
        {
            pins.edit(target, |pin| pin.moved_to = Some(facts.strategy().stages[stage].name.clone()));
        }
    }
}
