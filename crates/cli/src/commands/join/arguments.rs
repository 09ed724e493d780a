//! The arguments of `tranche join`, and what the member's kubeconfig says.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, Cluster};
use tranche_plan::cluster_import::identity::IdentityHints;

use crate::{connection, files::BadInput, names, times};

#[derive(clap::Args, Default)]
pub struct JoinArguments {
    /// The FleetCluster, as NAME, cluster/NAME or cluster NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    pub name: Vec<String>,
    /// A kubeconfig with an administrator's rights on the member. It is used now, and not stored
    #[arg(long, value_name = "FILE", required_unless_present = "agent", conflicts_with = "agent")]
    pub member_kubeconfig: Option<PathBuf>,
    /// The context to use in that kubeconfig
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    pub member_context: Option<String>,
    /// The member's address as the operator, or its agent, sees it [default: the kubeconfig's, or the Pod's]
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
    /// Store no credential: sign in to EKS, GKE or AKS as this ServiceAccount of the fleet. Give what the kubeconfig does not say
    /// as fields: roleARN, workloadIdentityProvider, serviceAccount, tenantID or clientID
    #[arg(long, visible_alias = "service-account", value_name = "ACCOUNT[,FIELD=VALUE]", conflicts_with_all = ["agent", "cluster_role"])]
    pub identity: Option<IdentityHints>,
    /// With --identity: the member trusts the hub's issuer itself
    #[arg(long, requires = "identity")]
    pub oidc: bool,
    /// For a member that the hub cannot dial: print the manifests of an agent, to apply there
    #[arg(long)]
    pub agent: bool,
    /// How long the agent's join token can be used [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = times::duration, requires = "agent")]
    pub valid_for: Option<Duration>,
    /// The agent's image [default: the operator's --agent-image]
    #[arg(long, requires = "agent")]
    pub image: Option<String>,
    /// Run the agent in its node's network, so that it works when the cluster's own network is broken
    #[arg(long, requires = "agent")]
    pub host_network: bool,
    /// The proxy that the agent reaches the hub through
    #[arg(long, value_name = "URL", requires = "agent")]
    pub https_proxy: Option<String>,
}

impl JoinArguments {
    pub fn kubeconfig(&self) -> Result<&Path> {
        self.member_kubeconfig.as_deref().context("give --member-kubeconfig, or --agent")
    }

    /// The member's entry in its kubeconfig, with no file path in it; and the user's.
    pub fn member(&self) -> Result<(Cluster, AuthInfo)> {
        let kubeconfig = connection::read(self.kubeconfig()?)?;
        let context = self.member_context.as_ref().or(kubeconfig.current_context.as_ref());
        let context = kubeconfig
            .contexts
            .iter()
            .find(|named| Some(&named.name) == context)
            .and_then(|named| named.context.as_ref());
        let cluster =
            kubeconfig.clusters.iter().find(|named| Some(&named.name) == context.map(|context| &context.cluster));
        let cluster = cluster.and_then(|named| named.cluster.clone());
        let mut cluster = cluster.context("the member's kubeconfig has no cluster in that context")?;
        if let Some(path) =
            cluster.certificate_authority.take().filter(|_| cluster.certificate_authority_data.is_none())
        {
            let authority = std::fs::read(&path).map_err(|error| BadInput(format!("{path}: {error}")))?;
            cluster.certificate_authority_data = Some(BASE64_STANDARD.encode(authority));
        }
        let user =
            kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.and_then(|it| it.user.as_ref()));
        let user = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
        Ok((Cluster { server: self.server.clone().or(cluster.server), extensions: None, ..cluster }, user))
    }
}
