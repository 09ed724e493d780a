//! A policy's own rule for the readiness of some of its objects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ObjectId, group_of};

/// CEL expressions over `self`, the live object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// The API group and version of the objects. Any version of the group is selected.
    #[schemars(length(min = 1))]
    pub api_version: String,
    /// Their kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// Their namespace. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// True when the object is Ready. Reading a field that is not there yet means not ready.
    #[schemars(length(min = 1))]
    pub ready: String,
    /// True when an object that is not ready still serves, below strength.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
    /// True when waiting will not mend it, so that the cluster is `failed` at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
}

impl HealthCheck {
    /// Whether it is the rule for this object.
    pub fn selects(&self, id: &ObjectId) -> bool {
        id.is(group_of(&self.api_version), &self.kind)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
    }
}
