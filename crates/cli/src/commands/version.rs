//! `tranche version`.

use std::process::ExitCode;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{ResourceExt, api::ListParams};
use serde::Serialize;
use serde_json::json;

use crate::{
    connection::Connection,
    hub::Namespaces,
    output::{Format, print, remark, say},
};

#[derive(clap::Args)]
pub struct VersionArguments {
    /// Do not ask the hub
    #[arg(long)]
    client: bool,
}

#[derive(Serialize)]
struct InstalledOperator {
    deployment: String,
    image: String,
}

pub async fn run(arguments: VersionArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let client = env!("CARGO_PKG_VERSION");
    let found = if arguments.client { Ok(Vec::new()) } else { operators(connection).await };
    let operators =
        found.inspect_err(|error| remark(format_args!("warning: the operator's version is not known: {error:#}")));
    let operators = operators.unwrap_or_default();
    match format {
        Some(format) => print(&json!({"client": client, "operators": operators}), format)?,
        None => {
            say(format_args!("Client: {client}"))?;
            operators.iter().try_for_each(|it| say(format_args!("Operator: {} ({})", it.image, it.deployment)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The Deployments that the chart has made.
async fn operators(connection: &Connection) -> Result<Vec<InstalledOperator>> {
    let (hub, ours) = (connection.client().await?, ListParams::default().labels("app.kubernetes.io/name=tranche"));
    let all: Vec<Deployment> = Namespaces { all_namespaces: true }.list(&hub, ours).await?;
    anyhow::ensure!(!all.is_empty(), "the hub has no Deployment of the chart");
    let operator = |found: Deployment| {
        let deployment = format!("{}/{}", found.namespace()?, found.name_any());
        Some(InstalledOperator { deployment, image: found.spec?.template.spec?.containers.first()?.image.clone()? })
    };
    Ok(all.into_iter().filter_map(operator).collect())
}
