//! Who the operator is on a member: narrow accounts, impersonation and rotation.

mod certificates;
mod gateway;
mod joining;
mod kubeconfigs;
mod names;
mod plugins;
mod throttling;
mod tunnel;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*};

use crate::says;

fn stored_kubeconfig(fleet: &Scenario, name: &str) -> Value {
    let secret = fleet.hub.get(&format!("secrets/{name}"));
    serde_saphyr::from_slice(&BASE64_STANDARD.decode(secret["data"]["kubeconfig"].as_str().unwrap()).unwrap()).unwrap()
}

/// The sandbox's kubeconfig for the operator, with merge patches on its cluster and its user.
fn kubeconfig_with(member: &Cluster, cluster: Value, user: Value) -> Value {
    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(member.plane.operator_kubeconfig()).unwrap()).unwrap();
    kubeconfig["clusters"][0]["cluster"] = with(kubeconfig["clusters"][0]["cluster"].take(), cluster);
    kubeconfig["users"][0]["user"] = with(kubeconfig["users"][0]["user"].take(), user);
    kubeconfig
}

fn token_of(member: &Cluster) -> String {
    kubeconfig_with(member, json!({}), json!({}))["users"][0]["user"]["token"].as_str().unwrap().to_owned()
}

fn kubeconfig_secret(name: &str, kubeconfig: &Value) -> Value {
    secret(name, json!({"kubeconfig": kubeconfig.to_string()}))
}

/// Writes a file of the scenario's own.
fn write_file(fleet: &Scenario, name: &str, content: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = fleet.hub.sandbox.dir().join(format!("{}.{name}", fleet.name));
    std::fs::write(&path, content).unwrap();
    path
}

/// Waits until a FleetCluster's `Ready` condition has these words, and returns its reason.
#[track_caller]
fn wait_for_cluster(fleet: &Scenario, name: &str, words: &str) -> Value {
    let has_words =
        |cluster: &Value| crate::message(&cluster["status"]).as_str().is_some_and(|text| text.contains(words));
    fleet.hub.wait_for(&format!("fleetclusters/{name}"), has_words)["status"]["conditions"][0]["reason"].take()
}

#[test]
fn an_account_that_may_only_impersonate_does_what_the_rollouts_account_may() {
    let fleet = Scenario::dialled("impersonation", 2);
    let member = fleet.spoke(1);
    member.apply(&[namespace(fleet.name)]);
    member.kubectl(
        "create clusterrole as-deployer --verb=impersonate --resource=serviceaccounts --resource-name=deployer",
    );
    member.kubectl("create role deployer --verb=get,list,watch,create,patch,delete --resource=configmaps");
    member.kubectl("create rolebinding deployer --role=deployer --serviceaccount=impersonation:deployer");
    let join = format!("join narrow --member-kubeconfig {}", member.plane.kubeconfig().display());
    fleet.tranche(&format!("{join} --cluster-role absent")).fails(1, "the member has no ClusterRole absent");
    fleet.tranche(&format!("{join} --cluster-role as-deployer")).ok();
    assert!(fleet.tranche(&join).ok().contains("with as-deployer"));
    fleet.tranche(&format!("{join} --cluster-role cluster-admin")).fails(1, "a binding cannot change");

    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "1")]), rollout_to("web", &["narrow"])]);
    fleet.wait_for_message("web", "tranche.impersonation.narrow");
    let act_as =
        |name| fleet.hub.patch("cgr/web", json!({"spec": {"serviceAccount": {"namespace": fleet.name, "name": name}}}));
    act_as("admin");
    assert_eq!(fleet.wait_for_message("web", "cannot impersonate")["reason"], "Forbidden");
    act_as("deployer");
    fleet.wait_for("web", 1, "Succeeded");
    member.kubectl("delete configmap web");
    member.wait_for("configmaps/web", |found| !found.is_null());

    member.kubectl("delete clusterrolebinding tranche.impersonation.narrow --cascade=orphan");
    assert!(fleet.tranche(&join).ok().contains("with as-deployer"), "joining again has widened the account");

    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "2"), secret("more", json!({"a": "b"}))])]);
    let status = fleet.wait_for("web", 2, "PreflightFailed");
    says(&status["failures"][0]["message"], "system:serviceaccount:impersonation:deployer");
    assert_eq!(member.get("configmaps/web")["data"]["value"], "1");

    // A kubeconfig that is narrowed by impersonation of its own cannot be got out of.
    let mut narrowed = stored_kubeconfig(&fleet, "spoke2");
    narrowed["users"][0]["user"]["as"] = json!("nobody");
    fleet.hub.apply(&[secret("spoke2", json!({"kubeconfig": narrowed.to_string()}))]);
    let account = json!({"serviceAccount": {"namespace": "kube-system", "name": "default"}});
    fleet
        .hub
        .apply(&[fleet.policy("out", &[config_map("out", "1")]), with_spec(rollout_to("out", &["spoke2"]), account)]);
    fleet.wait_for_message("out", "impersonates someone already");
}

#[test]
fn rotated_credentials_are_used_without_a_restart() {
    let fleet = Scenario::dialled("rotation", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace(fleet.name)]);
    let rotate_to = |account: &str| {
        member.kubectl(&format!("create serviceaccount {account}"));
        member.kubectl(&format!(
            "create rolebinding {account} --clusterrole=cluster-admin --serviceaccount=rotation:{account}"
        ));
        let mut kubeconfig = stored_kubeconfig(&fleet, "spoke1");
        kubeconfig["users"][0]["user"] = json!({"token": member.kubectl(&format!("create token {account}")).trim()});
        fleet.hub.apply(&[secret("spoke1", json!({"kubeconfig": kubeconfig.to_string()}))]);
    };
    rotate_to("first");
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "1")]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");

    member.kubectl("delete rolebinding,serviceaccount first");
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "2")])]);
    fleet.wait_for_status("web", |status| status["clusters"][0]["reason"] == "Forbidden");
    rotate_to("second");
    fleet.wait_for("web", 2, "Succeeded");
    let last = member.plane.writes().unwrap().into_iter().rfind(|write| write.name == "web").unwrap();
    assert_eq!(last.user, "system:serviceaccount:rotation:second");
}
