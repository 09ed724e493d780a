//! `tranche agent`.

use std::process::ExitCode;

use tranche_agent::AgentOptions;

use crate::{connection::Connection, files::BadInput, logging::LogArguments, signals};

#[derive(clap::Args)]
pub struct AgentArguments {
    /// The member's API server [default: the kubeconfig's, or the Pod's]
    #[arg(long, value_name = "URL")]
    server: Option<http::Uri>,
    #[command(flatten)]
    log: LogArguments,
}

fn variable(name: &str) -> String {
    let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
    values.into_iter().flatten().find(|value| !value.is_empty()).unwrap_or_default()
}

pub async fn run(arguments: AgentArguments, connection: &Connection) -> anyhow::Result<ExitCode> {
    let stop = signals::stop()?;
    arguments.log.start();
    let mut config = connection.config().await?;
    config.cluster_url = arguments.server.unwrap_or(config.cluster_url);
    // The proxy is for the way out of the site, and the API server is inside it.
    config.proxy_url = None;
    let mut options = AgentOptions::default();
    (options.proxy, options.no_proxy) = (variable("HTTPS_PROXY"), variable("NO_PROXY"));
    tokio::select! {
        Err(fault) = tranche_agent::run(config, options) => Err(BadInput(fault).into()),
        () = stop => Ok(ExitCode::SUCCESS),
    }
}
