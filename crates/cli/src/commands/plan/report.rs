//! What `plan` finds: its JSON, and the words that the text and the markdown are made of.

use std::collections::BTreeSet;

use serde::Serialize;
use tranche_api::{count, some_names};

use crate::diff::Diff;

pub const WEAKENED: &str = "Weakened safeguards";
/// With a diff for each cluster, the first few show the pattern. The JSON has them all.
const MAX_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Report {
    /// False if a rollout would halt on its input, or a cluster would fail to render.
    pub ok: bool,
    /// Whether any cluster would take a turn.
    pub changes: bool,
    pub rollouts: Vec<Planned>,
    pub warnings: Vec<String>,
}

impl Default for Report {
    fn default() -> Self {
        Self { ok: true, changes: false, rollouts: Vec::new(), warnings: Vec::new() }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Planned {
    pub name: String,
    pub digest: Option<String>,
    pub revision: Option<u64>,
    #[serde(rename = "newRevision")]
    pub is_new: bool,
    /// Whether a rollback holds its inputs back, and would go on doing so.
    #[serde(skip)]
    pub stays_rolled_back: bool,
    pub cause: Option<String>,
    pub halts: Option<String>,
    pub deleted: bool,
    pub weakened: Vec<String>,
    pub spec_changes: Vec<String>,
    pub batches: Vec<PlannedBatch>,
    pub unaffected: usize,
    pub skipped: Vec<String>,
    pub needs_approval: Vec<String>,
    pub approvals: Vec<NeededApproval>,
    pub holds: Vec<Finding>,
    pub failures: Vec<Finding>,
    pub adoptions: Vec<Finding>,
    pub removals: Vec<Finding>,
    pub restarts: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub diffs: Vec<Diff>,
    /// With `--live`. A diff is empty where the members hold it all already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_diffs: Option<Vec<Diff>>,
    /// The overrides that apply on some cluster.
    #[serde(skip)]
    pub overrides: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedBatch {
    pub batch: u32,
    pub canary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
    pub clusters: Vec<String>,
}

/// Something that holds for a group of clusters.
#[derive(Serialize)]
pub struct Finding {
    pub object: Option<String>,
    pub message: String,
    pub clusters: Vec<String>,
}

#[derive(Serialize)]
pub struct NeededApproval {
    pub stage: String,
    /// The RolloutApproval that would serve, if there is one.
    pub approval: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    /// An object leaves a cluster, or a rollout is deleted
    Removal,
    /// Any warning, or a weakened safeguard
    Warning,
    /// A rollout's safeguard is weakened
    Safeguard,
    /// Any cluster would take a turn
    Change,
}

impl FailOn {
    pub fn word(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Report {
    pub fn has(&self, what: FailOn) -> bool {
        let any = |test: fn(&Planned) -> bool| self.rollouts.iter().any(test);
        match what {
            FailOn::Removal => any(|it| !it.removals.is_empty()),
            FailOn::Warning => {
                !self.warnings.is_empty() || any(|it| !it.warnings.is_empty() || !it.weakened.is_empty())
            }
            FailOn::Safeguard => any(|it| !it.weakened.is_empty()),
            FailOn::Change => self.changes,
        }
    }

    /// The last word, if there is nothing to roll out.
    pub fn conclusion(&self) -> Option<&'static str> {
        (!self.changes && self.ok).then_some("No cluster would change.")
    }
}

impl Finding {
    /// One that is about no object and no cluster in particular.
    pub fn general(message: String) -> Self {
        Self { object: None, message, clusters: Vec::new() }
    }

    fn line(&self) -> String {
        let object = self.object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
        let clusters =
            if self.clusters.is_empty() { String::new() } else { format!(" ({})", some_names(&self.clusters)) };
        format!("{object}{}{clusters}", self.message)
    }
}

/// The first few lines, and how many more there are.
fn capped(lines: impl ExactSizeIterator<Item = String>, noun: &str) -> Vec<String> {
    let more =
        (lines.len() > MAX_SHOWN).then(|| format!("and {} more {noun} (-o json lists them)", lines.len() - MAX_SHOWN));
    lines.take(MAX_SHOWN).chain(more).collect()
}

/// The words that the text and the markdown share.
impl Planned {
    pub fn has_turns(&self) -> bool {
        !self.batches.is_empty()
    }

    /// Whether the files change anything about it.
    pub fn is_news(&self) -> bool {
        self.has_turns()
            || self.is_new
            || self.halts.is_some()
            || !self.spec_changes.is_empty()
            || !self.weakened.is_empty()
    }

    /// To follow the rollout's name.
    pub fn headline(&self) -> String {
        let digest = self.digest.as_ref().map(|digest| format!(", with the digest {digest}")).unwrap_or_default();
        match (self.cause.as_ref().filter(|_| self.is_new), self.revision) {
            _ if self.deleted => "would be deleted".into(),
            _ if self.halts.is_some() => "would halt, and change nothing".into(),
            (Some(cause), Some(revision)) => format!("would make revision {revision}{digest}: {cause}"),
            (Some(cause), None) => format!("would make a new revision{digest}: {cause}"),
            (None, Some(revision)) => format!("stays at revision {revision}{digest}"),
            (None, None) => format!("stays at its revision{digest}"),
        }
    }

    /// The batches, and what they wait for.
    pub fn schedule(&self) -> Vec<String> {
        let batch = |batch: &PlannedBatch| {
            let stage = batch.stage.as_ref().map(|stage| format!("stage {stage}"));
            let notes =
                [batch.canary.then_some("canary"), stage.as_deref(), batch.needs_approval.then_some("needs approval")];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
            let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
            format!("Batch {}{notes}: {}", batch.batch, some_names(&batch.clusters))
        };
        let mut lines = Vec::from_iter(self.halts.clone());
        lines.extend(capped(self.batches.iter().map(batch), "batches"));
        lines.extend((self.unaffected > 0).then(|| format!("Unaffected: {}", count(self.unaffected, "cluster"))));
        lines.extend(
            (!self.skipped.is_empty()).then(|| format!("Skipped while suspended: {}", some_names(&self.skipped))),
        );
        let unapproved = some_names(&self.needs_approval);
        lines.extend(
            (!unapproved.is_empty())
                .then(|| format!("Needs a RolloutApproval: objects would be removed from {unapproved}")),
        );
        lines.extend(self.approvals.iter().map(|NeededApproval { stage, approval }| match approval {
            Some(name) => format!("The approval of {stage} exists: {name}"),
            None => format!("The approval of {stage} does not exist yet"),
        }));
        lines
    }

    /// The lists that are not empty, each under its title. The weakened safeguards come first.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let findings = |findings: &[Finding]| capped(findings.iter().map(Finding::line), "of these");
        let all = [
            (WEAKENED, self.weakened.clone()),
            ("Changes to the rollout", capped(self.spec_changes.iter().cloned(), "of these")),
            ("Would fail", findings(&self.failures)),
            ("Held by", findings(&self.holds)),
            ("Adoptions", findings(&self.adoptions)),
            ("Removals", findings(&self.removals)),
            ("Restarts", findings(&self.restarts)),
            ("Warnings", findings(&self.warnings)),
        ];
        all.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }

    /// The first few diffs, each after its title; and a line on the rest. What the members hold says more than what they were given.
    pub fn shown_diffs(&self) -> (Vec<(String, &str)>, Option<String>) {
        let (diffs, against) =
            self.live_diffs.as_ref().map_or((&self.diffs, ""), |live| (live, ", against the live objects"));
        let shown = diffs.iter().take(MAX_SHOWN).map(|group| {
            let diff =
                if group.diff.is_empty() { "  No object would change, but for tranche's marks." } else { &group.diff };
            (format!("{}{against}", group.title()), diff)
        });
        let more = diffs.len().saturating_sub(MAX_SHOWN);
        (shown.collect(), (more > 0).then(|| format!("and {more} more groups of clusters (-o json lists them)")))
    }
}
