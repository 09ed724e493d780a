//! A stand-in for Open Cluster Management's work agent, for works of one manifest. It has the habits of the real one that
//! tranche depends on, or has to beware of:
//!
//! - it says that it has applied a work before it reads the object again, and old feedback stays until then, or for good
//!   if the object has gone;
//! - a deleted work takes its object along only if the last apply that succeeded did not orphan it;
//! - an ignored field is sent only to create an object;
//! - it gives only scalars, and the first of several.
//!
//! It does not go over its works every few minutes, and does not ask again for a kind that is not served.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::Cluster;

const FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

/// The hub, seen from the ManagedCluster's namespace, and the member.
pub(crate) async fn run(hub: Cluster, member: Cluster) {
    let mut agent = StandIn { hub, member, owned: HashMap::new(), failed: HashMap::new() };
    loop {
        let works = agent.hub.send("GET", "manifestworks", &Value::Null).await.unwrap_or_default();
        for work in works["items"].as_array().into_iter().flatten() {
            // A conflict is fixed the next time round.
            let _ = agent.sync(work).await;
        }
        tokio::time::sleep(Duration::from_millis(60)).await;
    }
}

struct StandIn {
    hub: Cluster,
    member: Cluster,
    /// The paths of the objects that works would take along, by the work's name.
    owned: HashMap<String, String>,
    /// When each work's apply was last refused.
    failed: HashMap<String, Instant>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn condition(type_: &str, holds: bool, message: &str, work: &Value) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": type_, "status": status, "message": message, "observedGeneration": work["metadata"]["generation"]})
}

impl StandIn {
    async fn sync(&mut self, work: &Value) -> kube::Result<()> {
        let (metadata, name) = (&work["metadata"], text(&work["metadata"]["name"]));
        let (path, guard) = (format!("manifestworks/{name}"), &metadata["resourceVersion"]);
        let finalizers = |list: Value| json!({"metadata": {"finalizers": list, "resourceVersion": guard}});
        if metadata["deletionTimestamp"].is_string() {
            if let Some(object) = self.owned.get(name)
                && self
                    .member
                    .request("DELETE", &format!("{object}?propagationPolicy=Background"), &Value::Null)
                    .await
                    .is_ok()
            {
                return Ok(());
            }
            self.owned.remove(name);
            return self.hub.send("MERGE", &path, &finalizers(json!([]))).await.map(drop);
        }
        if metadata["finalizers"].is_null() {
            return self.hub.send("MERGE", &path, &finalizers(json!([FINALIZER]))).await.map(drop);
        }
        let mut status = work["status"].clone();
        let mut entry = status["resourceStatus"]["manifests"][0].clone();
        let is_due = self.failed.get(name).is_some_and(|at| at.elapsed() > Duration::from_secs(1));
        if is_due || status["conditions"][0]["observedGeneration"] != metadata["generation"] {
            entry["resourceMeta"] = self.identify(&work["spec"]["workload"]["manifests"][0]).await;
            self.failed.remove(name);
            let refusal = self.apply(work, &entry["resourceMeta"]).await.err();
            let message =
                refusal.as_ref().map(|words| format!("Failed to apply manifest: {words}")).unwrap_or_default();
            let applied = condition("Applied", refusal.is_none(), &message, work);
            entry["conditions"] = [&applied].into_iter().chain(entry["conditions"].get(1)).cloned().collect();
            status["conditions"] = json!([applied]);
        } else if let Some(path) = path_of(&entry["resourceMeta"]) {
            let object = self.member.request("GET", &path, &Value::Null).await.ok();
            entry["conditions"] = json!([entry["conditions"][0], condition("Available", object.is_some(), "", work)]);
            if let Some(object) = object {
                entry["statusFeedback"] = json!({"values": feedback(config(work, &entry["resourceMeta"]), &object)});
            }
        }
        status["resourceStatus"] = json!({"manifests": [entry]});
        if status != work["status"] {
            let patch = json!({"metadata": {"resourceVersion": guard}, "status": status});
            self.hub.send("MERGE", &format!("{path}/status"), &patch).await?;
        }
        Ok(())
    }

    async fn identify(&self, manifest: &Value) -> Value {
        let api_version = text(&manifest["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let served = self.member.request("GET", &prefix(group, version), &Value::Null).await.unwrap_or_default();
        let mut resources = served["resources"].as_array().into_iter().flatten();
        let resource = resources
            .find(|it| it["kind"] == manifest["kind"] && !text(&it["name"]).contains('/'))
            .unwrap_or(&Value::Null);
        let namespace = if resource["namespaced"] == false { "" } else { text(&manifest["metadata"]["namespace"]) };
        json!({"group": group, "version": version, "resource": text(&resource["name"]), "namespace": namespace, "name": manifest["metadata"]["name"]})
    }

    async fn apply(&mut self, work: &Value, meta: &Value) -> Result<(), String> {
        let (mut manifest, name) = (work["spec"]["workload"]["manifests"][0].clone(), text(&work["metadata"]["name"]));
        let path = path_of(meta).ok_or(format!("the server doesn't have a resource type {}", manifest["kind"]))?;
        let strategy = &config(work, meta)["updateStrategy"];
        if strategy["type"] == "ReadOnly" {
            return Ok(());
        }
        let apply = &strategy["serverSideApply"];
        if let Some((parent, key)) = text(&apply["ignoreFields"][0]["jsonPaths"][0]).rsplit_once('.')
            && self.member.request("GET", &path, &Value::Null).await.is_ok()
        {
            manifest.pointer_mut(&parent.replace('.', "/")).unwrap().as_object_mut().unwrap().remove(key);
        }
        let query = format!("fieldManager={}&force=true", apply["fieldManager"].as_str().unwrap_or("work-agent"));
        if let Err(error) = self.member.request("APPLY", &format!("{path}?{query}"), &manifest).await {
            self.failed.insert(name.into(), Instant::now());
            return Err(if let kube::Error::Api(status) = error { status.message } else { error.to_string() });
        }
        match work["spec"]["deleteOption"]["propagationPolicy"] == "Orphan" {
            true => self.owned.remove(name),
            false => self.owned.insert(name.into(), path),
        };
        Ok(())
    }
}

fn prefix(group: &str, version: &str) -> String {
    if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") }
}

fn path_of(meta: &Value) -> Option<String> {
    let [group, version, resource, namespace, name] =
        ["group", "version", "resource", "namespace", "name"].map(|key| text(&meta[key]));
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    (!resource.is_empty()).then(|| format!("{}{scope}/{resource}/{name}", prefix(group, version)))
}

fn config<'a>(work: &'a Value, meta: &Value) -> &'a Value {
    let matches = |config: &&Value| {
        let it = &config["resourceIdentifier"];
        ["group", "resource", "name"].iter().all(|key| it[key] == meta[key])
            && (it["namespace"] == "*" || it["namespace"] == meta["namespace"])
    };
    work["spec"]["manifestConfigs"].as_array().into_iter().flatten().find(matches).unwrap_or(&Value::Null)
}

fn feedback(config: &Value, object: &Value) -> Vec<Value> {
    let value = |rule: &Value| {
        let field = match follow(object, text(&rule["path"]))? {
            Value::String(text) => json!({"type": "String", "string": text}),
            Value::Bool(flag) => json!({"type": "Boolean", "boolean": flag}),
            number => json!({"type": "Integer", "integer": number.as_i64()?}),
        };
        Some(json!({"name": rule["name"], "fieldValue": field}))
    };
    config["feedbackRules"][0]["jsonPaths"].as_array().into_iter().flatten().filter_map(value).collect()
}

/// As much of JSONPath as tranche writes: keys, indexes, and a filter by type.
fn follow<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    let path =
        path.replace("\\.", "\0").replace("[?(@.type==", ".").replace(")]", "").replace('[', ".").replace(']', "");
    path.split('.').skip(1).try_fold(object, |at, step| match at {
        Value::Array(items) if step.starts_with('"') => items.iter().find(|it| it["type"] == step.trim_matches('"')),
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => at.get(step.replace('\0', ".")),
    })
}
