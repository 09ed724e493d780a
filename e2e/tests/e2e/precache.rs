//! Pulling images before a run. The API servers are real; the kubelet and the registry are the sandbox's stand-ins.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, eventually, manifests::*};

use crate::{each, message, says};

const LABEL: &str = "tranche.dev/pre-cache";

/// What pre-caching has of a kind on a member, in any namespace.
fn left(member: &Cluster, kind: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(&member.kubectl(&format!("get {kind} -A -l {LABEL} -o json"))).unwrap();
    list["items"].as_array().unwrap().clone()
}

fn wait_until_swept(member: &Cluster) {
    eventually(|| match &left(member, "pods,secrets")[..] {
        [] => Ok(()),
        found => Err(format!("{found:#?}")),
    });
}

/// Says how the registry is, for the images tagged `remote...`: `stalled`, `down` or `up`.
fn registry(member: &Cluster, state: &str) {
    member.kubectl(&format!("annotate node node --overwrite sandbox.tranche.dev/registry={state}"));
}

/// Waits until a cluster's pre-caching says these words.
#[track_caller]
fn wait_for_words(fleet: &Scenario, cluster: &str, words: &str) -> Value {
    let has_them = |it: &Value| it["preCache"]["message"].as_str().is_some_and(|text| text.contains(words));
    fleet.wait_for_status("web", |status| {
        status["clusters"].as_array().is_some_and(|all| all.iter().any(|it| it["name"] == cluster && has_them(it)))
    })
}

fn pods_created(member: &Cluster) -> usize {
    member.operator_writes().iter().filter(|it| it.resource == "pods" && it.verb == "create").count()
}

fn pod_with(tags: &[&str], spec: Value) -> Value {
    let container = |tag: &&str| json!({"name": tag, "image": format!("registry.example.com/web:{tag}")});
    let spec = with(json!({"containers": tags.iter().map(container).collect::<Vec<_>>()}), spec);
    with_spec(deployment("web", "1"), json!({"replicas": 1, "template": {"spec": spec}}))
}

#[test]
fn a_first_install_pulls_through_its_mirror_and_secret_before_anything_is_changed() {
    let mut fleet = Scenario::with_members("precache-first", 2);
    let (first, second) = (fleet.spoke(1).clone(), fleet.spoke(2).clone());
    let login =
        with(secret("login", json!({".dockerconfigjson": "{}"})), json!({"type": "kubernetes.io/dockerconfigjson"}));
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}, "imagePullSecrets": [{"name": "login"}]});
    let web = pod_with(&["private", "remote"], json!({"serviceAccountName": "web"}));
    let mirror = json!({"imageMirror": [{"from": "registry.example.com", "to": "mirror.example.com"}]});
    let spec = json!({"preCache": {"maxConcurrency": 1, "additionalImages": ["registry.example.com/tool:remote"]}});
    let before = [&first, &second].map(pods_created);
    registry(&first, "stalled");
    registry(&second, "stalled");
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace(fleet.name), login, account, web]),
        override_of("mirror", "Deployment", &[], mirror),
        with_spec(rollout_to("web", &["spoke1", "spoke2"]), spec),
    ]);

    let status = fleet.wait_for_status("web", |status| status["clusters"][0]["preCache"]["message"] == "1 of 3 images");
    assert_eq!((&status["phase"], &status["conditions"][0]["reason"]), (&json!("Pending"), &json!("PreCaching")));
    let (ahead, behind) = if status["clusters"][0]["name"] == "spoke1" { (&first, &second) } else { (&second, &first) };
    let pods = left(ahead, "pods");
    let mut images: Vec<_> = pods.iter().map(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap()).collect();
    images.sort();
    assert_eq!(images, ["mirror.example.com/tool:remote", "mirror.example.com/web:remote"]);
    assert_eq!((left(ahead, "secrets").len(), left(behind, "pods,secrets").len()), (1, 0));

    fleet.restart_operator(&[]);
    registry(ahead, "up");
    wait_for_words(&fleet, behind.plane.name(), "1 of 3 images");
    assert!(!ahead.has("namespaces/precache-first") && left(ahead, "pods,secrets").is_empty());
    let made = pods_created(ahead);
    fleet.restart_operator(&[]);
    registry(behind, "up");
    let status = fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(each(&status, "preCache"), [r#"{"message":"3 of 3 images","state":"compliant"}"#; 2]);
    assert_eq!((pods_created(ahead), left(behind, "pods,secrets").len()), (made, 0));
    // The pods that were pulling were taken over. The image that was there is looked for once more.
    assert!(pods_created(&first) - before[0] <= 4 && pods_created(&second) - before[1] <= 4);
}

#[test]
fn a_blip_is_ridden_out_and_a_missing_image_fails_the_cluster_untouched() {
    let fleet = Scenario::begin("precache-faults");
    let member = fleet.spoke(1);
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all"}, "spec": {"hard": {"limits.memory": "1Gi"}}});
    member.apply(&[with(namespace(fleet.name), restricted), quota]);
    member.wait_for("serviceaccounts/default", |found| !found.is_null());
    member.wait_for("resourcequotas/all", |found| found["status"]["used"].is_object());
    let release = |tags: &[&str]| fleet.policy("web", &[with_spec(pod_with(tags, json!({})), json!({"replicas": 0}))]);
    registry(member, "down");
    fleet.hub.apply(&[release(&["remote"]), with_spec(rollout_to("web", &["spoke1"]), json!({"preCache": {}}))]);
    let status = wait_for_words(&fleet, "spoke1", "connection refused");
    assert_eq!((&status["phase"], &status["summary"]["failed"]), (&json!("Pending"), &json!(0)));
    registry(member, "up");
    fleet.wait_for("web", 1, "Succeeded");

    let made = pods_created(member);
    fleet.hub.apply(&[fleet
        .policy("web", &[with_spec(pod_with(&["remote"], json!({})), json!({"replicas": 0})), config_map("a", "1")])]);
    says(&fleet.wait_for("web", 2, "Succeeded")["clusters"][0]["preCache"]["message"], "no new images");
    assert_eq!(pods_created(member), made);

    fleet.hub.apply(&[release(&["missing"])]);
    let status = fleet.wait_for("web", 3, "PreCacheFailed");
    assert_eq!([each(&status, "state"), each(&status, "reason")], [["failed"], ["PreCacheFailed"]]);
    says(message(&status), "spoke1: cannot pull registry.example.com/web:missing: ErrImagePull");
    assert_eq!(fleet.tags()[0], "remote");

    registry(member, "stalled");
    fleet.hub.patch("cgr/web", json!({"spec": {"preCache": {"timeout": "2s"}}}));
    fleet.hub.apply(&[release(&["remote2"])]);
    says(
        message(&fleet.wait_for("web", 4, "PreCacheFailed")),
        "timeout of 2s ran out while pulling registry.example.com/web:remote2",
    );
    registry(member, "up");
    fleet.tranche("retry web").ok();
    fleet.wait_for("web", 4, "Succeeded");
    wait_until_swept(member);
}

#[test]
fn a_tenant_pulls_on_its_own_nodes_and_leaves_nothing_when_it_is_deleted() {
    let mut fleet = Scenario::begin("precache-tenant");
    let member = fleet.spoke(3).clone();
    let node = |name: &str, pool: &str| {
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": pool},
                "annotations": {"sandbox.tranche.dev/registry": "stalled"}},
            "spec": {"taints": [{"key": "pool", "value": pool, "effect": "NoExecute"}]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    };
    member.apply(&[namespace(fleet.name), node("node-a", "gpu"), node("node-b", "gpu"), node("node-c", "storage")]);
    member.kubectl("create serviceaccount deployer");
    member.kubectl("create role deployer --verb=get,list,watch,create,patch,delete --resource=pods,secrets,serviceaccounts,deployments");
    member.kubectl("create rolebinding deployer --role=deployer --serviceaccount=precache-tenant:deployer");
    member.wait_for("serviceaccounts/default", |found| !found.is_null());
    let placed = json!({"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "pool", "operator": "Exists"}]});
    let release = |tag| fleet.policy("web", &[pod_with(&[tag], placed.clone())]);
    let spec = json!({"preCache": {}, "serviceAccount": {"namespace": fleet.name, "name": "deployer"}});
    fleet.hub.apply(&[release("remote"), with_spec(rollout_to("web", &["spoke3"]), spec)]);
    says(message(&fleet.wait_for("web", 1, "PreCacheFailed")), r#"cannot list resource "nodes""#);

    member.kubectl("create clusterrole precache-tenant --verb=list,watch --resource=nodes");
    member.kubectl("create clusterrolebinding precache-tenant --clusterrole=precache-tenant --serviceaccount=precache-tenant:deployer");
    for tag in ["remote2", "remote3"] {
        fleet.hub.apply(&[release(tag)]);
        eventually(|| {
            let place = |pod: &Value| format!("{} {}", pod["spec"]["nodeName"], pod["spec"]["containers"][0]["image"]);
            let mut pods: Vec<_> = left(&member, "pods").iter().map(place).collect();
            pods.sort();
            let wanted = ["a", "b"].map(|node| format!(r#""node-{node}" "registry.example.com/web:{tag}""#));
            if pods == wanted { Ok(()) } else { Err(format!("{pods:?}")) }
        });
    }

    fleet.operator.process.kill().unwrap();
    fleet.hub.kubectl("delete cgr web --wait=false");
    fleet.restart_operator(&[]);
    fleet.hub.wait_for("clustergrouprollouts/web", Value::is_null);
    assert!(left(&member, "pods,secrets").is_empty() && !member.has("deployments/web"));
    member.kubectl("delete node node-a node-b node-c");
}

#[test]
fn a_dead_cluster_is_passed_over_and_bad_settings_are_refused() {
    let fleet = Scenario::dialled("precache-offline", 6);
    let listed = |spec: Value| {
        with_spec(rollout_to("web", &["spoke1", "dead"]), json!({"preCache": spec, "strategy": {"maxUnreachable": 1}}))
    };
    for (spec, words) in [
        (json!({"maxConcurrency": 0}), "at least 1"),
        (json!({"timeout": "0s"}), "above zero"),
        (json!({"images": ["two words"]}), "preCache.images[0]"),
    ] {
        fleet.hub.try_apply(listed(spec)).fails(1, words);
    }
    fleet.stop(6);
    fleet.hub.apply(&[cluster("dead", json!({}), json!({"name": "spoke6"}))]);
    let policy = fleet.policy("web", &[namespace(fleet.name)]);
    fleet.hub.apply(&[policy, listed(json!({"images": ["registry.example.com/tool:1"]}))]);
    let status = fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(
        each(&status, "preCache"),
        [r#"{"message":"it did not answer","state":"skipped"}"#, r#"{"message":"1 of 1 image","state":"compliant"}"#]
    );
    fleet.heal_members();
    fleet.hub.patch("secret/spoke6", json!({"metadata": {"labels": {"connect": "now"}}}));
    wait_for_words(&fleet, "dead", "1 of 1 image");
}
