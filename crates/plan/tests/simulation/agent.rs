//! A model of a member's agent under `revertIfCutOff`, and the rules about it.
//!
//! A version that `severs` the member stops new connections for as long as the member has it. The old connection goes on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::{ObjectId, Pin, State, tunnel::Reverted};
use tranche_plan::{
    agent::{Before, Reversion, reversion},
    target::UndoState,
};

use crate::{
    fleet::Fleet,
    loops::OWNER,
    member::{Member, Undo},
};

impl Member {
    fn can_dial(&self) -> bool {
        !self.objects.values().any(|object| self.severs.contains(&object.digest))
    }

    fn revert(&mut self, saved: BTreeMap<ObjectId, Option<crate::member::Object>>, now: Timestamp) {
        for (id, copy) in saved {
            let before = copy.as_ref().map(|it| Before { owner: it.owner.as_deref(), digest: Some(&it.digest) });
            match reversion(OWNER, &id, before, self.live(&id, now).as_deref(), now) {
                Reversion::Delete => self.objects.remove(&id),
                Reversion::PutBack { .. } => self.objects.insert(id.clone(), copy.unwrap()),
                _ => continue,
            };
            self.edited.remove(&id);
        }
    }
}

impl Undo {
    pub fn state(&self, pin: &Pin) -> UndoState<'_> {
        match (&self.reverted, self.started_at == pin.started_at.0 && self.turn == pin.turn) {
            (None, true) => UndoState::OfThisTurn,
            (None, false) => UndoState::OfEarlierTurn,
            (Some(how), is_this_turn) => UndoState::Reverted { how, is_this_turn, hub_was_away: false },
        }
    }
}

impl Fleet {
    pub fn has_agents(&self) -> bool {
        self.rollout.spec.strategy.revert_if_cut_off.is_some()
    }

    pub fn irreversible(&self, pin: &Pin) -> Vec<String> {
        let revisions = pin.earlier.iter().map(|it| it.revision).chain([pin.revision]);
        let policies = revisions.filter_map(|number| self.revisions.get(&number)).flat_map(|(_, release)| &release.0);
        policies.filter(|policy| policy.irreversible).map(|policy| policy.name.to_owned()).collect()
    }

    /// What the agent does by itself.
    pub fn run_agent(&mut self, name: &str) {
        let after = self.rollout.spec.strategy.revert_if_cut_off.as_ref().and_then(|after| after.get());
        let Some((member, after)) = self.members.get_mut(name).zip(after) else { return };
        let can_dial = member.can_dial();
        let Some(undo) = member.undo.as_mut().filter(|undo| undo.reverted.is_none()) else { return };
        undo.due = (!can_dial).then(|| undo.due.unwrap_or(self.now + after));
        if undo.due.take_if(|due| *due <= self.now).is_some() {
            undo.reverted = Some(Reverted { after_millis: after.as_millis() as u64, ..Reverted::default() });
            let saved = std::mem::take(&mut undo.saved);
            self.judge.reverted.insert((name.into(), undo.turn, undo.started_at));
            member.undone = member.objects.iter().map(|(id, object)| (id.clone(), object.digest.clone())).collect();
            member.revert(saved, self.now);
            member.undone.retain(|(id, digest)| member.objects.get(id).is_none_or(|object| object.digest != *digest));
            self.journal.note(self.now, format_args!("member {name} revert"));
        }
    }

    pub fn leave_undo(&mut self, name: &str, objects: Vec<(ObjectId, String)>) {
        let (pin, member) = (&self.targets[name].spec.pin, self.members.get_mut(name).unwrap());
        assert!(pin.rolls_back.is_none(), "undo: a rollback leaves one on {name}");
        let earlier = member.undo.take().filter(|undo| undo.reverted.is_none());
        let (mut saved, due) = earlier.map(|undo| (undo.saved, undo.due)).unwrap_or_default();
        for (id, _) in objects {
            saved.entry(id.clone()).or_insert_with(|| member.objects.get(&id).cloned());
        }
        member.undo = Some(Undo { turn: pin.turn, started_at: pin.started_at.0, saved, due, reverted: None });
        self.journal.note(self.now, format_args!("member {name} leave undo"));
    }

    /// Returns whether the agent has dropped it. `state` is the one that the turn is about to report.
    pub fn withdraw_undo(&mut self, name: &str, state: Option<State>) -> bool {
        let (pin, member) = (&self.targets[name].spec.pin, self.members.get_mut(name).unwrap());
        let is_reverted = member.undo.as_ref().unwrap().reverted.is_some();
        let soaks =
            pin.soaking && !self.clusters[name].spec.suspend && pin.gates.iter().all(|gate| gate.failure().is_none());
        let has_ended = state != Some(State::InProgress) && !(state == Some(State::Compliant) && soaks);
        assert!(
            is_reverted || has_ended || pin.action == tranche_api::Action::Release,
            "undo: it is withdrawn from {name} before the turn and its soak are over"
        );
        let is_dropped = is_reverted || member.can_dial();
        if is_dropped {
            member.undo = None;
            self.journal.note(self.now, format_args!("member {name} withdraw undo"));
        }
        is_dropped
    }

    pub fn judge_undoable(&self, name: &str, id: &ObjectId) {
        let (target, undo) = (&self.targets[name], self.members[name].undo.as_ref());
        let pin = &target.spec.pin;
        assert!(
            !self.judge.reverted.contains(&(name.into(), pin.turn, pin.started_at.0)),
            "undo: a write to {name} in a turn that was undone"
        );
        let is_exempt = pin.rolls_back.is_some() || pin.action == tranche_api::Action::Release;
        if self.has_agents() && !is_exempt && target.state() == State::InProgress {
            let is_held = undo.is_some_and(|undo| undo.state(pin) == UndoState::OfThisTurn);
            assert!(
                is_held || self.has_ended_unreported(name),
                "undo: {id} is written to {name}, whose agent holds none"
            );
        }
    }

    fn has_ended_unreported(&self, name: &str) -> bool {
        let pin = &self.targets[name].spec.pin;
        self.operator
            .statuses
            .get(name)
            .is_some_and(|it| it.turn == Some(pin.turn) && it.state != Some(State::InProgress))
    }

    /// A cluster that looks well over its old connection must not let the next batch start.
    pub fn judge_confirmed(&self, name: &str, pin: &Pin) {
        let earlier = self.turns().filter(|it| it.spec.pin.batch < pin.batch && !self.is_failing(it));
        for target in
            earlier.filter(|it| it.spec.pin.canary || self.rollout.spec.strategy.mode == tranche_api::Mode::Batch)
        {
            let (other, undo) = (&target.spec.cluster, self.members[&target.spec.cluster].undo.as_ref());
            let is_held = undo.is_some_and(|undo| undo.state(&target.spec.pin) == UndoState::OfThisTurn);
            assert!(!is_held, "undo: {name} starts before the agent of {other} has made a new connection");
        }
    }
}
