//! The operator, as a process of its own.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use serde_json::Value;
use tranche_sandbox::{Process, Sandbox};

use crate::{binary, eventually};

/// A running `tranche operator`.
pub struct Operator {
    /// Its process.
    pub process: Process,
    log: PathBuf,
    pub(crate) address: String,
}

impl Operator {
    pub(crate) fn start(sandbox: &Sandbox, namespace: &str, flags: &[&str]) -> Self {
        let log = sandbox.dir().join(format!("{namespace}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let earlier = file.metadata().unwrap().len() as usize;
        let mut command = Command::new(binary());
        command.arg("--kubeconfig").arg(sandbox.hub().operator_kubeconfig()).stderr(file);
        command
            .args(["operator", "--metrics-addr=127.0.0.1:0", "--log-level=debug", "--watch-namespace", namespace])
            .args(flags);
        let process = sandbox.spawn(command).unwrap();
        let address = eventually(|| {
            let text = fs::read_to_string(&log).unwrap().split_off(earlier);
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

    /// All that it, and the scenario's earlier operators, have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}
