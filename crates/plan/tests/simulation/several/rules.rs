//! The rules across rollouts. They look at the model's hub and at the writes that are on their way, never at the ledger.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::{
    Bypass, FleetFreeze, FreezeRepairs, OnNewRevision, Phase, Pin, Readiness, Reason, RolloutTarget, Selector, State,
};
use tranche_plan::rollout::RolloutPlan;

use super::world::{App, HubWrite, PassState, World};
use crate::release::Release;

fn selects(selector: Option<&Selector>, app: &App) -> bool {
    selector.is_none_or(|selector| selector.matches(app.rollout.metadata.labels.as_ref().unwrap()))
}

fn is_start(app: &App, cluster: &str, pin: &Pin) -> bool {
    app.targets.get(cluster).is_none_or(|target| target.spec.pin.turn != pin.turn)
}

fn is_unwell(target: &RolloutTarget) -> bool {
    target.state().is_failure() || target.status.as_ref().is_some_and(|it| it.readiness == Some(Readiness::NotReady))
}

impl World {
    /// The freezes that are in force for this pin at some time from now until `end`.
    fn freezing(&self, name: &str, cluster: &str, pin: &Pin, end: Timestamp) -> Vec<&FleetFreeze> {
        let app = &self.apps[name];
        let digest = app.revisions.get(&pin.revision).map(|(head, _)| &head.digest);
        let applies = |freeze: &&FleetFreeze| {
            let spec = &freeze.spec;
            spec.selects(self.cluster(cluster))
                && selects(spec.rollout_selector.as_ref(), app)
                && spec.from.as_ref().is_none_or(|from| from.0 <= self.now || from.0 < end)
                && spec.until.as_ref().is_none_or(|until| until.0 > self.now)
                && !spec
                    .except
                    .iter()
                    .any(|it| it.rollout == name && (it.digest.is_none() || it.digest.as_ref() == digest))
        };
        self.freezes.iter().map(|freeze| &**freeze).filter(applies).collect()
    }

    /// The turns that a plan starts, but for a rollback's.
    fn starts_of<'p>(&self, name: &str, plan: &'p RolloutPlan) -> Vec<&'p (String, Pin)> {
        plan.pins
            .iter()
            .filter(|(cluster, pin)| is_start(&self.apps[name], cluster, pin) && pin.rolls_back.is_none())
            .collect()
    }

    pub fn judge_plan(&self, name: &str, plan: &RolloutPlan, inputs: Option<&Release>) {
        let (app, status) = (&self.apps[name], self.status(name));
        for (cluster, pin) in self.starts_of(name, plan) {
            assert!(self.freezing(name, cluster, pin, pin.deadline.0).is_empty(), "freeze: {name} starts on {cluster}");
            let is_batch = pin.batch > 0 && app.rollout.metadata.deletion_timestamp.is_none();
            for other in app.rollout.spec.depends_on.iter().filter(|other| is_batch && !self.apps[&***other].is_gone) {
                assert!(
                    pin.early || !self.apps[&**other].behind.contains(cluster),
                    "freeze: {name} catches up on {cluster} before {other}"
                );
            }
            assert!(
                !pin.early || is_unwell(&app.targets[cluster]),
                "dependsOn: {name} goes early on {cluster}, which is well"
            );
            let needs_approval =
                app.rollout.spec.strategy.stages.iter().any(|it| it.selects(self.cluster(cluster).labels()));
            let is_approved = app.approvals.iter().any(|it| {
                !it.spec.stage.is_empty()
                    && it.status.as_ref().is_some_and(|status| status.revision == Some(pin.revision))
            });
            assert!(!is_batch || !needs_approval || is_approved, "stages: {name} starts on {cluster} unapproved");
        }
        if plan.new_revision.is_none() {
            return;
        }
        if let Some(source) = &app.rollout.spec.promote_from {
            assert!(
                self.apps[&*source.rollout].passed.contains(inputs.unwrap()),
                "promotion: {name} takes what has not passed"
            );
        }
        let turns =
            || app.targets.values().filter(|it| Some(it.spec.pin.revision) == status.revision && it.spec.pin.batch > 0);
        let run = status.run.clone().unwrap_or_default();
        let must_finish = app.rollout.spec.strategy.on_new_revision == OnNewRevision::Finish
            && app.revisions.keys().last() == status.revision.as_ref()
            && turns().any(|it| it.state() == State::Compliant)
            && !turns().any(|it| is_unwell(it) || it.status.as_ref().is_some_and(|it| it.unreachable_since.is_some()))
            && !(run.superseded || run.rollback.is_some() || run.finished_batches > 0)
            && status.stable_revision != status.revision;
        let source =
            app.rollout.spec.promote_from.as_ref().and_then(|source| self.status(&source.rollout).run?.rollback);
        assert!(
            !must_finish || source.is_some_and(|rollback| rollback.all),
            "Finish: {name} gives up a run that is going well"
        );
    }

    /// Each rollout's disrupted clusters, each with whether its turn or soak there is under way.
    fn disruptions(&self) -> Vec<(&str, &str, bool)> {
        let mut all = Vec::new();
        for (name, app) in &self.apps {
            let (status, is_deleted) = (self.status(name), app.rollout.metadata.deletion_timestamp.is_some());
            let run = status.run.clone().unwrap_or_default();
            for (cluster, target) in &app.targets {
                let pin = &target.spec.pin;
                let is_of_the_run = Some(pin.revision) > status.revision
                    || (Some(pin.revision) == status.revision
                        && run.rollback.is_none()
                        && pin.batch > run.finished_batches);
                let soaks = pin.soaking && target.state() == State::Compliant && is_of_the_run && !is_deleted;
                let is_well = target.answer().is_some_and(|it| it.readiness == Some(Readiness::Ready));
                let is_busy = target.state() == State::InProgress
                    || (soaks && is_well && !status.phase.is_some_and(Phase::is_stopped));
                all.extend((is_busy || soaks || is_unwell(target)).then_some((*name, &**cluster, is_busy)));
            }
            if let Some(PassState::Writing(writes)) = self.process.passes.get(name) {
                all.extend(writes.iter().filter_map(|write| match write {
                    HubWrite::Pin(cluster, pin) if is_start(app, cluster, pin) => Some((*name, &**cluster, true)),
                    _ => None,
                }));
            }
        }
        all
    }

    pub fn judge_claim(&self, name: &str, plan: &RolloutPlan) {
        let (app, mut disruptions) = (&self.apps[name], self.disruptions());
        let is_bypassed = |pin: &Pin| {
            let used = app
                .approvals
                .iter()
                .filter(|it| it.status.as_ref().is_some_and(|it| it.revision >= Some(pin.revision)));
            used.into_iter().any(|approval| approval.spec.bypass.contains(&Bypass::Budget))
        };
        for (cluster, _) in self.starts_of(name, plan).into_iter().filter(|(_, pin)| !is_bypassed(pin)) {
            for spec in self.budgets.iter().map(|budget| &budget.spec) {
                let value = |cluster: &str| spec.per.as_ref().map(|key| self.cluster(cluster).labels().get(key));
                let is_covered = |cluster: &str| spec.cluster_selector.matches(self.cluster(cluster).labels());
                let is_in_group = |other: &str| is_covered(other) && value(other) == value(cluster);
                if !is_covered(cluster) || !selects(spec.rollout_selector.as_ref(), app) {
                    continue;
                }
                let counted = disruptions.iter().filter(|(other, on, _)| {
                    selects(spec.rollout_selector.as_ref(), &self.apps[other]) && is_in_group(on)
                });
                let before: BTreeSet<_> = counted.clone().map(|(_, on, _)| *on).collect();
                let total = self.clusters.iter().filter(|other| is_in_group(other.name())).count();
                let most = spec.max_disrupted.as_ref().map_or(usize::MAX, |most| most.of(total).unwrap().max(1));
                assert!(
                    before.contains(&**cluster) || before.len() < most,
                    "budget: {name} starts on {cluster} beside {before:?}"
                );
                let others: BTreeSet<_> = counted
                    .filter(|(other, on, is_busy)| *is_busy && on == cluster && *other != name)
                    .map(|it| it.0)
                    .collect();
                assert!(
                    spec.max_rollouts_per_cluster.is_none_or(|most| others.len() < most as usize),
                    "budget: {name} joins {others:?} on {cluster}"
                );
            }
            disruptions.push((name, cluster, true));
        }
    }

    pub fn judge_write(&mut self, name: &'static str, target: &RolloutTarget) {
        let (cluster, pin) = (&target.spec.cluster, &target.spec.pin);
        let is_frozen = pin.rolls_back.is_none() && !self.freezing(name, cluster, pin, self.now).is_empty();
        let app = self.apps.get_mut(name).unwrap();
        // A turn that takes up a revision which has reached the member goes on with that change.
        let has_begun = app.members[cluster].objects.values().any(|object| object.revision == pin.revision);
        let is_first = app.written.insert((cluster.clone(), pin.turn)) && !has_begun;
        assert!(!(is_first && is_frozen), "freeze: the first write of {name} to {cluster}");
    }

    pub fn judge_repair(&self, name: &str, target: &RolloutTarget) {
        let freezes = self.freezing(name, &target.spec.cluster, &target.spec.pin, self.now);
        assert!(
            freezes.iter().all(|it| it.spec.repairs == FreezeRepairs::Continue),
            "freeze: {name} repairs {}",
            target.spec.cluster
        );
    }

    pub fn note_status(&mut self, name: &'static str) {
        let (status, app) = (self.status(name), self.apps.get_mut(name).unwrap());
        app.passed.extend(
            status
                .stable_revision
                .and_then(|number| Some(app.revisions.get(&number)?.1.clone()))
                .filter(|it| !app.passed.contains(it)),
        );
        app.behind.retain(|name| status.clusters.iter().any(|it| it.name == *name && it.state != State::Compliant));
        if status.phase == Some(Phase::Succeeded) {
            let skipped =
                status.clusters.iter().filter(|it| it.state == State::Skipped && it.reason == Some(Reason::Frozen));
            app.behind = skipped.map(|it| it.name.clone()).collect();
        }
        let is_ready = status.ready().is_some_and(|ready| ready.status == tranche_api::ConditionStatus::True);
        assert!(!is_ready || status.queued.is_none(), "Finish: {name} is Ready while a change is queued");
    }
}
