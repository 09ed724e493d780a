//! The cause of a revision, as its head and the rollout's history keep it.

use tranche_api::{FetchedSource, Part, PartKind, RevisionHead, one_line, some_names};

use crate::rollout::revision::{
    draft::{PartChange, RevisionCause},
    head::NewRevision,
};

/// A status has up to twenty causes in its history.
const MAX_CAUSE_BYTES: usize = 200;
/// How the cause of a revision that changes no policy or override begins.
pub const RELABELLED: &str = "labels or variables of";

/// The head of a new revision, with its cause.
pub fn with_cause(new: NewRevision) -> RevisionHead {
    RevisionHead { cause: cause(&new), ..new.head }
}

pub fn cause(new: &NewRevision) -> String {
    let cause = match &new.cause {
        RevisionCause::First => "first revision".into(),
        RevisionCause::Lost { revision } => format!("the stored revision {revision} was lost"),
        RevisionCause::Edited(parts) if parts.is_empty() => "policies reordered".into(),
        RevisionCause::Edited(parts) => some_names(parts.iter().map(|(part, change)| edit(part, change))),
        RevisionCause::Relabelled { clusters, held } => {
            let held =
                held.map(|revision| format!(", while revision {revision} stays rolled back")).unwrap_or_default();
            format!("{RELABELLED} FleetCluster {} changed{held}", some_names(clusters))
        }
        RevisionCause::Reverted { revision } => format!("the change of revision {revision} is reverted"),
        RevisionCause::Retried { revision } => format!("the change of revision {revision} is tried again"),
        RevisionCause::NothingLeftToHold { revision } => format!("nothing of revision {revision} is left to hold back"),
        RevisionCause::Forced { revision } => format!("a forced rollback to revision {revision}"),
    };
    one_line(&cause, MAX_CAUSE_BYTES)
}

fn edit(part: &Part, change: &PartChange) -> String {
    let before = if let PartChange::Changed(sources) = change { &sources[..] } else { &[] };
    let moves = before.iter().zip(&part.sources).filter(|(old, new)| old.name == new.name && old.digest != new.digest);
    let mut moves: Vec<_> = moves.map(|(old, new)| moved(old, new)).collect();
    moves.dedup();
    match (moves.is_empty(), part.kind) {
        (true, _) => format!("{} {} {}", part.kind, part.name, verb(part.kind, change)),
        (false, PartKind::FleetPolicy) => moves.join(", "),
        (false, PartKind::FleetOverride) => format!("{} in FleetOverride {}", moves.join(", "), part.name),
    }
}

/// As in `ingress-nginx 4.11.5 to 4.12.1`. A tag that has moved is told by its digests.
fn moved(old: &FetchedSource, new: &FetchedSource) -> String {
    // `sha256:` and twelve digits.
    let short = |source: &FetchedSource| source.digest.chars().take(19).collect::<String>();
    match old.version == new.version {
        true => format!("{} {} from {} to {}", new.name, new.version, short(old), short(new)),
        false => format!("{} {} to {}", new.name, old.version, new.version),
    }
}

fn verb(kind: PartKind, change: &PartChange) -> &'static str {
    match (change, kind) {
        (PartChange::Added, _) => "added",
        (PartChange::Changed(_), _) => "changed",
        // An override also leaves when it is edited to match nothing, which does the same to the clusters.
        (PartChange::Gone, PartKind::FleetOverride) => "deleted",
        (PartChange::Gone, PartKind::FleetPolicy) => "removed",
    }
}
