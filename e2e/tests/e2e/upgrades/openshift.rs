//! Stand-ins for OpenShift's cluster-version operator and machine-config operator, and for OLM. They install nothing.
//! They write the fields and messages that those write, in the same order.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tranche_e2e::{Cluster, manifests::*};

use crate::custom_kinds::crd;

const VERSION: &str = "/apis/config.openshift.io/v1/clusterversions/version";
const POOL: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker";
const OLM: &str = "/apis/operators.coreos.com/v1alpha1";

/// They run on one member until this is dropped.
pub struct OpenShift {
    limit: Arc<AtomicU32>,
    task: JoinHandle<()>,
}

impl OpenShift {
    /// Makes a member look like OpenShift at this release, with no operator installed.
    pub fn install(member: &Cluster, release: &str) -> Self {
        let v1 = |group, kind, scope, has_status: bool| {
            let mut crd = with_spec(crd(group, kind), json!({"scope": scope}));
            let change = json!({"name": "v1", "subresources": has_status.then(|| json!({}))});
            crd["spec"]["versions"][0] = with(crd["spec"]["versions"][0].take(), change);
            crd
        };
        let olm = "operators.coreos.com";
        let mut crds = Vec::from(["Subscription", "ClusterServiceVersion", "InstallPlan"].map(|kind| crd(olm, kind)));
        crds.extend([
            v1(olm, "CatalogSource", "Namespaced", false),
            v1(olm, "OperatorGroup", "Namespaced", false),
            v1("config.openshift.io", "ClusterVersion", "Cluster", true),
            v1("machineconfiguration.openshift.io", "MachineConfigPool", "Cluster", true),
        ]);
        crds[3]["spec"]["versions"][0]["name"] = json!("v1alpha1");
        member.apply(&crds);
        member.kubectl("wait --for=condition=Established crd --all");
        member.kubectl("delete clusterversions,machineconfigpools --all");
        let kinds = "subscriptions,installplans,operatorgroups,catalogsources";
        let used = member.kubectl(&format!("get {kinds} -A -o jsonpath={{..metadata.namespace}}"));
        for namespace in used.split_whitespace().collect::<BTreeSet<_>>() {
            member.kubectl(&format!("-n {namespace} delete {kinds} --all"));
        }
        let object = |group: &str, kind, name, spec| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}, "spec": spec});
        // As `oc adm upgrade --force` leaves it.
        let last = with(entry(release, &Value::Null, ""), json!({"state": null, "force": true}));
        member.apply(&[
            object(
                "config.openshift.io",
                "ClusterVersion",
                "version",
                json!({"clusterID": "own", "desiredUpdate": last}),
            ),
            object("machineconfiguration.openshift.io", "MachineConfigPool", "worker", json!({})),
        ]);
        let (limit, member) = (Arc::new(AtomicU32::new(100)), member.clone());
        let first = json!({"status": {"history": [entry(release, &Value::Null, "Completed")]}});
        Cluster::runtime().block_on(call(&member, "PATCH", &format!("{VERSION}/status"), first)).unwrap();
        let shared = limit.clone();
        let task = Cluster::runtime().spawn(async move {
            loop {
                // A failed call is an API server that is away.
                let _ = platform(&member, shared.load(Relaxed)).await;
                let _ = operators(&member).await;
                tokio::time::sleep(Duration::from_millis(150)).await;
            }
        });
        Self { limit, task }
    }

    /// Lets an upgrade get no further than this share.
    pub fn hold_at(&self, percent: u32) {
        self.limit.store(percent, Relaxed);
    }
}

impl Drop for OpenShift {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn call(member: &Cluster, method: &str, path: &str, body: Value) -> kube::Result<Value> {
    let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    member.client().request(request.body(body).unwrap()).await
}

async fn report(member: &Cluster, path: &str, object: &Value, status: Value) -> kube::Result<()> {
    if with(object["status"].clone(), status.clone()) != object["status"] {
        call(member, "PATCH", &format!("{path}/status"), json!({"status": status})).await?;
    }
    Ok(())
}

fn condition(type_: &str, holds: bool, message: &str) -> Value {
    json!({"type": type_, "status": if holds { "True" } else { "False" }, "message": message})
}

fn entry(version: &str, image: &Value, state: &str) -> Value {
    let image = image
        .as_str()
        .filter(|it| !it.is_empty())
        .map_or_else(|| format!("registry.example.com/release:{version}"), str::to_owned);
    json!({"version": version, "image": image, "state": state})
}

/// Each look takes an upgrade a quarter further. The workers finish after it is Completed.
async fn platform(member: &Cluster, limit: u32) -> kube::Result<()> {
    let object = call(member, "GET", VERSION, Value::Null).await?;
    let (asked, mut history) =
        (&object["spec"]["desiredUpdate"], object["status"]["history"].as_array().unwrap().clone());
    let said = object["status"]["conditions"][1]["message"].as_str().unwrap_or_default();
    let mut done = said.split([':', ' ']).nth(4).and_then(|number| number.parse::<u32>().ok()).unwrap_or(0);
    match asked["version"].as_str() {
        Some(version) if history[0]["version"] != version => {
            history.insert(0, entry(version, &asked["image"], "Partial"))
        }
        _ => done = (done + 200).min(limit * 8),
    }
    if done == 800 {
        history[0]["state"] = json!("Completed");
    }
    let (version, is_moving) = (history[0]["version"].as_str().unwrap(), history[0]["state"] == "Partial");
    let progress = match is_moving {
        true => format!("Working towards {version}: {done} of 800 done ({}% complete)", done / 8),
        false => format!("Cluster version is {version}"),
    };

    let (pool, rendered) = (call(member, "GET", POOL, Value::Null).await?, format!("rendered-worker-{version}"));
    if pool["spec"]["configuration"]["name"] == rendered {
        let last = pool["status"]["updatedMachineCount"].as_u64().unwrap_or(0);
        let updated = if is_moving { 0 } else { (last + 1).min(3) };
        let mut status = json!({"observedGeneration": pool["metadata"]["generation"], "machineCount": 3,
            "updatedMachineCount": updated, "unavailableMachineCount": u32::from(updated < 3),
            "conditions": [condition("Updated", updated == 3, ""), condition("Updating", updated < 3, "")]});
        if updated == 3 {
            status["configuration"] = json!({"name": rendered});
        }
        report(member, POOL, &pool, status).await?;
    } else {
        call(member, "PATCH", POOL, json!({"spec": {"configuration": {"name": rendered}}})).await?;
    }
    let conditions = [condition("Available", true, ""), condition("Progressing", is_moving, &progress)];
    let status = json!({"observedGeneration": object["metadata"]["generation"], "history": history,
        "desired": {"version": version, "image": history[0]["image"]}, "conditions": conditions});
    report(member, VERSION, &object, status).await
}

/// The head of a channel is `PACKAGE.vCHANNEL`. As in OLM, one InstallPlan serves all of a namespace's Subscriptions.
async fn operators(member: &Cluster) -> kube::Result<()> {
    let list = call(member, "GET", &format!("{OLM}/subscriptions"), Value::Null).await?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let head = |it: &Value| format!("{}.v{}", text(&it["spec"]["name"]), text(&it["spec"]["channel"]));
    let behind = list["items"].as_array().unwrap().iter().filter(|it| it["status"]["installedCSV"] != head(it));
    let Some(namespace) = behind.clone().next_back().map(|it| text(&it["metadata"]["namespace"])) else {
        return Ok(());
    };
    let behind: Vec<_> = behind.filter(|it| it["metadata"]["namespace"] == namespace).collect();
    let (path, csvs) = (format!("{OLM}/namespaces/{namespace}"), Vec::from_iter(behind.iter().map(|it| head(it))));
    let ensure = async |kind: &str, name: &str, spec: Value| {
        let list = format!("{path}/{}s", kind.to_lowercase());
        let new = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        match call(member, "GET", &format!("{list}/{name}"), Value::Null).await {
            Err(_) => call(member, "POST", &list, new).await,
            found => found,
        }
    };
    let is_manual = behind.iter().any(|it| it["spec"]["installPlanApproval"] == "Manual");
    let name = format!("install-{}", csvs.join("-"));
    let plan =
        ensure("InstallPlan", &name, json!({"clusterServiceVersionNames": csvs, "approved": !is_manual})).await?;
    for (subscription, csv) in behind.into_iter().zip(&csvs) {
        let pending = json!([{"type": "InstallPlanPending", "status": "True", "reason": "RequiresApproval"}]);
        let mut status = json!({"currentCSV": csv, "installPlanRef": {"name": name}, "state": "UpgradePending", "conditions": pending});
        if plan["spec"]["approved"] == true {
            let made = ensure("ClusterServiceVersion", csv, json!({})).await?;
            report(member, &format!("{path}/clusterserviceversions/{csv}"), &made, json!({"phase": "Succeeded"}))
                .await?;
            status = with(status, json!({"installedCSV": csv, "state": "AtLatestKnown", "conditions": []}));
        }
        let own = format!("{path}/subscriptions/{}", text(&subscription["metadata"]["name"]));
        report(member, &own, subscription, status).await?;
    }
    Ok(())
}
