//! Many rollouts on one fleet: one edited beside the rest, all edited at once, a rollback in the thick of that, and a restart.

use std::time::{Duration, Instant};

use serde_json::Value;
use tranche_e2e::manifests::*;

use crate::{
    flags,
    fleet::Fleet,
    floor::Floor,
    workload::{self, Workload},
};

pub async fn measure() {
    let (clusters, rollouts) = (flags::number("--clusters", 1000, 50), flags::number("--rollouts", 30, 30));
    let pairs = flags::number("--objects", 10, 10) / 2;
    println!("{rollouts} rollouts of {} objects on {clusters} clusters", pairs * 2);
    let all: Vec<_> = (0..rollouts).map(|number| Workload { name: format!("app{number}"), pairs }).collect();
    let names: Vec<_> = all.iter().map(|workload| &*workload.name).collect();
    let both = |workload: &Workload| [workload.policy(1), workload.rollout()];
    let mut fleet = Fleet::start(clusters, 0).await;
    fleet.start_operator("connected", clusters as usize).await;

    // The one that is edited by itself has revisions of its own.
    let single = Workload { name: "single".into(), pairs };
    fleet.roll_out_each(&["single"], 1, &both(&single)).await;
    let edit_single = async |fleet: &Fleet, revision: u64, what: &str| {
        fleet.settle().await;
        let before = fleet.target_passes();
        fleet.roll_out_each(&["single"], revision, &[single.policy(revision)]).await.print(what);
        println!("{:.1} passes a cluster", (fleet.target_passes() - before) / f64::from(clusters));
    };
    edit_single(&fleet, 2, "one edited, alone").await;
    fleet.restart_operator(1).await.print("restart, alone");
    fleet.roll_out_each(&names, 1, &Vec::from_iter(all.iter().flat_map(both))).await.print("first install of all");
    edit_single(&fleet, 3, "one edited, beside all").await;
    fleet.settle().await;
    let began = Instant::now();
    tokio::task::block_in_place(|| fleet.tranche(&["versions"]));
    println!("tranche versions takes {:.2} s.", began.elapsed().as_secs_f64());

    let (web, three) = (workload::web(), rollout_to("web", &["edge-1", "edge-2", "edge-3"]));
    fleet.roll_out(1, &[web.policy(1), three]).await;
    fleet.roll_out(2, &[web.policy(2)]).await;
    let rollback = async {
        // By now every rollout has calls waiting.
        tokio::time::sleep(Duration::from_secs(3)).await;
        let (mut statuses, began) = (fleet.statuses().await, Instant::now());
        let mut request =
            fleet.command().args(["rollback", "web"]).stdout(std::process::Stdio::null()).spawn().unwrap();
        let is_asked = |rollout: &Value| rollout["metadata"]["annotations"][tranche_api::marks::REQUEST].is_string();
        statuses.until(is_asked).await;
        let asked = Instant::now();
        statuses
            .until(|rollout| rollout["metadata"]["name"] == "web" && rollout["status"]["phase"] == "RolledBack")
            .await;
        let times = [asked, began].map(|since| since.elapsed().as_secs_f64());
        assert!(tokio::task::block_in_place(|| request.wait()).unwrap().success());
        times
    };
    let policies: Vec<_> = all.iter().map(|workload| workload.policy(2)).collect();
    let (ours, [rollback, with_command]) = tokio::join!(fleet.roll_out_each(&names, 2, &policies), rollback);
    ours.print("all edited at once");
    println!(
        "A rollback of 3 clusters meanwhile takes {rollback:.2} s from its request, and {with_command:.2} s from the command."
    );
    fleet.restart_operator(all.len() + 2).await.print("restart, beside all");

    let floor = Floor::new(&fleet).await;
    floor.run(&fleet, &all, 1).await.print("first install of all, floor");
    let floor = floor.run(&fleet, &all, 2).await;
    floor.print("all edited at once, floor");
    println!("Editing all takes {:.2} times the floor.", ours.seconds / floor.seconds);
}

/// KubeFleet's published shape: 100 rollouts, all new, to 1,000 clusters.
pub async fn first_install() {
    let (clusters, rollouts) = (flags::number("--clusters", 1000, 20), flags::number("--rollouts", 100, 100));
    let all: Vec<_> = (0..rollouts).map(|number| Workload { name: format!("app{number}"), pairs: 1 }).collect();
    let names: Vec<_> = all.iter().map(|workload| &*workload.name).collect();
    let resources: Vec<_> = all.iter().flat_map(|workload| [workload.policy(1), workload.rollout()]).collect();
    let mut fleet = Fleet::start(clusters, 0).await;
    fleet.start_operator("connected", clusters as usize).await;
    fleet.roll_out_each(&names, 1, &resources).await.print(&format!("{rollouts} rollouts, {clusters} clusters"));
    fleet.settle().await;
    fleet.restart_operator(all.len()).await.print("restart");
}
