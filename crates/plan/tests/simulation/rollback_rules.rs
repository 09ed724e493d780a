//! Rule 7, checked at each decision and each pin.

use tranche_api::{OnFailure, Phase, Pin, RequestAction, RolloutStatus, RolloutTarget, State};

use crate::fleet::Fleet;

impl Fleet {
    pub fn is_rolled_back(&self) -> bool {
        let status = self.rollout.status.as_ref().filter(|status| status.revision == Some(self.current()));
        status.and_then(|status| status.run.as_ref()).is_some_and(|run| run.rollback.is_some())
    }

    /// Before a status that holds a decision is written.
    pub fn judge_decision(&mut self, next: &RolloutStatus) {
        let before = self.rollout.status.clone().unwrap_or_default();
        let is_answer = next.last_handled_request != before.last_handled_request;
        if before.phase.is_none() {
            return;
        }
        let (run, was) = (next.run.clone().unwrap_or_default(), before.run.clone().unwrap_or_default());
        if (run.rollback.is_some() || run.forced.is_some()) && self.hold().is_none() {
            self.judge.undone = Some(self.revisions[&self.current()].1.clone());
        }
        if run.rollback.is_some() {
            self.judge.proven.remove(&self.current());
        }
        if run.lifted
            || ((was.rollback.is_some() || (was.forced.is_some() && run.forced.is_none()))
                && run.rollback.is_none()
                && before.revision == next.revision
                && self.hold().is_none())
        {
            self.judge.undone = None;
        }
        self.judge.forced = run.forced;
        if !is_answer {
            assert_eq!(
                self.rollout.spec.strategy.on_failure,
                OnFailure::Rollback,
                "rule 7: a rollback that nobody wants"
            );
            let is_blamed = |target: &RolloutTarget| !target.answer().is_some_and(|status| status.blameless);
            assert!(self.is_stopped_by(is_blamed) || self.rollout.spec.preflight, "rule 7: a rollback within bounds");
            assert!(
                before.stable_revision.is_some_and(|it| it < self.current()),
                "rule 7: a rollback of a success, or to nothing"
            );
        } else if next.last_request_result.as_ref().unwrap().accepted {
            let request = self.request.clone().unwrap();
            assert_eq!(request.revision, self.current(), "rule 7: a request for another revision acts");
            assert!(self.judge.answered.insert(request.id), "rule 7: a request acts twice");
            self.judge.spent = Default::default();
            let is_proven = |number| self.judge.once_stable.contains(&number);
            assert!(
                request.action == RequestAction::Retry || next.stable_revision.is_none_or(is_proven),
                "rule 7: a request makes a revision stable"
            );
            assert!(run.forced.is_none() || request.force, "rule 7: a revision is forced unasked");
            if request.to.is_some() || next.stable_revision != before.stable_revision {
                self.judge.stable.clear();
            }
            self.judge.proven.extend(next.stable_revision);
            self.judge.once_stable.extend(next.stable_revision);
            if self.is_rolled_back() {
                self.judge.sealed.clear();
            }
        }
    }

    /// A turn that leads to the stable revision: a rollback's, or a joining cluster's.
    pub fn judge_return(&self, name: &str, pin: &Pin, starts: &[&(String, Pin)]) {
        assert!(
            !self.rollout.spec.suspend && !self.clusters[name].spec.suspend,
            "rule 7: {name} returns while suspended"
        );
        let is_good = self.judge.succeeded.iter().any(|release| release.holding(&pin.labels).digest == pin.digest);
        assert!(is_good, "rule 7: {name} returns to a revision that never succeeded");
        if pin.joins {
            assert!(self.members[name].objects.is_empty(), "rule 7: {name} joins, though it holds objects");
            assert_eq!(Some(pin.revision), self.status().stable_revision, "rule 7: {name} joins at another revision");
            assert!(
                self.may_have(name, pin.revision),
                "stages: {name} joins at a revision that its stage has not approved"
            );
            return self.judge_window(name, pin);
        }
        assert!(self.is_rolled_back(), "rule 7: {name} is rolled back before that is on the hub");
        let known = self.judge.stable.get(name);
        assert!(
            known.is_none_or(|digest| *digest == pin.digest),
            "rule 7: {name} returns to another than its last stable pin"
        );

        let target = &self.targets[name];
        let is_reachable =
            |name: &str| self.targets[name].status.as_ref().is_none_or(|it| it.unreachable_since.is_none());
        let passed_over = self.turns().find(|other| {
            let other_name = &other.spec.cluster;
            other.state().is_failure()
                && other.touched()
                && is_reachable(other_name)
                && self.is_selected(other_name)
                && self.most_at_once(other_name) >= self.most_at_once(name)
                && starts.iter().all(|(starting, _)| starting != other_name)
        });
        let is_well = target.state() == State::Compliant && !self.is_failing(target);
        assert!(!is_well || passed_over.is_none(), "rule 7: {name} returns before a cluster that failed");
    }

    /// At rest after a rollback, no member that can be reached is still headed for the revision.
    pub fn judge_rolled_back(&self) {
        self.judge_arrival();
        if self.phase() != Phase::RolledBack || !self.is_rolled_back() {
            return;
        }
        assert_eq!(self.status().revision, Some(self.current()), "rule 7: the revision has changed");
        for (name, target) in
            self.targets.iter().filter(|(name, _)| self.takes_part(name) && !self.members[*name].offline)
        {
            let pin = &target.spec.pin;
            let is_good = self.judge.succeeded.iter().any(|release| release.holding(&pin.labels).digest == pin.digest);
            let is_old =
                Some(pin.revision) <= self.status().stable_revision || pin.action != tranche_api::Action::Apply;
            assert!(is_good || is_old, "rule 7: {name} is left with revision {}", pin.revision);
        }
    }
}
