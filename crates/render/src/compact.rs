//! Keeping the bulk of a manifest as text.
//!
//! Parsed JSON takes up to 19 times the memory of its text. A CRD's schema is large, and a ConfigMap's data often differs on each
//! cluster. Both are needed only to apply the object and to compare it. Everything else reads the outline: the manifest
//! without them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::document::{MAX_DEPTH, depth};

/// A smaller CRD is not worth parsing again at each use.
const MIN_CRD_BYTES: usize = 4 << 10;

/// The JSON of a whole manifest.
#[derive(Debug)]
pub(crate) struct ManifestText {
    json: Box<str>,
    /// Clusters that take their turn together share one parsed copy.
    parsed: Mutex<Weak<Value>>,
}

impl PartialEq for ManifestText {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl ManifestText {
    pub fn as_str(&self) -> &str {
        &self.json
    }

    pub fn parse(&self) -> Arc<Value> {
        let mut parsed = self.parsed.lock();
        parsed.upgrade().unwrap_or_else(|| {
            // It was written from a value that was shallow enough to be read back.
            let whole = Arc::new(serde_json::from_str(self.as_str()).unwrap_or_default());
            *parsed = Arc::downgrade(&whole);
            whole
        })
    }
}

/// A manifest, as little of it parsed as is useful. It is stored and digested whole.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CompactManifest {
    /// The whole manifest, unless there is a `text`.
    pub outline: Arc<Value>,
    pub text: Option<Arc<ManifestText>>,
}

impl CompactManifest {
    pub fn new(mut manifest: Value) -> Self {
        let (parent, bulk, min_bytes) = match (manifest["apiVersion"].as_str(), manifest["kind"].as_str()) {
            (Some("apiextensions.k8s.io/v1"), Some("CustomResourceDefinition")) => ("/spec", "versions", MIN_CRD_BYTES),
            (Some("v1"), Some("ConfigMap")) => ("", "data", 0),
            _ => return Self { outline: Arc::new(manifest), text: None },
        };
        let (json, mut text) = (manifest.to_string().into_boxed_str(), None);
        // Text that is nested too deeply could not be read back.
        if json.len() >= min_bytes && depth(&manifest) <= MAX_DEPTH {
            manifest.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(bulk));
            text = Some(Arc::new(ManifestText { json, parsed: Mutex::default() }));
        }
        Self { outline: Arc::new(manifest), text }
    }

    /// The same manifest, sharing with `other` whatever they have in common.
    pub fn sharing(self, other: &Self) -> Self {
        Self {
            outline: if self.outline == other.outline { other.outline.clone() } else { self.outline },
            text: if self.text == other.text { other.text.clone() } else { self.text },
        }
    }

    /// The bytes of its JSON.
    pub fn size(&self) -> usize {
        self.text.as_ref().map_or_else(|| self.outline.to_string().len(), |text| text.as_str().len())
    }

    pub fn whole(&self) -> Arc<Value> {
        self.text.as_ref().map_or_else(|| self.outline.clone(), |text| text.parse())
    }
}

impl Serialize for CompactManifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.whole().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CompactManifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::new)
    }
}
