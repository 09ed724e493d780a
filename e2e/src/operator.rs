//! The operator, as a process of its own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tranche_sandbox::{Process, Sandbox};

use crate::{Cluster, agent_flags, binary, eventually, helm, through_agents};

const LOOPBACK: &str = "--metrics-addr=127.0.0.1:0";

/// A running `tranche operator`.
pub struct Operator {
    /// Its process.
    pub process: Process,
    log: PathBuf,
    /// Where it serves its metrics.
    pub address: String,
}

impl Operator {
    /// Starts one for this namespace, with nothing but the token of the hub's release of the chart. That release's Lease
    /// is `tranche-system/tranche`.
    pub fn start(sandbox: &Sandbox, namespace: &str, flags: &[&str]) -> Self {
        Self::start_as(sandbox, (binary(), &Self::kubeconfig(sandbox)), namespace, flags)
    }

    /// The same, with this binary and this kubeconfig.
    pub fn start_as(sandbox: &Sandbox, program: (&Path, &Path), namespace: &str, flags: &[&str]) -> Self {
        let arguments = ["operator", LOOPBACK, "--log-level=debug", "--watch-namespace", namespace];
        Self::run(sandbox, program, (namespace, namespace), &[&arguments, flags].concat())
    }

    /// The kubeconfig that [`Self::start`] gives it.
    pub fn kubeconfig(sandbox: &Sandbox) -> PathBuf {
        helm::shared_kubeconfig(sandbox)
    }

    /// Starts one as a pod of this Deployment would: with its arguments, but on loopback, and its ServiceAccount's token.
    pub fn of_deployment(cluster: &Cluster, name: &str) -> Self {
        let pod = cluster.get(&format!("deployments/{name}"))["spec"]["template"]["spec"].take();
        let arguments = pod["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let arguments: Vec<_> =
            arguments.map(|it| if it.starts_with("--metrics-addr=") { LOOPBACK } else { it }).collect();
        let kubeconfig = cluster.kubeconfig_of(pod["serviceAccountName"].as_str().unwrap());
        Self::run(
            cluster.sandbox,
            (binary(), &kubeconfig),
            (&cluster.namespace, &format!("{}.{name}", cluster.namespace)),
            &arguments,
        )
    }

    fn run(
        sandbox: &Sandbox,
        (binary, kubeconfig): (&Path, &Path),
        (fleet, log): (&str, &str),
        arguments: &[&str],
    ) -> Self {
        let log = sandbox.dir().join(format!("{log}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let earlier = file.metadata().unwrap().len() as usize;
        let mut command = Command::new(binary);
        command.arg("--kubeconfig").arg(kubeconfig).args(arguments).stderr(file);
        if through_agents() && !arguments.iter().any(|argument| argument.starts_with("--agent-addr")) {
            command.args(agent_flags(fleet));
        }
        let process = sandbox.spawn(command).unwrap();
        let address = eventually(|| {
            let ended = process.try_wait().unwrap();
            let text = fs::read_to_string(&log).unwrap().split_off(earlier);
            assert!(ended.is_none(), "the operator has ended: {text}");
            let mut lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find_map(|line| line["metrics_addr"].as_str().map(str::to_owned)).ok_or(text.clone())
        });
        let operator = Self { process, log, address };
        eventually(|| operator.get("/readyz"));
        operator
    }

    /// The body at this path of its metrics address, or the error.
    pub fn get(&self, path: &str) -> Result<String, String> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let answer = agent.get(format!("http://{}{path}", self.address)).call();
        answer.and_then(|mut answer| answer.body_mut().read_to_string()).map_err(|error| error.to_string())
    }

    /// The last lines of [`Self::log`].
    pub fn end_of_log(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(25)..].join("\n")
    }

    /// All that it, and the scenario's earlier operators, have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}
