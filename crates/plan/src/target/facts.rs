//! What the target planner is told.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{
    Action, BackupHead, Failure, Inventory, LiveObject, ObjectId, Pin, Reason, State, TargetStatus, marks,
    tunnel::Reverted,
};

use super::{
    memory::Memory,
    messages,
    objects::{Earlier, ObjectState, Others, WantedPolicy},
};
use crate::fleet::TargetFreeze;

/// All that is known of one rollout on one cluster at one moment.
pub struct TargetFacts<'a> {
    /// The moment.
    pub now: Timestamp,
    /// The `NAMESPACE/ROLLOUT` that the target belongs to.
    pub owner: &'a str,
    /// The target's pin.
    pub pin: &'a Pin,
    /// The status of the last plan, or else the stored one. The caller sets its `touched` when a write succeeds.
    pub status: &'a TargetStatus,
    /// Whether the cluster is suspended.
    pub suspended: bool,
    /// What the active freezes do here.
    pub freeze: &'a TargetFreeze,
    /// What the pin renders, or why that is not known. It is empty for a turn that removes or releases.
    pub wanted: Result<&'a [WantedPolicy], &'a Failure>,
    /// The policies of the pins before it, newest first. It may be left empty once the turn is compliant, unless the pin
    /// has frozen policies.
    pub earlier: &'a [Earlier],
    /// What has been seen and repaired. The caller empties it when the agent tells of an undo that it has carried out.
    pub memory: &'a Memory,
    /// The target's inventory.
    pub inventory: &'a Inventory,
    /// What has been seen of the wanted and recorded objects, or why the member cannot be seen.
    pub member: Result<&'a HashMap<ObjectId, ObjectState>, &'a Failure>,
    /// The last write that the member refused in this turn, unless it has since taken it.
    pub refusal: Option<&'a (ObjectId, Failure)>,
    /// Those that it refused before that one, and that still matter, oldest first.
    pub earlier_refusals: &'a [(ObjectId, Failure)],
    /// What the other rollouts want. It may be left empty while no object is to be removed or is another's.
    pub others: &'a Others,
    /// The cluster's backups; `None` if the rollout takes none.
    pub backups: Option<Backups<'a>>,
    /// What the member's agent holds; `None` if it has no agent, or is away.
    pub undo: Option<UndoFacts<'a>>,
    /// What the pods of workloads say, by workload.
    pub pod_causes: &'a HashMap<ObjectId, String>,
}

impl TargetFacts<'_> {
    /// The last status, if it is about this turn.
    pub(super) fn answer(&self) -> Option<&TargetStatus> {
        Some(self.status).filter(|status| status.turn == Some(self.pin.turn))
    }

    /// Whether the turn is to write nothing, if it has written nothing yet.
    pub(super) fn is_on_hold(&self) -> bool {
        self.pin.hold || self.freeze.holds_turn.is_some()
    }

    /// Whether the agent tells of an undo that it has carried out.
    pub(super) fn undo_is_reported(&self) -> bool {
        matches!(self.undo.and_then(|undo| undo.held), Some(UndoState::Reverted { .. }))
    }

    /// Whether an undo may have taken back what the earlier pins gave, so that they no longer say what the cluster should hold.
    pub(super) fn is_undone(&self) -> bool {
        self.status.undone || self.undo_is_reported()
    }

    /// Whether the agent may still undo a turn. While the member is away, that is as it was last known.
    pub(super) fn holds_undo(&self) -> bool {
        match self.undo {
            Some(undo) => matches!(undo.held, Some(UndoState::OfThisTurn | UndoState::OfEarlierTurn)),
            None => self.member.is_err() && self.status.holds_undo,
        }
    }

    pub(super) fn has_passed(&self) -> bool {
        self.answer().is_some_and(|status| status.state == Some(State::Compliant))
    }

    /// Why nothing may be written to an object, if its annotation says so.
    pub(super) fn pause(&self, live: &LiveObject) -> Option<Failure> {
        let until = live.paused_until.filter(|until| *until > self.now)?;
        let end = if until == Timestamp::MAX { messages::UNTIL_REMOVED.into() } else { messages::until(&until) };
        let odd = if live.pause_is_misspelt { messages::PAUSE_MISSPELT } else { "" };
        Some(Failure::transient(Reason::RepairPaused, messages::paused(&marks::PAUSE_REPAIR, &end, &odd)))
    }

    /// The rollout's objects that are paused, each with until when.
    pub(super) fn pauses(&self) -> impl Iterator<Item = (&ObjectId, Timestamp)> {
        self.member.into_iter().flatten().filter_map(|(id, object_state)| {
            let live = object_state.present().filter(|live| live.owner.is_none() || self.owns(live))?;
            Some((id, live.paused_until.filter(|until| *until > self.now)?))
        })
    }

    pub(super) fn next_pause_end(&self) -> Option<Timestamp> {
        self.pauses().map(|(_, until)| until).filter(|until| *until < Timestamp::MAX).min()
    }

    pub(super) fn state_of(&self, id: &ObjectId) -> &ObjectState {
        self.member.ok().and_then(|seen| seen.get(id)).unwrap_or(&ObjectState::Unlisted)
    }

    pub(super) fn owns(&self, live: &LiveObject) -> bool {
        live.owner.as_deref() == Some(self.owner) && self.others.twin(live).is_none()
    }

    /// Whether the member shows a write of this revision, which a crash may have kept out of the status.
    pub(super) fn shows_this_turn(&self) -> bool {
        let written = |object_state: &ObjectState| matches!(object_state, ObjectState::Present(live) if self.owns(live) && live.revision == Some(self.pin.revision));
        self.pin.action == Action::Apply && self.member.is_ok_and(|seen| seen.values().any(written))
    }

    /// The digests of the wanted policies that have been compliant as they stand, in this turn or an earlier one.
    pub(super) fn passed_before(&self) -> Vec<String> {
        let still_wanted = |digest: &&String| match self.wanted {
            Ok(wanted) => wanted.iter().any(|policy| policy.digest == **digest),
            Err(_) => true,
        };
        self.status.passed.iter().filter(still_wanted).cloned().collect()
    }

    /// The failure of a write to this object that the member refused.
    pub(super) fn refusal_of(&self, id: &ObjectId) -> Option<Failure> {
        self.refusals().find(|(refused, _)| refused == id).map(|(_, failure)| failure.clone())
    }

    /// Oldest first.
    pub(super) fn refusals(&self) -> impl Iterator<Item = &(ObjectId, Failure)> {
        self.earlier_refusals.iter().chain(self.refusal)
    }

    /// What is wrong with an object, with its pods' cause.
    pub(super) fn explain(&self, id: &ObjectId, live: &LiveObject) -> String {
        match self.pod_causes.get(id) {
            Some(cause) => format!("{}; {cause}", live.verdict.message),
            None => live.verdict.message.clone(),
        }
    }
}

/// What is known of a cluster's backups.
#[derive(Clone, Copy)]
pub struct Backups<'a> {
    /// The newest that is on the hub.
    pub newest: Option<&'a BackupHead>,
    /// Why the last try in this turn failed.
    pub failure: Option<&'a Failure>,
}

/// What is known of `revertIfCutOff` on a member with an agent.
#[derive(Clone, Copy)]
pub struct UndoFacts<'a> {
    /// Whether the rollout has that setting.
    pub is_wanted: bool,
    /// The policies with `rollback: Never`.
    pub irreversible: &'a [String],
    /// What the agent holds for the rollout.
    pub held: Option<UndoState<'a>>,
    /// Why the last try in this turn to leave an undo failed.
    pub failure: Option<&'a Failure>,
}

/// An undo that an agent holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UndoState<'a> {
    /// It is ready to undo the present turn.
    OfThisTurn,
    /// It is ready to undo an earlier turn.
    OfEarlierTurn,
    /// It has undone a turn.
    Reverted {
        /// How that went.
        how: &'a Reverted,
        /// Whether that was the present turn.
        is_this_turn: bool,
        /// Whether the hub accepted no agents for some of the time in which the agent tried.
        hub_was_away: bool,
    },
}
