//! The model of the rollout controllers, one step of a pass at a time.

use std::{collections::VecDeque, convert::Infallible, sync::Arc};

use futures::FutureExt;
use jiff::Timestamp;
use tranche_api::{
    ApprovalStatus, ClusterValues, LabelChange, Pin, RenderSummary, RevisionHead, RolloutStatus, RolloutTarget,
    TargetSpec, digest,
};
use tranche_plan::{
    fleet::{FleetView, Load, may_disrupt},
    rollout::{
        self, DryRuns, EmptyMemory, Event, Executor, GateQuery, Inputs, PeerRollout, PreCacheTask, RevisionRef,
        RolloutFacts, RolloutPlan, Settling, SourceFault, SpecError,
    },
};

use super::world::{HubWrite, PassState, World};
use crate::release::Release;

impl World {
    pub fn with_view<T>(&self, ask: impl FnOnce(&FleetView) -> T) -> T {
        let apps = || self.apps.values().filter(|app| !app.is_gone);
        let targets: Vec<_> =
            apps().flat_map(|app| app.targets.values()).filter(|it| may_disrupt(it)).cloned().collect();
        let rollouts: Vec<_> = apps().map(|app| app.rollout.clone()).collect();
        ask(&FleetView { rollouts: &rollouts, clusters: &self.clusters, targets: &targets })
    }

    pub fn load(&self) -> Load {
        self.with_view(|view| self.process.ledger.load(view))
    }

    /// Returns whether it has woken any.
    pub fn wake_waiters(&mut self) -> bool {
        let present = self.load().fingerprint();
        let outdated = self.process.waiting.extract_if(.., |_, seen| *seen != present);
        self.process.awake.extend(outdated.map(|(name, _)| (name, None)));
        !self.process.awake.is_empty()
    }

    /// `None` while it waits for its first promotion.
    pub fn inputs(&self, name: &str) -> Option<Release> {
        let app = &self.apps[name];
        let Some(source) = &app.rollout.spec.promote_from else { return Some(app.release.clone()) };
        let source = self.apps.get(&*source.rollout).filter(|it| it.rollout.metadata.deletion_timestamp.is_none());
        let stable = source.and_then(|it| it.revisions.get(&it.rollout.status.as_ref()?.stable_revision?));
        stable.or(app.revisions.values().last()).map(|(_, release)| release.clone())
    }

    fn plan(&self, name: &'static str, release: Option<&Release>, load: &Load) -> RolloutPlan {
        fn render(release: &Release) -> impl Fn(ClusterValues) -> Arc<RenderSummary> {
            |values: ClusterValues| Arc::new(release.holding(values.labels))
        }
        let (app, status) = (&self.apps[name], self.status(name));
        let stored = [app.revisions.values().last(), status.stable_revision.and_then(|it| app.revisions.get(&it))];
        let stored = stored.map(|found| found.map(|(head, release)| (head, render(release))));
        let [newest, stable] =
            stored.each_ref().map(|it| it.as_ref().map(|(head, render)| RevisionRef { head, render }));
        let inputs = release.map(|release| (digest(&release.parts()), release.parts(), render(release)));
        let follows = !app.rollout.spec.depends_on.is_empty() || app.rollout.spec.promote_from.is_some();
        let peers = self.apps.iter().filter(|(_, app)| follows && !app.is_gone).map(|(name, app)| PeerRollout {
            rollout: app.rollout.clone(),
            digest: self.inputs(name).map(|release| digest(&release.parts())),
            offline: Default::default(),
        });
        let targets: Vec<_> = app.targets.values().cloned().collect();
        rollout::next(&RolloutFacts {
            inputs: (inputs.as_ref().map(|(digest, parts, render)| Inputs { digest, parts, render }))
                .ok_or_else(|| SpecError::of_source(SourceFault::NotPromoted, "Nothing has been promoted.")),
            newest,
            stable,
            stored: &app.revisions.keys().copied().collect(),
            approvals: &app.approvals,
            freezes: &self.freezes,
            budgets: &self.budgets,
            load,
            peers: &peers.collect::<Vec<_>>(),
            watching_since: self.process.started_at,
            unverified: self.process.unverified.get(name).unwrap_or(&Default::default()),
            settling: self.process.settling.get(name).unwrap_or(&Settling::default()),
            ..EmptyMemory::default().facts(self.now, (&app.rollout, &status), &self.clusters, &targets)
        })
    }

    pub fn rollout_step(&mut self, name: &'static str) {
        let next = match self.process.passes.remove(name) {
            None => {
                self.process.awake.remove(&(name, None));
                self.process.timers.remove(&(name, None));
                if self.apps[name].is_gone {
                    return;
                }
                let (inputs, load) = (self.inputs(name), self.load());
                let plan = self.plan(name, inputs.as_ref(), &load);
                self.judge_plan(name, &plan, inputs.as_ref());
                PassState::Planned { plan: plan.into(), inputs, seen: load.fingerprint() }
            }
            Some(PassState::Planned { plan, inputs, seen }) => {
                let mut ledger = std::mem::take(&mut self.process.ledger);
                let is_accepted = self.with_view(|view| ledger.claim(name, &plan.claim, &self.budgets, view));
                self.process.ledger = ledger;
                if !is_accepted {
                    self.process.awake.insert((name, None));
                    return;
                }
                self.judge_claim(name, &plan);
                self.process.waiting.remove(name);
                self.process.waiting.extend(plan.claim.is_waiting().then_some((name, seen)));
                let mut outbox = Outbox { world: self, name, inputs, writes: VecDeque::new() };
                let Ok(()) = rollout::carry_out(*plan, &mut outbox).now_or_never().unwrap();
                PassState::Writing(outbox.writes)
            }
            Some(PassState::Writing(mut writes)) => {
                let Some(write) = writes.pop_front() else { return };
                self.write_hub(name, write);
                PassState::Writing(writes)
            }
        };
        self.process.passes.insert(name, next);
    }

    fn write_hub(&mut self, name: &'static str, write: HubWrite) {
        let app = self.apps.get_mut(name).unwrap();
        match write {
            HubWrite::PinsWritten => return self.process.ledger.release(name),
            HubWrite::Status(status) if app.rollout.status.as_ref() == Some(&status) => return,
            HubWrite::Status(status) => {
                let ready = status.ready().unwrap();
                self.journal.note(
                    self.now,
                    format_args!("{name} {} {}: {}", status.phase.unwrap(), ready.reason, ready.message),
                );
                Arc::make_mut(&mut app.rollout).status = Some(*status);
                self.note_status(name);
                let follows = |other: &tranche_api::RolloutSpec| {
                    other
                        .depends_on
                        .iter()
                        .chain(other.promote_from.as_ref().map(|it| &it.rollout))
                        .any(|it| it == name)
                };
                let followers = self.apps.iter().filter(|(_, app)| follows(&app.rollout.spec));
                self.process.awake.extend(followers.map(|(name, _)| (*name, None)));
            }
            HubWrite::Revision(head, release) => drop(app.revisions.insert(head.number, (*head, release))),
            HubWrite::Approval(approval, status) => {
                Arc::make_mut(&mut app.approvals[approval.parse::<usize>().unwrap()]).status = Some(status);
            }
            HubWrite::Pin(cluster, pin) => {
                if app.targets.get(&cluster).is_none_or(|target| target.spec.pin.turn != pin.turn) {
                    self.journal.note(self.now, format_args!("{name} starts revision {} on {cluster}", pin.revision));
                    self.starts.push(format!("{name} {cluster}"));
                }
                self.process.awake.insert((name, Some(cluster.clone())));
                let spec = TargetSpec {
                    rollout: name.into(),
                    cluster: cluster.clone(),
                    pin: *pin.clone(),
                    inventory: String::new(),
                };
                let target = app.targets.entry(cluster).or_insert_with(|| Arc::new(RolloutTarget::new("target", spec)));
                Arc::make_mut(target).spec.pin = *pin;
            }
            HubWrite::DropTarget(cluster) => drop(app.targets.remove(&cluster)),
            HubWrite::DropRevision(number) => drop(app.revisions.remove(&number)),
            HubWrite::Finalize => {
                app.is_gone = true;
                self.wake_rollouts();
            }
        }
        self.process.awake.insert((name, None));
    }
}

/// Lists a plan's writes in the planner's own order, to be made one by one.
struct Outbox<'a> {
    world: &'a mut World,
    name: &'static str,
    inputs: Option<Release>,
    writes: VecDeque<HubWrite>,
}

impl Outbox<'_> {
    fn add(&mut self, writes: impl IntoIterator<Item = HubWrite>) -> Result<(), Infallible> {
        self.writes.extend(writes);
        Ok(())
    }
}

/// These rollouts have no gates, labels, dry runs or pulls.
impl Executor for Outbox<'_> {
    type Error = Infallible;

    async fn store_revision(&mut self, head: RevisionHead) -> Result<(), Infallible> {
        self.add([HubWrite::Revision(head.into(), self.inputs.clone().unwrap())])
    }

    fn remember(&mut self, settling: Settling) {
        self.world.process.settling.insert(self.name, settling);
    }

    async fn record_decision(&mut self, status: RolloutStatus) -> Result<(), Infallible> {
        self.add([HubWrite::Status(status.into())])
    }

    fn query_gates(&mut self, _: Vec<GateQuery>) {}

    fn sweep_gates(&mut self, _: Vec<rollout::GateSweep>) {}

    fn run_pre_cache_tasks(&mut self, _: Vec<PreCacheTask>) {}

    async fn set_approvals(&mut self, statuses: Vec<(String, ApprovalStatus)>) -> Result<(), Infallible> {
        self.add(statuses.into_iter().map(|(name, status)| HubWrite::Approval(name, status)))
    }

    async fn label_clusters(&mut self, _: Vec<(String, LabelChange)>) -> Result<(), Infallible> {
        Ok(())
    }

    async fn set_pins(&mut self, mut pins: Vec<(String, Pin)>) -> Result<(), Infallible> {
        self.world.random.shuffle(&mut pins);
        self.add(
            pins.into_iter().map(|(cluster, pin)| HubWrite::Pin(cluster, pin.into())).chain([HubWrite::PinsWritten]),
        )
    }

    fn publish(&mut self, _: Vec<Event>) {}

    fn start_dry_runs(&mut self, _: DryRuns) {}

    async fn protect_targets(&mut self, _: Vec<String>) -> Result<(), Infallible> {
        Ok(())
    }

    async fn set_status(&mut self, status: RolloutStatus) -> Result<(), Infallible> {
        self.add([HubWrite::Status(status.into())])
    }

    async fn drop_targets(&mut self, clusters: Vec<String>) -> Result<(), Infallible> {
        self.add(clusters.into_iter().map(HubWrite::DropTarget))
    }

    async fn drop_revisions(&mut self, numbers: Vec<u64>) -> Result<(), Infallible> {
        self.add(numbers.into_iter().map(HubWrite::DropRevision))
    }

    async fn remove_finalizer(&mut self) -> Result<(), Infallible> {
        self.add([HubWrite::Finalize])
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.world.process.timers.insert((self.name, None), time);
    }
}
