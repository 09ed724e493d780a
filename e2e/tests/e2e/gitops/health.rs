//! Argo CD's health and actions, and kstatus's verdict, on the statuses of real runs.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use super::{argo::Argo, kstatus};
use crate::{message, says};

const ROLLOUT: &str = "clustergrouprollouts/web";
const POLICY: &str = "fleetpolicies/web";
const OVERRIDE: &str = "fleetoverrides/web";
const APPROVAL: &str = "rolloutapprovals/web";
const CLUSTER: &str = "fleetclusters/spare";
const TARGET: &str = "rollouttargets/web.spoke1";

/// Argo CD's word and kstatus's.
type Verdict = (&'static str, &'static str);
const WORKING: Verdict = ("Progressing", "InProgress");
const WAITING: Verdict = ("Suspended", "InProgress");
const WELL: Verdict = ("Healthy", "Current");
const ILL: Verdict = ("Degraded", "InProgress");
const STOPPED: Verdict = ("Degraded", "Failed");

struct Judges {
    fleet: Scenario,
    argo: Argo,
}

impl Judges {
    fn begin(name: &'static str) -> Self {
        let fleet = Scenario::begin(name);
        Self { argo: Argo::configured(&fleet.hub), fleet }
    }

    #[track_caller]
    fn judge(&self, object: &Value, verdict: Verdict) {
        assert_eq!((self.argo.health(object)["status"].as_str().unwrap(), kstatus::of(object)), verdict, "{object:#}");
    }

    /// Waits for a status that answers the spec and passes a check.
    #[track_caller]
    fn answered(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.fleet.hub.wait_for(what, |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"] && check(&it["status"])
        })
    }

    /// Waits for a reason, and judges the very object that had it.
    #[track_caller]
    fn with_reason(&self, what: &str, reason: &str, verdict: Verdict) {
        let object = self.answered(what, |status| status["conditions"][0]["reason"] == reason);
        self.judge(&object, verdict);
        assert_eq!(&self.argo.health(&object)["message"], message(&object["status"]));
    }

    /// The same for the rollout's phase, with the actions that it offers.
    #[track_caller]
    fn in_phase(&self, revision: u64, phase: &str, verdict: Verdict, offers: &[&str]) {
        let rollout = self.answered(ROLLOUT, |status| status["phase"] == phase && status["revision"] == revision);
        self.judge(&rollout, verdict);
        assert_eq!(self.argo.offers(&rollout), offers);
    }

    #[track_caller]
    fn target(&self, field: &str, value: &str, health: &str) {
        let target = self.answered(TARGET, |status| status[field] == value);
        assert_eq!(self.argo.health(&target)["status"], health, "{target:#}");
    }

    /// Runs an action on the hub, and returns its patch.
    #[track_caller]
    fn act(&self, action: &str) -> Value {
        let patch = self.argo.patch(action, &self.fleet.hub.get(ROLLOUT)).unwrap();
        self.fleet.hub.patch(ROLLOUT, patch.clone());
        patch
    }

    /// Runs an action that is a request and changes nothing else, and waits until the operator has accepted it.
    #[track_caller]
    fn request(&self, action: &str) {
        let patch = self.act(action);
        let text = patch["metadata"]["annotations"]["tranche.dev/request"].as_str().unwrap();
        assert_eq!(patch, annotated(json!({}), "tranche.dev/request", text));
        let id = serde_json::from_str::<Value>(text).unwrap()["id"].take();
        let status = self.fleet.wait_for_status("web", |status| status["lastHandledRequest"] == id);
        assert_eq!(status["lastRequestResult"]["accepted"], true, "{status:#}");
    }
}

#[test]
fn nothing_looks_finished_before_it_is_and_ill_health_shows() {
    let mut it = Judges::begin("health");
    let hub = it.fleet.hub.clone();
    let stages = json!([{"name": "production", "clusterSelector": {}, "approval": "Required"}]);
    let replicas = |count: Value| override_of("web", "Deployment", &["spoke1"], set("/spec/replicas", count));
    let approval = |name, digest| {
        resource("RolloutApproval", name, json!({"rollout": "web", "digest": digest, "stage": "production"}))
    };
    it.fleet.operator.process.kill().unwrap();
    hub.apply(&[
        it.fleet.web("1"),
        replicas(json!(1)),
        with_spec(rollout_to("web", &["spoke1"]), json!({"dependsOn": ["base"], "strategy": {"stages": stages}})),
        approval("web", json!("0123456789ab")),
        cluster("spare", json!({}), json!({"name": "missing"})),
    ]);
    for what in [ROLLOUT, POLICY, OVERRIDE, APPROVAL, CLUSTER] {
        let new = hub.get(what);
        it.judge(&new, WORKING);
        assert_eq!(it.argo.health(&with(new, json!({"status": null})))["status"], "Progressing");
    }
    assert_eq!(it.argo.offers(&with(hub.get(ROLLOUT), json!({"status": null}))), ["pause"]);
    says(&json!(it.argo.patch("retry", &hub.get(ROLLOUT)).unwrap_err().to_string()), "no revision yet");

    it.fleet.restart_operator(&[]);
    it.in_phase(1, "Pending", WORKING, &["pause"]);
    it.with_reason(CLUSTER, "SecretNotFound", ILL);
    it.with_reason(APPROVAL, "OtherDigest", WELL);
    hub.patch(ROLLOUT, json!({"spec": {"dependsOn": null}}));
    for what in [ROLLOUT, POLICY, OVERRIDE] {
        it.with_reason(what, "WaitingForApproval", WAITING);
    }
    hub.apply(&[approval("right", hub.get(ROLLOUT)["status"]["digest"].take())]);
    for what in [ROLLOUT, POLICY, OVERRIDE] {
        it.with_reason(what, "Succeeded", WELL);
    }
    it.with_reason("fleetclusters/spoke1", "Connected", WELL);
    it.target("readiness", "Ready", "Healthy");
    let unseen = with(hub.get(TARGET), json!({"status": null}));
    assert_eq!(it.argo.health(&unseen)["status"], "Progressing");

    it.fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash=true");
    it.with_reason(ROLLOUT, "NotReady", ILL);
    it.target("readiness", "NotReady", "Degraded");
    it.fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash-");
    it.with_reason(ROLLOUT, "Succeeded", WELL);

    it.fleet.operator.process.kill().unwrap();
    hub.apply(&[replicas(json!(-1))]);
    hub.patch(ROLLOUT, json!({"spec": {"strategy": {"stages": null}}}));
    for what in [ROLLOUT, OVERRIDE] {
        let stale = hub.get(what);
        assert_eq!(stale["status"]["conditions"][0]["status"], "True");
        it.judge(&stale, WORKING);
    }
    it.fleet.restart_operator(&[]);
    it.in_phase(2, "Halted", STOPPED, &["pause", "retry", "rollback"]);
    it.with_reason(OVERRIDE, "OverrideFailed", STOPPED);
    it.target("state", "failed", "Degraded");
}

#[test]
fn each_action_does_what_it_says() {
    let it = Judges::begin("actions");
    let (fleet, hub) = (&it.fleet, &it.fleet.hub);
    // An empty selector is what a trip through Lua could turn into a list.
    let stages = json!([{"name": "all", "clusterSelector": {}, "maxConcurrency": 1}]);
    let strategy = json!({"maxConcurrency": 1, "batchTimeout": "1h", "stages": stages});
    hub.apply(&[fleet.web("1"), with_spec(rollout_to("web", &["spoke1", "spoke2"]), json!({"strategy": strategy}))]);
    it.in_phase(1, "Succeeded", WELL, &["pause"]);

    assert_eq!(it.act("pause"), json!({"spec": {"suspend": true}}));
    fleet.cordon(1);
    hub.apply(&[fleet.web("2")]);
    it.in_phase(2, "Paused", WAITING, &["resume", "rollback"]);
    assert_eq!(fleet.tags()[..2], ["1", "1"]);
    assert_eq!(it.act("resume"), json!({"spec": {"suspend": false}}));
    it.in_phase(2, "Progressing", WORKING, &["pause", "rollback"]);
    it.with_reason(POLICY, "Progressing", WORKING);
    it.target("state", "inProgress", "Progressing");

    hub.patch(ROLLOUT, json!({"spec": {"strategy": {"timeout": "1s"}}}));
    it.in_phase(2, "TimedOut", STOPPED, &["pause", "retry", "rollback"]);
    it.with_reason(POLICY, "TimedOut", STOPPED);

    it.act("pause");
    it.request("rollback");
    it.in_phase(2, "RollingBack", ILL, &["resume", "retry"]);
    assert_eq!(fleet.tags()[..2], ["2", "1"]);
    fleet.heal_members();
    it.act("resume");
    it.in_phase(2, "RolledBack", STOPPED, &["pause", "retry"]);
    assert_eq!(fleet.tags()[..2], ["1", "1"]);

    hub.patch(ROLLOUT, json!({"spec": {"strategy": {"timeout": null}}}));
    it.request("retry");
    it.in_phase(2, "Succeeded", WELL, &["pause", "rollback"]);
    assert_eq!(fleet.tags()[..2], ["2", "2"]);
}
