//! Tests of converting TALM's resources.

use serde_json::json;

use super::{import, try_import};

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: b}}";

fn upgrade(name: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: ran.openshift.io/v1alpha1, kind: ClusterGroupUpgrade, metadata: {{name: {name}}}, spec: {{managedPolicies: [base], {spec}}}}}"
    )
}

fn go() -> String {
    upgrade("go", "clusters: [edge-1]")
}

/// The Policy `base`, with these fields in its own spec and in its ConfigurationPolicies'.
fn policy(own: &str, configurations: &[&str]) -> String {
    let template =
        |spec| format!("{{objectDefinition: {{kind: ConfigurationPolicy, metadata: {{name: c}}, spec: {{{spec}}}}}}}");
    let templates = configurations.iter().map(template).collect::<Vec<_>>().join(", ");
    format!(
        "{{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {{name: base}}, spec: {{policy-templates: [{templates}], {own}}}}}"
    )
}

fn wants(compliance: &str, object: &str) -> String {
    format!("object-templates: [{{complianceType: {compliance}, objectDefinition: {object}}}]")
}

fn base() -> String {
    policy("remediationAction: inform", &[&wants("musthave", SETTINGS)])
}

fn placed(kind: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding, metadata: {{name: b}},
          placementRef: {{kind: {kind}, name: p}}, subjects: [{{kind: Policy, name: base}}]}}\n---\n\
         {{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: {kind}, metadata: {{name: p}}, spec: {{{spec}}}}}"
    )
}

#[test]
fn an_upgrade_becomes_a_rollout_that_enforces_its_policies_once() {
    let spec = "clusters: [edge-2, edge-1], clusterSelector: [site=a, site=b], batchTimeoutAction: Abort,
        remediationStrategy: {canaries: [edge-1], maxConcurrency: 3, timeout: 90},
        actions: {beforeEnable: {addClusterLabels: {busy: 'yes'}}, afterCompletion: {removeClusterLabels: [busy, site]}}";
    let made = import(&[&upgrade("go", spec), &base()]);
    let wanted = json!({
        "clusters": ["edge-2", "edge-1"],
        "clusterSelector": {"matchExpressions": [{"key": "site", "operator": "In", "values": ["a", "b"]}]},
        "policies": ["base"],
        "suspend": false,
        "strategy": {"canaries": ["edge-1"], "maxConcurrency": 3, "timeout": "90m", "maxFailures": 0},
        "clusterLabels": {"onStart": {"add": {"busy": "yes"}}, "onCompliant": {"remove": ["busy"]}},
    });
    assert_eq!(made.rollout("go"), &wanted);
    made.says("the label site is left alone");
    let base = made.policy("base");
    assert_eq!(base.spec, json!({"remediation": "Enforce", "existing": "Share", "drift": {"mode": "Report"}}));
    assert_eq!(base.objects[0].manifest["metadata"]["annotations"], json!({"tranche.dev/prune": "false"}));
}

#[test]
fn what_would_not_act_does_not_act() {
    import(&[&upgrade("go", "clusters: [a], enable: false"), &base()]).suspends("go", "spec.enable");
    let ended = go().replace("spec:", "status: {conditions: [{type: Succeeded}]}, spec:");
    import(&[&ended, &base()]).suspends("go", "it has ended");

    let disabled =
        import(&[&go(), &policy("disabled: true, remediationAction: enforce", &[&wants("musthave", SETTINGS)])]);
    disabled.suspends("go", "spec.disabled");
    assert_eq!(disabled.policy("base").spec["remediation"], "Inform");

    let overruled = format!("remediationAction: enforce, {}", wants("musthave", SETTINGS));
    let alone = import(&[&policy("remediationAction: inform", &[&overruled])]);
    assert_eq!((&alone.policy("base").spec["remediation"], alone.resources.len()), (&json!("Inform"), 0));
    assert!(alone.policy("base").objects[0].manifest["metadata"]["annotations"].is_null());

    let only = format!("remediationAction: informOnly, {}", wants("musthave", &SETTINGS.replace("settings", "other")));
    let mixed = import(&[&go(), &policy("", &[&only, &wants("musthave", SETTINGS)])]);
    assert_eq!(mixed.rollout("go")["policies"], json!(["base", "base-inform"]));
    assert_eq!(mixed.objects("base-inform"), ["ConfigMap shop/other"]);
    assert_eq!(mixed.policy("base-inform").spec["remediation"], "Inform");
}

#[test]
fn unknown_fields_and_unused_objects_are_listed() {
    let raw = format!("object-templates-raw: '[{{complianceType: musthave, later: 1, objectDefinition: {SETTINGS}}}]'");
    let spec = "clusters: [a], preCaching: true, backup: true, remediationStrategy: {pace: slow}, future: {x: 1}";
    let made = import(&[&upgrade("go", spec), &policy("", &[&raw]), SETTINGS]);
    assert_eq!(made.objects("base"), ["ConfigMap shop/settings"]);
    made.says("no equivalent: spec.future, spec.remediationStrategy.pace\n");
    [
        "changed: spec.preCaching",
        "not etcd or the node's disk",
        "object-templates-raw[0].later",
        "ConfigMap shop/settings\n  unused",
    ]
    .into_iter()
    .for_each(|words| made.says(words));
}

#[test]
fn pre_caching_carries_over_with_its_additional_images() {
    let config = "{apiVersion: ran.openshift.io/v1alpha1, kind: PreCachingConfig, metadata: {name: more}, spec: {additionalImages: ['a:1'], spaceRequired: 9Gi}}";
    let (base, named) = (policy("", &[&wants("musthave", SETTINGS)]), "preCachingConfigRef: {name: more}");
    let pulling = upgrade("go", &format!("clusters: [a], preCaching: true, {named}"));
    let made = import(&[&pulling, &base, config]);
    assert_eq!(made.rollout("go")["preCache"], json!({"additionalImages": ["a:1"]}));
    made.says("no equivalent: spec.spaceRequired");
    let alone = import(&[&pulling, &base]);
    assert_eq!(alone.rollout("go")["preCache"], json!({}));
    alone.says("that PreCachingConfig is not in the input");
    let off = import(&[&upgrade("go", &format!("clusters: [a], {named}")), &base, config]);
    assert!(off.rollout("go")["preCache"].is_null());
}

#[test]
fn a_malformed_field_is_refused_and_not_guessed_at() {
    for (spec, words) in [
        ("clusters: [a], enable: 'false'", "spec.enable must be true or false"),
        ("clusters: a", "spec.clusters must be a list"),
        ("clusterLabelSelectors: [{matchLabel: {a: b}}]", "spec.clusterLabelSelectors[0] must be a label selector"),
        ("clusters: [a], remediationStrategy: {timeout: 0}", "timeout must be from 1 to"),
        ("clusters: [a], remediationStrategy: {canaries: [b]}", "canaries must be among spec.clusters"),
    ] {
        let error = try_import(&[&upgrade("go", spec)]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn selectors_that_cannot_be_joined_select_less_and_never_more() {
    let made = import(&[&upgrade("go", "clusterSelector: [ready, site=a]"), &base()]);
    assert_eq!(made.rollout("go")["clusterSelector"], json!({"matchLabels": {"ready": ""}}));
    made.suspends("go", "spec.clusterSelector[1]: left out");
}

#[test]
fn an_upgrade_that_blocks_another_cannot_succeed_with_failures() {
    let made =
        import(&[&upgrade("next", "clusters: [b], blockingCRs: [{name: go, namespace: default}]"), &go(), &base()]);
    assert_eq!(made.rollout("next")["dependsOn"], json!(["go"]));
    assert_eq!(made.rollout("go")["strategy"]["maxFailures"], 0);
    assert_eq!(
        made.rollout("next")["strategy"],
        json!({"maxConcurrency": 1, "timeout": "240m", "maxFailures": "100%"})
    );
}

#[test]
fn only_an_object_that_is_forbidden_by_name_alone_is_absent() {
    let made = import(&[&go(), &policy("", &[&wants("mustnothave", &SETTINGS.replace(", data: {a: b}", ""))])]);
    let absent = json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"}]);
    assert_eq!(made.policy("base").spec["absent"], absent);
    for (object, words) in [(SETTINGS, "only with these fields"), ("{apiVersion: v1, kind: Pod}", "it names no object")]
    {
        let made = import(&[&go(), &policy("", &[&wants("mustnothave", object)])]);
        assert!(made.policies.is_empty());
        made.suspends("go", words);
    }
}

#[test]
fn a_cluster_version_is_renamed_patched_and_never_rolled_back() {
    let object =
        "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: next}, spec: {channel: a},
        status: {history: [{state: Completed, version: 4.19.1}]}}";
    let made = import(&[&go(), &policy("", &[&wants("musthave", object)])]);
    let base = made.policy("base");
    let metadata = json!({"name": "version", "annotations": {"tranche.dev/ownership": "patch"}});
    assert_eq!((&base.objects[0].manifest["metadata"], &base.spec["rollback"]), (&metadata, &json!("Never")));
    assert_eq!(base.spec["healthChecks"][0]["name"], "version");
    made.says("ClusterVersion next is renamed to version");
}

#[test]
fn a_manual_subscription_is_approved_only_for_a_version_that_it_names() {
    let with = |more: &str| {
        let object = format!(
            "{{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {{name: a, namespace: b}},
            spec: {{installPlanApproval: Manual, {more}}}}}"
        );
        import(&[&go(), &policy("", &[&wants("musthave", &object)])])
    };
    let annotations = &with("startingCSV: a.v2").policy("base").objects[0].manifest["metadata"]["annotations"].clone();
    assert_eq!(annotations["tranche.dev/approve-csv"], "a.v2");
    with("channel: c").says("Name the version in its annotation tranche.dev/approve-csv");
}

#[test]
fn templates_become_placeholders_or_else_leave_their_object_out() {
    let with = |text: &str| {
        import(&[&go(), &policy("", &[&wants("musthave", &SETTINGS.replace("a: b", &format!("a: '{text}'")))])])
    };
    let made =
        with(r#"{{hub .ManagedClusterName hub}}.{{hub index .ManagedClusterLabels "zone" hub}} $(cluster.name)"#);
    let wanted = "$(cluster.name).$(cluster.labels.zone) $$(cluster.name)";
    assert_eq!(made.policy("base").objects[0].manifest["data"]["a"], wanted);
    for text in [
        r#"{{ fromSecret "a" "b" "c" }}"#,
        "{{hub .ManagedClusterName | upper hub}}",
        "${{hub .ManagedClusterName hub}}",
    ] {
        let made = with(text);
        assert!(made.policies.is_empty() && !made.notes().contains(text));
        made.suspends("go", "it has a template");
    }
}

#[test]
fn an_object_with_no_namespace_never_lands_in_default() {
    let with = |selector: &str, object: &str| {
        import(&[&go(), &policy("", &[&format!("namespaceSelector: {selector}, {}", wants("musthave", object))])])
    };
    let (bare, custom) =
        (SETTINGS.replace(", namespace: shop", ""), "{apiVersion: a.io/v1, kind: Thing, metadata: {name: t}}");
    let named = with("{include: [a, b, kube-x], exclude: [kube-*]}", &bare);
    assert_eq!(named.objects("base"), ["ConfigMap a/settings", "ConfigMap b/settings"]);
    with("{include: ['*']}", &bare).suspends("go", "its namespaces are not named");
    with("{include: [a], matchLabels: {x: z}}", &bare).suspends("go", "its namespaces are not named");
    assert_eq!(with("{include: ['*']}", custom).policy("base").spec["targetNamespace"], "no-namespace-given");
}

#[test]
fn a_placement_narrows_an_upgrade_and_gives_a_lone_policy_its_rollout() {
    let (rule, eu) = (
        placed("PlacementRule", "clusterSelector: {matchLabels: {region: eu}}"),
        json!({"matchLabels": {"region": "eu"}}),
    );
    let managed = import(&[&go(), &base(), &rule]);
    assert_eq!((&managed.policy("base").spec["clusterSelector"], managed.resources.len()), (&eu, 1));
    let alone = import(&[&base(), &rule]);
    assert_eq!((&alone.rollout("base")["clusterSelector"], &alone.rollout("base")["suspend"]), (&eu, &json!(false)));
    import(&[&go(), &base(), &placed("Placement", "numberOfClusters: 1")]).suspends("go", "spec.numberOfClusters");

    let set = "{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, metadata: {name: all}, spec: {policies: [base]}}";
    let through_set =
        import(&[&go(), &base(), set, &rule.replace("kind: Policy, name: base", "kind: PolicySet, name: all")]);
    assert_eq!(through_set.policy("base").spec["clusterSelector"], eu);
}

#[test]
fn names_that_are_taken_or_too_long_are_changed_everywhere() {
    let long = "p".repeat(70);
    let made = import(&[&go().replace("base", &long), &go(), &base().replace("base", &long)]);
    assert_eq!((made.policies[0].name.len(), &made.rollout("go")["policies"][0]), (63, &json!(made.policies[0].name)));
    assert_eq!(made.rollout("go-2")["policies"], json!(["base"]));
    made.says("Policy base is not in the input");
}

#[test]
fn a_placement_with_no_sets_keeps_to_those_of_its_namespace() {
    let (policy, placed) =
        (policy("remediationAction: enforce", &[&wants("musthave", SETTINGS)]), placed("Placement", ""));
    import(&[&policy, &placed]).suspends("base", "it chooses from the whole fleet");
    let binding = "{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding,
        metadata: {name: dev}, spec: {clusterSet: dev}}";
    let made = import(&[&policy, &placed, binding]);
    assert_eq!(made.rollout("base")["suspend"], false);
    assert_eq!(made.policy("base").spec["clusterSelector"]["matchExpressions"][0]["values"], json!(["dev"]));
}

#[test]
fn what_could_replace_a_list_or_miss_a_namespace_is_suspended() {
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, subjects: [{name: b}]}";
    import(&[&go(), &policy("", &[&wants("musthave", binding)])]).suspends("go", "stands for the whole list");
    let route = wants("musthave", "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: a}}");
    let configurations =
        [&*format!("namespaceSelector: {{include: ['team-*']}}, {route}"), &wants("musthave", SETTINGS)];
    import(&[&go(), &policy("", &configurations)]).suspends("go", "its namespaces are not named");
}
