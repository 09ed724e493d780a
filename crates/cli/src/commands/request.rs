//! `tranche retry` and `supersede`, and what they share with `rollback`: setting the request annotation, and waiting for the answer.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::wait::await_condition,
};
use serde_json::json;
use tranche_api::{ClusterGroupRollout, Request, RequestAction, marks};

use super::status::fetch;
use crate::{
    connection::{Connection, call, own_name},
    names::Kind,
    output::say,
};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct RequestArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
}

pub async fn run(
    RequestArguments { name }: RequestArguments,
    action: RequestAction,
    connection: &Connection,
) -> Result<ExitCode> {
    let name = Kind::Rollout.name(&name)?;
    let hub = connection.client().await?;
    let request = about(&fetch::rollout(&hub, &name).await?, action)?;
    say(format_args!("{} {}", send(&hub, &name, &request).await?, how_to_follow(&hub, &name)))?;
    Ok(ExitCode::SUCCESS)
}

pub fn how_to_follow(hub: &Client, name: &str) -> String {
    format!("To follow it: tranche status {name} -n {} --watch", hub.default_namespace())
}

/// A request about the revision that the rollout is at.
pub fn about(rollout: &ClusterGroupRollout, action: RequestAction) -> Result<Request> {
    let (name, revision) = (rollout.name_any(), rollout.status.as_ref().and_then(|status| status.revision));
    let revision =
        revision.with_context(|| format!("the rollout {name} has no revision yet. See: tranche status {name}"))?;
    Ok(Request { id: Timestamp::now().to_string(), action, revision, to: None, force: false })
}

/// Returns the operator's answer if it accepts, and fails with it if not.
pub async fn send(hub: &Client, name: &str, request: &Request) -> Result<String> {
    let (id, action, request) = (request.id.clone(), request.action, serde_json::to_string(request)?);
    let signature = own_name(hub).await.map(|name| format!("{id} {name}"));
    let patch = json!({"metadata": {"annotations": {marks::REQUEST: request, marks::REQUESTED_BY: signature}}});
    let rollouts = Api::<ClusterGroupRollout>::default_namespaced(hub.clone());
    call("annotate the rollout", rollouts.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await?;

    let is_answered = |found: Option<&ClusterGroupRollout>| {
        found
            .is_none_or(|it| it.status.as_ref().is_some_and(|status| status.last_handled_request.as_ref() == Some(&id)))
    };
    let Ok(Ok(answered)) = tokio::time::timeout(PATIENCE, await_condition(rollouts, name, is_answered)).await else {
        bail!(
            "the operator has not answered yet. Is it running? The request stands, and it will act on it when it can"
        );
    };
    let answered = answered.with_context(|| format!("the rollout {name} has been deleted"))?;
    match answered.status.and_then(|status| status.last_request_result) {
        Some(result) if result.accepted => Ok(result.message),
        Some(result) => bail!("{}", result.message.trim_start_matches("Refused: ")),
        None if action == RequestAction::Supersede => Ok("The queued change has started.".into()),
        None => bail!("the rollout has gone on to another revision meanwhile. See: tranche status {name}"),
    }
}
