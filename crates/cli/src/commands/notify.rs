//! `tranche notify`, and what `describe` says of a notifier.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::wait::await_condition,
};
use serde_json::json;
use tranche_api::{FleetNotifier, LastSent, count, marks, some_names};

use crate::{
    connection::{Connection, call},
    names::Kind,
    output::{Format, print, say, titled_table},
};

/// A pager gets two requests, and each has 10 s.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct NotifyArguments {
    /// The notifier, as NAME, notifier/NAME or notifier NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// Send a trial message. PagerDuty gets an incident that is resolved at once, and a Git host is only asked for the repository
    #[arg(long, required = true)]
    test: bool,
}

pub async fn run(
    NotifyArguments { name, .. }: NotifyArguments,
    connection: &Connection,
    format: Option<Format>,
) -> Result<ExitCode> {
    let (name, hub, id) = (Kind::Notifier.name(&name)?, connection.client().await?, Timestamp::now().to_string());
    let notifiers = Api::<FleetNotifier>::default_namespaced(hub.clone());
    let missing = || format!("there is no FleetNotifier {name} in the namespace {}", hub.default_namespace());
    call("read the notifier", notifiers.get_opt(&name)).await?.with_context(missing)?;
    let patch = Patch::Merge(json!({"metadata": {"annotations": {marks::TEST: id}}}));
    call("annotate the notifier", notifiers.patch(&name, &PatchParams::default(), &patch)).await?;

    let answer = |notifier: &FleetNotifier| notifier.status.as_ref()?.last_test.clone().filter(|test| test.id == id);
    let answered = await_condition(notifiers, &name, |found: Option<&_>| found.is_none_or(|it| answer(it).is_some()));
    let Ok(Ok(answered)) = tokio::time::timeout(PATIENCE, answered).await else {
        bail!("the operator has not answered yet. Is it running? It will send the message when it can");
    };
    let test = answered.as_ref().and_then(answer).with_context(missing)?;
    match format {
        Some(format) => print(&json!(test), format)?,
        None if test.delivered => say(format_args!("Sent. {}.", test.message))?,
        None => bail!("not sent. {}", test.message),
    }
    Ok(if test.delivered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn describe(notifier: &FleetNotifier) -> Vec<String> {
    let (spec, status) = (&notifier.spec, notifier.status.clone().unwrap_or_default());
    let rollouts = spec
        .rollout_selector
        .as_ref()
        .map_or("every rollout".into(), |it| format!("the rollouts that match {}", it.to_query()));
    let events: Vec<_> = spec.events.iter().filter(|event| spec.wants(**event)).map(ToString::to_string).collect();
    let mut lines = vec![format!("It tells {} of {rollouts}: {}.", spec.type_, events.join(", "))];
    lines.extend(
        status
            .last_sent
            .map(|LastSent { event, rollout, time, .. }| format!("Last sent: {event} of {rollout}, at {}.", time.0)),
    );
    lines.extend((!status.incidents.is_empty()).then(|| format!("Open incidents: {}.", some_names(&status.incidents))));
    lines.extend((status.dropped > 0).then(|| format!("Given up on: {}.", count(status.dropped as usize, "message"))));
    if status.pending > 0 {
        lines.push(format!("\nWaiting: {}, oldest first.", count(status.pending as usize, "message")));
        let rows = status.queue.iter().take(MAX_LISTED);
        let rows =
            rows.map(|it| vec![tranche_api::seconds(it.time).0.to_string(), it.rollout.clone(), it.event.to_string()]);
        lines.extend(titled_table(&["SINCE", "ROLLOUT", "EVENT"], rows));
    }
    lines
}
