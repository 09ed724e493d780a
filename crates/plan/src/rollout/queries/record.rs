//! The record of a rollout's runs. After each pass, [`records`] is given the newest record and the new status. It ends that
//! record, brings it up to date, or opens the next.
//!
//! ```text
//! a new revision ─► Release      an accepted request ─► Retry or Rollback      a rollback by itself ─► Rollback
//! turns after the run has ended ─► CatchUp or Removal                          the rollout's deletion ─► Removal
//! ```

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{
    Action, Condition, ConditionStatus, ConditionType, Phase, REMOVAL_STAGE, RecordAction, RecordSpec, RecordStatus,
    RecordedApproval, RevisionHead, RolloutRecord, RolloutStatus, RolloutTarget, State, VersionChange, marks,
    microseconds, names, one_line, some_names,
};

use super::record_status::{end, enter, note_stages, note_versions, versions};
use crate::rollout::{
    clusters::{rollback::RollbackQueue, row::RowPhase, table::ClusterTable},
    model::{
        approvals::{is_in_use, serving},
        facts::RolloutFacts,
    },
    spec::selection::Selection,
};

/// Users write a reason and a source, and the record must stay small.
const MAX_TEXT_BYTES: usize = 512;
const MAX_APPROVALS: usize = 100;

/// A record as it now stands.
pub struct RecordUpdate {
    /// The record.
    pub record: RolloutRecord,
    /// Whether the hub is to have it now. Mere progress waits for the next news.
    pub is_news: bool,
}

/// The records that this pass changes, the oldest first. `facts` are those from before the pass, and `status` is its result.
pub fn records(facts: &RolloutFacts, status: &RolloutStatus, newest: Option<&RolloutRecord>) -> Vec<RecordUpdate> {
    let Some(head) = facts.current().map(|current| current.head) else { return Vec::new() };
    let pass = Recording { facts, status, head };
    let Some(spec) = pass.next_run(newest) else {
        return Vec::from_iter(newest.filter(|record| !record.has_ended()).map(|record| pass.update(record)));
    };
    let ended = newest.filter(|record| !record.has_ended()).map(|record| pass.interrupt(record, &spec));
    let number = newest.and_then(|record| names::record_number(record.metadata.name.as_deref()?)).unwrap_or(0) + 1;
    let mut record = RolloutRecord::new(&names::record(facts.name(), number), spec);
    record.metadata.namespace.clone_from(&facts.rollout.metadata.namespace);
    record.metadata.labels = Some([(marks::ROLLOUT.to_owned(), facts.name().to_owned())].into());
    record.status = Some(pass.opening(&record.spec));
    let opened = RecordUpdate { is_news: true, ..pass.update(&record) };
    // A run may have failed, and its rollback have begun, before the run had a record.
    let is_rolled_back = status.run.as_ref().is_some_and(|run| run.rollback.is_some());
    let rollback = match record.spec.action == RecordAction::Release && is_rolled_back {
        true => records(facts, status, Some(&opened.record)),
        false => Vec::new(),
    };
    ended.into_iter().chain([opened]).chain(rollback).collect()
}

/// The newest record of a rollout that is about to go, if that record is still open.
pub fn last_record(newest: &RolloutRecord, now: Timestamp) -> Option<RolloutRecord> {
    let outcome = if newest.spec.action == RecordAction::Removal { "Succeeded" } else { "Superseded" };
    let mut record = Some(newest.clone()).filter(|record| !record.has_ended())?;
    end(record.status.get_or_insert_default(), outcome, now);
    Some(record)
}

struct Recording<'a> {
    facts: &'a RolloutFacts<'a>,
    status: &'a RolloutStatus,
    head: &'a RevisionHead,
}

impl Recording<'_> {
    /// The run that has begun since the newest record's, if one has.
    fn next_run(&self, newest: Option<&RolloutRecord>) -> Option<RecordSpec> {
        let Self { facts, status, head } = *self;
        // A rollout that is made again uses the same numbers.
        let own = newest
            .filter(|it| it.spec.revision == head.number && it.spec.started_at.0 >= microseconds(head.created_at).0);
        let run = status.run.clone().unwrap_or_default();
        if facts.rollout.metadata.deletion_timestamp.is_some() {
            let cause =
                format!("the rollout was deleted, with deletionPolicy: {:?}", facts.rollout.spec.deletion_policy);
            let is_told = own.is_some_and(|record| record.spec.cause == cause);
            return (!is_told).then(|| self.spec(RecordAction::Removal, facts.now, cause));
        }
        let is_accepted = status.last_request_result.as_ref().is_some_and(|result| result.accepted);
        let request = status.last_handled_request.clone().filter(|_| is_accepted);
        let asked = |mut spec: RecordSpec| {
            (spec.requested_by, spec.request) = (requester(facts, request.as_deref()), request.clone());
            spec
        };
        // What ended before records were kept, or so long ago that its record has expired, gets none.
        let is_history = newest.is_none() && facts.same_run().is_some_and(has_come_to_rest);
        if own.is_none() && !is_history {
            let action = match &head.hold {
                Some(hold) if hold.forced && request.is_some() => RecordAction::Rollback,
                _ if request.is_some() && run.rollback.is_none() => RecordAction::Retry,
                _ => RecordAction::Release,
            };
            let mut spec = self.spec(action, head.created_at, head.cause.clone());
            spec.source.clone_from(&head.source);
            return Some(if action == RecordAction::Release { spec } else { asked(spec) });
        }
        // A request that makes a revision is recorded with that revision.
        let known = own
            .map(|record| &record.spec)
            .filter(|spec| !matches!(spec.action, RecordAction::CatchUp | RecordAction::Removal));
        let last = known.map_or(&facts.status.last_handled_request, |spec| &spec.request);
        let is_new_request =
            request.is_some() && !run.lifted && !run.superseded && run.forced.is_none() && *last != request;
        let was_rolled_back = known
            .map_or(facts.is_rolled_back(), |spec| spec.action == RecordAction::Rollback && spec.cause != head.cause);
        match &run.rollback {
            Some(rollback) if is_new_request || !was_rolled_back => {
                let to = status.stable_revision.map(|to| format!(" to revision {to}")).unwrap_or_default();
                let why = if is_new_request { String::new() } else { format!(": {}", rollback.cause) };
                let mut spec = self.spec(RecordAction::Rollback, facts.now, format!("rolled back{to}{why}"));
                spec.request.clone_from(&request);
                Some(if is_new_request { asked(spec) } else { spec })
            }
            None if is_new_request => {
                Some(asked(self.spec(RecordAction::Retry, facts.now, "a retry was requested".into())))
            }
            Some(_) | None => match own {
                Some(record) => self.late_turns(record.status.as_ref()?.completed_at.as_ref()?.0),
                None => self.late_turns(facts.watching_since),
            },
        }
    }

    /// The catch-up or removal that has begun since the last run ended.
    fn late_turns(&self, ended: Timestamp) -> Option<RecordSpec> {
        let turns: Vec<_> = self.turns().filter(|target| target.spec.pin.started_at.0 > ended).collect();
        let clusters = some_names(turns.iter().map(|target| &target.spec.cluster));
        let began = turns.iter().map(|target| target.spec.pin.started_at.0).min();
        Some(match (began, self.status.awaited_approval.as_deref()) {
            (Some(began), _) if turns.iter().all(|target| target.spec.pin.action != Action::Apply) => {
                self.spec(RecordAction::Removal, began, format!("no longer selected: {clusters}"))
            }
            (Some(began), _) => self.spec(RecordAction::CatchUp, began, format!("joined, or came back: {clusters}")),
            (None, Some(REMOVAL_STAGE)) => {
                self.spec(RecordAction::Removal, self.facts.now, "clusters are no longer selected".into())
            }
            (None, Some(_)) => self.spec(RecordAction::CatchUp, self.facts.now, "clusters have joined".into()),
            (None, None) => return None,
        })
    }

    fn spec(&self, action: RecordAction, began: Timestamp, cause: String) -> RecordSpec {
        let mut spec = RecordSpec::new(self.facts.name(), self.head.number, action, microseconds(began));
        (spec.digest, spec.cause) = (self.head.digest.clone(), one_line(&cause, 2 * MAX_TEXT_BYTES));
        spec
    }

    /// The targets whose pin is a turn, and not only a new number for what the cluster has.
    fn turns(&self) -> impl Iterator<Item = &RolloutTarget> {
        let all = self.facts.targets.iter().map(|target| &**target);
        all.filter(|target| {
            let pin = &target.spec.pin;
            pin.batch > 0 || pin.joins || pin.rolls_back.is_some() || pin.action != Action::Apply
        })
    }

    fn turns_of(&self, spec: &RecordSpec) -> Vec<&RolloutTarget> {
        self.turns().filter(|target| target.spec.pin.started_at.0 >= spec.started_at.0).collect()
    }

    /// A record's first status. It holds each policy's present version on the clusters that are to change, which cannot be known later.
    fn opening(&self, spec: &RecordSpec) -> RecordStatus {
        let facts = &RolloutFacts { status: self.status, ..self.facts.clone() };
        let table = ClusterTable::for_run(facts, &Selection::new(facts));
        let queue = RollbackQueue::new(facts, &table);
        let waiting = table.with(RowPhase::Waiting).map(|row| row.cluster.name().to_owned());
        let moving: HashSet<_> = match facts.is_rolled_back() {
            true => queue
                .stranded
                .clone()
                .into_iter()
                .chain(queue.goals(&table).into_iter().map(|(name, _)| name))
                .collect(),
            false => waiting.collect(),
        };
        let has_old = |target: &&RolloutTarget| moving.contains(&target.spec.cluster);
        let change = |(policy, from): (&str, &str)| {
            let mut change = VersionChange::default();
            (change.policy, change.from) = (policy.to_owned(), Some(from.to_owned()));
            change
        };
        let mut status = RecordStatus::default();
        if !matches!(spec.action, RecordAction::CatchUp | RecordAction::Removal) {
            status.changes =
                versions(self.facts.targets.iter().map(|target| &**target).filter(has_old)).map(change).collect();
        }
        (status.outcome, status.since) = (Phase::Progressing.to_string(), Some(spec.started_at.clone()));
        status
    }

    fn update(&self, record: &RolloutRecord) -> RecordUpdate {
        let (before, turns, now) =
            (record.status.clone().unwrap_or_default(), self.turns_of(&record.spec), self.facts.now);
        let mut status = before.clone();
        self.note_approvals(record.spec.action, &mut status);
        note_stages(&mut status, &turns);
        note_versions(&mut status, &turns);
        if !self.status.failures.is_empty() && record.spec.action != RecordAction::Rollback {
            status.failures.clone_from(&self.status.failures);
        }
        match self.outcome(record.spec.action, &turns) {
            Some((outcome, true)) => end(&mut status, &outcome, now),
            Some((outcome, false)) => enter(&mut status, &outcome, now),
            None => {}
        }
        let named = |status: &RecordStatus| status.stages.iter().filter(|stage| !stage.name.starts_with('(')).count();
        let news = |status: &RecordStatus| (status.outcome.clone(), status.approvals.len(), named(status));
        let is_news = news(&status) != news(&before) || status.completed_at.is_some();
        RecordUpdate { record: RolloutRecord { status: Some(status), ..record.clone() }, is_news }
    }

    /// The outcome so far, and whether it is the last. `None` while the phase is about the next revision's inputs.
    fn outcome(&self, action: RecordAction, turns: &[&RolloutTarget]) -> Option<(String, bool)> {
        let (phase, reason) = (self.status.phase?, &*self.status.ready()?.reason);
        let complete = Condition::find(&self.status.conditions, ConditionType::RollbackComplete).map(|it| it.status);
        let is_late = matches!(action, RecordAction::CatchUp | RecordAction::Removal);
        Some(match phase {
            _ if reason == "Settling" => return None,
            Phase::RolledBack if is_late && turns.iter().any(|turn| turn.state() == State::InProgress) => {
                (Phase::Progressing.to_string(), false)
            }
            Phase::RolledBack if action == RecordAction::Rollback && complete == Some(ConditionStatus::False) => {
                ("Incomplete".into(), false)
            }
            Phase::Succeeded | Phase::RolledBack => (Phase::Succeeded.to_string(), true),
            Phase::Pending
            | Phase::Progressing
            | Phase::Paused
            | Phase::Halted
            | Phase::TimedOut
            | Phase::RollingBack => (phase.to_string(), false),
        })
    }

    /// Ends a record because the next run begins.
    fn interrupt(&self, record: &RolloutRecord, next: &RecordSpec) -> RecordUpdate {
        let mut status = record.status.clone().unwrap_or_default();
        let mut turns = self.turns_of(&record.spec);
        turns.retain(|target| target.spec.pin.started_at.0 < next.started_at.0);
        note_stages(&mut status, &turns);
        note_versions(&mut status, &turns);
        let rollback = self.status.run.as_ref().and_then(|run| run.rollback.as_ref());
        let outcome =
            match rollback.filter(|_| next.action == RecordAction::Rollback && record.spec.action != next.action) {
                Some(rollback) => {
                    status.failures.clone_from(&rollback.failures);
                    Phase::RolledBack.to_string()
                }
                None if ["Halted", "TimedOut", "Incomplete"].contains(&&*status.outcome) => status.outcome.clone(),
                None => "Superseded".into(),
            };
        end(&mut status, &outcome, self.facts.now);
        RecordUpdate { record: RolloutRecord { status: Some(status), ..record.clone() }, is_news: true }
    }

    fn note_approvals(&self, action: RecordAction, status: &mut RecordStatus) {
        let text = |text: Option<&String>| text.map(|text| one_line(text, MAX_TEXT_BYTES));
        // The revision's approvals of stages are in use all along, and let neither of these through.
        let has_served = |stage: &str| match action {
            RecordAction::Rollback => {
                self.head.hold.as_ref().is_some_and(|hold| hold.forced) && !self.facts.is_rolled_back()
            }
            RecordAction::Removal => stage.is_empty() || stage == REMOVAL_STAGE,
            RecordAction::Release | RecordAction::Retry | RecordAction::CatchUp | _ => true,
        };
        for (approval, _) in serving(self.facts).filter(|(it, status)| is_in_use(status) && has_served(&it.spec.stage))
        {
            let (metadata, spec, mut noted) = (&approval.metadata, &approval.spec, RecordedApproval::default());
            noted.name = metadata.name.clone().unwrap_or_default();
            (noted.stage, noted.bypass, noted.time) =
                (spec.stage.clone(), spec.bypass.clone(), metadata.creation_timestamp.clone());
            (noted.by, noted.reason) = (text(spec.by.as_ref()), text(spec.reason.as_ref()));
            noted.source = text(metadata.annotations.as_ref().and_then(|all| all.get(marks::SOURCE)));
            if status.approvals.len() < MAX_APPROVALS && !status.approvals.contains(&noted) {
                status.approvals.push(noted);
            }
        }
    }
}

fn has_come_to_rest(status: &RolloutStatus) -> bool {
    status.completed_at.is_some() || status.phase == Some(Phase::RolledBack)
}

/// The name beside this request. The admission policy vouches for it only if the request spells the id plainly.
fn requester(facts: &RolloutFacts, request: Option<&str>) -> Option<String> {
    let annotations = facts.rollout.metadata.annotations.as_ref()?;
    let (id, name) = annotations.get(marks::REQUESTED_BY)?.split_once(' ')?;
    let is_signed = Some(id) == request && annotations.get(marks::REQUEST)?.contains(&format!("\"{id}\""));
    is_signed.then(|| one_line(name, MAX_TEXT_BYTES))
}
