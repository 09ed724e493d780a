//! Links that fail in mid-turn, agents that die, and a leader that is replaced.

use std::process::Command;

use serde_json::json;
use tranche_e2e::{Operator, Scenario, Witness, agent_address, agent_flags, eventually, manifests::*};

use super::{join_through_links, wait_for_log};
use crate::each;

#[test]
fn a_run_outlasts_links_that_are_cut_stalled_or_throttled_and_an_agent_that_is_killed() {
    let fleet = Scenario::for_agents("agent-faults", 5, &[]);
    let ((mut agents, links), witness) = (join_through_links(&fleet), Witness::begin(&fleet));
    (1..=4).for_each(|number| fleet.cordon(number));
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(150_000).collect();
    let last = annotated(config_map("last", &noise), "tranche.dev/wave", "1");
    let policy = fleet.policy("web", &[namespace(fleet.name), deployment("web", "1"), last]);
    fleet.hub.apply(&[policy, rollout("web", json!({"strategy": {"maxConcurrency": 4}}))]);
    (1..=4).for_each(|number| drop(fleet.spoke(number).wait_for("deployments/web", |it| it.is_object())));

    links[0].cut();
    links[1].stall();
    links[2].throttle(128_000);
    agents[3].restart();
    fleet.heal_members();
    let status = fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(each(&status, "batch"), ["1", "1", "1", "1", "2"]);
    assert_eq!(witness.verdict(5).0, 4);
    assert!(fleet.members.iter().all(|member| member.get("configmaps/last")["data"]["value"] == noise));
    // Both ends have noticed the silence, and the slow link was never taken for a dead one.
    agents[1].wait_for_log("the connection to the hub has ended", 1);
    wait_for_log(&fleet, "its agent's connection has ended");
    assert_eq!(agents[2].log().matches("connected to the hub").count(), 1);
    assert_eq!(fleet.hub.get("events?fieldSelector=type=Warning")["items"], json!([]));
}

fn signal(operator: &Operator, name: &str) {
    let sent = Command::new("sh").args(["-c", "kill -$0 $1", name, &operator.process.id().to_string()]).status();
    assert!(sent.unwrap().success());
}

#[test]
fn a_failover_fails_no_cluster_and_a_replaced_leader_writes_nothing_through_its_tunnels() {
    let (name, lease) = ("agent-failover", "--lease=agent-failover/tranche");
    let mut fleet = Scenario::for_agents(name, 3, &[]);
    fleet.hub.kubectl("create role leases --resource=leases --verb=*");
    fleet.hub.kubectl("create rolebinding leases --role=leases --serviceaccount=tranche-system:tranche");
    let [addr, url] = agent_flags(name);
    fleet.restart_operator(&[lease, &addr, &url]);
    let (agents, _links) = join_through_links(&fleet);
    let standby = Operator::start(fleet.hub.sandbox, name, &[lease, &addr, &url]);
    fleet.cordon(2);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 1}}))]);
    fleet.wait_for_status("web", |status| status["clusters"].is_array() && each(status, "state")[1] == "inProgress");
    fleet.spoke(2).wait_for("deployments/web", |it| it.is_object());

    // The frozen leader keeps its tunnels, on which there will be an edit to repair and a turn that has ended.
    signal(&fleet.operator, "STOP");
    fleet.spoke(1).kubectl("set image deployment/web web=registry.example.com/web:edited");
    fleet.heal_members();
    wait_for_log(&fleet, &format!("cannot listen for agents on {} yet", agent_address(name)));
    signal(&standby, "STOP");
    let writes = || {
        let all = fleet.members.iter().flat_map(|member| member.plane.writes().unwrap());
        all.filter(|write| write.user.contains("tranche-agent-agent-failover")).count()
    };
    let before = writes();
    signal(&fleet.operator, "CONT");
    assert_eq!(fleet.operator.process.wait().unwrap().code(), Some(1));
    agents.iter().for_each(|agent| agent.wait_for_log("the connection to the hub has ended", 1));
    assert_eq!(writes(), before);

    signal(&standby, "CONT");
    fleet.wait_for("web", 1, "Succeeded");
    eventually(|| (fleet.tags() == ["1"; 3]).then_some(()).ok_or(format!("{:?}", fleet.tags())));
    assert!(!fleet.operator.log().contains("its agent is not connected"));
    standby.process.kill().unwrap();
}
