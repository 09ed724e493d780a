//! The rules of "How a rollout behaves", checked at each write. They are written afresh from that page, and judge by
//! what is on the model's hub and members, not by what the planner made of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use tranche_api::{
    Action, Amount, ConditionType, GateTime, Inventory, Phase, Pin, Readiness, Reason, RevisionHead, RolloutTarget,
    State,
};
use tranche_plan::target::Write;

use crate::{fleet::Fleet, release::WEBHOOK};

impl Fleet {
    pub fn current(&self) -> u64 {
        self.revisions.keys().last().copied().unwrap_or(0)
    }

    pub fn takes_part(&self, name: &str) -> bool {
        self.is_selected(name) && !self.clusters[name].spec.suspend
    }

    /// Whether a pin does what is due to its cluster: gives a selected one the revision, or empties another.
    pub fn is_due(&self, name: &str, pin: &Pin) -> bool {
        let emptied = pin.action == Action::Remove
            && self
                .targets
                .get(name)
                .is_some_and(|it| it.spec.pin == *pin && it.state() == State::Compliant && !it.holds_undo());
        self.clusters.get(name).is_some_and(|it| !it.spec.suspend)
            && self.is_selected(name) == (pin.action == Action::Apply)
            && !emptied
    }

    /// Whether the rollout or a policy has deselected a cluster whose turn to lose the objects has not come.
    pub fn is_losing(&self, name: &str) -> bool {
        let Some(target) =
            self.targets.get(name).filter(|_| self.clusters.get(name).is_some_and(|it| !it.spec.suspend))
        else {
            return false;
        };
        let holding = self.revisions[&self.current()].1.holding(&self.labels_of(name));
        let pin = &target.spec.pin;
        pin.action == Action::Apply && (!self.is_selected(name) || pin.policies.len() > holding.policies.len())
    }

    pub fn selected(&self) -> usize {
        self.clusters.keys().filter(|name| self.is_selected(name)).count()
    }

    /// The turns of the current run that can still stop it.
    pub fn turns(&self) -> impl Iterator<Item = &RolloutTarget> {
        self.targets.values().map(|target| &**target).filter(|target| {
            let (name, pin) = (&target.spec.cluster, &target.spec.pin);
            let sealed = self.judge.sealed.contains(&(name.clone(), pin.turn));
            let is_given_back =
                matches!(target.state(), State::NotApplied | State::Skipped) || self.awaits_retry(target);
            pin.revision == self.current() && pin.batch > 0 && self.is_due(name, pin) && !sealed && !is_given_back
        })
    }

    pub fn awaits_retry(&self, target: &RolloutTarget) -> bool {
        let status = self.rollout.status.as_ref().filter(|status| status.revision == Some(target.spec.pin.revision));
        let is_retried =
            status.and_then(|status| status.run.as_ref()).is_some_and(|run| target.spec.pin.retries < run.retries);
        let has_lost_its_gate = target.spec.pin.gated && self.rollout.spec.gates.is_empty();
        target.state().is_failure() && (is_retried || has_lost_its_gate)
    }

    /// Whether it has been told to skip its turn, and has not answered since.
    pub fn is_offline(&self, target: &RolloutTarget) -> bool {
        target.spec.pin.skipped
            && target.answer().is_some_and(|status| status.unreachable_since.is_some() && !status.touched)
    }

    pub fn is_failing(&self, target: &RolloutTarget) -> bool {
        let (Some(status), pin) = (target.answer(), &target.spec.pin) else { return false };
        let lost = status
            .unreachable_since
            .as_ref()
            .is_some_and(|since| self.now.duration_since(since.0) >= SignedDuration::from_mins(1))
            && status.clock_stopped_at.is_none();
        let gate = self.judge.gates.get(&(target.spec.cluster.clone(), pin.turn)).filter(|_| pin.soaking);
        match target.state() {
            State::Compliant => {
                lost || status.readiness == Some(Readiness::NotReady)
                    || gate.is_some_and(|gate| gate.strikes >= 3)
                    || self.stopped_by_test(target) == Some(Reason::GateFailed)
            }
            State::InProgress => lost && status.touched && !status.rebooting,
            state => state.is_failure() && (status.reached || !self.is_offline(target)),
        }
    }

    pub fn is_stopped_by(&self, counts: impl Fn(&RolloutTarget) -> bool) -> bool {
        let is_excused = |target: &RolloutTarget| target.spec.pin.was_behind && target.state().is_failure();
        let failures: Vec<_> =
            self.turns().filter(|target| counts(target) && self.is_failing(target) && !is_excused(target)).collect();
        let most = self.rollout.spec.strategy.max_failures.of(self.selected()).unwrap();
        failures.len() > most || failures.iter().any(|target| target.spec.pin.canary)
    }

    fn is_affected(&self, name: &str) -> bool {
        let digest = self.revisions[&self.current()].1.holding(&self.labels_of(name)).digest;
        let holds =
            |pin: &Pin| pin.digest == digest && !pin.soaking && (pin.frozen.is_empty() || self.hold().is_some());
        let has_passed = |target: &RolloutTarget| target.state() == State::Compliant && !target.holds_undo();
        self.targets.get(name).is_none_or(|target| !holds(&target.spec.pin) || !has_passed(target))
    }

    /// Whether the run has yet to give a cluster its turn, and could.
    pub fn needs_turn(&self, name: &str) -> bool {
        let had_turn = self.targets.get(name).is_some_and(|it| it.spec.pin.revision == self.current());
        let is_refused =
            self.rollout.spec.preflight && self.operator.verdict(name).is_some_and(|it| it.refusal.is_some());
        self.takes_part(name) && self.is_affected(name) && !had_turn && !is_refused
    }

    pub fn judge_revision(&mut self, head: &RevisionHead) {
        let release = self.release.as_ref().unwrap();
        let edited = self.revisions.values().last().is_none_or(|(_, last)| last != release);
        let relabelled = self.targets.iter().filter(|(name, _)| self.is_selected(name)).any(|(name, target)| {
            let (pin, now) = (&target.spec.pin, release.holding(self.clusters[name].labels()));
            release.holding(&pin.labels) != now
                || pin.rolls_back.as_ref().is_some_and(|undone| undone.digest != now.digest)
        });
        let is_of_a_rollback = head.hold.is_some() || self.hold().is_some() || self.is_rolled_back();
        assert!(edited || relabelled || is_of_a_rollback, "rule 1: a revision with no change behind it");
        self.judge_hold(head);
        assert_eq!(head.number, self.current() + 1, "rule 1: revisions count up");
        let settle = self.rollout.spec.strategy.settle.get().unwrap();
        let quiet = self.judge.inputs_changed_at.is_none_or(|at| self.now.duration_since(at) >= settle);
        assert!(quiet, "rule 1: a revision before its inputs had settled");
        (self.judge.spent, self.judge.canary_passed) = (SignedDuration::ZERO, false);
    }

    pub fn judge_pins(&mut self, pins: &[(String, Pin)]) {
        let is_start =
            |(name, pin): &&(String, Pin)| self.targets.get(name).is_none_or(|it| it.spec.pin.turn != pin.turn);
        let (starts, others): (Vec<_>, Vec<_>) = pins.iter().partition(is_start);
        others.iter().for_each(|(name, pin)| self.judge_edit(name, pin));
        self.judge_skips(pins);
        let Some((_, first)) = starts.first() else { return };
        let (deleting, returns) =
            (self.rollout.metadata.deletion_timestamp.is_some(), first.rolls_back.is_some() || first.joins);
        let in_progress = self.targets.values().filter(|target| target.state() == State::InProgress).map(|it| &**it);
        let soaking = self.turns().filter(|target| !deleting && !returns && self.is_soaking(target));
        let busy: BTreeSet<_> =
            in_progress.chain(soaking).map(|it| &it.spec.cluster).chain(starts.iter().map(|(name, _)| name)).collect();
        let most = match deleting {
            true => self.rollout.spec.strategy.max_concurrency.of(self.targets.len()).unwrap().max(1),
            false => starts.iter().map(|(name, _)| self.most_at_once(name)).max().unwrap(),
        };
        assert!(busy.len() <= most || first.action == Action::Release, "rule 4: {busy:?} are more than {most}");
        for (name, pin) in starts.iter().filter(|_| !deleting) {
            if returns { self.judge_return(name, pin, &starts) } else { self.judge_start(name, pin) }
        }
    }

    fn judge_start(&self, name: &str, pin: &Pin) {
        let (spec, strategy) = (&self.rollout.spec, &self.rollout.spec.strategy);
        assert_eq!(
            Some(&self.revisions[&pin.revision].1).filter(|_| self.hold().is_none()).or(self.judge.undone.as_ref()),
            self.release.as_ref(),
            "rule 1: an outdated revision starts"
        );
        assert!(self.is_due(name, pin), "rule 2: {name} is suspended, or gets the wrong kind of turn");
        let approved = |name: &str| {
            let mut used = self.approvals.iter().filter_map(|approval| approval.status.as_ref());
            used.any(|it| it.revision == Some(self.current()) && it.clusters.iter().any(|cluster| cluster == name))
        };
        let losing = self.targets.keys().filter(|name| self.is_losing(name) && !approved(name)).count();
        let most =
            strategy.max_removals.of(self.selected()).unwrap().max((strategy.max_removals != Amount::Count(0)).into());
        let loses_unapproved = self.is_losing(name) && !approved(name);
        assert!(!(loses_unapproved && self.is_guarded(name)), "rule 8: {name} loses objects past its stage's approval");
        assert!(!self.is_losing(name) || approved(name) || losing <= most, "rule 8: {losing} lose objects unapproved");
        let tried = self.operator.verdict(name).is_some_and(|it| it.refusal.is_none() && it.digest == pin.digest);
        assert!(!spec.preflight || pin.action != Action::Apply || tried, "rule 12: {name} starts untried");
        assert!(
            pin.action != Action::Apply || self.is_affected(name),
            "rule 3: {name} takes a place though it is unaffected"
        );

        self.judge_order(name, pin);
        self.judge_confirmed(name, pin);
        if !pin.canary && !strategy.canaries.is_empty() && pin.action == Action::Apply {
            let has_excused_canary = self
                .targets
                .values()
                .map(|target| &target.spec.pin)
                .any(|pin| pin.revision == self.current() && pin.canary && pin.was_behind);
            assert!(
                self.judge.canary_passed || has_excused_canary,
                "rule 4: {name} starts before any canary has passed"
            );
            let waits = |canary: &String| self.needs_turn(canary) && !self.is_losing(canary);
            assert!(!strategy.canaries.iter().any(waits), "rule 4: {name} goes before a canary");
        }

        assert!(!self.is_rolled_back(), "rule 7: {name} gets a revision that has been rolled back");
        assert!(!self.is_stopped_by(|_| true), "rule 5: {name} starts though the run has too many failures");
        assert!(!self.has_unchecked_cluster(), "gates: {name} starts though a check could not run");
        assert!(!spec.suspend, "rule 6: {name} starts while the rollout is suspended");
        let timeout = strategy.timeout.as_ref().and_then(|timeout| timeout.get());
        assert!(timeout.is_none_or(|timeout| self.judge.spent < timeout), "rule 6: {name} starts after the timeout");
    }

    pub fn judge_write(&mut self, name: &str, write: &Write) {
        self.note_served(name);
        let is_first = self.judge.written.insert((name.into(), self.targets[name].spec.pin.turn));
        if self.now >= self.targets[name].spec.pin.deadline.0 || !self.members[name].paused.is_empty() {
            self.judge.hindered.insert(name.into());
        }
        let (target, member, id) = (&self.targets[name], &self.members[name], write.id());
        let (pin, wanted) = (&target.spec.pin, self.moving(&target.spec.pin));
        assert!(!self.is_frozen(pin, &id.name), "rule 7: {id} is rolled back, though its policy says Never");
        self.judge_held_write(name, id);
        self.judge_undoable(name, id);
        let is_spared = pin.batch == 0 || pin.action != Action::Apply || target.state() == State::Compliant;
        assert!(
            is_spared || self.has_passed_gates(name, pin, GateTime::BeforeTurn),
            "gates: a write to {name} before its gate"
        );
        assert!(!self.clusters[name].spec.suspend, "a write to {name}, which is suspended");
        assert!(
            !matches!(target.state(), State::NotApplied | State::Skipped),
            "rule 2: a write to {name} out of its turn"
        );
        let inventory = Inventory::decode(&target.spec.inventory).unwrap();
        assert!(inventory.0.iter().any(|entry| entry.id == *id), "{id} is written before it is recorded");

        let position = wanted.iter().position(|policy| policy.objects.iter().any(|object| object.id == *id));
        assert_eq!(position.is_some(), matches!(write, Write::Apply(..)), "rule 2: {id} is not as {name} is pinned");
        assert!(
            !member.paused.contains(&id.name)
                || !member.objects.contains_key(id)
                || matches!(write, Write::Release(..)),
            "{id} is paused"
        );
        // A rollback goes on past what does not go back, and a webhook may stand in the way of anything.
        let is_ordered = id.kind != WEBHOOK && (!pin.goes_back() || !self.judge.hindered.contains(name));
        for earlier in wanted[..position.unwrap_or(wanted.len())].iter().filter(|_| is_ordered) {
            assert!(
                self.judge.served[name].contains(&earlier.digest),
                "{id} is written before {} was ready",
                earlier.digest
            );
        }
        if let Some(position) = position {
            let unchanged = member.objects.get(id).is_some_and(|object| object.digest == wanted[position].digest);
            assert!(!unchanged, "rule 3: {id} is written though it is as wanted");
        }

        let untouched = !target.touched() && member.objects.values().all(|object| object.revision != pin.revision);
        if is_first && untouched && pin.action == Action::Apply && self.operator.has_caught_up() && pin.batch > 0 {
            assert!(!self.is_rolled_back(), "rule 7: a first write to {name} of a revision that has been rolled back");
            assert_eq!(pin.revision, self.current(), "rule 6: the first write to {name} is of a superseded revision");
            assert!(!self.is_stopped_by(RolloutTarget::touched), "rule 6: a first write to {name} in a stopped run");
            assert!(
                self.may_have(name, pin.revision),
                "stages: a first write to {name} that its stage has not approved"
            );
        }
    }

    /// Whether a rollback must leave alone the policy of this name, or the policy of the object of this name.
    fn is_frozen(&self, pin: &Pin, name: &str) -> bool {
        let mut policies = self.revisions[&pin.revision].1.0.iter();
        let is_left = |policy: &str| pin.rolls_back.is_some() || pin.frozen.iter().any(|frozen| frozen == policy);
        policies.any(|policy| policy.irreversible && name.starts_with(policy.name) && is_left(policy.name))
    }

    /// The policies that a turn applies.
    fn moving(&self, pin: &Pin) -> Vec<tranche_plan::target::WantedPolicy> {
        self.wanted(pin).into_iter().filter(|policy| !self.is_frozen(pin, &policy.name)).collect()
    }

    fn note_served(&mut self, name: &str) {
        let member = &self.members[name];
        let ready = member.objects.iter().filter(|(id, _)| id.kind == "Deployment" && member.is_ready(id, self.now));
        self.judge.served.entry(name.into()).or_default().extend(ready.map(|(_, object)| object.digest.clone()));
    }

    pub fn judge_target(&mut self, name: &str, before: &RolloutTarget) {
        self.note_served(name);
        let (target, member) = (&self.targets[name], &self.members[name]);
        let (pin, was, is) = (&target.spec.pin, before.state(), target.state());
        assert!(
            was == is || was == State::InProgress || is != State::InProgress,
            "rule 6: {name} went back to inProgress"
        );
        assert!(is != State::TimedOut || was == is || self.now >= pin.deadline.0, "{name} timed out early");
        let awaits_gate = pin.gated
            && target
                .answer()
                .is_some_and(|status| status.reason == Some(Reason::WaitingForGate) || status.hindered_since.is_some());
        let is_signed_out = member.offline && member.awaits_credential;
        assert!(is != State::TimedOut || was == is || !is_signed_out, "{name} timed out for want of a token service");
        let is_excused = is_signed_out || target.answer().is_some_and(|status| status.excused_seconds > 0);
        assert!(
            is != State::InProgress || self.now < pin.deadline.0 || awaits_gate || is_excused,
            "{name} did not time out"
        );
        if is == State::Compliant && was != is {
            let wanted: BTreeMap<_, _> =
                self.moving(pin).into_iter().flat_map(|policy| policy.objects).map(|it| (it.id, it.digest)).collect();
            let owned =
                member.objects.iter().filter(|(id, object)| object.owner.is_some() && !self.is_frozen(pin, &id.name));
            assert_eq!(owned.map(|(id, it)| (id.clone(), it.digest.clone())).collect::<BTreeMap<_, _>>(), wanted);
            assert!(
                wanted.keys().all(|id| self.judge.served[name].contains(&member.objects[id].digest)),
                "{name} is not ready"
            );
            self.judge.canary_passed |= pin.canary && pin.revision == self.current();
        }
        match is == State::Compliant && target.answer().is_some_and(|status| status.readiness == Some(Readiness::Ready))
        {
            true => drop(self.judge.ready_since.entry(name.into()).or_insert(self.now)),
            false => drop(self.judge.ready_since.remove(name)),
        }
    }

    pub fn judge_status(&mut self) {
        let status = self.status();
        let summary = status.summary.clone().unwrap();
        assert_eq!(summary.counts().map(|(_, count)| count).sum::<u32>(), summary.total);
        let has = |type_| status.conditions.iter().any(|condition| condition.type_ == type_);
        assert!(!(has(ConditionType::Reconciling) && has(ConditionType::Stalled)));
        assert!(!self.message().contains(" on ."), "a wait with nothing to wait for: {}", self.message());

        if matches!(self.reason(), "CanaryFailed" | "TooManyFailures")
            && !self.rollout.spec.preflight
            && !matches!(self.phase(), Phase::RollingBack | Phase::RolledBack)
        {
            assert!(self.is_stopped_by(|_| true), "rule 6: halted though the failures are within bounds");
        }
        if self.phase() == Phase::Succeeded || (self.phase() == Phase::RolledBack && !self.is_rolled_back()) {
            assert!(summary.total as usize >= self.selected());
            assert!(!self.is_stopped_by(|_| true), "rule 5: succeeded with too many failures");
            assert!(!self.has_unchecked_cluster(), "gates: succeeded though a check could not run");
            let is_excused = |name: &String| {
                self.targets
                    .get(name)
                    .is_some_and(|it| self.is_offline(it) || self.is_paused(it) || self.is_failing(it))
            };
            let has_held = |name: &String| {
                self.targets.get(name).is_some_and(|it| {
                    self.judge.sealed.contains(&(name.clone(), it.spec.pin.turn))
                        && it.spec.pin.revision == self.current()
                })
            };
            let behind = |name: &&String| {
                self.takes_part(name)
                    && self.is_affected(name)
                    && !self.state(name).is_failure()
                    && !is_excused(name)
                    && !has_held(name)
            };
            assert_eq!(self.clusters.keys().find(behind), None, "succeeded before every cluster had its turn");
            let is_stable = status.stable_revision == Some(self.current());
            let was_stable = self.judge.stable_revision == Some(self.current());
            assert!(is_stable == was_stable || (is_stable && self.is_proven()), "rule 7: stable without evidence");
            let release = self.revisions[&self.current()].1.clone();
            self.judge.succeeded.extend((is_stable && !self.judge.succeeded.contains(&release)).then_some(release));
            if is_stable {
                let passed = self.targets.iter().filter(|(name, _)| self.takes_part(name) && !self.is_affected(name));
                self.judge.stable =
                    passed.map(|(name, target)| (name.clone(), target.spec.pin.digest.clone())).collect();
            }
            self.judge.spent = SignedDuration::ZERO;
            self.judge.sealed =
                self.targets.iter().map(|(name, target)| (name.clone(), target.spec.pin.turn)).collect();
        }
        self.judge.stable_revision = self.status().stable_revision;
        self.judge.proven.extend(self.judge.stable_revision);
        self.judge.once_stable.extend(self.judge.stable_revision);
    }

    /// Whether a cluster has passed its turn with the current revision, or none needs one.
    pub fn is_proven(&self) -> bool {
        let selected = || self.clusters.keys().filter(|name| self.is_selected(name));
        let turn = |name: &String| {
            self.targets.get(name).filter(|it| it.spec.pin.revision == self.current() && it.spec.pin.batch > 0)
        };
        let is_failing = |name: &String, target| !self.clusters[name].spec.suspend && self.is_failing(target);
        selected().any(|name| turn(name).is_some_and(|target| !self.is_affected(name) && !is_failing(name, target)))
            || selected().all(|name| turn(name).is_none() && !self.is_affected(name))
    }
}
