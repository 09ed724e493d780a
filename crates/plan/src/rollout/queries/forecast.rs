//! What the operator would do with some inputs, for `tranche plan`: the revision that they would make, each cluster's batch, and
//! the removals that would need an approval.

use tranche_api::{ClusterStatus, RevisionHead};

use crate::fleet::places::Places;
use crate::rollout::{
    checks::{precache, removal},
    clusters::{schedule::Schedule, table::ClusterTable},
    model::{facts::RolloutFacts, precache_log::PreCacheLog, spec_error::SpecError},
    report::{clusters, messages::revisions},
    revision::change::{self, InputChange},
    spec::{selection::Selection, strategy::ResolvedStrategy},
};

/// Every cluster as the status would list it if it had room, in batch order.
pub fn every_cluster(facts: &RolloutFacts) -> Vec<ClusterStatus> {
    let selection = Selection::new(facts);
    let mut table = ClusterTable::for_run(facts, &selection);
    let mut pulls = PreCacheLog::default();
    pulls.follow(facts);
    precache::check(&RolloutFacts { pulls: &pulls, ..facts.clone() }, &table).mark(&mut table);
    Schedule::new(facts, &mut table, &ResolvedStrategy::new(facts, &selection), &Places::default());
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_key(|row| row.batch.unwrap_or(u32::MAX));
    rows.into_iter().map(|row| clusters::cluster(facts, row)).collect()
}

/// The revision that the inputs would make once they had settled, if any; or why they cannot.
pub fn next_revision(facts: &RolloutFacts) -> Result<Option<RevisionHead>, SpecError> {
    let selection = Selection::new(facts);
    match change::detect(facts, &selection, &ResolvedStrategy::new(facts, &selection)).0 {
        InputChange::Revision(new) => Ok(Some(revisions::with_cause(*new))),
        InputChange::Invalid(error) | InputChange::Settling { error: Some(error), .. } => Err(error),
        InputChange::None | InputChange::Settling { error: None, .. } => Ok(None),
    }
}

/// The clusters whose turn waits for an approval of removals.
pub fn needs_approval(facts: &RolloutFacts) -> Vec<String> {
    let selection = Selection::new(facts);
    let (table, strategy) = (ClusterTable::for_run(facts, &selection), ResolvedStrategy::new(facts, &selection));
    removal::check(facts, &table, &strategy).unapproved().to_vec()
}
