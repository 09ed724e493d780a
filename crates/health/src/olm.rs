//! The Operator Lifecycle Manager's Subscription, and the ClusterServiceVersion that it installs.

use serde_json::Value;
use tranche_api::{ObjectId, Update, Verdict, marks};

use crate::{
    fields::{condition, explain, text, with_cause},
    verdict::{degraded, moving, waiting},
};

pub const GROUP: &str = "operators.coreos.com";
pub const CSV: &str = "ClusterServiceVersion";

/// The object that has to pass as well as this one: a Subscription's ClusterServiceVersion, once it names one.
pub fn companion(group: &str, kind: &str, object: &Value) -> Option<ObjectId> {
    if (group, kind) != (GROUP, "Subscription") {
        return None;
    }
    // `currentCSV` may be an upgrade that nobody will approve, and so never exist.
    let status = &object["status"];
    let name = [text(&status["installedCSV"]), text(&status["currentCSV"])].into_iter().find(|it| !it.is_empty())?;
    let namespace = text(&object["metadata"]["namespace"]);
    Some(ObjectId { group: GROUP.into(), kind: CSV.into(), namespace: namespace.into(), name: name.into() })
}

fn is_held(subscription: &Value) -> bool {
    condition(subscription, "InstallPlanPending", "True").is_some_and(|it| it["reason"] == "RequiresApproval")
}

/// The version that waits for approval. One InstallPlan serves a whole namespace, and need not change this Subscription.
pub fn update(subscription: &Value) -> Option<Update> {
    let status = &subscription["status"];
    let (plan, csv) = (status["installPlanRef"]["name"].as_str()?, status["currentCSV"].as_str()?);
    (is_held(subscription) && status["installedCSV"] != csv)
        .then(|| Update::Offered { plan: plan.into(), csv: csv.into() })
}

pub fn subscription(object: &Value) -> Verdict {
    let status = &object["status"];
    let any_of = |types: &[&str]| types.iter().find_map(|type_| condition(object, type_, "True"));
    let installed = text(&status["installedCSV"]);
    // What is installed goes on serving, whatever becomes of its upgrade.
    let fault = any_of(&["ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed"]).map(explain);
    if let Some(fault) = fault.or_else(|| (status["state"] == "UpgradeFailed").then(|| "its upgrade failed".into())) {
        return if installed.is_empty() { waiting(fault) } else { degraded(fault) };
    }
    let wanted = match text(&object["metadata"]["annotations"][marks::APPROVE_CSV]) {
        "" if is_held(object) && !installed.is_empty() => installed,
        "" => text(&status["currentCSV"]),
        approved => approved,
    };
    let cause = any_of(&["InstallPlanPending", "BundleUnpacking", "CatalogSourcesUnhealthy"]).unwrap_or(&Value::Null);
    let name = if wanted.is_empty() { "its operator" } else { wanted };
    let message = match update(object) {
        Some(Update::Offered { csv, .. }) if csv != wanted => {
            format!("{name} is not installed yet: OLM offers {csv} instead, which is not approved")
        }
        _ => with_cause(format!("{name} is not installed yet"), cause),
    };
    match installed {
        "" => waiting(message),
        _ if installed != wanted => moving(message),
        _ => Verdict::READY,
    }
}

/// Failed is not final: OLM installs it again once the cause is gone.
pub fn csv(object: &Value) -> Verdict {
    match text(&object["status"]["phase"]) {
        "Succeeded" => Verdict::READY,
        "" => waiting("it is not installed yet"),
        phase => waiting(with_cause(format!("its phase is {phase}"), &object["status"])),
    }
}
