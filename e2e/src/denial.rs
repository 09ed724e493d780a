//! A real ValidatingAdmissionPolicy that denies one operation.

use serde_json::{Value, json};

use crate::{Cluster, eventually};

/// Denies an operation on a resource in a scenario's namespace on one member, until dropped.
pub struct Denial(Cluster);

impl Denial {
    /// Returns once it is in force. The namespace must exist.
    pub fn install(member: &Cluster, operation: &str, resource: &str) -> Self {
        let name = &member.namespace;
        let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let rule = |operation: &str, resource: &str| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let mut probe = rule("CREATE", "serviceaccounts");
        probe["resourceNames"] = json!(["probe"]);
        let constraints = json!({"resourceRules": [rule(operation, resource), probe]});
        let policy =
            json!({"matchConstraints": constraints, "validations": [{"expression": "false", "message": "not now"}]});
        let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
        let binding = json!({"policyName": name, "validationActions": ["Deny"], "matchResources": here});
        member
            .apply(&[object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]);
        eventually(|| {
            let tried = member.kubectl_with(&["create", "serviceaccount", "probe", "--dry-run=server"], "");
            if tried.stderr.contains("not now") { Ok(()) } else { Err(format!("{tried:?}")) }
        });
        Self(member.clone())
    }
}

impl Drop for Denial {
    fn drop(&mut self) {
        let kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy";
        self.0.kubectl_with(&["delete", kinds, &self.0.namespace], "");
    }
}
