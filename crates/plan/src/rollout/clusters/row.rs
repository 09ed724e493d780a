//! One cluster's row in a run: what the revision gives it, whether it has had its turn, and what the checks have found for it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    Action, DriftEntry, Failure, FleetCluster, FleetFreeze, PartKind, Readiness, Reason, RenderSummary, RolloutTarget,
    State, TargetStatus,
};

use crate::rollout::{
    model::{
        facts::RolloutFacts,
        role::{batch_in_run, is_in_run},
    },
    spec::strategy::ResolvedStrategy,
};

pub struct ClusterRow<'a> {
    pub cluster: &'a FleetCluster,
    pub target: Option<&'a RolloutTarget>,
    /// What its turn does.
    pub action: Action,
    /// What the revision gives it.
    pub rendered: Arc<RenderSummary>,
    pub phase: RowPhase,
    /// Why preflight or pre-caching keeps it out.
    pub refusal: Option<Failure>,
    /// How far it has pulled its images.
    pub pre_cache: Option<PullState>,
    /// Whether this plan lets it pull.
    pub may_pull: bool,
    /// Why it fails a gate.
    pub gate: Option<Failure>,
    /// What it holds the run up for, though it is compliant.
    pub soak: Option<Soak>,
    /// What freezes it now, if it needs a turn.
    pub frozen_by: Option<FrozenBy<'a>>,
    /// Whether it may go ahead of `dependsOn`.
    pub is_early: bool,
    /// Whether it has failed a turn of this run, and a retry gives it another.
    pub is_retry: bool,
    /// Whether it is offline, and has been told to give up its turn.
    pub is_yielding: bool,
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
    /// The FleetCluster is suspended.
    Suspended,
    /// It was offline when its turn came, and still is.
    Offline,
    /// Its turn would have changed an object that is paused, and that still is.
    Paused,
    /// It needs a turn, and is skipped for a freeze.
    Frozen,
    /// It has, or has had, a turn that rolls the revision back.
    Returning,
}

#[derive(Clone, Copy)]
pub enum FrozenBy<'a> {
    Freeze(&'a FleetFreeze),
    /// A rollout in `dependsOn` has skipped it for a freeze, and has not caught up there.
    Dependency(&'a str),
}

/// Why a cluster is not compliant, or not ready.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowCause<'a> {
    pub reason: Option<Reason>,
    pub policy: Option<&'a str>,
    pub override_: Option<&'a str>,
    pub message: Option<&'a str>,
}

impl<'a> ClusterRow<'a> {
    pub fn new(
        cluster: &'a FleetCluster,
        target: Option<&'a RolloutTarget>,
        action: Action,
        rendered: Arc<RenderSummary>,
        revision: u64,
    ) -> Self {
        let turn = target
            .filter(|target| !matches!(target.state(), State::NotApplied | State::Skipped))
            .map(|target| &target.spec.pin)
            .filter(|pin| pin.action == action && !cluster.spec.suspend)
            .and_then(|pin| Some((batch_in_run(pin, revision)?, pin.started_at.0)));
        let is_away = |target: &RolloutTarget| {
            let (pin, lost) =
                (&target.spec.pin, target.answer().is_some_and(|status| status.unreachable_since.is_some()));
            pin.skipped && is_in_run(pin, revision) && pin.action == action && lost
        };
        let phase = match turn {
            Some(_) => RowPhase::Started,
            None if cluster.spec.suspend => RowPhase::Suspended,
            None if target.is_some_and(is_away) => RowPhase::Offline,
            None if target.is_some_and(|it| {
                is_paused(it) && is_in_run(&it.spec.pin, revision) && it.spec.pin.action == action
            }) =>
            {
                RowPhase::Paused
            }
            None => RowPhase::Waiting,
        };
        let (batch, started_at) = turn.map(|(slot, started_at)| (slot.number, started_at)).unzip();
        Self {
            cluster,
            target,
            action,
            rendered,
            phase,
            refusal: None,
            pre_cache: None,
            may_pull: false,
            gate: None,
            soak: None,
            frozen_by: None,
            is_early: false,
            is_retry: false,
            is_yielding: false,
            is_held: false,
            stage: usize::MAX,
            batch,
            canary: turn.is_some_and(|(slot, _)| slot.canary),
            started_at,
        }
    }

    pub fn next_turn(&self) -> u64 {
        self.target.map_or(0, |target| target.spec.pin.turn) + 1
    }

    /// Whether it has already passed with what the revision gives it.
    pub fn needs_nothing(&self) -> bool {
        match self.target {
            None => self.rendered.policies.is_empty(),
            Some(target) => {
                let pin = &target.spec.pin;
                let has_passed =
                    target.state() == State::Compliant && !pin.soaking && (pin.frozen.is_empty() || self.is_held);
                pin.action == Action::Apply && pin.digest == self.rendered.digest && has_passed && !target.holds_undo()
            }
        }
    }

    pub fn state(&self) -> State {
        match self.phase {
            RowPhase::Waiting | RowPhase::Deferred => State::NotApplied,
            RowPhase::Refused => State::Failed,
            RowPhase::Starting => State::InProgress,
            RowPhase::Started if self.is_yielding => State::InProgress,
            RowPhase::Started => self.target.map_or(State::InProgress, RolloutTarget::state),
            RowPhase::Returning => match self.target.map_or(State::InProgress, RolloutTarget::state) {
                State::Compliant | State::Skipped => State::NotApplied,
                state @ (State::NotApplied | State::InProgress | State::Failed | State::TimedOut) => state,
            },
            RowPhase::Unaffected => State::Compliant,
            RowPhase::Suspended | RowPhase::Offline | RowPhase::Paused | RowPhase::Frozen => State::Skipped,
        }
    }

    /// Whether it may not start until it has pulled its images.
    pub fn awaits_images(&self) -> bool {
        self.pre_cache.as_ref().is_some_and(|step| matches!(step.state(), State::NotApplied | State::InProgress))
    }

    /// Whether it is pulling them now.
    pub fn is_pulling(&self) -> bool {
        self.pre_cache.as_ref().is_some_and(|step| step.state() == State::InProgress)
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
        self.target.filter(|_| self.phase != RowPhase::Starting)?.answer()
    }

    pub fn cause(&self) -> RowCause<'_> {
        if self.phase == RowPhase::Suspended {
            return RowCause { reason: Some(Reason::Suspended), ..RowCause::default() };
        }
        let is_current =
            |status: &&TargetStatus| status.reason != Some(Reason::Suspended) && !self.is_outdated(status.reason);
        match (self.refusal.as_ref().or(self.gate.as_ref()), self.answer().filter(is_current)) {
            (Some(Failure { reason, policy, override_, message, .. }), _) => RowCause {
                reason: Some(*reason),
                policy: policy.as_deref(),
                override_: override_.as_deref(),
                message: Some(message),
            },
            (None, Some(TargetStatus { reason, policy, override_, message, .. })) => RowCause {
                reason: *reason,
                policy: policy.as_deref(),
                override_: override_.as_deref(),
                message: message.as_deref(),
            },
            (None, None) => RowCause::default(),
        }
    }

    /// Whether a reason is about what its last turn was given, while it waits to be given something else.
    fn is_outdated(&self, reason: Option<Reason>) -> bool {
        let is_of_the_render =
            matches!(reason, Some(Reason::RenderFailed | Reason::OverrideFailed | Reason::Rejected | Reason::Conflict));
        (is_of_the_render || reason.is_some_and(Reason::is_of_a_gate))
            && matches!(self.phase, RowPhase::Waiting | RowPhase::Deferred)
            && self.target.is_some_and(|target| target.spec.pin.digest != self.rendered.digest)
    }

    pub fn readiness(&self) -> Readiness {
        match self.target {
            None if self.phase == RowPhase::Unaffected => Readiness::Ready,
            Some(_) | None => self.status().and_then(|status| status.readiness).unwrap_or_default(),
        }
    }

    /// Whether it failed its turn or a gate, or has been given the revision and does not serve.
    pub fn is_unhealthy(&self, now: Timestamp) -> bool {
        let is_lost = || self.lost_at().is_some_and(|time| time <= now);
        match self.state() {
            State::Compliant => self.readiness() == Readiness::NotReady || self.gate.is_some() || is_lost(),
            // The change may be what cut it off. A change that is meant to restart it has until its timeout.
            State::InProgress => self.answer().is_some_and(|status| status.touched && !status.rebooting) && is_lost(),
            State::Failed | State::TimedOut => true,
            State::NotApplied | State::Skipped => false,
        }
    }

    /// When it will have been unreachable for so long that it counts as unhealthy.
    pub fn lost_at(&self) -> Option<Timestamp> {
        let since = self.status()?.unreachable_since.as_ref().filter(|_| !self.awaits_credential())?;
        since.0.checked_add(UNKNOWN_GRACE).ok()
    }

    /// Whether a token service gives no credential for it.
    pub fn awaits_credential(&self) -> bool {
        self.status().is_some_and(|status| status.clock_stopped_at.is_some())
    }

    /// A cluster that stands in for a canary soaks as a canary would, or as its stage does if that is longer.
    pub fn soak_time(&self, strategy: &ResolvedStrategy) -> SignedDuration {
        let own = strategy.pace(self.stage).soak;
        if self.canary { own.max(strategy.rest.soak) } else { own }
    }

    /// Whether it has anything to pass once it is compliant.
    pub fn must_soak(&self, strategy: &ResolvedStrategy) -> bool {
        self.action == Action::Apply && (strategy.has_soak_gates || self.soak_time(strategy).is_positive())
    }

    /// Whether it is to lose objects because the rollout, or a policy that is still in it, no longer selects it.
    pub fn loses_by_deselection(&self, facts: &RolloutFacts) -> bool {
        let parts = facts.current().map_or(&[][..], |current| &current.head.parts);
        let is_lost = |name: &String| {
            parts.iter().any(|part| part.kind == PartKind::FleetPolicy && part.name == *name)
                && self.rendered.policies.iter().all(|policy| policy.name != *name)
        };
        let loses_policy = || self.target.is_some_and(|target| target.spec.pin.policies.iter().any(is_lost));
        self.action == Action::Remove || (self.action == Action::Apply && loses_policy())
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

/// What a compliant cluster still holds the run up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Soak {
    /// It is not Ready, so its time does not run; or not settled, so its time does not end.
    Broken,
    /// A periodic gate has not passed for it when last asked.
    Unanswered,
    /// A Job, a chart's tests or a webhook has yet to pass.
    Testing,
    /// Its time, or that of its batch.
    Until(Timestamp),
    /// The rest of its batch, or the gates' last word.
    Ending,
    /// Its agent holds an undo, and has yet to make a new connection.
    Reconnecting,
}

/// How long a cluster may be out of sight before it counts as unhealthy: longer than a restart of its API server.
const UNKNOWN_GRACE: SignedDuration = SignedDuration::from_mins(1);

/// How far a cluster has got with pulling its images ahead of its turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    /// It is reached through an agent, which pulls nothing ahead.
    Unsupported,
    Offline,
    /// It has not begun. It has this many images, if they have been counted.
    Queued(Option<usize>),
    /// It has been told to begin, or an earlier operator began.
    Starting(Option<usize>),
    /// The texts of these last three are its pull's own reports.
    Pulling(String),
    Done(String),
    Failed {
        cause: String,
        next_try: Option<String>,
    },
}

impl PullState {
    pub fn state(&self) -> State {
        match self {
            Self::Unsupported | Self::Offline => State::Skipped,
            Self::Queued(_) => State::NotApplied,
            Self::Starting(_) | Self::Pulling(_) => State::InProgress,
            Self::Done(_) => State::Compliant,
            Self::Failed { .. } => State::Failed,
        }
    }
}
