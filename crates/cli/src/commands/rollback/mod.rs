//! `tranche rollback`.

mod preview;

use std::{io::IsTerminal, pin::pin, process::ExitCode};

use anyhow::{Result, bail};
use futures::StreamExt;
use kube::{
    Api, Client,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use tranche_api::{ClusterGroupRollout, Condition, ConditionStatus, ConditionType, Request, RequestAction};

use super::{request, status::fetch};
use crate::{
    connection::Connection,
    names::Kind,
    output::{agrees, remark, say},
};

#[derive(clap::Args)]
pub struct RollbackArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// The revision that every cluster goes to. It must have succeeded; `tranche history` lists them
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Let --to name a revision that has not succeeded. It then goes out as a new run, with canaries and approvals
    #[arg(long, requires = "to")]
    force: bool,
    /// Only print what would go back
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Do not ask before an object is deleted, or a secret value goes back
    #[arg(short, long)]
    yes: bool,
    /// Exit 0 once every cluster has gone back, and 1 if one cannot
    #[arg(long)]
    wait: bool,
}

pub async fn run(arguments: RollbackArguments, connection: &Connection) -> Result<ExitCode> {
    let RollbackArguments { name, to, force, dry_run, yes, wait } = arguments;
    let name = Kind::Rollout.name(&name)?;
    let hub = connection.client().await?;
    let rollout = fetch::rollout(&hub, &name).await?;
    let request = Request { to, force, ..request::about(&rollout, RequestAction::Rollback)? };
    let is_risky = match preview::read(&hub, &rollout, &request).await {
        Ok(Ok(preview)) => say(preview.lines.join("\n")).map(|()| preview.is_risky)?,
        Ok(Err(refusal)) if dry_run => bail!("{refusal}"),
        // The operator has the last word, and its refusal is on record.
        Ok(Err(_)) => false,
        Err(error) if dry_run => return Err(error),
        // Someone who may roll back need not be allowed to read the Secrets that hold the revisions.
        Err(error) => {
            remark(format_args!("warning: what goes back is not known: {error:#}"));
            true
        }
    };
    if dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if is_risky && !yes && std::io::stdin().is_terminal() && !agrees("Roll back?")? {
        bail!("nothing was rolled back");
    }
    let answer = request::send(&hub, &name, &request).await?;
    if !wait {
        say(format_args!("{answer} {}", request::how_to_follow(&hub, &name)))?;
        return Ok(ExitCode::SUCCESS);
    }
    say(answer)?;
    let outcome = outcome(&hub, &name).await?;
    say(&outcome.message)?;
    Ok(if outcome.status == ConditionStatus::True { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The condition `RollbackComplete`, once it is true or false.
async fn outcome(hub: &Client, name: &str) -> Result<Condition> {
    let mut changes =
        pin!(watch_object(Api::<ClusterGroupRollout>::default_namespaced(hub.clone()), name).default_backoff());
    let mut awaited = None;
    loop {
        let status = match changes.next().await {
            Some(Ok(Some(rollout))) => rollout.status.unwrap_or_default(),
            Some(Ok(None)) | None => bail!("the rollout {name} has been deleted"),
            Some(Err(error)) => {
                remark(format_args!(
                    "warning: lost the hub, and trying again: {}",
                    tranche_delivery::root_cause(&error)
                ));
                continue;
            }
        };
        if std::mem::replace(&mut awaited, status.awaited_approval.clone()) != status.awaited_approval {
            status.ready().filter(|_| awaited.is_some()).inspect(|ready| remark(&ready.message));
        }
        match Condition::find(&status.conditions, ConditionType::RollbackComplete) {
            _ if status.run.as_ref().is_some_and(|run| run.forced.is_some()) => {}
            Some(condition) if condition.status == ConditionStatus::Unknown => {}
            Some(condition) => return Ok(condition.clone()),
            None => bail!("a new revision or a retry has ended the rollback. See: tranche status {name}"),
        }
    }
}
