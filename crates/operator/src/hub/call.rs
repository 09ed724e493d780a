//! One request to the hub, with the words that name it if it fails.
//!
//! kube's `Api` is not used for these: each of its methods is compiled again for each kind.

use http::{HeaderValue, header::CONTENT_TYPE};
use kube::{
    api::{Patch, PatchParams, PostParams},
    core::{Request, request},
};
use serde_json::Value;
use tranche_api::marks;

use super::kind::HubKind;
use crate::runtime::key::Key;

pub const JSON_PATCH: &str = "application/json-patch+json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

type Built = Result<http::Request<Vec<u8>>, request::Error>;

pub struct Call {
    /// As in "cannot update FleetCluster fleet/edge-1".
    pub what: String,
    pub request: Built,
}

impl Call {
    /// `build` is given the collection that the resource is in.
    pub fn new<K: HubKind>(verb: &str, key: &Key, build: impl FnOnce(Request) -> Built) -> Self {
        let request = build(Request::new(K::url_path(&(), Some(&key.namespace))));
        Self { what: format!("{verb} {} {key}", K::kind(&())), request }
    }

    pub fn create<K: HubKind>(key: &Key, body: Vec<u8>) -> Self {
        let params = PostParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PostParams::default() };
        Self::new::<K>("create", key, |at| at.create(&params, body))
    }

    /// A patch of this content type, to the resource or to its status.
    pub fn patch<K: HubKind>(verb: &str, key: &Key, of_status: bool, content_type: &'static str, patch: Value) -> Self {
        let params = PatchParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PatchParams::default() };
        Self::new::<K>(verb, key, |at| {
            let mut request = match of_status {
                true => at.patch_subresource("status", &key.name, &params, &Patch::Merge(patch)),
                false => at.patch(&key.name, &params, &Patch::Merge(patch)),
            }?;
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
            Ok(request)
        })
    }
}
