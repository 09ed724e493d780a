//! The node simulator and the real controllers, together.

use serde_json::{Value, json};

use crate::fleet::{Kubectl, eventually, share_member, take_member};

const WAITING: &str = "{..status.phase} {..state.waiting.reason}";

fn selecting(app: &str) -> Value {
    let template = json!({
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    });
    json!({"spec": {"selector": {"matchLabels": {"app": app}}, "template": template}})
}

#[test]
fn a_deployment_rolls_sticks_on_a_broken_image_and_is_collected() {
    let (_member, kubectl) = (share_member(), Kubectl::in_new_namespace("deployment"));
    kubectl.run("create deployment web --image=web:1 --replicas=2");
    kubectl.wait("deployment web", "{.status.availableReplicas}", "2");

    kubectl.run("set image deployment/web web=web:broken");
    kubectl.wait("pods --field-selector=status.phase=Pending", WAITING, "Pending ImagePullBackOff");

    kubectl.run("set image deployment/web web=web:2");
    kubectl.wait("pods", "{..containerStatuses[*].image}", "web:2 web:2");

    kubectl.run("delete deployment web");
    kubectl.wait_gone("pods");
}

#[test]
fn a_stateful_set_and_a_daemon_set_run_and_roll() {
    let (_member, kubectl) = (share_member(), Kubectl::in_new_namespace("sets"));
    kubectl.create("apps/v1", "StatefulSet", "db", selecting("db"));
    kubectl.create("apps/v1", "DaemonSet", "agent", selecting("agent"));
    kubectl.wait("statefulset db", "{.status.readyReplicas}", "1");
    kubectl.wait("daemonset agent", "{.status.numberReady}", "1");

    kubectl.run("set image statefulset/db daemonset/agent app=app:2");
    kubectl.wait("pods", "{..containerStatuses[?(@.ready==true)].image}", "app:2 app:2");
}

#[test]
fn jobs_succeed_fail_and_expire() {
    let (_member, kubectl) = (share_member(), Kubectl::in_new_namespace("jobs"));
    for (name, image, ttl) in [("good", "job:1", 600), ("bad", "job:crash", 600), ("brief", "job:1", 0)] {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]});
        let spec = json!({"backoffLimit": 0, "ttlSecondsAfterFinished": ttl, "template": {"spec": pod}});
        kubectl.create("batch/v1", "Job", name, json!({"spec": spec}));
    }
    kubectl.wait("job good", "{.status.conditions[?(@.type=='Complete')].status}", "True");
    kubectl.wait("job bad", "{.status.conditions[?(@.type=='Failed')].status}", "True");
    kubectl.wait_gone("job brief");

    kubectl.run("create job stuck --image=job:broken");
    kubectl.wait("pods --selector=job-name=stuck", WAITING, "Pending ImagePullBackOff");
    kubectl.run("delete job stuck");
    kubectl.wait_gone("pods --selector=job-name=stuck");
}

#[test]
fn the_annotation_crashes_a_pod_and_removing_it_heals() {
    let (_member, kubectl) = (share_member(), Kubectl::in_new_namespace("crash"));
    kubectl.run("create deployment web --image=web:1");
    kubectl.wait("deployment web", "{.status.readyReplicas}", "1");

    kubectl.run("annotate pods --all sandbox.tranche.dev/crash=true");
    kubectl.wait("pods", WAITING, "Running CrashLoopBackOff");
    kubectl.wait("deployment web", "{.status.unavailableReplicas}", "1");

    kubectl.run("annotate pods --all sandbox.tranche.dev/crash-");
    kubectl.wait("deployment web", "{.status.readyReplicas}", "1");
}

#[test]
fn new_pods_wait_while_the_node_is_cordoned() {
    let (_member, kubectl) = (take_member(), Kubectl::in_new_namespace("cordon"));
    kubectl.wait("node node", "{.status.conditions[0].type}{.spec.taints}", "Ready");
    kubectl.run("cordon node");
    kubectl.run("run web --image=web:1");
    kubectl.wait("pod web", "{.status.phase} {.status.conditions[0].reason}", "Pending Unschedulable");
    kubectl.run("uncordon node");
    kubectl.wait("pod web", "{.status.phase}", "Running");
}

#[test]
fn tokens_roles_quotas_volumes_and_namespaces_are_served() {
    let (_member, kubectl) = (share_member(), Kubectl::in_new_namespace("rest"));
    let metadata = json!({"annotations": {"kubernetes.io/service-account.name": "default"}});
    kubectl.create(
        "v1",
        "Secret",
        "token",
        json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}),
    );
    kubectl.run("create quota quota --hard=secrets=5");
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let volume = json!({"accessModes": modes, "capacity": size, "csi": {"driver": "none", "volumeHandle": "data"}});
    kubectl.create("v1", "PersistentVolume", "data", json!({"spec": volume}));
    kubectl.wait("pv data", "{.status.phase}", "Available");
    let claim = json!({"accessModes": modes, "resources": {"requests": size}});
    kubectl.create("v1", "PersistentVolumeClaim", "data", json!({"spec": claim}));

    kubectl.wait("pvc data", "{.status.phase}", "Bound");
    kubectl.wait("quota quota", "{.status.used.secrets}", "1");
    eventually("a CA in the token", || !kubectl.run(r"get secret token -o jsonpath={.data.ca\.crt}").is_empty());
    eventually("aggregated rules", || kubectl.run("get clusterrole view -o jsonpath={.rules}").contains("pods"));
    let refusal = kubectl.try_run("get secrets --as=system:serviceaccount:rest:default").unwrap_err();
    assert!(refusal.contains("Forbidden"), "{refusal}");

    kubectl.run("delete namespace rest --wait=false");
    kubectl.wait_gone("namespace rest");
}
