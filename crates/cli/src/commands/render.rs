//! `tranche render`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use kube::ResourceExt;
use serde_json::json;
use tranche_api::{Treatment, some_names};

use crate::{
    files::{self, BadInput},
    fleet::Fleet,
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
}

pub fn run(arguments: RenderArguments, format: Option<Format>) -> Result<ExitCode> {
    let fleet = Fleet::of_files(files::read(&arguments.files)?)?;
    let name = &arguments.cluster;
    let cluster = fleet.clusters.get(name).ok_or_else(|| match fleet.clusters.is_empty() {
        true => BadInput(format!(
            "the files have no FleetCluster. Add it with: kubectl get fcl {name} -o yaml | tranche render -f - ..."
        )),
        false => BadInput(format!("the files have no FleetCluster {name}, only {}", some_names(fleet.clusters.keys()))),
    })?;
    if fleet.policies.is_empty() {
        return Err(BadInput("the files have no FleetPolicy".into()).into());
    }
    let (content, _) =
        fleet.content(&fleet.policies.iter().collect::<Vec<_>>()).map_err(|error| BadInput(error.to_string()))?;
    let variables = fleet.variables(&content);
    let rendered = content.render(variables.current(cluster));
    if let Some(failure) = rendered.holding.trouble {
        bail!("{}: {}", failure.reason, failure.message);
    }
    content.notes(variables.current(cluster)).iter().for_each(|note| remark(format_args!("warning: {note}")));
    for policy in &fleet.policies {
        content
            .left_out(&policy.name_any())
            .iter()
            .for_each(|hook| remark(format_args!("warning: the Helm hook {hook} is left out")));
    }

    let objects =
        rendered.policies.iter().flat_map(|policy| &policy.objects).filter(|(_, it)| it.treatment != Treatment::Absent);
    let items: Vec<_> = objects.map(|(_, object)| content.shown_manifest(object)).collect();
    print(&json!({"apiVersion": "v1", "kind": "List", "items": items}), format.unwrap_or(Format::Yaml))?;
    Ok(ExitCode::SUCCESS)
}
