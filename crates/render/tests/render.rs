//! What a cluster gets, from policies and overrides written as users write them.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

use serde_json::{Value, json};
use tranche_api::{ClusterValues, Failure, FleetOverride, FleetPolicy, Labels, Reason};
use tranche_render::{Content, Rendered, SecretVariables, Sources, Target, read_documents};

fn yaml(text: &str) -> Value {
    read_documents(text.as_bytes()).unwrap().remove(0).value
}

fn content(spec: Value, overrides: &[(&str, Value)]) -> Content {
    let policy = FleetPolicy::new("web", serde_json::from_value(spec).unwrap());
    let overrides: Vec<_> = overrides
        .iter()
        .map(|(name, spec)| FleetOverride::new(name, serde_json::from_value(spec.clone()).unwrap()))
        .collect();
    Content::new(&[policy], &overrides, &Sources::new()).unwrap()
}

fn on<T>(cluster: &str, ask: impl FnOnce(Target) -> T) -> T {
    let labels = Labels::from([("region".into(), "eu".into())]);
    let variables =
        Labels::from([("odd".into(), "a\": [b\n# $(cluster.name)".into()), ("mirror".into(), "m.example.com".into())]);
    let secrets = SecretVariables([("token".into(), b"hunter2".to_vec())].into());
    ask(Target {
        site: ClusterValues { name: cluster, labels: &labels, variables: &variables, secret_variables: None },
        secrets: Some(&secrets),
    })
}

fn render(content: &Content) -> Rendered {
    on("edge-1", |target| content.render(target))
}

fn overridden(manifest: Value, overriders: Value) -> Result<Value, Failure> {
    let rendered = render(&content(json!({"manifests": [manifest]}), &[("tweak", json!({"overriders": overriders}))]));
    rendered.holding.trouble.map_or_else(|| Ok((*rendered.policies[0].objects[0].1.manifest).clone()), Err)
}

fn object(kind: &str, name: &str, more: &str) -> Value {
    let api_version = if kind == "Deployment" { "apps/v1" } else { "v1" };
    yaml(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {more}}}"))
}

fn web() -> Value {
    let containers = "containers: [{name: web, image: 'nginx:1', env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: ghcr.io/x/log}]";
    object(
        "Deployment",
        "web",
        &format!(
            "spec: {{replicas: 2, template: {{spec: {{initContainers: [{{name: init, image: ghcr.io/xy/init}}], {containers}}}}}}}"
        ),
    )
}

#[test]
fn objects_come_wave_by_wave_and_a_namespace_as_early_as_it_is_needed() {
    let with = |kind, name, annotations: Value| {
        let mut manifest = object(kind, name, "");
        manifest["metadata"]["annotations"] = annotations;
        manifest
    };
    let manifests = [
        with("Pod", "late", json!({"tranche.dev/wave": "1"})),
        with("Pod", "after", json!({"helm.sh/hook": "post-install,post-delete"})),
        with("Pod", "test", json!({"helm.sh/hook": "test"})),
        with("Service", "plain", json!({})),
        with("ConfigMap", "settings", json!({})),
        with("Pod", "second", json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": "5"})),
        with("Pod", "first", json!({"helm.sh/hook": "pre-install"})),
        with("Namespace", "demo", json!({})),
    ];
    let absent = json!([{"apiVersion": "v1", "kind": "Pod", "name": "old"}]);
    let content = content(json!({"manifests": manifests, "absent": absent, "targetNamespace": "demo"}), &[]);
    let rendered = render(&content);
    let order: Vec<_> = rendered.policies[0].objects.iter().map(|(wave, object)| (*wave, &*object.id.name)).collect();
    assert_eq!(
        order,
        [
            (0, "demo"),
            (0, "first"),
            (1, "second"),
            (2, "settings"),
            (2, "plain"),
            (3, "after"),
            (4, "late"),
            (5, "old")
        ]
    );
    assert_eq!(content.left_out("web"), ["Pod test"]);
}

// If these change, upgrading the operator rolls everything out again.
#[test]
fn digests_are_the_same_in_every_release() {
    let replicas =
        json!({"overriders": {"plaintext": [{"path": "/spec/replicas", "operator": "replace", "value": 1}]}});
    let content = content(json!({"manifests": [web()]}), &[("small", replicas)]);
    let rendered = render(&content);
    assert_eq!(
        [content.digest(), &rendered.holding.digest, &rendered.policies[0].objects[0].1.digest],
        ["1ca8d822f8df", "58d2c759228474d86bb07b21", "ec5960f85036ed813445db4f"]
    );
}

#[test]
fn an_override_changes_only_the_revisions_and_clusters_that_it_matches() {
    let (spec, edit) =
        (json!({"manifests": [web()]}), json!({"labelsOverrider": [{"operator": "add", "value": {"a": "b"}}]}));
    let plain = content(spec.clone(), &[]);
    let other_kind = json!({"resourceSelectors": [{"apiVersion": "v1", "kind": "Pod"}], "overriders": edit});
    let other_policy = json!({"policies": ["other"], "overriders": edit});
    assert_eq!(content(spec.clone(), &[("a", other_kind), ("b", other_policy)]).digest(), plain.digest());

    let one = content(spec, &[("a", json!({"targetCluster": {"clusterNames": ["edge-2"]}, "overriders": edit}))]);
    let digest = |content: &Content, cluster| on(cluster, |target| content.render(target).holding.digest);
    assert_eq!(digest(&one, "edge-1"), digest(&plain, "edge-1"));
    assert_ne!(digest(&one, "edge-2"), digest(&plain, "edge-2"));
}

#[test]
fn a_failure_names_the_override_the_object_and_the_path() {
    let failure = overridden(
        web(),
        yaml("plaintext: [{path: /spec/template/spec/containers/2/image, operator: replace, value: x}]"),
    )
    .unwrap_err();
    assert_eq!(
        (failure.reason, failure.override_.as_deref(), failure.policy.as_deref()),
        (Reason::OverrideFailed, Some("tweak"), Some("web"))
    );
    assert!(
        failure
            .message
            .starts_with("override tweak: Deployment default/web: it has no /spec/template/spec/containers/2,"),
        "{failure:?}"
    );
    for overriders in [
        "plaintext: [{path: /metadata, operator: remove}]",
        "mergePatch: 'a: ['",
        "mergePatch: 'metadata: 3'",
        "mergePatch: 'tolerations: [{key: a, $patch: delete}]'",
    ] {
        assert_eq!(overridden(web(), yaml(overriders)).unwrap_err().reason, Reason::OverrideFailed, "{overriders}");
    }
    let unfilled = overridden(object("ConfigMap", "a", "data: {a: $(cluster.labels.zone)}"), json!({})).unwrap_err();
    assert_eq!(
        (unfilled.reason, &*unfilled.message),
        (Reason::RenderFailed, "ConfigMap default/a: the cluster has no label zone")
    );
}

#[test]
fn a_merge_patch_merges_lists_by_key_and_null_removes() {
    let patch = "spec:\n  replicas: null\n  template: {spec: {containers: [{name: log, $patch: delete}, \
        {name: web, args: [-v], env: [{name: B, value: '$(cluster.name)'}, {name: C, value: c}]}]}}";
    let spec = overridden(web(), json!({"mergePatch": patch})).unwrap()["spec"].take();
    let web = "{name: web, image: 'nginx:1', args: [-v], env: [{name: A, value: a}, {name: B, value: edge-1}, {name: C, value: c}]}";
    assert_eq!((spec.get("replicas"), &spec["template"]["spec"]["containers"]), (None, &json!([yaml(web)])));
}

#[test]
fn a_mirror_takes_init_containers_and_implied_registries_and_says_what_it_misses() {
    let mirrors = yaml(
        "imageMirror: [{from: docker.io, to: '$(cluster.variables.mirror)/hub'}, {from: ghcr.io/x, to: m.example.com/x}]",
    );
    let pods = overridden(web(), mirrors.clone()).unwrap()["spec"]["template"]["spec"].take();
    let images =
        [&pods["containers"][0]["image"], &pods["containers"][1]["image"], &pods["initContainers"][0]["image"]];
    assert_eq!(images, ["m.example.com/hub/library/nginx:1", "m.example.com/x/log", "ghcr.io/xy/init"]);
    let content = content(json!({"manifests": [web()]}), &[("mirror", json!({"overriders": mirrors}))]);
    assert_eq!(
        on("edge-1", |target| content.notes(target)),
        [
            "override mirror: Deployment default/web: it misses the image ghcr.io/xy/init at /spec/template/spec/initContainers/0/image"
        ]
    );
    let all = overridden(web(), yaml("imageMirror: [{from: ghcr.io, to: m.example.com}]")).unwrap();
    assert_eq!(all["spec"]["template"]["spec"]["initContainers"][0]["image"], "m.example.com/xy/init");
}

fn edited(text: &str, format: &str, changes: Value) -> Result<String, Failure> {
    let mut manifest = object("ConfigMap", "a", "");
    manifest["data"] = json!({"file": text});
    let manifest = overridden(manifest, json!({"fieldOverrider": [{"fieldPath": "/data/file", format: changes}]}))?;
    Ok(manifest["data"]["file"].as_str().unwrap().to_owned())
}

#[test]
fn embedded_yaml_keeps_its_comments_spelling_and_later_documents() {
    let text = "# tuned\ncountry: NO\non: push\nversion: 1.10\nlog:\n    level: info  # or debug\n---\nsecond: 0644\n";
    let changes = json!([{"subPath": "/log/level", "operator": "replace", "value": "debug"}]);
    assert_eq!(edited(text, "yaml", changes).unwrap(), text.replace("info ", "\"debug\" "));
}

#[test]
fn a_variable_stays_text_wherever_it_lands() {
    let odd = "a\": [b\n# $(cluster.name)";
    let change = json!([{"subPath": "/a", "operator": "add", "value": "$(cluster.variables.odd)"}]);
    for (format, text) in [("json", "{\"z\": 1}"), ("yaml", "z: 1\n")] {
        assert_eq!(yaml(&edited(text, format, change.clone()).unwrap()), json!({"z": 1, "a": odd}));
    }
    let merged = overridden(
        object("ConfigMap", "a", "data: {b: $(cluster.variables.odd)}"),
        json!({"mergePatch": "data: {a: $(cluster.variables.odd)}"}),
    );
    assert_eq!(merged.unwrap()["data"], json!({"a": odd, "b": odd}));
}

#[test]
fn a_secret_variable_goes_only_into_a_secrets_values() {
    let secret = || object("Secret", "s", "stringData: {a: $(cluster.variables.token)}");
    let add =
        |path: &str| json!({"plaintext": [{"path": path, "operator": "add", "value": "$(cluster.variables.token)"}]});
    assert_eq!(
        overridden(secret(), add("/stringData/b")).unwrap()["data"],
        json!({"a": "aHVudGVyMg==", "b": "aHVudGVyMg=="})
    );
    for outcome in [
        overridden(secret(), add("/type")),
        overridden(secret(), add("/stringData/$(cluster.variables.token)")),
        overridden(object("ConfigMap", "c", "data: {}"), add("/data/a")),
        overridden(object("ConfigMap", "c", "data: {a: $(cluster.variables.token)}"), json!({})),
        overridden(object("Secret", "$(cluster.variables.token)", ""), json!({})),
        overridden(secret(), yaml("plaintext: [{path: '/no/$(cluster.variables.token)', operator: remove}]")),
    ] {
        let message = outcome.unwrap_err().message;
        assert!(message.contains("variable token") && !message.contains("hunter2"), "{message}");
    }
}

fn some_value(random: &mut fastrand::Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => random.i8(..).into(),
        1 | 2 => random.choice(["x", "no", "1.10", "two words", "a: b", "line\nbreak\n", ""]).into(),
        3 => (0..random.u8(..3)).map(|_| some_value(random, depth - 1)).collect(),
        _ => (0..random.u8(..4)).map(|key| (format!("key{key}"), some_value(random, depth - 1))).collect(),
    }
}

/// Any edit of any plain document gives what the same edit gives as `plaintext`.
#[test]
fn embedded_edits_agree_with_plaintext_ones() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1500 {
        let document = json!({"root": some_value(&mut random, 3), "last": 1});
        let (mut path, mut here) = ("/root".to_owned(), &document["root"]);
        while let Some(step) = match here {
            Value::Object(fields) => random.choice(fields.keys()).cloned(),
            Value::Array(items) => random.choice(0..items.len()).map(|index| index.to_string()),
            _ => None,
        }
        .filter(|_| random.u8(..4) > 0)
        {
            here = step.parse::<usize>().map_or_else(|_| &here[&step], |index| &here[index]);
            path = format!("{path}/{step}");
        }
        let operator = random.choice(["add", "add", "replace", "remove"]).unwrap();
        if operator == "add" && random.bool() {
            path += if here.is_array() {
                "/-"
            } else if here.is_object() {
                "/new"
            } else {
                ""
            };
        }
        let value = some_value(&mut random, 2);
        let mut whole = object("Pod", "p", "");
        whole["spec"] = document.clone();
        let wanted = overridden(
            whole,
            json!({"plaintext": [{"path": format!("/spec{path}"), "operator": operator, "value": value}]}),
        );
        let text =
            if random.u8(..4) == 0 { format!("{document:#}") } else { serde_saphyr::to_string(&document).unwrap() };
        let found = edited(&text, "yaml", json!([{"subPath": path, "operator": operator, "value": value}]));
        assert_eq!(
            found.map(|text| yaml(&text)),
            wanted.map(|mut it| it["spec"].take()),
            "{operator} {path} {value} in\n{text}"
        );
    }
}

#[test]
fn hostile_yaml_is_refused_with_its_line() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    for (text, words) in [
        (bomb, "aliases make it too large"),
        ("[".repeat(100_000), "nested"),
        ("a:\n\tb: c\n".into(), "line 2: it is indented with a tab"),
    ] {
        let error = read_documents(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with("line ") && error.contains(words), "{error}");
    }
}

#[test]
fn an_empty_embedded_document_is_an_empty_map() {
    let change = json!([{"subPath": "/a", "operator": "add", "value": 1}]);
    for (text, wanted) in [("", "a: 1\n"), ("null\n", "a: 1\n"), ("# note\n~", "# note\na: 1\n")] {
        assert_eq!(edited(text, "yaml", change.clone()).unwrap(), wanted);
    }
}

#[test]
fn yaml_nested_to_the_limit_is_read() {
    let nested: String = (0..99).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    assert_eq!(read_documents(nested.as_bytes()).unwrap().len(), 1);
    assert!(edited(&nested, "yaml", json!([{"subPath": "/b", "operator": "add", "value": 1}])).is_ok());
}

#[test]
fn what_holds_a_secret_variable_stays_a_secret_and_is_never_quoted() {
    let set = |path: &str, value: &str| json!({"plaintext": [{"path": path, "operator": "add", "value": value}]});
    let failure = |manifest: Value, rules: &[Value]| {
        let rules: Vec<_> = rules.iter().map(|overriders| json!({"overriders": overriders})).collect();
        let content = content(json!({"manifests": [manifest]}), &[("tweak", json!({"overrideRules": rules}))]);
        render(&content).holding.trouble.map(|failure| failure.message).unwrap_or_default()
    };
    let (filled, empty) =
        (object("Secret", "s", "data: {a: $(cluster.variables.token)}"), object("ConfigMap", "s", "data: {}"));
    let (to_secret, add) = (set("/kind", "Secret"), set("/data/a", "$(cluster.variables.token)"));
    for change in [set("/kind", "ConfigMap"), set("/apiVersion", "a.example/v1"), json!({"mergePatch": "kind: Pod"})] {
        for message in [
            failure(filled.clone(), std::slice::from_ref(&change)),
            failure(empty.clone(), &[to_secret.clone(), add.clone(), change]),
        ] {
            assert!(message.contains("the variable token is secret"), "{message:?}");
        }
    }
    let image =
        yaml("imageOverrider: [{predicate: {path: /data/a}, component: Repository, operator: add, value: '!'}]");
    let message = failure(empty, &[to_secret, add, image]);
    assert!(message.ends_with("the result, the value, is not an image reference"), "{message}");
}

#[test]
fn edits_cannot_nest_an_object_deeper_than_a_manifest_may_be() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
    let add = |levels| {
        let edit = json!({"path": format!("/spec{}", "/a".repeat(50)), "operator": "add", "value": nested(levels)});
        let mut pod = object("Pod", "p", "");
        pod["spec"] = nested(50);
        overridden(pod, json!({"plaintext": [edit]})).map(drop)
    };
    assert_eq!(add(49), Ok(()));
    assert!(add(50).unwrap_err().message.ends_with("would be nested more than 100 levels deep"));
}

#[test]
fn a_port_is_digits_alone() {
    let to = |registry: &str| {
        overridden(
            web(),
            json!({"imageOverrider": [{"component": "Registry", "operator": "replace", "value": registry}]}),
        )
    };
    assert!(to("example.com:80").is_ok() && to("[::1]:80").is_ok());
    assert!(to("example.com:+80").is_err() && to("[::1]:+80").is_err());
}

#[test]
fn the_prefix_of_a_key_is_a_domain_name() {
    let add = |key: &str| overridden(web(), json!({"labelsOverrider": [{"operator": "add", "value": {key: "a"}}]}));
    assert!(add("a-1.example.com/b..c").is_ok());
    for key in ["a..b/c", "a.-b/c", "a-.b/c"] {
        assert!(add(key).unwrap_err().message.contains("is not a valid key"), "{key}");
    }
}

#[test]
fn placeholders_cannot_multiply_a_value_without_bound() {
    let variables = Labels::from([("big".into(), "x".repeat(1 << 20))]);
    let cluster_values =
        ClusterValues { name: "edge-1", labels: &variables, variables: &variables, secret_variables: None };
    let big = "$(cluster.variables.big)";
    let failure = |content: Content| content.render(Target { site: cluster_values, secrets: None }).holding.trouble;
    for (uses, is_refused) in [(4, false), (5, true)] {
        let mut manifest = object("Pod", "p", "");
        (0..uses).for_each(|n| manifest[format!("field{n}")] = big.into());
        let edits = json!({"plaintext": vec![json!({"path": "/spec", "operator": "add", "value": big}); uses]});
        for message in [
            failure(content(json!({"manifests": [manifest]}), &[])).map(|it| it.message),
            failure(content(json!({"manifests": [web()]}), &[("a", json!({"overriders": edits}))]))
                .map(|it| it.message),
            tranche_render::fill_query(&big.repeat(uses), cluster_values).err(),
        ] {
            assert_eq!(message.map(|it| it.contains("more than 4 MiB")), is_refused.then_some(true));
        }
    }
}

#[test]
fn openings_that_never_close_are_read_in_linear_time() {
    let (text, started) = ("$(cluster.".repeat(300_000), std::time::Instant::now());
    assert!(tranche_render::escape(&text) == text);
    assert!(started.elapsed().as_secs() < 10, "{:?}", started.elapsed());
}

#[test]
fn what_an_override_does_not_name_in_embedded_json_stays_as_it_was_written() {
    let text = "{\n  \"id\": 12345678901234567890123,\n  \"price\": 1.50, \"name\": \"caf\\u00e9\",\n  \"level\": \"info\"\n}\n";
    let changes = json!([{"subPath": "/level", "operator": "replace", "value": "debug"}]);
    assert_eq!(edited(text, "json", changes).unwrap(), text.replace("info", "debug"));
}

#[test]
fn a_value_under_a_yaml_anchor_or_an_alias_changes_alone() {
    let text = "base: &base\n  level: info\n  price: 1.50\ncopy: *base\nmerged:\n  <<: *base\n";
    for path in ["/base/level", "/copy/level", "/merged/level"] {
        let changed =
            edited(text, "yaml", json!([{"subPath": path, "operator": "replace", "value": "debug"}])).unwrap();
        let mut expected = yaml(text);
        *expected.pointer_mut(path).unwrap() = json!("debug");
        assert!(yaml(&changed) == expected && !changed.replace("1.50", "").contains("1.5"), "{path}: {changed}");
    }
}

/// A CRD with enough schema to be kept as text.
fn large_crd(description: &str) -> Value {
    let fields: serde_json::Map<_, _> = (0..200)
        .map(|number| (format!("field{number}"), json!({"type": "string", "description": description})))
        .collect();
    let version = json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": fields}}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Widget"}, "versions": [version]}})
}

#[test]
fn a_large_crd_is_kept_as_text_and_is_applied_stored_and_digested_whole() {
    let served =
        json!({"overriders": {"plaintext": [{"path": "/spec/versions/0/served", "operator": "add", "value": true}]}});
    let mut overridden = large_crd("on edge-1");
    overridden["spec"]["versions"][0]["served"] = true.into();
    for (written, overrides, wanted) in [
        (large_crd("plain"), vec![], large_crd("plain")),
        (large_crd("on $(cluster.name)"), vec![("served", served)], overridden),
    ] {
        let content = content(json!({"manifests": [written]}), &overrides);
        let stored = serde_json::to_value(content.stored()).unwrap();
        assert_eq!(stored["policies"][0]["objects"][0]["manifest"], written);
        let opened = Content::open(serde_json::from_value(stored).unwrap()).unwrap();
        assert_eq!((opened.digest(), render(&opened)), (content.digest(), render(&content)));

        let (whole, compact) = (render(&content), on("edge-1", |target| content.render_compact(target)));
        let (whole, compact) = (&whole.policies[0].objects[0].1, &compact.policies[0].objects[0].1);
        assert_eq!([&*whole.manifest, &*compact.whole_manifest()], [&wanted; 2]);
        assert!(compact.manifest["spec"]["versions"].is_null());
        assert_eq!(
            (&compact.digest, compact.size()),
            (&tranche_api::digest(&(&wanted, "default")), wanted.to_string().len())
        );
    }
}

#[test]
fn other_overrides_give_what_reading_the_policies_again_would() {
    let selecting = |kind: &str| {
        let overriders = json!({"plaintext": [{"path": "/spec/replicas", "operator": "add", "value": 3}]});
        json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": kind}], "overriders": overriders})
    };
    let (spec, plain) = (json!({"manifests": [web()]}), content(json!({"manifests": [web()]}), &[]));
    let with = |content: &Content, kind| {
        content.with_overrides(&[FleetOverride::new("one", serde_json::from_value(selecting(kind)).unwrap())])
    };
    assert!(with(&plain, "DaemonSet").is_none());
    let changed = with(&plain, "Deployment").unwrap().unwrap();
    assert_eq!(changed.stored(), content(spec, &[("one", selecting("Deployment"))]).stored());
    assert!(with(&changed, "Deployment").is_none());
    assert_eq!(with(&changed, "DaemonSet").unwrap().unwrap().digest(), plain.digest());
}
