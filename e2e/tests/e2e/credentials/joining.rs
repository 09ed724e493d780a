//! `tranche join` tries the token that it has made.

use http::header::AUTHORIZATION;
use serde_json::{Value, json};
use tranche_e2e::Scenario;

use super::{
    gateway::{Gateway, refusal},
    kubeconfig_with, token_of, wait_for_cluster, write_file,
};

#[test]
fn a_join_through_a_proxy_that_takes_only_its_own_tokens_fails_and_leaves_nothing() {
    let fleet = Scenario::dialled("join-proxied", 2);
    let (member, token) = (fleet.spoke(1), token_of(fleet.spoke(1)));
    // It stands in for Rancher: the cluster is under a path, and the user's token is the proxy's own.
    let proxy = Gateway::intercepting(member, move |request| {
        request.uri = request.uri.to_string().trim_start_matches("/k8s/clusters/c-1").parse().unwrap();
        let given = request.headers.insert(AUTHORIZATION, format!("Bearer {token}").try_into().unwrap());
        given.is_none_or(|given| given != "Bearer kubeconfig-user:abc").then(|| refusal(401))
    });
    let mut cluster = proxy.cluster.clone();
    cluster["server"] = format!("{}/k8s/clusters/c-1", cluster["server"].as_str().unwrap()).into();
    let kubeconfig = kubeconfig_with(member, cluster, json!({"token": "kubeconfig-user:abc"}));
    let proxied = write_file(&fleet, "proxied", kubeconfig.to_string());

    fleet.tranche(&format!("join edge --member-kubeconfig {}", proxied.display())).fails(1, "token does not work");
    assert!(!fleet.hub.has("fleetclusters/edge") && !fleet.hub.has("secrets/edge-kubeconfig"));
    member.in_namespace("tranche-system").wait_for("secrets/tranche.join-proxied.edge", Value::is_null);

    let join = format!("join edge --member-kubeconfig {}", member.plane.kubeconfig().display());
    fleet.tranche(&format!("{join} --server ftp://127.0.0.1")).fails(2, "its server must be like");
    // The operator's address for a member need not work from here. This one has a certificate that is not the member's.
    let joined = fleet.tranche(&format!("{join} --server {}", fleet.spoke(2).plane.url()));
    assert!(joined.code == Some(0) && joined.stderr.contains("cannot be tried at --server"), "{joined:?}");
    assert_eq!(fleet.tranche(&join).stderr, "");
    wait_for_cluster(&fleet, "edge", "the member answers");
}
