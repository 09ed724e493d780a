//! What `plan` finds: as JSON for a pull request's check, and as text for people.

use std::collections::BTreeSet;

use console::style;
use serde::Serialize;
use tranche_api::{count, some_names};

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
    pub batches: Vec<PlannedBatch>,
    pub unaffected: usize,
    pub skipped: Vec<String>,
    pub needs_approval: Vec<String>,
    pub failures: Vec<Finding>,
    pub adoptions: Vec<Finding>,
    pub removals: Vec<Finding>,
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
pub struct Diff {
    pub clusters: Vec<String>,
    pub diff: String,
}

impl Report {
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.rollouts.iter().flat_map(Planned::lines).collect();
        lines.extend(self.warnings.iter().map(|warning| format!("{} {warning}", style("Warning:").yellow())));
        lines.extend((!self.changes && self.ok).then(|| "No cluster would change.".to_owned()));
        lines
    }
}

fn capped<T>(lines: &mut Vec<String>, items: &[T], noun: &str, show: impl Fn(&T) -> Vec<String>) {
    lines.extend(items.iter().take(MAX_SHOWN).flat_map(show));
    lines.extend(
        (items.len() > MAX_SHOWN)
            .then(|| format!("  and {} more {noun} (-o json lists them)", items.len() - MAX_SHOWN)),
    );
}

impl Planned {
    pub fn has_turns(&self) -> bool {
        !self.batches.is_empty()
    }

    fn lines(&self) -> Vec<String> {
        let title = style(format!("Rollout {}", self.name)).bold();
        if let Some(problem) = &self.halts {
            return vec![
                format!("{title} {}", style("would halt, and change nothing").red()),
                format!("  {problem}"),
                String::new(),
            ];
        }
        let (revision, digest) = (self.revision.unwrap_or_default(), self.digest.as_deref().unwrap_or_default());
        let mut lines = vec![match self.cause.as_ref().filter(|_| self.is_new) {
            Some(cause) => format!("{title} would make revision {revision}, with the digest {digest}: {cause}"),
            None => format!("{title} stays at revision {revision}, with the digest {digest}"),
        }];
        capped(&mut lines, &self.batches, "batches", |batch| {
            let stage = batch.stage.as_ref().map(|stage| format!("stage {stage}"));
            let notes =
                [batch.canary.then_some("canary"), stage.as_deref(), batch.needs_approval.then_some("needs approval")];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
            let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
            vec![format!("  Batch {}{notes}: {}", batch.batch, some_names(&batch.clusters))]
        });
        lines.extend((self.unaffected > 0).then(|| format!("  Unaffected: {}", count(self.unaffected, "cluster"))));
        lines.extend(
            (!self.skipped.is_empty()).then(|| format!("  Skipped while suspended: {}", some_names(&self.skipped))),
        );
        if !self.needs_approval.is_empty() {
            let names = some_names(&self.needs_approval);
            lines.push(format!(
                "  {} objects would be removed from {names}",
                style("Needs a RolloutApproval:").yellow()
            ));
        }
        let groups = [
            ("Would fail", &self.failures),
            ("Adoptions", &self.adoptions),
            ("Removals", &self.removals),
            ("Warnings", &self.warnings),
        ];
        for (title, findings) in groups.into_iter().filter(|(_, findings)| !findings.is_empty()) {
            lines.extend([String::new(), style(format!("{title}:")).yellow().to_string()]);
            capped(&mut lines, findings, "of these", |Finding { object, message, clusters }| {
                let object = object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
                vec![format!("  {object}{message} ({})", some_names(clusters))]
            });
        }
        // What the members hold says more than what they were last given.
        let (diffs, against) =
            self.live_diffs.as_ref().map_or((&self.diffs, ""), |live| (live, ", against the live objects"));
        capped(&mut lines, diffs, "groups of clusters", |Diff { clusters, diff }| {
            let title =
                style(format!("On {} ({}){against}:", count(clusters.len(), "cluster"), some_names(clusters))).bold();
            let diff = if diff.is_empty() { "  No object would change, but for tranche's marks." } else { diff };
            [String::new(), title.to_string()].into_iter().chain(diff.lines().map(coloured)).collect()
        });
        lines.push(String::new());
        lines
    }
}

fn coloured(line: &str) -> String {
    match line.chars().next() {
        _ if line.starts_with("--- ") || line.starts_with("+++ ") => style(line).bold(),
        Some('+') => style(line).green(),
        Some('-') => style(line).red(),
        Some('@') => style(line).cyan(),
        _ => style(line),
    }
    .to_string()
}
