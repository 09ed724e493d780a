//! One test's share of the sandbox.

use std::{process::Command, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tranche_sandbox::{Programs, Sandbox, SandboxOptions};

use crate::{Agent, Cluster, Operator, Ran, agent_flags, binary, manifests, release, through_agents};

/// The members, each labelled `du: "true"`.
pub const MEMBERS: [&str; 6] = ["spoke1", "spoke2", "spoke3", "spoke4", "spoke5", "spoke6"];

/// Scenarios freeze and cordon members, so each has a sandbox to itself. They mostly wait, so there are two.
static LANES: [Mutex<Lane>; 2] = [const { Mutex::new(Lane { sandbox: None, names: Vec::new() }) }; 2];

struct Lane {
    sandbox: Option<&'static Sandbox>,
    /// The namespaces that have been used, and still hold what their scenarios left.
    names: Vec<&'static str>,
}

/// The right to run a sandbox, which keeps the tests within the machine's memory.
pub struct Turn {
    lane: MutexGuard<'static, Lane>,
}

impl Turn {
    /// Waits until fewer than two tests are running one.
    pub fn wait() -> Self {
        let lane = LANES.iter().cycle().find_map(|lane| lane.try_lock_for(Duration::from_millis(50))).unwrap();
        Self { lane }
    }
}

/// A fleet of up to six, in a namespace that has the same name on the hub and the members.
pub struct Scenario {
    /// The namespace.
    pub name: &'static str,
    /// The hub.
    pub hub: Cluster,
    /// The members, as in [`MEMBERS`].
    pub members: Vec<Cluster>,
    /// The operator, which watches this namespace only.
    pub operator: Operator,
    /// The members' agents, if the scenarios are run through agents.
    agents: Vec<Agent>,
    cordoned: Mutex<Vec<usize>>,
    stopped: Mutex<Vec<usize>>,
    _turn: Turn,
}

impl Scenario {
    /// Starts a sandbox with the chart installed. It is never dropped: its watchdog clears it up when the process ends.
    pub fn sandbox(members: &[&str], audit: bool) -> &'static Sandbox {
        binary();
        Programs::find_or_install_renderers().unwrap();
        let members = members.iter().map(|name| (*name).to_owned()).collect();
        let sandbox = Box::leak(Box::new(Sandbox::start(SandboxOptions { members, audit }).unwrap()));
        release::install_shared(sandbox);
        Cluster::new(sandbox, sandbox.hub(), "default").kubectl("wait --for=condition=Established crd --all");
        sandbox
    }

    /// Registers all six members, and starts an operator.
    pub fn begin(name: &'static str) -> Self {
        Self::with_members(name, MEMBERS.len())
    }

    /// The same, with only the first `count` members. Each member costs a connection, and its watches.
    pub fn with_members(name: &'static str, count: usize) -> Self {
        if !through_agents() {
            return Self::dialled(name, count);
        }
        let mut fleet = Self::start(name, count, &[]);
        // A scenario may name them in further FleetClusters.
        fleet.hub.apply(&Vec::from_iter(fleet.members.iter().map(kubeconfig_secret)));
        let join = |member: &Cluster| {
            let printed = fleet.tranche(&format!("join {} --agent --label du=true -o json", member.plane.name())).ok();
            Agent::install_as_operator(member, &serde_json::from_str(&printed).unwrap())
        };
        fleet.agents = fleet.members.iter().map(join).collect();
        fleet.wait_for_members();
        fleet
    }

    /// The same for a scenario about the members' kubeconfigs, or with two operators, which is never run through agents.
    pub fn dialled(name: &'static str, count: usize) -> Self {
        let fleet = Self::start(name, count, &[]);
        let register = |member: &Cluster| {
            let name = member.plane.name();
            [kubeconfig_secret(member), manifests::cluster(name, json!({"du": "true"}), json!({"name": name}))]
        };
        fleet.hub.apply(&Vec::from_iter(fleet.members.iter().flat_map(register)));
        fleet.wait_for_members();
        fleet
    }

    /// The same with an operator that accepts agents and has these flags too, and with no FleetClusters.
    pub fn for_agents(name: &'static str, count: usize, flags: &[&str]) -> Self {
        let own = agent_flags(name);
        Self::start(name, count, &[&[&*own[0], &*own[1]], flags].concat())
    }

    /// Waits until the FleetCluster of each member is Ready.
    #[track_caller]
    pub fn wait_for_members(&self) {
        for member in &MEMBERS[..self.members.len()] {
            self.hub
                .wait_for(&format!("fleetclusters/{member}"), |it| it["status"]["conditions"][0]["status"] == "True");
        }
    }

    fn start(name: &'static str, count: usize, flags: &[&str]) -> Self {
        let mut turn = Turn::wait();
        let lane = &mut turn.lane;
        assert!(!lane.names.contains(&name), "two scenarios are named {name}");
        lane.names.push(name);
        let sandbox = *lane.sandbox.get_or_insert_with(|| Self::sandbox(&MEMBERS, true));
        let hub = Cluster::new(sandbox, sandbox.hub(), name);
        let planes = &sandbox.members()[..count];
        let members: Vec<_> = planes.iter().map(|plane| Cluster::new(sandbox, plane, name)).collect();
        hub.try_call("POST", "namespaces", &manifests::namespace(name)).unwrap();
        let operator = Operator::start(sandbox, name, flags);
        Self {
            name,
            hub,
            members,
            operator,
            agents: Vec::new(),
            cordoned: Mutex::default(),
            stopped: Mutex::default(),
            _turn: turn,
        }
    }

    /// The member `spokeN`.
    pub fn spoke(&self, number: usize) -> &Cluster {
        &self.members[number - 1]
    }

    /// Keeps new pods on `spokeN` from running.
    pub fn cordon(&self, number: usize) {
        self.cordoned.lock().push(number);
        self.spoke(number).kubectl("cordon node");
    }

    /// Kills the API server of `spokeN`.
    pub fn stop(&self, number: usize) {
        self.stopped.lock().push(number);
        self.spoke(number).plane.stop().unwrap();
    }

    /// Undoes every cordon, freeze and stop.
    pub fn heal_members(&self) {
        self.stopped.lock().drain(..).for_each(|number| self.spoke(number).plane.restart().unwrap());
        self.members.iter().for_each(|member| member.plane.thaw().unwrap());
        self.cordoned.lock().drain(..).for_each(|number| drop(self.spoke(number).kubectl("uncordon node")));
    }

    /// `kill -9`, if the operator still runs, and a new one with these flags.
    pub fn restart_operator(&mut self, flags: &[&str]) {
        self.operator.process.kill().unwrap();
        self.operator = Operator::start(self.hub.sandbox, self.name, flags);
    }

    /// Runs `tranche` against the hub, in the namespace.
    pub fn tranche(&self, words: &str) -> Ran {
        self.tranche_with(words, &[])
    }

    /// The same, with these objects on its standard input.
    pub fn tranche_with(&self, words: &str, objects: &[Value]) -> Ran {
        let mut command = Command::new(binary());
        command.env("KUBECONFIG", self.hub.plane.kubeconfig()).args(["-n", self.name]).args(words.split_whitespace());
        if !self.agents.is_empty() && (words.starts_with("plan ") || words.starts_with("restore ")) {
            let files = self.members.iter().map(|member| member.plane.operator_kubeconfig().display());
            command.args(files.map(|file| format!("--member-kubeconfig={file}")));
        }
        Ran::from(&mut command, objects.iter().map(Value::to_string).collect::<String>().as_bytes())
    }

    /// A FleetPolicy whose objects go to the namespace. Among `manifests`, that should be somewhere.
    pub fn policy(&self, name: &str, manifests: &[Value]) -> Value {
        manifests::resource("FleetPolicy", name, json!({"targetNamespace": self.name, "manifests": manifests}))
    }

    /// The policy `web`: the namespace, and a Deployment `web` with this image tag.
    pub fn web(&self, tag: &str) -> Value {
        self.policy("web", &[manifests::namespace(self.name), manifests::deployment("web", tag)])
    }

    /// Makes the namespace on `spoke1`, and the rollout `web` of the policy `web` to it, with this strategy.
    pub fn roll_out_to_one(&self, strategy: Value) -> &Cluster {
        self.spoke(1).apply(&[manifests::namespace(self.name)]);
        self.hub
            .apply(&[manifests::with_spec(manifests::rollout_to("web", &["spoke1"]), json!({"strategy": strategy}))]);
        self.spoke(1)
    }

    /// Gives the policy `web` these manifests and this spec, and waits until this revision has this reason.
    #[track_caller]
    pub fn release(&self, manifests: &[Value], spec: Value, (revision, reason): (u64, &str)) -> Value {
        self.hub.apply(&[manifests::with_spec(self.policy("web", manifests), spec)]);
        self.wait_for("web", revision, reason)
    }

    /// Waits until an Event with this reason says these words.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, words: &str) -> Value {
        let find = |list: &Value| {
            list["items"].as_array()?.iter().find(|it| it["message"].to_string().contains(words)).cloned()
        };
        find(&self.hub.wait_for(&format!("events?fieldSelector=reason={reason}"), |list| find(list).is_some())).unwrap()
    }

    /// Waits until a rollout's `Ready` condition has this reason at this revision (0 for none), and returns its status.
    #[track_caller]
    pub fn wait_for(&self, rollout: &str, revision: u64, reason: &str) -> Value {
        self.wait_for_status(rollout, |status| {
            status["conditions"][0]["reason"] == reason && status["revision"].as_u64().unwrap_or(0) == revision
        })
    }

    /// Waits until a status that answers the rollout's spec passes a check, and returns it.
    #[track_caller]
    pub fn wait_for_status(&self, rollout: &str, check: impl Fn(&Value) -> bool) -> Value {
        let answers = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        self.hub.wait_for(&format!("clustergrouprollouts/{rollout}"), |it| answers(it) && check(&it["status"]))["status"].take()
    }

    /// The image tag of the Deployment `web` on each member; `-` where there is none.
    pub fn tags(&self) -> Vec<String> {
        let tag = |member: &Cluster| {
            let web = member.get("deployments/web");
            web["spec"]["template"]["spec"]["containers"][0]["image"]
                .as_str()
                .and_then(|image| image.rsplit(':').next())
                .unwrap_or("-")
                .to_owned()
        };
        self.members.iter().map(tag).collect()
    }

    /// How many more writes each member has had than in an earlier [`Self::member_writes`].
    pub fn writes_since(&self, before: &[usize]) -> Vec<usize> {
        self.member_writes().iter().zip(before).map(|(now, before)| now - before).collect()
    }

    /// Waits until the first cluster in a rollout's status has a message with these words, and returns that cluster.
    #[track_caller]
    pub fn wait_for_message(&self, rollout: &str, words: &str) -> Value {
        let says = |status: &Value| status["clusters"][0]["message"].as_str().is_some_and(|text| text.contains(words));
        self.wait_for_status(rollout, says)["clusters"][0].take()
    }

    /// How many writes operators have made to each member so far.
    pub fn member_writes(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.operator_writes().len()).collect()
    }
}

fn kubeconfig_secret(member: &Cluster) -> Value {
    let kubeconfig = std::fs::read_to_string(member.plane.operator_kubeconfig()).unwrap();
    manifests::secret(member.plane.name(), json!({"kubeconfig": kubeconfig}))
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The end of the operator's log:\n{}", self.operator.end_of_log());
        }
        self.operator.process.kill().unwrap();
        self.heal_members();
    }
}
