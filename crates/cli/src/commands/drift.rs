//! `tranche drift`.

use std::{collections::HashSet, process::ExitCode};

use anyhow::Result;
use console::style;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;
use tranche_api::{DriftChange, DriftEntry, DriftOutcome, FleetCluster, count, some_names};

use super::status::fetch;
use crate::{
    connection::Connection,
    forecast, hub,
    names::Kind,
    output::{Format, print, say, titled_table},
};

const MAX_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct DriftArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// Show this FleetCluster only
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriftRow<'a> {
    cluster: &'a str,
    #[serde(flatten)]
    entry: &'a DriftEntry,
    audit_filter: String,
}

pub async fn run(
    DriftArguments { name, cluster }: DriftArguments,
    connection: &Connection,
    format: Option<Format>,
    is_wide: bool,
) -> Result<ExitCode> {
    let name = Kind::Rollout.name(&name)?;
    let hub = connection.client().await?;
    let (_, mut targets) = tokio::try_join!(fetch::rollout(&hub, &name), forecast::targets(&hub, &name))?;
    if let Some(cluster) = cluster {
        targets.retain(|target| target.spec.cluster == cluster);
        anyhow::ensure!(!targets.is_empty(), "the rollout {name} has had no turn on a cluster {cluster}");
    }
    let statuses = || targets.iter().filter_map(|target| Some((&*target.spec.cluster, target.status.as_ref()?)));
    let entries = statuses().flat_map(|(cluster, status)| status.drift.iter().map(move |entry| (cluster, entry)));
    let mut cases: Vec<_> =
        entries.map(|(cluster, entry)| DriftRow { cluster, entry, audit_filter: audit_filter(entry) }).collect();
    cases.sort_by_key(|case| (!case.entry.is_open(), std::cmp::Reverse(case.entry.time.0)));
    if let Some(format) = format {
        return print(&cases, format).map(|()| ExitCode::SUCCESS);
    }

    let most = if is_wide { usize::MAX } else { MAX_SHOWN };
    let drifted = statuses().filter(|(_, status)| status.drifted).count();
    let mut lines = vec![match drifted {
        0 => format!("No object is drifted now, on {}.", count(targets.len(), "cluster")),
        _ => format!("Drifted now: {drifted} of {}.", count(targets.len(), "cluster")),
    }];
    let unseen = some_names(statuses().filter(|(_, status)| status.unreachable_since.is_some()).map(|(name, _)| name));
    lines.extend((!unseen.is_empty()).then(|| format!("Cannot be seen: {unseen}.")));
    let clusters = hub::list::<FleetCluster>(&hub, "").await?;
    let relayed: HashSet<_> =
        clusters.iter().filter(|it| it.spec.open_cluster_management.is_some()).map(FleetCluster::name).collect();
    let relayed = some_names(statuses().map(|(name, _)| name).filter(|name| relayed.contains(name)));
    lines.extend(
        (!relayed.is_empty()).then(|| format!("Only deletions are seen through Open Cluster Management: {relayed}.")),
    );
    let paused = statuses().flat_map(|(cluster, status)| status.paused.iter().map(move |it| (cluster, it)));
    lines.extend(paused.take(most).map(|(cluster, it)| {
        let until = it.until.as_ref().map_or("its annotation is removed".into(), |time| time.0.to_string());
        format!(
            "Paused on {cluster}, until {until}: {} {}",
            it.kind,
            [&*it.namespace, &it.name].join("/").trim_start_matches('/')
        )
    }));
    if let Some(first) = cases.first() {
        lines.push(String::new());
        let titles = ["TIME", "CLUSTER", "OBJECT", "CHANGE", "MANAGER", "OUTCOME"];
        lines.extend(titled_table(&titles, cases.iter().take(most).map(row)));
        lines.extend((cases.len() > most).then(|| format!("and {} more (-o wide lists them)", cases.len() - most)));
        lines.extend([
            String::new(),
            "A manager is a program. Kubernetes records none for a deletion or a removed field.".into(),
            format!(
                "To find the person behind the first, in the audit log of {} (-o json has each filter):",
                first.cluster
            ),
            format!("  {}", audit_command(first.entry)),
        ]);
    }
    say(lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn row(DriftRow { cluster, entry, .. }: &DriftRow) -> Vec<String> {
    let why = entry.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let outcome = match &entry.resolved_at {
        None => format!("{}{why}", style(entry.outcome).red()),
        Some(_) if entry.outcome == DriftOutcome::Repaired => format!("{}{why}", entry.outcome),
        Some(time) => format!("{} (ended {}){why}", entry.outcome, time.0),
    };
    vec![
        entry.time.0.to_string(),
        (*cluster).to_owned(),
        entry.id().to_string(),
        if entry.change == DriftChange::Modified { some_names(&entry.paths) } else { entry.change.to_string() },
        entry.manager.clone().unwrap_or("not recorded".into()),
        outcome,
    ]
}

/// The shell command that finds the person behind a case of drift in the member's audit log.
pub fn audit_command(entry: &DriftEntry) -> String {
    format!("jq '{}' audit.log", audit_filter(entry).replace('\'', r"'\''"))
}

/// A jq filter for the writes to the object that took effect and were not tranche's. Where the time of the change is not
/// recorded it looks back a day, since the operator may have been down. A minute either way allows for the clocks.
fn audit_filter(entry: &DriftEntry) -> String {
    let verbs = match entry.change {
        DriftChange::Modified => r#""patch","update""#,
        DriftChange::Deleted => r#""delete","deletecollection""#,
        DriftChange::Created => r#""create","patch""#,
    };
    let shifted = |time: Timestamp, minutes| time.checked_add(SignedDuration::from_mins(minutes)).unwrap_or(time);
    let from = entry.changed_at.as_ref().map_or(shifted(entry.time.0, -24 * 60), |time| shifted(time.0, -1));
    let kind = entry.kind.to_lowercase();
    let plural = match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}(ie|y)s"),
        None => format!("{kind}(e?s)?"),
    };
    let object = [
        format!("(.name=={} or .name==null)", json!(entry.name)),
        format!("(.resource|test({}))", json!(format!("^{plural}$"))),
        format!("(.apiGroup//\"\")=={}", json!(entry.group)),
        ".subresource!=\"status\"".into(),
    ];
    let namespace = (!entry.namespace.is_empty()).then(|| format!(".namespace=={}", json!(entry.namespace)));
    format!(
        "select(.stage==\"ResponseComplete\" and .responseStatus.code<300 and (.verb|IN({verbs})) and .objectRef and \
         (.objectRef|{}) and .stageTimestamp>\"{from}\" and .stageTimestamp<\"{}\" and \
         (.userAgent//\"\"|startswith(\"tranche/\")|not)) | {{time: .stageTimestamp, user: .user.username, verb, userAgent}}",
        object.into_iter().chain(namespace).collect::<Vec<_>>().join(" and "),
        shifted(entry.time.0, 1),
    )
}
