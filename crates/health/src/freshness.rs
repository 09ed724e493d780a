//! Whether a status that names no generation is about the present spec.
//!
//! The API server notes in `managedFields` when each manager last changed its fields, to the second. A status that was
//! written after the spec is taken to answer it.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    argo_cd, conventions,
    fields::{is_blank, last_write, number},
    kinds,
};

/// The verdict, made `silent` if the status may be about an earlier spec. One that is known to be cannot fail the object.
pub fn weigh(group: &str, kind: &str, object: &Value, verdict: Verdict) -> Verdict {
    let is_first_spec = number(&object["metadata"]["generation"]) <= 1;
    let names_its_spec = || argo_cd::names_its_spec(object) || conventions::names_a_generation(object);
    if is_first_spec || !kinds::reports_on_each_change(group, kind) || is_blank(&object["status"]) || names_its_spec() {
        return verdict;
    }
    let spec = last_write(object, |fields| {
        fields.as_object().is_some_and(|all| all.keys().any(|key| key != "f:metadata" && key != "f:status"))
    });
    match last_write(object, |fields| fields["f:status"].is_object()).zip(spec) {
        Some((status, spec)) if status > spec => verdict,
        Some((status, spec)) if status < spec => Verdict { silent: true, failed: false, ..verdict },
        _ => Verdict { silent: true, ..verdict },
    }
}
