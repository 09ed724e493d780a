//! A real hub, the processes of the simulated members, and the operator.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    ops::Range,
    path::Path,
    process::Command,
    time::Duration,
};

use futures::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tranche_e2e::{Wire, binary, manifests::*, members, repository};
use tranche_sandbox::{Process, Sandbox, SandboxOptions};

use crate::gauges::{Cost, Gauges};

/// The flag with which this program is a process of members: `FIRST,COUNT,DELAY`.
pub const SERVE: &str = "--serve";
/// As many as the operator makes at once.
pub const HUB_CALLS: usize = 32;
const OURS: &str = "/apis/tranche.dev/v1alpha1/namespaces/default";

pub struct Fleet {
    pub gauges: Gauges,
    pub hub_kubeconfig: Value,
    pub kubeconfigs: Vec<Value>,
    operator: Option<Process>,
    _members: Vec<Process>,
    sandbox: Sandbox,
}

pub fn name(number: u32) -> String {
    format!("edge-{number}")
}

pub fn allow_every_file() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
}

/// Runs members, and prints their kubeconfigs.
pub async fn serve(numbers: Range<u32>, delay: Duration) {
    let network = members::Network::new(delay);
    for number in numbers {
        println!("{}", members::start(number, &network).await);
    }
    std::future::pending().await
}

/// Returns the first `count` lines with these words of a file that is being written.
async fn lines_of(file: &Path, words: &str, count: usize, writer: &Process) -> Vec<String> {
    let (mut reader, mut line, mut lines) = (BufReader::new(File::open(file).unwrap()), String::new(), Vec::new());
    while lines.len() < count {
        reader.read_line(&mut line).unwrap();
        if line.ends_with('\n') {
            lines.extend(Some(std::mem::take(&mut line)).filter(|line| line.contains(words)));
        } else {
            assert!(writer.try_wait().unwrap().is_none(), "{}", fs::read_to_string(file).unwrap());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    lines
}

impl Fleet {
    pub async fn start(clusters: u32, delay: u32) -> Self {
        binary();
        let sandbox = tokio::task::block_in_place(|| Sandbox::start(SandboxOptions::default())).unwrap();
        for words in [&["apply", "-f", "crds"][..], &["wait", "--for=condition=Established", "crd", "--all"]] {
            let mut kubectl = Command::new(sandbox.programs().kubectl());
            kubectl.env("KUBECONFIG", sandbox.hub().kubeconfig()).env("KUBECACHEDIR", sandbox.dir().join("kubectl"));
            assert!(kubectl.current_dir(repository()).args(words).output().unwrap().status.success());
        }
        // A member takes a listener and a connection. One process holds them all, if it may have so many files.
        let most =
            getrlimit(Resource::Nofile).current.map_or(clusters, |files| (files / 3).min(clusters.into()) as u32);
        let (mut kubeconfigs, mut processes, mut members) = (Vec::<Value>::new(), Vec::new(), Vec::new());
        for first in (0..clusters).step_by(most as usize) {
            let (count, file) = (most.min(clusters - first), sandbox.dir().join(format!("members-{first}")));
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args([SERVE, &format!("{first},{count},{delay}")]).stdout(File::create(&file).unwrap());
            let process = sandbox.spawn(command).unwrap();
            kubeconfigs.extend(
                lines_of(&file, "", count as usize, &process)
                    .await
                    .iter()
                    .map(|it| serde_json::from_str::<Value>(it).unwrap()),
            );
            members.push(Wire::open(&kubeconfigs[first as usize]).await);
            processes.push(process);
        }
        let hub_kubeconfig = serde_json::from_slice(&fs::read(sandbox.hub().kubeconfig()).unwrap()).unwrap();
        let hub = Wire::open(&hub_kubeconfig).await;
        let join = async |(number, kubeconfig): (u32, &Value)| {
            let (name, labels) =
                (name(number), json!({"du": "true", "region": if number % 2 == 1 { "eu" } else { "us" }}));
            hub.call(
                "POST",
                "/api/v1/namespaces/default/secrets",
                secret(&name, json!({"kubeconfig": kubeconfig.to_string()})),
            )
            .await;
            hub.call("POST", &format!("{OURS}/fleetclusters"), cluster(&name, labels, json!({"name": name}))).await;
        };
        stream::iter((1..).zip(&kubeconfigs)).for_each_concurrent(HUB_CALLS, join).await;
        Self {
            gauges: Gauges { hub, members },
            hub_kubeconfig,
            kubeconfigs,
            operator: None,
            _members: processes,
            sandbox,
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(binary());
        command.env_clear().arg("--kubeconfig").arg(self.sandbox.hub().operator_kubeconfig());
        command
    }

    pub fn tranche(&self, words: &[&str]) {
        assert!(self.command().args(words).output().unwrap().status.success());
    }

    /// Starts the operator, and returns once it has logged these words so many times and has nothing left to write.
    pub async fn start_operator(&mut self, words: &str, times: usize) -> Cost {
        let (mut command, log) = (self.command(), self.sandbox.dir().join("operator.log"));
        command.args(["operator", "--metrics-addr=127.0.0.1:0", "--watch-namespace=default"]);
        command.stderr(File::create(&log).unwrap());
        let start = async {
            let operator = self.operator.insert(self.sandbox.spawn(command).unwrap());
            lines_of(&log, words, times, operator).await;
            operator.id()
        };
        let cost = self.gauges.cost_of(None, start).await;
        while self.cost_of(tokio::time::sleep(Duration::from_millis(500))).await.hub_writes > 0.0 {}
        cost
    }

    pub fn stop_operator(&mut self) {
        self.operator = None;
    }

    pub async fn cost_of(&self, work: impl Future<Output = ()>) -> Cost {
        let operator = self.operator.as_ref().unwrap().id();
        self.gauges
            .cost_of(Some(operator), async {
                work.await;
                operator
            })
            .await
    }

    /// Applies resources, and waits until the run of this revision has ended.
    pub async fn roll_out(&self, revision: u64, resources: &[Value]) -> Cost {
        let hub = &self.gauges.hub;
        let mut events = hub.watch(&format!("{OURS}/clustergrouprollouts?")).await;
        self.cost_of(async {
            for resource in resources {
                let plural = (resource["kind"].as_str().unwrap().to_lowercase() + "s").replace("cys", "cies");
                let name = resource["metadata"]["name"].as_str().unwrap();
                hub.call("APPLY", &format!("{OURS}/{plural}/{name}?fieldManager=bench"), resource).await;
            }
            loop {
                let line = tokio::time::timeout(Duration::from_secs(120), events.next()).await.unwrap().unwrap();
                let status = serde_json::from_slice::<Value>(&line).unwrap()["object"]["status"].take();
                assert!(status["phase"] != "Halted", "{}", status["conditions"][0]);
                if status["revision"] == revision && status["phase"] == "Succeeded" {
                    break assert_eq!(status["summary"]["total"], self.kubeconfigs.len());
                }
            }
        })
        .await
    }

    /// How many clusters have failed, and the bytes of the rollout's status as the hub sends it.
    pub async fn status_size(&self) -> (u64, usize) {
        let text = self.gauges.hub.call("GET", &format!("{OURS}/clustergrouprollouts/web"), "").await;
        let (text, rollout) = (String::from_utf8_lossy(&text), serde_json::from_slice::<Value>(&text).unwrap());
        (rollout["status"]["summary"]["failed"].as_u64().unwrap(), text.len() - text.find(r#"},"status":{"#).unwrap())
    }
}
