//! A rollout's status, for people.

use console::{StyledObject, style};
use jiff::Timestamp;
use kube::ResourceExt;
use tranche_api::{
    ClusterGroupRollout, ClusterStatus, Condition, ConditionStatus, ConditionType, FailureGroup, GateStatus,
    PolicyStatus, Readiness, RevisionCount, RolloutStatus, State, StepStatus, Upgrade, count,
};

use crate::output::titled_table;

pub const OUTDATED: &str = "The operator has not seen the last edit yet, so this is from before it.";

pub fn lines(rollout: &ClusterGroupRollout) -> Vec<String> {
    with_columns(rollout, &STEPS)
}

pub fn wide_lines(rollout: &ClusterGroupRollout) -> Vec<String> {
    let versions: Cell = |cluster| {
        let known: Vec<_> = cluster.policies.iter().filter(|it| it.version.is_some()).map(policy).collect();
        (!known.is_empty()).then(|| known.join(", "))
    };
    with_columns(rollout, &[&[("VERSIONS", versions)], &STEPS[..]].concat())
}

/// A policy's name, and its version if it has one.
pub fn policy(policy: &PolicyStatus) -> String {
    [&policy.name].into_iter().chain(&policy.version).cloned().collect::<Vec<_>>().join(" ")
}

fn with_columns(rollout: &ClusterGroupRollout, optional: &[(&str, Cell)]) -> Vec<String> {
    let name = format!("{}/{}", rollout.namespace().unwrap_or_default(), rollout.name_any());
    let Some(status) = rollout.status.as_ref().filter(|status| status.phase.is_some()) else {
        return vec![format!("The operator has not seen the rollout {name} yet. Is it running?")];
    };
    let mut lines = vec![format!("{}  {}", style(name).bold(), headline(status))];
    lines.extend(status.ready().map(|ready| ready.message.clone()));
    if Some(status.observed_generation) < rollout.metadata.generation {
        lines.push(OUTDATED.into());
    }
    for type_ in [ConditionType::RollbackComplete, ConditionType::InSync] {
        let condition = Condition::find(&status.conditions, type_);
        lines.extend(condition.filter(|it| it.status == ConditionStatus::False).map(|it| it.message.clone()));
    }
    if let Some(refused) = status.last_request_result.as_ref().filter(|result| !result.accepted) {
        lines.push(format!("The last request: {}", refused.message));
    }
    lines.extend([String::new(), tally(status)]);
    if !status.failures.is_empty() {
        lines.push(String::new());
        lines.extend(failures(&status.failures));
    }
    if !status.clusters.is_empty() {
        lines.push(String::new());
        lines.extend(clusters(status, optional));
    }
    if let Some(omitted @ 1..) = status.clusters_omitted {
        lines.push(format!("and {} (--all lists them)", count(omitted as usize, "more cluster")));
    }
    lines
}

/// The phase, and its reason if that says more.
pub fn phase(status: &RolloutStatus) -> StyledObject<String> {
    let mut phase = status.phase.map(|phase| phase.to_string()).unwrap_or_default();
    if let Some(ready) = status.ready().filter(|ready| ready.reason != phase) {
        phase = format!("{phase} ({})", ready.reason);
    }
    coloured(phase, status.ready())
}

/// That, the revision and the batch.
pub fn headline(status: &RolloutStatus) -> String {
    let phase = phase(status);
    let revision = status.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
    let batch = status.batch.as_ref().map(|batch| format!(", batch {} of {}", batch.current, batch.total));
    let stage = status.batch.as_ref().and_then(|batch| batch.stage.as_ref()).map(|stage| format!(", stage {stage}"));
    format!("{}{revision}{}{}", phase.bold(), batch.unwrap_or_default(), stage.unwrap_or_default())
}

/// Text in the colour of a `Ready` condition.
pub fn coloured(text: String, ready: Option<&Condition>) -> StyledObject<String> {
    match ready.map(|ready| ready.status) {
        Some(ConditionStatus::True) => style(text).green(),
        Some(ConditionStatus::False) => style(text).red(),
        _ => style(text).yellow(),
    }
}

/// The counts that are not zero.
pub fn counts(counts: impl Iterator<Item = (impl std::fmt::Display, u32)>) -> String {
    let counts: Vec<_> =
        counts.filter(|(_, count)| *count > 0).map(|(word, count)| format!("{count} {word}")).collect();
    if counts.is_empty() { "none".into() } else { counts.join(", ") }
}

pub fn tally(status: &RolloutStatus) -> String {
    let states = counts(status.summary.iter().flat_map(|summary| summary.counts()));
    let readiness = counts(status.readiness.iter().flat_map(|rollup| rollup.counts()));
    let on = |it: &RevisionCount| (format!("on revision {}", it.revision), it.clusters);
    match status.revisions.iter().all(|it| Some(it.revision) == status.revision) {
        true => format!("Clusters: {states}. Readiness: {readiness}."),
        false => {
            format!("Clusters: {states}. Readiness: {readiness}. Running: {}.", counts(status.revisions.iter().map(on)))
        }
    }
}

pub fn failures(groups: &[FailureGroup]) -> Vec<String> {
    std::iter::once("Failures:".to_owned()).chain(groups.iter().flat_map(failure)).collect()
}

fn failure(group: &FailureGroup) -> [String; 2] {
    let more = group.count as usize - group.clusters.len().min(group.count as usize);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let policy = group.policy.as_ref().map(|policy| format!(" in policy {policy}")).unwrap_or_default();
    [
        format!("  {}{more}: {}{policy}", group.clusters.join(", "), style(group.reason).red()),
        format!("    {}", group.message),
    ]
}

fn clusters(status: &RolloutStatus, optional: &[(&str, Cell)]) -> Vec<String> {
    let mut clusters: Vec<_> = status.clusters.iter().collect();
    clusters.sort_by_key(|cluster| cluster.batch.unwrap_or(u32::MAX));
    let has_any = |(_, cell): &&(&str, Cell)| clusters.iter().any(|cluster| cell(cluster).is_some());
    let (titles, cells): (Vec<_>, Vec<_>) = optional.iter().filter(has_any).copied().unzip();
    let header = [&["BATCH", "CLUSTER", "STATE", "READINESS", "REVISION", "POLICIES"], &*titles, &["TIME", "MESSAGE"]];
    let row = |cluster: &&ClusterStatus| {
        let passed = cluster.policies.iter().filter(|policy| policy.state == State::Compliant).count();
        let mut row = vec![
            batch(cluster),
            cluster.name.clone(),
            state(cluster.state).to_string(),
            readiness(cluster.readiness).to_string(),
            cluster.revision.map_or("-".into(), |number| number.to_string()),
            format!("{passed}/{}", cluster.policies.len()),
        ];
        row.extend(cells.iter().map(|cell| cell(cluster).unwrap_or("-".into())));
        let message = cluster.message.clone().or(cluster.drifted.then(|| "it has drifted".into()));
        row.extend([time(cluster), message.unwrap_or_default()]);
        row
    };
    titled_table(&header.concat(), clusters.iter().map(row))
}

type Cell = fn(&ClusterStatus) -> Option<String>;

/// The columns that are shown only if some cluster has something for them.
const STEPS: [(&str, Cell); 4] = [
    ("PRE-CACHE", |cluster| cluster.pre_cache.as_ref().map(step)),
    ("BACKUP", |cluster| cluster.backup.as_ref().map(step)),
    ("UPGRADE", |cluster| cluster.upgrade.as_ref().map(upgrade)),
    ("GATES", |cluster| {
        (!cluster.gates.is_empty()).then(|| cluster.gates.iter().map(gate).collect::<Vec<_>>().join(", "))
    }),
];

/// A gate's answer, and the value or the exit code in it. The rest of a failure is in the cluster's message.
fn gate(gate: &GateStatus) -> String {
    let first = gate.message.as_deref().and_then(|message| message.split([':', ',']).next()?.split(". ").next());
    let value = first.map(|words| words.trim_start_matches("the query gives ")).filter(|words| words.len() <= 24);
    format!("{} {}{}", gate.name, gate.result, value.map(|value| format!(" ({value})")).unwrap_or_default())
}

/// The whole of it.
pub fn gate_answer(GateStatus { result, message, .. }: &GateStatus) -> String {
    format!("{result}{}", message.as_ref().map(|message| format!(", {message}")).unwrap_or_default())
}

/// How much is done, or else its state: the cause of a failure is in the cluster's message.
fn step(step: &StepStatus) -> String {
    let is_brief = |message: &&String| !step.state.is_failure() && message.len() <= 24;
    step.message.as_ref().filter(is_brief).cloned().unwrap_or_else(|| state(step.state).to_string())
}

pub fn upgrade(Upgrade { from, to, percent, .. }: &Upgrade) -> String {
    format!("{}{to} {percent}%", from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default())
}

pub fn batch(cluster: &ClusterStatus) -> String {
    let canary = if cluster.canary { " canary" } else { "" };
    cluster.batch.map_or("-".into(), |number| format!("{number}{canary}"))
}

fn state(state: State) -> StyledObject<State> {
    match state {
        State::Compliant => style(state).green(),
        State::InProgress => style(state).yellow(),
        State::TimedOut | State::Failed => style(state).red(),
        State::NotApplied | State::Skipped => style(state).dim(),
    }
}

pub fn readiness(readiness: Readiness) -> StyledObject<Readiness> {
    match readiness {
        Readiness::Ready => style(readiness).green(),
        Readiness::Degraded => style(readiness).yellow(),
        Readiness::NotReady => style(readiness).red(),
        Readiness::Unknown => style(readiness).dim(),
    }
}

/// How long its turn took, or has taken so far.
fn time(cluster: &ClusterStatus) -> String {
    let Some(started) = &cluster.started_at else { return "-".into() };
    let ended = cluster.completed_at.as_ref().map_or_else(Timestamp::now, |time| time.0);
    match ended.duration_since(started.0).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
    }
}
