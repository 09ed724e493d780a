//! A target's status, and the rules by which its state moves.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    Failure, ObjectId, PausedObject, Pin, PolicyStatus, Readiness, Reason, State, TargetStatus, microseconds, one_line,
    seconds,
};

use super::{
    backup,
    clock::{TurnClock, wake_at},
    facts::TargetFacts,
    messages,
    objects::{ObjectState, Wanted, WantedPolicy},
    pauses::skips_pauses,
    readiness::UnreadyObjects,
    trail::MAX_DRIFT_ENTRIES,
    undo, updates,
};
use crate::limits::MESSAGE_BYTES;

/// What one look at a cluster found.
pub struct TurnFinding {
    pub blocker: Option<Failure>,
    pub passed: Vec<String>,
    pub touched: bool,
    pub unready: UnreadyObjects,
}

pub fn build(facts: &TargetFacts, mut finding: TurnFinding) -> TargetStatus {
    let rebooting = finding.touched && updates::reboots(facts, &finding.passed);
    if rebooting && facts.now < facts.pin.deadline.0 {
        finding.blocker = finding.blocker.map(|blocker| updates::waited_out(facts, blocker));
    }
    let clock = TurnClock::new(facts, finding.blocker.as_ref());
    let state = state(facts, &finding, clock.deadline(facts.pin));
    let TurnFinding { blocker, passed, touched, unready } = finding;
    let compliant = state == State::Compliant;
    // An object that nothing is done about, such as one deleted under `Report`, is still why the cluster is not ready.
    let blocker = blocker.or_else(|| unready.worst());
    let readiness = unready.readiness.unwrap_or(if compliant { Readiness::Ready } else { Readiness::Unknown });
    let message = blocker.as_ref().map(|blocker| one_line(&blocker.message, MESSAGE_BYTES));

    let wanted = facts.wanted.unwrap_or_default();
    let next = || wanted.iter().find(|policy| !passed.contains(&policy.digest)).map(|policy| policy.name.clone());
    let policy = blocker.as_ref().and_then(|blocker| blocker.policy.clone().or_else(next));
    let policies = wanted.iter().map(|wanted| {
        let (state, message) = match passed.contains(&wanted.digest) {
            _ if policy.as_ref() == Some(&wanted.name) => (state, message.clone()),
            true => (State::Compliant, None),
            false => (State::NotApplied, None),
        };
        PolicyStatus { name: wanted.name.clone(), state, message, version: version(facts, wanted, &passed) }
    });
    let is_left_alone = |name: &String| facts.wanted.is_err() || facts.pin.frozen.contains(name);
    let policies = policies.chain(
        with_versions(facts.status)
            .filter(|policy| is_left_alone(&policy.name))
            .map(|policy| PolicyStatus { state: if compliant { State::Compliant } else { policy.state }, ..policy }),
    );
    let rounded_up = microseconds(facts.now.checked_add(SignedDuration::from_nanos(999)).unwrap_or(facts.now));
    let since = |before: Option<&_>| before.cloned().or(Some(seconds(facts.now)));
    let clock_restarts = facts.status.clock_stopped_at.is_some() && clock.stopped_at.is_none();
    let (objects, soaks) = (unready.objects(), facts.pin.soaking && compliant && readiness == Readiness::Ready);
    let soaking_since = |before: fn(&TargetStatus) -> &Option<_>| {
        soaks.then(|| facts.answer().and_then(|status| before(status).clone()).unwrap_or(rounded_up.clone()))
    };
    TargetStatus {
        state: Some(state),
        revision: match &blocker {
            Some(blocker) if blocker.reason == Reason::CutOff => facts.pin.earlier.first().map(|it| it.revision),
            _ if touched || compliant => Some(facts.pin.revision),
            _ => facts.status.revision,
        },
        readiness: Some(readiness),
        unreachable_since: since(if clock_restarts { None } else { facts.status.unreachable_since.as_ref() })
            .filter(|_| unready.readiness == Some(Readiness::Unknown)),
        completed_at: since(facts.answer().and_then(|status| status.completed_at.as_ref())).filter(|_| compliant),
        reason: blocker.as_ref().map(|blocker| blocker.reason),
        backup: backup::status(facts, state, blocker.as_ref(), touched),
        upgrade: updates::upgrade(facts),
        rebooting,
        hindered_since: clock.hindered_since.filter(|_| state == State::InProgress),
        clock_stopped_at: clock.stopped_at,
        excused_seconds: if state == State::InProgress { clock.excused_seconds } else { 0 },
        blameless: blocker.as_ref().is_some_and(|blocker| blocker.blameless),
        override_: blocker.and_then(|blocker| blocker.override_),
        policies: policies.collect(),
        message,
        policy,
        unsettled_since: soaking_since(|status| &status.unsettled_since).filter(|_| !objects.is_empty()),
        objects,
        paused: paused(facts),
        touched,
        reached: !compliant && (facts.member.is_ok() || facts.answer().is_some_and(|status| status.reached)),
        ready_since: soaking_since(|status| &status.ready_since),
        passed,
        ..of_turn(facts.pin, facts.status)
    }
}

/// A policy keeps the version that it had until the turn has written one of its objects.
fn version(facts: &TargetFacts, wanted: &WantedPolicy, passed: &[String]) -> Option<String> {
    let is_written = |object: &Wanted| {
        let live = facts.state_of(&object.id).present();
        live.is_some_and(|live| {
            live.revision == Some(facts.pin.revision) && live.digest.as_ref() == Some(&object.digest)
        })
    };
    if undo::cut_off(facts).is_some() && !passed.contains(&wanted.digest) && facts.member.is_ok() {
        return facts.earlier.iter().find(|earlier| earlier.policy.name == wanted.name)?.policy.version.clone();
    }
    match wanted.version.is_some() && wanted.objects.iter().any(is_written) || passed.contains(&wanted.digest) {
        true => wanted.version.clone(),
        false => facts.status.policies.iter().find(|policy| policy.name == wanted.name)?.version.clone(),
    }
}

/// What a status says of versions, for a turn that has not got to those policies.
fn with_versions(status: &TargetStatus) -> impl Iterator<Item = PolicyStatus> {
    let known = status.policies.iter().filter(|policy| policy.version.is_some());
    known.map(|policy| PolicyStatus { state: State::NotApplied, message: None, ..policy.clone() })
}

fn paused(facts: &TargetFacts) -> Vec<PausedObject> {
    if facts.member.is_err() {
        return facts.status.paused.clone();
    }
    let paused = |(id, until): (&ObjectId, Timestamp)| {
        let ObjectId { kind, namespace, name, .. } = id.clone();
        let misspelt = matches!(facts.state_of(id), ObjectState::Present(live) if live.pause_is_misspelt);
        PausedObject { kind, namespace, name, misspelt, until: (until < Timestamp::MAX).then(|| seconds(until)) }
    };
    facts.pauses().collect::<BTreeSet<_>>().into_iter().take(MAX_DRIFT_ENTRIES).map(paused).collect()
}

fn state(facts: &TargetFacts, finding: &TurnFinding, deadline: Option<Timestamp>) -> State {
    let before = facts.answer().and_then(|status| status.state).unwrap_or(State::InProgress);
    // A kubeconfig that is missing or refused is no verdict on the change, and must not get round `maxUnreachable`.
    let is_waited_for =
        |blocker: &Failure| blocker.reason == Reason::Unreachable && (finding.touched || facts.pin.skippable);
    match (before, &finding.blocker) {
        (_, Some(blocker)) if blocker.reason == Reason::CutOff => State::Failed,
        // A turn that has ended, or been given back, stays so. Only a new turn follows it.
        (State::Compliant | State::Skipped | State::NotApplied, _) => before,
        (_, None) => State::Compliant,
        _ if facts.suspended || (facts.pin.skipped && !finding.touched) => State::Skipped,
        (State::TimedOut | State::Failed, _) => before,
        (_, Some(blocker)) if blocker.lasting && !is_waited_for(blocker) => State::Failed,
        _ if facts.is_on_hold() && !finding.touched => State::NotApplied,
        (_, Some(blocker)) if blocker.reason == Reason::RepairPaused && skips_pauses(facts.pin) => State::Skipped,
        _ if deadline.is_some_and(|deadline| facts.now >= deadline) => State::TimedOut,
        _ => State::InProgress,
    }
}

/// `before`, made into a status of this turn: what it says of an earlier turn goes, and what is live stays.
fn of_turn(pin: &Pin, before: &TargetStatus) -> TargetStatus {
    let kept = match before.turn == Some(pin.turn) {
        true => before.clone(),
        false => TargetStatus {
            observed_generation: before.observed_generation,
            state: Some(State::InProgress),
            revision: before.revision,
            readiness: before.readiness,
            unreachable_since: before.unreachable_since.clone(),
            clock_stopped_at: before.clock_stopped_at.clone(),
            holds_undo: before.holds_undo,
            undone: before.undone,
            passed: before.passed.clone(),
            drifted: before.drifted,
            drift: before.drift.clone(),
            paused: before.paused.clone(),
            left_changed: before.left_changed.clone(),
            upgrade: before.upgrade.clone(),
            policies: with_versions(before).collect(),
            ..TargetStatus::default()
        },
    };
    TargetStatus {
        turn: Some(pin.turn),
        batch: Some(pin.batch).filter(|batch| *batch > 0),
        canary: Some(pin.canary),
        started_at: Some(seconds(pin.started_at.0)),
        ..kept
    }
}

/// The status while the member keeps a call waiting. A hung call must not hide a timeout.
pub fn overdue(pin: &Pin, before: &TargetStatus, now: Timestamp) -> TargetStatus {
    let mut status = of_turn(pin, before);
    if status.state == Some(State::InProgress) {
        status.reason = status.reason.or(Some(Reason::Unreachable));
        status.message = status.message.or(Some(messages::AWAITING_MEMBER.into()));
        if wake_at(pin, &status).is_some_and(|deadline| now >= deadline) {
            status.state = Some(State::TimedOut);
            let under_way = status.policies.iter_mut().filter(|policy| policy.state == State::InProgress);
            under_way.for_each(|policy| policy.state = State::TimedOut);
        }
    }
    status
}
