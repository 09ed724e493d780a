//! `tranche history`.

use std::process::ExitCode;

use anyhow::Result;
use tranche_api::RolloutStatus;

use super::status::fetch;
use crate::{
    connection::Connection,
    names,
    output::{Format, print, say, titled_table},
};

#[derive(clap::Args)]
pub struct HistoryArguments {
    /// The ClusterGroupRollout's name
    #[arg(value_parser = names::resource)]
    name: String,
}

pub async fn run(arguments: HistoryArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let status = fetch::rollout(&connection.client().await?, &arguments.name).await?.status.unwrap_or_default();
    match format {
        Some(format) => print(&status.history, format)?,
        None if status.history.is_empty() => say("The rollout has made no revision yet.")?,
        None => say(lines(&status).join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn lines(status: &RolloutStatus) -> Vec<String> {
    let rows = status.history.iter().map(|entry| {
        let stable = if status.stable_revision == Some(entry.revision) { " (stable)" } else { "" };
        vec![
            format!("{}{stable}", entry.revision),
            entry.phase.clone(),
            entry.started_at.0.to_string(),
            entry.completed_at.as_ref().map_or("-".into(), |time| time.0.to_string()),
            entry.source.clone().unwrap_or("-".into()),
            entry.cause.clone(),
        ]
    });
    titled_table(&["REVISION", "PHASE", "STARTED", "COMPLETED", "SOURCE", "CAUSE"], rows)
}
