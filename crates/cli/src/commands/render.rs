//! `tranche render`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::{
    artifacts::LocalCharts,
    files::Files,
    fleet::Fleet,
    offline::OfflineRender,
    output::{Format, print, remark},
};

#[derive(clap::Args)]
pub struct RenderArguments {
    #[command(flatten)]
    files: Files,
    /// The FleetCluster to render for
    #[arg(long, value_name = "NAME")]
    cluster: String,
    #[command(flatten)]
    charts: LocalCharts,
}

pub async fn run(arguments: RenderArguments, format: Option<Format>) -> Result<ExitCode> {
    let fleet = Fleet::of_files(arguments.files.read()?)?;
    let OfflineRender { content, objects, warnings } =
        OfflineRender::new(fleet, &arguments.cluster, &arguments.charts).await?;
    warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
    let items: Vec<_> = objects.iter().map(|object| content.shown_manifest(object)).collect();
    print(&json!({"apiVersion": "v1", "kind": "List", "items": items}), format.unwrap_or(Format::Yaml))?;
    Ok(ExitCode::SUCCESS)
}
