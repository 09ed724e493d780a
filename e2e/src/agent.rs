//! A member's agent, as a process of its own. No container runs here, so it is started with its Deployment's arguments.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use parking_lot::Mutex;
use serde_json::Value;
use tranche_sandbox::Process;

use crate::{Cluster, binary, eventually};

/// Whether `TRANCHE_REACH=agent` is set. Every scenario's members are then reached through agents.
pub fn through_agents() -> bool {
    std::env::var("TRANCHE_REACH").is_ok_and(|reach| reach == "agent")
}

/// Where a fleet's operators accept agents. Each fleet has a loopback address to itself, so a restart finds its port free.
pub fn agent_address(fleet: &str) -> SocketAddr {
    static ADDRESSES: Mutex<BTreeMap<String, SocketAddr>> = Mutex::new(BTreeMap::new());
    let new = || (Ipv4Addr::new(127, fastrand::u8(2..), fastrand::u8(..), fastrand::u8(1..255)), 8443).into();
    *ADDRESSES.lock().entry(fleet.to_owned()).or_insert_with(new)
}

/// The flags with which an operator does so.
pub fn agent_flags(fleet: &str) -> [String; 2] {
    let address = agent_address(fleet);
    [format!("--agent-addr={address}"), format!("--agent-url=https://{address}")]
}

/// A running `tranche agent`. It is killed when it is dropped.
pub struct Agent {
    /// Its process.
    pub process: Process,
    member: Cluster,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    log: PathBuf,
}

impl Agent {
    /// Applies what `tranche join --agent -o json` has printed, and starts the agent with its own ServiceAccount's token.
    pub fn install(member: &Cluster, manifests: &Value) -> Self {
        let namespace = manifests["items"][0]["metadata"]["name"].as_str().unwrap();
        let own = member.in_namespace(namespace);
        let applied = own.try_apply(manifests);
        assert!(!applied.stderr.contains("Warning"), "{}", applied.stderr);
        applied.ok();
        Self::start(&own, manifests, &own.kubeconfig_of("tranche-agent"))
    }

    /// The same with no roles and no Deployment, and as the user that the operator is on a dialled member.
    pub(crate) fn install_as_operator(member: &Cluster, manifests: &Value) -> Self {
        let own = member.in_namespace(manifests["items"][0]["metadata"]["name"].as_str().unwrap());
        let items = manifests["items"].as_array().unwrap().iter();
        own.apply(&Vec::from_iter(
            items
                .filter(|it| ["Namespace", "ServiceAccount", "Secret"].map(Value::from).contains(&it["kind"]))
                .cloned(),
        ));
        Self::start(&own, manifests, member.plane.operator_kubeconfig())
    }

    fn start(member: &Cluster, manifests: &Value, kubeconfig: &Path) -> Self {
        let deployment = manifests["items"].as_array().unwrap().iter().find(|it| it["kind"] == "Deployment").unwrap();
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut arguments: Vec<_> = container["args"].as_array().unwrap().iter().map(text).collect();
        arguments.push(format!("--kubeconfig={}", kubeconfig.display()));
        let variables =
            container["env"].as_array().into_iter().flatten().map(|it| (text(&it["name"]), text(&it["value"])));
        let log = member.sandbox.dir().join(format!("{}.{}.log", member.plane.name(), member.namespace));
        let variables: Vec<_> = variables.collect();
        Self { process: spawn(member, &arguments, &variables, &log), member: member.clone(), arguments, variables, log }
    }

    /// `kill -9`, if it still runs, and a new process.
    pub fn restart(&mut self) {
        self.process.kill().unwrap();
        self.process = spawn(&self.member, &self.arguments, &self.variables, &self.log);
    }

    /// Its member, seen from its namespace.
    pub fn home(&self) -> &Cluster {
        &self.member
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until it has logged these words so many times.
    #[track_caller]
    pub fn wait_for_log(&self, words: &str, times: usize) {
        eventually(|| Some(self.log()).filter(|log| log.matches(words).count() < times).map_or(Ok(()), Err));
    }
}

fn spawn(member: &Cluster, arguments: &[String], variables: &[(String, String)], log: &Path) -> Process {
    let mut command = Command::new(binary());
    command.env_clear().envs(variables.iter().cloned()).args(arguments);
    command.stderr(File::options().create(true).append(true).open(log).unwrap());
    member.sandbox.spawn(command).unwrap()
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("The end of {}:\n{}", self.log.display(), lines[lines.len().saturating_sub(8)..].join("\n"));
        }
    }
}
