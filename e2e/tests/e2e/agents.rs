//! Members that dial the hub. The links and the proxy between them are stand-ins on loopback.

mod cut_off;
mod faults;
mod joining;

use serde_json::Value;
use tranche_e2e::{Agent, Cluster, Link, Scenario, agent_address, eventually};

/// What `tranche join --agent` prints for this cluster, with these flags too.
fn invitation(fleet: &Scenario, cluster: &str, flags: &str) -> Value {
    serde_json::from_str(&fleet.tranche(&format!("join {cluster} --agent --label du=true -o json {flags}")).ok())
        .unwrap()
}

/// The agent's settings in such manifests.
fn settings(manifests: &mut Value) -> &mut Value {
    &mut manifests["items"].as_array_mut().unwrap().iter_mut().find(|it| it["kind"] == "Secret").unwrap()["stringData"]
}

/// Joins every member, each through a link of its own.
fn join_through_links(fleet: &Scenario) -> (Vec<Agent>, Vec<Link>) {
    let join = |member: &Cluster| {
        let link = Cluster::runtime().block_on(Link::to(agent_address(fleet.name)));
        let mut manifests = invitation(fleet, member.plane.name(), "");
        settings(&mut manifests)["url"] = link.url().into();
        (Agent::install(member, &manifests), link)
    };
    let joined = fleet.members.iter().map(join).unzip();
    fleet.wait_for_members();
    joined
}

/// Waits until a FleetCluster's `Ready` condition has this reason, and returns its status.
#[track_caller]
fn wait_for_reason(fleet: &Scenario, cluster: &str, reason: &str) -> Value {
    fleet.hub.wait_for(&format!("fleetclusters/{cluster}"), |it| it["status"]["conditions"][0]["reason"] == reason)["status"].take()
}

#[track_caller]
fn wait_for_log(fleet: &Scenario, words: &str) {
    eventually(|| {
        fleet.operator.log().contains(words).then_some(()).ok_or(format!("the operator has not logged {words:?}"))
    });
}
