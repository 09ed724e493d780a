//! Clearing the way. A webhook, an admission policy or an APIService that a turn takes back may refuse the turn's other
//! writes, so it goes before them, and not last as it came.

use tranche_api::{Action, Failure, Hindrance, InventoryEntry, Tier};

use super::{
    applying,
    facts::TargetFacts,
    objects::{ObjectState, Wanted, WantedPolicy},
    removal,
    step::Step,
};

/// The next write that comes before all others, if there is one.
pub fn next(facts: &TargetFacts, wanted: &[WantedPolicy], pinned: &[WantedPolicy]) -> Option<(Step, Failure)> {
    if facts.pin.rules.is_first() || facts.pin.action != Action::Apply || facts.has_passed() {
        return None;
    }
    let is_refused = facts.refusals().any(|(_, failure)| failure.hindrance == Some(Hindrance::Admission));
    let enforced = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let due = enforced.filter(|it| it.id.tier() == Tier::Extensions && applying::as_wanted(facts, false, it).is_none());
    let due: Vec<_> = due.collect();
    let is_urgent = is_refused || facts.pin.goes_back();
    dropped(facts, (wanted, pinned), &due, is_urgent).or_else(|| loosened(facts, wanted, &due, is_refused))
}

fn dropped(
    facts: &TargetFacts,
    (wanted, pinned): (&[WantedPolicy], &[WantedPolicy]),
    due: &[&Wanted],
    is_urgent: bool,
) -> Option<(Step, Failure)> {
    let mut extensions = facts.inventory.0.iter().rev().filter(|entry| entry.id.tier() == Tier::Extensions).peekable();
    extensions.peek()?;
    let stays = removal::stays(facts, wanted, pinned);
    // One that is only being renamed goes on guarding until its successor is there.
    let has_successor = |entry: &InventoryEntry| {
        due.iter().any(|it| it.id.kind == entry.id.kind && !matches!(facts.state_of(&it.id), ObjectState::Present(_)))
    };
    let serves_others = |entry: &InventoryEntry| facts.inventory.0.iter().any(|other| entry.id.defines(&other.id));
    let going: Vec<_> = extensions
        .filter(|entry| !stays(entry) && !removal::is_dealt_with(facts, entry) && facts.refusal_of(&entry.id).is_none())
        .filter(|entry| (is_urgent || !has_successor(entry)) && !serves_others(entry))
        .collect();
    removal::writes(facts, &going)
}

/// A change to one that is there goes first if it cannot refuse anything, or if admission has refused something already.
fn loosened(
    facts: &TargetFacts,
    wanted: &[WantedPolicy],
    due: &[&Wanted],
    is_refused: bool,
) -> Option<(Step, Failure)> {
    let is_ours =
        |object: &Wanted| matches!(facts.state_of(&object.id), ObjectState::Present(live) if facts.owns(live));
    let changed =
        due.iter().filter(|it| (it.fails_open || is_refused) && is_ours(it) && facts.refusal_of(&it.id).is_none());
    let mut steps = changed.filter_map(|object| applying::apply(facts, wanted, &[object]));
    steps.find(|(step, _)| matches!(step, Step::Write(_)))
}
