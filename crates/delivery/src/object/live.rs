//! Reducing an object to what is kept of it.

use jiff::Timestamp;
use serde_json::Value;
use tranche_api::{LiveObject, Verdict, marks};

use super::{defaults, managers};
use crate::rest::resource::Resource;

/// Gives the verdict on an object of this API group and kind.
pub type Judge = fn(&str, &str, &Value) -> Verdict;

pub(crate) fn reduce(resource: &Resource, object: &Value, judge: Judge) -> LiveObject {
    let metadata = &object["metadata"];
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let mark = |key: &str| metadata["annotations"][key].as_str();
    let verdict = judge(&resource.group, &resource.kind, object);
    // Silence means something only where a controller is expected to speak.
    let has_controller = resource.has_status || !object["status"].is_null();
    LiveObject {
        uid: text(&metadata["uid"]).unwrap_or_default(),
        resource_version: text(&metadata["resourceVersion"]).unwrap_or_default(),
        owner: mark(marks::OWNER).map(str::to_owned),
        cluster: mark(marks::CLUSTER).map(str::to_owned),
        helm_release: marks::helm_release(metadata).map(Into::into),
        labelled: metadata["labels"][marks::MANAGED] == "true",
        manager: mark(marks::OWNER).is_none().then(|| managers::maker(object)).flatten(),
        differs: None,
        created: mark(marks::CREATED) == Some("true"),
        inherited: mark(marks::INHERITED).map(str::to_owned),
        kept: marks::is_kept(metadata),
        holds_replicas: managers::holds_replicas(object),
        overrides_defaults: managers::others_hold_any(object, &defaults::DERIVED),
        is_headless: object["spec"]["clusterIP"] == "None",
        digest: mark(marks::DIGEST).map(str::to_owned),
        revision: mark(marks::REVISION).and_then(|number| number.parse().ok()),
        // Someone who wrote anything but "true" did not mean to allow a deletion.
        prune: mark(marks::PRUNE).map(|value| value == "true"),
        terminating: !metadata["deletionTimestamp"].is_null(),
        // Someone who mistypes a time did mean to pause.
        paused_until: mark(marks::PAUSE_REPAIR)
            .filter(|it| *it != "false")
            .map(|it| it.parse().unwrap_or(Timestamp::MAX)),
        pause_is_misspelt: mark(marks::PAUSE_REPAIR)
            .is_some_and(|it| !["true", "false"].contains(&it) && it.parse::<Timestamp>().is_err()),
        drift: Vec::new(),
        inspected: None,
        verdict: Verdict { silent: verdict.silent && has_controller, ..verdict },
    }
}

/// Whether one resource version of a resource is later than another. An aggregated API's may not be numbers; then
/// whatever arrives last is taken for the newer.
pub fn is_newer(version: &str, than: &str) -> bool {
    match (version.parse::<u128>(), than.parse::<u128>()) {
        (Ok(version), Ok(than)) => version > than,
        _ => true,
    }
}
