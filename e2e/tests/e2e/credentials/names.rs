//! A kubeconfig's Secret that the operator cannot get from the hub.

use http::Method;
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Operator, Scenario, binary, eventually, manifests::*};

use super::{
    gateway::{Gateway, refusal},
    kubeconfig_with, wait_for_cluster, write_file,
};

const CRD: &str = "crd/fleetclusters.tranche.dev";
const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";

/// The hub takes any FleetCluster spec until this is dropped. A scenario has its hub to itself.
struct Loosened<'a>(&'a Cluster, Value);

impl<'a> Loosened<'a> {
    fn new(hub: &'a Cluster) -> Self {
        let crd: Value = serde_json::from_str(&hub.kubectl(&format!("get {CRD} -o json"))).unwrap();
        let loosened = Self(hub, crd.pointer(SPEC).unwrap().clone());
        loosened.set_schema(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
        loosened
    }

    fn set_schema(&self, schema: &Value) {
        let patch = json!([{"op": "replace", "path": SPEC, "value": schema}]).to_string();
        self.0.kubectl_with(&["patch", CRD, "--type=json", "-p", &patch], "").ok();
    }
}

impl Drop for Loosened<'_> {
    fn drop(&mut self) {
        self.set_schema(&self.1);
    }
}

/// A rollout that has succeeded on `spoke1` and `spoke2`, and whose next revision goes to `spoke2` alone.
fn begin(name: &'static str) -> Scenario {
    let fleet = Scenario::dialled(name, 6);
    let spec = json!({"strategy": {"maxUnreachable": 1}});
    fleet.hub.apply(&[policy(&fleet, "1"), with_spec(rollout_to("web", &["spoke1", "spoke2"]), spec)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.operator.process.kill().unwrap();
    fleet
}

fn policy(fleet: &Scenario, value: &str) -> Value {
    fleet.policy("web", &[namespace(fleet.name), config_map("web", value)])
}

#[track_caller]
fn goes_on_without_spoke1(fleet: &Scenario) {
    fleet.hub.apply(&[policy(fleet, "2")]);
    assert_eq!(
        crate::each(
            &fleet.wait_for_status("web", |status| status["revision"] == 2 && status["phase"] == "Succeeded"),
            "state"
        ),
        ["skipped", "compliant"]
    );
}

#[test]
fn a_stored_name_that_no_secret_can_have_is_said_and_wedges_no_rollout() {
    let mut fleet = begin("stored-name");
    let refer_to = |hub: &Cluster, name: &str| {
        eventually(|| {
            hub.try_call("MERGE", "fleetclusters/spoke1", &json!({"spec": {"kubeconfigSecretRef": {"name": name}}}))
        })
    };
    let loosened = Loosened::new(&fleet.hub);
    refer_to(&fleet.hub, "stored-name/spoke1");
    drop(loosened);

    fleet.restart_operator(&[]);
    assert_eq!(
        wait_for_cluster(&fleet, "spoke1", r#""stored-name/spoke1", which no Secret can be named"#),
        "SecretNotFound"
    );
    goes_on_without_spoke1(&fleet);
    refer_to(&fleet.hub, "spoke1");
    fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 2);
}

#[test]
fn a_secret_that_the_hub_keeps_refusing_to_give_is_said_and_wedges_no_rollout() {
    let fleet = begin("unreadable-secret");
    // It stands in for a hub that cannot decrypt one Secret.
    let hub = Gateway::intercepting(&fleet.hub, |request| {
        (request.method == Method::GET && request.uri.path().ends_with("/secrets/spoke1")).then(|| refusal(500))
    });
    let kubeconfig = write_file(&fleet, "hub", kubeconfig_with(&fleet.hub, hub.cluster.clone(), json!({})).to_string());
    let _operator = Operator::start_as(fleet.hub.sandbox, (binary(), &kubeconfig), fleet.name, &[]);
    assert_eq!(wait_for_cluster(&fleet, "spoke1", "cannot read Secret unreadable-secret/spoke1"), "Unreachable");
    goes_on_without_spoke1(&fleet);
}
