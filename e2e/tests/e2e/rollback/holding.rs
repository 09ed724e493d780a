//! A rollback holds while labels and variables change, goes only where it may, and says first what it will do.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tranche_e2e::{Scenario, binary, manifests::*};

use crate::{condition, message, says};

/// Two clusters that each have a token, at revision 1.
fn begin(name: &'static str, strategy: Value) -> Scenario {
    let fleet = Scenario::begin(name);
    for cluster_values in ["spoke1", "spoke2"] {
        rotate(&fleet, cluster_values, "old");
        let spec = json!({"variables": {"tag": "1"}, "variablesFrom": [{"secretRef": {"name": format!("{cluster_values}-token")}}]});
        fleet.hub.patch(
            &format!("fcl/{cluster_values}"),
            json!({"metadata": {"labels": {"site": cluster_values}}, "spec": spec}),
        );
    }
    let strategy = with(json!({"maxConcurrency": 1, "batchTimeout": "20s", "soak": "0s"}), strategy);
    fleet.hub.apply(&[
        policy(&fleet, "1", &[]),
        with_spec(rollout_to("web", &["spoke1", "spoke2"]), json!({"strategy": strategy})),
    ]);
    fleet
}

fn policy(fleet: &Scenario, tag: &str, more: &[Value]) -> Value {
    let token = secret("token", json!({"value": "$(cluster.variables.token)"}));
    let negative = json!({"spec": {"replicas": if tag == "bad" { -1 } else { 1 }}});
    let objects = [namespace(fleet.name), token, with(deployment("web", tag), negative)];
    fleet.policy("web", &[&objects, more].concat())
}

fn rotate(fleet: &Scenario, cluster_values: &str, token: &str) {
    fleet.hub.apply(&[secret(&format!("{cluster_values}-token"), json!({"token": token}))]);
}

/// In base64.
fn tokens(fleet: &Scenario) -> [Value; 2] {
    [1, 2].map(|number| fleet.spoke(number).get("secrets/token")["data"]["value"].take())
}

fn wait_until_held(fleet: &Scenario, revision: u64) -> Value {
    fleet.wait_for_status("web", |it| {
        it["phase"] == "RolledBack"
            && it["revision"] == revision
            && condition(it, "RollbackComplete")["status"] == "True"
    })
}

#[test]
fn a_token_that_is_rotated_after_a_rollback_goes_out_alone() {
    let fleet = begin("hold-after", json!({}));
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[policy(&fleet, "2", &[])]);
    fleet.wait_for("web", 2, "Succeeded");
    assert!(fleet.tranche("rollback web --wait").ok().ends_with("Every cluster has gone back.\n"));
    assert_eq!(wait_until_held(&fleet, 2)["revisions"], json!([{"revision": 1, "clusters": 2}]));
    assert!(fleet.tranche("status web").ok().contains("Running: 2 on revision 1."));

    let before = fleet.member_writes();
    rotate(&fleet, "spoke2", "new");
    let status = wait_until_held(&fleet, 3);
    assert_eq!((tokens(&fleet), fleet.writes_since(&before)), ([json!("b2xk"), json!("bmV3")], vec![0, 1, 0, 0, 0, 0]));
    assert_eq!(fleet.tags()[..2], ["1"; 2]);
    says(&status["history"][0]["cause"], "spoke2 changed, while revision 2 stays rolled back");
    assert_eq!(fleet.tranche("status web --watch").code, Some(1));
    let planned = fleet.tranche_with("plan -f -", &[policy(&fleet, "2", &[])]).ok();
    assert!(planned.contains("stays rolled back") && planned.contains("No cluster would change"), "{planned}");

    fleet.tranche("retry web").ok();
    fleet.wait_for("web", 4, "Succeeded");
    assert_eq!((&fleet.tags()[1], &tokens(&fleet)[1]), (&"2".to_owned(), &json!("bmV3")));
}

#[test]
fn a_token_that_is_rotated_before_a_rollback_still_arrives() {
    let fleet = begin("hold-before", json!({}));
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[policy(&fleet, "bad", &[])]);
    fleet.wait_for("web", 2, "TooManyFailures");
    rotate(&fleet, "spoke2", "new");
    fleet.tranche("rollback web").ok();
    wait_until_held(&fleet, 3);
    assert_eq!(tokens(&fleet), ["b2xk", "bmV3"]);
}

#[test]
fn a_secret_variable_that_was_rolled_back_does_not_come_with_another_variable() {
    let mut fleet = begin("hold-variable", json!({}));
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[policy(&fleet, "$(cluster.variables.tag)", &[])]);
    fleet.wait_for("web", 2, "Succeeded");
    rotate(&fleet, "spoke1", "wrong");
    fleet.wait_for("web", 3, "Succeeded");
    let shown = fleet.tranche("rollback web --wait").ok();
    assert!(shown.contains("older ones:\n  Secret hold-variable/token (spoke1)\n  variable token (spoke1)"), "{shown}");
    assert!(!shown.contains("wrong"));

    fleet.restart_operator(&[]);
    fleet.hub.patch("fcl/spoke1", json!({"spec": {"variables": {"tag": "7"}}}));
    says(message(&wait_until_held(&fleet, 4)), "variables of spoke1 were rolled back too");
    assert_eq!((&*fleet.tags()[0], &tokens(&fleet)[0]), ("7", &json!("b2xk")));
    rotate(&fleet, "spoke1", "new");
    fleet.wait_for("web", 5, "Succeeded");
    assert_eq!(tokens(&fleet)[0], "bmV3");
}

#[test]
fn a_revision_that_nobody_approved_goes_out_only_by_force_and_then_waits_for_its_approval() {
    let stages =
        json!([{"name": "production", "clusterSelector": {"matchLabels": {"site": "spoke2"}}, "approval": "Required"}]);
    let fleet = begin("hold-force", json!({"canaries": ["spoke1"], "stages": stages}));
    for (revision, is_approved) in [(1, true), (2, false), (3, true)] {
        fleet.hub.apply(&[policy(&fleet, &revision.to_string(), &[])]);
        fleet.wait_for("web", revision, "WaitingForApproval");
        if is_approved {
            fleet.tranche("approve web").ok();
            fleet.wait_for("web", revision, "Succeeded");
        }
    }
    fleet.tranche("rollback web --to 2 --dry-run").fails(1, "revision 2 did not succeed");
    fleet.tranche("rollback web --to 2").fails(1, "revision 2 did not succeed");
    assert!(fleet.tranche("rollback web --to 2 --force").ok().contains("web:3 → registry.example.com/web:2"));
    let status = fleet.wait_for("web", 4, "WaitingForApproval");
    assert_eq!((&fleet.tags()[..2], &status["stableRevision"]), (&["2", "3"].map(String::from)[..], &json!(3)));
    fleet.tranche("approve web").ok();
    assert_eq!((&wait_until_held(&fleet, 4)["stableRevision"], &*fleet.tags()[1]), (&json!(4), "2"));
}

#[test]
fn it_says_what_goes_back_and_on_a_terminal_asks_before_a_deletion() {
    let fleet = begin("hold-ask", json!({"maxConcurrency": 2}));
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[policy(&fleet, "2", &[config_map("new", "")])]);
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(
        fleet.tranche("rollback web --dry-run").ok(),
        "From revision 2 to 1 on 2 clusters (spoke1, spoke2):
Versions:
  Deployment hold-ask/web: registry.example.com/web:2 → registry.example.com/web:1 (spoke1, spoke2)
Deleted, unless it was there before:
  ConfigMap hold-ask/new (spoke1, spoke2)
"
    );
    let on_a_terminal = |answer: &str| {
        let mut script = Command::new("script");
        script
            .args(["-qec", r#""$TRANCHE" -n hold-ask rollback web"#, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child =
            script.env("TRANCHE", binary()).env("KUBECONFIG", fleet.hub.plane.kubeconfig()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        writeln!(keyboard, "{answer}").unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    };
    assert!(on_a_terminal("n").contains("nothing was rolled back"));
    assert!(fleet.hub.get("clustergrouprollouts/web")["metadata"]["annotations"]["tranche.dev/request"].is_null());
    fleet.tranche("pause web").ok();
    assert!(on_a_terminal("y").contains("nothing moves until: tranche resume web"));
    fleet.tranche("resume web").ok();
    wait_until_held(&fleet, 2);
    assert!(!fleet.spoke(1).has("configmaps/new") && fleet.hub.kubectl("get cgr").contains("RUNNING"));
}

#[test]
fn a_message_goes_with_its_cause() {
    let fleet = begin("hold-stale", json!({"onFailure": "Rollback"}));
    fleet.wait_for("web", 1, "Succeeded");
    fleet.tranche("rollback web --to 9").fails(1, "there is no revision 9");
    fleet.hub.apply(&[policy(&fleet, "$(cluster.variables.release)", &[])]);
    says(message(&wait_until_held(&fleet, 2)), "release");
    assert!(!fleet.tranche("status web").ok().contains("revision 9"));
    for cluster_values in ["spoke1", "spoke2"] {
        fleet.hub.patch(&format!("fcl/{cluster_values}"), json!({"spec": {"variables": {"release": "2"}}}));
    }
    fleet.wait_for_status("web", |status| !format!("{}{}", message(status), status["failures"]).contains("release"));
    fleet.tranche("retry web").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "Succeeded");
    assert_eq!(fleet.tags()[..2], ["2"; 2]);
}
