//! A rollback holds until the policies or overrides change, or someone retries.
//!
//! A label or variable that changes meanwhile must still go out. It gets a revision of its own, which has the policies
//! that the fleet went back to, and withholds the values that were rolled back. A forced rollback is such a revision too.

use std::collections::BTreeMap;

use tranche_api::Hold;

use super::{
    draft::{Draft, RevisionCause, relabelled},
    withheld,
};
use crate::rollout::{
    clusters::{rollback::RollbackQueue, table::ClusterTable},
    model::{
        facts::{Inputs, RevisionRef, RolloutFacts},
        spec_error::{SpecError, SpecFault},
        state::REQUESTED,
    },
    spec::selection::{Selection, selects},
};

/// What a rollback makes of the inputs.
pub enum HoldDecision<'a> {
    /// None holds.
    Free,
    /// One held, and the inputs are now to go out. This is the cause, unless an edit of them is.
    Ended(Option<RevisionCause>),
    /// It holds, and nothing is to go out.
    Stands,
    /// It holds, and this is to go out.
    Needs(Box<Draft<'a>>),
}

pub fn decide<'a>(
    facts: &'a RolloutFacts,
    selection: &Selection,
    inputs: &Inputs,
) -> Result<HoldDecision<'a>, SpecError> {
    let (Some(current), run) = (facts.current(), facts.run()) else {
        return match facts.status.held.as_deref() == Some(inputs.digest) {
            true => Err(SpecFault::HoldLost { revision: facts.last_number() }.into()),
            false => Ok(HoldDecision::Free),
        };
    };
    let head = current.head;
    if head.hold.is_none() && run.rollback.is_none() && run.forced.is_none() {
        return Ok(HoldDecision::Free);
    }
    let undone = head.hold.as_ref().filter(|_| run.rollback.is_none()).map_or(head.number, |hold| hold.revision);
    if head.inputs_digest() != inputs.digest {
        let is_reverted = head.digest == inputs.digest;
        return Ok(HoldDecision::Ended(is_reverted.then_some(RevisionCause::Reverted { revision: undone })));
    }
    if run.lifted {
        return Ok(HoldDecision::Ended(Some(RevisionCause::Retried { revision: undone })));
    }

    let (withheld, released) = withheld::remaining(facts);
    let reason = run.rollback.as_ref().map(|it| &it.reason).or(head.hold.as_ref().map(|hold| &hold.reason));
    let needs = |base: &'a RevisionRef, relabelled, cause, forced| {
        let hold = Hold {
            revision: if forced { head.number } else { undone },
            reason: reason.filter(|_| !forced).map_or(REQUESTED.into(), String::clone),
            inputs_digest: inputs.digest.to_owned(),
            content_of: base.head.number,
            forced,
            withheld,
        };
        let (digest, parts) = (&*base.head.digest, &base.head.parts[..]);
        HoldDecision::Needs(Box::new(Draft { digest, parts, relabelled, cause: Some(cause), hold: Some(hold) }))
    };
    let altered =
        |base: &RevisionRef| relabelled(facts, selection, base.render, |cluster| facts.masked_values(cluster));
    if let Some(number) = run.forced {
        let base = facts.forced.as_ref().filter(|forced| forced.head.number == number);
        let base = base.ok_or(SpecFault::ForcedUnreadable { revision: number })?;
        return Ok(needs(base, altered(base), RevisionCause::Forced { revision: number }, true));
    }

    let Some(base) = (if run.rollback.is_some() { facts.stable() } else { Some(current) }) else {
        return Ok(HoldDecision::Stands);
    };
    let mut relabelled = altered(base);
    let mut new: Vec<_> =
        relabelled.keys().filter(|name| head.relabelled.get(*name) != relabelled.get(*name)).cloned().collect();
    if run.rollback.is_some() {
        let since = changed_since_the_rollback(facts, base);
        new = since.keys().cloned().collect();
        relabelled.extend(since);
    }
    let is_void = base.head.digest == inputs.digest
        && (head.hold.is_some() || !released.is_empty())
        && withheld_from(facts, base).is_empty();
    // A run would put the rest of the rollback behind windows and approvals.
    if (new.is_empty() && !is_void) || is_returning(facts, selection) {
        return Ok(HoldDecision::Stands);
    }
    Ok(match is_void {
        true if released.is_empty() => HoldDecision::Ended(Some(RevisionCause::NothingLeftToHold { revision: undone })),
        true => HoldDecision::Ended(Some(RevisionCause::Relabelled { clusters: released, held: None })),
        false => needs(base, relabelled, RevisionCause::Relabelled { clusters: new, held: Some(undone) }, false),
    })
}

/// The clusters to which `base` would give something else than they went back to, each with the digest of that.
fn changed_since_the_rollback(facts: &RolloutFacts, base: &RevisionRef) -> BTreeMap<String, String> {
    let selected = withheld::holders(facts).filter(|(cluster, _)| selects(&facts.rollout.spec, cluster));
    let altered = selected.filter_map(|(cluster, target)| {
        let now = facts.masked_values(cluster);
        let then = withheld::good_values(facts, target).filter(|then| *then != now)?;
        let digest = (base.render)(now).digest.clone();
        (digest != (base.render)(then).digest).then(|| (cluster.name().to_owned(), digest))
    });
    altered.collect()
}

/// The clusters to which `base` would give something else, if no label or variable were withheld.
pub fn withheld_from<'a>(facts: &RolloutFacts<'a>, base: &RevisionRef) -> Vec<&'a str> {
    let masked = facts.clusters.iter().filter(|cluster| facts.masked.contains_key(cluster.name()));
    let digest = |cluster_values| (base.render)(cluster_values).digest.clone();
    let differing = masked.filter(|it| {
        selects(&facts.rollout.spec, it) && digest(facts.masked_values(it)) != digest(facts.own_values(it))
    });
    differing.map(|cluster| cluster.name()).collect()
}

fn is_returning(facts: &RolloutFacts, selection: &Selection) -> bool {
    facts.is_rolled_back() && {
        let table = ClusterTable::for_run(facts, selection);
        RollbackQueue::new(facts, &table).is_under_way(&table)
    }
}
