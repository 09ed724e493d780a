//! Makes a revision's head: its number, its parts and why it exists. The head of a revision whose Secret has been deleted is
//! made again from the inputs.

use tranche_api::{Part, Past, Phase, RevisionHead};

use super::{
    draft::{Draft, PartChange, RevisionCause, relabelled},
    withheld,
};
use crate::rollout::{clusters::stable, model::facts::RolloutFacts, spec::selection::Selection};

pub fn next(facts: &RolloutFacts, Draft { digest, parts, relabelled, cause, hold }: Draft) -> NewRevision {
    let (number, current) = (facts.last_number() + 1, facts.current().map(|current| current.head));
    let before = current.map_or(&[][..], |current| &current.parts);
    let part = |part: &Part| {
        let same = before.iter().find(|old| old.is_of_same(part) && old.digest == part.digest);
        Part { since: same.map_or(number, |old| old.since), ..part.clone() }
    };
    let parts: Vec<_> = parts.iter().map(part).collect();
    let follows = current.filter(|current| current.digest == digest && is_in_doubt(facts, current));
    let cause = cause.unwrap_or_else(|| match current {
        None if number == 1 => RevisionCause::First,
        None => RevisionCause::Lost { revision: number - 1 },
        Some(current) if current.digest != digest => RevisionCause::Edited(changes(before, &parts, number)),
        Some(current) => {
            let new = relabelled.iter().filter(|(name, digest)| current.relabelled.get(*name) != Some(digest));
            RevisionCause::Relabelled { clusters: new.map(|(name, _)| name.clone()).collect(), held: None }
        }
    });
    let head = RevisionHead {
        number,
        digest: digest.to_owned(),
        source: parts.iter().filter(|part| part.since == number).find_map(|part| part.source.clone()),
        parts,
        cause: String::new(),
        created_at: facts.now,
        relabelled,
        past: Some(past(facts)),
        changed: Some(withheld::changed(facts, follows.and_then(|current| current.changed.as_ref()))),
        hold,
        salt: salt(facts),
    };
    NewRevision { head, cause }
}

/// Whether the current revision has failed, or has an edit that is yet to succeed. A label or variable that changes on top
/// of it is not what a rollback will be for, and must still arrive after one.
fn is_in_doubt(facts: &RolloutFacts, current: &RevisionHead) -> bool {
    let stopped = [Phase::Halted, Phase::TimedOut].map(|phase| phase.to_string());
    let entry = facts.status.history.first().filter(|entry| entry.revision == current.number);
    let has_edit = facts.stable().is_some_and(|stable| stable.head.digest != current.digest);
    !facts.is_rolled_back() && (has_edit || entry.is_some_and(|entry| stopped.contains(&entry.phase)))
}

fn past(facts: &RolloutFacts) -> Past {
    let proven = stable::proven(facts, facts.status.stable_revision);
    Past { proven, request: facts.status.last_handled_request.clone() }
}

/// The current revision, if its Secret is gone and the inputs are still what it was made from. It keeps its number: a new
/// one would get a new run, and so undo a halt or a rollback.
pub fn lost(facts: &RolloutFacts) -> Option<RevisionHead> {
    let status = facts.current().is_none().then(|| facts.same_run())?.filter(|status| status.held.is_none())?;
    let number = status.revision.filter(|number| !facts.stored.contains(number))?;
    let inputs = facts.inputs.as_ref().ok().filter(|inputs| status.digest.as_deref() == Some(inputs.digest))?;
    // A cluster that has been relabelled since its turn needs another revision.
    let mut relabelled = relabelled(facts, &Selection::new(facts), inputs.render, |cluster| facts.own_values(cluster));
    for target in facts.targets.iter().filter(|target| target.spec.pin.revision == number) {
        relabelled.remove(&target.spec.cluster);
    }
    let entry = status.history.iter().find(|entry| entry.revision == number);
    Some(RevisionHead {
        number,
        digest: inputs.digest.to_owned(),
        parts: inputs.parts.iter().map(|part| Part { since: number, ..part.clone() }).collect(),
        cause: entry.map(|entry| entry.cause.clone()).unwrap_or_default(),
        source: entry.and_then(|entry| entry.source.clone()),
        created_at: entry.map_or(facts.now, |entry| entry.started_at.0),
        relabelled,
        past: Some(past(facts)),
        changed: None,
        hold: None,
        salt: salt(facts),
    })
}

/// The first is made from the rollout's UID, which no member sees. So a lost revision is made again with the same salt.
fn salt(facts: &RolloutFacts) -> Option<String> {
    let known = [&facts.newest, &facts.stable].into_iter().flatten().find_map(|revision| revision.head.salt.clone());
    known.or_else(|| facts.rollout.metadata.uid.as_ref().map(tranche_api::digest))
}

/// A revision to store. The report puts its cause into words.
pub struct NewRevision {
    pub head: RevisionHead,
    pub cause: RevisionCause,
}

fn changes(before: &[Part], after: &[Part], number: u64) -> Vec<(Part, PartChange)> {
    let has = |parts: &[Part], part: &Part| parts.iter().any(|other| other.is_of_same(part));
    let new = after.iter().filter(|part| part.since == number);
    let change = |part: &Part| {
        let old = before.iter().find(|old| old.is_of_same(part));
        old.map_or(PartChange::Added, |old| PartChange::Changed(old.sources.clone()))
    };
    let new = new.map(|part| (part.clone(), change(part)));
    new.chain(before.iter().filter(|part| !has(after, part)).map(|part| (part.clone(), PartChange::Gone))).collect()
}
