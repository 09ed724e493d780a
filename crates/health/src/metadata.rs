//! The verdicts that come before any rule or check.

use serde_json::Value;
use tranche_api::{Verdict, marks};

use crate::{simple, workload};

/// For an object that is being deleted, or whose readiness is to be ignored.
pub fn by_metadata(group: &str, kind: &str, object: &Value) -> Option<Verdict> {
    // How a Job ended stands while it is cleaned up.
    let is_finished_job = (group, kind) == ("batch", "Job") && workload::job(object).settled;
    if !object["metadata"]["deletionTimestamp"].is_null() && !is_finished_job {
        return Some(simple::terminating(object));
    }
    (object["metadata"]["annotations"][marks::READINESS] == "ignore").then_some(Verdict::READY)
}
