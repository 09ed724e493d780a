//! A member that Open Cluster Management manages. Its work agent is a stand-in, unless `TRANCHE_OCM_AGENT` names the real
//! one's binary and `TRANCHE_OCM_CRDS` the folder of its API. The tests write the ManagedCluster's status, as the
//! registration agent would.

use std::{fs::File, process::Command};

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tranche_sandbox::Process;

use crate::{Cluster, Scenario, manifests::*, stand_in_agent};

/// A ManagedCluster in the set that has the scenario's name, with a running agent until it is dropped.
pub struct ManagedCluster {
    /// `SCENARIO-N`, for the member `spokeN`.
    pub name: String,
    /// The hub, seen from the namespace of its ManifestWorks.
    pub hub: Cluster,
    member: Cluster,
    agent: Option<Agent>,
}

enum Agent {
    StandIn(JoinHandle<()>),
    Real(Process),
}

fn real() -> Option<(String, String)> {
    let binary = std::env::var("TRANCHE_OCM_AGENT").ok()?;
    Some((binary, std::env::var("TRANCHE_OCM_CRDS").expect("TRANCHE_OCM_AGENT needs TRANCHE_OCM_CRDS")))
}

impl ManagedCluster {
    /// Gives the hub its CRDs.
    pub fn install(hub: &Cluster) {
        match real() {
            Some((_, api)) => drop(hub.kubectl(&format!("apply --server-side -f {api}/work/v1 -f {api}/cluster/v1"))),
            None => hub.apply(&[
                schemaless_crd("work.open-cluster-management.io/v1", "ManifestWork", "Namespaced"),
                schemaless_crd("cluster.open-cluster-management.io/v1", "ManagedCluster", "Cluster"),
            ]),
        }
        hub.kubectl("wait --for=condition=Established crd --all");
    }

    /// Registers `spokeN` with these labels.
    pub fn join(fleet: &Scenario, number: usize, labels: Value) -> Self {
        let name = format!("{}-{number}", fleet.name);
        let labels = with(json!({"cluster.open-cluster-management.io/clusterset": fleet.name}), labels);
        let cluster = json!({"apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster",
            "metadata": {"name": name, "labels": labels}, "spec": {"hubAcceptsClient": true}});
        fleet.hub.apply(&[namespace(&name), cluster]);
        let mut this =
            Self { hub: fleet.hub.in_namespace(&name), name, member: fleet.spoke(number).clone(), agent: None };
        this.set_available(true);
        this.start_agent();
        this
    }

    /// Says whether it is available.
    pub fn set_available(&self, available: bool) {
        let conditions = [("HubAcceptedManagedCluster", true), ("ManagedClusterConditionAvailable", available)].map(|(type_, holds)| {
            let status = if holds { "True" } else { "Unknown" };
            json!({"type": type_, "status": status, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        });
        let status = json!({"status": {"conditions": conditions, "version": {"kubernetes": "v1.34.0"}}});
        let path = format!("/apis/cluster.open-cluster-management.io/v1/managedclusters/{}/status", self.name);
        Cluster::runtime().block_on(self.hub.request("MERGE", &path, &status)).unwrap();
    }

    /// Starts its agent.
    pub fn start_agent(&mut self) {
        let Some((binary, api)) = real() else {
            let task = Cluster::runtime().spawn(stand_in_agent::run(self.hub.clone(), self.member.clone()));
            return self.agent = Some(Agent::StandIn(task));
        };
        self.member.kubectl(&format!("apply --server-side -f {api}/work/v1"));
        self.member.kubectl("wait --for=condition=Established crd --all");
        let sandbox = self.hub.sandbox;
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let log =
            File::options().create(true).append(true).open(sandbox.dir().join(format!("{}.agent.log", self.name)));
        let mut agent = Command::new(binary);
        agent.args(["agent", "--disable-leader-election", "--namespace=default", "--status-sync-interval=2s"]);
        agent.args([
            format!("--listen={port}"),
            format!("--spoke-cluster-name={}", self.name),
            format!("--agent-id={}", self.name),
        ]);
        agent.arg("--kubeconfig").arg(self.member.plane.kubeconfig());
        agent.arg("--workload-source-config").arg(self.hub.plane.kubeconfig());
        agent.env("TMPDIR", sandbox.dir()).stderr(log.unwrap());
        self.agent = Some(Agent::Real(sandbox.spawn(agent).unwrap()));
    }

    /// Ends its agent.
    pub fn stop_agent(&mut self) {
        match self.agent.take() {
            Some(Agent::StandIn(task)) => {
                task.abort();
                let _ = Cluster::runtime().block_on(task);
            }
            Some(Agent::Real(process)) => process.kill().unwrap(),
            None => {}
        }
    }

    /// Its ManifestWorks.
    pub fn works(&self) -> Vec<Value> {
        self.hub.get("manifestworks")["items"].as_array().unwrap().clone()
    }

    /// Waits until it has this many ManifestWorks.
    #[track_caller]
    pub fn wait_for_works(&self, count: usize) {
        self.hub.wait_for("manifestworks", |list| list["items"].as_array().unwrap().len() == count);
    }
}

impl Drop for ManagedCluster {
    fn drop(&mut self) {
        self.stop_agent();
    }
}
