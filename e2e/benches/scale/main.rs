//! How large a fleet the operator holds: a release build, a real hub and simulated members, beside the floor.
//!
//! `cargo bench --workspace --bench scale -- [--clusters 100,1000,10000] [--delay 0,50] [--rounds 3] [--idle 60] [--bare]`

#![allow(clippy::unwrap_used, clippy::panic, reason = "a failure here is a failed benchmark")]

mod fleet;
mod floor;
mod gauges;
mod workload;

use std::time::{Duration, Instant};

use serde_json::json;
use tranche_e2e::{manifests::*, members::REFUSED_TAG};

use self::{fleet::Fleet, floor::Floor, gauges::Cost};

fn numbers(flag: &str, default: &str) -> Vec<u32> {
    let given = std::env::args().skip_while(|word| word != flag).nth(1);
    given.as_deref().unwrap_or(default).split(',').map(|number| number.parse().unwrap()).collect()
}

#[tokio::main]
async fn main() {
    fleet::allow_every_file();
    if let [first, count, delay] = numbers(fleet::SERVE, "0")[..] {
        return fleet::serve(first..first + count, Duration::from_millis(delay.into())).await;
    }
    for clusters in numbers("--clusters", "100,1000,10000") {
        for delay in numbers("--delay", "0,50") {
            println!("\n{clusters} clusters, {delay} ms of network delay\n{}", Cost::TITLES);
            measure(clusters, delay).await;
        }
    }
}

async fn measure(clusters: u32, delay: u32) {
    let mut fleet = Fleet::start(clusters, delay).await;
    let floor = Floor::new(&fleet).await;
    floor.run(&fleet, 1).await.print("first install, floor");
    fleet.start_operator("connected", clusters as usize).await;
    fleet.roll_out(1, &[workload::policy("1"), workload::mirror(), workload::rollout()]).await.print("first install");

    let (mut ours, mut floors, mut restarts, mut revision) = (Vec::new(), Vec::new(), Vec::new(), 1);
    for _ in 0..numbers("--rounds", "3")[0] {
        revision += 1;
        ours.push(fleet.roll_out(revision, &[workload::policy(&revision.to_string())]).await);
        fleet.stop_operator();
        floors.push(floor.run(&fleet, revision).await);
        restarts.push(fleet.start_operator("each of its clusters has been looked at", 1).await);
    }
    let (ours, floor) = (Cost::median(ours), Cost::median(floors));
    floor.print("second revision, floor");
    ours.print("second revision");
    Cost::median(restarts).print("restart");

    let one = override_of("one", "Deployment", &["edge-7"], set("/spec/replicas", json!(3)));
    fleet.roll_out(revision + 1, &[one]).await.print("an override for one cluster");
    let (hub_writes, ratio) = (ours.hub_writes / f64::from(clusters), ours.seconds / floor.seconds);
    let summary =
        format!("A second revision takes {ratio:.2} times the floor, and {hub_writes:.2} hub writes a cluster.");
    if delay > 0 {
        return println!("{summary}");
    }

    // The statuses of the policy and the overrides follow the rollout's by a second.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let idle = Duration::from_secs(numbers("--idle", "60")[0].into());
    fleet.cost_of(tokio::time::sleep(idle)).await.print("settled");
    let [status, all] = [&["status", "web"][..], &["status", "web", "--all"]].map(|words| {
        let began = Instant::now();
        fleet.tranche(words);
        began.elapsed().as_secs_f64()
    });
    let go_on = with_spec(workload::rollout(), json!({"strategy": {"maxFailures": "100%"}}));
    fleet.roll_out(revision + 2, &[go_on, workload::policy(REFUSED_TAG)]).await.print("every cluster fails");
    let (failed, bytes) = fleet.status_size().await;
    println!("{summary}\ntranche status takes {status:.2} s, and with --all {all:.2} s.");
    println!("With {failed} clusters failed, each for its own reason, the status is {:.1} KiB.", bytes as f64 / 1024.0);
}
