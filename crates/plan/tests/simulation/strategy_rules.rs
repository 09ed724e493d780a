//! The rules on soaks, gates, stages, windows, dependencies and offline clusters, checked at each pin.

use jiff::SignedDuration;
use tranche_api::{Action, Bypass, GateTime, Mode, Phase, Pin, RolloutTarget, Stage, StageApproval, State};

use crate::fleet::Fleet;

impl Fleet {
    /// A cluster's stage, and its place in the order. Named canaries, and clusters to be emptied, are in none.
    pub fn stage_of(&self, name: &str) -> (usize, Option<&Stage>) {
        let strategy = &self.rollout.spec.strategy;
        let is_staged = self.is_selected(name) && !strategy.canaries.iter().any(|canary| canary == name);
        let by = |labels| strategy.stages.iter().position(|stage| is_staged && stage.selects(labels));
        let is_guarded = |index: &usize| strategy.stages[*index].approval == StageApproval::Required;
        // One that has left a stage which needs approval counts as in it until its next turn.
        let pin = self.targets.get(name).map(|target| &target.spec.pin).filter(|pin| pin.action == Action::Apply);
        let moved = |pin: &Pin| {
            strategy.stages.iter().position(|stage| is_staged && pin.moved_to.as_ref() == Some(&stage.name))
        };
        let former = pin.and_then(|pin| moved(pin).or_else(|| by(&pin.labels))).filter(is_guarded);
        let now = self.clusters.get(name).and_then(|cluster| by(cluster.labels()));
        let index = now.filter(is_guarded).or(former).or(now);
        (index.unwrap_or(usize::MAX), index.map(|index| &strategy.stages[index]))
    }

    pub fn most_at_once(&self, name: &str) -> usize {
        let (index, stage) = self.stage_of(name);
        let size = self.clusters.keys().filter(|other| self.stage_of(other).0 == index).count();
        let own = stage.and_then(|stage| stage.max_concurrency.as_ref()?.of(size));
        own.or(self.rollout.spec.strategy.max_concurrency.of(self.selected())).unwrap().max(1)
    }

    fn is_approved(&self, approves: impl Fn(&tranche_api::ApprovalSpec) -> bool) -> bool {
        self.was_approved(self.current(), approves)
    }

    /// Whether a revision has had the approval that a cluster's stage needs, if it needs one.
    pub fn may_have(&self, name: &str, revision: u64) -> bool {
        let guarded = self.stage_of(name).1.filter(|stage| stage.approval == StageApproval::Required);
        guarded.is_none_or(|stage| self.was_approved(revision, |spec| spec.stage == stage.name))
    }

    fn was_approved(&self, revision: u64, approves: impl Fn(&tranche_api::ApprovalSpec) -> bool) -> bool {
        let (head, _) = &self.revisions[&revision];
        let mut ours =
            self.approvals.iter().filter(|it| it.status.as_ref().is_some_and(|it| it.revision == Some(head.number)));
        ours.any(|it| it.spec.digest == head.digest && approves(&it.spec))
    }

    fn bypasses(&self, wait: Bypass) -> bool {
        self.is_approved(|spec| spec.bypass.contains(&wait))
    }

    fn soak_of(&self, name: &str) -> SignedDuration {
        let own = self.stage_of(name).1.and_then(|stage| stage.soak.as_ref());
        own.unwrap_or(&self.rollout.spec.strategy.soak)
            .get()
            .filter(|_| !self.bypasses(Bypass::Soak))
            .unwrap_or_default()
    }

    pub fn is_soaking(&self, target: &RolloutTarget) -> bool {
        target.spec.pin.soaking && target.state() == State::Compliant && !self.is_failing(target)
    }

    /// The model's one window is the first half of each hour, by the cluster's clock.
    pub fn judge_window(&self, name: &str, pin: &Pin) {
        let ahead = if self.clusters[name].spec.time_zone.is_some() { 5 * 3600 + 1800 } else { 0 };
        let ends = (self.now.as_second() + ahead) % 3600 + pin.deadline.0.duration_since(self.now).as_secs();
        let is_free = self.rollout.spec.windows.is_empty() || self.bypasses(Bypass::Window);
        assert!(is_free || ends <= 1800, "windows: the turn of {name} does not fit");
    }

    pub fn judge_order(&self, name: &str, pin: &Pin) {
        let (spec, (index, stage)) = (&self.rollout.spec, self.stage_of(name));
        self.judge_window(name, pin);
        let has_begun = self.turns().next().is_some();
        let may_begin = spec.depends_on.is_empty() || self.platform_is_done() || self.bypasses(Bypass::Dependency);
        assert!(has_begun || may_begin, "dependsOn: {name} starts before the platform has succeeded");
        assert!(self.may_have(name, self.current()), "stages: {name} starts unapproved");
        let has_test = self.soak_of(name).is_positive() || spec.gates.iter().any(|gate| gate.when == GateTime::Soak);
        assert!(pin.soaking || !has_test || pin.action != Action::Apply, "rule 5: {name} is spared its soak");

        let is_retry = self.targets.get(name).is_some_and(|it| self.awaits_retry(it));
        let slides = spec.strategy.mode == Mode::Sliding && !pin.canary;
        for other in self.turns().filter(|other| other.spec.cluster != name) {
            let (its, active) = (&other.spec.pin, other.state() == State::InProgress || self.is_soaking(other));
            assert!(its.batch != pin.batch || its.canary == pin.canary, "rule 4: a canary shares a batch");
            let alongside = slides && !its.canary && self.stage_of(&other.spec.cluster).0 == index;
            assert!(
                !active || its.batch == pin.batch || alongside,
                "rule 4: {name} starts before the last batch has passed"
            );
        }
        let earlier = self.clusters.keys().filter(|other| self.stage_of(other).0 < index && self.needs_turn(other));
        let earlier: Vec<_> = earlier.filter(|other| !self.is_losing(other)).collect();
        assert!(
            earlier.is_empty() || is_retry || (pin.canary && stage.is_none()),
            "stages: {name} goes before {earlier:?}"
        );
    }

    /// A change to a pin within its turn.
    pub fn judge_edit(&self, name: &str, pin: &Pin) {
        let target = &self.targets[name];
        assert_eq!(self.wanted(pin), self.wanted(&target.spec.pin), "rule 2: a change without a turn");
        if target.spec.pin.soaking && !pin.soaking {
            let (soak, since) = (self.soak_of(name), self.judge.ready_since.get(name));
            let seen = since.map_or(SignedDuration::ZERO, |since| self.now.duration_since(*since));
            assert!(seen >= soak && target.state() == State::Compliant, "rule 5: {name} soaked {seen} of {soak}");
            let passed_at = self.judge.gates.get(&(name.into(), pin.turn)).and_then(|gate| gate.passed_at);
            let is_fresh = |at| soak.is_zero() || since.is_some_and(|since| at >= *since + soak);
            assert!(
                !self.rollout.spec.gates.iter().any(|gate| gate.is_periodic()) || passed_at.is_some_and(is_fresh),
                "rule 5: {name} has not passed its gate"
            );
            assert!(self.has_passed_gates(name, pin, GateTime::Soak), "gates: {name} has not passed its Job");
        }
        if target.spec.pin.gated && !pin.gated && pin.batch > 0 {
            self.judge_window(name, pin);
            assert!(
                target.state().is_failure() || (!self.is_stopped_by(|_| true) && !self.has_unchecked_cluster()),
                "gates: {name} is let into a stopped run"
            );
            assert!(!self.rollout.spec.suspend, "gates: {name} is let through while the rollout is suspended");
        }
        if pin.skipped && !target.spec.pin.skipped {
            let was_written = self.judge.written.contains(&(name.into(), pin.turn));
            assert!(!was_written || !pin.skippable, "rule 5: {name} is skipped, though the change may have cut it off");
        }
    }

    pub fn judge_skips(&self, pins: &[(String, Pin)]) {
        let new = pins.iter().filter(|(name, pin)| pin.skipped && !self.targets[name].spec.pin.skipped).count();
        let old = self.targets.values().filter(|it| it.spec.pin.revision == self.current() && self.is_offline(it));
        let old = old.filter(|it| it.state() == State::Skipped && self.is_due(&it.spec.cluster, &it.spec.pin)).count();
        let most = self.rollout.spec.strategy.max_unreachable.of(self.selected()).unwrap();
        assert!(new == 0 || new + old <= most, "rule 5: more than {most} clusters are skipped");
    }

    /// Once the loops have come to rest, a run that has not ended must wait for something, and name it.
    pub fn judge_rest(&self) {
        if self.rollout.metadata.deletion_timestamp.is_some() {
            return;
        }
        if self.phase() == Phase::Succeeded && self.is_proven() {
            assert_eq!(self.status().stable_revision, Some(self.current()), "rule 7: not stable, with evidence");
        }
        let message = self.message();
        let names = |waits: &dyn Fn(&RolloutTarget) -> bool| {
            self.targets.iter().any(|(name, target)| waits(target) && message.contains(name.as_str()))
        };
        let is_named = match (self.phase(), self.reason()) {
            (Phase::RollingBack, _) if self.rollout.spec.suspend => message.contains("tranche resume web"),
            (Phase::RollingBack, _) => self.targets.values().any(|target| target.state() == State::InProgress),
            (_, "PreCaching") => !self.with_pods().is_empty(),
            (_, "Progressing") if message.contains("Pulling images") => !self.with_pods().is_empty(),
            (_, "Progressing") => names(&|target| {
                let is_excused =
                    target.answer().is_some_and(|it| it.clock_stopped_at.is_some() || it.excused_seconds > 0);
                target.state() == State::InProgress
                    && (target.spec.pin.deadline.0 > self.now || target.spec.pin.gated || is_excused)
            }),
            (_, "Soaking") => names(&|target| self.is_soaking(target) || target.holds_undo()),
            (_, "WaitingForWindow") => message.contains("opens at") && !self.rollout.spec.windows.is_empty(),
            (_, "WaitingForApproval") => message.contains("tranche approve web --stage"),
            (_, "WaitingForDependency") => message.contains("platform") && !self.platform_is_done(),
            (_, "Suspended") => self.rollout.spec.suspend,
            (_, "Preflight") => false,
            _ => true,
        };
        assert!(is_named, "a wait for nothing, or for something unnamed: {}: {message}", self.reason());
        self.judge_rolled_back();
    }
}
