//! `tranche operator`.

use std::{net::ToSocketAddrs, process::ExitCode, time::Duration};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tranche_delivery::TokenEndpoint;
use tranche_operator::{AgentService, ClusterSet, ClusterSource, FleetIdentity, LeaseName};
use tranche_source::AllowedSources;

use crate::{
    artifacts,
    connection::Connection,
    endpoints::{EndpointArguments, address_prefix},
    logging::LogArguments,
    signals, times,
};

#[derive(clap::Args)]
pub struct OperatorArguments {
    /// Where to serve /metrics, /healthz and /readyz. In a Pod, give 0.0.0.0:8080
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    metrics_addr: std::net::SocketAddr,
    /// Let members' kubeconfigs run this program, with any arguments: aws, gke-gcloud-auth-plugin or kubelogin, say.
    /// May be repeated
    #[arg(long, value_name = "PROGRAM")]
    allow_exec: Vec<String>,
    /// Look after this fleet only. May be repeated [default: all namespaces]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',')]
    watch_namespace: Vec<String>,
    /// Act only while holding this Lease, and stand by until then. Replicas of one operator share one
    #[arg(long, value_name = "NAMESPACE/NAME")]
    lease: Option<LeaseName>,
    /// Make FleetClusters from Argo CD's cluster Secrets (argocd:NAMESPACE) or Cluster API's Clusters
    /// (cluster-api:NAMESPACE), in that namespace or in FLEET; or from the ManagedClusters of a ManagedClusterSet
    /// (open-cluster-management:SET=FLEET). May be repeated
    #[arg(long, value_name = "KIND:NAMESPACE[=FLEET]")]
    clusters_from: Vec<ClusterSource>,
    /// Let this fleet deliver to the ManagedClusters of this Open Cluster Management set; `global` has them all. May be
    /// repeated
    #[arg(long, value_name = "SET=FLEET")]
    allow_cluster_set: Vec<ClusterSet>,
    /// Fetch charts and artifacts only from addresses that begin so, such as oci://registry.example.com/charts. Plain HTTP needs
    /// such a prefix. May be repeated [default: any https:// or oci:// address]
    #[arg(long, value_name = "PREFIX", value_parser = address_prefix)]
    allow_source: Vec<String>,
    /// How long one run of helm or kustomize may take
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = times::duration)]
    render_timeout: Duration,
    /// How long a RolloutRecord is kept after its run has ended. A rollout keeps at most 500
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = times::duration)]
    keep_records: Duration,
    /// Where to accept agents while leading. In a Pod, give 0.0.0.0:8443
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "agent_url")]
    agent_addr: Option<std::net::SocketAddr>,
    /// The address that agents dial, such as https://hub.example.com:8443. Nothing on the way may terminate TLS
    #[arg(long, value_name = "URL", value_parser = agent_url, requires = "agent_addr")]
    agent_url: Option<http::Uri>,
    /// The image that `tranche join --agent` gives agents
    #[arg(long, value_name = "IMAGE", requires = "agent_addr")]
    agent_image: Option<String>,
    /// How long an agent's certificate is good for. It is renewed after a quarter of this
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = times::duration)]
    agent_certificate_lifetime: Duration,
    /// Ask this token service in place of a cloud's public one. The provider is aws, gcp, gcp-iam or azure. May be repeated
    #[arg(long, value_name = "PROVIDER=URL")]
    token_endpoint: Vec<TokenEndpoint>,
    /// Give the EKS, GKE and AKS clusters that --clusters-from brings into this fleet an identity, with this ServiceAccount. The
    /// fields are those that `tranche join --identity` takes. May be repeated
    #[arg(long, value_name = "FLEET=ACCOUNT[,FIELD=VALUE]")]
    clusters_identity: Vec<FleetIdentity>,
    #[command(flatten)]
    log: LogArguments,
    #[command(flatten)]
    endpoints: EndpointArguments,
}

fn address(text: &str) -> Result<std::net::SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8080".into())
}

fn agent_url(text: &str) -> Result<http::Uri, &'static str> {
    let is_plain =
        |url: &http::Uri| url.scheme_str() == Some("https") && url.path_and_query().is_none_or(|it| it == "/");
    text.parse().ok().filter(is_plain).ok_or("give https://HOST:PORT, with no path")
}

/// Each member takes a socket, and a process often starts with leave to open only 1,024 files.
fn allow_every_file() {
    let most = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }) {
        tracing::debug!("the limit on open files stays as it is: {error}");
    }
}

pub async fn run(arguments: OperatorArguments, connection: &Connection) -> anyhow::Result<ExitCode> {
    let stop = signals::stop()?;
    let OperatorArguments { metrics_addr, allow_exec, watch_namespace: namespaces, .. } = arguments;
    arguments.log.start();
    allow_every_file();
    let options = tranche_operator::Options { metrics_addr, allow_exec, namespaces, prometheus: Vec::new() };
    let mut installation = arguments.endpoints.installation()?;
    (installation.lease, installation.sources) = (arguments.lease, arguments.clusters_from);
    installation.keep_records = Some(arguments.keep_records);
    installation.agents = arguments.agent_addr.zip(arguments.agent_url).map(|(addr, url)| {
        let mut service = AgentService::new(addr, url);
        (service.image, service.certificate_lifetime) = (arguments.agent_image, arguments.agent_certificate_lifetime);
        service
    });
    (installation.token_endpoints, installation.identities) = (arguments.token_endpoint, arguments.clusters_identity);
    installation.cluster_sets = arguments.allow_cluster_set;
    installation.fetcher.allowed = AllowedSources::new(&arguments.allow_source).map_err(anyhow::Error::msg)?;
    installation.fetcher.programs = artifacts::programs();
    installation.fetcher.programs.timeout = arguments.render_timeout;
    tranche_operator::run_in(installation, connection.config().await?, options, stop).await?;
    Ok(ExitCode::SUCCESS)
}
