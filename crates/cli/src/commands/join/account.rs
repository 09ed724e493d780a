//! Joins a member that the hub dials, with a ServiceAccount on the member whose token the hub keeps.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    core::v1::{Namespace, Secret, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams},
    config::Cluster,
    runtime::wait::await_condition,
};
use serde_json::{Value, json};
use tranche_api::{FleetCluster, marks};

use super::{
    account_names::{ACCOUNTS_NAMESPACE, KUBECONFIG_KEY, account, kubeconfig_secret},
    arguments::JoinArguments,
    registration::{apply, fleet_cluster, joined},
    verify,
};
use crate::{
    connection::{Connection, call},
    names::Kind,
};

/// Annotation on the Secret: the account's ClusterRole, in case its binding is lost.
const ROLE: &str = "tranche.dev/cluster-role";

/// Whether `join` made this Secret for this cluster.
pub fn is_ours(secret: &Secret, cluster: &str) -> bool {
    secret.labels().get(marks::CLUSTER).is_some_and(|label| label == cluster)
}

/// Joins a member to the fleet in the client's namespace. Doing it again changes only what differs. Returns
/// the FleetCluster, and its account's ClusterRole.
pub async fn join(arguments: JoinArguments, hub: &Client) -> Result<(FleetCluster, String)> {
    let name = &Kind::Cluster.name(&arguments.name)?;
    let member = Connection::to(arguments.kubeconfig()?, arguments.member_context.clone()).client().await?;
    let (address, _) = arguments.member()?;
    let (clusters, secrets): (Api<FleetCluster>, Api<Secret>) =
        (Api::default_namespaced(hub.clone()), Api::default_namespaced(hub.clone()));
    let secret_name = kubeconfig_secret(name);

    // All that the hub could refuse is asked first, so that a failure leaves no account behind on the member.
    let joined = joined(hub, name).await?;
    let stored = call("read the hub's Secrets", secrets.get_opt(&secret_name)).await?;
    if stored.as_ref().is_some_and(|secret| !is_ours(secret, name)) {
        bail!("the hub has a Secret {secret_name} that `tranche join` did not make. Choose another name");
    }
    if joined.as_ref().is_some_and(|cluster| cluster.spec.kubeconfig_secret_ref.name != secret_name) {
        bail!("the hub has a FleetCluster {name} that `tranche join` did not make in this way. Choose another name");
    }
    if let Some(before) = stored.as_ref().filter(|_| joined.is_some()).and_then(stored_address)
        && (before.server != address.server && before.certificate_authority_data != address.certificate_authority_data)
    {
        let server = before.server.unwrap_or_default();
        bail!("{name} is already another cluster, at {server}. Choose another name, or run: tranche unjoin {name}");
    }
    if let Some(twin) = joined_as(&member, &clusters, hub.default_namespace(), name).await? {
        bail!("that member has already joined this fleet, as {twin}. Check --member-kubeconfig and --member-context");
    }
    let cluster =
        fleet_cluster(hub, &arguments, joined.as_ref(), json!({"kubeconfigSecretRef": {"name": secret_name}})).await?;
    apply(&clusters, cluster.clone(), true).await?;

    let account = account(hub.default_namespace(), name);
    let kubeconfig = |token: &str| {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": address}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        })
        .to_string()
    };
    // An address that the operator would refuse is found before there is an account.
    verify::endpoint(&kubeconfig(""))?;
    let bindings = Api::<ClusterRoleBinding>::all(member.clone());
    let bound = call("read the member's bindings", bindings.get_opt(&account)).await?.map(|it| it.role_ref.name);
    let is_new = bound.is_none() && stored.is_none();
    let role = role(&member, bound, &arguments, stored.as_ref()).await?;
    let kubeconfig = kubeconfig(&grant(&member, &account, &role).await?);
    if let Err(error) = verify::sign_in(&kubeconfig, arguments.server.is_some()).await {
        if is_new {
            // The member's garbage collector takes the account and its token.
            call("delete the new account", bindings.delete(&account, &DeleteParams::background()))
                .await
                .with_context(|| format!("{error:#}"))?;
        }
        return Err(error);
    }
    let data = json!({KUBECONFIG_KEY: BASE64_STANDARD.encode(kubeconfig)});
    apply(&secrets, json!({"metadata": {"name": secret_name, "labels": {marks::CLUSTER: name}, "annotations": {ROLE: role}}, "data": data}), false)
        .await?;
    Ok((apply(&clusters, cluster, false).await?, role))
}

/// The ClusterRole to bind, given the one that the account is `bound` to. Joining again never widens an account by default.
async fn role(
    member: &Client,
    bound: Option<String>,
    arguments: &JoinArguments,
    stored: Option<&Secret>,
) -> Result<String> {
    let roles = Api::<ClusterRole>::all(member.clone());
    let before = stored.and_then(|secret| secret.annotations().get(ROLE).cloned());
    let role = arguments.cluster_role.clone().or(bound.clone()).or(before).unwrap_or("cluster-admin".into());
    if call("read the member's roles", roles.get_opt(&role)).await?.is_none() {
        bail!("the member has no ClusterRole {role}. Create it first");
    }
    if let Some(bound) = bound.filter(|bound| *bound != role) {
        bail!(
            "its account is bound to {bound}, and a binding cannot change. First run: tranche unjoin {}",
            Kind::Cluster.name(&arguments.name)?
        );
    }
    Ok(role)
}

/// Another name under which this member is in the fleet, going by its accounts.
async fn joined_as(member: &Client, clusters: &Api<FleetCluster>, fleet: &str, name: &str) -> Result<Option<String>> {
    let accounts = Api::<ServiceAccount>::namespaced(member.clone(), ACCOUNTS_NAMESPACE);
    for found in call("read the member's accounts", accounts.list(&ListParams::default())).await? {
        if let Some(other) = found.name_any().strip_prefix(&account(fleet, "")).filter(|other| *other != name)
            && call("read the hub's FleetClusters", clusters.get_opt(other)).await?.is_some()
        {
            return Ok(Some(other.to_owned()));
        }
    }
    Ok(None)
}

fn stored_address(secret: &Secret) -> Option<Cluster> {
    let kubeconfig: Value = serde_json::from_slice(&secret.data.as_ref()?.get(KUBECONFIG_KEY)?.0).ok()?;
    serde_json::from_value(kubeconfig["clusters"][0]["cluster"].clone()).ok()
}

/// Makes an account on the member, and returns its token.
async fn grant(member: &Client, account: &str, role: &str) -> Result<String> {
    apply(&Api::<Namespace>::all(member.clone()), json!({"metadata": {"name": ACCOUNTS_NAMESPACE}}), false).await?;
    let binding = json!({
        "metadata": {"name": account},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": ACCOUNTS_NAMESPACE, "name": account}],
    });
    let binding = apply(&Api::<ClusterRoleBinding>::all(member.clone()), binding, false).await?;
    // An account can delete only one thing of its own before it loses the right to. The rest must go with that one.
    let owned = json!({"name": account, "ownerReferences": [binding.owner_ref(&())]});
    apply(&Api::<ServiceAccount>::namespaced(member.clone(), ACCOUNTS_NAMESPACE), json!({"metadata": owned}), false)
        .await?;
    let mut token = json!({"metadata": owned, "type": "kubernetes.io/service-account-token"});
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": account});
    let secrets = Api::<Secret>::namespaced(member.clone(), ACCOUNTS_NAMESPACE);
    apply(&secrets, token, false).await?;

    let token_of = |secret: Option<&Secret>| String::from_utf8(secret?.data.as_ref()?.get("token")?.0.clone()).ok();
    let issued = await_condition(secrets, account, |secret: Option<&Secret>| token_of(secret).is_some());
    let issued = tokio::time::timeout(Duration::from_secs(30), issued)
        .await
        .ok()
        .and_then(|secret| token_of(secret.ok()?.as_ref()));
    issued.context("the member issued no token for the account. Is its kube-controller-manager running?")
}
