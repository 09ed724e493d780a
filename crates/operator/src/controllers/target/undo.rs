//! `revertIfCutOff` on the hub: leaves a turn's undo with the member's agent, and withdraws it.

use std::time::Duration;

use tokio::time::{Instant, timeout};
use tranche_api::{
    Failure, ObjectId, Reason, Reversal,
    tunnel::{HeldUndo, UndoObject, UndoOrder, UndoTurn},
};
use tranche_plan::target::{UndoFacts, UndoState};

use super::{inputs::TargetInputs, work::Worker};
use crate::{member::observed::Observed, sources::pinned::Renders};

/// The agent reads every object from its own API server, and writes a few Secrets.
const CALL_DEADLINE: Duration = Duration::from_secs(60);
/// A failed try costs the agent as much as a good one.
const LEAVING_INTERVAL: Duration = Duration::from_secs(1);

/// What a pass knows of the rollout's undo on a member with an agent.
pub struct KnownUndo {
    held: Option<HeldUndo>,
    irreversible: Vec<String>,
    /// How long the hub had accepted agents when this one told of its undos.
    listening_for: Duration,
}

fn turn(inputs: &TargetInputs) -> UndoTurn {
    UndoTurn { rollout: inputs.rollout.name.clone(), started_at: inputs.target.spec.pin.started_at.0.as_microsecond() }
}

impl KnownUndo {
    pub fn is_reverted(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.reverted.is_some())
    }

    pub fn facts<'a>(&'a self, inputs: &TargetInputs, failure: Option<&'a Failure>) -> UndoFacts<'a> {
        let held = self.held.as_ref().map(|held| match (&held.reverted, held.turn == turn(inputs)) {
            (None, true) => UndoState::OfThisTurn,
            (None, false) => UndoState::OfEarlierTurn,
            (Some(how), is_this_turn) => UndoState::Reverted {
                how,
                is_this_turn,
                hub_was_away: self.listening_for < Duration::from_millis(how.cut_off_millis_ago),
            },
        });
        UndoFacts { is_wanted: inputs.revert_after.is_some(), irreversible: &self.irreversible, held, failure }
    }
}

impl Worker<'_> {
    /// `None` unless the member is reached through its agent.
    pub(super) fn known_undo(&self, inputs: &TargetInputs, renders: &Renders) -> Option<KnownUndo> {
        let held = self.session()?.tunnel()?.undos().into_iter().find(|undo| undo.turn.rollout == inputs.rollout.name);
        let mut irreversible = Vec::new();
        if inputs.revert_after.is_some() {
            // As for a rollback: in any of the revisions, or as the policy is now.
            let all = renders.earlier.iter().map(|(earlier, _)| earlier).chain([&renders.pinned]);
            let parts = all.filter_map(|pinned| pinned.revision.as_ref()).flat_map(|revision| &revision.head.parts);
            let is_so_now = |name: &str| {
                self.hub
                    .policies
                    .peek(&self.key.sibling(name))
                    .is_some_and(|policy| policy.spec.rollback == Reversal::Never)
            };
            irreversible
                .extend(parts.filter(|part| part.irreversible || is_so_now(&part.name)).map(|it| it.name.clone()));
        }
        let greeted_at = self.deps.agents.peek(&self.key.sibling(inputs.cluster.name())).map(|it| it.greeted_at);
        let listening_for = self.deps.agents.listening_since.get().zip(greeted_at).map(|(since, at)| at - *since);
        Some(KnownUndo { held, irreversible, listening_for: listening_for.unwrap_or_default() })
    }

    /// Returns when to try again, if it is too soon after a failure.
    pub(super) async fn leave_undo(
        &mut self,
        inputs: &TargetInputs,
        observed: &Observed<'_>,
        objects: Vec<(ObjectId, String)>,
    ) -> Option<Instant> {
        if let Some((_, again)) = self.turn.undo_not_left.as_ref().filter(|(_, again)| Instant::now() < *again) {
            return Some(*again);
        }
        let object = |(id, version): (ObjectId, String)| {
            let sensitive = observed.objects.get(&id).is_none_or(|object| object.sensitive);
            let ObjectId { group, kind, namespace, name } = id;
            UndoObject { group, version, kind, namespace, name, sensitive }
        };
        let order = UndoOrder {
            turn: turn(inputs),
            after_millis: inputs.revert_after.and_then(|after| after.as_millis().try_into().ok()).unwrap_or(u64::MAX),
            service_account: inputs.account.clone(),
            objects: objects.into_iter().map(object).collect(),
        };
        let tunnel = self.session()?.tunnel()?.clone();
        let cause = match timeout(CALL_DEADLINE, tunnel.leave_undo(&order)).await {
            Ok(Ok(())) if tunnel.undos().iter().any(|undo| undo.turn == order.turn) => None,
            Ok(Ok(())) => Some("the agent has not kept it".into()),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("the agent does not answer".into()),
        };
        self.turn.undo_not_left = cause.map(|cause| {
            let failure = Failure::transient(Reason::BackupFailed, cause);
            let again = Instant::now() + self.turn.retries.wait().max(LEAVING_INTERVAL);
            (failure.about("its undo cannot be saved, so nothing is changed"), again)
        });
        None
    }

    /// Returns when to ask again, if it is too soon after the last time.
    pub(super) async fn withdraw_undo(&mut self, inputs: &TargetInputs) -> Option<Instant> {
        if Instant::now() < self.turn.withdrawals.1 {
            return Some(self.turn.withdrawals.1);
        }
        let tunnel = self.session()?.tunnel()?.clone();
        if let Ok(Err(error)) = timeout(CALL_DEADLINE, tunnel.withdraw_undo(&inputs.rollout.name)).await {
            tracing::warn!(cluster = inputs.cluster.name(), "cannot withdraw an undo: {error}");
        }
        self.turn.withdrawals.1 = Instant::now() + self.turn.withdrawals.0.wait();
        None
    }
}
