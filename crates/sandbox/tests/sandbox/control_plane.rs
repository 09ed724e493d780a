//! Outages, the audit log, and the hub.

use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use tranche_sandbox::Error;

use crate::fleet::{Kubectl, SANDBOX, member, take_member};

#[test]
fn a_frozen_member_hangs_while_the_hub_answers() {
    let _member = take_member();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let answers_within = |config, seconds| {
        runtime.block_on(async {
            let client = kube::Client::try_from(config).unwrap();
            let answer = tokio::time::timeout(Duration::from_secs(seconds), client.apiserver_version()).await;
            answer.map(Result::unwrap).is_ok()
        })
    };
    member().freeze().unwrap();
    assert!(answers_within(SANDBOX.hub().config(), 30));
    assert!(!answers_within(member().config(), 1));
    member().thaw().unwrap();
    assert!(answers_within(member().config(), 30));
}

#[test]
fn a_restarted_member_has_its_data_and_runs_pods() {
    let (_member, kubectl) = (take_member(), Kubectl::in_new_namespace("restart"));
    kubectl.run("create deployment web --image=web:1");
    kubectl.wait("deployment web", "{.status.readyReplicas}", "1");

    member().stop().unwrap();
    assert!(TcpStream::connect(member().url().trim_start_matches("https://")).is_err());
    assert!(matches!(member().freeze(), Err(Error::Stopped(_))));

    member().restart().unwrap();
    kubectl.run("scale deployment web --replicas=2");
    kubectl.wait("deployment web", "{.status.readyReplicas}", "2");
    let writes = member().writes().unwrap();
    assert!(writes.iter().any(|write| write.resource == "namespaces" && write.name == "restart"));
}

#[test]
fn the_audit_log_tells_the_operators_writes_apart() {
    let hub = SANDBOX.hub();
    let (admin, operator) = (Kubectl::new(hub.kubeconfig()), Kubectl::new(hub.operator_kubeconfig()));
    operator.run("create configmap audited --dry-run=server");
    operator.run("create configmap audited");
    operator.try_run("create configmap audited").unwrap_err();
    operator.run("get configmap audited");
    admin.run("label configmap audited seen=yes");
    admin.run("delete configmap audited");

    let writes: Vec<_> = hub.writes().unwrap().into_iter().filter(|write| write.name == "audited").collect();
    let seen: Vec<_> = writes.iter().map(|write| (&*write.user, &*write.verb, write.code, write.dry_run)).collect();
    let expected = [
        ("tranche", "create", 201, true),
        ("tranche", "create", 201, false),
        ("tranche", "create", 409, false),
        ("admin", "patch", 200, false),
        ("admin", "delete", 200, false),
    ];
    assert_eq!(seen, expected);
    assert_eq!((&*writes[0].resource, &*writes[0].namespace, &*writes[0].subresource), ("configmaps", "default", ""));
    assert!(writes.iter().all(|write| write.received < write.completed));
}

#[test]
fn the_hub_collects_garbage() {
    let kubectl = Kubectl::new(SANDBOX.hub().kubeconfig());
    let uid = kubectl.run("create configmap owner --output=jsonpath={.metadata.uid}");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid});
    kubectl.create("v1", "ConfigMap", "owned", json!({"metadata": {"ownerReferences": [owner]}}));
    kubectl.run("delete configmap owner");
    kubectl.wait_gone("configmap owned");
}
