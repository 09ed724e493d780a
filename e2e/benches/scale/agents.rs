//! Members that are reached through agents: a fleet of simulated ones beside the same fleet dialled, and one real one that is idle.

use std::{
    fs::{self, File},
    process::Command,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tranche_agent::AgentSettings;
use tranche_api::{JoinToken, Labels, marks, sha256};
use tranche_e2e::{Link, Wire, agent_address, agent_flags, binary};
use tranche_sandbox::Process;

use crate::{
    flags,
    fleet::{Fleet, HUB_CALLS, OURS, name},
    gauges::{self, Cost},
    workload,
};

/// The flag with which this program is a process of agents. It names a file with their members' kubeconfigs.
pub const SERVE: &str = "--serve-agents";

pub async fn serve(file: &str) {
    for kubeconfig in serde_json::from_slice::<Vec<Kubeconfig>>(&fs::read(file).unwrap()).unwrap() {
        let mut config = kube::Config::try_from(kubeconfig).unwrap();
        config.proxy_url = None;
        tokio::spawn(async { panic!("{:?}", tranche_agent::run(config, Default::default()).await) });
    }
    std::future::pending().await
}

/// Stops the operator, and has every FleetCluster reached through its agent or with its kubeconfig.
async fn reach(fleet: &mut Fleet, through_agents: bool) {
    fleet.stop_operator();
    let edit = async |number: u32| {
        let token = JoinToken { digest: sha256(name(number)), expires: Timestamp::MAX }.to_string();
        let patch = match through_agents {
            true => {
                json!({"metadata": {"annotations": {marks::JOIN_TOKEN: token}}, "spec": {"agent": {}, "kubeconfigSecretRef": null}})
            }
            false => json!({"spec": {"agent": null, "kubeconfigSecretRef": {"name": name(number)}}}),
        };
        fleet.gauges.hub.call("MERGE", &format!("{OURS}/fleetclusters/{}", name(number)), patch).await;
    };
    stream::iter(1..=fleet.kubeconfigs.len() as u32).for_each_concurrent(HUB_CALLS, edit).await;
}

/// Gives each member its agent's Secret. An operator must have made the fleet's certificate authority.
async fn invite(fleet: &Fleet, url: &str) {
    let invitation =
        fleet.gauges.hub.get(&format!("{OURS}/fleetclusters/{}", name(1))).await["status"]["invitation"].take();
    for (number, kubeconfig) in (1..).zip(&fleet.kubeconfigs) {
        let authority = invitation["authority"].as_str().unwrap().into();
        let settings = AgentSettings {
            url: url.into(),
            authority,
            fleet: "default".into(),
            cluster: name(number),
            token: name(number),
        };
        let data: Labels =
            settings.into_data().into_iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text))).collect();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tranche-agent"}, "data": data});
        Wire::open(kubeconfig)
            .await
            .call("APPLY", "/api/v1/namespaces/default/secrets/tranche-agent?fieldManager=bench", secret)
            .await;
    }
}

fn start(fleet: &Fleet, mut command: Command, flag: &str, content: Value) -> Process {
    let file = fleet.dir().join("agents.json");
    fs::write(&file, content.to_string()).unwrap();
    command.env_clear().arg(flag).arg(file).stderr(File::create(fleet.dir().join("agents.log")).unwrap());
    fleet.spawn(command)
}

pub async fn beside_dialled() {
    let clusters = flags::number("--clusters", 1000, 100);
    let (mut fleet, web) = (Fleet::start(clusters, 0).await, workload::web());
    fleet.flags = agent_flags("default").into();
    reach(&mut fleet, true).await;
    fleet.start_operator("no agent has joined", clusters as usize).await;
    invite(&fleet, &format!("https://{}", agent_address("default"))).await;
    let start_agents =
        |fleet: &Fleet| start(fleet, Command::new(std::env::current_exe().unwrap()), SERVE, json!(fleet.kubeconfigs));
    let mut agents = Some(start_agents(&fleet));
    fleet
        .roll_out(1, &[web.policy(1), workload::mirror(), web.rollout()])
        .await
        .print("joining, and the first install");

    // The two ways take turns, since the machine's speed drifts. The first revision after each start fills the caches.
    let (mut costs, mut revision) = ([Vec::new(), Vec::new()], 1);
    for through_agents in [false, true].repeat(flags::number("--rounds", 3, 1) as usize) {
        drop(agents.take());
        reach(&mut fleet, through_agents).await;
        agents = through_agents.then(|| start_agents(&fleet));
        fleet.start_operator("\"message\":\"connected\"", clusters as usize).await;
        for counts in [false, true, true] {
            revision += 1;
            let cost = fleet.roll_out(revision, &[web.policy(revision)]).await;
            costs[usize::from(through_agents)].extend(counts.then_some(cost));
            fleet.settle().await;
        }
    }
    let [dialled, through_agents] = costs.map(Cost::median);
    dialled.print("later revisions, dialled");
    through_agents.print("later revisions, through agents");
    println!("Through agents it takes {:.2} times as long.", through_agents.seconds / dialled.seconds);

    fleet.flags.push("--lease=default/tranche".into());
    fleet.start_operator("\"message\":\"connected\"", clusters as usize).await;
    let failover = fleet.start_operator("\"message\":\"connected\"", clusters as usize).await;
    failover.print("from kill -9 until all are back");
    drop(agents);
}

/// The binary's own agent, with a settled rollout.
pub async fn idle() {
    let ((mut fleet, _direct), web) = (Fleet::with_real_member().await, workload::web());
    let link = Link::to(agent_address("default")).await;
    fleet.flags = agent_flags("default").into();
    reach(&mut fleet, true).await;
    fleet.start_operator("no agent has joined", 1).await;
    invite(&fleet, &link.url()).await;
    let mut command = Command::new(binary());
    command.arg("agent");
    let agent = start(&fleet, command, "--kubeconfig", fleet.kubeconfigs[0].clone());
    fleet.roll_out(1, &[web.policy(1), web.rollout()]).await.print("joining, and the first install");
    fleet.settle().await;
    let (before, began) = (link.bytes(), Instant::now());
    sleep(Duration::from_secs(flags::number("--idle", 1800, 60).into())).await;
    let hourly = (link.bytes() - before) as f64 * 3600.0 / began.elapsed().as_secs_f64() / 1024.0;
    let [all, own] = ["VmRSS:", "RssAnon:"].map(|measure| gauges::mebibytes(agent.id(), measure));
    println!(
        "Idle, the link carries {hourly:.0} KiB an hour. The agent holds {all:.1} MiB, of which {own:.1} MiB is not its code."
    );
}
