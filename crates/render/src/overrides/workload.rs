//! Where a workload keeps its pods' spec.

use serde_json::Value;

/// The containers in one list of a workload's pod spec, each with its path. Like Karmada, it goes by the kind alone.
pub fn containers<'a>(object: &'a mut Value, list: &'a str) -> impl Iterator<Item = (String, &'a mut Value)> {
    let spec = match object["kind"].as_str() {
        Some("Pod") => Some("/spec"),
        Some("Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job") => Some("/spec/template/spec"),
        Some("CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    };
    let found = spec.and_then(|spec| Some((spec, object.pointer_mut(spec)?.get_mut(list)?.as_array_mut()?)));
    found.into_iter().flat_map(move |(spec, items)| {
        let containers = items.iter_mut().enumerate().filter(|(_, container)| container.is_object());
        containers.map(move |(index, container)| (format!("{spec}/{list}/{index}"), container))
    })
}
