//! Members that are signed in to with no stored credential. No test asks a cloud, or a metadata address.

mod clouds;
mod eks;
mod stand_ins;

use std::{fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Release, Scenario, manifests::*};

use crate::says;

const ISSUER: &str = "https://kubernetes.default.svc";

/// A cluster's entry in its kubeconfig.
fn address(cluster: &Cluster) -> Value {
    serde_json::from_slice::<Value>(&fs::read(cluster.plane.kubeconfig()).unwrap()).unwrap()["clusters"][0]["cluster"]
        .take()
}

fn write(fleet: &Scenario, name: &str, content: &Value) -> PathBuf {
    let file = fleet.hub.sandbox.dir().join(format!("{}.{name}", fleet.name));
    fs::write(&file, content.to_string()).unwrap();
    file
}

fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Config", "current-context": "c", "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "c", "user": user}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]})
}

/// The chart's values that let the operator use the account `deployer`.
fn identities(fleet: &Scenario) -> Value {
    fleet.hub.kubectl("create serviceaccount deployer");
    fleet.operator.process.kill().unwrap();
    json!({"identities": [{"fleet": fleet.name, "serviceAccountName": "deployer"}]})
}

#[track_caller]
fn wait_for_reason(fleet: &Scenario, cluster: &str, reason: &str) -> Value {
    let has_it = |it: &Value| it["status"]["conditions"][0]["reason"] == reason;
    fleet.hub.wait_for(&format!("fleetclusters/{cluster}"), has_it)["status"]["conditions"][0]["message"].take()
}

/// Members whose API servers have been given more flags, until it is dropped.
struct Reconfigured<'a>(&'a [Cluster]);

impl Drop for Reconfigured<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|member| member.plane.restart().unwrap());
    }
}

#[test]
fn a_real_member_that_trusts_the_hubs_issuer_takes_only_tokens_that_are_meant_for_it() {
    let fleet = Scenario::for_agents("oidc", 1, &[]);
    let (member, values) = (fleet.spoke(1), identities(&fleet));
    let audience = format!("tranche:{}", member.plane.url());
    fleet.hub.kubectl("create clusterrolebinding oidc --clusterrole=system:service-account-issuer-discovery --group=system:unauthenticated");
    let authority =
        BASE64_STANDARD.decode(address(&fleet.hub)["certificate-authority-data"].as_str().unwrap()).unwrap();
    let issuer = json!({"url": ISSUER, "discoveryURL": format!("{}/.well-known/openid-configuration", fleet.hub.plane.url()),
        "certificateAuthority": String::from_utf8(authority).unwrap(), "audiences": [audience]});
    let trust = json!({"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration",
        "jwt": [{"issuer": issuer, "claimMappings": {"username": {"claim": "sub", "prefix": "hub:"}}}]});
    let _reconfigured = Reconfigured(&fleet.members);
    member
        .plane
        .restart_with(&[&format!("--authentication-config={}", write(&fleet, "trust", &trust).display())])
        .unwrap();
    member.kubectl(
        "create clusterrolebinding oidc --clusterrole=cluster-admin --user=hub:system:serviceaccount:oidc:deployer",
    );

    let release = Release::install(&fleet.hub, values);
    let operator = release.start_operator();
    let join = |name: &str, flags: &str| {
        fleet.tranche(&format!("join {name} --member-kubeconfig {} {flags}", member.plane.kubeconfig().display()))
    };
    join("spoke1", "--identity deployer").fails(2, "add --oidc");
    let told = join("spoke1", "--identity deployer --oidc").ok();
    assert!(told.contains(&format!(
        "the issuer {ISSUER}, the subject system:serviceaccount:oidc:deployer and the audience {audience}"
    )));
    wait_for_reason(&fleet, "spoke1", "Connected");
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.tags(), ["1"]);
    assert!(fleet.tranche_with("plan --live -f -", &[fleet.web("2")]).stdout.contains("against the live objects"));
    assert!(!operator.log().contains("eyJ") && !fleet.hub.kubectl("get secrets -o name").contains("kubeconfig"));

    // The same server under another address is another audience.
    join("other", &format!("--identity deployer --oidc --server {}/", member.plane.url())).ok();
    wait_for_reason(&fleet, "other", "Unauthorized");
    // Not even the operator's own account is lent unless the values name it.
    join("own", "--identity tranche --oidc").ok();
    says(&wait_for_reason(&fleet, "own", "NoCredential"), "name the account in the chart's value `identities`");
    fleet.hub.patch("fleetcluster/other", json!({"spec": {"server": {"caBundle": "not base64"}}}));
    says(&wait_for_reason(&fleet, "other", "InvalidIdentity"), "caBundle");
    for (spec, words) in [
        (json!({"identity": {"azure": {"tenantID": "t", "clientID": "c"}}}), "give one of aws, gcp, azure and oidc"),
        (json!({"server": null}), "give server and identity together"),
        (json!({"server": {"url": "http://127.0.0.1"}}), "spec.server.url"),
        (json!({"identity": {"oidc": null, "azure": {"tenantID": "../t", "clientID": "c"}}}), "tenantID"),
    ] {
        let patch = json!({"spec": spec}).to_string();
        fleet.hub.kubectl_with(&["patch", "fleetcluster/own", "--type=merge", "-p", &patch], "").fails(1, words);
    }
}
