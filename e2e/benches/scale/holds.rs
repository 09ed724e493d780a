//! What a budget that never binds adds to many rollouts, and how soon a freeze holds them.

use std::time::{Duration, Instant};

use serde_json::json;
use tranche_e2e::manifests::resource;

use crate::{
    flags,
    fleet::{Fleet, OURS},
    workload::Workload,
};

pub async fn measure() {
    let (clusters, rollouts) = (flags::number("--clusters", 1000, 50), flags::number("--rollouts", 20, 20));
    println!("{rollouts} rollouts of 2 objects on {clusters} clusters");
    let all: Vec<_> = (0..rollouts).map(|number| Workload { name: format!("app{number}"), pairs: 1 }).collect();
    let names: Vec<_> = all.iter().map(|workload| &*workload.name).collect();
    let policies = |revision: u64| Vec::from_iter(all.iter().map(|workload| workload.policy(revision)));
    let mut fleet = Fleet::start(clusters, 0).await;
    fleet.start_operator("connected", clusters as usize).await;
    let first: Vec<_> = policies(1).into_iter().chain(all.iter().map(Workload::rollout)).collect();
    fleet.roll_out_each(&names, 1, &first).await.print("first install of all");

    // In this order, a machine that slows down steadily favours neither.
    let mut seconds = [0.0; 2];
    for (revision, has_budget) in (2..).zip([false, true, true, false]) {
        let spec = json!({"maxDisrupted": "100%", "maxRolloutsPerCluster": rollouts});
        match (has_budget, revision) {
            (true, _) => fleet.apply(&[resource("FleetBudget", "loose", spec)]).await,
            (false, 2) => {}
            (false, _) => drop(fleet.gauges.hub.call("DELETE", &format!("{OURS}/fleetbudgets/loose"), "").await),
        }
        fleet.settle().await;
        let cost = fleet.roll_out_each(&names, revision, &policies(revision)).await;
        cost.print(if has_budget { "all edited, with a budget" } else { "all edited, with none" });
        seconds[usize::from(has_budget)] += cost.seconds;
    }
    println!("With a budget the run takes {:.2} times as long.", seconds[1] / seconds[0]);

    fleet.apply(&policies(6)).await;
    // By now every rollout has calls waiting.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let (mut freezes, began) = (fleet.watch("fleetfreezes").await, Instant::now());
    fleet.apply(&[resource("FleetFreeze", "stop", json!({"reason": "a benchmark", "clusterSelector": {}}))]).await;
    freezes.until(|freeze| freeze["status"]["phase"] == "Active").await;
    println!("In the thick of a run, a freeze is Active {:.2} s after it is sent.", began.elapsed().as_secs_f64());
}
