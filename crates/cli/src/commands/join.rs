//! `tranche join`.

mod verify;

use std::{fmt::Debug, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    core::v1::{Namespace, Secret, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams},
    config::Cluster,
    runtime::wait::await_condition,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_api::{FleetCluster, Labels, marks};

use crate::{
    connection::{self, Connection, call},
    files::BadInput,
    names::{self, Kind},
    output::{Format, print, remark, say},
};

/// Where a member keeps the accounts of the fleets that it has joined.
pub const ACCOUNTS_NAMESPACE: &str = "tranche-system";
pub const KUBECONFIG_KEY: &str = "kubeconfig";
/// Annotation on the Secret: the account's ClusterRole, in case its binding is lost.
const ROLE: &str = "tranche.dev/cluster-role";
const MANAGER: &str = "tranche-join";

#[derive(clap::Args, Default)]
pub struct JoinArguments {
    /// The FleetCluster, as NAME, cluster/NAME or cluster NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    pub name: Vec<String>,
    /// A kubeconfig with an administrator's rights on the member. It is used now, and not stored
    #[arg(long, value_name = "FILE")]
    pub member_kubeconfig: PathBuf,
    /// The context to use in that kubeconfig
    #[arg(long, value_name = "NAME")]
    pub member_context: Option<String>,
    /// The member's address as the operator sees it [default: the kubeconfig's]
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// The member's ClusterRole that the account is bound to [default: the one that it has, or cluster-admin]
    #[arg(long, value_name = "NAME")]
    pub cluster_role: Option<String>,
    /// A label for the FleetCluster. May be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::label)]
    pub labels: Vec<(String, String)>,
    /// A value for $(cluster.variables.KEY). May be repeated
    #[arg(long = "variable", value_name = "KEY=VALUE", value_parser = names::label)]
    pub variables: Vec<(String, String)>,
    /// A Secret on the hub whose keys are secret variables. May be repeated
    #[arg(long, value_name = "SECRET")]
    pub variables_from: Vec<String>,
}

pub async fn run(arguments: JoinArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let hub = connection.client().await?;
    let (mut cluster, role) = join(arguments, &hub).await?;
    cluster.metadata.managed_fields = None;
    let (name, fleet) = (cluster.name(), hub.default_namespace());
    match format {
        Some(format) => print(&cluster, format)?,
        None => say(format_args!(
            "{name} has joined the fleet {fleet}, as the ServiceAccount {ACCOUNTS_NAMESPACE}/{} with {role}.",
            account(fleet, name)
        ))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The name of the ServiceAccount, its token and its binding on the member.
pub fn account(fleet: &str, cluster: &str) -> String {
    format!("tranche.{fleet}.{cluster}")
}

/// Whether `join` made this Secret for this cluster.
pub fn is_ours(secret: &Secret, cluster: &str) -> bool {
    secret.labels().get(marks::CLUSTER).is_some_and(|label| label == cluster)
}

/// Joins a member to the fleet in the client's namespace. Doing it again changes only what differs. Returns
/// the FleetCluster, and its account's ClusterRole.
pub async fn join(arguments: JoinArguments, hub: &Client) -> Result<(FleetCluster, String)> {
    let name = &Kind::Cluster.name(&arguments.name)?;
    let member = Connection::to(&arguments.member_kubeconfig, arguments.member_context.clone()).client().await?;
    let address = address(&arguments)?;
    let (clusters, secrets): (Api<FleetCluster>, Api<Secret>) =
        (Api::default_namespaced(hub.clone()), Api::default_namespaced(hub.clone()));
    let secret_name = format!("{name}-kubeconfig");

    // All that the hub could refuse is asked first, so that a failure leaves no account behind on the member.
    let same_name = ListParams::default().fields(&format!("metadata.name={name}"));
    let joined = call("read the hub's FleetClusters", clusters.list(&same_name)).await?.items.pop();
    let stored = call("read the hub's Secrets", secrets.get_opt(&secret_name)).await?;
    if stored.as_ref().is_some_and(|secret| !is_ours(secret, name)) {
        bail!("the hub has a Secret {secret_name} that `tranche join` did not make. Choose another name");
    }
    if joined.as_ref().is_some_and(|cluster| cluster.spec.kubeconfig_secret_ref.name != secret_name) {
        bail!("the hub has a FleetCluster {name} that `tranche join` did not make. Choose another name");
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
    // Labels that are not given again stay: losing one could deselect the cluster.
    let labels: Labels =
        joined.iter().flat_map(|cluster| cluster.labels().clone()).chain(arguments.labels.clone()).collect();
    let mut spec = variables(&arguments, joined.as_ref());
    spec["kubeconfigSecretRef"] = json!({"name": secret_name});
    let cluster = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
    for source in &arguments.variables_from {
        if crate::hub::secret(hub, source.clone()).await?.is_none() {
            remark(format_args!(
                "warning: the hub has no Secret {source} yet. A rollout that needs its variables fails on {name}"
            ));
        }
    }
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

/// The member's entry in its kubeconfig, with no file path in it.
fn address(arguments: &JoinArguments) -> Result<Cluster> {
    let kubeconfig = connection::read(&arguments.member_kubeconfig)?;
    let context = arguments.member_context.as_ref().or(kubeconfig.current_context.as_ref());
    let context =
        kubeconfig.contexts.iter().find(|named| Some(&named.name) == context).and_then(|named| named.context.as_ref());
    let cluster = kubeconfig.clusters.iter().find(|named| Some(&named.name) == context.map(|context| &context.cluster));
    let mut cluster =
        cluster.and_then(|named| named.cluster.clone()).context("the member's kubeconfig has no cluster")?;
    if let Some(path) = cluster.certificate_authority.take().filter(|_| cluster.certificate_authority_data.is_none()) {
        let authority = std::fs::read(&path).map_err(|error| BadInput(format!("{path}: {error}")))?;
        cluster.certificate_authority_data = Some(BASE64_STANDARD.encode(authority));
    }
    Ok(Cluster { server: arguments.server.clone().or(cluster.server), extensions: None, ..cluster })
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

async fn apply<K>(api: &Api<K>, mut object: Value, dry_run: bool) -> Result<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let params = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
    call(&format!("apply {} {name}", K::kind(&())), api.patch(name, &params, &Patch::Apply(&object))).await
}
