//! A fleet that uses every feature, as a release left it, under today's operator. Its rollouts have succeeded, wait for an
//! approval, are in the middle of a turn, have halted and have been rolled back. Argo CD, Flux and Open Cluster Management's
//! agent are stand-ins.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tranche_e2e::{Cluster, ManagedCluster, Monitoring, Operator, Release, Scenario, binary, manifests::*};

use super::{
    records,
    releases::{dump, fixture, load, released},
};
use crate::custom_kinds::neighbours::{self, application, healthy, kustomization, reconciled};

/// Each rollout's policy of the same name, its revision and its reason.
const ROLLOUTS: [(&str, u64, &str); 6] = [
    ("platform", 1, "Succeeded"),
    ("web", 2, "WaitingForApproval"),
    ("flux", 1, "Progressing"),
    ("argo", 1, "TooManyFailures"),
    ("undone", 2, "CanaryFailed"),
    ("far", 1, "Succeeded"),
];

struct Stage {
    far: ManagedCluster,
    monitoring: Monitoring,
    _release: Release,
    fleet: Scenario,
}

/// What is there before tranche is.
fn begin(release: &str) -> Stage {
    let fleet = Scenario::dialled(format!("every-{}", release.replace('.', "-")).leak(), 6);
    fleet.operator.process.kill().unwrap();
    ManagedCluster::install(&fleet.hub);
    let set = json!({"clusterSet": fleet.name, "fleet": fleet.name});
    let _release = Release::install(&fleet.hub, json!({"allowClusterSets": [set]}));
    for member in &fleet.members {
        let theirs = ["adopted", "shared", "watched"].map(|name| config_map(name, "theirs"));
        member.apply(&[&[namespace(fleet.name)], &theirs[..]].concat());
    }
    let member = fleet.spoke(1);
    neighbours::install(member);
    member.kubectl("create serviceaccount deployer");
    member.kubectl(&format!(
        "create clusterrolebinding {0} --clusterrole=cluster-admin --serviceaccount={0}:deployer",
        fleet.name
    ));
    let (far, monitoring) = (ManagedCluster::join(&fleet, 6, json!({})), Monitoring::start(&fleet));
    Stage { far, monitoring, _release, fleet }
}

impl Stage {
    fn start(&mut self, program: &Path) {
        let Self { fleet, monitoring, .. } = self;
        let flags = [
            format!("--allow-cluster-set={0}={0}", fleet.name),
            format!("--prometheus=default={}", monitoring.prometheus.url()),
        ];
        let program = (program, &*fleet.hub.kubeconfig_of("tranche"));
        fleet.operator = Operator::start_as(fleet.hub.sandbox, program, fleet.name, &[&flags[0], &flags[1]]);
    }

    fn works(&self) -> Vec<Value> {
        self.far.works().into_iter().map(|work| json!([work["metadata"]["annotations"], work["spec"]])).collect()
    }
}

fn sample(object: Value) -> Value {
    with(object, json!({"metadata": {"labels": {"sample": "true"}}}))
}

fn web(fleet: &Scenario, tag: &str) -> Value {
    let hook = with_spec(job("migrate", tag), json!({"ttlSecondsAfterFinished": 0}));
    let command = json!([{"name": "web", "image": format!("registry.example.com/web:{tag}"), "command": ["web"]}]);
    let manifests = [
        annotated(hook, "helm.sh/hook", "pre-upgrade,pre-install"),
        with_spec(deployment("web", tag), json!({"template": {"spec": {"containers": command}}})),
        annotated(config_map("late", "$(cluster.labels.env) $$(cluster.name)"), "tranche.dev/wave", "1"),
        secret("motto", json!({"motto": "$(cluster.variables.motto)"})),
    ];
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "late", "ready": "has(self.data.value)"});
    let spec = json!({
        "manifestsFrom": [{"configMapRef": {"name": "more"}}, {"secretRef": {"name": "more"}}],
        "absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"}],
        "healthChecks": [check],
        "drift": {"retain": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]},
    });
    with_spec(fleet.policy("web", &manifests), spec)
}

fn overrides() -> [Value; 2] {
    let words = |value| json!([{"containerName": "web", "operator": "add", "value": [value]}]);
    let workload = json!({
        "imageOverrider": [{"component": "Repository", "operator": "replace", "value": "shop/web"}],
        "commandOverrider": words("serve"),
        "argsOverrider": words("--site=$(cluster.variables.site)"),
        "labelsOverrider": [{"operator": "add", "value": {"site": "$(cluster.name)"}}],
        "annotationsOverrider": [{"operator": "add", "value": {"note": "kept"}}],
        "plaintext": [{"path": "/spec/replicas", "operator": "replace", "value": 1}],
        "imageMirror": [{"from": "registry.example.com", "to": "mirror.example.com"}],
        "mergePatch": "spec: {template: {spec: {containers: [{name: web, env: [{name: A, value: b}]}]}}}",
    });
    let edit = json!([{"subPath": "/level", "operator": "replace", "value": "debug"}]);
    let embedded = json!({"fieldOverrider": [
        {"fieldPath": "/data/app.json", "json": edit}, {"fieldPath": "/data/app.yaml", "yaml": edit},
    ]});
    let file = json!({"resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "files"}]});
    [
        with_spec(override_of("workload", "Deployment", &["spoke2", "spoke3"], workload), json!({"policies": ["web"]})),
        with_spec(override_of("embedded", "ConfigMap", &[], embedded), file),
    ]
}

fn roll_out_the_platform(fleet: &Scenario) {
    let one = |name: &str, manifest: Value, spec: Value| with_spec(fleet.policy(name, &[manifest]), spec);
    let shared = annotated(config_map("shared", "ours"), "tranche.dev/ownership", "patch");
    let spec =
        json!({"policies": ["platform", "shared", "watched"], "strategy": {"mode": "Sliding", "spreadBy": "env"}});
    fleet.hub.apply(&[
        one("platform", config_map("adopted", "ours"), json!({"existing": "Adopt", "rollback": "Never"})),
        one(
            "shared",
            shared,
            json!({"drift": {"mode": "Report"}, "clusterSelector": {"matchLabels": {"env": "staging"}}}),
        ),
        one("watched", config_map("watched", "theirs"), json!({"remediation": "Inform"})),
        with_spec(rollout_to("platform", &["spoke1", "spoke2", "spoke3", "spoke4"]), spec),
    ]);
    fleet.wait_for("platform", 1, "Succeeded");
}

fn roll_out_half_of_the_web(fleet: &Scenario) {
    let files = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {
        "app.json": r#"{"level": "info", "ratio": 1.50, "id": 12345678901234567890123}"#, "app.yaml": "# Logs\nlevel: info\n"}});
    let stage = |name| json!({"name": name, "clusterSelector": {"matchLabels": {"env": name}}, "approval": "Required"});
    let spec = json!({
        "preflight": true, "backup": {}, "preCache": {}, "dependsOn": ["platform"],
        "windows": [{"schedule": "* * * * *", "duration": "1h"}],
        "gates": [{"name": "up", "query": "vector(1)"}],
        "clusterLabels": {"onStart": {"add": {"busy": "true"}}, "onCompliant": {"remove": ["busy"]}},
        "strategy": {"canaries": ["spoke1"], "soak": "100ms", "maxUnreachable": 1, "onFailure": "Rollback",
            "stages": [stage("staging"), stage("production")]},
    });
    fleet.hub.apply(&overrides());
    fleet.hub.apply(&[
        sample(config_map("more", &files.to_string())),
        sample(secret("more", json!({"value": config_map("private", "1").to_string()}))),
        web(fleet, "1"),
        with_spec(rollout_to("web", &["spoke1", "spoke2", "spoke3", "spoke4"]), spec),
    ]);
    approve(fleet, "staging");
    approve(fleet, "production");
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[web(fleet, "2")]);
    approve(fleet, "staging");
    fleet.wait_for_status("web", |status| status["awaitedApproval"] == "production");
}

fn approve(fleet: &Scenario, stage: &str) {
    fleet.wait_for_status("web", |status| status["awaitedApproval"] == stage);
    fleet.tranche("approve web").ok();
}

/// 0.4.0 holds this against an Application, and later releases do not.
fn fail_the_last_sync(member: &Cluster, version: &str) {
    let operation = json!({"operationState": {"phase": "Failed", "message": "a hook failed"}});
    member.patch("applications.argoproj.io/shop", json!({"status": with(healthy(version), operation)}));
}

fn roll_out_the_others(fleet: &Scenario, far: &str) {
    let one_by_one = |name, strategy| {
        let strategy = with(json!({"maxConcurrency": 1}), strategy);
        with_spec(rollout_to(name, &["spoke1", "spoke2"]), json!({"strategy": strategy}))
    };
    let undone = |tag| fleet.policy("undone", &[deployment("undone", tag)]);
    let account = json!({"serviceAccount": {"namespace": fleet.name, "name": "deployer"}, "strategy": {"batchTimeout": "87600h"}});
    fleet.hub.apply(&[
        fleet.policy("flux", &[kustomization("1")]),
        with_spec(rollout_to("flux", &["spoke1"]), account),
        with_spec(
            fleet.policy("argo", &[application("1")]),
            json!({"clusterSelector": {"matchLabels": {"env": "canary"}}}),
        ),
        fleet.policy("after", &[config_map("after", "1")]),
        undone("1"),
        one_by_one("undone", json!({"canaries": ["spoke1"], "onFailure": "Rollback", "batchTimeout": "10s"})),
        fleet.policy("far", &[deployment("far", "1"), secret("far", json!({"motto": "a sample"}))]),
        rollout_to("far", &[far]),
    ]);
    fleet.spoke(1).apply(&[application("1")]);
    fail_the_last_sync(fleet.spoke(1), "1");
    fleet
        .hub
        .apply(&[with_spec(one_by_one("argo", json!({"batchTimeout": "5s"})), json!({"policies": ["argo", "after"]}))]);
    fleet.spoke(1).kubectl("wait --for=create kustomization/shop --timeout=90s");
    neighbours::report(fleet.spoke(1), "kustomization/shop", json!({"observedGeneration": -1}));
    fleet.wait_for("undone", 1, "Succeeded");
    fleet.hub.apply(&[undone("broken")]);
    fleet.wait_for_status("undone", |status| status["phase"] == "RolledBack");
}

#[test]
#[ignore = "writes the fixture of the released binary that TRANCHE_RELEASE names"]
fn record_a_release_with_every_feature() {
    let (program, release) = released();
    let mut stage = begin(&release);
    stage.start(&program);
    let Stage { fleet, far, .. } = &stage;
    for (number, env) in (1..).zip(["canary", "staging", "production", "production"]) {
        let variables = json!({"variables": {"site": env}, "variablesFrom": [{"secretRef": {"name": "site"}}]});
        let spec = with(variables, json!({"timeZone": "Europe/Paris", "suspend": number == 4}));
        fleet.hub.patch(&format!("fcl/spoke{number}"), json!({"metadata": {"labels": {"env": env}}, "spec": spec}));
    }
    let managed = resource("FleetCluster", "far", json!({"openClusterManagement": {"clusterName": far.name}}));
    fleet.hub.apply(&[sample(secret("site", json!({"motto": "a sample"}))), managed]);
    roll_out_the_platform(fleet);
    roll_out_the_others(fleet, "far");
    roll_out_half_of_the_web(fleet);
    fleet.spoke(2).patch("configmap/shared", json!({"data": {"value": "edited"}}));
    fleet.spoke(2).kubectl("annotate configmap/late tranche.dev/pause-repair=true");
    fleet.hub.wait_for("rollouttargets/web.spoke2", |target| target["status"]["paused"].is_array());
    fleet.wait_for_status("platform", |status| status["summary"]["drifted"] == 1);
    ROLLOUTS.iter().for_each(|&(name, revision, reason)| drop(fleet.wait_for(name, revision, reason)));
    fleet.operator.process.kill().unwrap();

    let hub = [
        "secrets -l tranche.dev/rollout",
        "configmaps,secrets -l sample",
        "fleetpolicies,fleetoverrides,cgr,rt,rolloutapprovals",
        "fcl spoke1 spoke2 spoke3 spoke4 far",
    ];
    let mut members: Vec<_> = fleet
        .members
        .iter()
        .map(|member| dump(member, "configmaps,secrets,deployments -l tranche.dev/managed"))
        .collect();
    members[0].extend(dump(fleet.spoke(1), "applications.argoproj.io,kustomizations"));
    let stored = json!({"hub": hub.map(|words| dump(&fleet.hub, words)).concat(), "members": members,
        "works": dump(&far.hub, "manifestworks"), "uids": uids(fleet)});
    fs::write(fixture(&format!("{release}-every-feature")), format!("{stored:#}\n")).unwrap();
}

/// A ManifestWork remembers the UID of the object that it made.
fn uids(fleet: &Scenario) -> [Value; 2] {
    ["deployments/far", "secrets/far"].map(|object| fleet.spoke(6).get(object)["metadata"]["uid"].take())
}

fn restore(stage: &Stage, release: &str) {
    let Stage { fleet, far, .. } = stage;
    let stored: Value =
        serde_json::from_slice(&fs::read(fixture(&format!("{release}-every-feature"))).unwrap()).unwrap();
    for (member, objects) in fleet.members.iter().zip(stored["members"].as_array().unwrap()) {
        if objects[0].is_object() {
            load(member, objects);
            let is_ready = |workload: &Value| workload["status"]["availableReplicas"] == workload["spec"]["replicas"];
            member.wait_for("deployments", |list| list["items"].as_array().unwrap().iter().all(is_ready));
        }
    }
    fail_the_last_sync(fleet.spoke(1), "1");
    neighbours::report(fleet.spoke(1), "kustomization/shop", json!({"observedGeneration": -1}));
    let mut works = stored["works"].to_string();
    for (then, now) in stored["uids"].as_array().unwrap().iter().zip(uids(fleet)) {
        works = works.replace(then.as_str().unwrap(), now.as_str().unwrap());
    }
    load(&far.hub, &serde_json::from_str(&works).unwrap());
    let is_seen = |work: &Value| work["status"]["resourceStatus"]["manifests"][0]["statusFeedback"].is_object();
    far.hub.wait_for("manifestworks", |list| list["items"].as_array().unwrap().iter().all(is_seen));
    load(&fleet.hub, &stored["hub"]);
    // So that this turn is still under way, however old the fixture is.
    fleet.hub.patch("rollouttarget/flux.spoke1", json!({"spec": {"pin": {"deadline": "9000-01-01T00:00:00.000000Z"}}}));
}

#[test]
fn a_fleet_that_0_4_0_left_in_mid_run_is_not_written_to_and_goes_on() {
    let mut stage = begin("0.4.0");
    restore(&stage, "0.4.0");
    let held = |stage: &Stage| (stage.fleet.member_writes(), records(&stage.fleet), stage.works());
    let before = held(&stage);
    stage.start(binary());
    let fleet = &stage.fleet;
    for (name, revision, reason) in ROLLOUTS {
        // A policy has no status until all the clusters of its rollout have been looked at.
        fleet.hub.wait_for(&format!("fleetpolicies/{name}"), |policy| policy["status"]["rollouts"].is_array());
        fleet.wait_for(name, revision, reason);
    }
    assert_eq!(held(&stage), before);

    approve(fleet, "production");
    assert_eq!(fleet.wait_for("web", 2, "Succeeded")["stableRevision"], 2);
    let files = |number| fleet.spoke(number).get("configmaps/files")["data"].take();
    assert_eq!((&fleet.tags()[..3], files(3)), (&["2", "2", "2"].map(String::from)[..], files(2)));
    let diff = fleet.tranche("restore web --cluster spoke2 --dry-run").ok();
    assert!(diff.contains("before revision 2") && diff.contains("shop/web:1"), "{diff}");
    neighbours::report(fleet.spoke(1), "kustomization/shop", reconciled(1));
    fleet.wait_for("flux", 1, "Succeeded");

    // The next revision is judged by today's rules.
    fleet.hub.patch("fleetpolicy/argo", json!({"spec": {"manifests": [application("2")]}}));
    fleet.hub.patch("cgr/argo", json!({"spec": {"strategy": {"batchTimeout": "5m"}}}));
    fail_the_last_sync(fleet.spoke(1), "2");
    fleet.wait_for("argo", 2, "Succeeded");
    fleet.hub.patch("cgr/far", json!({"spec": {"deletionPolicy": "Delete"}}));
    fleet.hub.kubectl("delete cgr/far --timeout=90s");
    assert!(!fleet.spoke(6).has("deployments/far"));
}
