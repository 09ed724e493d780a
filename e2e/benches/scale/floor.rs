//! The floor: the least that any program could write to the hub and the members. It makes the same member writes in the same
//! batches, and writes each cluster's turn and result with only the fields that the CRD requires. It has watches open and no
//! logic, and takes the cheapest way: bare connections, merge patches, no managedFields, and no parsing.

use futures::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::JoinSet};
use tranche_api::marks;
use tranche_e2e::{Wire, manifests::*};

use crate::{
    fleet::{Fleet, HUB_CALLS, name},
    gauges::Cost,
    workload::Workload,
};

const TARGETS: &str = "/apis/tranche.dev/v1alpha1/namespaces/floor/rollouttargets";
const KINDS: [(&str, &str); 2] = [("/api/v1", "configmaps"), ("/apis/apps/v1", "deployments")];

pub struct Floor {
    calls: Semaphore,
}

impl Floor {
    pub async fn new(fleet: &Fleet) -> Self {
        fleet.gauges.hub.call("POST", "/api/v1/namespaces", namespace("floor")).await;
        Self { calls: Semaphore::new(HUB_CALLS) }
    }

    /// One revision of each workload, all at once. Connecting is not counted, as it is not for the operator.
    pub async fn run(&self, fleet: &Fleet, workloads: &[Workload], revision: u64) -> Cost {
        let (hub, mut watches) = (Wire::open(&fleet.hub_kubeconfig).await, JoinSet::new());
        let connect = async |kubeconfig| {
            let wire = Wire::open(kubeconfig).await;
            let list = |(group, kind)| format!("{group}/{kind}?labelSelector=floor%3Dtrue");
            ([wire.watch(&list(KINDS[0])).await, wire.watch(&list(KINDS[1])).await], wire)
        };
        let (events, members): (Vec<_>, Vec<_>) =
            stream::iter(&fleet.kubeconfigs).map(connect).buffered(256).unzip().await;
        for events in events.into_iter().flatten().chain([hub.watch(&format!("{TARGETS}?")).await]) {
            watches.spawn(events.count());
        }
        let members: Vec<_> = (1..).zip(&members).collect();
        let roll_out = async |workload| {
            for (batch, members) in (1..).zip(members.chunks(members.len().div_ceil(10))) {
                let turns = members
                    .iter()
                    .map(|(number, member)| self.turn(&hub, member, name(*number), workload, revision, batch));
                join_all(turns).await;
            }
        };
        let all = async {
            join_all(workloads.iter().map(roll_out)).await;
            std::process::id()
        };
        let cost = fleet.gauges.cost_of(Some(std::process::id()), all).await;
        watches.shutdown().await;
        cost
    }

    async fn turn(&self, hub: &Wire, member: &Wire, cluster: String, workload: &Workload, revision: u64, batch: u32) {
        let write = async |verb, path: &str, body: Value| {
            let _permit = self.calls.acquire().await;
            hub.call(verb, path, body).await;
        };
        let (name, now) = (format!("{}.{cluster}", workload.name), jiff::Timestamp::now());
        let (target, digest) = (format!("{TARGETS}/{name}"), format!("{revision:024}"));
        let pin = json!({"turn": revision, "action": "Apply", "revision": revision, "digest": digest, "batch": batch,
            "batchSize": 1, "canary": false, "startedAt": format!("{now:.6}"), "deadline": format!("{now:.6}"), "hold": false});
        if revision == 1 {
            let spec = json!({"rollout": workload.name, "cluster": cluster, "pin": pin});
            write("POST", TARGETS, resource("RolloutTarget", &name, spec)).await;
        } else {
            write("MERGE", &target, json!({"metadata": {"managedFields": [{}]}, "spec": {"pin": pin}})).await;
        }
        let annotations = json!({marks::OWNER: "floor/web", marks::CLUSTER: cluster, marks::DIGEST: digest,
            marks::REVISION: revision.to_string(), marks::CREATED: "true"});
        for object in workload.objects(&revision.to_string(), &cluster) {
            let (group, kind) = KINDS[usize::from(object["kind"] == "Deployment")];
            let name = object["metadata"]["name"].as_str().unwrap();
            let path = format!("{group}/namespaces/floor/{kind}/{name}?fieldManager=floor&force=true");
            let object = with(object, json!({"metadata": {"labels": {"floor": "true"}, "annotations": annotations}}));
            member.call("APPLY", &path, object).await;
        }
        let status = json!({"observedGeneration": revision, "turn": revision, "state": "compliant", "revision": revision,
            "readiness": "Ready"});
        write("MERGE", &format!("{target}/status"), json!({"status": status})).await;
    }
}
