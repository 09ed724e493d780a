//! The rules of "How a rollout behaves", checked at each write. They are written afresh from that page, and judge by
//! what is on the model's hub and members, not by what the planner made of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    Action, ClusterGroupRollout, ConditionType, Inventory, Phase, Pin, Readiness, RevisionHead, RolloutTarget, State,
};
use tranche_plan::target::Write;

use crate::fleet::Fleet;

#[derive(Default)]
pub struct Judge {
    inputs_changed_at: Option<Timestamp>,
    /// Time spent Progressing since the run began, or last succeeded.
    spent: SignedDuration,
    /// The turns that were over when the run last succeeded, by cluster and number.
    sealed: BTreeSet<(String, u64)>,
    /// The clusters that have passed as canaries in this run.
    canary_passed: bool,
    /// For each cluster, the policy versions that it has been seen to serve.
    served: BTreeMap<String, BTreeSet<String>>,
}

impl Judge {
    pub fn inputs_changed(&mut self, now: Timestamp) {
        self.inputs_changed_at = Some(now);
    }

    /// A cluster's next target counts its turns from 1 again.
    pub fn target_dropped(&mut self, cluster: &str) {
        self.sealed.retain(|(name, _)| name != cluster);
    }

    pub fn time_passes(&mut self, rollout: &ClusterGroupRollout, time: SignedDuration) {
        if rollout.status.as_ref().and_then(|status| status.phase) == Some(Phase::Progressing) {
            self.spent += time;
        }
    }
}

impl Fleet {
    fn current(&self) -> u64 {
        self.revisions.keys().last().copied().unwrap_or(0)
    }

    fn takes_part(&self, name: &str) -> bool {
        self.is_selected(name) && !self.clusters[name].spec.suspend
    }

    /// Whether a pin does what is due to its cluster: gives a selected one the revision, or empties another.
    fn is_due(&self, name: &str, pin: &Pin) -> bool {
        let emptied = pin.action == Action::Remove
            && self.targets.get(name).is_some_and(|it| it.spec.pin == *pin && it.state() == State::Compliant);
        self.clusters.get(name).is_some_and(|it| !it.spec.suspend)
            && self.is_selected(name) == (pin.action == Action::Apply)
            && !emptied
    }

    /// Whether the rollout or a policy has deselected a cluster whose turn to lose the objects has not come.
    fn is_losing(&self, name: &str) -> bool {
        let Some(target) =
            self.targets.get(name).filter(|_| self.clusters.get(name).is_some_and(|it| !it.spec.suspend))
        else {
            return false;
        };
        let holding = self.revisions[&self.current()].1.holding(self.clusters[name].labels());
        let pin = &target.spec.pin;
        pin.action == Action::Apply && (!self.is_selected(name) || pin.policies.len() > holding.policies.len())
    }

    fn selected(&self) -> usize {
        self.clusters.keys().filter(|name| self.is_selected(name)).count()
    }

    /// The turns of the current run that can still stop it.
    fn turns(&self) -> impl Iterator<Item = &RolloutTarget> {
        self.targets.values().map(|target| &**target).filter(|target| {
            let (name, pin) = (&target.spec.cluster, &target.spec.pin);
            let sealed = self.judge.sealed.contains(&(name.clone(), pin.turn));
            pin.revision == self.current() && pin.batch > 0 && self.is_due(name, pin) && !sealed
        })
    }

    fn is_stopped_by(&self, counts: impl Fn(&RolloutTarget) -> bool) -> bool {
        let failures: Vec<_> = (self.turns().filter(|target| counts(target)))
            .filter(|target| {
                let lost = |since: Timestamp| self.now.duration_since(since) >= SignedDuration::from_mins(1);
                let ill = target.answer().is_some_and(|status| {
                    status.readiness == Some(Readiness::NotReady)
                        || status.unreachable_since.as_ref().is_some_and(|it| lost(it.0))
                });
                target.state().is_failure() || (target.state() == State::Compliant && ill)
            })
            .collect();
        let most = self.rollout.spec.strategy.max_failures.of(self.selected()).unwrap();
        failures.len() > most || failures.iter().any(|target| target.spec.pin.canary)
    }

    fn is_affected(&self, name: &str) -> bool {
        let digest = self.revisions[&self.current()].1.holding(self.clusters[name].labels()).digest;
        self.targets
            .get(name)
            .is_none_or(|target| target.spec.pin.digest != digest || target.state() != State::Compliant)
    }

    pub fn judge_revision(&mut self, head: &RevisionHead) {
        let release = self.release.as_ref().unwrap();
        let edited = self.revisions.values().last().is_none_or(|(_, last)| last != release);
        let relabelled = self.targets.iter().filter(|(name, _)| self.is_selected(name)).any(|(name, target)| {
            release.holding(&target.spec.pin.labels) != release.holding(self.clusters[name].labels())
        });
        assert!(edited || relabelled, "rule 1: a revision with no change behind it");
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
        for (name, pin) in others {
            assert_eq!(self.wanted(pin), self.wanted(&self.targets[name].spec.pin), "rule 2: a change without a turn");
        }
        if starts.is_empty() {
            return;
        }
        let in_progress = self.targets.values().filter(|target| target.state() == State::InProgress);
        let busy: BTreeSet<_> =
            in_progress.map(|it| &it.spec.cluster).chain(starts.iter().map(|(name, _)| name)).collect();
        let deleting = self.rollout.metadata.deletion_timestamp.is_some();
        let of = if deleting { self.targets.len() } else { self.selected() };
        let most = self.rollout.spec.strategy.max_concurrency.of(of).unwrap().max(1);
        assert!(busy.len() <= most || starts[0].1.action == Action::Release, "rule 4: {busy:?} are more than {most}");
        if !deleting {
            starts.iter().for_each(|(name, pin)| self.judge_start(name, pin));
        }
    }

    fn judge_start(&self, name: &str, pin: &Pin) {
        let (spec, strategy) = (&self.rollout.spec, &self.rollout.spec.strategy);
        assert_eq!(
            Some(&self.revisions[&pin.revision].1),
            self.release.as_ref(),
            "rule 1: an outdated revision starts"
        );
        assert!(self.is_due(name, pin), "rule 2: {name} is suspended, or gets the wrong kind of turn");
        let approved = |name: &str| {
            let mut used = self.approvals.iter().filter_map(|approval| approval.status.as_ref());
            used.any(|it| it.revision == Some(self.current()) && it.clusters.iter().any(|cluster| cluster == name))
        };
        let losing = self.targets.keys().filter(|name| self.is_losing(name) && !approved(name)).count();
        let most = strategy.max_removals.of(self.selected()).unwrap().max(1);
        assert!(!self.is_losing(name) || approved(name) || losing <= most, "rule 8: {losing} lose objects unapproved");
        let tried = self.operator.verdict(name).is_some_and(|it| it.refusal.is_none() && it.digest == pin.digest);
        assert!(!spec.preflight || pin.action != Action::Apply || tried, "rule 12: {name} starts untried");
        assert!(
            pin.action != Action::Apply || self.is_affected(name),
            "rule 3: {name} takes a place though it is unaffected"
        );

        for other in self.turns().filter(|other| other.spec.cluster != name) {
            let (its, state) = (&other.spec.pin, other.state());
            assert!(its.batch != pin.batch || its.canary == pin.canary, "rule 4: a canary shares a batch");
            assert!(
                its.batch == pin.batch || state != State::InProgress,
                "rule 4: a batch starts before the last has ended"
            );
        }
        if !pin.canary && !strategy.canaries.is_empty() && pin.action == Action::Apply {
            assert!(self.judge.canary_passed, "rule 4: {name} starts before any canary has passed");
            let fills_a_batch =
                self.targets.values().any(|it| (it.spec.pin.revision, it.spec.pin.batch) == (pin.revision, pin.batch));
            let had_turn =
                |canary: &str| self.targets.get(canary).is_some_and(|it| it.spec.pin.revision == pin.revision);
            let waits = |canary: &&String| {
                self.takes_part(canary) && self.is_affected(canary) && !had_turn(canary) && !self.is_losing(canary)
            };
            assert!(
                fills_a_batch || !strategy.canaries.iter().any(|it| waits(&it)),
                "rule 4: {name} goes before a canary"
            );
        }

        assert!(!self.is_stopped_by(|_| true), "rule 5: {name} starts though the run has too many failures");
        assert!(!spec.suspend, "rule 6: {name} starts while the rollout is suspended");
        let timeout = strategy.timeout.as_ref().and_then(|timeout| timeout.get());
        assert!(timeout.is_none_or(|timeout| self.judge.spent < timeout), "rule 6: {name} starts after the timeout");
    }

    pub fn judge_write(&mut self, name: &str, write: &Write) {
        self.note_served(name);
        let (target, member, id) = (&self.targets[name], &self.members[name], write.id());
        let (pin, wanted) = (&target.spec.pin, self.wanted(&target.spec.pin));
        assert!(!self.clusters[name].spec.suspend, "a write to {name}, which is suspended");
        assert!(
            !matches!(target.state(), State::NotApplied | State::Skipped),
            "rule 2: a write to {name} out of its turn"
        );
        let inventory = Inventory::decode(&target.spec.inventory).unwrap();
        assert!(inventory.0.iter().any(|entry| entry.id == *id), "{id} is written before it is recorded");

        let position = wanted.iter().position(|policy| policy.objects.iter().any(|object| object.id == *id));
        assert_eq!(position.is_some(), matches!(write, Write::Apply(..)), "rule 2: {id} is not as {name} is pinned");
        for earlier in &wanted[..position.unwrap_or(wanted.len())] {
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
        if untouched && position.is_some() && self.operator.has_caught_up() && pin.action == Action::Apply {
            assert_eq!(pin.revision, self.current(), "rule 6: the first write to {name} is of a superseded revision");
            assert!(!self.is_stopped_by(RolloutTarget::touched), "rule 6: a first write to {name} in a stopped run");
        }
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
        assert!(is != State::TimedOut || self.now >= pin.deadline.0, "{name} timed out early");
        assert!(is != State::InProgress || self.now < pin.deadline.0, "{name} did not time out");
        if is == State::Compliant && was != is {
            let wanted: BTreeMap<_, _> =
                self.wanted(pin).into_iter().flat_map(|policy| policy.objects).map(|it| (it.id, it.digest)).collect();
            let owned = member.objects.iter().filter(|(_, object)| object.owner.is_some());
            assert_eq!(owned.map(|(id, it)| (id.clone(), it.digest.clone())).collect::<BTreeMap<_, _>>(), wanted);
            assert!(
                wanted.keys().all(|id| self.judge.served[name].contains(&member.objects[id].digest)),
                "{name} is not ready"
            );
            self.judge.canary_passed |= pin.canary && pin.revision == self.current();
        }
    }

    pub fn judge_status(&mut self) {
        let status = self.status();
        let summary = status.summary.clone().unwrap();
        assert_eq!(summary.counts().map(|(_, count)| count).sum::<u32>(), summary.total);
        let has = |type_| status.conditions.iter().any(|condition| condition.type_ == type_);
        assert!(!(has(ConditionType::Reconciling) && has(ConditionType::Stalled)));
        assert!(!self.message().contains(" on ."), "a wait with nothing to wait for: {}", self.message());

        if matches!(self.reason(), "CanaryFailed" | "TooManyFailures") && !self.rollout.spec.preflight {
            assert!(self.is_stopped_by(|_| true), "rule 6: halted though the failures are within bounds");
        }
        if self.phase() == Phase::Succeeded {
            assert!(summary.total as usize >= self.selected());
            assert!(!self.is_stopped_by(|_| true), "rule 5: succeeded with too many failures");
            let behind =
                |name: &&String| self.takes_part(name) && self.is_affected(name) && !self.state(name).is_failure();
            assert_eq!(self.clusters.keys().find(behind), None, "succeeded before every cluster had its turn");
            assert!(status.stable_revision == Some(self.current()) || summary.compliant == 0);
            self.judge.spent = SignedDuration::ZERO;
            self.judge.sealed =
                self.targets.iter().map(|(name, target)| (name.clone(), target.spec.pin.turn)).collect();
        }
    }
}
