//! `tranche status`.

mod caught_up;
pub mod fetch;
pub mod follow;
mod overview;
pub mod view;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use tranche_api::ConditionStatus;

use crate::{
    connection::Connection,
    files::BadInput,
    hub::Namespaces,
    names::Kind,
    output::{Format, print, say},
    times,
};

#[derive(clap::Args)]
pub struct StatusArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME [default: list them all]
    #[arg(value_name = "NAME", num_args = 1..=2)]
    name: Vec<String>,
    /// List every cluster, and not only the 100 that the status has room for
    #[arg(long)]
    all: bool,
    /// Follow the run. Exits 0 when it succeeds, and 1 when it stops
    #[arg(short, long, requires = "name")]
    watch: bool,
    /// Exit 1 if the run has not ended by then, such as 30m. The run goes on
    #[arg(long, value_name = "DURATION", requires = "watch", value_parser = times::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    namespaces: Namespaces,
}

pub async fn run(
    StatusArguments { name, all, watch, timeout, namespaces }: StatusArguments,
    connection: &Connection,
    format: Option<Format>,
    is_wide: bool,
) -> Result<ExitCode> {
    let (name, hub) = (Kind::Rollout.optional_name(&name)?, connection.client().await?);
    let Some(name) = name else {
        return overview::show(&hub, namespaces, format, is_wide).await.map(|()| ExitCode::SUCCESS);
    };
    if namespaces.all_namespaces {
        return Err(BadInput("-A lists every rollout. For one of them, give its namespace with -n".into()).into());
    }
    let mut rollout = fetch::rollout(&hub, &name).await?;
    if watch {
        let following = follow::until_it_ends(&hub, &name, follow::FollowOptions { all, format, from_revision: 0 });
        let Ok(status) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), following).await else {
            anyhow::bail!("--timeout has passed, and the run has not ended. It goes on. See: tranche status {name}");
        };
        let succeeded = status?.ready().is_some_and(|ready| ready.status == ConditionStatus::True);
        return Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    fetch::complete(&hub, &mut rollout, all).await?;
    match format {
        Some(format) => print(&rollout, format)?,
        None if is_wide => say(view::wide_lines(&rollout).join("\n"))?,
        None => say(view::lines(&rollout).join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}
