//! The FleetCluster that every way of joining writes.

use std::fmt::Debug;

use anyhow::Result;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_api::{FleetCluster, Labels};

use super::{
    account_names::{account, kubeconfig_secret},
    arguments::JoinArguments,
};
use crate::{connection::call, names::Kind, output::remark};

const MANAGER: &str = "tranche-join";

/// The FleetCluster of this name. It is listed, so that a hub without the CRDs says so.
pub async fn joined(hub: &Client, name: &str) -> Result<Option<FleetCluster>> {
    let (clusters, same_name) =
        (Api::default_namespaced(hub.clone()), ListParams::default().fields(&format!("metadata.name={name}")));
    Ok(call("read the hub's FleetClusters", clusters.list(&same_name)).await?.items.pop())
}

/// The fields to apply. `access` has those of the spec that say how the member is reached.
pub async fn fleet_cluster(
    hub: &Client,
    arguments: &JoinArguments,
    joined: Option<&FleetCluster>,
    access: Value,
) -> Result<Value> {
    let name = Kind::Cluster.name(&arguments.name)?;
    // Labels that are not given again stay: losing one could deselect the cluster.
    let labels: Labels =
        joined.iter().flat_map(|cluster| cluster.labels().clone()).chain(arguments.labels.clone()).collect();
    let mut spec = variables(arguments, joined);
    access.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    for source in &arguments.variables_from {
        if crate::hub::secret(hub, source.clone()).await?.is_none() {
            remark(format_args!(
                "warning: the hub has no Secret {source} yet. A rollout that needs its variables fails on {name}"
            ));
        }
    }
    Ok(json!({"metadata": {"name": name, "labels": labels}, "spec": spec}))
}

/// Says so if the FleetCluster has been reached with an account that `join` made, and no longer is.
pub fn warn_of_account(joined: Option<&FleetCluster>, fleet: &str) {
    if let Some(cluster) = joined.filter(|it| it.spec.kubeconfig_secret_ref.name == kubeconfig_secret(it.name())) {
        let name = cluster.name();
        let (secret, binding) = (kubeconfig_secret(name), account(fleet, name));
        remark(format_args!(
            "warning: the old credential of {name} still works. Once {name} is Ready, delete the Secret {secret} on the hub, \
             and the ClusterRoleBinding {binding} on the member"
        ));
    }
}

/// The variables of the FleetCluster's spec. What an earlier `join` has set stays. What Git has set is left to Git.
fn variables(arguments: &JoinArguments, joined: Option<&FleetCluster>) -> Value {
    let own = joined.and_then(|it| it.managed_fields().iter().find(|entry| entry.manager.as_deref() == Some(MANAGER)));
    let own = own.and_then(|entry| entry.fields_v1.as_ref()).map_or(&Value::Null, |fields| &fields.0["f:spec"]);
    let mut variables = joined.map(|cluster| cluster.spec.variables.clone()).unwrap_or_default();
    variables.retain(|key, _| !own["f:variables"][format!("f:{key}")].is_null());
    variables.extend(arguments.variables.clone());

    // It is one list, so whoever adds to it holds all of it.
    let holds_sources = !own["f:variablesFrom"].is_null() || !arguments.variables_from.is_empty();
    let before = joined.filter(|_| holds_sources).into_iter().flat_map(|cluster| &cluster.spec.variables_from);
    let before = before.map(|source| &source.secret_ref.name).filter(|name| !arguments.variables_from.contains(name));
    let sources: Vec<_> =
        before.chain(&arguments.variables_from).map(|name| json!({"secretRef": {"name": name}})).collect();
    let fields =
        [("variables", variables.is_empty(), json!(variables)), ("variablesFrom", sources.is_empty(), json!(sources))];
    fields.into_iter().filter(|(_, is_empty, _)| !is_empty).map(|(field, _, value)| (field, value)).collect()
}

pub async fn apply<K>(api: &Api<K>, mut object: Value, dry_run: bool) -> Result<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let params = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
    call(&format!("apply {} {name}", K::kind(&())), api.patch(name, &params, &Patch::Apply(&object))).await
}
