//! Two replicas and one Lease.

use std::{process::Command, time::Duration};

use serde_json::{Value, json};
use tranche_e2e::{Operator, Scenario, Witness, manifests::*, within};

use crate::each;

const LEASE: &str = "--lease=tranche-system/tranche";

fn leads(operator: &Operator) -> Result<(), String> {
    operator.get("/metrics")?.contains("\ntranche_leader 1\n").then_some(()).ok_or("it stands by".into())
}

fn standby(fleet: &Scenario) -> Operator {
    let standby = Operator::start(fleet.hub.sandbox, fleet.name, &[LEASE]);
    assert!(leads(&standby).is_err() && !standby.get("/metrics").unwrap().contains("tranche_rollout_"));
    standby
}

fn signal(operator: &Operator, name: &str) {
    let sent = Command::new("sh").args(["-c", "kill -$0 $1", name, &operator.process.id().to_string()]).status();
    assert!(sent.unwrap().success());
}

fn states(status: &Value) -> String {
    each(status, "state").iter().map(|state| &state[..1]).collect()
}

#[test]
fn a_standby_takes_over_in_mid_batch_and_a_leader_that_wakes_writes_nothing() {
    let mut fleet = Scenario::dialled("leader", 6);
    fleet.restart_operator(&[LEASE]);
    let (second, witness) = (standby(&fleet), Witness::begin(&fleet));
    [2, 4].into_iter().for_each(|number| fleet.cordon(number));
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 2}}))]);
    fleet.wait_for_status("web", |status| status["clusters"].is_array() && states(status) == "cinnnn");

    // When it wakes, its watches tell it of a finished batch and of an edit to repair.
    signal(&fleet.operator, "STOP");
    fleet.spoke(2).kubectl("uncordon node");
    within(Duration::from_secs(20), || fleet.spoke(3).has("deployments/web").then_some(()).ok_or("no takeover".into()));
    fleet.wait_for_status("web", |status| states(status) == "cccinn");
    fleet.hub.wait_for("events?fieldSelector=reason=BatchStarted", |list| list["items"][1].is_object());
    signal(&second, "STOP");
    fleet.spoke(1).kubectl("set image deployment/web web=registry.example.com/web:edited");
    let writes = || {
        let on_the_hub = fleet.hub.operator_writes().into_iter().filter(|write| write.resource != "leases");
        (on_the_hub.count(), fleet.member_writes())
    };
    let before = writes();
    signal(&fleet.operator, "CONT");
    assert_eq!(fleet.operator.process.wait().unwrap().code(), Some(1));
    assert_eq!(writes(), before);
    assert!(fleet.operator.log().contains("error: the Lease is lost"));
    signal(&second, "CONT");

    let third = standby(&fleet);
    second.process.terminate().unwrap();
    assert_eq!(second.process.wait().unwrap().code(), Some(0));
    within(Duration::from_secs(2), || leads(&third));
    fleet.heal_members();
    assert_eq!(each(&fleet.wait_for("web", 1, "Succeeded"), "batch"), ["1", "1", "2", "2", "3", "3"]);
    fleet.spoke(1).wait_for("deployments/web", |_| fleet.tags() == ["1"; 6]);
    let (_, mut order) = witness.verdict(6);
    order.chunks_mut(2).for_each(<[usize]>::sort);
    assert_eq!(order, [1, 2, 3, 4, 5, 6]);
    third.process.terminate().unwrap();
    third.process.wait().unwrap();
}
