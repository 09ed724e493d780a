//! An operator that dies, and members that hang or are down.

use std::time::Duration;

use serde_json::json;
use tranche_e2e::{Scenario, Witness, manifests::*, within};

use crate::{each, says};

#[test]
fn kill_9_in_mid_batch_changes_no_outcome() {
    let mut fleet = Scenario::begin("killed");
    let (witness, before) = (Witness::begin(&fleet), fleet.member_writes());
    fleet.cordon(3);
    fleet
        .hub
        .apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"canaries": ["spoke1"], "maxConcurrency": 2}}))]);
    fleet.spoke(3).wait_for("deployments/web", |found| !found.is_null());
    fleet.restart_operator(&[]);
    fleet.wait_for_status("web", |status| each(status, "state")[1..4] == ["compliant", "inProgress", "notApplied"]);

    // The batch ends while nobody is looking, and the next operator dies as soon as it has begun another.
    fleet.operator.process.kill().unwrap();
    fleet.heal_members();
    fleet.spoke(3).wait_for("deployments/web", |found| found["status"]["availableReplicas"] == 2);
    fleet.restart_operator(&[]);
    fleet.hub.wait_for("rollouttargets/web.spoke4", |found| !found.is_null());
    fleet.restart_operator(&[]);

    let status = fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(each(&status, "batch"), ["1", "2", "2", "3", "3", "4"]);
    let (most, mut order) = witness.verdict(6);
    order[1..].chunks_mut(2).for_each(<[usize]>::sort);
    assert_eq!((most, order), (2, vec![1, 2, 3, 4, 5, 6]));
    assert_eq!(fleet.member_writes()[0] - before[0], 2, "the canary's two objects were written again");
}

#[test]
fn a_hung_member_delays_no_other_and_is_unknown_within_a_minute() {
    let fleet = Scenario::begin("hung");
    let idle = fleet.policy("idle", &[namespace("hung-idle")]);
    fleet.hub.apply(&[idle, rollout_to("idle", &["spoke2"])]);
    fleet.wait_for("idle", 1, "Succeeded");

    fleet.spoke(2).plane.freeze().unwrap();
    let silent_since = std::time::Instant::now();
    let strategy = json!({"maxConcurrency": 6, "batchTimeout": "15s", "maxFailures": 1});
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": strategy}))]);
    let status = fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 5);
    assert_eq!(each(&status, "state")[1], "inProgress", "the others had to wait for the hung member");
    let status = fleet.wait_for("web", 1, "SucceededWithFailures");
    assert_eq!(
        (&status["failures"][0]["reason"], &status["clusters"][0]["state"]),
        (&json!("Unreachable"), &json!("timedOut"))
    );

    within(Duration::from_secs(60).saturating_sub(silent_since.elapsed()), || {
        let readiness = fleet.hub.get("clustergrouprollouts/idle")["status"]["readiness"].take();
        if readiness["state"] == "Unknown" { Ok(()) } else { Err(readiness.to_string()) }
    });
    fleet.hub.wait_for("fleetclusters/spoke2", |it| it["status"]["conditions"][0]["reason"] == "Unreachable");
    fleet.heal_members();
    fleet.wait_for("web", 1, "Succeeded");
    fleet.wait_for_status("idle", |status| status["readiness"]["state"] == "Ready");
}

#[test]
fn a_member_that_is_down_says_so_and_catches_up() {
    let fleet = Scenario::begin("down");
    fleet.stop(6);
    let plan = with(rollout_to("web", &["spoke6"]), json!({"spec": {"strategy": {"batchTimeout": "2s"}}}));
    fleet.hub.apply(&[fleet.web("1"), plan]);
    let status = fleet.wait_for("web", 1, "TooManyFailures");
    assert_eq!(
        (&status["failures"][0]["reason"], &status["readiness"]["state"]),
        (&json!("Unreachable"), &json!("Unknown"))
    );
    says(&status["failures"][0]["message"], "Connection refused");
    fleet.heal_members();
    fleet.wait_for("web", 1, "Succeeded");
}

#[test]
fn a_member_behind_a_proxy_that_speaks_only_http_1_is_served_too() {
    let fleet = Scenario::dialled("http1", 1);
    let (member, log) = (fleet.spoke(1), fleet.hub.sandbox.dir().join("proxy.log"));
    let mut proxy = std::process::Command::new(member.sandbox.programs().kubectl());
    proxy.env("KUBECONFIG", member.plane.kubeconfig()).args(["proxy", "--port=0", "--api-prefix=/edge/"]);
    proxy.stdout(std::fs::File::create(&log).unwrap());
    let _proxy = member.sandbox.spawn(proxy).unwrap();
    let address = tranche_e2e::eventually(|| {
        let text = std::fs::read_to_string(&log).unwrap();
        text.strip_suffix('\n').and_then(|line| line.rsplit(' ').next()).map(str::to_owned).ok_or(text.clone())
    });
    let kubeconfig = json!({"clusters": [{"name": "c", "cluster": {"server": format!("http://{address}/edge")}}],
        "users": [{"name": "u", "user": {}}], "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}]});
    fleet.hub.apply(&[secret("spoke1", json!({"kubeconfig": kubeconfig.to_string()}))]);
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    assert!(member.plane.writes().unwrap().iter().any(|it| it.user == "admin" && it.namespace == fleet.name));
}
