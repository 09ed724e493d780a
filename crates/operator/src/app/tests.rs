//! What the controllers do when a call fails, with stand-ins for the hub and the member. Each pass is made by the test, so
//! that a failure comes at an exact point.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tranche_api::{Failure, Phase, Reason, State, TargetStatus};
use tranche_delivery::CallError;

use super::wiring::{SharedParts, Wiring};
use crate::{
    controllers::{
        rollout::state::RolloutController,
        target::{report::Reporter, work::Worker},
    },
    hub::{
        error::{HubError, HubErrorKind},
        fake::FakeHub,
    },
    member::{fake::FakeMember, registry::MemberLink},
    runtime::{key::Key, reconcile::Reconciler, wake::Waker},
};

/// The rollout `web`, of two ConfigMaps to the cluster `edge`.
struct OneCluster {
    server: FakeHub,
    member: FakeMember,
    wiring: Wiring,
    rollout: RolloutController,
}

fn key(name: &str) -> Key {
    Key { namespace: "fleet".into(), name: name.into() }
}

impl OneCluster {
    async fn new(mut spec: Value) -> Self {
        let (server, config_map) =
            (FakeHub::new(), |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}));
        (spec["clusters"], spec["policies"], spec["strategy"]) =
            (json!(["edge"]), json!(["web"]), json!({"preflight": false, "settle": "0s"}));
        server.add(&server.hub.clusters, "edge", json!({"kubeconfigSecretRef": {"name": "edge"}})).await;
        server.add(&server.hub.policies, "web", json!({"manifests": [config_map("a"), config_map("b")]})).await;
        server.add(&server.hub.rollouts, "web", spec).await;
        let shared = SharedParts {
            metrics: server.metrics.clone(),
            sending: TaskTracker::new(),
            endpoints: Arc::default(),
            allow_exec: Vec::new(),
            allow_notify: Default::default(),
            fetcher: Default::default(),
            helm: Arc::new(crate::rendering::helm_runs::HelmPool::new(Default::default())),
            agents: Arc::new(crate::agents::registry::Agents::new(None)),
            token_endpoints: Vec::new(),
        };
        let wiring = Wiring::new(&server.hub, &shared);
        let rollout = RolloutController::new(wiring.rollout.clone(), key("web"));
        Self { server, member: FakeMember::default(), wiring, rollout }
    }

    /// One whose cluster has been given its pin.
    async fn pinned(spec: Value) -> Self {
        let mut fleet = Self::new(spec).await;
        fleet.rollout_passes().await.unwrap();
        fleet
    }

    /// Makes passes until the next is not due at once, or one fails.
    async fn rollout_passes(&mut self) -> Result<(), HubError> {
        loop {
            match self.rollout.reconcile().await {
                Ok(due) if due.is_some_and(|due| due <= Instant::now()) => {}
                Ok(_) => return Ok(()),
                Err(error) => {
                    self.rollout.failed(&error).await;
                    return Err(error);
                }
            }
        }
    }

    /// Starts a target controller, and has it make one pass. Returns the status that it has come to.
    async fn target_pass(&self, down: Option<Failure>) -> Result<TargetStatus, HubError> {
        let (deps, key, waker) = (&self.wiring.target, key("web.edge"), Waker::default());
        let reporter = Reporter::new(deps, &key, &deps.hub.targets.peek(&key).unwrap());
        let mut worker = Worker::new(deps, &key, &waker, &reporter);
        if down.is_none() {
            worker.member = Some(Box::new(self.member.clone()));
        }
        worker.take_steps(&MemberLink::default(), None, down).await?;
        Ok(reporter.status.lock().clone())
    }

    fn calls(&self) -> Vec<String> {
        self.member.0.lock().calls.clone()
    }

    fn phase(&self) -> Option<Phase> {
        self.server.hub.rollouts.peek(&key("web"))?.status.as_ref()?.phase
    }

    /// The messages of the Events with this reason, once all have been sent.
    async fn events(&self, reason: &str) -> Vec<Value> {
        let sending = &self.wiring.rollout.events.sending;
        sending.close();
        sending.wait().await;
        let events = self.server.objects("/events/").into_iter().filter(|event| event["reason"] == reason);
        events.map(|event| event["message"].clone()).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_that_goes_well_writes_each_object_once() {
    let mut fleet = OneCluster::pinned(json!({})).await;
    assert_eq!(fleet.target_pass(None).await.unwrap().state, Some(State::Compliant));
    fleet.rollout_passes().await.unwrap();
    assert_eq!((fleet.phase(), fleet.calls()), (Some(Phase::Succeeded), vec!["apply a".into(), "apply b".into()]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revision_that_the_hub_refuses_pins_nothing_and_is_said_once() {
    let mut fleet = OneCluster::new(json!({})).await;
    fleet.server.refuse("POST secrets", 403);
    for _ in 0..2 {
        assert_eq!(fleet.rollout_passes().await.unwrap_err().kind, HubErrorKind::Refused);
    }
    assert_eq!(fleet.events("HubRefused").await, ["cannot create Secret fleet/tranche.web.r1: status 403"]);
    assert_eq!(fleet.server.writes("POST rollouttargets"), 0);
    fleet.server.recover();
    fleet.rollout_passes().await.unwrap();
    assert_eq!(fleet.server.writes("POST rollouttargets"), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_race_is_no_event_and_no_error_in_the_metrics() {
    let mut fleet = OneCluster::new(json!({})).await;
    let errors = |fleet: &OneCluster, count| {
        let line = format!("tranche_reconcile_errors_total{{controller=\"rollout\"}} {count}\n");
        fleet.server.metrics.render().unwrap().contains(&line)
    };
    fleet.server.refuse("PATCH clustergrouprollouts", 409);
    assert_eq!(fleet.rollout_passes().await.unwrap_err().kind, HubErrorKind::Conflict);
    assert!(fleet.events("HubRefused").await.is_empty() && errors(&fleet, 0));
    fleet.server.refuse("PATCH clustergrouprollouts", 500);
    assert_eq!(fleet.rollout_passes().await.unwrap_err().kind, HubErrorKind::Transient);
    assert!(errors(&fleet, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_whose_answer_is_lost_is_read_back_and_not_written_again() {
    let mut fleet = OneCluster::new(json!({})).await;
    fleet.server.lose_answers("POST rollouttargets");
    assert_eq!(fleet.rollout_passes().await.unwrap_err().kind, HubErrorKind::Transient);
    fleet.server.refuse("GET rollouttargets", 503);
    assert!(fleet.rollout_passes().await.unwrap_err().to_string().starts_with("cannot read RolloutTarget"));
    fleet.server.recover();
    fleet.rollout_passes().await.unwrap();
    assert_eq!((fleet.server.writes("POST rollouttargets"), fleet.phase()), (1, Some(Phase::Progressing)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_cannot_be_given_its_start_label_does_not_start() {
    let mut fleet = OneCluster::new(json!({"clusterLabels": {"onStart": {"add": {"busy": "true"}}}})).await;
    fleet.server.refuse("PATCH fleetclusters", 422);
    assert_eq!(fleet.rollout_passes().await.unwrap_err().kind, HubErrorKind::Invalid);
    assert_eq!(fleet.server.writes("POST rollouttargets"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_written_to_a_member_until_the_hub_has_recorded_it() {
    let fleet = OneCluster::pinned(json!({})).await;
    fleet.server.refuse("PATCH rollouttargets", 500);
    assert!(fleet.target_pass(None).await.is_err() && fleet.calls().is_empty());
    fleet.server.recover();
    assert_eq!(fleet.target_pass(None).await.unwrap().state, Some(State::Compliant));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_that_the_hub_did_not_take_is_reported_later_without_another_write() {
    let fleet = OneCluster::pinned(json!({})).await;
    fleet.server.refuse("PATCH rollouttargets/web.edge/status", 500);
    assert!(fleet.target_pass(None).await.is_err());
    fleet.server.recover();
    fleet.target_pass(None).await.unwrap();
    assert_eq!(fleet.server.hub.targets.peek(&key("web.edge")).unwrap().state(), State::Compliant);
    assert_eq!(fleet.calls(), ["apply a", "apply b"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_permanent_refusal_fails_the_cluster_and_a_transient_one_does_not() {
    for (refusal, state) in [
        (Failure::permanent(Reason::Rejected, "no"), State::Failed),
        (Failure::transient(Reason::Rejected, "no"), State::InProgress),
    ] {
        let fleet = OneCluster::pinned(json!({})).await;
        fleet.member.0.lock().errors = vec![CallError::from(refusal); 100].into();
        let status = fleet.target_pass(None).await.unwrap();
        assert_eq!((status.state, status.message.as_deref()), (Some(state), Some("ConfigMap default/a: no")));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_changed_under_a_write_is_written_again() {
    let fleet = OneCluster::pinned(json!({})).await;
    fleet.member.0.lock().errors.push_back(CallError::Changed);
    assert_eq!(fleet.target_pass(None).await.unwrap().state, Some(State::Compliant));
    assert_eq!(fleet.calls(), ["apply a", "apply a", "apply b"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_is_down_is_waited_for() {
    let fleet = OneCluster::pinned(json!({})).await;
    let status = fleet.target_pass(Some(Failure::transient(Reason::Unreachable, "no route"))).await.unwrap();
    assert_eq!((status.state, status.reason), (Some(State::InProgress), Some(Reason::Unreachable)));
    assert_eq!(fleet.server.writes("PATCH rollouttargets"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_the_hub_does_not_take_leaves_the_member_alone() {
    for (code, state) in [(403, State::Failed), (500, State::InProgress)] {
        let fleet = OneCluster::pinned(json!({"backup": {}})).await;
        fleet.server.refuse("POST secrets", code);
        let status = fleet.target_pass(None).await.unwrap();
        assert_eq!((status.state, status.reason, fleet.calls()), (Some(state), Some(Reason::BackupFailed), Vec::new()));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revision_that_cannot_be_fetched_is_not_taken_for_lost() {
    let mut fleet = OneCluster::pinned(json!({})).await;
    // Nothing then holds the revision in memory.
    fleet.rollout = RolloutController::new(fleet.wiring.rollout.clone(), key("web"));
    fleet.server.refuse("GET secrets", 503);
    assert_eq!(fleet.target_pass(None).await.unwrap_err().kind, HubErrorKind::Transient);
    fleet.server.refuse("GET secrets", 404);
    let status = fleet.target_pass(None).await.unwrap();
    assert_eq!(
        (status.state, status.reason, fleet.calls()),
        (Some(State::Failed), Some(Reason::RenderFailed), Vec::new())
    );
}
