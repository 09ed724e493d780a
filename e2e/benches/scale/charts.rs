//! A chart of 50 objects: in ten groups of values, and then with each cluster's name in its values.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tranche_e2e::{Ran, charts, manifests::*};
use tranche_sandbox::Programs;

use crate::{
    flags,
    fleet::{self, Fleet, OURS},
    workload,
};

const GROUPS: u32 = 10;
/// Every object has the group's value, and five have the site's.
const TEMPLATE: &str = r#"
{{- range $number := until 25 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-{{ $number }}
data:
  group: {{ $.Values.group | quote }}
  site: {{ lt $number 5 | ternary $.Values.site "any" | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-{{ $number }}
spec:
  replicas: 2
  selector:
    matchLabels: { app: app-{{ $number }} }
  template:
    metadata:
      labels: { app: app-{{ $number }} }
    spec:
      containers:
        - name: app
          image: registry.example.com/app:{{ $.Values.group }}
{{- end }}
"#;

/// Puts a `helm` in `folder` that adds a line to a file for each run.
fn counting_helm(folder: &Path, helm: &Path) {
    let script = format!("#!/bin/sh\necho >> '{}'\nexec '{}' \"$@\"\n", folder.join("runs").display(), helm.display());
    fs::write(folder.join("helm"), script)
        .and(fs::set_permissions(folder.join("helm"), fs::Permissions::from_mode(0o755)))
        .unwrap();
}

/// The seconds that the runs for the groups take with nothing else going on, so many at a time.
fn helm_alone(helm: &Path, chart: &Path, at_once: u32) -> f64 {
    let began = Instant::now();
    let run = |group| {
        Ran::from(Command::new(helm).arg("template").arg(chart).arg(format!("--set=group={group},site=any")), b"").ok()
    };
    std::thread::scope(|scope| {
        (0..at_once).for_each(|_| drop(scope.spawn(|| (0..2 * GROUPS / at_once).map(run).count())))
    });
    began.elapsed().as_secs_f64()
}

async fn stored_bytes(fleet: &Fleet) -> usize {
    let secrets = fleet.gauges.hub.get("/api/v1/namespaces/default/secrets?labelSelector=tranche.dev/renders").await;
    let sizes =
        secrets["items"].as_array().unwrap().iter().map(|secret| secret["data"]["renders"].as_str().unwrap().len());
    sizes.sum::<usize>() / 4 * 3
}

pub async fn measure() {
    let (clusters, folder) = (flags::number("--clusters", 1000, 20), tempfile::tempdir().unwrap());
    let (helm, file) = (Programs::find_or_install_helm().unwrap(), folder.path().join("chart.tgz"));
    let chart = charts::archive(&[
        ("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("app/templates/all.yaml", TEMPLATE),
    ]);
    fs::write(&file, &chart).unwrap();
    counting_helm(folder.path(), &helm);
    let runs = || fs::read(folder.path().join("runs")).map_or(0, |lines| lines.len());

    let mut fleet = Fleet::start(clusters, 0).await;
    for number in 1..=clusters {
        let group = json!({"spec": {"variables": {"group": (number % GROUPS).to_string()}}});
        fleet.gauges.hub.call("MERGE", &format!("{OURS}/fleetclusters/{}", fleet::name(number)), group).await;
    }
    fleet.path = Some(folder.path().to_owned());
    fleet.start_operator("connected", clusters as usize).await;
    let [in_turn, in_pairs] = [1, 2].map(|at_once| helm_alone(&helm, &file, at_once));
    println!("{} runs of helm take {in_turn:.2} s one after another, and {in_pairs:.2} s two at a time.", 2 * GROUPS);

    let policy = |site: &str| {
        let helm = json!({"chart": {"configMapRef": {"name": "chart"}}, "values": {"group": "$(cluster.variables.group)", "site": site}});
        resource("FleetPolicy", "app", json!({"helm": helm}))
    };
    let all = [
        charts::in_config_map("chart", &chart),
        policy("any"),
        rollout("app", json!({"strategy": {"maxConcurrency": "10%"}})),
    ];
    for (revision, resources, what) in
        [(1, &all[..], "ten groups"), (2, &[policy("$(cluster.name)")], "a render for each cluster")]
    {
        let (mut statuses, before, began) = (fleet.statuses().await, runs(), Instant::now());
        let first_batch = async {
            let has_begun = |it: &Value| {
                it["metadata"]["name"] == "app"
                    && it["status"]["revision"] == revision
                    && it["status"]["batch"]["current"].as_u64() >= Some(1)
            };
            statuses.until(has_begun).await;
            began.elapsed().as_secs_f64()
        };
        let other = async {
            let web = workload::web();
            if revision == 2 {
                // By now helm has every core.
                tokio::time::sleep(Duration::from_secs(1)).await;
                let cost =
                    fleet.roll_out(1, &[web.policy(1), rollout_to("web", &["edge-1", "edge-2", "edge-3"])]).await;
                println!("Another rollout, to 3 clusters, takes {:.2} s meanwhile.", cost.seconds);
            }
        };
        let (cost, first_batch, ()) =
            tokio::join!(fleet.roll_out_each(&["app"], revision, resources), first_batch, other);
        cost.print(what);
        fleet.settle().await;
        let (runs, stored) = (runs() - before, stored_bytes(&fleet).await >> 10);
        println!(
            "{runs} runs of helm. The first batch starts after {first_batch:.2} s. The hub keeps {stored} KiB of renders."
        );
    }
    let before = runs();
    fleet.restart_operator(2).await.print("restart");
    println!("{} runs of helm.", runs() - before);
}
