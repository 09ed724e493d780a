//! What a new status has to tell the notifiers. The messages are part of that status, so none is lost or invented whenever the
//! operator is killed. One stays until each notifier that wanted it has it in its own queue.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    ConditionStatus, FleetNotifier, Notification, NotifierEvent, Outbox, OutboxEntry, Phase, RolloutStatus, State,
    digest,
};

use super::messages::notifications;
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::row::{ClusterRow, RowPhase},
    model::{facts::RolloutFacts, state::RolloutState},
};

/// A notifier takes a message within milliseconds, unless the hub refuses its status. The rollout's own must stay small even then.
const MAX_BYTES: usize = 16 << 10;
const DRIFT_GATHERING: SignedDuration = SignedDuration::from_mins(1);
/// A rollout that has recovered this lately is flapping. Its next recovery is told only once that has held for [`STEADY`].
const FLAPPING: SignedDuration = SignedDuration::from_mins(5);
const STEADY: SignedDuration = SignedDuration::from_mins(1);

/// The state that a status shows, with its reason or stage. `Some(None)` is a run under way, and `None` says nothing new.
fn state(status: &RolloutStatus) -> Option<Option<(NotifierEvent, String)>> {
    let ready = status.ready()?;
    let plain = |event| Some(Some((event, String::new())));
    match status.phase? {
        Phase::Halted => Some(Some((NotifierEvent::Halted, ready.reason.clone()))),
        Phase::TimedOut => plain(NotifierEvent::TimedOut),
        Phase::RolledBack => plain(NotifierEvent::RolledBack),
        Phase::Succeeded if ready.status == ConditionStatus::False => plain(NotifierEvent::Unhealthy),
        Phase::Succeeded => plain(NotifierEvent::Succeeded),
        Phase::Paused => status.awaited_approval.clone().map(|stage| Some((NotifierEvent::WaitingForApproval, stage))),
        Phase::Progressing | Phase::RollingBack => Some(None),
        Phase::Pending => None,
    }
}

/// The stages that have had turns, and have no work left.
fn completed_stages(Assessment { table, strategy, state, .. }: &Assessment) -> Vec<String> {
    if !matches!(state, RolloutState::Progressing | RolloutState::Waiting(_) | RolloutState::Succeeded) {
        return Vec::new();
    }
    let is_complete = |index: usize| {
        let mut rows = table.rows.iter().filter(move |row| row.stage == index);
        let is_done = |row: &ClusterRow| row.state() != State::NotApplied && !row.is_active();
        rows.clone().all(is_done) && rows.any(|row| row.phase == RowPhase::Started)
    };
    strategy
        .stages
        .iter()
        .enumerate()
        .filter(|(index, _)| is_complete(*index))
        .filter_map(|(_, it)| it.name.clone())
        .collect()
}

struct Teller<'a> {
    facts: &'a RolloutFacts<'a>,
    status: &'a RolloutStatus,
    notifiers: Vec<&'a Arc<FleetNotifier>>,
    outbox: Outbox,
}

/// The outbox for `status`, which is otherwise complete.
pub fn next(facts: &RolloutFacts, assessment: &Assessment, status: &RolloutStatus) -> Option<Outbox> {
    let notifiers: Vec<_> = facts.notifiers.iter().filter(|it| it.spec.selects(facts.rollout)).collect();
    let has_entries = facts.status.newest_notification().is_some();
    if notifiers.is_empty() && !has_entries {
        return None;
    }
    let stages = completed_stages(assessment);
    // A rollout that is older than its revision has not been restored. The operator was killed before the first status.
    let created = facts.rollout.metadata.creation_timestamp.as_ref().map(|time| time.0);
    let is_restored = facts.rollout.status.as_ref().is_none_or(|stored| stored.phase.is_none())
        && status.run.as_ref().is_some_and(|run| run.restored_at.is_some())
        && facts.current().is_none_or(|current| Some(current.head.created_at) < created);
    let outbox = facts.status.outbox.clone().unwrap_or_else(|| {
        // What happened before there was a notifier is not told.
        let none = RolloutStatus::default();
        let past =
            if is_restored { status } else { Some(facts.status).filter(|last| last.phase.is_some()).unwrap_or(&none) };
        let told = state(past).flatten();
        let is_in_trouble = told.as_ref().is_some_and(|(event, _)| event.is_trouble());
        let has_succeeded = is_restored
            || (past.revision.is_some() && past.stable_revision == past.revision)
            || past.completed_at.is_some();
        Outbox {
            revision: past.revision,
            told,
            is_in_trouble,
            has_succeeded,
            stages: stages.clone(),
            ..Outbox::default()
        }
    });
    let mut teller = Teller { facts, status, notifiers, outbox };
    teller.forget_what_is_taken();
    if facts.rollout.metadata.deletion_timestamp.is_none() && !is_restored {
        teller.tell_of_the_run(stages);
        teller.tell_of_the_state();
        teller.tell_of_drift();
    }
    let entries = &mut teller.outbox.entries;
    while entries.len() > 1 && serde_json::to_string(entries).map_or(0, |json| json.len()) > MAX_BYTES {
        entries.remove(0);
    }
    Some(teller.outbox)
}

/// When the passing of time alone brings a message.
pub fn due_at(facts: &RolloutFacts, status: &RolloutStatus) -> Option<Timestamp> {
    let outbox = status.outbox.as_ref()?;
    let drift = untold_drift(facts, outbox).map(|(_, entry)| entry.time.0).min().map(|first| first + DRIFT_GATHERING);
    let is_well = status.phase == Some(Phase::Succeeded) && outbox.is_in_trouble;
    drift.into_iter().chain(steady_at(facts, outbox, status).filter(|_| is_well)).filter(|time| *time > facts.now).min()
}

/// If the rollout is flapping, when its present health will have held for long enough.
fn steady_at(facts: &RolloutFacts, outbox: &Outbox, status: &RolloutStatus) -> Option<Timestamp> {
    outbox.recovered_at.filter(|last| facts.now.duration_since(*last) < FLAPPING + STEADY)?;
    status.ready()?.last_transition_time.0.checked_add(STEADY).ok()
}

/// The cases of drift that a notifier wants, and has not been told of, each after its cluster.
fn untold_drift<'a>(
    facts: &RolloutFacts<'a>,
    outbox: &Outbox,
) -> impl Iterator<Item = (&'a str, &'a tranche_api::DriftEntry)> + use<'a> {
    let listening =
        facts.notifiers.iter().filter(|it| it.spec.wants(NotifierEvent::Drifted) && it.spec.selects(facts.rollout));
    let since = listening.map(|it| it.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0)).min();
    let (since, targets, now) =
        (since.max(outbox.drift_from), if since.is_some() { facts.targets } else { &[] }, facts.now);
    let trails = targets.iter().flat_map(|target| {
        target.status.iter().flat_map(|status| &status.drift).map(|entry| (&*target.spec.cluster, entry))
    });
    trails.filter(move |(_, entry)| Some(entry.time.0) >= since && entry.time.0 <= now)
}

impl Teller<'_> {
    fn forget_what_is_taken(&mut self) {
        let notifiers = self.facts.notifiers;
        self.outbox.entries.retain(|entry| {
            let addressed =
                notifiers.iter().filter(|it| entry.notifiers.iter().any(|uid| Some(uid) == it.metadata.uid.as_ref()));
            addressed
                .into_iter()
                .any(|it| it.status.as_ref().is_none_or(|status| !status.taken.contains(&entry.notification.id)))
        });
    }

    fn tell_of_the_run(&mut self, stages: Vec<String>) {
        if self.status.revision != self.outbox.revision {
            (self.outbox.told, self.outbox.has_succeeded, self.outbox.stages) = (None, false, Vec::new());
            self.outbox.revision = self.status.revision;
            self.tell(NotifierEvent::Started, |_| {});
        }
        for stage in stages {
            if !self.outbox.has_succeeded && !self.outbox.stages.contains(&stage) {
                self.outbox.stages.push(stage.clone());
                self.tell(NotifierEvent::StageCompleted, |it| it.stage = Some(stage));
            }
        }
    }

    fn tell_of_the_state(&mut self) {
        let Some(state) = state(self.status).filter(|state| *state != self.outbox.told) else { return };
        match state.as_ref().map(|(event, _)| *event) {
            // The clusters that join a rollout later are no news.
            Some(NotifierEvent::Succeeded) if self.outbox.has_succeeded && !self.outbox.is_in_trouble => {}
            Some(NotifierEvent::Succeeded) if self.outbox.has_succeeded => {
                if steady_at(self.facts, &self.outbox, self.status).is_some_and(|time| time > self.facts.now) {
                    return;
                }
                (self.outbox.is_in_trouble, self.outbox.recovered_at) = (false, Some(self.facts.now));
                self.tell(NotifierEvent::Recovered, |_| {});
            }
            Some(NotifierEvent::Succeeded) => {
                self.outbox.has_succeeded = true;
                self.tell(NotifierEvent::Succeeded, |_| {});
                if std::mem::take(&mut self.outbox.is_in_trouble) {
                    let others = |it: &FleetNotifier| !it.spec.wants(NotifierEvent::Succeeded);
                    self.tell_some(NotifierEvent::Recovered, others, |_| {});
                }
            }
            Some(event) => {
                self.outbox.is_in_trouble |= event.is_trouble();
                let stage = self.status.awaited_approval.clone();
                self.tell(event, |it| it.stage = stage);
            }
            // A cluster that joins an unhealthy fleet does not make that news again.
            None if matches!(self.outbox.told, Some((NotifierEvent::Unhealthy, _))) => return,
            None => {}
        }
        self.outbox.told = state;
    }

    fn tell_of_drift(&mut self) {
        // A case's time is in whole seconds, so those of the present second wait for the next message.
        let until = tranche_api::seconds(self.facts.now).0;
        let cases: Vec<_> = untold_drift(self.facts, &self.outbox).filter(|(_, entry)| entry.time.0 < until).collect();
        if cases.iter().any(|(_, entry)| until.duration_since(entry.time.0) >= DRIFT_GATHERING) {
            self.outbox.drift_from = Some(until);
            let message = notifications::drift(self.facts, &cases);
            self.tell(NotifierEvent::Drifted, |it| it.message = message);
        }
    }

    fn tell(&mut self, event: NotifierEvent, amend: impl FnOnce(&mut Notification)) {
        self.tell_some(event, |_| true, amend);
    }

    fn tell_some(
        &mut self,
        event: NotifierEvent,
        is_told: impl Fn(&FleetNotifier) -> bool,
        amend: impl FnOnce(&mut Notification),
    ) {
        let wanting = self.notifiers.iter().filter(|it| it.spec.wants(event) && is_told(it));
        let notifiers: Vec<_> = wanting.filter_map(|it| it.metadata.uid.clone()).collect();
        if !notifiers.is_empty() {
            let mut notification = notifications::of_status(self.facts, self.status, event);
            amend(&mut notification);
            notification.id = digest(&(&self.facts.rollout.metadata.uid, &notification, self.outbox.entries.len()));
            self.outbox.entries.push(OutboxEntry { notification, notifiers });
        }
    }
}
