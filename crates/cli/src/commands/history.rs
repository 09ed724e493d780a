//! `tranche history`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use kube::{ResourceExt, api::ListParams};
use serde_json::{Value, json};
use tranche_api::{ClusterGroupRollout, RecordAction, RolloutRecord, count, marks, one_line, seconds, some_names};

use super::diff;
use crate::{
    connection::Connection,
    files::BadInput,
    hub::Namespaces,
    names::Kind,
    output::{Format, print, remark, say, titled_table},
    runs, times,
};

/// A screen or two. `--since` and `-o wide` list more.
const MAX_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct HistoryArguments {
    /// Only this rollout, as NAME, rollout/NAME or rollout NAME. It may have been deleted
    #[arg(value_name = "NAME", num_args = 1..=2)]
    name: Vec<String>,
    /// Only what was under way since then: a duration such as 7d, or a date such as 2026-12-24
    #[arg(long, value_name = "WHEN", value_parser = times::since)]
    since: Option<Timestamp>,
    /// Only what had begun before then, in the same form
    #[arg(long, value_name = "WHEN", value_parser = times::since)]
    until: Option<Timestamp>,
    /// Print the objects that this revision holds, with secret values masked
    #[arg(long, value_name = "N", requires = "name", conflicts_with_all = ["since", "until", "all_namespaces"])]
    revision: Option<u64>,
    /// The FleetCluster whose objects --revision prints [default: the first]
    #[arg(long, value_name = "NAME", requires = "revision")]
    cluster: Option<String>,
    #[command(flatten)]
    namespaces: Namespaces,
}

pub async fn run(
    arguments: HistoryArguments,
    connection: &Connection,
    format: Option<Format>,
    is_wide: bool,
) -> Result<ExitCode> {
    let HistoryArguments { name, since, until, revision, cluster, namespaces } = arguments;
    let (name, hub) = (Kind::Rollout.optional_name(&name)?, connection.client().await?);
    if let Some(revision) = revision {
        let name = name.ok_or_else(|| BadInput("--revision needs a rollout".into()))?;
        return diff::print_revision(&hub, &name, revision, cluster, format).await.map(|()| ExitCode::SUCCESS);
    }
    let all = ListParams::default();
    let (named, own) = match &name {
        Some(name) => {
            (all.clone().fields(&format!("metadata.name={name}")), all.labels(&format!("{}={name}", marks::ROLLOUT)))
        }
        None => (all.clone(), all),
    };
    let rollouts: Vec<ClusterGroupRollout> = namespaces.list(&hub, named).await?;
    // A role or CRDs from before there were records must not cost the revisions too.
    let records = namespaces.list(&hub, own).await.inspect_err(|error| remark(format_args!("warning: {error}")));
    let mut runs = runs::all(records.unwrap_or_default(), rollouts.iter());
    if let Some(name) = name.as_ref().filter(|_| rollouts.is_empty() && runs.is_empty()) {
        anyhow::bail!("there is no rollout {name} {}, and no record of one", namespaces.place(&hub));
    }
    runs.retain(|run| since <= Some(last_active(run)) && until.is_none_or(|until| run.spec.started_at.0 < until));

    match format {
        Some(format) if name.is_some() && !namespaces.all_namespaces => {
            print(&by_revision(rollouts.first(), &runs), format)?
        }
        Some(format) => print(&runs, format)?,
        None if runs.is_empty() && until.is_some() => say("Nothing was rolled out in that time.")?,
        None if runs.is_empty() && since.is_some() => say("Nothing has been rolled out since then.")?,
        None if runs.is_empty() && name.is_some() => say("The rollout has made no revision yet.")?,
        None if runs.is_empty() => say(format_args!("Nothing has been rolled out {}.", namespaces.place(&hub)))?,
        None => {
            let most = if is_wide || since.is_some() { usize::MAX } else { MAX_SHOWN };
            let left_out = runs.drain(runs.len().min(most)..).count();
            say(lines(&runs, &rollouts, namespaces, is_wide).join("\n"))?;
            (left_out > 0)
                .then(|| say(format_args!("and {} (--since lists them)", count(left_out, "older run"))))
                .transpose()?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A revision that has no record may have no end either, and is then taken to have ended as it began.
fn last_active(run: &RolloutRecord) -> Timestamp {
    let end = run.status.as_ref().and_then(|status| status.completed_at.as_ref()).map(|time| time.0);
    end.unwrap_or(if run.metadata.name.is_some() { Timestamp::MAX } else { run.spec.started_at.0 })
}

/// Whether a run is of a deleted rollout that had this one's name. A restore makes a rollout anew, with its history.
fn is_of_predecessor(run: &RolloutRecord, rollout: Option<&ClusterGroupRollout>) -> bool {
    let history = rollout.iter().flat_map(|rollout| &rollout.status).flat_map(|status| &status.history);
    history.filter(|entry| entry.revision == run.spec.revision).any(|entry| run.spec.started_at.0 < entry.started_at.0)
}

/// The entries of the rollout's `status.history`, and then the revisions that only records know. Each has its `records`.
fn by_revision(rollout: Option<&ClusterGroupRollout>, runs: &[RolloutRecord]) -> Vec<Value> {
    let known = rollout.and_then(|rollout| rollout.status.as_ref()).map_or(&[][..], |status| &status.history);
    let entry = |runs: &[RolloutRecord]| {
        let (first, last) = (runs.last()?, runs.first()?.status.as_ref()?);
        let started_at = seconds(first.spec.started_at.0);
        let of_status = known.iter().find(|it| it.revision == first.spec.revision && it.started_at <= started_at);
        let mut entry = of_status.map_or_else(
            || json!({"revision": first.spec.revision, "phase": last.outcome, "cause": first.spec.cause, "startedAt": started_at}),
            |entry| json!(entry),
        );
        entry["records"] = json!(Vec::from_iter(runs.iter().filter(|run| run.metadata.name.is_some())));
        Some(entry)
    };
    runs.chunk_by(|a, b| {
        a.spec.revision == b.spec.revision && is_of_predecessor(a, rollout) == is_of_predecessor(b, rollout)
    })
    .filter_map(entry)
    .collect()
}

fn lines(
    runs: &[RolloutRecord],
    rollouts: &[ClusterGroupRollout],
    namespaces: Namespaces,
    is_wide: bool,
) -> Vec<String> {
    let row = |run: &RolloutRecord| {
        let (spec, [worked, waited]) = (&run.spec, runs::times(run).unwrap_or(["-".into(), "-".into()]));
        let rollout = rollouts.iter().find(|it| it.namespace() == run.namespace() && it.name_any() == spec.rollout);
        let is_stable = spec.action == RecordAction::Release
            && !is_of_predecessor(run, rollout)
            && rollout.and_then(|it| it.status.as_ref()?.stable_revision) == Some(spec.revision);
        vec![
            seconds(spec.started_at.0).0.to_string(),
            namespaces.name(&run.namespace().unwrap_or_default(), &spec.rollout),
            format!("{}{}", spec.revision, if is_stable { " (stable)" } else { "" }),
            spec.action.to_string(),
            run.status.as_ref().map(|status| status.outcome.clone()).unwrap_or_default(),
            worked,
            waited,
            one_line(&runs::change(run), if is_wide { 1024 } else { 160 }),
        ]
    };
    let titles = ["STARTED", "ROLLOUT", "REVISION", "ACTION", "OUTCOME", "WORKED", "WAITED", "CHANGE"];
    let mut table = titled_table(&titles, runs.iter().map(row)).into_iter();
    let titles = table.next();
    let with_details =
        |(line, run): (String, _)| [line].into_iter().chain(details(run, is_wide).map(|it| format!("    {it}")));
    titles.into_iter().chain(table.zip(runs).flat_map(with_details)).collect()
}

/// The lines under a run's row.
fn details(run: &RolloutRecord, is_wide: bool) -> impl Iterator<Item = String> {
    let mut lines = Vec::from_iter(run.spec.source.as_ref().map(|source| format!("from {source}")));
    lines.extend(runs::people(run));
    if let Some(status) = run.status.as_ref().filter(|_| is_wide) {
        lines.extend((!run.spec.digest.is_empty()).then(|| format!("digest {}: {}", run.spec.digest, run.spec.cause)));
        lines.extend(status.stages.iter().map(|stage| {
            let waited = stage.waited.as_ref().map(|length| format!(", after waiting {length}")).unwrap_or_default();
            format!("stage {}: {}{waited}", stage.name, count(stage.clusters as usize, "cluster"))
        }));
        lines
            .extend(status.failures.iter().map(|it| format!("failed on {}: {}", some_names(&it.clusters), it.message)));
    }
    lines.into_iter().map(|line| one_line(&line, 1024))
}
