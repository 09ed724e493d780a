//! Resources that the hub has and this release cannot parse, as when the CRDs are newer than the operator.
//!
//! Such a resource must not look deleted, or its objects would be taken off the members. So the store holds a placeholder
//! for it, with its metadata and an annotation that gives the cause. Each rollout that may depend on one halts.

use kube::{Resource, ResourceExt};
use tranche_plan::rollout::SpecError;

use super::kind::HubKind;

/// The annotation of a placeholder. It exists only in memory.
pub const CAUSE: &str = "tranche.dev/unreadable";

/// Why a resource cannot be read, if this is its placeholder.
pub fn cause(resource: &impl Resource) -> Option<&str> {
    resource.meta().annotations.as_ref()?.get(CAUSE).map(String::as_str)
}

pub fn is_readable(resource: &impl Resource) -> bool {
    cause(resource).is_none()
}

pub fn message<K: HubKind>(resource: &K) -> Option<String> {
    let (kind, name) = (K::kind(&()), resource.name_any());
    Some(format!(
        "{kind} {name} cannot be read: {}. Correct it, or upgrade the operator if its CRDs are newer",
        cause(resource)?
    ))
}

/// What halts a rollout that may depend on this resource, if it cannot be read.
pub fn spec_error<K: HubKind>(resource: &K) -> Option<SpecError> {
    message(resource).map(|message| SpecError::invalid(&message))
}
