//! The Helm chart. Every other scenario tests it too, since its operator has only the chart's roles.

mod from_git;
mod image;
mod versions;

use std::{fs, process::Command};

use serde_json::{Value, json};
use tranche_e2e::{CHART, Cluster, Operator, Release, Scenario, helm, manifests::*, repository};

fn render(values: Value) -> Vec<Value> {
    serde_saphyr::from_multiple(&helm(&format!("template tranche {CHART} -n system"), &values).ok()).unwrap()
}

#[track_caller]
fn the<'a>(kind: &str, objects: &'a [Value]) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).expect(kind)
}

fn file(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// Checks what a ServiceAccount of the scenario's namespace may do. Each question is words for `kubectl auth can-i`.
#[track_caller]
fn rights(fleet: &Scenario, account: &str, allowed: &[&str], refused: &[&str]) {
    let user = format!("--as=system:serviceaccount:{}:{account}", fleet.name);
    for (questions, answer) in [(allowed, "yes"), (refused, "no")] {
        for question in questions {
            let words: Vec<_> = ["auth", "can-i", &user].into_iter().chain(question.split(' ')).collect();
            assert_eq!(fleet.hub.kubectl_with(&words, "").stdout.trim(), answer, "can the {account} {question}?");
        }
    }
}

#[test]
fn the_chart_has_the_version_the_crds_and_the_monitoring_of_the_repository() {
    let chart: Value = serde_saphyr::from_str(&file("charts/tranche/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);

    let on = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let objects = render(json!({"serviceMonitor": on, "prometheusRule": on, "dashboard": on}));
    for crd in tranche_api::crds() {
        let rendered = objects.iter().find(|it| it["metadata"]["name"] == crd["metadata"]["name"]).unwrap();
        assert!(rendered["spec"] == crd["spec"], "{} differs", crd["metadata"]["name"]);
    }
    let alerts: Value = serde_saphyr::from_str(&file("monitoring/alerts.yaml")).unwrap();
    assert_eq!(the("PrometheusRule", &objects)["spec"], alerts);
    assert_eq!(the("ConfigMap", &objects)["data"]["tranche.json"], file("monitoring/dashboard.json"));

    let (monitor, service) = (the("ServiceMonitor", &objects), the("Service", &objects));
    let endpoint = &monitor["spec"]["endpoints"][0];
    assert_eq!((&endpoint["port"], &endpoint["honorLabels"]), (&service["spec"]["ports"][0]["name"], &json!(true)));
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    let labels = &service["metadata"]["labels"];
    assert_eq!(&with(labels.clone(), monitor["spec"]["selector"]["matchLabels"].clone()), labels);
}

#[test]
fn the_usual_values_reach_the_pod() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let as_they_are = json!({
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "topologySpreadConstraints": [{"maxSkew": 1}],
        "priorityClassName": "high",
    });
    let others = json!({
        "image": {"digest": digest},
        "labels": {"team": "platform"},
        "podLabels": {"app.kubernetes.io/name": "other", "tier": "hub"},
        "resources": {"limits": {"memory": "1Gi"}},
        "extraEnv": [{"name": "A", "value": "b"}],
        "extraVolumes": [{"name": "plugins"}],
        "extraVolumeMounts": [{"name": "plugins", "mountPath": "/plugins"}],
        "metrics": {"host": "[::]", "port": 9090},
    });
    let objects = render(with(as_they_are.clone(), others.clone()));
    assert!(objects.iter().all(|object| object["metadata"]["labels"]["team"] == "platform"));
    let pod = &the("Deployment", &objects)["spec"]["template"];
    let (labels, container) = (&pod["metadata"]["labels"], &pod["spec"]["containers"][0]);
    assert_eq!([&labels["app.kubernetes.io/name"], &labels["tier"]], ["tranche", "hub"]);
    as_they_are.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&pod["spec"][field], value));
    assert_eq!(
        [
            &container["env"][0],
            &container["volumeMounts"][0],
            &pod["spec"]["volumes"][0],
            &container["resources"]["limits"]
        ],
        [
            &others["extraEnv"][0],
            &others["extraVolumeMounts"][0],
            &others["extraVolumes"][0],
            &others["resources"]["limits"]
        ]
    );
    assert_eq!(container["env"][1], json!({"name": "TMPDIR", "value": container["volumeMounts"][1]["mountPath"]}));
    assert_eq!(container["image"], format!("registry.example.com/tranche@{digest}"));
    assert_eq!(container["args"][1], "--metrics-addr=[::]:9090");
    assert_eq!(container["ports"][0]["containerPort"], 9090);
}

#[test]
fn only_a_cluster_set_brings_rights_to_manifest_works() {
    let mentions = |values, words: &str| render(values).iter().filter(|it| it.to_string().contains(words)).count();
    let allowed = json!({"allowClusterSets": [{"clusterSet": "edge", "fleet": "production"}]});
    assert_eq!([mentions(json!({}), "manifestworks"), mentions(allowed.clone(), "manifestworks")], [0, 1]);
    assert_eq!(mentions(allowed, "--allow-cluster-set=edge=production"), 1);
}

#[test]
fn agents_get_a_port_and_identities_get_rights_to_the_named_accounts_alone() {
    let service = json!({"type": "NodePort", "nodePort": 30443});
    let accounts = ["a", "b"].map(|name| json!({"fleet": "shops", "serviceAccountName": name}));
    let objects =
        render(json!({"agents": {"url": "https://hub.example.com", "service": service}, "identities": accounts}));
    let named = |name: &str| objects.iter().find(|it| it["metadata"]["name"] == name).unwrap();
    let container = &the("Deployment", &objects)["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["ports"][1], json!({"name": "agents", "containerPort": 8443}));
    assert_eq!(
        named("tranche-agents")["spec"]["ports"],
        json!([{"name": "agents", "port": 8443, "targetPort": "agents", "nodePort": 30443}])
    );
    let image = format!("--agent-image={}", container["image"].as_str().unwrap());
    for flag in ["--agent-addr=0.0.0.0:8443", "--agent-url=https://hub.example.com", &image] {
        assert!(container["args"].as_array().unwrap().contains(&flag.into()), "{flag}");
    }
    let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts/token"], "resourceNames": ["a", "b"], "verbs": ["create"]});
    assert_eq!(
        [&named("tranche-identities")["metadata"]["namespace"], &named("tranche-identities")["rules"]],
        [&json!("shops"), &json!([rule])]
    );
    let own = json!({"identities": [{"fleet": "system", "serviceAccountName": "tranche"}]});
    helm(&format!("template tranche {CHART} -n system"), &own).fails(1, "the operator's own ServiceAccount");
}

#[test]
fn values_that_cannot_be_right_are_refused() {
    helm("template tranche charts/tranche", &json!({})).fails(1, "set image.repository");
    let source = json!([{"kind": "argocd", "namespace": "argocd"}]);
    for (values, words) in [
        (json!({"watchNamespace": ["fleet"]}), "watchNamespace"),
        (json!({"serviceMonitor": {"enable": true}}), "enable"),
        (json!({"log": {"level": "loud"}}), "level"),
        (json!({"clustersFrom": [{"kind": "argo", "namespace": "argocd"}]}), "kind"),
        (json!({"clustersFrom": [{"kind": "open-cluster-management", "fleet": "fleet"}]}), "clusterSet"),
        (json!({"prometheus": {"default": "prometheus:9090"}}), "pattern"),
        (json!({"clustersFrom": source, "watchNamespaces": ["fleet"]}), "the fleet argocd, so add that"),
    ] {
        helm(&format!("template tranche {CHART}"), &values).fails(1, words);
    }
}

/// Takes tranche's CRDs off a member again, whatever becomes of the test.
struct WithCrds<'a>(&'a Cluster);

impl Drop for WithCrds<'_> {
    fn drop(&mut self) {
        self.0.kubectl_with(&["delete", "--ignore-not-found", "-f", repository().join("crds").to_str().unwrap()], "");
    }
}

/// A member plays the hub, since it has the controllers that make pods.
#[test]
fn a_release_takes_over_older_crds_upgrades_them_and_leaves_them_behind() {
    let fleet = Scenario::begin("install");
    let WithCrds(hub) = &WithCrds(fleet.spoke(6));
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    hub.helm(&format!("package charts/tranche --destination {at}")).ok();
    let package = format!("{at}/tranche-{}.tgz", env!("CARGO_PKG_VERSION"));
    assert!(Command::new("tar").current_dir(&folder).args(["-xzf", &package]).status().unwrap().success());
    let older = format!("{at}/tranche/files/crds/fleetclusters.tranche.dev.yaml");
    fs::write(&older, fs::read_to_string(&older).unwrap().replace("timeZone:", "zone:")).unwrap();
    let is_current = || hub.kubectl("get crd fleetclusters.tranche.dev -o json").contains(r#""timeZone": {"#);

    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    hub.apply(&[with(namespace(fleet.name), restricted)]);
    let careless = with(template("web", "1"), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}}));
    hub.kubectl(&format!("apply -f {at}/tranche/files/crds"));
    hub.kubectl("wait --for=condition=Established crd --all");
    hub.apply(&[fleet.web("1")]);
    hub.try_apply(careless).fails(1, "violates PodSecurity");

    let image = "--set image.repository=registry.example.com/tranche";
    hub.helm(&format!("install tranche {at}/tranche {image}")).fails(1, "invalid ownership metadata");
    hub.helm(&format!("install tranche {at}/tranche {image} --take-ownership")).ok();
    assert!(!is_current());
    // Helm 3 applies on the client, where nothing conflicts.
    let force = if hub.helm("version --short").ok().starts_with("v3") { "" } else { "--force-conflicts" };
    hub.helm(&format!("upgrade tranche {package} {image} --set image.tag=next {force}")).ok();
    assert!(is_current());
    hub.kubectl("rollout status deployment/tranche --timeout=90s");
    hub.wait_for("pods", |pods| pods["items"].as_array().unwrap().len() == 2 && !pods.to_string().contains(":0."));
    hub.kubectl("wait pdb/tranche --for=jsonpath={.status.disruptionsAllowed}=1 --timeout=90s");

    let operator = Operator::of_deployment(hub, "tranche");
    let policy = hub.wait_for("fleetpolicies/web", |it| it["status"]["conditions"][0]["reason"] == "NotReferenced");
    operator.process.kill().unwrap();

    hub.helm("uninstall tranche").ok();
    hub.wait_for("deployments/tranche", Value::is_null);
    assert_eq!(hub.kubectl("get clusterroles,clusterrolebindings -l app.kubernetes.io/name=tranche -o name"), "");
    assert_eq!(
        hub.kubectl("get crds -l app.kubernetes.io/name=tranche -o name").lines().count(),
        tranche_api::crds().len()
    );
    assert_eq!(hub.get("fleetpolicies/web"), policy);
    hub.helm(&format!("install tranche {package} {image} --set replicas=0")).ok();
    hub.helm("uninstall tranche").ok();
}

#[test]
fn a_release_for_one_namespace_runs_with_every_flag_and_has_no_other_rights() {
    let fleet = Scenario::begin("scoped");
    fleet.operator.process.kill().unwrap();
    fleet.hub.apply(&[namespace("scoped-source")]);
    let [token, authority] = ["scoped.token", "scoped.crt"].map(|name| fleet.hub.sandbox.dir().join(name));
    fs::write(&token, "token\n").unwrap();
    fs::write(&authority, rcgen::generate_simple_self_signed([]).unwrap().cert.pem()).unwrap();
    let source = |kind: &str| json!({"kind": kind, "namespace": "scoped-source", "fleet": "scoped"});
    let release = Release::install(
        &fleet.hub,
        json!({
            "clustersFrom": [source("argocd"), source("cluster-api")],
            "allowExec": ["aws", "kubelogin"],
            "prometheus": {"default": "http://127.0.0.1:1/a?b=c"},
            "prometheusTokenFiles": {"default": token},
            "prometheusCaFiles": {"default": authority},
            "log": {"level": "debug"},
        }),
    );
    let _operator = release.start_operator();
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");

    let sources = ["create fleetclusters", "patch secrets", "watch secrets -n scoped-source"];
    let refused = [
        "list secrets -n default",
        "list cgr -A",
        "create secrets -n scoped-source",
        "update leases/other",
        "create rolloutapprovals",
        "patch fleetpolicies",
    ];
    rights(&fleet, "tranche", &[&sources[..], &["update leases/tranche-scoped"]].concat(), &refused);
    let roles = fleet
        .hub
        .kubectl("get role tranche-scoped-from-cluster-api -n scoped-source -o jsonpath={.rules[*].apiGroups}");
    assert_eq!(roles, r#"[""] ["cluster.x-k8s.io"]"#);
    fleet.hub.helm(&format!("upgrade {} {CHART} --reuse-values --set-json clustersFrom=[]", release.name)).ok();
    rights(&fleet, "tranche", &["create secrets"], &sources);
}

#[test]
fn a_viewer_views_an_editor_edits_and_only_an_approver_approves() {
    let fleet = Scenario::begin("roles");
    let [viewer, editor, approver] = ["viewer", "editor", "approver"].map(|role| {
        fleet.hub.kubectl(&format!("create serviceaccount {role}"));
        fleet
            .hub
            .kubectl(&format!("create rolebinding {role} --clusterrole tranche-{role} --serviceaccount roles:{role}"));
        format!("--kubeconfig={}", fleet.hub.kubeconfig_of(role).display())
    });
    let run = |who: &str, words: &str| fleet.tranche(&format!("{who} {words}"));
    let stages = json!([{"name": "production", "clusterSelector": {}, "approval": "Required"}]);
    let plan = with_spec(rollout_to("web", &["spoke1"]), json!({"strategy": {"stages": stages}}));
    let files = format!("{}\n{plan}", fleet.web("1"));
    fleet.hub.kubectl_with(&[&viewer, "apply", "-f", "-"], &files).fails(1, "forbidden");
    fleet.hub.kubectl_with(&[&editor, "apply", "-f", "-"], &files).ok();
    fleet.wait_for("web", 1, "WaitingForApproval");

    for words in ["status web --all", "history web", "drift web", "describe cgr/web", "describe fcl/spoke1"] {
        run(&viewer, words).ok();
    }
    fleet.hub.kubectl(&format!("{viewer} events --for cgr/web"));
    for who in [&viewer, &editor] {
        run(who, "approve web").fails(1, "forbidden");
    }
    for who in [&viewer, &approver] {
        run(who, "pause web").fails(1, "forbidden");
        run(who, "retry web").fails(1, "forbidden");
    }
    run(&editor, "retry web").ok();
    run(&approver, "approve web").ok();
    fleet.wait_for("web", 1, "Succeeded");
    run(&editor, "pause web").ok();

    let nobody = ["get secrets", "patch rollouttargets", "patch cgr --subresource=status", "patch rolloutapprovals"];
    rights(&fleet, "viewer", &["watch rollouttargets"], &nobody);
    rights(
        &fleet,
        "editor",
        &["delete fleetoverrides", "patch fbu"],
        &[&nobody[..], &["delete rollouttargets", "patch ffz"]].concat(),
    );
    rights(&fleet, "approver", &["list fleetpolicies"], &[&nobody[..], &["create fleetpolicies"]].concat());
}
