//! Tests of converting Karmada's resources.

use serde_json::json;

use super::{import, try_import};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app: web}},
    spec: {template: {spec: {volumes: [{secret: {secretName: key}}]}}}}";
const KEY: &str = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}";
const BY_KIND: &str = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]";
const BY_NAME: &str = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]";
const BY_LABEL: &str =
    "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {app: web}}}]";
const RULE: &str = "overrideRules: [{overriders: {plaintext: [{path: /a, operator: add, value: $(cluster.name)}]}}]";

fn karmada(kind: &str, name: &str, spec: &[&str]) -> String {
    format!(
        "{{apiVersion: policy.karmada.io/v1alpha1, kind: {kind}Policy, metadata: {{name: {name}}}, spec: {{{}}}}}",
        spec.join(", ")
    )
}

fn web(spec: &str) -> String {
    karmada("Propagation", "web", &[BY_NAME, spec])
}

#[test]
fn a_resource_goes_to_the_policy_that_karmada_would_give_it_to() {
    let policy = |name, spec: &[&str]| karmada("Propagation", name, spec);
    for (winner, loser) in [
        (policy("m", &[BY_KIND]), karmada("ClusterPropagation", "a", &[BY_NAME, "priority: 9"])),
        (policy("m", &[BY_KIND, "priority: 1"]), policy("a", &[BY_NAME])),
        (policy("m", &[BY_NAME]), policy("a", &[BY_LABEL])),
        (policy("m", &[BY_LABEL]), policy("a", &[BY_KIND])),
        (policy("m", &[BY_KIND]), policy("z", &[BY_KIND])),
    ] {
        let made = import(&[&loser, &winner, WEB]);
        assert_eq!((made.policies.len(), made.objects("m")), (1, vec!["Deployment default/web".to_owned()]));
        made.says("it claims no resource");
    }
}

#[test]
fn names_and_labels_select_only_the_clusters_that_have_both() {
    let affinity = "clusterNames: [a, b], exclude: [b], labelSelector: {matchLabels: {region: eu}}";
    let made =
        import(&[&web(&format!("placement: {{clusterAffinities: [{{{affinity}}}, {{clusterNames: [c]}}]}}")), WEB]);
    assert_eq!(made.rollout("web"), &json!({"clusters": ["a"], "policies": ["web"], "suspend": false}));
    assert_eq!(
        made.policy("web").spec,
        json!({"existing": "Refuse", "clusterSelector": {"matchLabels": {"region": "eu"}}})
    );
    made.says("no equivalent: spec.placement.clusterAffinities[1]");
}

#[test]
fn whatever_could_reach_more_clusters_than_karmada_did_is_suspended() {
    for (spec, words) in [
        ("suspension: {dispatching: true}", "spec.suspension.dispatching"),
        ("suspension: {dispatchingOnClusters: {clusterNames: [a]}}", "dispatchingOnClusters"),
        ("placement: {spreadConstraints: [{maxGroups: 1}]}", "spreadConstraints"),
        ("placement: {clusterAffinity: {exclude: [a]}}", "cannot exclude by name"),
        ("placement: {clusterAffinity: {clusterName: a}}", "clusterAffinity.clusterName"),
        (
            "placement: {clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}}}",
            "fieldSelector",
        ),
        ("placement: {replicaScheduling: {replicaDivisionPreference: Aggregated}}", "replicas are not Divided"),
        ("dependentOverrides: [mirror]", "OverridePolicy mirror is not in the input"),
        ("propagateDeps: true", "Secret default/key is not in the input"),
    ] {
        import(&[&web(spec), WEB]).suspends("web", words);
    }
}

#[test]
fn dependencies_go_along_only_when_asked_for() {
    assert_eq!(
        import(&[&web("propagateDeps: true"), WEB, KEY]).objects("web"),
        ["Deployment default/web", "Secret default/key"]
    );
    import(&[&web(""), WEB, KEY]).says("Secret key\n  unused");
}

#[test]
fn a_live_object_loses_what_belongs_to_the_control_plane() {
    let service =
        "{apiVersion: v1, kind: Service, spec: {clusterIP: 10.0.0.9, externalName: $(cluster.name) $(cluster.size)},
        metadata: {name: web, uid: '1', labels: {app: web, propagationpolicy.karmada.io/permanent-id: x}}}";
    let spec = [
        "resourceSelectors: [{apiVersion: v1, kind: Service}]",
        "conflictResolution: Overwrite, preserveResourcesOnDeletion: true",
    ];
    let made = import(&[&karmada("Propagation", "web", &spec), service]);
    let manifest = &made.policy("web").objects[0].manifest;
    assert_eq!(manifest["spec"], json!({"externalName": "$$(cluster.name) $(cluster.size)"}));
    let metadata = json!({"name": "web", "namespace": "default", "labels": {"app": "web"}, "annotations": {"tranche.dev/prune": "false"}});
    assert_eq!((&manifest["metadata"], &made.policy("web").spec["existing"]), (&metadata, &json!("Adopt")));
    made.says("/spec/clusterIP");
}

#[test]
fn a_namespace_comes_first_and_a_policy_stays_inside_its_own() {
    let in_shop = |text: &str| text.replace("metadata: {", "metadata: {namespace: shop, ");
    let made = import(&[&in_shop(&web("")), &in_shop(WEB), WEB, &in_shop(&karmada("Override", "all", &[RULE]))]);
    assert_eq!(
        (made.objects("web"), made.objects("namespace-shop")),
        (vec!["Deployment shop/web".to_owned()], vec!["Namespace shop".to_owned()])
    );
    assert_eq!(made.rollout("web")["dependsOn"], json!(["namespace-shop"]));
    let wanted = json!({
        "policies": ["web"],
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop"}],
        "overrideRules": [{"overriders": {"plaintext": [{"path": "/a", "operator": "add", "value": "$$(cluster.name)"}]}}],
    });
    assert_eq!(made.spec("FleetOverride", "all"), &wanted);
}

#[test]
fn overrides_whose_order_would_change_suspend_the_rollout() {
    let with = |name| {
        import(&[
            &web(""),
            WEB,
            &karmada("ClusterOverride", name, &[BY_NAME, RULE]),
            &karmada("Override", "m", &[BY_NAME, RULE]),
        ])
    };
    assert_eq!(with("a").rollout("web")["suspend"], false);
    with("z").suspends("web", "the override z now applies after m");
}

#[test]
fn an_override_keeps_only_karmadas_fields_and_no_error_quotes_its_values() {
    let with = |overriders: &str| {
        try_import(&[&web(""), WEB, &karmada("Override", "o", &[&format!("overriders: {{{overriders}}}")])])
    };
    let made =
        with("mergePatch: 'a: b', argsOverrider: [{containerName: c, operator: add, value: [x], at: 0}]").unwrap();
    let args = json!({"argsOverrider": [{"containerName": "c", "operator": "add", "value": ["x"]}]});
    assert_eq!(made.spec("FleetOverride", "o")["overrideRules"], json!([{"overriders": args}]));
    made.suspends("web", "suspended: spec.overriders.argsOverrider[0].at, spec.overriders.mergePatch");
    let error = with("argsOverrider: [{containerName: c, operator: add, value: hunter2}]").unwrap_err().to_string();
    assert!(error.contains("spec.overriders.argsOverrider must be") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_misspelt_field_that_would_have_narrowed_it_suspends_it() {
    import(&[&web("placment: {clusterAffinity: {clusterNames: [a]}}"), WEB]).suspends("web", "spec.placment");
    let rule = RULE.replace("{overriders", "{targetClusters: {clusterNames: [a]}, overriders");
    import(&[&web(""), WEB, &karmada("Override", "o", &[BY_NAME, &rule])]).suspends("web", "targetClusters");
}
