//! The stand-in for a member's scheduler and kubelet. This file talks to the API server, and [`step`] decides.

mod registry;
mod status;
mod step;

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::{
        controller::{Action, Config, Controller},
        reflector::ObjectRef,
        utils::Backoff,
        watcher,
    },
};
use serde_json::{Value, json};

use self::{
    registry::Registry,
    step::{NODE, NodeState, PodStep},
};

/// Constant, not growing: a member that comes back after a long stop should run pods again at once.
const RETRY: Duration = Duration::from_millis(500);
/// Each request in flight is a connection, and a Deployment of hundreds of replicas should not open hundreds.
const PODS_AT_ONCE: u16 = 8;

/// Creates the Node, Ready. It has no address, so the API server never dials a kubelet.
pub(crate) async fn register_node(client: Client) -> kube::Result<()> {
    let nodes = Api::<Node>::all(client);
    let params = PatchParams::apply("node-simulator");
    let labels = json!({"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}});
    nodes.patch(NODE, &params, &Patch::Apply(node)).await?;

    let now = Timestamp::now();
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "1000"});
    let ready = json!({
        "type": "Ready",
        "status": "True",
        "reason": "KubeletReady",
        "message": "the node simulator is running",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    });
    let status = json!({"status": {"capacity": room, "allocatable": room, "conditions": [ready]}});
    nodes.patch_status(NODE, &PatchParams::default(), &Patch::Merge(status)).await.map(drop)
}

/// Looks after every pod, for as long as it is polled.
pub(crate) async fn run(client: Client) {
    let controller = Controller::new(Api::<Pod>::all(client.clone()), watcher::Config::default());
    let pods = controller.store();
    let waiting_pods = move |_: Node| -> Vec<_> {
        pods.state().iter().filter(|pod| step::is_pending(pod)).map(|pod| ObjectRef::from_obj(&**pod)).collect()
    };
    controller
        .watches(Api::all(client.clone()), watcher::Config::default(), waiting_pods)
        .with_config(Config::default().concurrency(PODS_AT_ONCE))
        .trigger_backoff(Steady)
        .run(reconcile, |_, _, _| Action::requeue(RETRY), Arc::new(client))
        .for_each(|_| async {})
        .await;
}

async fn reconcile(pod: Arc<Pod>, client: Arc<Client>) -> kube::Result<Action> {
    let client = Client::clone(&client);
    let step = if step::is_bound(&pod) {
        step::as_kubelet(&pod, &Registry::new(&pod, &client).await?, Timestamp::now())
    } else {
        // Read afresh: a watch could deliver a cordon later than the pod that was created after it.
        let node = Api::<Node>::all(client.clone()).get_opt(NODE).await?;
        step::as_scheduler(&pod, NodeState::new(node.as_ref()), Timestamp::now())
    };
    if let Some(step) = step {
        carry_out(step, &pod, client).await?;
    }
    Ok(Action::await_change())
}

/// Every write names the pod's uid, since a StatefulSet reuses names.
async fn carry_out(step: PodStep, pod: &Pod, client: Client) -> kube::Result<()> {
    let pods = Api::<Pod>::namespaced(client, &pod.namespace().unwrap_or_default());
    let name = pod.name_any();
    match step {
        PodStep::Bind => {
            let binding = json!({
                "apiVersion": "v1",
                "kind": "Binding",
                "metadata": {"name": name, "uid": pod.uid()},
                "target": {"kind": "Node", "name": NODE},
            });
            pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await.map(drop)
        }
        PodStep::Report(status) => {
            let pod = Pod { status: Some(*status), ..pod.clone() };
            pods.replace_status(&name, &PostParams::default(), &pod).await.map(drop)
        }
        PodStep::Remove => {
            let preconditions = Preconditions { uid: pod.uid(), resource_version: None };
            pods.delete(&name, &DeleteParams::default().grace_period(0).preconditions(preconditions)).await.map(drop)
        }
    }
}

struct Steady;

impl Iterator for Steady {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(RETRY)
    }
}

impl Backoff for Steady {
    fn reset(&mut self) {}
}
