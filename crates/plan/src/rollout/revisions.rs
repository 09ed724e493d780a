//! When a revision is made, and when one is let go.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use tranche_api::{
    Action, ClusterValues, FleetCluster, Hold, Part, Past, Phase, Pin, RevisionHead, RolloutStatus, RolloutTarget,
    State, digest, one_line, some_names,
};

use super::{
    Inputs, Render, RolloutFacts, RolloutPlan, SpecError,
    hold::{self, HoldDecision},
    labels,
    pins::PinWrites,
    rules::ResolvedStrategy,
    selection::Selection,
    stable,
    table::{ClusterTable, RowPhase},
    withheld,
};

/// How the cause of a revision that changes no policy or override begins.
pub const RELABELLED: &str = "labels or variables of";

/// How the inputs stand to the current revision.
pub enum InputChange {
    /// They are what it was made from.
    None,
    /// They have changed, or gone wrong, too lately to act on: the rest of a commit may be on its way.
    Settling { until: Timestamp, problem: Option<SpecError> },
    /// They are wrong.
    Invalid(SpecError),
    /// They make this revision.
    Revision(Box<RevisionHead>),
}

/// A revision that is yet to be made.
pub struct Draft<'a> {
    pub digest: &'a str,
    pub parts: &'a [Part],
    pub relabelled: BTreeMap<String, String>,
    /// `None` if comparing it with the current revision tells.
    pub cause: Option<String>,
    pub hold: Option<Hold>,
}

pub fn change(
    facts: &RolloutFacts,
    selection: &Selection,
    rules: &ResolvedStrategy,
) -> (InputChange, Option<(String, Timestamp)>) {
    let inputs = usable_inputs(facts, selection, rules);
    if let Some(problem) = inputs.as_ref().ok().and_then(|inputs| render_changed(facts, inputs)) {
        return (InputChange::Invalid(problem), None);
    }
    let Some(wanted) = inputs.and_then(|inputs| draft(facts, selection, inputs)).transpose() else {
        return (InputChange::None, None);
    };
    let fingerprint = match &wanted {
        Err(problem) => digest(&problem.message),
        Ok(draft) if facts.current().is_some() => digest(&(draft.digest, &draft.relabelled, draft.hold.is_some())),
        // Clusters that arrive with a new rollout should be in time for its first batch.
        Ok(draft) => digest(&(draft.digest, selection.clusters.len())),
    };
    let since = facts.settling.inputs.as_ref().filter(|(known, _)| *known == fingerprint).map_or(facts.now, |it| it.1);
    let until = since.checked_add(rules.settle).unwrap_or(Timestamp::MAX);
    let change = match wanted {
        Err(problem) if facts.now >= until || is_halted_by(facts, &problem) => InputChange::Invalid(problem),
        Ok(draft) if facts.now >= until => InputChange::Revision(Box::new(head(facts, draft))),
        _ => InputChange::Settling { until, problem: wanted.err() },
    };
    (change, Some((fingerprint, since)))
}

/// `None` if the current revision will do.
fn draft<'a>(
    facts: &'a RolloutFacts,
    selection: &Selection,
    inputs: &Inputs<'a>,
) -> Result<Option<Draft<'a>>, SpecError> {
    let of_inputs = |cause| {
        let relabelled = relabelled(facts, selection, inputs.render, |cluster| facts.own_values(cluster));
        Draft { digest: inputs.digest, parts: inputs.parts, relabelled, cause, hold: None }
    };
    Ok(match hold::verdict(facts, selection, inputs)? {
        HoldDecision::Free => {
            Some(of_inputs(None)).filter(|draft| !facts.current().is_some_and(|it| covers(it.head, draft)))
        }
        HoldDecision::Ended(cause) => Some(of_inputs(cause)),
        HoldDecision::Stands => None,
        HoldDecision::Needs(draft) => Some(*draft),
    })
}

fn usable_inputs<'a>(
    facts: &'a RolloutFacts,
    selection: &Selection,
    rules: &ResolvedStrategy,
) -> Result<&'a Inputs<'a>, SpecError> {
    if let Some(problem) = &rules.problem {
        return Err(problem.clone());
    }
    let inputs = facts.inputs.as_ref().map_err(SpecError::clone)?;
    if let Some(problem) = &selection.problem {
        return Err(problem.clone());
    }
    if selection.clusters.iter().all(|selected| (inputs.render)(facts.own_values(selected.cluster)).policies.is_empty())
    {
        return Err(SpecError::nothing_selected("no policy's clusterSelector matches any of the rollout's clusters"));
    }
    labels::problem(facts, selection, inputs).map_or(Ok(inputs), Err)
}

/// The problem if the inputs have not changed, and yet their revision no longer gives a cluster what an earlier operator
/// pinned it to. Any turn would then spread a change that nobody made.
fn render_changed(facts: &RolloutFacts, inputs: &Inputs) -> Option<SpecError> {
    let current = facts.current().filter(|current| current.head.digest == inputs.digest)?;
    let differs = |target: &&Arc<RolloutTarget>| {
        let pin = &target.spec.pin;
        (pin.revision, pin.action) == (current.head.number, Action::Apply)
            && pin.started_at.0 < facts.watching_since
            && {
                let holding = (current.render)(target.cluster_values());
                holding.trouble.is_none() && holding.digest != pin.digest
            }
    };
    let clusters: Vec<_> = facts.targets.iter().filter(differs).map(|target| &*target.spec.cluster).collect();
    (!clusters.is_empty()).then(|| SpecError::render_changed(current.head.number, &clusters))
}

/// Whether the status already reports this kind of problem. A restart must not make it look mended for a while.
fn is_halted_by(facts: &RolloutFacts, problem: &SpecError) -> bool {
    facts.status.phase == Some(Phase::Halted)
        && facts.status.ready().is_some_and(|ready| ready.reason == problem.reason)
}

/// The clusters that would hold just what `render` gives them, but for a change of their labels or variables.
pub fn relabelled<'a>(
    facts: &RolloutFacts,
    selection: &Selection<'a>,
    render: Render,
    cluster_values: impl Fn(&'a FleetCluster) -> ClusterValues<'a>,
) -> BTreeMap<String, String> {
    let targets: HashMap<_, _> = facts.targets.iter().map(|target| (&*target.spec.cluster, target)).collect();
    let altered = selection.clusters.iter().filter_map(|selected| {
        let cluster_values = cluster_values(selected.cluster);
        let target = targets.get(cluster_values.name).filter(|it| it.spec.pin.action == Action::Apply)?;
        let (pin, digest) = (&target.spec.pin, || render(cluster_values).digest.clone());
        let is_altered = target.cluster_values() != cluster_values
            && digest() != pin.digest
            && render(target.cluster_values()).digest == pin.digest;
        is_altered.then(|| (cluster_values.name.to_owned(), digest()))
    });
    altered.collect()
}

fn covers(head: &RevisionHead, draft: &Draft) -> bool {
    head.digest == draft.digest
        && draft.relabelled.iter().all(|(name, digest)| head.relabelled.get(name) == Some(digest))
}

fn head(facts: &RolloutFacts, Draft { digest, parts, relabelled, cause, hold }: Draft) -> RevisionHead {
    let (number, current) = (facts.last_number() + 1, facts.current().map(|current| current.head));
    let before = current.map_or(&[][..], |current| &current.parts);
    let part = |part: &Part| {
        let same = before.iter().find(|old| old.is_of_same(part) && old.digest == part.digest);
        Part { since: same.map_or(number, |old| old.since), ..part.clone() }
    };
    let parts: Vec<_> = parts.iter().map(part).collect();
    let follows = current.filter(|current| current.digest == digest && is_in_doubt(facts, current));
    let cause = cause.unwrap_or_else(|| match current {
        None if number == 1 => "first revision".to_owned(),
        None => format!("the stored revision {} was lost", number - 1),
        Some(current) if current.digest != digest => changes(before, &parts, number),
        Some(current) => {
            let new = relabelled.iter().filter(|(name, digest)| current.relabelled.get(*name) != Some(digest));
            format!("{RELABELLED} FleetCluster {} changed", some_names(new.map(|(name, _)| name)))
        }
    });
    RevisionHead {
        number,
        digest: digest.to_owned(),
        source: parts.iter().filter(|part| part.since == number).find_map(|part| part.source.clone()),
        parts,
        cause: one_line(&cause, 200),
        created_at: facts.now,
        relabelled,
        past: Some(past(facts)),
        changed: Some(withheld::changed(facts, follows.and_then(|current| current.changed.as_ref()))),
        hold,
    }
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
    })
}

fn changes(before: &[Part], after: &[Part], number: u64) -> String {
    let has = |parts: &[Part], part: &Part| parts.iter().any(|other| other.is_of_same(part));
    let new = after
        .iter()
        .filter(|part| part.since == number)
        .map(|it| (it, if has(before, it) { "changed" } else { "added" }));
    // An override also leaves when it is edited to match nothing, which does the same to the clusters.
    let gone = before.iter().filter(|part| !has(after, part));
    let gone =
        gone.map(|part| (part, if part.kind == tranche_api::PartKind::FleetOverride { "deleted" } else { "removed" }));
    let changes: Vec<_> = new.chain(gone).map(|(part, verb)| format!("{} {} {verb}", part.kind, part.name)).collect();
    if changes.is_empty() { "policies reordered".into() } else { some_names(changes) }
}

/// Drops the targets of deleted and of emptied clusters, and the revisions that are past the limit and not needed.
pub fn tidy(
    facts: &RolloutFacts,
    table: &ClusterTable,
    status: &RolloutStatus,
    plan: &mut RolloutPlan,
    pins: &mut PinWrites,
) {
    let fleet: HashSet<_> = facts.clusters.iter().map(|cluster| cluster.name()).collect();
    let listed: HashSet<_> = table.rows.iter().map(|row| row.cluster.name()).collect();
    // A batch is counted by its targets, so an emptied cluster's stays until the batch is over.
    let is_over = |pin: &Pin| {
        status.completed_at.is_some()
            || pin.revision != table.revision
            || status.batch.as_ref().is_some_and(|it| it.current > pin.batch)
    };
    let gone = facts.targets.iter().filter(|target| {
        let (name, pin) = (&*target.spec.cluster, &target.spec.pin);
        let emptied = pin.action == Action::Remove && target.state() == State::Compliant && !listed.contains(name);
        !fleet.contains(name) || (emptied && is_over(pin))
    });
    plan.dropped_targets = gone.map(|target| target.spec.cluster.clone()).collect();

    let stable = status.stable_revision;
    let limit = facts.rollout.spec.revision_history_limit.max(1) as usize;
    let kept: BTreeSet<u64> = facts.stored.iter().rev().take(limit).copied().chain(stable).collect();
    for row in table.rows.iter().filter(|row| row.place == RowPhase::Unaffected) {
        let Some(pin) = row.target.map(|target| &target.spec.pin) else { continue };
        let is_leaving = !kept.contains(&pin.revision) && !facts.is_rolled_back();
        if is_leaving || !facts.stored.contains(&pin.revision) {
            // The same turn, and the same objects: only the revision that they are read from changes.
            let same = row.pin(facts, table.revision, pin.turn, (pin.started_at.0, pin.deadline.0));
            let earlier = if pin.frozen.is_empty() { same.earlier.clone() } else { pin.earlier.clone() };
            let (frozen, upholds) = (pin.frozen.clone(), same.upholds && pin.goes_back());
            pins.set(row.cluster.name(), Pin { rules: pin.rules, earlier, frozen, upholds, ..same });
        }
    }
    let mut pinned = BTreeSet::new();
    for (target, pin) in facts.targets.iter().map(|target| (target, &target.spec.pin)) {
        let way_back = pin.stable.iter().filter(|_| !stable::has_passed(stable, target));
        let left = pin.left_over(target.state() == State::Compliant).iter();
        pinned.extend(way_back.chain(left).map(|earlier| earlier.revision).chain([pin.revision]));
    }
    plan.dropped_revisions =
        facts.stored.iter().copied().filter(|number| !kept.contains(number) && !pinned.contains(number)).collect();
}
