//! A valid manifest applies over whatever is there, and however it is listed.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, tranche};

use crate::{each, says, yaml};

fn service(name: &str, spec: &str) -> Value {
    yaml(&format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {spec}}}"))
}

#[test]
fn a_strategy_changes_in_place_over_what_the_server_defaulted() {
    let fleet = Scenario::with_members("recreate", 1);
    let member = fleet.roll_out_to_one(json!({}));
    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    let (web, db) = (deployment("web", "1"), workload("StatefulSet", "db", "1"));
    fleet.release(&[web.clone(), db.clone()], json!({}), (1, "Succeeded"));
    let uids = || ["deployments/web", "statefulsets/db"].map(|name| member.get(name)["metadata"]["uid"].take());
    let before = uids();
    let changed =
        [with_spec(web, yaml("strategy: {type: Recreate}")), with_spec(db, yaml("updateStrategy: {type: OnDelete}"))];
    fleet.release(&changed, json!({}), (2, "Succeeded"));
    assert_eq!((uids(), &member.get("deployments/web")["spec"]["strategy"]), (before, &yaml("type: Recreate")));
}

#[test]
fn objects_that_need_each_other_pass_preflight_and_apply_however_they_are_listed() {
    let fleet = Scenario::with_members("needs", 1);
    fleet.roll_out_to_one(json!({}));
    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    let quota = |maps| {
        yaml(&format!(
            "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{services: '{maps}'}}}}}}"
        ))
    };
    let objects = yaml(
        "
- {apiVersion: v1, kind: Pod, metadata: {name: tool}, spec: {serviceAccountName: tool, priorityClassName: needs, runtimeClassName: needs, containers: [{name: tool, image: 'tool:1'}]}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tool}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tool}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tool}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: tool}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: needs}, handler: runc}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: needs}, value: 7}",
    );
    let objects = objects.as_array().unwrap();
    fleet.release(&[objects, &[quota(0)][..]].concat(), json!({}), (1, "Succeeded"));
    let more = [service("tool", "{ports: [{port: 80}]}"), quota(1)];
    fleet.release(&[objects, &more[..]].concat(), json!({}), (2, "Succeeded"));
}

#[test]
fn an_object_under_absent_goes_before_the_successor_that_needs_its_port() {
    let fleet = Scenario::with_members("node-port", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let named = |name| [service(name, "{type: NodePort, ports: [{port: 80, nodePort: 30071}]}")];
    fleet.release(&named("old"), json!({}), (1, "Succeeded"));
    let status = fleet.release(&named("new"), json!({}), (2, "TooManyFailures"));
    says(&status["failures"][0]["message"], "If Service node-port/old is in its way, list that under absent");
    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    fleet.release(&named("new"), yaml("absent: [{apiVersion: v1, kind: Service, name: old}]"), (3, "Succeeded"));
    assert!(!member.has("services/old"));
}

#[test]
fn what_kubectl_get_prints_is_taken_by_another_cluster() {
    let fleet = Scenario::with_members("exported", 2);
    let (source, member) = (fleet.spoke(2), fleet.roll_out_to_one(json!({})));
    source.apply(&[namespace(fleet.name)]);
    for object in [job("task", "1"), service("web", "{clusterIP: 10.96.0.77, ports: [{port: 80}]}")] {
        source.kubectl_with(&["create", "-f", "-"], object.to_string()).ok();
    }
    member.apply(&[service("taken", "{clusterIP: 10.96.0.77, ports: [{port: 80}]}")]);
    let exported = source.kubectl("get job/task service/web -o yaml");
    fleet.release(yaml(&exported)["items"].as_array().unwrap(), json!({}), (1, "Succeeded"));
    let packed = tranche(&["pack", "web", "-f", "-"], exported).ok();
    assert!(!packed.contains("10.96.0.77") && !packed.contains("controller-uid"), "{packed}");
}

#[test]
fn plan_warns_of_a_list_that_server_side_apply_refuses() {
    let container = yaml(
        "{name: web, image: web, env: [{name: LEVEL}, {name: LEVEL}], ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP}]}",
    );
    let web = with_spec(deployment("web", "1"), json!({"template": {"spec": {"containers": [container]}}}));
    let fleet = [
        cluster("edge", json!({"du": "true"}), json!({"name": "edge"})),
        resource("FleetPolicy", "web", json!({"manifests": [web]})),
        rollout("web", json!({})),
    ];
    let planned = tranche(&["plan", "--offline", "-f", "-"], fleet.map(|object| object.to_string()).concat()).ok();
    let warnings: Vec<_> = planned.lines().filter(|line| line.contains("server-side apply refuses")).collect();
    assert!(
        matches!(warnings[..], [only] if only.contains("/containers/0/env has two items with name \"LEVEL\"")),
        "{planned}"
    );
}

#[test]
fn what_its_manifest_makes_idle_passes_and_what_is_only_stuck_does_not() {
    let fleet = Scenario::with_members("idle", 1);
    fleet.roll_out_to_one(json!({"batchTimeout": "1h"}));
    let claim = |name: &str, mode: &str| {
        [
            yaml(&format!(
                "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {name}}}, provisioner: example.com/disk, volumeBindingMode: {mode}}}"
            )),
            yaml(&format!(
                "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {{storageClassName: {name}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
            )),
        ]
    };
    let idle = [
        with_spec(job("task", "1"), json!({"suspend": true})),
        with_spec(deployment("web", "1"), json!({"paused": true})),
    ];
    let status =
        fleet.release(&[idle, claim("idle-late", "WaitForFirstConsumer")].concat(), json!({}), (1, "Succeeded"));
    assert_eq!(each(&status, "readiness"), ["Ready"]);
    fleet.hub.apply(&[fleet.policy("web", &claim("idle-now", "Immediate"))]);
    fleet.wait_for_message("web", "idle/idle-now: it is not bound");
}

#[test]
fn inform_finds_compliant_what_enforce_has_applied() {
    let fleet = Scenario::with_members("inform-same", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let container = yaml("{name: web, image: 'web:1', resources: {limits: {cpu: 0.5, memory: 1024Mi}}, env: [{name: EMPTY, value: ''}], args: [],
        ports: [{name: tcp, containerPort: 53}, {name: udp, containerPort: 53, protocol: UDP}]}");
    let objects = [
        with_spec(deployment("web", "1"), json!({"template": {"spec": {"containers": [container], "hostNetwork": false}}})),
        service("dns", "{clusterIP: '', ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]}"),
        yaml("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: inform-same}, rules: [],
            aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}}"),
        yaml("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: read}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}"),
        with_spec(job("task", "1"), json!({"ttlSecondsAfterFinished": 0})),
    ];
    fleet.release(&objects, json!({}), (1, "Succeeded"));
    member.wait_for("jobs/task", Value::is_null);
    fleet.release(&objects, json!({"remediation": "Inform"}), (2, "Succeeded"));
    member.kubectl(r#"patch role read --type=json -p [{"op":"add","path":"/rules/0/verbs/-","value":"delete"}]"#);
    fleet.wait_for_message("web", "Role inform-same/read: /rules");
}
