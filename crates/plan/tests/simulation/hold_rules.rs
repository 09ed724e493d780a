//! The rules by which a rollback holds and arrives, and an approval binds.

use tranche_api::{
    Action, ConditionStatus, Hold, Labels, Phase, Pin, RevisionHead, RolloutTarget, StageApproval, State,
};

use crate::{fleet::Fleet, release::WEBHOOK};

impl Fleet {
    pub fn hold(&self) -> Option<&Hold> {
        self.revisions.values().last()?.0.hold.as_ref()
    }

    /// A cluster's labels as the current revision has them. The region is all that the model renders by, and has two values.
    pub fn labels_of(&self, name: &str) -> Labels {
        let mut labels = self.clusters[name].labels().clone();
        let withheld = self.hold().and_then(|hold| hold.withheld.get(name)?.labels.get("region")?.as_ref());
        if withheld == labels.get("region") {
            let pin = self.targets.get(name).map(|target| &target.spec.pin).filter(|pin| pin.action == Action::Apply);
            let has_failed =
                |pin: &Pin| pin.rolls_back.is_none() && !pin.joins && !self.judge.proven.contains(&pin.revision);
            let good = pin
                .and_then(|pin| if has_failed(pin) { Some(&pin.stable.as_ref()?.labels) } else { Some(&pin.labels) });
            labels.extend(good.map(|good| ("region".to_owned(), good["region"].clone())));
        }
        labels
    }

    /// A new revision has what was rolled back only after an edit or a retry, and what never succeeded only by force.
    pub fn judge_hold(&mut self, head: &RevisionHead) {
        let (release, forced) = (self.release.as_ref().unwrap(), self.judge.forced.take());
        let undone = self.judge.undone.as_ref().filter(|undone| *undone == release);
        match &head.hold {
            Some(hold) if hold.forced => assert_eq!(Some(hold.content_of), forced, "hold: nobody forced this"),
            Some(hold) => {
                let is_known =
                    self.judge.succeeded.contains(&self.revisions[&hold.content_of].1) || self.hold().is_some();
                assert!(undone.is_some() && is_known, "hold: the inputs are held back for no rollback");
            }
            None => {
                let is_harmless = |undone| {
                    self.judge.succeeded.contains(undone)
                        || self.revisions[&self.current()].1 == *undone && self.hold().is_some_and(|hold| hold.forced)
                };
                assert!(undone.is_none_or(is_harmless), "hold: what was rolled back goes out again unasked");
                self.judge.undone = None;
            }
        }
    }

    /// No turn of a hold takes back the version that a rollback has left, by `rollback: Never`.
    pub fn judge_held_write(&self, name: &str, id: &tranche_api::ObjectId) {
        // A cluster that is no longer selected loses every object.
        let pin = &self.targets[name].spec.pin;
        let is_of_the_hold = self.hold().is_some() && (pin.revision, pin.action) == (self.current(), Action::Apply);
        let mut left = self.judge.undone.iter().flat_map(|undone| &undone.0).filter(|policy| policy.irreversible);
        let has_it = |digest| self.members[name].objects.get(id).is_some_and(|object| object.digest == digest);
        assert!(
            !is_of_the_hold || !left.any(|policy| has_it(policy.digest())),
            "hold: {id} goes back, though it says Never"
        );
    }

    /// A cluster that its last turn found in a stage with `approval: Required`.
    pub fn is_guarded(&self, name: &str) -> bool {
        let (strategy, pin) = (&self.rollout.spec.strategy, &self.targets[name].spec.pin);
        let stage = strategy.stages.iter().find(|stage| stage.selects(&pin.labels));
        let is_canary = self.is_selected(name) && strategy.canaries.iter().any(|canary| canary == name);
        !is_canary && stage.is_some_and(|stage| stage.approval == StageApproval::Required)
    }

    /// Whether a turn has been skipped for a paused object.
    pub fn is_paused(&self, target: &RolloutTarget) -> bool {
        target.state() == State::Skipped
            && target.answer().is_some_and(|status| status.reason == Some(tranche_api::Reason::RepairPaused))
    }

    /// At rest after a rollback, each object that a member would take has gone back, and the condition says whether all have.
    pub fn judge_arrival(&self) {
        assert_eq!(self.completeness().is_some(), self.is_rolled_back() || self.hold().is_some(), "RollbackComplete");
        if self.phase() != Phase::RolledBack || !self.is_rolled_back() {
            return;
        }
        let is_returning = |target: &&std::sync::Arc<RolloutTarget>| {
            let undone = target.spec.pin.rolls_back.as_ref();
            self.takes_part(&target.spec.cluster) && undone.is_some_and(|undone| undone.revision == self.current())
        };
        for target in self.targets.values().filter(is_returning).filter(|target| target.state().is_failure()) {
            let (name, pin) = (&target.spec.cluster, &target.spec.pin);
            assert_eq!(
                self.completeness().unwrap().0,
                ConditionStatus::False,
                "{name} has not gone back, and nothing says so"
            );
            let member = &self.members[name];
            let is_frozen = |policy: &str| pin.frozen.iter().any(|frozen| policy.starts_with(frozen));
            let wanted: Vec<_> = self.wanted(pin).into_iter().flat_map(|policy| policy.objects).collect();
            let is_added = |id: &&tranche_api::ObjectId| {
                id.kind == WEBHOOK && !is_frozen(&id.name) && wanted.iter().all(|it| it.id != **id)
            };
            if member.offline || self.now < pin.deadline.0 {
                continue;
            }
            assert_eq!(member.objects.keys().find(is_added), None, "{name} keeps a webhook that was rolled back");
            for object in wanted.iter().filter(|object| object.id.kind == "Deployment" && !is_frozen(&object.id.name)) {
                let is_back = member.objects.get(&object.id).is_none_or(|live| live.digest == object.digest);
                let cannot = member.refusal(&object.id, Some(&object.digest)).is_some()
                    || member.paused.contains(&object.id.name);
                assert!(is_back || cannot, "{} on {name} is stuck behind another object", object.id);
            }
        }
    }
}
