//! Where each cluster stands in the current run. It is worked out afresh from the targets each time.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use tranche_api::{
    Action, ClusterValues, DriftEntry, Failure, FleetCluster, Labels, Pin, Readiness, Reason, RenderSummary,
    RolloutTarget, Snapshot, State, StepStatus, TargetStatus,
};

use super::{
    RolloutFacts, approvals, hold,
    pins::PinWrites,
    selection::{Selection, sort_by_name},
    soak::Soak,
    stable,
};

pub struct ClusterTable<'a> {
    /// The revision of the run; 0 before the first.
    pub revision: u64,
    pub rows: Vec<ClusterRow<'a>>,
}

pub struct ClusterRow<'a> {
    pub cluster: &'a FleetCluster,
    pub target: Option<&'a RolloutTarget>,
    /// What its turn does.
    pub action: Action,
    /// What the revision gives it.
    pub holding: Arc<RenderSummary>,
    pub place: RowPhase,
    /// Why preflight or pre-caching keeps it out.
    pub refusal: Option<Failure>,
    /// How far it has pulled its images.
    pub pre_cache: Option<StepStatus>,
    /// Whether this plan gives it a place among those that pull.
    pub may_pull: bool,
    /// Why it fails a gate.
    pub gate: Option<Failure>,
    /// What it holds the run up for, though it is compliant.
    pub soak: Option<Soak>,
    /// Whether it has failed a turn of this run, and a retry gives it another.
    pub again: bool,
    /// Whether it is offline, and has been told to give up its turn.
    pub yielding: bool,
    /// Whether the revision upholds a rollback, and so leaves alone what that has.
    pub is_held: bool,
    /// The index of its stage.
    pub stage: usize,
    /// The batch that it is in, or is expected to be in.
    pub batch: Option<u32>,
    pub canary: bool,
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowPhase {
    /// It needs a turn.
    Waiting,
    /// It needs a turn that would remove objects, and may not have it yet.
    Deferred,
    /// It needs a turn, and preflight says that it would fail, or it cannot pull an image.
    Refused,
    /// This plan gives it its turn.
    Starting,
    /// It has, or has had, its turn.
    Started,
    /// It already holds what the revision gives it.
    Unaffected,
    /// It is suspended.
    Skipped,
    /// It was offline when its turn came, and still is.
    Offline,
    /// Its turn would have changed an object that is paused, and that still is.
    Paused,
    /// It has, or has had, a turn that rolls the revision back.
    Returning,
}

/// Why a cluster is not compliant, or not ready.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowCause<'a> {
    pub reason: Option<Reason>,
    pub policy: Option<&'a str>,
    pub override_: Option<&'a str>,
    pub message: Option<&'a str>,
}

impl<'a> ClusterTable<'a> {
    /// The selected clusters, each to be given the current revision; then those that are to be emptied.
    pub fn for_run(facts: &RolloutFacts<'a>, selection: &Selection<'a>) -> Self {
        let (revision, current) = (facts.last_number(), facts.current());
        let run = facts.run();
        let mut targets: HashMap<_, _> =
            facts.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
        let rows = selection.clusters.iter().map(|selected| {
            let holding =
                current.map(|current| (current.render)(facts.cluster_values(selected.cluster))).unwrap_or_default();
            let target = targets.remove(selected.cluster.name());
            let mut row = ClusterRow::new(selected.cluster, target, Action::Apply, holding, revision);
            row.stage = selected.stage;
            row.is_held = current.is_some_and(|current| current.head.hold.is_some());
            if row.place != RowPhase::Started {
                row.canary = selected.canary;
            }
            if row.place == RowPhase::Waiting && current.is_some() && row.needs_nothing() {
                row.place = RowPhase::Unaffected;
            }
            row
        });
        let mut rows: Vec<_> = rows.collect();
        // A selection that is wrong deselects nobody.
        if !targets.is_empty() && selection.problem.is_none() {
            let selected = rows.len();
            let deselected =
                facts.clusters.iter().filter_map(|cluster| Some((&**cluster, *targets.get(cluster.name())?)));
            let holding =
                deselected.filter(|(_, it)| it.spec.pin.action != Action::Remove || it.state() != State::Compliant);
            rows.extend(
                holding
                    .map(|(cluster, it)| ClusterRow::new(cluster, Some(it), Action::Remove, Arc::default(), revision)),
            );
            sort_by_name(&mut rows[selected..], |row| row.cluster.name());
        }
        for row in &mut rows {
            row.stage = row.stage.min(facts.strategy().stages.len());
            let Some(target) = row.target.filter(|_| row.place != RowPhase::Skipped) else { continue };
            let pin = &target.spec.pin;
            if run.rollback.is_some() && pin.rolls_back.as_ref().is_some_and(|undone| undone.revision == revision) {
                row.place = RowPhase::Returning;
            } else if row.place == RowPhase::Started && pin.retries < run.retries && target.state().is_failure() {
                (row.place, row.again, row.batch, row.started_at) = (RowPhase::Waiting, true, None, None);
            } else if row.place == RowPhase::Started && pin.soaking && run.rollback.is_none() {
                row.gate = facts.gates.failure(target, &facts.rollout.spec.gates);
            }
        }
        Self { revision, rows }
    }

    pub fn with(&self, place: RowPhase) -> impl Iterator<Item = &ClusterRow<'a>> {
        self.rows.iter().filter(move |row| row.place == place)
    }

    /// Whether a cluster is under way, soaking, or still to come.
    pub fn has_work(&self) -> bool {
        self.rows.iter().any(|row| row.state() == State::NotApplied || row.is_active())
    }

    /// Whether starting a cluster would rest on a status that the operator has not checked since it started. A canary
    /// may have fallen over while it was down, and a restored hub has no statuses at all.
    pub fn awaits_first_look(&self, facts: &RolloutFacts) -> bool {
        let trusted = |row: &ClusterRow| match row.target.and_then(RolloutTarget::answer) {
            None => row.target.is_some(),
            Some(status) => row.place == RowPhase::Started && status.unreachable_since.is_none(),
        };
        self.rows.iter().any(|row| facts.unverified.contains(row.cluster.name()) && trusted(row))
    }

    /// Keeps a change from clusters that were given it but have had no write yet, once it is known to be bad or is no
    /// longer wanted there; and lets it through again when that has passed.
    pub fn hold_back(&self, facts: &RolloutFacts, stopped: bool, pins: &mut PinWrites) {
        let in_turn = self.rows.iter().filter(|row| row.place == RowPhase::Started || row.again);
        // A cluster may have moved to a stage that needs an approval since its turn began.
        let is_unapproved = |row: &ClusterRow| {
            let began_in = row.target.and_then(|target| target.spec.pin.stage.as_deref());
            approvals::lacking(facts, self.revision, row.stage).is_some_and(|stage| began_in != Some(stage))
        };
        let in_turn: HashSet<_> = in_turn.filter(|row| !is_unapproved(row)).map(|row| row.cluster.name()).collect();
        // The stable revision is never the wrong thing to have.
        for target in
            facts.targets.iter().filter(|target| target.spec.pin.rolls_back.is_none() && !target.spec.pin.joins)
        {
            let (name, state) = (&*target.spec.cluster, target.state());
            let unfinished = state == State::InProgress || state.is_failure();
            let hold = stopped || !in_turn.contains(name);
            let unchecked = facts.unverified.contains(name) && target.answer().is_none() && !stopped;
            if unfinished && !target.touched() && !unchecked && target.spec.pin.hold != hold {
                pins.edit(target, |pin| pin.hold = hold);
            }
        }
    }
}

impl<'a> ClusterRow<'a> {
    pub fn new(
        cluster: &'a FleetCluster,
        target: Option<&'a RolloutTarget>,
        action: Action,
        holding: Arc<RenderSummary>,
        revision: u64,
    ) -> Self {
        let turn = target
            .filter(|target| !matches!(target.state(), State::NotApplied | State::Skipped))
            .map(|target| &target.spec.pin)
            .filter(|pin| is_in_run(pin, revision) && pin.action == action && !cluster.spec.suspend);
        let is_away = |target: &RolloutTarget| {
            let (pin, lost) =
                (&target.spec.pin, target.answer().is_some_and(|status| status.unreachable_since.is_some()));
            pin.skipped && is_in_run(pin, revision) && pin.action == action && lost
        };
        let place = match turn {
            Some(_) => RowPhase::Started,
            None if cluster.spec.suspend => RowPhase::Skipped,
            None if target.is_some_and(is_away) => RowPhase::Offline,
            None if target.is_some_and(|it| {
                is_paused(it) && is_in_run(&it.spec.pin, revision) && it.spec.pin.action == action
            }) =>
            {
                RowPhase::Paused
            }
            None => RowPhase::Waiting,
        };
        let (batch, started_at) = (turn.map(|pin| pin.batch), turn.map(|pin| pin.started_at.0));
        Self {
            cluster,
            target,
            action,
            holding,
            place,
            refusal: None,
            pre_cache: None,
            may_pull: false,
            gate: None,
            soak: None,
            again: false,
            yielding: false,
            is_held: false,
            stage: usize::MAX,
            batch,
            canary: turn.is_some_and(|pin| pin.canary),
            started_at,
        }
    }

    pub fn next_turn(&self) -> u64 {
        self.target.map_or(0, |target| target.spec.pin.turn) + 1
    }

    /// The pin that gives it its holding, in a turn that begins and times out at these times.
    pub fn pin(&self, facts: &RolloutFacts, revision: u64, turn: u64, times: (Timestamp, Timestamp)) -> Pin {
        let (cluster_values, none) = (facts.cluster_values(self.cluster), Labels::new());
        let applies = self.action == Action::Apply;
        let cluster_values = if applies {
            cluster_values
        } else {
            ClusterValues { labels: &none, variables: &none, secret_variables: None, ..cluster_values }
        };
        let stable = self.target.filter(|_| applies).and_then(|target| stable::last(facts, target));
        let earlier = self.target.filter(|_| applies).map(stable::earlier).unwrap_or_default();
        let pin = Pin {
            action: self.action,
            stable,
            earlier,
            ..Pin::new(turn, Snapshot::new(revision, cluster_values, &self.holding), times)
        };
        if self.is_held { hold::upholding(facts, self, pin) } else { pin }
    }

    /// Whether it has already passed with what the revision gives it.
    pub fn needs_nothing(&self) -> bool {
        match self.target {
            None => self.holding.policies.is_empty(),
            Some(target) => {
                let pin = &target.spec.pin;
                let has_passed =
                    target.state() == State::Compliant && !pin.soaking && (pin.frozen.is_empty() || self.is_held);
                pin.action == Action::Apply && pin.digest == self.holding.digest && has_passed
            }
        }
    }

    pub fn state(&self) -> State {
        match self.place {
            RowPhase::Waiting | RowPhase::Deferred => State::NotApplied,
            RowPhase::Refused => State::Failed,
            RowPhase::Starting => State::InProgress,
            RowPhase::Started if self.yielding => State::InProgress,
            RowPhase::Started => self.target.map_or(State::InProgress, RolloutTarget::state),
            RowPhase::Returning => match self.target.map_or(State::InProgress, RolloutTarget::state) {
                State::Compliant | State::Skipped => State::NotApplied,
                state => state,
            },
            RowPhase::Unaffected => State::Compliant,
            RowPhase::Skipped | RowPhase::Offline | RowPhase::Paused => State::Skipped,
        }
    }

    /// Whether it may not start until it has pulled its images.
    pub fn awaits_images(&self) -> bool {
        self.pre_cache.as_ref().is_some_and(|step| matches!(step.state, State::NotApplied | State::InProgress))
    }

    /// Whether it is pulling them now.
    pub fn is_pulling(&self) -> bool {
        self.pre_cache.as_ref().is_some_and(|step| step.state == State::InProgress)
    }

    /// Whether it is in progress, or soaking.
    pub fn is_active(&self) -> bool {
        self.state() == State::InProgress || self.soak.is_some()
    }

    /// The cases of drift that still stand on it.
    pub fn drift(&self) -> impl Iterator<Item = &'a DriftEntry> + use<'a> {
        self.status().into_iter().flat_map(|status| &status.drift).filter(|entry| entry.is_open())
    }

    pub fn is_unreachable(&self) -> bool {
        self.status().is_some_and(|status| status.unreachable_since.is_some())
    }

    /// Whether it is known to have been given objects of a later revision than this.
    pub fn has_been_given(&self, after: Option<u64>) -> bool {
        self.status().is_some_and(|status| status.revision > after)
    }

    /// The target's latest status, of whichever turn.
    pub fn status(&self) -> Option<&'a TargetStatus> {
        self.target?.status.as_ref()
    }

    /// The target's status, unless it is about a turn that has been followed by another.
    pub fn answer(&self) -> Option<&'a TargetStatus> {
        self.target.filter(|_| self.place != RowPhase::Starting)?.answer()
    }

    pub fn cause(&self) -> RowCause<'_> {
        match (self.refusal.as_ref().or(self.gate.as_ref()), self.answer()) {
            _ if self.place == RowPhase::Skipped => RowCause {
                reason: Some(Reason::Suspended),
                message: Some("the FleetCluster is suspended"),
                ..RowCause::default()
            },
            (Some(Failure { reason, policy, override_, message, .. }), _) => RowCause {
                reason: Some(*reason),
                policy: policy.as_deref(),
                override_: override_.as_deref(),
                message: Some(message),
            },
            (None, Some(TargetStatus { reason, policy, override_, message, .. }))
                if *reason != Some(Reason::Suspended) && !self.is_outdated(*reason) =>
            {
                RowCause {
                    reason: *reason,
                    policy: policy.as_deref(),
                    override_: override_.as_deref(),
                    message: message.as_deref(),
                }
            }
            _ => RowCause::default(),
        }
    }

    /// Whether a reason is about what its last turn was given, while it waits to be given something else.
    fn is_outdated(&self, reason: Option<Reason>) -> bool {
        matches!(reason, Some(Reason::RenderFailed | Reason::OverrideFailed | Reason::Rejected | Reason::Conflict))
            && matches!(self.place, RowPhase::Waiting | RowPhase::Deferred)
            && self.target.is_some_and(|target| target.spec.pin.digest != self.holding.digest)
    }

    pub fn readiness(&self) -> Readiness {
        match self.target {
            None if self.place == RowPhase::Unaffected => Readiness::Ready,
            _ => self.status().and_then(|status| status.readiness).unwrap_or_default(),
        }
    }

    /// Whether its last turn left it worse than it found it.
    pub fn is_broken(&self) -> bool {
        self.target.is_some_and(|target| {
            self.action == Action::Apply
                && target.touched()
                && (target.state().is_failure() || self.readiness() == Readiness::NotReady)
        })
    }
}

/// Whether a turn has been skipped for an object that is still paused.
pub fn is_paused(target: &RolloutTarget) -> bool {
    target.state() == State::Skipped
        && target.answer().is_some_and(|status| status.reason == Some(Reason::RepairPaused))
}

/// Whether a pin was given in a batch of this revision's run.
pub fn is_in_run(pin: &Pin, revision: u64) -> bool {
    pin.revision == revision && pin.batch > 0
}
