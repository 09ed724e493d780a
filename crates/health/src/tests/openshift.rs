//! Tests of the verdicts on OpenShift's kinds.

use serde_json::{Value, json};
use tranche_api::Update;

use super::said;
use crate::judge;

fn upgrade(asked: Value, history: Value, conditions: Value) -> String {
    let object = json!({"spec": {"desiredUpdate": asked}, "status": {"history": history, "conditions": conditions}});
    let update = judge("config.openshift.io", "ClusterVersion", &object).update.unwrap();
    let Update::Platform { upgrade: it, .. } = *update else { unreachable!() };
    format!("{}>{} {}|{}", it.from.unwrap_or_default(), it.to, it.percent, it.message)
}

#[test]
fn an_upgrade_reaches_100_only_when_the_wanted_release_is_completed() {
    let entry =
        |version: &str, state: &str| json!({"version": version, "image": format!("r@{version}"), "state": state});
    let says = |type_: &str, status: &str, text: &str| json!([{"type": type_, "status": status, "message": text}]);
    let (new, old) = (|| json!({"version": "4.2"}), entry("4.0", "Completed"));
    let before = |conditions| upgrade(new(), json!([old]), conditions);
    assert_eq!(before(says("Progressing", "False", "Cluster version is 4.0")), "4.0>4.2 0|it has not begun");
    assert_eq!(before(says("ReleaseAccepted", "False", "unsigned")), "4.0>4.2 0|unsigned");

    let history = |state| json!([entry("4.2", state), entry("4.1", "Partial"), old]);
    let during = |asked, text| upgrade(asked, history("Partial"), says("Progressing", "True", text));
    assert_eq!(during(new(), "5 of 8 done (62% complete), waiting"), "4.0>4.2 62|5 of 8 done (62% complete), waiting");
    assert_eq!(during(json!({"image": "r@4.2"}), "(100% complete)"), "4.0>4.2 99|(100% complete)");
    assert_eq!(during(new(), "é% complete"), "4.0>4.2 0|é% complete");
    assert_eq!(upgrade(new(), history("Completed"), says("Progressing", "False", "done")), "4.0>4.2 100|done");
}

#[test]
fn a_pool_is_settled_when_its_machines_have_its_configuration_or_it_is_paused() {
    let pool = |paused: bool, has: &str, [updated, unavailable]: [u32; 2], type_: &str| {
        let status = json!({"observedGeneration": 2, "configuration": {"name": has}, "machineCount": 3,
            "updatedMachineCount": updated, "unavailableMachineCount": unavailable,
            "conditions": [{"type": type_, "status": "True", "message": "node a is stuck"}]});
        let spec = json!({"paused": paused, "configuration": {"name": "new"}});
        said("machineconfiguration.openshift.io", "MachineConfigPool", spec, status)
    };
    assert_eq!(pool(false, "new", [3, 0], "Updated"), "Ready|");
    assert!(pool(false, "old", [3, 0], "Updated").starts_with("Ready moving|"));
    assert_eq!(pool(false, "old", [1, 1], "Updating"), "Degraded moving|1 of 3 machines are updated");
    assert_eq!(pool(false, "old", [0, 3], "Updating"), "NotReady moving|0 of 3 machines are updated");
    assert_eq!(pool(false, "old", [1, 1], "NodeDegraded"), "Degraded moving|node a is stuck");
    assert_eq!(pool(true, "old", [0, 0], "Other"), "Ready|");
}
