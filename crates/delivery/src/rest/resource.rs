//! A kind that a member serves, and the paths of its objects.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tranche_api::ObjectId;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind that a member serves, at one version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
    pub(crate) has_status: bool,
    pub(crate) has_scale: bool,
}

impl Resource {
    /// A namespaced kind of the core group that has a status, for a caller that knows it without discovery.
    pub fn core(kind: &str, plural: &str) -> Self {
        let (group, version, kind, plural) = (String::new(), "v1".into(), kind.into(), plural.into());
        Self { group, version, kind, plural, namespaced: true, has_status: true, has_scale: false }
    }

    /// Whether it has a status subresource, and so probably a controller.
    pub fn has_status(&self) -> bool {
        self.has_status
    }

    /// Its `apiVersion`.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    /// The identity on the member of a manifest of this kind.
    pub fn identify(&self, listed: &ObjectId) -> ObjectId {
        ObjectId { namespace: if self.namespaced { listed.namespace.clone() } else { String::new() }, ..listed.clone() }
    }

    /// The path of the list that an object of this kind is in.
    pub(crate) fn collection(&self, id: &ObjectId) -> String {
        self.list(Some(&*id.namespace).filter(|_| self.namespaced))
    }

    /// The path of the list of those in one namespace, or in all.
    pub(crate) fn list(&self, namespace: Option<&str>) -> String {
        let scope = namespace.map(|namespace| format!("/namespaces/{}", escape(namespace))).unwrap_or_default();
        format!("{}{scope}/{}", prefix(&self.group, &self.version), escape(&self.plural))
    }

    pub(crate) fn path(&self, id: &ObjectId) -> String {
        format!("{}/{}", self.collection(id), escape(&id.name))
    }
}

pub(crate) fn escape(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED).to_string()
}

pub fn prefix(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        _ => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
