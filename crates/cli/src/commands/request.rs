//! `tranche retry` and `tranche rollback`. Each sets the request annotation, and waits for the operator's answer.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::wait::await_condition,
};
use serde_json::json;
use tranche_api::{ClusterGroupRollout, Request, RequestAction, marks};

use super::status::fetch;
use crate::{
    connection::{Connection, call},
    names,
    output::say,
};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Retry {
    /// The ClusterGroupRollout's name
    #[arg(value_parser = names::resource)]
    name: String,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The ClusterGroupRollout's name
    #[arg(value_parser = names::resource)]
    name: String,
    /// The revision that every cluster goes to; `tranche history` lists them
    #[arg(long, value_name = "N")]
    to: Option<u64>,
}

pub async fn retry(Retry { name }: Retry, connection: &Connection) -> Result<ExitCode> {
    ask(connection, &name, RequestAction::Retry, None).await
}

pub async fn rollback(Rollback { name, to }: Rollback, connection: &Connection) -> Result<ExitCode> {
    ask(connection, &name, RequestAction::Rollback, to).await
}

async fn ask(connection: &Connection, name: &str, action: RequestAction, to: Option<u64>) -> Result<ExitCode> {
    let hub = connection.client().await?;
    let revision = fetch::rollout(&hub, name).await?.status.and_then(|status| status.revision);
    let revision =
        revision.with_context(|| format!("the rollout {name} has no revision yet. See: tranche status {name}"))?;
    let (id, namespace) = (Timestamp::now().to_string(), hub.default_namespace().to_owned());
    let request = serde_json::to_string(&Request { id: id.clone(), action, revision, to })?;
    let patch = json!({"metadata": {"annotations": {marks::REQUEST: request}}});
    let rollouts = Api::<ClusterGroupRollout>::default_namespaced(hub);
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
    match answered.and_then(|rollout| rollout.status?.last_request_result) {
        Some(result) if result.accepted => {
            say(format_args!("{} To follow it: tranche status {name} -n {namespace} --watch", result.message))?
        }
        Some(result) => bail!("{}", result.message.trim_start_matches("Refused: ")),
        None => bail!("the rollout {name} has been deleted"),
    }
    Ok(ExitCode::SUCCESS)
}
