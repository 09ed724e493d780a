//! `tranche status`.

mod caught_up;
pub mod fetch;
pub mod follow;
pub mod view;

use std::process::ExitCode;

use anyhow::Result;
use tranche_api::ConditionStatus;

use crate::{
    connection::Connection,
    names,
    output::{Format, print, say},
};

#[derive(clap::Args)]
pub struct StatusArguments {
    /// The ClusterGroupRollout's name
    #[arg(value_parser = names::resource)]
    name: String,
    /// List every cluster, and not only the 100 that the status has room for
    #[arg(long)]
    all: bool,
    /// Follow the run. Exits 0 when it succeeds, and 1 when it stops
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(
    StatusArguments { name, all, watch }: StatusArguments,
    connection: &Connection,
    format: Option<Format>,
) -> Result<ExitCode> {
    let hub = connection.client().await?;
    let mut rollout = fetch::rollout(&hub, &name).await?;
    if watch {
        let status =
            follow::until_it_ends(&hub, &name, follow::FollowOptions { all, format, from_revision: 0 }).await?;
        let succeeded = status.ready().is_some_and(|ready| ready.status == ConditionStatus::True);
        return Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    fetch::complete(&hub, &mut rollout, all).await?;
    match format {
        Some(format) => print(&rollout, format)?,
        None => say(view::lines(&rollout).join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}
