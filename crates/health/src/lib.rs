//! Judges how a Kubernetes object is doing, from the object alone.
//!
//! ```text
//! object ─► a policy's Check, its kind's rule, or the conventions ─► Verdict { readiness, settled, failed, message }
//! ```
//!
//! A status is believed only when it answers the object's generation, so that the last version's health is never taken
//! for the new one's.

mod check;
mod cluster_version;
mod conventions;
mod difference;
mod fields;
mod kinds;
mod olm;
mod pod;
mod scaling;
mod simple;
mod verdict;
mod workload;

pub use check::{Check, CheckError};
pub use difference::difference;
pub use olm::companion;
pub use pod::pod_cause;
use serde_json::Value;
use tranche_api::{Verdict, marks};

/// The verdict on an object of this API group and kind.
pub fn judge(group: &str, kind: &str, object: &Value) -> Verdict {
    let rule = kinds::rule(group, kind).unwrap_or(conventions::judge);
    by_metadata(group, kind, object).unwrap_or_else(|| rule(object))
}

/// Whether [`judge`] calls the object Ready only because its status reports nothing yet. Its controller, if it has one,
/// may be about to say otherwise.
pub fn is_silent(group: &str, kind: &str, object: &Value) -> bool {
    kinds::rule(group, kind).is_none()
        && by_metadata(group, kind, object).is_none()
        && fields::is_blank(&object["status"])
}

/// The verdicts that come before any rule or check.
fn by_metadata(group: &str, kind: &str, object: &Value) -> Option<Verdict> {
    // How a Job ended stands while it is cleaned up.
    let is_finished_job = (group, kind) == ("batch", "Job") && workload::job(object).settled;
    if !object["metadata"]["deletionTimestamp"].is_null() && !is_finished_job {
        return Some(simple::terminating(object));
    }
    (object["metadata"]["annotations"][marks::READINESS] == "ignore").then_some(Verdict::READY)
}

#[cfg(test)]
mod tests;
