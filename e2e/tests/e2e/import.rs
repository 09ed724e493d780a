//! `tranche import`.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, tranche};

use crate::{each, outside};

fn items(list: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(list).unwrap()["items"].as_array().unwrap().clone()
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// An ACM Policy that informs, with a template for each compliance type and object.
fn acm_policy(templates: &[(&str, Value)]) -> Value {
    let templates = templates.iter().map(|(kind, object)| json!({"complianceType": kind, "objectDefinition": object}));
    let spec =
        json!({"namespaceSelector": {"include": ["import-own"]}, "object-templates": templates.collect::<Vec<_>>()});
    let configuration = json!({"kind": "ConfigurationPolicy", "metadata": {"name": "base"}, "spec": spec});
    json!({"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "metadata": {"name": "base"},
        "spec": {"remediationAction": "inform", "policy-templates": [{"objectDefinition": configuration}]}})
}

#[test]
fn the_exit_status_says_whether_anything_was_converted() {
    let import = |input: String| tranche(&["import", "-f", "-"], input);
    let nothing = import(config_map("stray", "1").to_string());
    assert!(nothing.stdout.is_empty() && nothing.stderr.contains("ConfigMap stray\n  unused"), "{nothing:?}");
    nothing.fails(1, "nothing could be converted");
    import("a: [".into()).fails(2, "standard input: line");
    import(with_spec(acm_policy(&[]), json!({"disabled": "no"})).to_string())
        .fails(2, "spec.disabled must be true or false");

    let policy = acm_policy(&[("musthave", secret("key", json!({"password": "hunter2"})))]);
    let ran = tranche(&["import", "-n", "fleet", "-o", "json", "-f", "-"], policy.to_string());
    assert!(!ran.stdout.contains("hunter2") && !ran.stderr.contains("hunter2"));
    let [source, policy] = &items(&ran.ok())[..] else { panic!("not a Secret and a policy") };
    assert_eq!([&source["kind"], &policy["metadata"]["namespace"]], ["Secret", "fleet"]);
    assert_eq!(policy["spec"]["manifestsFrom"], json!([{"secretRef": {"name": source["metadata"]["name"]}}]));
}

#[test]
fn a_status_in_a_template_passes_only_the_objects_that_have_it() {
    let thing = |status| json!({"apiVersion": "a.io/v1", "kind": "Thing", "metadata": {"name": "t", "namespace": "a"}, "status": status});
    let wanted = thing(
        json!({"up-to-date": true, "parts": 2, "namespace": "a\"b", "history": [{"state": "Done", "version": "2"}]}),
    );
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &policy,
        tranche(&["import", "-f", "-"], acm_policy(&[("musthave", wanted.clone())]).to_string()).ok(),
    )
    .unwrap();
    let live = [
        json!({"history": [{"state": "Begun"}, {"version": "2"}, {"state": "Done", "version": "2", "at": "noon"}]}),
        json!({"history": [{"state": "Begun", "version": "2"}, {"state": "Done", "version": "1"}]}),
        json!({"up-to-date": null}),
    ];
    let live = live.map(|status| with(wanted.clone(), json!({"status": status})));
    let ran = tranche(&["health", "-o", "json", "-f", "-", "--policy", policy.path().to_str().unwrap()], list(&live));
    let verdicts: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_eq!(verdicts.iter().map(|it| &it["readiness"]).collect::<Vec<_>>(), ["Ready", "NotReady", "NotReady"]);
}

#[test]
fn an_upgrade_that_is_not_enabled_writes_nothing_until_it_is_resumed() {
    let fleet = Scenario::begin("import-own");
    fleet.spoke(1).apply(&[namespace(fleet.name), config_map("legacy", "old")]);
    let policy = acm_policy(&[
        ("musthave", config_map("site", "{{hub .ManagedClusterName hub}} $(cluster.name)")),
        ("musthave", secret("key", json!({"password": "hunter2"}))),
        ("mustnothave", with(config_map("legacy", ""), json!({"data": null}))),
    ]);
    let upgrade = json!({"apiVersion": "ran.openshift.io/v1alpha1", "kind": "ClusterGroupUpgrade", "metadata": {"name": "go"},
        "spec": {"enable": false, "clusters": ["spoke1"], "managedPolicies": ["base"]}});
    let before = fleet.member_writes();
    fleet.hub.try_apply(fleet.tranche_with("import -f -", &[policy, upgrade]).ok()).ok();
    fleet.hub.patch("cgr/go", json!({"spec": {"strategy": {"settle": "0s"}}}));
    fleet.wait_for("go", 1, "Suspended");
    assert_eq!(fleet.writes_since(&before), [0; 6]);

    fleet.tranche("resume go").ok();
    fleet.wait_for("go", 1, "Succeeded");
    assert_eq!(fleet.spoke(1).get("configmaps/site")["data"]["value"], "spoke1 $(cluster.name)");
    assert!(fleet.spoke(1).has("secrets/key") && !fleet.spoke(1).has("configmaps/legacy"));
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn the_hub_accepts_talms_samples() {
    let fleet = Scenario::begin("import-talm");
    let ran = tranche(&["import", "-f", &outside("cases/import/talm")], "");
    assert!(ran.stderr.contains("is renamed to version") && ran.stderr.contains("changed: spec.preCaching"));
    assert_eq!(fleet.hub.try_apply(ran.ok()).stderr, "");
    assert_eq!(fleet.hub.get("fleetpolicies")["items"].as_array().unwrap().len(), 9);
    let chained = fleet.hub.get("clustergrouprollouts/cgu-a")["spec"].take();
    assert_eq!([&chained["suspend"], &chained["dependsOn"]], [&json!(true), &json!(["cgu-c"])]);
    let watching = fleet.hub.get("fleetpolicies/common-cnfdf22-subscriptions-policy");
    assert_eq!(watching["spec"]["remediation"], "Inform");
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn karmadas_sample_rolls_out_with_its_overrides() {
    let fleet = Scenario::begin("import-karmada");
    fleet
        .hub
        .apply(&[1, 2].map(|it| cluster(&format!("member{it}"), json!({}), json!({"name": format!("spoke{it}")}))));
    let ran = tranche(&["import", "-f", &outside("cases/import/karmada")], "");
    assert!(ran.stderr.contains("no equivalent: spec.placement.replicaScheduling"));
    fleet.hub.try_apply(ran.ok()).ok();
    fleet.hub.patch("cgr/nginx-propagation", json!({"spec": {"strategy": {"settle": "0s"}}}));
    assert_eq!(each(&fleet.wait_for("nginx-propagation", 1, "Succeeded"), "state"), ["compliant"; 2]);
    let [first, second] = [1, 2].map(|number| {
        let nginx = fleet.spoke(number).kubectl("-n default get deployment nginx -o json");
        serde_json::from_str::<Value>(&nginx).unwrap()["metadata"].take()
    });
    assert_eq!([&first["annotations"]["env"], &first["labels"]["env"]], [&json!("skoala-stage"), &Value::Null]);
    assert_eq!([&second["annotations"]["env"], &second["labels"]["env"]], [&Value::Null, &json!("skoala-dev")]);
}
