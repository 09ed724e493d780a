//! What a rollback would do, for `tranche rollback` to show before it asks for one. It is worked out by the code that answers the
//! request, so the two agree.

use tranche_api::{RolloutStatus, Snapshot};

use crate::rollout::{
    act::{binding, request},
    clusters::{
        rollback::{self, RollbackQueue},
        table::ClusterTable,
    },
    model::{facts::RolloutFacts, state::REQUESTED},
    report::messages::requests,
    spec::selection::Selection,
};

/// What a rollback would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The revision that it goes to. `goals` is empty unless the facts have it as `stable`.
    pub to: u64,
    /// Whether that goes out as a new run.
    pub is_forced: bool,
    /// What each cluster that changes would be given.
    pub goals: Vec<(String, Snapshot)>,
    /// The clusters that would go back only on their return.
    pub away: Vec<String>,
    /// The policies that would stay as they are.
    pub frozen: Vec<String>,
}

/// What a request for a rollback would do, or why it would be refused.
pub fn preview(facts: &RolloutFacts, to: Option<u64>, force: bool) -> Result<Preview, String> {
    let (mut status, _) = request::roll_back(facts, to, force).map_err(|refusal| requests::refused(facts, &refusal))?;
    let forced = status.run.as_ref().and_then(|run| run.forced);
    if forced.is_some() {
        status = RolloutStatus { stable_revision: forced, ..binding::roll_back(facts, REQUESTED, true, Vec::new()) };
    }
    let facts = &RolloutFacts { status: &status, ..facts.clone() };
    let table = ClusterTable::for_run(facts, &Selection::new(facts));
    let queue = RollbackQueue::new(facts, &table);
    Ok(Preview {
        to: status.stable_revision.unwrap_or_default(),
        is_forced: forced.is_some(),
        away: queue.away.clone(),
        frozen: rollback::frozen(facts),
        goals: queue.goals(&table),
    })
}
