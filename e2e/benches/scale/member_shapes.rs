//! Shapes with one real member, behind a link that can be made slow.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, interval, sleep};
use tranche_e2e::{Link, Wire, manifests::*, tranche};

use crate::{
    flags,
    fleet::{Fleet, OURS},
};

async fn start() -> (Fleet, Link) {
    let (mut fleet, link) = Fleet::with_real_member().await;
    fleet.start_operator("connected", 1).await;
    (fleet, link)
}

/// What `tranche pack` makes of the file that `--manifests` names, or else of tranche's own CRDs.
fn real_manifests() -> Vec<Value> {
    match flags::text("--manifests") {
        Some(file) => packed(&file, ""),
        // Their descriptions name variables.
        None => packed("-", &tranche(&["crds"], "").ok().replace("$(", "$$(")),
    }
}

/// What `tranche pack` makes of a file, or of this standard input.
fn packed(file: &str, input: &str) -> Vec<Value> {
    items(&tranche(&["pack", "web", "-o", "json", "-f", file], input).ok())
}

fn items(list: &str) -> Vec<Value> {
    serde_json::from_value(serde_json::from_str::<Value>(list).unwrap()["items"].take()).unwrap()
}

fn web_rollout() -> Value {
    rollout("web", json!({"strategy": {"batchTimeout": "30m"}}))
}

pub async fn round_trips() {
    let (fleet, link) = start().await;
    link.delay(Duration::from_millis(100));
    let policy = |value: &str| {
        let manifests: Vec<_> = (0..300).map(|number| config_map(&format!("map-{number}"), value)).collect();
        resource("FleetPolicy", "web", json!({"manifests": manifests}))
    };
    fleet.roll_out(1, &[policy("1"), web_rollout()]).await.print("300 objects, 100 ms: install");
    fleet.roll_out(2, &[policy("2")]).await.print("300 objects, 100 ms: edit");
}

/// The Deployment is said to have no pods 50 times a second, and its controller puts that right each time.
pub async fn flapping() {
    let (fleet, link) = start().await;
    let policy = resource("FleetPolicy", "web", json!({"manifests": [deployment("web", "1")]}));
    fleet.roll_out(1, &[policy, web_rollout()]).await;
    fleet.settle().await;
    let (member, mut ticks) = (Wire::open(link.kubeconfig()).await, interval(Duration::from_millis(20)));
    let flap = async {
        for _ in 0..500 {
            ticks.tick().await;
            let status = json!({"status": {"readyReplicas": 0, "availableReplicas": 0}});
            member.call("MERGE", "/apis/apps/v1/namespaces/default/deployments/web/status", status).await;
        }
    };
    fleet.cost_of(flap).await.print("500 flaps");
}

/// The bytes of an install beside kubectl's, those of an idle link, and a restart behind 128 kbit/s.
pub async fn thin_link() {
    let ((mut fleet, link), policy) = (start().await, real_manifests());
    let (before, idle) = (link.bytes(), flags::number("--idle", 1800, 60));
    fleet.apply(&policy).await;
    fleet.roll_out(1, &[web_rollout()]).await.print("install");
    fleet.settle().await;
    let installed = link.bytes();
    sleep(Duration::from_secs(idle.into())).await;
    println!("Idle, the link carries {} KiB an hour.", ((link.bytes() - installed) * 3600 / u64::from(idle)) >> 10);

    link.throttle(128_000);
    let began = Instant::now();
    fleet.restart_operator(1).await.print("restart at 128 kbit/s");
    let status = || async { fleet.gauges.hub.get(&format!("{OURS}/rollouttargets/web.edge-1")).await["status"].take() };
    while status().await["readiness"] != "Ready" {
        assert!(began.elapsed() < Duration::from_secs(180), "{}", status().await);
        sleep(Duration::from_millis(100)).await;
    }
    println!("It is {} and Ready {:.1} s after the restart.", status().await["state"], began.elapsed().as_secs_f64());
    drop((fleet, link));

    let (fresh, link) = Fleet::with_real_member().await;
    fresh.kubectl_apply(link.kubeconfig(), &rendered(&policy));
    let [ours, kubectl] = [installed - before, link.bytes()].map(|bytes| bytes >> 10);
    println!("The install takes {ours} KiB, and kubectl apply --server-side {kubectl} KiB.");
}

/// The objects of a policy as a JSON list, in the order in which tranche applies them.
fn rendered(policy: &[Value]) -> String {
    let cluster = cluster("edge-1", json!({}), json!({"name": "edge-1"}));
    let resources: String = policy.iter().chain([&cluster]).map(Value::to_string).collect();
    tranche(&["render", "--cluster=edge-1", "-o", "json", "-f", "-"], resources).ok()
}

/// Real CRDs, repeated under other API groups until there are so many MiB.
pub async fn large_policy() {
    let mut crds = items(&rendered(&real_manifests()));
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    let (mut lines, bytes) = (String::new(), (flags::number("--mebibytes", 28, 4) as usize) << 20);
    for (number, crd) in crds.iter().cycle().enumerate() {
        let group = format!("copy-{number}.example.com");
        let name = format!("{}.{group}", crd["spec"]["names"]["plural"].as_str().unwrap());
        lines += &format!("{}\n", with(crd.clone(), json!({"metadata": {"name": name}, "spec": {"group": group}})));
        if lines.len() >= bytes {
            break;
        }
    }

    let (lines, (mut fleet, _link)) = (lines.replace("$(", "$$("), start().await);
    for revision in 1..=flags::number("--rounds", 6, 3).into() {
        let version = config_map("version", &revision.to_string());
        let resources = [packed("-", &format!("{lines}{version}")), vec![web_rollout()]].concat();
        fleet.roll_out(revision, &resources).await.print(&format!("{} MiB, revision {revision}", bytes >> 20));
    }
    let policy = resource("FleetPolicy", "other", json!({"manifests": [deployment("other", "1")]}));
    fleet.roll_out_each(&["other"], 1, &[policy, rollout("other", json!({}))]).await;
    fleet.settle().await;
    let edits = async {
        for revision in 2..8 {
            let edit = override_of("other", "Deployment", &[], set("/spec/replicas", json!(revision + 1)));
            fleet.roll_out_each(&["other"], revision, &[edit]).await;
        }
    };
    fleet.cost_of(edits).await.print("six unrelated overrides");
    fleet.restart_operator(2).await.print("restart");
}
