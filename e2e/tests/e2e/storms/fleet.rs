//! The control planes that the seeds share, and one seed's namespace, proxies and operator.

use std::{path::PathBuf, time::Duration};

use parking_lot::RwLock;
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Operator, Scenario, binary, eventually, manifests::*};
use tranche_sandbox::{ControlPlane, Sandbox};

use super::{
    fault::{Fault, Tally},
    judge::Entry,
    proxy::Proxy,
    watches::{Luck, Watches, call},
    workload,
};

pub const MEMBERS: [&str; 4] = ["edge-0", "edge-1", "edge-2", "edge-3"];

/// A sandbox of the storms' own, since they leave its members without watch caches.
pub struct Planes {
    sandbox: &'static Sandbox,
    /// Held for writing while one restarts.
    up: RwLock<()>,
}

impl Planes {
    pub fn start() -> Self {
        let sandbox = Scenario::sandbox(&MEMBERS, false);
        for plane in sandbox.members() {
            Cluster::new(sandbox, plane, "default").apply(&[workload::definition()]);
        }
        Self { sandbox, up: RwLock::default() }
    }

    fn restart(&self, plane: &ControlPlane) {
        let _down = self.up.write();
        plane.stop().unwrap();
        // The judge watches only the members.
        if plane.name() == self.sandbox.hub().name() { plane.restart() } else { plane.restart_uncached() }.unwrap();
    }
}

impl Drop for Planes {
    fn drop(&mut self) {
        self.sandbox.members().iter().chain([self.sandbox.hub()]).for_each(|plane| plane.stop().unwrap());
    }
}

#[track_caller]
pub fn apply(cluster: &Cluster, plural: &str, object: &Value) {
    let name = object["metadata"]["name"].as_str().unwrap();
    call(cluster, "APPLY", &format!("{plural}/{name}?fieldManager=test"), object);
}

pub struct Fleet<'a> {
    pub name: String,
    pub hub: Cluster,
    pub members: Vec<Cluster>,
    pub watches: Watches,
    /// The revisions whose Secret has been deleted.
    pub lost: Vec<u64>,
    planes: &'a Planes,
    tally: &'a Tally,
    operator: Operator,
    hub_proxy: Proxy,
    proxies: Vec<Proxy>,
    /// The members whose new credentials the hub has yet to be given.
    revoked: Vec<usize>,
}

fn kubeconfig_file(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.dir().join(format!("{name}.kubeconfig"))
}

/// Not during a restart, so that it has a hub to connect to.
fn start_operator(planes: &Planes, name: &str) -> Operator {
    let _up = planes.up.read();
    Operator::start_as(planes.sandbox, (binary(), &kubeconfig_file(planes.sandbox, name)), name, &[])
}

impl<'a> Fleet<'a> {
    pub fn begin(planes: &'a Planes, luck: Luck, tally: &'a Tally) -> Self {
        let (sandbox, name) = (planes.sandbox, format!("storm-{}", luck.seed));
        let hub = Cluster::new(sandbox, sandbox.hub(), &name);
        let members: Vec<_> = sandbox.members().iter().map(|plane| Cluster::new(sandbox, plane, &name)).collect();
        members.iter().chain([&hub]).for_each(|cluster| apply(cluster, "namespaces", &namespace(&name)));
        for member in &members {
            workload::others().iter().for_each(|object| apply(member, "configmaps", object));
        }
        let hub_proxy = Proxy::start(&hub, &Operator::kubeconfig(sandbox), tally);
        std::fs::write(kubeconfig_file(sandbox, &name), hub_proxy.kubeconfig()).unwrap();
        let proxies = members.iter().map(|it| Proxy::start(it, it.plane.operator_kubeconfig(), tally)).collect();
        let (watches, operator) = (Watches::begin(&members, luck), start_operator(planes, &name));
        let (lost, revoked) = (Vec::new(), Vec::new());
        let fleet = Self { name, hub, members, watches, lost, planes, tally, operator, hub_proxy, proxies, revoked };
        for (index, name) in MEMBERS.into_iter().enumerate() {
            fleet.hand_over_credentials(index);
            apply(&fleet.hub, "fleetclusters", &cluster(name, json!({"du": "true"}), json!({"name": name})));
        }
        fleet
    }

    fn hand_over_credentials(&self, member: usize) {
        apply(&self.hub, "secrets", &secret(MEMBERS[member], json!({"kubeconfig": self.proxies[member].kubeconfig()})));
    }

    pub fn note(&self, entry: Entry) {
        self.watches.note(&self.hub, entry);
    }

    /// Notes the end of a run. A member that was refused may begin its next turn as `failed`.
    pub fn rest(&self, version: Option<u64>) {
        self.note(Entry::Rest(version));
        let in_doubt = |member: &usize| self.revoked.contains(member) || self.proxies[*member].is_shut_out();
        (0..MEMBERS.len()).filter(in_doubt).for_each(|member| self.note(Entry::MayFail(member)));
    }

    /// Gives new credentials to each member once the operator has been refused there a few times.
    pub fn renew_credentials(&mut self) {
        let is_refused = |member: &mut usize| self.proxies[*member].refusals() >= 4;
        let refused: Vec<_> = self.revoked.extract_if(.., is_refused).collect();
        refused.into_iter().for_each(|member| self.hand_over_credentials(member));
    }

    pub fn strike(&mut self, fault: Fault, random: &mut fastrand::Rng) {
        let (member, pick) = (random.usize(..MEMBERS.len()), random.usize(..1000));
        let proxy = &self.proxies[member];
        match fault {
            Fault::HubWatchExpired => return self.hub_proxy.expire_watches(fault),
            Fault::MemberWatchExpired => return proxy.expire_watches(fault),
            // The longest outlasts the operator's patience with a new connection.
            Fault::Hang => return proxy.hang(Duration::from_millis([300, 300, 1000, 1000, 2500, 6000][pick % 6])),
            Fault::TooManyRequests | Fault::ServerError | Fault::DroppedReply => return proxy.arm(fault, 1 + pick % 3),
            Fault::RevokedCredentials => {
                self.note(Entry::MayFail(member));
                self.revoked.push(member);
                return proxy.revoke();
            }
            Fault::HubRestart => self.planes.restart(self.hub.plane),
            Fault::MemberRestart => self.planes.restart(self.members[member].plane),
            Fault::OperatorKilled => {
                self.operator.process.kill().unwrap();
                self.operator = start_operator(self.planes, &self.name);
            }
            Fault::TargetDeleted => {
                call(&self.hub, "DELETE", &format!("rollouttargets/web.{}", MEMBERS[member]), &Value::Null);
            }
            Fault::RevisionDeleted => self.delete_revision(pick % 2),
        }
        self.tally.fired(fault);
    }

    /// Deletes the newest revision, or the one before it.
    fn delete_revision(&mut self, age: usize) {
        let secrets = call(&self.hub, "GET", "secrets?labelSelector=tranche.dev/revision", &Value::Null);
        let secret = secrets["items"].as_array().unwrap().iter().rev().cycle().nth(age).unwrap();
        (0..MEMBERS.len()).for_each(|member| self.note(Entry::MayFail(member)));
        let path = format!("secrets/{}", secret["metadata"]["name"].as_str().unwrap());
        eventually(|| self.hub.try_call("DELETE", &path, &Value::Null));
        self.lost.push(secret["metadata"]["labels"]["tranche.dev/revision"].as_str().unwrap().parse().unwrap());
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The end of the log of {}'s operator:\n{}", self.name, self.operator.end_of_log());
        }
    }
}
