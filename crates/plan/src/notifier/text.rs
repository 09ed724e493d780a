//! A message in words, as plain text. Each receiver's request keeps it so.

use jiff::Timestamp;
use tranche_api::{FailureGroup, Notification, NotifierEvent, Summary};

pub const GONE: &str = "The rollout has been deleted, or the notifier no longer selects it.";

/// A message that is about no status. It has no id yet.
pub fn plain(event: NotifierEvent, rollout: &str, message: &str, time: Timestamp) -> Notification {
    let (id, phase, revision, digest, cause, source, stage, summary, failures) = Default::default();
    let (rollout, message) = (rollout.to_owned(), message.to_owned());
    Notification { id, event, rollout, time, phase, revision, digest, cause, source, stage, message, summary, failures }
}

pub fn no_commit(Notification { rollout, event, .. }: &Notification) -> String {
    format!(
        "{event} of the rollout {rollout} sets no commit status: no policy or override that changed has a commit in tranche.dev/source."
    )
}

pub fn title(namespace: &str, notification: &Notification) -> String {
    let stage = notification.stage.as_deref().unwrap_or_default();
    let what = match notification.event {
        NotifierEvent::Started => "has started".into(),
        NotifierEvent::StageCompleted => format!("has completed stage {stage}"),
        NotifierEvent::WaitingForApproval => format!("waits for the approval of {stage}"),
        NotifierEvent::Halted => "has halted".into(),
        NotifierEvent::TimedOut => "has timed out".into(),
        NotifierEvent::RolledBack => "has been rolled back".into(),
        NotifierEvent::Succeeded if !notification.failures.is_empty() => "has succeeded, with failures".into(),
        NotifierEvent::Succeeded => "has succeeded".into(),
        NotifierEvent::Unhealthy => "is unhealthy".into(),
        NotifierEvent::Recovered => "has recovered".into(),
        NotifierEvent::Drifted => "has drifted".into(),
    };
    let revision = notification.revision.map(|number| format!(" (revision {number})")).unwrap_or_default();
    format!("{namespace}/{} {what}{revision}", notification.rollout)
}

/// What changed, how far it got, the causes with their clusters, and the next command. Each is under 3,000 characters.
pub fn paragraphs(namespace: &str, notification: &Notification) -> Vec<String> {
    let source = notification.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
    let change = notification.cause.as_ref().map(|cause| format!("Change: {cause}{source}"));
    let tally = notification.summary.as_ref().map(tally);
    let next = notification.phase.map(|_| format!("See: tranche status {} -n {namespace}", notification.rollout));
    let failures = notification.failures.iter().map(failure);
    [change, Some(notification.message.clone()), tally].into_iter().flatten().chain(failures).chain(next).collect()
}

fn tally(summary: &Summary) -> String {
    let counts: Vec<_> =
        summary.counts().filter(|(_, count)| *count > 0).map(|(state, count)| format!("{count} {state}")).collect();
    format!("Clusters: {}.", if counts.is_empty() { "none".into() } else { counts.join(", ") })
}

fn failure(FailureGroup { reason, message, count, clusters, .. }: &FailureGroup) -> String {
    let more = (*count as usize).saturating_sub(clusters.len());
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("{}{more}: {reason}: {message}", clusters.join(", "))
}
