//! A StatefulSet replaces no pod until the others are ready, and that includes the pod itself. So one that never became ready
//! keeps out its own fix until someone deletes it (kubernetes/kubernetes#67250). A Deployment that goes to `Recreate` and
//! to another size in mid-update does nothing at all, for as long as two of its ReplicaSets have pods.

use serde_json::Value;

use crate::fields::{condition, is_stale, items, number, text};

/// Whether [`stuck_pod`] can ever find anything for a workload with this manifest.
pub fn may_get_stuck(manifest: &Value) -> bool {
    manifest["kind"] == "StatefulSet" || manifest["spec"]["strategy"]["type"] == "Recreate"
}

/// What to delete next, if anything: of a StatefulSet's pods or a Deployment's ReplicaSets, one that is not ready and is in
/// the way of its template.
pub fn stuck_pod<'a>(workload: &Value, children: &'a [Value]) -> Option<&'a Value> {
    if workload["kind"] == "Deployment" {
        stuck_replica_set(workload, children)
    } else {
        of_stateful_set(workload, children)
    }
}

fn is_owned(child: &Value, owner: &Value) -> bool {
    items(&child["metadata"]["ownerReferences"]).iter().any(|it| it["uid"] == owner["metadata"]["uid"])
}

fn stuck_replica_set<'a>(deployment: &Value, sets: &'a [Value]) -> Option<&'a Value> {
    let spec = &deployment["spec"];
    let active: Vec<_> =
        sets.iter().filter(|set| is_owned(set, deployment) && number(&set["spec"]["replicas"]) > 0).collect();
    let size =
        |set: &Value| text(&set["metadata"]["annotations"]["deployment.kubernetes.io/desired-replicas"]).parse::<i64>();
    let is_stuck =
        active.len() > 1 && active.iter().any(|set| size(set).is_ok_and(|size| size != number(&spec["replicas"])));
    let may_act = is_stuck && spec["strategy"]["type"] == "Recreate" && spec["paused"] != true && !is_stale(deployment);
    active.into_iter().find(|set| may_act && number(&set["status"]["readyReplicas"]) == 0)
}

fn of_stateful_set<'a>(set: &Value, pods: &'a [Value]) -> Option<&'a Value> {
    let (strategy, update) = (&set["spec"]["updateStrategy"], text(&set["status"]["updateRevision"]));
    if is_stale(set) || update.is_empty() || strategy["type"] == "OnDelete" {
        return None;
    }
    let is_own = |pod: &&Value| is_owned(pod, set);
    let unready: Vec<_> = pods.iter().filter(is_own).filter(|pod| condition(pod, "Ready", "True").is_none()).collect();
    let revision = |pod: &'a Value| text(&pod["metadata"]["labels"]["controller-revision-hash"]);
    let ordinal = |pod: &Value| text(&pod["metadata"]["name"]).rsplit('-').next()?.parse::<i64>().ok();
    // Below the partition, a pod is meant to stay as it is.
    let first = number(&set["spec"]["ordinals"]["start"]) + number(&strategy["rollingUpdate"]["partition"]);
    // While the new template is in doubt, a pod of the last one that was fully out is better left to recover.
    let is_in_doubt = unready.iter().any(|pod| revision(pod) == update);
    let stuck = unready.into_iter().filter(|pod| {
        let may_recover = is_in_doubt && set["status"]["currentRevision"] == revision(pod);
        ![update, ""].contains(&revision(pod))
            && !may_recover
            && ordinal(pod) >= Some(first)
            && pod["metadata"]["deletionTimestamp"].is_null()
    });
    // The set makes its pods again from the lowest up.
    stuck.min_by_key(|pod| ordinal(pod))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each pod is its template and whether it is ready. The set was on `good`, and is to be on `new`.
    fn deleted(strategy: Value, pods: &[(&str, bool)]) -> Option<String> {
        let set = json!({"metadata": {"uid": "u", "generation": 3}, "spec": {"updateStrategy": strategy},
            "status": {"observedGeneration": 3, "currentRevision": "good", "updateRevision": "new"}});
        let pod = |(index, &(template, is_ready)): (usize, &(&str, bool))| {
            let owner = if template == "foreign" { "other" } else { "u" };
            let metadata = json!({"name": format!("db-{index}"), "labels": {"controller-revision-hash": template}, "ownerReferences": [{"uid": owner}]});
            json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]}})
        };
        let pods: Vec<_> = pods.iter().enumerate().map(pod).collect();
        stuck_pod(&set, &pods).map(|pod| text(&pod["metadata"]["name"]).to_owned())
    }

    #[test]
    fn only_an_unready_pod_of_a_replaced_template_goes() {
        assert_eq!(deleted(json!({}), &[("good", true), ("bad", false), ("bad", false)]).unwrap(), "db-1");
        assert_eq!(deleted(json!({}), &[("good", false)]).unwrap(), "db-0");
        assert_eq!(deleted(json!({}), &[("bad", true), ("new", false), ("foreign", false)]), None);
        assert_eq!(deleted(json!({}), &[("good", false), ("new", false)]), None);
        assert_eq!(deleted(json!({"type": "OnDelete"}), &[("bad", false)]), None);
        assert_eq!(deleted(json!({"rollingUpdate": {"partition": 1}}), &[("bad", false), ("bad", true)]), None);
    }
}
