//! Reaching a member as the operator would; or, since only the operator holds an agent's tunnel, with the user's own kubeconfig.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client, ResourceExt};
use tranche_api::{Failure, FleetCluster, ServiceAccountRef, marks, names};
use tranche_delivery::{
    ConnectError, Endpoint, Identities, KubeconfigError, Peer, Session, TokenEndpoint, identity_endpoint,
    member_endpoint,
};

use crate::{
    connection::{self, Connection, call},
    files::BadInput,
    hub,
};

pub const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// What the hub's kubeconfigs may do on this machine. Anyone who can write a Secret in the fleet may have written them.
#[derive(clap::Args)]
pub struct MemberAccess {
    /// Let members' kubeconfigs run this program here, as you and with any arguments: aws, gke-gcloud-auth-plugin or
    /// kubelogin, say. May be repeated
    #[arg(long, value_name = "PROGRAM")]
    allow_exec: Vec<String>,
    /// Your own kubeconfig for a member that has an agent, or for the member CLUSTER. The context with the cluster's name is used, or
    /// else the current one. May be repeated
    #[arg(long, value_name = "[CLUSTER=]FILE", value_parser = existing)]
    member_kubeconfig: Vec<String>,
    /// The operator's flag of this name, for members with an identity. May be repeated
    #[arg(long, value_name = "PROVIDER=URL")]
    token_endpoint: Vec<TokenEndpoint>,
    #[arg(skip)]
    identities: OnceLock<Identities>,
}

fn cluster_and_file(text: &str) -> (Option<&str>, PathBuf) {
    match text.split_once('=').filter(|(name, _)| names::is_valid(name)) {
        Some((name, file)) => (Some(name), file.into()),
        None => (None, text.into()),
    }
}

fn existing(text: &str) -> std::io::Result<String> {
    std::fs::metadata(cluster_and_file(text).1).map(|_| text.to_owned())
}

impl MemberAccess {
    /// The flags that give it, each after a space, for a command that is suggested.
    pub fn flags(&self) -> String {
        let programs = self.allow_exec.iter().map(|program| format!(" --allow-exec {program}"));
        let files =
            self.member_kubeconfig.iter().map(|file| format!(" --member-kubeconfig '{}'", file.replace('\'', r"'\''")));
        let services = self.token_endpoint.iter().map(|endpoint| format!(" --token-endpoint {endpoint}"));
        programs.chain(files).chain(services).collect()
    }

    /// Refuses a kubeconfig that is given for a cluster which neither the user's files nor the hub has.
    pub async fn check_names(&self, hub: &Client, is_in_files: impl Fn(&str) -> bool) -> Result<()> {
        let clusters = Api::<FleetCluster>::default_namespaced(hub.clone());
        for name in self.files().filter_map(|(name, _)| name).filter(|name| !is_in_files(name)) {
            let found = call("read the FleetCluster", clusters.get_metadata_opt(name)).await?;
            found.ok_or_else(|| {
                BadInput(format!("--member-kubeconfig names {name}, and there is no such FleetCluster"))
            })?;
        }
        Ok(())
    }

    /// Connects, as `account` if there is one.
    pub async fn connect(
        &self,
        hub: &Client,
        cluster: &FleetCluster,
        account: Option<&ServiceAccountRef>,
    ) -> Result<Arc<Session>> {
        let (spec, fleet) = (&cluster.spec, hub.default_namespace());
        let endpoint = if let Some((_, file)) = self.files().find(|(name, _)| *name == Some(cluster.name())) {
            own_endpoint(&file, cluster.name()).await?
        } else if spec.agent.is_some() {
            self.with_agent(fleet, cluster.name()).await?
        } else if let Some((server, identity)) = spec.server.as_ref().zip(spec.identity.as_ref()) {
            let identities = self.identities.get_or_init(|| Identities::new(hub.clone(), self.token_endpoint.clone()));
            identity_endpoint(identities, fleet, server, identity)?
        } else {
            self.stored_endpoint(hub, cluster).await?
        };
        let session = Session::connect_to(&endpoint, tranche_health::judge, CONNECT_DEADLINE).await.map_err(said)?;
        match account {
            Some(account) => session.acting_as(account).await.map_err(said),
            None => Ok(session.into()),
        }
    }

    /// Each `--member-kubeconfig`, with its cluster if it names one.
    fn files(&self) -> impl Iterator<Item = (Option<&str>, PathBuf)> {
        self.member_kubeconfig.iter().map(|text| cluster_and_file(text))
    }

    /// A kubeconfig that names no cluster is used only for the member whose agent it shows, so nothing is done to another member.
    async fn with_agent(&self, fleet: &str, cluster: &str) -> Result<Endpoint> {
        let mut fault = (!self.member_kubeconfig.is_empty()).then(|| " (none of those given is for it)".to_owned());
        for (_, file) in self.files().filter(|(name, _)| name.is_none()) {
            let tried = async {
                let endpoint = own_endpoint(&file, cluster).await?;
                let found = agent_of(&endpoint.client(String::new()), fleet).await?;
                anyhow::Ok((found.as_deref() == Some(cluster)).then_some(endpoint))
            };
            match tried.await {
                Ok(Some(endpoint)) => return Ok(endpoint),
                Ok(None) => {}
                Err(error) => fault = Some(format!(" ({}: {error:#})", file.display())),
            }
        }
        bail!(
            "it is left out, since only the operator can reach it through its agent. Give a kubeconfig for it with \
             --member-kubeconfig{}",
            fault.unwrap_or_default()
        )
    }

    async fn stored_endpoint(&self, hub: &Client, cluster: &FleetCluster) -> Result<Endpoint> {
        let reference = &cluster.spec.kubeconfig_secret_ref;
        ensure!(!reference.is_absent(), "it has no kubeconfig");
        let secret = hub::secret(hub, reference.name.clone()).await?;
        member_endpoint(reference, secret.as_ref(), &self.allow_exec).map_err(|error| match error {
            ConnectError::ImpossibleName(_) | ConnectError::NoSecret(_) => {
                anyhow!("its kubeconfig's Secret is not found")
            }
            ConnectError::NoKey { .. } => anyhow!("its Secret has no kubeconfig"),
            ConnectError::Refused { error: KubeconfigError::Exec(program), .. } => {
                let program = program.escape_debug();
                anyhow!("its kubeconfig runs the program {program}. To let it do so here, give: --allow-exec {program}")
            }
            ConnectError::Refused { error, .. } => error.into(),
            ConnectError::Unusable { error, .. } => anyhow!("the kubeconfig cannot be used: {error}"),
            error => error.into(),
        })
    }
}

async fn own_endpoint(file: &std::path::Path, cluster: &str) -> Result<Endpoint> {
    let has_context = connection::read(file)?.contexts.iter().any(|context| context.name == cluster);
    let config = Connection::to(file, has_context.then(|| cluster.to_owned())).config().await?;
    Ok(Endpoint::new(Peer::Member, config)?)
}

/// The FleetCluster that this fleet's agent on a member is for.
pub async fn agent_of(member: &Client, fleet: &str) -> Result<Option<String>> {
    let accounts = Api::<ServiceAccount>::namespaced(member.clone(), &names::agent_namespace(fleet));
    let account = call("look for the member's agent", accounts.get_opt(names::AGENT)).await?;
    Ok(account.and_then(|account| account.labels().get(marks::CLUSTER).cloned()))
}

pub fn said(failure: Failure) -> anyhow::Error {
    anyhow!(failure.message)
}
