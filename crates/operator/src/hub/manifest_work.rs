//! An Open Cluster Management ManifestWork, reduced to what the operator keeps of one.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;
use tranche_delivery::manifest_work::Work;

/// It has no manifest, and so no Secret's value.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct ManifestWork {
    metadata: ObjectMeta,
    /// `None` if it cannot be read.
    pub work: Option<Work>,
}

impl From<Value> for ManifestWork {
    fn from(whole: Value) -> Self {
        let metadata = ObjectMeta::deserialize(&whole["metadata"]).unwrap_or_default();
        Self { metadata: ObjectMeta { annotations: None, ..metadata }, work: Work::read(&whole, tranche_health::judge) }
    }
}

impl Resource for ManifestWork {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "ManifestWork".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "work.open-cluster-management.io".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "manifestworks".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
