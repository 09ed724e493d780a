//! The `Ready` message of a run that is going well, or has ended well: its batch, the clusters that it waits for, and until when.

use tranche_api::{GateOutcome, Readiness, State, Summary, count, some_names};

use super::{
    gates,
    phrases::{StatusParts, emergency, largest_cause, names, time},
    waiting,
};
use crate::rollout::{
    assess::assessment::Assessment,
    checks::restart,
    clusters::{
        health::is_past_budget,
        row::{ClusterRow, RowPhase, Soak},
        slots::Slots,
        stable,
        table::ClusterTable,
    },
    model::{blocker::Blocker, facts::RolloutFacts},
    spec::{selection::sort_by_name, strategy::ResolvedStrategy},
};

/// The clusters that are in progress, their deadline, and what the first of them that says so waits for.
pub fn under_way(facts: &RolloutFacts, table: &ClusterTable) -> Option<String> {
    let rows: Vec<_> = table.rows.iter().filter(|row| row.state() == State::InProgress).collect();
    let deadlines = rows.iter().map(|row| {
        let is_timed = row.phase != RowPhase::Starting && !row.awaits_credential();
        let pin = &row.target.filter(|target| is_timed && !target.spec.pin.gated)?.spec.pin;
        let excused = row.answer().map_or(0, |status| status.excused_seconds);
        pin.deadline.0.checked_add(jiff::SignedDuration::from_secs(excused.into())).ok()
    });
    let until =
        deadlines.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()).filter(|it| *it > facts.now);
    let until = until.map(|until| format!(", until {} at most", time(until))).unwrap_or_default();
    let detail = rows.iter().find_map(|row| Some((row.cluster.name(), row.answer()?.message.as_ref()?)));
    let detail = detail.map(|(name, message)| format!(" {name}: {message}")).unwrap_or_default();
    (!rows.is_empty()).then(|| format!("{}{until}.{detail}", names(rows)))
}

fn soaking(facts: &RolloutFacts, table: &ClusterTable, soak: Soak) -> String {
    let rows = || table.rows.iter().filter(move |row| row.soak == Some(soak));
    let clusters = names(rows());
    match soak {
        Soak::Broken => {
            let detail =
                rows().find_map(|row| row.answer()?.message.as_ref()).map(|it| format!(" ({it})")).unwrap_or_default();
            match rows().all(|row| row.readiness() == Readiness::Ready) {
                true => format!("the soak does not end until {clusters} has settled{detail}. {}", emergency(facts)),
                false => format!("the soak starts again when {clusters} is Ready{detail}. {}", emergency(facts)),
            }
        }
        Soak::Until(end) => format!("soaking {clusters} until {}. {}", time(end), emergency(facts)),
        Soak::Testing => {
            let mut answers = rows().flat_map(|row| gates::answers(facts, row));
            let detail =
                answers.find(|answer| answer.result != GateOutcome::Pass).map(|it| format!(": {}", it.complaint()));
            format!("waiting for the gates to pass for {clusters}{}.", detail.unwrap_or_default().trim_end_matches('.'))
        }
        Soak::Reconnecting => {
            let after = facts.strategy().revert_if_cut_off.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
            format!(
                "waiting for the agent of {clusters} to make a new connection to the hub. If it cannot{after}, it undoes the change."
            )
        }
        Soak::Unanswered | Soak::Ending => {
            let asked = rows().filter_map(|row| row.target).flat_map(|it| {
                facts.rollout.spec.gates.iter().filter(|gate| gate.is_periodic()).map(move |gate| (it, gate))
            });
            let complaint = asked.into_iter().find_map(|(target, gate)| facts.gates.entry(target, gate)?.complaint());
            match complaint {
                Some(complaint) => format!(
                    "waiting for the gates to pass for {clusters}: {complaint}. Three such answers in a row stop it."
                ),
                None if facts.rollout.spec.gates.is_empty() => format!("the soak of {clusters} has ended."),
                None => format!("asking the gates about {clusters}."),
            }
        }
    }
}

pub fn succeeded(
    facts: &RolloutFacts,
    table: &ClusterTable,
    strategy: &ResolvedStrategy,
    parts: &StatusParts,
) -> (&'static str, String) {
    let Summary { total, compliant, .. } = *parts.summary;
    let mut message = format!("Revision {} is on {compliant} of {}.", table.revision, count(total as usize, "cluster"));
    for (phase, why) in [
        (RowPhase::Suspended, "suspended"),
        (RowPhase::Offline, "offline"),
        (RowPhase::Paused, "an object is paused"),
        (RowPhase::Frozen, "frozen"),
    ] {
        if table.with(phase).next().is_some() {
            message += &format!(" Skipped while {why}: {}.", names(table.with(phase)));
        }
    }
    if facts.status.stable_revision != Some(table.revision) && !stable::is_proven(facts, table) {
        message += " No cluster that it changes has passed with it, so it is not the stable revision.";
    }
    let unhealthy = table.rows.iter().filter(|row| row.is_unhealthy(facts.now)).count();
    if unhealthy > 0 {
        let (most, cause) = (&facts.strategy().max_failures, largest_cause(parts.failures));
        message += &format!(" {unhealthy} unhealthy, and maxFailures is {most}.{cause}");
    }
    let reason = match table.rows.iter().any(|row| row.state().is_failure() || row.gate.is_some()) {
        _ if is_past_budget(facts, table, strategy) => "NotReady",
        true => "SucceededWithFailures",
        false => "Succeeded",
    };
    (reason, message)
}

pub fn progressing(facts: &RolloutFacts, assessment: &Assessment, parts: &StatusParts) -> (&'static str, String) {
    let (table, batch) = (&assessment.table, parts.batch_title());
    if let Some(under_way) = under_way(facts, table) {
        return ("Progressing", format!("{batch}: waiting for {under_way}"));
    }
    if let Some(unverified) = restart::check(facts, table) {
        return waiting::blocker(facts, assessment, parts, &unverified);
    }
    if let Some(soak) = table.rows.iter().filter_map(|row| row.soak).min() {
        return ("Soaking", format!("{batch}: {}", soaking(facts, table, soak)));
    }
    let mut busy: Vec<_> = Slots::new(facts).0.into_iter().collect();
    sort_by_name(&mut busy, |name| name);
    match busy.is_empty() {
        true if table.rows.iter().any(ClusterRow::awaits_images) => {
            waiting::blocker(facts, assessment, parts, &Blocker::Images)
        }
        true => ("Progressing", format!("{batch}: the next clusters are about to start.")),
        false => (
            "Progressing",
            format!("Waiting for a place: an earlier turn is still in progress on {}.", some_names(busy)),
        ),
    }
}
