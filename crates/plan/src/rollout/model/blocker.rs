//! The reasons for which a turn may not start yet, though nothing has gone wrong, and one table of what each reason does.
//!
//! A turn is one cluster's update. A file in `checks/` finds each blocker, and `report/messages/waiting.rs` has its words.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{Phase, REMOVAL_STAGE};

use crate::fleet::places::NoPlace;

/// What a turn is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnKind {
    /// It gives the current revision to a cluster, in a batch.
    Batch,
    /// It returns a cluster to the stable revision.
    Rollback,
    /// It gives the stable revision to a cluster that has joined a stopped rollout.
    Join,
    /// It removes the objects of a deleted rollout.
    Removal,
    /// It releases ownership of the objects of a deleted rollout, and leaves them in place.
    Release,
}

/// A turn that is asking to start.
#[derive(Clone, Copy)]
pub struct ProposedTurn {
    /// The revision that it would give the cluster.
    pub revision: u64,
    /// How long the cluster would have.
    pub length: SignedDuration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// `spec.suspend` is set.
    Suspended,
    /// Some clusters have not had their dry run.
    Preflight,
    /// A rollout in `dependsOn` has not succeeded.
    Dependency { name: String, state: DependencyState },
    /// The first batch waits until every cluster has pulled its images.
    PreCache,
    /// The operator has just started, and has not yet checked the clusters that the next turns rest on.
    Unverified,
    /// These freezes hold the cluster, or would begin before its turn had ended. The first is the one that ends last.
    Frozen { freezes: Vec<String>, until: Option<Timestamp> },
    /// The cluster's stage has no approval.
    Approval { stage: String },
    /// The cluster is outside its windows. `opens` is `None` if no window in sight is long enough.
    Window { opens: Option<Timestamp> },
    /// The cluster has not pulled its images, in a run that is under way.
    Images,
    /// A budget has no place for the cluster.
    Budget(Box<NoPlace>),
    /// Removing objects from these clusters needs an approval. They are `too_many` if they are more than `maxRemovals`.
    RemovalApproval { clusters: Vec<String>, too_many: bool },
    /// More clusters may be about to be deselected, and they must be counted together.
    RemovalsSettling { until: Timestamp },
}

/// What a rollout in `dependsOn` is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyState {
    Missing,
    NotBegun,
    /// It has succeeded, but not with its present inputs or on its present clusters.
    Outdated,
    InPhase(Phase),
}

/// When a blocker is what the rollout's status reports.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reported {
    Always,
    /// Once no cluster is in progress or soaking.
    WhenIdle,
    /// It passes by itself, and the rollout stays `Progressing`.
    Never,
}

/// Whether clusters may begin to pull images while the rollout waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pulls {
    Allowed,
    /// Only a pull that was interrupted goes on.
    OnlyResumed,
    Forbidden,
}

/// One row of the table.
struct BlockerRule {
    /// The kinds of turn that it keeps from starting.
    blocks: &'static [TurnKind],
    reported: Reported,
    /// The rollout's phase while it is reported.
    phase: Phase,
    pulls: Pulls,
}

impl Blocker {
    #[rustfmt::skip]
    fn rule(&self) -> BlockerRule {
        use {Phase::*, Pulls::*, Reported::*, TurnKind::*};
        let row = |blocks, reported, phase, pulls| BlockerRule { blocks, reported, phase, pulls };
        match self {
            Self::Suspended               => row(&[Batch, Rollback, Join, Removal], Always,   Paused,      OnlyResumed),
            Self::Preflight               => row(&[Batch],                          WhenIdle, Pending,     OnlyResumed),
            // The dependency may bring the pull Secret, or the mirror.
            Self::Dependency { .. }       => row(&[Batch, Join],                    Always,   Pending,     Forbidden),
            Self::PreCache                => row(&[Batch],                          WhenIdle, Pending,     Allowed),
            Self::Unverified              => row(&[Batch, Rollback, Join],          Never,    Progressing, Allowed),
            Self::Frozen { .. }           => row(&[Batch, Join, Removal],           WhenIdle, Paused,      Allowed),
            Self::Approval { .. }         => row(&[Batch, Join],                    WhenIdle, Paused,      Allowed),
            Self::Window { .. }           => row(&[Batch, Join],                    WhenIdle, Paused,      Allowed),
            Self::Images                  => row(&[Batch],                          Never,    Progressing, Allowed),
            Self::Budget(_)               => row(&[Batch, Join, Removal],           WhenIdle, Paused,      Allowed),
            // These two keep their clusters out of every batch, so no turn is proposed for them to block.
            Self::RemovalApproval { .. }  => row(&[],                               WhenIdle, Paused,      Allowed),
            Self::RemovalsSettling { .. } => row(&[],                               WhenIdle, Pending,     OnlyResumed),
        }
    }

    /// Whether it keeps a turn of this kind from starting.
    pub fn applies_to(&self, kind: TurnKind) -> bool {
        self.rule().blocks.contains(&kind)
    }

    /// Whether the status reports it, while clusters are or are not under way.
    pub fn is_reported(&self, is_under_way: bool) -> bool {
        match self.rule().reported {
            Reported::Always => true,
            Reported::WhenIdle => !is_under_way,
            Reported::Never => false,
        }
    }

    pub fn phase(&self) -> Phase {
        self.rule().phase
    }

    pub fn pulls(&self) -> Pulls {
        self.rule().pulls
    }

    /// The stage whose approval would end it.
    pub fn awaited_approval(&self) -> Option<&str> {
        match self {
            Self::Approval { stage } => Some(stage),
            Self::RemovalApproval { .. } => Some(REMOVAL_STAGE),
            Self::Suspended
            | Self::Preflight
            | Self::Dependency { .. }
            | Self::PreCache
            | Self::Unverified
            | Self::Frozen { .. }
            | Self::Budget(_)
            | Self::Window { .. }
            | Self::Images
            | Self::RemovalsSettling { .. } => None,
        }
    }

    /// When the passing of time alone ends it. The planner is asked again then.
    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Window { opens: time } | Self::Frozen { until: time, .. } => *time,
            Self::RemovalsSettling { until } => Some(*until),
            Self::Suspended
            | Self::Preflight
            | Self::Dependency { .. }
            | Self::PreCache
            | Self::Unverified
            | Self::Approval { .. }
            | Self::Budget(_)
            | Self::Images
            | Self::RemovalApproval { .. } => None,
        }
    }
}
