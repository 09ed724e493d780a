//! One rollout of two objects, on fleets of different sizes.

use std::time::{Duration, Instant};

use serde_json::json;
use tranche_e2e::{manifests::*, members::REFUSED_TAG};

use crate::{flags, fleet::Fleet, floor::Floor, gauges::Cost, workload};

pub async fn measure_each_size() {
    for clusters in flags::numbers("--clusters", "100,1000,10000", "100") {
        for delay in flags::numbers("--delay", "0,50", "0") {
            println!("{clusters} clusters, {delay} ms of network delay");
            measure(clusters, delay).await;
        }
    }
}

async fn measure(clusters: u32, delay: u32) {
    let (mut fleet, all) = (Fleet::start(clusters, delay).await, [workload::web()]);
    let (floor, web) = (Floor::new(&fleet).await, &all[0]);
    floor.run(&fleet, &all, 1).await.print("first install, floor");
    fleet.start_operator("connected", clusters as usize).await;
    fleet.roll_out(1, &[web.policy(1), workload::mirror(), web.rollout()]).await.print("first install");

    let (mut ours, mut floors, mut revision) = (Vec::new(), Vec::new(), 1);
    for _ in 0..flags::number("--rounds", 3, 1) {
        revision += 1;
        ours.push(fleet.roll_out(revision, &[web.policy(revision)]).await);
        fleet.settle().await;
        floors.push(floor.run(&fleet, &all, revision).await);
    }
    let (ours, floor) = (Cost::median(ours), Cost::median(floors));
    floor.print("later revisions, floor");
    ours.print("later revisions");
    fleet.restart_operator(1).await.print("restart");

    let one = override_of("one", "Deployment", &["edge-7"], set("/spec/replicas", json!(3)));
    fleet.roll_out(revision + 1, &[one]).await.print("an override for one cluster");
    let (hub_writes, ratio) = (ours.hub_writes / f64::from(clusters), ours.seconds / floor.seconds);
    println!("A later revision takes {ratio:.2} times the floor, and {hub_writes:.2} hub writes a cluster.");
    if delay > 0 {
        return;
    }

    fleet.settle().await;
    let idle = Duration::from_secs(flags::number("--idle", 60, 1).into());
    fleet.cost_of(tokio::time::sleep(idle)).await.print("settled");
    let [status, all] = [&["status", "web"][..], &["status", "web", "--all"]].map(|words| {
        let began = Instant::now();
        fleet.tranche(words);
        began.elapsed().as_secs_f64()
    });
    let go_on = with_spec(web.rollout(), json!({"strategy": {"maxFailures": "100%"}}));
    fleet.roll_out(revision + 2, &[go_on, web.policy(REFUSED_TAG)]).await.print("every cluster fails");
    let (failed, bytes) = fleet.status_size().await;
    println!("tranche status takes {status:.2} s, and with --all {all:.2} s.");
    println!("With {failed} clusters failed, each for its own reason, the status is {:.1} KiB.", bytes as f64 / 1024.0);
}
