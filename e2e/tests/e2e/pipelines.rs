//! Waiting for an edit to be rolled out, as a pipeline does, while the operator is slow to see it.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::json;
use tranche_e2e::{Scenario, binary, manifests::*};

fn begin(name: &'static str) -> Scenario {
    let fleet = Scenario::begin(name);
    fleet.hub.patch("fcl/spoke1", json!({"spec": {"variables": {"site": "1"}}}));
    let policy = with_spec(
        fleet.policy("web", &[namespace(name)]),
        json!({"manifestsFrom": [{"configMapRef": {"name": "more"}}]}),
    );
    let selector = json!({"clusterSelector": {"matchLabels": {"du": null, "web": "true"}}});
    fleet.hub.apply(&[source("1"), policy, with_spec(rollout_to("web", &["spoke1"]), selector)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet
}

fn source(value: &str) -> serde_json::Value {
    config_map("more", &config_map("web", &format!("{value} $(cluster.variables.site)")).to_string())
}

#[test]
fn status_watch_waits_for_the_present_inputs_of_every_kind() {
    let mut fleet = begin("watching");
    type Edit = fn(&Scenario);
    let edits: [(Edit, &str); 8] = [
        (|fleet| fleet.hub.apply(&[source("2")]), "Revision 2 is on 1 of 1"),
        (
            |fleet| fleet.hub.patch("fcl/spoke1", json!({"spec": {"variables": {"site": "2"}}})),
            "Revision 3 is on 1 of 1",
        ),
        (|fleet| fleet.hub.patch("fpol/web", json!({"spec": {"existing": "Adopt"}})), "Revision 4 is on 1 of 1"),
        (
            |fleet| {
                fleet.hub.patch(
                    "fcl/spoke2",
                    json!({"metadata": {"labels": {"web": "true"}}, "spec": {"variables": {"site": "2"}}}),
                )
            },
            "Revision 4 is on 2 of 2",
        ),
        (|fleet| drop(fleet.hub.kubectl("label fcl/spoke2 web-")), "Revision 4 is on 1 of 1"),
        (|fleet| drop(fleet.hub.kubectl("delete configmap/more")), "ConfigMap more is not found"),
        (|fleet| fleet.hub.apply(&[source("3")]), "Revision 5 is on 1 of 1"),
        (|fleet| drop(fleet.hub.kubectl("delete fpol/web")), "FleetPolicy web is not found"),
    ];
    for (edit, outcome) in edits {
        fleet.operator.process.kill().unwrap();
        edit(&fleet);
        let mut watch = Command::new(binary());
        watch.env("KUBECONFIG", fleet.hub.plane.kubeconfig()).args(["status", "web", "--watch", "-n", fleet.name]);
        let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut remarks = BufReader::new(watch.stderr.take().unwrap()).lines();
        let remark = remarks.next().map(Result::unwrap).unwrap_or_default();
        assert!(remark.contains("Waiting for the operator to see the latest change"), "before {outcome:?}: {remark}");
        fleet.restart_operator(&[]);
        let ended = watch.wait_with_output().unwrap();
        let lines = String::from_utf8(ended.stdout).unwrap();
        let results: Vec<_> =
            lines.lines().filter(|line| line.contains(" Succeeded") || line.contains(" Halted")).collect();
        assert!(matches!(results[..], [only] if only.contains(outcome)), "{lines}");
        assert_eq!(ended.status.success(), outcome.starts_with("Revision"));
    }
}

/// The recipe in docs/getting-started.md.
#[test]
fn kubectl_waits_for_an_edit_through_the_policys_condition() {
    let mut fleet = begin("waiting");
    let wait = |fleet: &Scenario, timeout: &str| {
        let timeout = format!("--timeout={timeout}");
        fleet.hub.kubectl_with(&["wait", "--for=condition=Ready", "fleetpolicy/web", "cgr/web", &timeout], "")
    };
    wait(&fleet, "90s").ok();
    fleet.operator.process.kill().unwrap();
    fleet.hub.patch("fpol/web", json!({"spec": {"manifests": [namespace(fleet.name), deployment("web", "2")]}}));
    wait(&fleet, "1s").fails(1, "timed out waiting for the condition on fleetpolicies/web");
    fleet.restart_operator(&[]);
    wait(&fleet, "90s").ok();
    assert_eq!(fleet.spoke(1).get("deployments/web")["status"]["availableReplicas"], 2);
}
