//! What an edit of a rollout's own spec changes, and which of those changes weaken a safeguard.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_api::{
    Amount, DeletionPolicy, FleetCluster, Gate, OnFailure, RolloutSpec, Stage, StageApproval, one_line, some_names,
};

use crate::rollout::spec::selection::{is_canary, selects};

/// The safeguards that `after` has less of than `before`. `clusters` has each cluster as it was, and as it will be.
pub fn weakened_safeguards(
    before: &RolloutSpec,
    after: &RolloutSpec,
    clusters: &[(&FleetCluster, &FleetCluster)],
) -> Vec<String> {
    let kept: Vec<_> =
        clusters.iter().copied().filter(|(was, is)| selects(before, was) && selects(after, is)).collect();
    let names = |test: &dyn Fn(&FleetCluster, &FleetCluster) -> bool| {
        some_names(kept.iter().filter(|(was, is)| test(was, is)).map(|(_, is)| is.name()))
    };
    let (old, new, mut found) = (&before.strategy, &after.strategy, Vec::new());
    let mut note = |is_so: bool, words: String| found.extend(is_so.then_some(words));

    let is_guarded = |stage: &Stage| stage.approval == StageApproval::Required;
    for stage in old.stages.iter().filter(|stage| is_guarded(stage)) {
        let stays = new.stages.iter().any(|other| other.name == stage.name && is_guarded(other));
        let was_in = |cluster: &FleetCluster| stage_of(before, cluster).is_some_and(|its| its.name == stage.name);
        let freed = names(&|was, is| was_in(was) && !stage_of(after, is).is_some_and(is_guarded));
        let is_empty = !kept.iter().any(|(was, _)| was_in(was));
        note(!freed.is_empty(), format!("the approval of stage {} no longer guards {freed}", stage.name));
        note(is_empty && !stays, format!("the approval of stage {} is removed", stage.name));
    }
    for gate in &before.gates {
        match after.gates.iter().find(|other| other.name == gate.name) {
            None => note(true, format!("the gate {} is removed", gate.name)),
            Some(other) if other.query != gate.query => note(true, format!("the gate {} has another query", gate.name)),
            Some(other) => {
                let same_pace =
                    Gate { interval: gate.interval.clone(), timeout: gate.timeout.clone(), ..other.clone() };
                note(same_pace != *gate, format!("the gate {} checks something else", gate.name));
            }
        }
    }
    let former = names(&|was, is| is_canary(before, was) && !is_canary(after, is));
    note(!former.is_empty(), format!("no longer a canary: {former}"));
    note(
        (before.deletion_policy, after.deletion_policy) == (DeletionPolicy::Orphan, DeletionPolicy::Delete),
        "deletionPolicy is Delete: deleting the rollout would delete its objects on every cluster".into(),
    );
    note(
        (old.on_failure, new.on_failure) == (OnFailure::Rollback, OnFailure::Halt),
        "a failure no longer rolls back".into(),
    );

    let rises = |old: &Amount, new: &Amount| new.of(kept.len()) > old.of(kept.len());
    for (field, old, new) in [
        ("maxFailures", &old.max_failures, &new.max_failures),
        ("maxUnreachable", &old.max_unreachable, &new.max_unreachable),
        ("maxRemovals", &old.max_removals, &new.max_removals),
    ] {
        note(rises(old, new), format!("{field} rises from {old} to {new}"));
    }
    let pace = |spec: &RolloutSpec, cluster| {
        let stage = stage_of(spec, cluster);
        let at_once = stage.and_then(|stage| stage.max_concurrency.as_ref()).unwrap_or(&spec.strategy.max_concurrency);
        let soak = stage.and_then(|stage| stage.soak.as_ref()).unwrap_or(&spec.strategy.soak);
        (at_once.of(kept.len()).max(Some(1)), soak.get())
    };
    let paces: Vec<_> = kept.iter().map(|(was, is)| (is.name(), pace(before, was), pace(after, is))).collect();
    let hurried = some_names(paces.iter().filter(|(_, old, new)| new.0 > old.0).map(|(name, ..)| name));
    note(!hurried.is_empty(), format!("maxConcurrency rises for {hurried}"));
    let shortened = some_names(paces.iter().filter(|(_, old, new)| new.1 < old.1).map(|(name, ..)| name));
    note(!shortened.is_empty(), format!("the soak is shorter for {shortened}"));

    note(!before.windows.is_empty() && after.windows.is_empty(), "the windows are removed".into());
    let dropped = some_names(before.depends_on.iter().filter(|name| !after.depends_on.contains(name)));
    note(!dropped.is_empty(), format!("it no longer waits for {dropped}"));
    note(before.promote_from.is_some() && after.promote_from.is_none(), "it no longer waits for a promotion".into());
    note(before.preflight && !after.preflight, "preflight is turned off".into());
    note(before.backup.is_some() && after.backup.is_none(), "backups are turned off".into());
    note(
        before.service_account.is_some() && after.service_account.is_none(),
        "serviceAccount is removed, so it writes with each cluster's own credentials".into(),
    );
    found
}

/// The stage that a selected cluster is in. A canary is in none.
pub fn stage_of<'a>(spec: &'a RolloutSpec, cluster: &FleetCluster) -> Option<&'a Stage> {
    let labels = cluster.metadata.labels.clone().unwrap_or_default();
    spec.strategy.stages.iter().find(|stage| !is_canary(spec, cluster) && stage.selects(&labels))
}

/// Each field that differs, as `strategy.soak: "10m" to "0s"`.
pub fn changed_fields(before: &RolloutSpec, after: &RolloutSpec) -> Vec<String> {
    let mut found = Vec::new();
    compare("", &json!(before), &json!(after), &mut found);
    found
}

fn compare(path: &str, before: &Value, after: &Value, found: &mut Vec<String>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let shown = |value: &Value| if value.is_null() { "none".into() } else { one_line(&value.to_string(), 120) };
    let names =
        |items: &[Value]| items.iter().map(|item| item["name"].as_str().map(str::to_owned)).collect::<Option<Vec<_>>>();
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().for_each(|key| compare(&below(key), &before[key], &after[key], found));
        }
        (Value::Array(old), Value::Array(new)) if names(old).is_some() && names(old) == names(new) => {
            for ((old, new), name) in old.iter().zip(new).zip(names(old).unwrap_or_default()) {
                compare(&format!("{path}[{name}]"), old, new, found);
            }
        }
        _ => found.push(format!("{path}: {} to {}", shown(before), shown(after))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(strategy: Value, more: Value) -> RolloutSpec {
        let mut spec = json!({"clusterSelector": {}, "policies": ["web"], "strategy": strategy});
        more.as_object().into_iter().flatten().for_each(|(key, value)| spec[key] = value.clone());
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn only_the_edit_that_loosens_is_reported() {
        let cluster = |name: &str| {
            let cluster = json!({"metadata": {"name": name, "labels": {"env": name}}, "spec": {}});
            serde_json::from_value::<FleetCluster>(cluster).unwrap()
        };
        let [lab, shop] = ["lab", "shop"].map(cluster);
        let clusters = [(&lab, &lab), (&shop, &shop)];
        let stage = |env: &str, approval: &str| json!({"stages": [{"name": "live", "approval": approval, "clusterSelector": {"matchLabels": {"env": env}}}]});
        let (none, gate) = (json!({}), json!({"gates": [{"name": "errors", "query": "up"}]}));
        for (strict, loose, words) in [
            (
                spec(stage("shop", "Required"), none.clone()),
                spec(stage("shop", "Automatic"), none.clone()),
                "no longer guards shop",
            ),
            (
                spec(stage("shop", "Required"), none.clone()),
                spec(stage("shpo", "Required"), none.clone()),
                "no longer guards shop",
            ),
            (
                spec(json!({"canaries": ["lab"]}), none.clone()),
                spec(none.clone(), none.clone()),
                "no longer a canary: lab",
            ),
            (spec(none.clone(), gate), spec(none.clone(), none.clone()), "the gate errors is removed"),
            (
                spec(json!({"soak": "1h"}), none.clone()),
                spec(json!({"soak": "5m"}), none.clone()),
                "shorter for lab, shop",
            ),
            (spec(none.clone(), none.clone()), spec(json!({"maxFailures": "50%"}), none.clone()), "from 0 to 50%"),
            (
                spec(none.clone(), none.clone()),
                spec(none.clone(), json!({"deletionPolicy": "Delete"})),
                "deletionPolicy",
            ),
        ] {
            let found = weakened_safeguards(&strict, &loose, &clusters);
            assert!(found.len() == 1 && found[0].contains(words), "{found:?}");
            assert_eq!(weakened_safeguards(&loose, &strict, &clusters), [""; 0]);
            assert_eq!(changed_fields(&strict, &loose).len(), 1);
        }
        let guarded = spec(stage("shop", "Required"), none);
        assert!(
            weakened_safeguards(&guarded, &guarded, &[(&shop, &lab)])[0].contains("no longer guards"),
            "a relabelled cluster"
        );
    }
}
