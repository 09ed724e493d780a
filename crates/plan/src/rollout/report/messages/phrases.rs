//! The phrases that several messages share: lists of clusters, commands to run, and the largest cause of failure.

use jiff::Timestamp;
use tranche_api::{BatchStatus, FailureGroup, Summary, count, seconds, some_names};

use crate::rollout::{clusters::row::ClusterRow, model::facts::RolloutFacts};

/// The parts of the status that the sentence refers to.
pub struct StatusParts<'a> {
    pub batch: Option<&'a BatchStatus>,
    pub summary: &'a Summary,
    pub failures: &'a [FailureGroup],
}

pub fn command(facts: &RolloutFacts, verb: &str, flags: &str) -> String {
    let namespace = facts.rollout.metadata.namespace.as_ref().map(|name| format!(" -n {name}")).unwrap_or_default();
    format!("tranche {verb} {}{namespace}{flags}", facts.name())
}

pub fn emergency(facts: &RolloutFacts) -> String {
    format!("In an emergency: {}", command(facts, "approve", " --emergency --reason WHY"))
}

pub fn time(time: Timestamp) -> Timestamp {
    seconds(time).0
}

/// A sentence on the largest group of failures, with a space before it.
pub fn largest_cause(failures: &[FailureGroup]) -> String {
    let Some(group) = failures.first() else { return String::new() };
    let names = group.clusters.iter().map(String::as_str).chain(std::iter::repeat("")).take(group.count as usize);
    format!(" {}: {}.", some_names(names), group.message.trim_end_matches('.'))
}

pub fn names<'a, 'b: 'a>(rows: impl IntoIterator<Item = &'a ClusterRow<'b>>) -> String {
    some_names(rows.into_iter().map(|row| row.cluster.name()))
}

impl StatusParts<'_> {
    /// With a space before it. Empty before the first batch.
    pub fn at_batch(&self) -> String {
        self.batch.map(|batch| format!(" at batch {} of {}", batch.current, batch.total)).unwrap_or_default()
    }

    pub fn batch_title(&self) -> String {
        self.batch.map_or("Before the first batch".into(), |batch| {
            let stage = batch.stage.as_ref().map(|stage| format!(" (stage {stage})")).unwrap_or_default();
            format!("Batch {} of {}{stage}", batch.current, batch.total)
        })
    }

    pub fn not_started(&self) -> String {
        count(self.summary.not_applied as usize, "cluster")
    }
}
