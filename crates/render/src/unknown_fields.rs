//! Fields that a built-in kind does not have, found with no API server. A member would refuse the object.

use std::{collections::HashMap, sync::LazyLock};

use k8s_openapi::{
    Resource,
    api::{
        admissionregistration::v1 as admission, apps::v1 as apps, autoscaling::v2 as autoscaling, batch::v1 as batch,
        core::v1 as core, networking::v1 as networking, policy::v1 as policy, rbac::v1 as rbac,
        scheduling::v1 as scheduling, storage::v1 as storage,
    },
    schemars::SchemaGenerator,
};
use serde_json::Value;

/// The Kubernetes version whose fields are known. It follows the feature of k8s-openapi.
pub const KNOWN_VERSION: &str = "1.33";

struct Schemas {
    /// By API version and kind.
    kinds: HashMap<(&'static str, &'static str), Value>,
    definitions: serde_json::Map<String, Value>,
}

macro_rules! schemas {
    ($($kind:ty),* $(,)?) => {{
        let mut generator = SchemaGenerator::default();
        let kinds = [$(((<$kind>::API_VERSION, <$kind>::KIND), generator.subschema_for::<$kind>().to_value())),*];
        Schemas { kinds: kinds.into(), definitions: generator.take_definitions(false) }
    }};
}

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    schemas![
        admission::MutatingWebhookConfiguration,
        admission::ValidatingAdmissionPolicy,
        admission::ValidatingAdmissionPolicyBinding,
        admission::ValidatingWebhookConfiguration,
        apps::DaemonSet,
        apps::Deployment,
        apps::ReplicaSet,
        apps::StatefulSet,
        autoscaling::HorizontalPodAutoscaler,
        batch::CronJob,
        batch::Job,
        core::ConfigMap,
        core::LimitRange,
        core::Namespace,
        core::PersistentVolume,
        core::PersistentVolumeClaim,
        core::Pod,
        core::ResourceQuota,
        core::Secret,
        core::Service,
        core::ServiceAccount,
        networking::Ingress,
        networking::IngressClass,
        networking::NetworkPolicy,
        policy::PodDisruptionBudget,
        rbac::ClusterRole,
        rbac::ClusterRoleBinding,
        rbac::Role,
        rbac::RoleBinding,
        scheduling::PriorityClass,
        storage::CSIDriver,
        storage::StorageClass,
    ]
});

/// The paths of a manifest that its kind does not have. Empty for a kind that is not known.
pub fn paths(manifest: &Value) -> Vec<String> {
    let [version, kind] = ["apiVersion", "kind"].map(|field| manifest[field].as_str().unwrap_or_default());
    let mut found = Vec::new();
    if let Some((_, schema)) = SCHEMAS.kinds.iter().find(|(known, _)| **known == (version, kind)) {
        walk(manifest, schema, "", &mut found);
    }
    found
}

fn walk(value: &Value, schema: &Value, path: &str, found: &mut Vec<String>) {
    let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
    let defined = reference.and_then(|reference| SCHEMAS.definitions.get(reference.rsplit('/').next()?));
    let schema = defined.unwrap_or(schema);
    if let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) {
        for (key, field) in fields {
            match known.get(key) {
                Some(inner) => walk(field, inner, &format!("{path}/{key}"), found),
                None => found.push(format!("{path}/{key}")),
            }
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(item, &schema["items"], &format!("{path}/{index}"), found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_misspelt_field_is_found_at_any_depth_and_a_maps_keys_are_free() {
        let container =
            json!({"name": "web", "imagePullPolicy": "Never", "resource": {}, "resources": {"limits": {"any": 1}}});
        let template = json!({"metadata": {"labels": {"any": "a"}}, "spec": {"containers": [container]}});
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replica": 2, "template": template}});
        assert_eq!(super::paths(&web), ["/spec/replica", "/spec/template/spec/containers/0/resource"]);
        assert_eq!(super::paths(&json!({"apiVersion": "example.com/v1", "kind": "Deployment", "any": 1})), [""; 0]);
    }
}
