//! One cluster's pulls, from the first pod to the last.
//!
//! A pod whose pull fails is replaced, and not left to the kubelet's own retries: during those its status goes on showing
//! the old error, so a slow success could not be told from a permanent failure.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tranche_api::{Failure, PreCache, Reason, count, digest};

use super::{
    access::PullAccess,
    json::text,
    messages,
    placement::Node,
    pod::{self, PullOutcome},
    wants::Want,
};

/// A kubelet pulls one image at a time. The second pod gets its sandbox meanwhile.
const PODS_A_NODE: usize = 2;
/// So that one large cluster does not swamp the registry by itself.
const NODES_AT_ONCE: usize = 16;
const MIN_TRIES: u32 = 3;
const LONGEST_WAIT_SECONDS: i64 = 30;

/// What to do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Create this pod.
    Create(Value),
    /// Delete the pod of this namespace and name.
    Delete(String, String),
    /// Wait for a change, or until then.
    Wait(Timestamp),
    /// Every node has its images.
    Done,
    /// Give up, for this reason.
    Failed(String),
}

/// What one cluster is to pull, and what has been seen of its nodes and of the pods that pull.
pub struct Puller {
    mark: String,
    spec: PreCache,
    deadline: Timestamp,
    wants: Vec<(Want, PullAccess)>,
    nodes: BTreeMap<String, Node>,
    /// Each ready node's images that are still to come; `None` after a change of the nodes.
    queues: Option<BTreeMap<String, VecDeque<Pull>>>,
    /// By name.
    pods: HashMap<String, Pod>,
    /// The UIDs of the pods that it is done with, which the watch may yet show.
    discarded: HashSet<String>,
    /// For each image, the nodes that have it.
    pulled: HashMap<String, HashSet<String>>,
    /// By the pod's name.
    setbacks: HashMap<String, PullSetback>,
    /// The namespaces whose quota takes only pods that state their size.
    sized: HashSet<String>,
    /// The nodes that keep turning pods away, each with the namespace of those pods.
    unwilling: HashSet<(String, String)>,
}

#[derive(Clone)]
struct Pull {
    pod: String,
    want: usize,
}

struct Pod {
    namespace: String,
    uid: String,
    outcome: PullOutcome,
}

struct PullSetback {
    cause: String,
    tries: u32,
    since: Timestamp,
    again_at: Timestamp,
    is_final: bool,
}

impl Puller {
    /// `mark` is the label of its pods. Their names follow from it, so it takes over those of an operator before it.
    pub fn new(mark: &str, spec: &PreCache, wants: Vec<(Want, PullAccess)>, deadline: Timestamp) -> Self {
        Self {
            mark: mark.to_owned(),
            spec: spec.clone(),
            deadline,
            wants,
            nodes: BTreeMap::new(),
            queues: None,
            pods: HashMap::new(),
            discarded: HashSet::new(),
            pulled: HashMap::new(),
            setbacks: HashMap::new(),
            sized: HashSet::new(),
            unwilling: HashSet::new(),
        }
    }

    /// Forgets the nodes and pods, which are about to be listed again.
    pub fn look_again(&mut self) {
        (self.nodes, self.pods, self.queues) = Default::default();
        self.discarded.clear();
    }

    /// Takes in a Node that is there, or has gone.
    pub fn see_node(&mut self, node: &Value, is_there: bool) {
        let node = Node::new(node);
        let before = match is_there {
            true => self.nodes.insert(node.name.clone(), node.clone()),
            false => self.nodes.remove(&node.name),
        };
        self.queues.take_if(|_| !is_there || before != Some(node));
    }

    /// Takes in one of its pods that is there, or has gone.
    pub fn see_pod(&mut self, pod: &Value, is_there: bool, now: Timestamp) {
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| text(&pod["metadata"][key]).to_owned());
        if self.discarded.contains(&uid) {
            self.discarded.retain(|known| is_there || *known != uid);
        } else if is_there {
            self.pods.insert(name, Pod { namespace, uid, outcome: pod::outcome(pod) });
        } else if self.pods.remove(&name).is_some() {
            self.set_back(&name, messages::POD_DELETED.into(), false, now);
        }
    }

    /// Takes in the member's refusal to create a pod.
    pub fn refused(&mut self, pod: &Value, refusal: Failure, now: Timestamp) {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
        if !(refusal.message.contains("must specify") && self.sized.insert(namespace.to_owned())) {
            let passes = ["exceeded quota", "already exists"].iter().any(|words| refusal.message.contains(words));
            let kind = if refusal.reason == Reason::Forbidden { "Forbidden" } else { "Rejected" };
            // Its name would keep the clusters that fail alike from being grouped.
            let cause = format!("{kind}: {}", refusal.message.replace(&format!(" \"{name}\""), ""));
            self.set_back(name, cause, refusal.lasting && !passes, now);
        }
    }

    fn set_back(&mut self, pod: &str, cause: String, lasting: bool, now: Timestamp) {
        let (tries, since) = self.setbacks.get(pod).map_or((1, now), |last| (last.tries + 1, last.since));
        let is_spent = tries >= MIN_TRIES && now.duration_since(since) >= self.spec.retry_for.get().unwrap_or_default();
        let wait = SignedDuration::from_secs((1 << (tries - 1).min(8)).min(LONGEST_WAIT_SECONDS));
        let again_at = now.checked_add(wait).unwrap_or(Timestamp::MAX);
        self.setbacks
            .insert(pod.to_owned(), PullSetback { cause, tries, since, again_at, is_final: lasting || is_spent });
    }

    fn could_run(&self, node: &Node, want: usize) -> bool {
        let (want, access) = &self.wants[want];
        let is_it = |(name, namespace): &(String, String)| *name == node.name && *namespace == access.namespace;
        node.is_ready && want.placement.admits(node) && !self.unwilling.iter().any(is_it)
    }

    /// The workload would be scheduled elsewhere, so the node is left out in the end, unless there is nowhere else.
    fn turned_away(&mut self, node: &str, pull: &Pull, cause: String, now: Timestamp) {
        self.set_back(&pull.pod, cause, false, now);
        let is_final = self.setbacks.get(&pull.pod).is_some_and(|setback| setback.is_final);
        if is_final && self.nodes.values().any(|other| other.name != node && self.could_run(other, pull.want)) {
            self.unwilling.insert((node.to_owned(), self.wants[pull.want].1.namespace.clone()));
            self.queues = None;
        }
    }

    fn queue(&self, node: &Node) -> VecDeque<Pull> {
        let mut images = HashSet::new();
        let has = |want: &Want| self.pulled.get(&want.image).is_some_and(|nodes| nodes.contains(&node.name));
        let due = (self.wants.iter().enumerate())
            .filter(|(index, (want, _))| !has(want) && self.could_run(node, *index) && images.insert(&want.image));
        let pull = |(index, (want, access)): (usize, &(Want, PullAccess))| {
            let key = (&self.mark, &node.name, &want.image, &access.namespace, &access.account, &access.secrets);
            Pull { pod: format!("tranche-pre-cache-{}", digest(&key)), want: index }
        };
        let mut queue: Vec<_> = due.map(pull).collect();
        queue.sort_by_key(|pull| !self.pods.contains_key(&pull.pod));
        queue.into()
    }

    /// The pulls that are under way, or are to be, each with its node.
    fn front(&self) -> impl Iterator<Item = (&String, &Pull)> {
        let busy = self.queues.iter().flatten().filter(|(_, queue)| !queue.is_empty()).take(NODES_AT_ONCE);
        busy.flat_map(|(node, queue)| queue.iter().take(PODS_A_NODE).map(move |pull| (node, pull)))
    }

    /// The next step. It takes a deletion as done, and must be shown the answer to a creation.
    pub fn next(&mut self, now: Timestamp) -> Next {
        if self.queues.is_none() {
            let ready = self.nodes.values().filter(|node| node.is_ready);
            self.queues = Some(ready.map(|node| (node.name.clone(), self.queue(node))).collect());
        }
        let front: Vec<_> = self.front().map(|(node, pull)| (node.clone(), pull.clone())).collect();
        for (node, pull) in &front {
            match self.pods.get(&pull.pod).map(|pod| pod.outcome.clone()) {
                None | Some(PullOutcome::Pulling) => continue,
                Some(PullOutcome::Failed { cause, lasting }) => self.set_back(&pull.pod, cause, lasting, now),
                Some(PullOutcome::TurnedAway(cause)) => self.turned_away(node, pull, cause, now),
                Some(PullOutcome::Pulled) => {
                    self.pulled.entry(self.wants[pull.want].0.image.clone()).or_default().insert(node.clone());
                    self.setbacks.remove(&pull.pod);
                    let queue = self.queues.as_mut().and_then(|queues| queues.get_mut(node));
                    queue.into_iter().for_each(|queue| queue.retain(|other| other.pod != pull.pod));
                }
            }
            return self.discard(pull.pod.clone());
        }
        if let Some(stray) = self.pods.keys().find(|name| front.iter().all(|(_, pull)| pull.pod != **name)) {
            return self.discard(stray.clone());
        }

        let setback = |pull: &Pull| self.setbacks.get(&pull.pod);
        if let Some((_, pull)) = front.iter().find(|(_, pull)| setback(pull).is_some_and(|it| it.is_final)) {
            return Next::Failed(messages::cannot_pull(&self.describe(pull)));
        }
        let Some((_, first)) = front.first() else { return Next::Done };
        if now >= self.deadline {
            let timeout = &self.spec.timeout;
            return Next::Failed(messages::timed_out(&timeout, &self.describe(first)));
        }
        let mut until = self.deadline;
        for (node, pull) in front.iter().filter(|(_, pull)| !self.pods.contains_key(&pull.pod)) {
            match setback(pull).filter(|it| it.again_at > now) {
                Some(setback) => until = until.min(setback.again_at),
                None => {
                    let ((want, access), life) = (&self.wants[pull.want], self.deadline.duration_since(now));
                    let sized = self.sized.contains(&access.namespace);
                    return Next::Create(pod::pod((&self.mark, &pull.pod, node), want, access, life, sized));
                }
            }
        }
        Next::Wait(until)
    }

    fn discard(&mut self, name: String) -> Next {
        let (namespace, uid) = self.pods.remove(&name).map(|pod| (pod.namespace, pod.uid)).unwrap_or_default();
        self.discarded.insert(uid);
        Next::Delete(namespace, name)
    }

    /// A pull's image, and what last went wrong with it.
    fn describe(&self, pull: &Pull) -> String {
        let (want, cause) = (&self.wants[pull.want].0, self.setbacks.get(&pull.pod).map(|it| &*it.cause));
        match cause {
            None => want.to_string(),
            // The kubelet's words quote the image.
            Some(cause) if want.concealed_as.is_some() => {
                format!("{want}: {}", cause.split(':').next().unwrap_or(cause))
            }
            Some(cause) => format!("{want}: {cause}"),
        }
    }

    /// `12 of 40 images`, and whatever else is worth knowing.
    pub fn progress(&self) -> String {
        let image = |index: usize| &self.wants[index].0.image;
        let left: HashSet<_> = self.queues.iter().flatten().flat_map(|(_, it)| it).map(|it| image(it.want)).collect();
        let all: HashSet<_> = (0..self.wants.len()).map(image).collect();
        let pulled = self.pulled.keys().filter(|image| !left.contains(image)).count();
        let mut message = tally(pulled, all.len());
        match all.len() - left.len() - pulled {
            0 => {}
            unplaced => message += &messages::unplaced(&count(unplaced, "image")),
        }
        match self.nodes.values().filter(|node| !node.is_ready).count() {
            0 => {}
            unready => message += &messages::left_out_unready(&count(unready, "node")),
        }
        match self.unwilling.iter().map(|(node, _)| node).collect::<HashSet<_>>().len() {
            0 => {}
            unwilling => message += &messages::left_out_refusing(&count(unwilling, "node")),
        }
        if let Some((node, pull)) = self.front().find(|(_, pull)| self.setbacks.contains_key(&pull.pod)) {
            message += &messages::trying_again(&node, &self.describe(pull));
        }
        message
    }
}

/// `12 of 40 images`.
pub(crate) fn tally(pulled: usize, images: usize) -> String {
    messages::pulled(&pulled, &count(images, "image"))
}
