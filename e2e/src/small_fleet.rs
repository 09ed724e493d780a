//! A hub and one member of chosen versions, with nothing installed.

use std::process::Command;

use serde_json::Value;
use tranche_sandbox::{Sandbox, SandboxOptions, Versions};

use crate::{Cluster, Ran, binary, scenario::Turn};

/// A sandbox for one test, seen from the namespace `default`.
pub struct SmallFleet {
    /// The hub, which has no CRDs yet.
    pub hub: Cluster,
    /// The member `edge-1`, which has not joined yet.
    pub member: Cluster,
    _turn: Turn,
}

impl SmallFleet {
    /// Starts both clusters, and checks that they run these versions.
    pub fn start(versions: Versions) -> Self {
        binary();
        let turn = Turn::wait();
        let options = SandboxOptions { members: vec!["edge-1".into()], audit: false };
        let sandbox: &Sandbox = Box::leak(Box::new(Sandbox::start_versions(options, versions).unwrap()));
        let [hub, member] = [sandbox.hub(), &sandbox.members()[0]].map(|plane| Cluster::new(sandbox, plane, "default"));
        for (cluster, version) in [(&hub, versions.hub), (&member, versions.members)] {
            let running: Value = serde_json::from_str(&cluster.kubectl("get --raw /version")).unwrap();
            let wanted = format!("v{}.", version.minor());
            assert!(running["gitVersion"].as_str().unwrap().starts_with(&wanted), "{running} is not {wanted}");
        }
        Self { hub, member, _turn: turn }
    }

    /// Runs `tranche` against the hub.
    pub fn tranche(&self, words: &str) -> Ran {
        let mut command = Command::new(binary());
        Ran::from(command.env("KUBECONFIG", self.hub.plane.kubeconfig()).args(words.split_whitespace()), b"")
    }
}

impl Drop for SmallFleet {
    /// A [`Cluster`] borrows its sandbox for good, so that is never dropped. This frees nearly all of its memory.
    fn drop(&mut self) {
        self.hub.plane.stop().unwrap();
        self.member.plane.stop().unwrap();
    }
}
