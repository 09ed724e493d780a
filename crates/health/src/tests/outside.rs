//! Objects that Argo CD's contributors have labelled. They are not kept in this repository.

use std::{collections::BTreeMap, env, fs, path::Path};

use serde_json::Value;

use crate::{fields::text, judge, kinds, rule_name};

#[test]
#[ignore = "reads $TRANCHE_OUTSIDE/cases/health.jsonl"]
fn verdicts_agree_with_argo_cds_labels() {
    let file = Path::new(&env::var("TRANCHE_OUTSIDE").unwrap()).join("cases/health.jsonl");
    let mut differences = Vec::new();
    // For each label: how many objects of custom kinds pass, and how many there are.
    let mut custom = BTreeMap::<String, (usize, usize)>::new();
    let mut by_rule_files = custom.clone();
    for line in fs::read_to_string(file).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (object, label) = (&case["object"], text(&case["argo"]));
        let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        let kind = text(&object["kind"]);
        let passes = judge(group, kind, object).passes();
        // Some objects that are labelled Healthy were recorded while being deleted, and ours never pass then.
        let is_deleted = !object["metadata"]["deletionTimestamp"].is_null();
        let label = if label == "Healthy" && is_deleted { "Deleted" } else { label };
        if rule_name(group, kind, object, None).starts_with("rules/") {
            let (passed, all) = by_rule_files.entry(label.to_owned()).or_default();
            (*passed, *all) = (*passed + usize::from(passes), *all + 1);
        }
        if kinds::rule(group, kind).is_none() {
            let (passed, all) = custom.entry(label.to_owned()).or_default();
            (*passed, *all) = (*passed + usize::from(passes), *all + 1);
        } else if label != "Suspended" && passes != (label == "Healthy") {
            differences.push(format!("{label} {kind}"));
        }
    }
    println!("custom kinds that pass: {custom:?}; of those, kinds with a rule file: {by_rule_files:?}");
    // docs/health.md says why a CronJob differs.
    assert_eq!(differences, ["Degraded CronJob"]);
    let (broken, healthy) = (custom["Degraded"], custom["Healthy"]);
    assert!(broken.0 * 100 <= broken.1 * 30, "{broken:?} broken objects pass");
    assert!(healthy.0 * 100 >= healthy.1 * 95, "{healthy:?} healthy objects pass");
}
