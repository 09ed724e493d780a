//! `tranche render`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use serde_json::json;

use crate::{
    artifacts::LocalCharts,
    files,
    fleet::Fleet,
    offline::OfflineRender,
    output::{Format, print, remark},
};

#[derive(clap::Args)]
pub struct RenderArguments {
    /// Files or folders with the FleetCluster, the policies, the overrides and what they refer to; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The FleetCluster to render for
    #[arg(long, value_name = "NAME")]
    cluster: String,
    #[command(flatten)]
    charts: LocalCharts,
}

pub async fn run(arguments: RenderArguments, format: Option<Format>) -> Result<ExitCode> {
    let fleet = Fleet::of_files(files::read(&arguments.files)?)?;
    let OfflineRender { content, objects, warnings } =
        OfflineRender::new(fleet, &arguments.cluster, &arguments.charts).await?;
    warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
    let items: Vec<_> = objects.iter().map(|object| content.shown_manifest(object)).collect();
    print(&json!({"apiVersion": "v1", "kind": "List", "items": items}), format.unwrap_or(Format::Yaml))?;
    Ok(ExitCode::SUCCESS)
}
