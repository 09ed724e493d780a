//! `tranche pause` and `tranche resume`.

use std::process::ExitCode;

use anyhow::Result;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tranche_api::ClusterGroupRollout;

use super::status::fetch;
use crate::{
    connection::{Connection, call},
    names::Kind,
    output::say,
};

#[derive(clap::Args)]
pub struct PauseArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
}

pub async fn run(PauseArguments { name }: PauseArguments, suspend: bool, connection: &Connection) -> Result<ExitCode> {
    let name = Kind::Rollout.name(&name)?;
    let hub = connection.client().await?;
    let was = fetch::rollout(&hub, &name).await?.spec.suspend;
    let (rollouts, patch) =
        (Api::<ClusterGroupRollout>::default_namespaced(hub), json!({"spec": {"suspend": suspend}}));
    call("edit the rollout", rollouts.patch(&name, &PatchParams::default(), &Patch::Merge(patch))).await?;
    say(match (was, suspend) {
        (false, true) => {
            format!("The rollout {name} is paused: no further cluster starts, and those under way finish.")
        }
        (true, true) => format!("The rollout {name} was paused already."),
        (true, false) => format!("The rollout {name} is no longer paused."),
        (false, false) => format!("The rollout {name} was not paused. To see what it waits for: tranche status {name}"),
    })?;
    Ok(ExitCode::SUCCESS)
}
