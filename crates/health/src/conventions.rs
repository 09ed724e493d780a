//! Every kind without a rule of its own. One with no status is ready when it exists.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{condition, explain, is_stale},
    verdict::{UNSEEN, failed, waiting},
};

pub fn judge(object: &Value) -> Verdict {
    let unready = condition(object, "Ready", "False").or_else(|| condition(object, "Ready", "Unknown"));
    let mut verdict = unready.map_or(Verdict::READY, |ready| waiting(explain(ready)));
    if object["status"]["observedGeneration"].is_i64() && is_stale(object) {
        (verdict.settled, verdict.message) = (false, UNSEEN.into());
    } else if let Some(stalled) = condition(object, "Stalled", "True") {
        verdict = failed(explain(stalled));
    } else if let Some(reconciling) = condition(object, "Reconciling", "True") {
        (verdict.settled, verdict.message) = (false, explain(reconciling));
    }
    verdict
}
