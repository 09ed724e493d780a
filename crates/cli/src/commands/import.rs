//! `tranche import`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use tranche_api::count;
use tranche_import::{Conversion, convert};

use crate::{
    commands::pack::{pack, print_for},
    connection::Connection,
    files::{BadInput, Files},
    output::{Format, remark},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tranche import -f upgrade.yaml policies/ > fleet.yaml
  tranche import -n shop -f propagation.yaml overrides.yaml web.yaml | tranche plan -n shop -f -
  kubectl get cgu,policies,placementbindings,placements -n ztp -o yaml | tranche import -f -
  tranche import -f helmrelease.yaml helmrepository.yaml

Whatever has no equivalent, or changes its meaning, is listed on standard error.")]
pub struct ImportArguments {
    #[command(flatten)]
    files: Files,
}

pub fn run(arguments: ImportArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let found = arguments.files.read()?.into_iter().map(|found| (found.place, found.value));
    let Conversion { policies, resources, remarks } = convert(found).map_err(|error| BadInput(error.to_string()))?;
    remarks.iter().for_each(remark);
    ensure!(
        !policies.is_empty() || !resources.is_empty(),
        "nothing could be converted. Give a ClusterGroupUpgrade, an ACM Policy, Karmada's policies with their resources, or a HelmRelease with its source"
    );
    let mut objects = Vec::new();
    for policy in policies {
        objects.extend(pack(&policy.name, &policy.objects, policy.spec)?);
    }
    let suspended = resources.iter().filter(|it| it["spec"]["suspend"] == true).count();
    objects.extend(resources);
    let (made, suspended) = (count(objects.len(), "resource"), count(suspended, "suspended rollout"));
    remark(format_args!(
        "Made {made}, with {suspended}. They go in the fleet's namespace, whatever the originals' were."
    ));
    print_for(connection, objects, format)?;
    Ok(ExitCode::SUCCESS)
}
