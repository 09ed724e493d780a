//! `tranche sandbox`.

use std::process::ExitCode;

use super::local_fleet::LocalFleet;
use crate::{endpoints::EndpointArguments, signals};

#[derive(clap::Args)]
pub struct SandboxArguments {
    /// How many members to start. Each takes about 400 MiB
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=50))]
    members: u16,
    #[command(flatten)]
    endpoints: Box<EndpointArguments>,
}

pub async fn run(arguments: SandboxArguments) -> anyhow::Result<ExitCode> {
    let installation = arguments.endpoints.installation()?;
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
