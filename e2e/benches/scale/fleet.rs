//! A real hub, its members, and the operator.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{BufRead, BufReader},
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tranche_e2e::{Link, Wire, binary, manifests::*, members, repository};
use tranche_sandbox::{Process, Sandbox, SandboxOptions};

use crate::gauges::{self, Cost, Gauges};

/// The flag with which this program is a process of members: `FIRST,COUNT,DELAY`.
pub const SERVE: &str = "--serve";
/// As many as the operator makes at once.
pub const HUB_CALLS: usize = 32;
pub const OURS: &str = "/apis/tranche.dev/v1alpha1/namespaces/default";

pub struct Fleet {
    pub gauges: Gauges,
    pub hub_kubeconfig: Value,
    pub kubeconfigs: Vec<Value>,
    /// The `PATH` of the next operator.
    pub path: Option<PathBuf>,
    /// Its further flags.
    pub flags: Vec<String>,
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

fn kubectl(sandbox: &Sandbox, kubeconfig: &Path, words: &[&str]) {
    let mut kubectl = Command::new(sandbox.programs().kubectl());
    kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", sandbox.dir().join("kubectl"));
    let output = tokio::task::block_in_place(|| kubectl.current_dir(repository()).args(words).output()).unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A hub that has the CRDs, and these real members.
fn sandbox(members: Vec<String>) -> Sandbox {
    binary();
    let sandbox = tokio::task::block_in_place(|| Sandbox::start(SandboxOptions { members, audit: false })).unwrap();
    for words in [&["apply", "-f", "crds"][..], &["wait", "--for=condition=Established", "crd", "--all"]] {
        kubectl(&sandbox, sandbox.hub().kubeconfig(), words);
    }
    sandbox
}

fn read_kubeconfig(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The rollouts, each time one changes.
pub struct Statuses(BoxStream<'static, Vec<u8>>);

impl Statuses {
    pub async fn until(&mut self, mut check: impl FnMut(&Value) -> bool) {
        loop {
            let line = tokio::time::timeout(Duration::from_secs(600), self.0.next()).await.unwrap().unwrap();
            let rollout = serde_json::from_slice::<Value>(&line).unwrap()["object"].take();
            assert!(rollout["status"]["phase"] != "Halted", "{}", rollout["status"]["conditions"][0]);
            if check(&rollout) {
                return;
            }
        }
    }
}

impl Fleet {
    /// A fleet of one real cluster, and the link that the operator reaches it by.
    pub async fn with_real_member() -> (Self, Link) {
        let sandbox = sandbox(vec![name(1)]);
        let link = Link::start(read_kubeconfig(sandbox.members()[0].operator_kubeconfig())).await;
        (Self::join(sandbox, vec![link.kubeconfig().clone()], Vec::new(), Vec::new()).await, link)
    }

    /// A fleet of simulated clusters.
    pub async fn start(clusters: u32, delay: u32) -> Self {
        let sandbox = sandbox(Vec::new());
        // A member takes a listener, and a connection each for the floor and the operator. One process holds them all, if it may have so many files.
        let most =
            getrlimit(Resource::Nofile).current.map_or(clusters, |files| (files / 4).min(clusters.into()) as u32);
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
        Self::join(sandbox, kubeconfigs, members, processes).await
    }

    async fn join(sandbox: Sandbox, kubeconfigs: Vec<Value>, members: Vec<Wire>, processes: Vec<Process>) -> Self {
        let hub_kubeconfig = read_kubeconfig(sandbox.hub().kubeconfig());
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
            path: None,
            flags: Vec::new(),
            operator: None,
            _members: processes,
            sandbox,
        }
    }

    /// `kubectl apply --server-side` of these objects, with this kubeconfig.
    pub fn kubectl_apply(&self, kubeconfig: &Value, objects: &str) {
        let [kubeconfig_file, file] = ["kubeconfig", "objects.yaml"].map(|name| self.sandbox.dir().join(name));
        fs::write(&kubeconfig_file, kubeconfig.to_string()).and(fs::write(&file, objects)).unwrap();
        kubectl(
            &self.sandbox,
            &kubeconfig_file,
            &["apply", "--server-side", "--validate=false", "-f", file.to_str().unwrap()],
        );
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(binary());
        command.env_clear().arg("--kubeconfig").arg(self.sandbox.hub().operator_kubeconfig());
        command
    }

    pub fn tranche(&self, words: &[&str]) {
        assert!(self.command().args(words).output().unwrap().status.success());
    }

    pub fn dir(&self) -> &Path {
        self.sandbox.dir()
    }

    pub fn spawn(&self, command: Command) -> Process {
        self.sandbox.spawn(command).unwrap()
    }

    /// `kill -9`.
    pub fn stop_operator(&mut self) {
        self.operator = None;
    }

    /// Starts a new operator, and returns once it has logged these words so many times and has nothing left to write.
    pub async fn start_operator(&mut self, words: &str, times: usize) -> Cost {
        self.stop_operator();
        let (mut command, log) = (self.command(), self.sandbox.dir().join("operator.log"));
        command.args(["operator", "--metrics-addr=127.0.0.1:0", "--watch-namespace=default"]).args(&self.flags);
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        // As in the image.
        command.env("MALLOC_ARENA_MAX", "4").stderr(File::create(&log).unwrap());
        let start = async {
            let operator = self.operator.insert(self.sandbox.spawn(command).unwrap());
            lines_of(&log, words, times, operator).await;
            operator.id()
        };
        let cost = self.gauges.cost_of(None, start).await;
        self.settle().await;
        cost
    }

    /// The same, until it has checked every cluster of so many rollouts.
    pub async fn restart_operator(&mut self, rollouts: usize) -> Cost {
        self.start_operator("each of its clusters has been looked at", rollouts).await
    }

    /// Returns once the operator has stopped writing. The statuses of policies and overrides follow a rollout's by a second.
    pub async fn settle(&self) {
        while self.cost_of(tokio::time::sleep(Duration::from_millis(1500))).await.hub_writes > 0.0 {}
    }

    /// The operator's resident memory now, in MiB.
    pub fn memory(&self) -> f64 {
        gauges::mebibytes(self.operator.as_ref().unwrap().id(), "VmRSS:")
    }

    /// How many passes the target controllers have made, by the operator's metrics.
    pub fn target_passes(&self) -> f64 {
        let log = fs::read_to_string(self.sandbox.dir().join("operator.log")).unwrap();
        let address = log.split(r#""metrics_addr":""#).nth(1).unwrap().split('"').next().unwrap();
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let metrics =
            agent.get(format!("http://{address}/metrics")).call().unwrap().body_mut().read_to_string().unwrap();
        let rest = metrics.split(r#"tranche_reconcile_duration_seconds_count{controller="target"} "#).nth(1).unwrap();
        rest.lines().next().unwrap().parse().unwrap()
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

    pub async fn apply(&self, resources: &[Value]) {
        for resource in resources {
            let plural = (resource["kind"].as_str().unwrap().to_lowercase() + "s").replace("cys", "cies");
            let at = if resource["apiVersion"] == "v1" { "/api/v1/namespaces/default" } else { OURS };
            let name = resource["metadata"]["name"].as_str().unwrap();
            self.gauges.hub.call("APPLY", &format!("{at}/{plural}/{name}?fieldManager=bench"), resource).await;
        }
    }

    pub async fn statuses(&self) -> Statuses {
        self.watch("clustergrouprollouts").await
    }

    pub async fn watch(&self, plural: &str) -> Statuses {
        Statuses(self.gauges.hub.watch(&format!("{OURS}/{plural}?")).await.boxed())
    }

    /// Applies resources, and waits until the rollout `web` has ended its run of this revision.
    pub async fn roll_out(&self, revision: u64, resources: &[Value]) -> Cost {
        self.roll_out_each(&["web"], revision, resources).await
    }

    /// The same, for each of these rollouts.
    pub async fn roll_out_each(&self, rollouts: &[&str], revision: u64, resources: &[Value]) -> Cost {
        let (mut statuses, mut running) = (self.statuses().await, rollouts.iter().copied().collect::<HashSet<_>>());
        let ended = statuses.until(|rollout| {
            let status = &rollout["status"];
            if status["revision"] == revision && status["phase"] == "Succeeded" {
                let clusters = rollout["spec"]["clusters"].as_array().map_or(self.kubeconfigs.len(), Vec::len);
                assert_eq!(status["summary"]["total"], clusters);
                running.remove(rollout["metadata"]["name"].as_str().unwrap());
            }
            running.is_empty()
        });
        self.cost_of(async {
            self.apply(resources).await;
            ended.await;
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
