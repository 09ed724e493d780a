//! The objects that run an agent on its member.

use serde_json::{Value, json};
use tranche_agent::AgentSettings;
use tranche_api::{digest, marks, names};

use super::arguments::JoinArguments;

const RBAC: &str = "rbac.authorization.k8s.io";
/// A change that fills the nodes must not push the agent out.
const PRIORITY: &str = "system-cluster-critical";

pub fn manifests(settings: AgentSettings, image: &str, arguments: &JoinArguments) -> Vec<Value> {
    let (namespace, name) = (names::agent_namespace(&settings.fleet), names::AGENT);
    let labels = json!({"app.kubernetes.io/name": name, marks::CLUSTER: settings.cluster});
    let object = |api_version: &str, kind: &str, mut fields: Value| {
        (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
        fields["metadata"] = match kind {
            "Namespace" | "ClusterRoleBinding" => json!({"name": namespace, "labels": labels}),
            _ => json!({"name": name, "namespace": namespace, "labels": labels}),
        };
        fields
    };
    let binding = |kind: &str, role: &str| {
        let subjects = [json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})];
        let fields = json!({"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": subjects});
        object(&format!("{RBAC}/v1"), &format!("{kind}Binding"), fields)
    };
    let mut own_namespace = object("v1", "Namespace", json!({}));
    if arguments.host_network {
        own_namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "privileged".into();
    }
    let rules =
        [json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "patch", "delete"]})];
    let template = json!({
        // So that a new token restarts the agent.
        "metadata": {"labels": labels, "annotations": {marks::CONFIG_CHECKSUM: digest(&(&settings.token, "restart"))}},
        "spec": pod(&namespace, image, arguments),
    });
    // Two agents with one key would take the connection from each other.
    let deployment = json!({"replicas": 1, "strategy": {"type": "Recreate"}, "template": template,
        "selector": {"matchLabels": {"app.kubernetes.io/name": name}}});
    // GKE admits a critical Pod outside kube-system only where a quota names its class.
    let critical = json!({"scopeName": "PriorityClass", "operator": "In", "values": [PRIORITY]});
    let quota = json!({"hard": {"pods": "10"}, "scopeSelector": {"matchExpressions": [critical]}});
    vec![
        own_namespace,
        object("v1", "ResourceQuota", json!({"spec": quota})),
        object("v1", "ServiceAccount", json!({})),
        object(&format!("{RBAC}/v1"), "Role", json!({"rules": rules})),
        binding("Role", name),
        binding("ClusterRole", arguments.cluster_role.as_deref().unwrap_or("cluster-admin")),
        object("v1", "Secret", json!({"stringData": settings.into_data()})),
        object("apps/v1", "Deployment", json!({"spec": deployment})),
    ]
}

fn pod(namespace: &str, image: &str, arguments: &JoinArguments) -> Value {
    let server = arguments.server.iter().map(|url| format!("--server={url}"));
    let mut container = json!({
        "name": "agent",
        "image": image,
        "args": Vec::from_iter(["agent".into(), format!("--namespace={namespace}")].into_iter().chain(server)),
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
    });
    if let Some(proxy) = &arguments.https_proxy {
        // Kubernetes would expand `$(NAME)` in it.
        container["env"] = json!([{"name": "HTTPS_PROXY", "value": proxy.replace('$', "$$")}]);
    }
    let mut pod = json!({
        "serviceAccountName": names::AGENT,
        "priorityClassName": PRIORITY,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    });
    if arguments.host_network {
        // A node whose network plugin is broken is not ready, and the agent must still run there.
        let tolerations = ["not-ready", "network-unavailable"]
            .map(|it| json!({"key": format!("node.kubernetes.io/{it}"), "operator": "Exists"}));
        (pod["hostNetwork"], pod["dnsPolicy"], pod["tolerations"]) =
            (true.into(), "Default".into(), json!(tolerations));
    }
    pod
}
