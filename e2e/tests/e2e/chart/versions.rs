//! The chart installs, and a rollout completes, on each supported version of Kubernetes and Helm.

use serde_json::json;
use tranche_e2e::{CHART, Cluster, Operator, SmallFleet, manifests::*};
use tranche_sandbox::{Helm, Kubernetes, Versions};

use super::file;

/// Installs the chart, and returns the hub as seen from the release's namespace.
pub(super) fn install(fleet: &SmallFleet, helm: Helm, values: &str) -> Cluster {
    let system = fleet.hub.in_namespace("tranche-system");
    let version = system.helm_of(helm, "version --short").ok();
    assert!(version.starts_with(&format!("v{}.", helm.major())), "{version}");
    let installed = system.helm_of(helm, &format!("install tranche {CHART} --create-namespace {values}"));
    assert!(!installed.stderr.contains("Warning"), "the API server warns of something: {}", installed.stderr);
    installed.ok();
    system.kubectl("wait --for=condition=Established crd --all");
    system
}

/// Takes the member, which has joined, through a first revision, a second, and the rollout's deletion.
pub(super) fn roll_out(fleet: &SmallFleet) {
    let stages = json!([{"name": "all", "clusterSelector": {}, "maxConcurrency": "50%"}]);
    let spec = json!({"strategy": {"stages": stages}, "preflight": true, "preCache": {}, "backup": {}, "deletionPolicy": "Delete"});
    let plan = with_spec(rollout_to("web", &["edge-1"]), spec);
    for revision in [1, 2] {
        let manifests = [deployment("web", &revision.to_string())];
        let policy = resource("FleetPolicy", "web", json!({"targetNamespace": "default", "manifests": manifests}));
        fleet.hub.apply(&[policy, plan.clone()]);
        fleet.hub.wait_for("clustergrouprollouts/web", |rollout| {
            rollout["status"]["revision"] == revision && rollout["status"]["phase"] == "Succeeded"
        });
        let web = fleet.member.get("deployments/web");
        let image = &web["spec"]["template"]["spec"]["containers"][0]["image"];
        assert_eq!(*image, format!("registry.example.com/web:{revision}"));
        assert_eq!(web["status"]["updatedReplicas"], 2);
    }
    fleet.hub.kubectl("delete cgr web --timeout=90s");
    assert!(!fleet.member.has("deployments/web"));
}

fn installs_and_rolls_out(versions: Versions, helm: Helm) {
    let fleet = SmallFleet::start(versions);
    let system = install(&fleet, helm, "");
    let _operator = Operator::of_deployment(&system, "tranche");
    fleet.tranche(&format!("join edge-1 --member-kubeconfig {}", fleet.member.plane.kubeconfig().display())).ok();
    roll_out(&fleet);
    system.helm_of(helm, "upgrade tranche charts/tranche --reset-then-reuse-values").ok();
    takes_counts_and_shares_and_nothing_else(&fleet.hub);
}

/// Each version compiles the CRDs' rules anew, and evaluates them in its own way.
fn takes_counts_and_shares_and_nothing_else(hub: &Cluster) {
    let try_strategy = |strategy| {
        let rollout = rollout("amounts", json!({"strategy": strategy}));
        hub.kubectl_with(&["create", "--dry-run=server", "-f", "-"], rollout.to_string())
    };
    let stages = |amounts: &[serde_json::Value]| {
        let stage =
            |(index, amount)| json!({"name": format!("s{index}"), "clusterSelector": {}, "maxConcurrency": amount});
        json!({"stages": amounts.iter().enumerate().map(stage).collect::<Vec<_>>()})
    };
    let good: Vec<_> = (1..=100).map(|percent| json!(format!("{percent}%"))).chain([json!(1), json!(5000)]).collect();
    for amounts in good.chunks(32) {
        try_strategy(stages(amounts)).ok();
    }
    try_strategy(json!({"maxFailures": "0%", "maxUnreachable": 0})).ok();

    let bad = [json!(0), json!(-1), json!("0%"), json!("101%"), json!("05%"), json!("2.5%"), json!("5"), json!("")];
    let refused = try_strategy(stages(&bad)).stderr;
    assert_eq!(refused.matches("must be a count of at least 1").count(), bad.len(), "{refused}");
}

const OLDEST_HUB: Versions = Versions { hub: Kubernetes::OLDEST, members: Kubernetes::NEWEST };
const NEWEST_HUB: Versions = Versions { hub: Kubernetes::NEWEST, members: Kubernetes::OLDEST };

#[test]
fn helm_3_installs_on_the_oldest_hub_which_rolls_out_to_the_newest_member() {
    installs_and_rolls_out(OLDEST_HUB, Helm::V3);
}

#[test]
fn helm_4_installs_on_the_oldest_hub_which_rolls_out_to_the_newest_member() {
    installs_and_rolls_out(OLDEST_HUB, Helm::V4);
}

#[test]
fn helm_3_installs_on_the_newest_hub_which_rolls_out_to_the_oldest_member() {
    installs_and_rolls_out(NEWEST_HUB, Helm::V3);
}

#[test]
fn helm_4_installs_on_the_newest_hub_which_rolls_out_to_the_oldest_member() {
    installs_and_rolls_out(NEWEST_HUB, Helm::V4);
}

#[test]
fn the_version_between_them_works_as_hub_and_as_member() {
    installs_and_rolls_out(Versions { hub: Kubernetes::V1_33, members: Kubernetes::V1_33 }, Helm::V4);
}

#[test]
fn the_manual_states_the_range_that_is_tested() {
    let range = format!("{} to {}", Kubernetes::OLDEST.minor(), Kubernetes::NEWEST.minor());
    assert!(file("docs/install.md").contains(&range), "docs/install.md does not say {range}");
}
