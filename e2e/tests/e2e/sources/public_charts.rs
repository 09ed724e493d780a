//! Charts that others wrote, which are not in the repository. Each folder of `TRANCHE_CHARTS` is one release, with `old.tgz`,
//! `new.tgz` and `fleet.yaml`: the `spec` to add to its policy, any `overrides` that waive what cannot become ready here, and words in
//! the kinds or names of the objects that may be `differing` from Helm's, as those with generated values do.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use serde_json::{Value, json};
use tranche_e2e::{Cluster, FileServer, Operator, Ran, Scenario, Turn, charts, eventually, manifests::*};
use tranche_sandbox::Sandbox;

use crate::yaml;

/// The objects of Helm's release as a member has them, without what differs between any two installs.
fn objects(member: &Cluster, namespace: &str, manifest: &str) -> BTreeMap<String, Value> {
    let mut kubectl = Command::new(member.sandbox.programs().kubectl());
    // Unlike `-n`, the context's namespace lets a manifest name another.
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(member.plane.kubeconfig()).unwrap()).unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
    let file = member.sandbox.dir().join("comparing.kubeconfig");
    fs::write(&file, kubeconfig.to_string()).unwrap();
    kubectl.env("KUBECONFIG", file).env("KUBECACHEDIR", member.sandbox.dir().join("kubectl"));
    let found = Ran::from(kubectl.args(["get", "-f", "-", "-o", "json"]), manifest.as_bytes()).ok();
    let clean = |mut object: Value| {
        let marks = |map: &Value| -> Value {
            let is_own = |key: &str| {
                ![
                    "tranche.dev/",
                    "meta.helm.sh/",
                    "deployment.kubernetes.io/",
                    "deprecated.daemonset.",
                    "app.kubernetes.io/managed-by",
                ]
                .iter()
                .any(|it| key.starts_with(it))
            };
            map.as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| is_own(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        let (metadata, name) = (
            &object["metadata"],
            format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]),
        );
        object["metadata"] =
            json!({"labels": marks(&metadata["labels"]), "annotations": marks(&metadata["annotations"])});
        let mut object = with(object, json!({"status": null}));
        if object["kind"] == "Service" {
            object = with(object, json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
            object["spec"]["ports"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(|port| port["nodePort"] = Value::Null);
        }
        (name, object)
    };
    items(&found).into_iter().map(clean).collect()
}

fn items(json: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(json).unwrap()["items"].as_array().unwrap().clone()
}

fn check(sandbox: &'static Sandbox, folder: &Path) {
    let (name, given) =
        (folder.file_name().unwrap().to_str().unwrap(), yaml(&fs::read_to_string(folder.join("fleet.yaml")).unwrap()));
    let [hub, ours, helms] =
        [sandbox.hub(), &sandbox.members()[0], &sandbox.members()[1]].map(|plane| Cluster::new(sandbox, plane, name));
    let (server, kubeconfig) = (FileServer::start(), fs::read_to_string(ours.plane.operator_kubeconfig()).unwrap());
    server.publish(
        &[("1.0.0", "old.tgz"), ("2.0.0", "new.tgz")]
            .map(|(version, file)| (version, fs::read(folder.join(file)).unwrap())),
    );
    hub.apply(&[
        namespace(name),
        secret("edge", json!({"kubeconfig": kubeconfig})),
        cluster("edge", json!({}), json!({"name": "edge"})),
    ]);
    let start = || Operator::start(sandbox, name, &["--allow-source", &server.url]);
    let operator = start();
    let ended = |revision: u64, phase: &str| {
        tranche_e2e::within(std::time::Duration::from_secs(150), || {
            let status = hub.get("clustergrouprollouts/web")["status"].take();
            assert!(status["phase"] != "Halted", "{}", status["conditions"][0]);
            if status["revision"] == revision && status["phase"] == phase {
                Ok(status)
            } else {
                Err(status["conditions"][0].to_string())
            }
        })
    };
    let same_as_helm = |step: &str| {
        let manifest = helms.helm(&format!("get manifest {name}")).ok();
        let [ours, helms] = [&ours, &helms].map(|member| objects(member, name, &manifest));
        let differing: Vec<_> = helms.keys().filter(|key| ours.get(*key) != helms.get(*key)).collect();
        let expected = given["differing"].as_array().cloned().unwrap_or_default();
        let unexpected: Vec<_> =
            differing.iter().filter(|key| !expected.iter().any(|it| key.contains(it.as_str().unwrap()))).collect();
        assert!(unexpected.is_empty(), "{unexpected:?}\n{}\n{}", ours[*unexpected[0]], helms[*unexpected[0]]);
        println!(
            "{name}: {step}: {} objects as Helm's, and {} that differ as expected",
            helms.len() - differing.len(),
            differing.len()
        );
    };
    let values = given["spec"]["helm"].get("values").cloned().unwrap_or(json!({}));
    hub.apply(
        &[given["overrides"].as_array().cloned().unwrap_or_default(), vec![rollout_to("web", &["edge"])]].concat(),
    );
    hub.wait_for("clustergrouprollouts/web", |it| it["status"]["phase"] == "Halted");
    for (revision, file) in [(1, "old.tgz"), (2, "new.tgz")] {
        let helm = json!({"releaseName": name, "chart": {"repository": server.url, "name": "web", "version": format!("{revision}.0.0")}});
        hub.apply(&[with_spec(charts::policy("web", name, helm), given["spec"].clone())]);
        hub.wait_for("clustergrouprollouts/web", |it| it["status"]["conditions"][0]["reason"] != "PolicyNotFound");
        let cause = ended(revision, "Succeeded")["history"][0]["cause"].take();
        let chart = folder.join(file);
        helms
            .helm_with(
                &format!("upgrade --install {name} {} --create-namespace --no-hooks --values -", chart.display()),
                &values,
            )
            .ok();
        same_as_helm(cause.as_str().unwrap());
    }
    hub.patch("cgr/web", json!({"metadata": {"annotations": {"tranche.dev/request": r#"{"id": "1", "action": "Rollback", "revision": 2}"#}}}));
    assert_eq!(crate::condition(&ended(2, "RolledBack"), "RollbackComplete")["status"], "True");
    helms.helm(&format!("rollback {name} 1 --no-hooks")).ok();
    same_as_helm("rolled back");

    let (writes, checked) = (ours.operator_writes().len(), operator.log().matches("has been looked at").count());
    operator.process.kill().unwrap();
    let operator = start();
    eventually(|| {
        if operator.log().matches("has been looked at").count() > checked { Ok(()) } else { Err("not yet".into()) }
    });
    assert_eq!(ours.operator_writes().len(), writes);
    assert_eq!(hub.get("rollouttargets/web.edge")["status"]["drift"], Value::Null);
    println!("{name}: no drift, and no write after a restart");
}

#[test]
#[ignore = "needs TRANCHE_CHARTS"]
fn public_charts_install_upgrade_and_roll_back_as_with_helm() {
    let (_turn, mut failed) = (Turn::wait(), Vec::new());
    for folder in fs::read_dir(std::env::var("TRANCHE_CHARTS").unwrap()).unwrap().map(|entry| entry.unwrap().path()) {
        // A chart's webhooks and APIServices reach beyond its namespace, so each has clusters of its own.
        let sandbox = Scenario::sandbox(&["ours", "helms"], true);
        let checking = folder.clone();
        failed.extend(std::thread::spawn(move || check(sandbox, &checking)).join().is_err().then_some(folder));
        sandbox.members().iter().chain([sandbox.hub()]).for_each(|plane| plane.stop().unwrap());
    }
    assert!(failed.is_empty(), "{failed:?}");
}
