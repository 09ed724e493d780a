//! When a revision is made, and when one is let go.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use tranche_api::{Action, Phase, Pin, PolicyDigest, RevisionHead, digest, one_line, some_names};

use super::{
    Facts, Inputs, Plan, Problem, Settling,
    roster::{Place, Roster},
    rules::Rules,
    selection::Selection,
};

/// How the inputs stand to the current revision.
pub enum Change {
    /// They are what it was made from.
    None,
    /// They have changed, or gone wrong, too lately to act on: the rest of a commit may be on its way.
    Settling { until: Timestamp, problem: Option<Problem> },
    /// They are wrong.
    Invalid(Problem),
    /// They make this revision.
    Revision(RevisionHead),
}

pub fn change(facts: &Facts, selection: &Selection, rules: &Rules) -> (Change, Option<Settling>) {
    let wanted = usable_inputs(facts, selection, rules).map(|inputs| (inputs, relabelled(facts, selection, inputs)));
    let fingerprint = match &wanted {
        Err(problem) => digest(&problem.message),
        Ok((inputs, relabelled)) => match facts.current() {
            Some(current) if covers(current.head, inputs, relabelled) => return (Change::None, None),
            Some(_) => digest(&(inputs.digest, relabelled)),
            // Clusters that arrive with a new rollout should be in time for its first batch.
            None => digest(&(inputs.digest, selection.clusters.len())),
        },
    };
    let same = facts.settling.filter(|settling| settling.fingerprint == fingerprint);
    let since = same.map_or(facts.now, |settling| settling.since);
    let until = since.checked_add(rules.settle).unwrap_or(Timestamp::MAX);
    let change = match wanted {
        Err(problem) if facts.now >= until || is_halted_by(facts, &problem) => Change::Invalid(problem),
        Ok((inputs, relabelled)) if facts.now >= until => Change::Revision(head(facts, inputs, relabelled)),
        _ => Change::Settling { until, problem: wanted.err() },
    };
    (change, Some(Settling { fingerprint, since }))
}

fn usable_inputs<'a>(facts: &'a Facts, selection: &Selection, rules: &Rules) -> Result<&'a Inputs<'a>, Problem> {
    if let Some(problem) = &rules.problem {
        return Err(problem.clone());
    }
    let inputs = facts.inputs.as_ref().map_err(Problem::clone)?;
    if let Some(problem) = &selection.problem {
        return Err(problem.clone());
    }
    if selection.clusters.iter().all(|selected| (inputs.render)(selected.cluster.labels()).policies.is_empty()) {
        return Err(Problem::nothing_selected("no policy's clusterSelector matches any of the rollout's clusters"));
    }
    Ok(inputs)
}

/// Whether the status already reports this kind of problem. A restart must not make it look mended for a while.
fn is_halted_by(facts: &Facts, problem: &Problem) -> bool {
    facts.status.phase == Some(Phase::Halted)
        && facts.status.ready().is_some_and(|ready| ready.reason == problem.reason)
}

/// The clusters that would hold just what the inputs give them, but for a change of their labels.
fn relabelled(facts: &Facts, selection: &Selection, inputs: &Inputs) -> BTreeMap<String, String> {
    let pins: HashMap<_, _> = facts.targets.iter().map(|target| (&*target.spec.cluster, &target.spec.pin)).collect();
    let altered = selection.clusters.iter().filter_map(|selected| {
        let (name, labels) = (selected.cluster.name(), selected.cluster.labels());
        let pin = pins.get(name).filter(|pin| pin.action == Action::Apply && pin.labels != *labels)?;
        let digest = (inputs.render)(labels).digest;
        (digest != pin.digest && (inputs.render)(&pin.labels).digest == pin.digest).then(|| (name.to_owned(), digest))
    });
    altered.collect()
}

fn covers(head: &RevisionHead, inputs: &Inputs, relabelled: &BTreeMap<String, String>) -> bool {
    head.digest == inputs.digest && relabelled.iter().all(|(name, digest)| head.relabelled.get(name) == Some(digest))
}

fn head(facts: &Facts, inputs: &Inputs, relabelled: BTreeMap<String, String>) -> RevisionHead {
    let cause = match facts.current() {
        None if facts.last_number() == 0 => "first revision".to_owned(),
        None => format!("the stored revision {} was lost", facts.last_number()),
        Some(current) if current.head.digest != inputs.digest => {
            policy_changes(&current.head.policies, inputs.policies)
        }
        Some(current) => {
            let new = relabelled.iter().filter(|(name, digest)| current.head.relabelled.get(*name) != Some(digest));
            format!("FleetCluster {} relabelled", some_names(new.map(|(name, _)| name)))
        }
    };
    RevisionHead {
        number: facts.last_number() + 1,
        digest: inputs.digest.to_owned(),
        policies: inputs.policies.to_vec(),
        inputs: inputs.resources.to_vec(),
        cause: one_line(&cause, 200),
        created_at: facts.now,
        relabelled,
    }
}

fn policy_changes(before: &[PolicyDigest], after: &[PolicyDigest]) -> String {
    let has = |policies: &[PolicyDigest], name: &str| policies.iter().any(|policy| policy.name == name);
    let new = after.iter().filter(|policy| !before.contains(policy));
    let new = new.map(|policy| (policy, if has(before, &policy.name) { "changed" } else { "added" }));
    let gone = before.iter().filter(|policy| !has(after, &policy.name)).map(|policy| (policy, "removed"));
    let changes: Vec<_> = new.chain(gone).map(|(policy, verb)| format!("FleetPolicy {} {verb}", policy.name)).collect();
    if changes.is_empty() { "policies reordered".into() } else { some_names(changes) }
}

/// Drops the targets of deleted clusters, and the revisions that are past the limit and that nothing needs.
pub fn tidy(facts: &Facts, roster: &Roster, stable: Option<u64>, plan: &mut Plan) {
    let fleet: HashSet<_> = facts.clusters.iter().map(|cluster| cluster.name()).collect();
    let gone = facts.targets.iter().map(|target| &target.spec.cluster).filter(|name| !fleet.contains(name.as_str()));
    plan.dropped_targets = gone.cloned().collect();

    let limit = facts.rollout.spec.revision_history_limit.max(1) as usize;
    let kept: BTreeSet<u64> = facts.stored.iter().rev().take(limit).copied().chain(stable).collect();
    for row in roster.rows.iter().filter(|row| row.place == Place::Unaffected) {
        let Some(pin) = row.target.map(|target| &target.spec.pin) else { continue };
        if !kept.contains(&pin.revision) || !facts.stored.contains(&pin.revision) {
            // The same turn, and the same objects: only the revision that they are read from changes.
            let labels = row.cluster.labels().clone();
            let pin = Pin { revision: roster.revision, labels, batch: 0, batch_size: 0, canary: false, ..pin.clone() };
            plan.pins.push((row.cluster.name().to_owned(), pin));
        }
    }
    let pinned: BTreeSet<u64> = facts.targets.iter().map(|target| target.spec.pin.revision).collect();
    plan.dropped_revisions =
        facts.stored.iter().copied().filter(|number| !kept.contains(number) && !pinned.contains(number)).collect();
}
