//! OpenShift's ClusterVersion.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{condition, explain, is_stale, text, with_cause},
    verdict::{degraded, outdated, waiting},
};

pub fn judge(object: &Value) -> Verdict {
    let unfinished = unfinished(object);
    let verdict = match (condition(object, "Failing", "True"), unfinished) {
        (Some(failing), unfinished) if condition(object, "Available", "True").is_some() => {
            Verdict { settled: unfinished.is_none(), ..degraded(explain(failing)) }
        }
        (Some(failing), _) => waiting(explain(failing)),
        (None, Some(unfinished)) => waiting(unfinished),
        (None, None) => condition(object, "Available", "False").map_or(Verdict::READY, |it| waiting(explain(it))),
    };
    if is_stale(object) { outdated(verdict) } else { verdict }
}

/// Why the cluster is not at the wanted release, if it is not.
fn unfinished(object: &Value) -> Option<String> {
    // The history is newest first. An older entry names a release that the cluster has since left.
    let latest = &object["status"]["history"][0];
    let asked = &object["spec"]["desiredUpdate"];
    let is_asked = !text(&asked["version"]).is_empty() || !text(&asked["image"]).is_empty();
    let wanted = if is_asked { asked } else { &object["status"]["desired"] };
    let agrees = |field: &str| text(&wanted[field]).is_empty() || wanted[field] == latest[field];
    if latest["state"] == "Completed" && agrees("version") && agrees("image") {
        return None;
    }
    let name = [text(&wanted["version"]), text(&wanted["image"])].into_iter().find(|name| !name.is_empty());
    let cause = condition(object, "ReleaseAccepted", "False").or_else(|| condition(object, "Progressing", "True"));
    Some(with_cause(format!("{} is not Completed", name.unwrap_or("its version")), cause.unwrap_or(&Value::Null)))
}
