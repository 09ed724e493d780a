//! Rollbacks and retries.

mod arriving;
mod holding;

use serde_json::json;
use tranche_e2e::{Scenario, Witness, manifests::*};

use crate::{each, message, says};

fn wait_for_phase(fleet: &Scenario, phase: &str) -> serde_json::Value {
    fleet.wait_for_status("web", |status| status["phase"] == phase)
}

#[test]
fn a_canary_that_crashes_during_its_soak_is_rolled_back_and_no_other_cluster_is_touched() {
    let fleet = Scenario::begin("soak-crash");
    let strategy = json!({"canaries": ["spoke1"], "maxConcurrency": 5, "onFailure": "Rollback"});
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": strategy}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = fleet.member_writes();
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"soak": "1h"}}}));
    fleet.hub.apply(&[fleet.web("2")]);
    says(message(&fleet.wait_for("web", 2, "Soaking")), "soaking spoke1 until 20");

    fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash=true");
    let status = wait_for_phase(&fleet, "RolledBack");
    assert_eq!((fleet.tags(), fleet.writes_since(&before)), (vec!["1".to_owned(); 6], vec![2, 0, 0, 0, 0, 0]));
    assert_eq!((&status["revision"], &status["stableRevision"]), (&json!(2), &json!(1)));
    assert_eq!(
        (each(&status, "revision"), each(&status, "readiness")),
        (vec!["1".to_owned(); 6], vec!["Ready".to_owned(); 6])
    );
    says(
        message(&status),
        "Rolled back from revision 2 to 1: the canary spoke1 failed. spoke1: Deployment soak-crash/web",
    );
    let conditions = status["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .take(2)
        .map(|it| format!("{} {} {}", it["type"], it["status"], it["reason"]));
    assert_eq!(
        conditions.collect::<Vec<_>>(),
        [r#""Ready" "False" "CanaryFailed""#, r#""Stalled" "True" "CanaryFailed""#]
    );
    assert_eq!(fleet.tranche("status web --watch").code, Some(1));
    fleet.hub.wait_for("fleetpolicies/web", |policy| policy["status"]["conditions"][0]["status"] == "False");

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"soak": "1s"}}}));
    assert!(fleet.tranche("retry web").ok().starts_with("Revision 2 is tried again."));
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(fleet.tags(), ["2"; 6]);
}

#[test]
fn a_rollback_survives_kill_9_and_leaves_a_policy_that_says_never() {
    let mut fleet = Scenario::begin("back-kill");
    let schema =
        |version| with_spec(fleet.policy("schema", &[config_map("schema", version)]), json!({"rollback": "Never"}));
    let (first, second) = (schema("1"), schema("2"));
    let spec = json!({"policies": ["web", "schema"], "strategy": {"maxConcurrency": 2, "settle": "500ms"}});
    fleet.hub.apply(&[fleet.web("1"), first, rollout("web", spec)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.tranche("rollback web").fails(1, "no revision before 1");
    fleet.hub.apply(&[fleet.web("2"), second]);
    let revision = fleet.wait_for_status("web", |it| {
        it["phase"] == "Succeeded" && it["revision"] != 1 && it["inputs"][1]["generation"] == 2
    });
    fleet.tranche("rollback web --to 7").fails(1, "there is no revision 7");

    let witness = Witness::begin(&fleet);
    fleet.cordon(3);
    fleet.tranche("rollback web --to 1").ok();
    fleet.restart_operator(&[]);
    fleet.spoke(3).wait_for("deployments/web", |web| web.to_string().contains("web:1"));
    let conditions = wait_for_phase(&fleet, "RollingBack")["conditions"].take();
    assert_eq!((&conditions[0]["status"], &conditions[1]["type"]), (&json!("False"), &json!("Reconciling")));
    fleet.restart_operator(&[]);
    fleet.heal_members();
    let status = wait_for_phase(&fleet, "RolledBack");
    assert_eq!((fleet.tags(), &status["revision"]), (vec!["1".to_owned(); 6], &revision["revision"]));
    assert!(witness.verdict(6).0 <= 2);
    assert!(fleet.members.iter().all(|member| member.get("configmaps/schema")["data"]["value"] == "2"));
    says(message(&status), "Left as it was, by rollback: Never: schema");
}

#[test]
fn a_rollback_restores_the_secret_variables_that_were_pinned() {
    let fleet = Scenario::with_members("back-secret", 1);
    let cluster_values = |password: &str| secret("site", json!({"password": password}));
    fleet.hub.patch("fcl/spoke1", json!({"spec": {"variablesFrom": [{"secretRef": {"name": "site"}}]}}));
    let login = secret("login", json!({"password": "$(cluster.variables.password)"}));
    fleet.hub.apply(&[
        cluster_values("old"),
        fleet.policy("web", &[namespace(fleet.name), login]),
        rollout_to("web", &["spoke1"]),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[cluster_values("new")]);
    fleet.wait_for("web", 2, "Succeeded");
    fleet.hub.kubectl(r#"annotate cgr web tranche.dev/request={"id":"a","action":"Rollback","revision":2}"#);
    assert_eq!(wait_for_phase(&fleet, "RolledBack")["lastHandledRequest"], "a");
    assert_eq!(fleet.spoke(1).get("secrets/login")["data"]["password"], "b2xk");
}
