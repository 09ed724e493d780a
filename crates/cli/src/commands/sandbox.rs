//! `tranche sandbox`.

use std::process::ExitCode;

use tranche_operator::Installation;
use tranche_source::AllowedSources;

use super::local_fleet::LocalFleet;
use crate::{endpoints::EndpointArguments, signals};

#[derive(clap::Args)]
pub struct SandboxArguments {
    /// How many members to start. Each takes about 400 MiB
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=50))]
    members: u16,
    /// Let notifiers send only to addresses that begin so. Plain HTTP needs such a prefix, such as http://127.0.0.1:8080. May be
    /// repeated [default: any https:// address]
    #[arg(long, value_name = "PREFIX")]
    allow_notify: Vec<String>,
    #[command(flatten)]
    endpoints: Box<EndpointArguments>,
}

pub async fn run(arguments: SandboxArguments) -> anyhow::Result<ExitCode> {
    let mut installation = Installation::default();
    (installation.prometheus, installation.webhooks) = arguments.endpoints.settings();
    installation.allow_notify = AllowedSources::new(&arguments.allow_notify).map_err(anyhow::Error::msg)?;
    let fleet = LocalFleet::start(arguments.members).await?;
    let stop = signals::stop()?;
    let rehearsal = async {
        fleet.explain(&[
            "kubectl get fleetclusters",
            "kubectl apply -f examples/web.yaml",
            "tranche status web --watch",
        ])?;
        stop.await;
        Ok(ExitCode::SUCCESS)
    };
    fleet.operate(installation, rehearsal).await
}
