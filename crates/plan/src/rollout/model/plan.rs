//! What the planner answers: the writes to the hub, the background work to start, and when to ask again.

use jiff::Timestamp;
use tranche_api::{ApprovalStatus, GateObjects, LabelChange, Phase, Pin, RevisionHead, RolloutStatus};

use super::{facts::Settling, gate_log::GateQuery, precache_log::PreCacheTask};
use crate::{event::Event, fleet::BudgetClaim};

/// What to do for one rollout. [`carry_out`](crate::rollout::carry_out) does it in an order that is safe to stop anywhere in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutPlan {
    /// Store the inputs as this revision, and ask again.
    pub new_revision: Option<RevisionHead>,
    /// Give each of these approvals this status.
    pub approvals: Vec<(String, ApprovalStatus)>,
    /// Make these changes to the labels of these FleetClusters.
    pub labels: Vec<(String, LabelChange)>,
    /// Give each of these clusters' targets this pin, creating the target if need be.
    pub pins: Vec<(String, Pin)>,
    /// What the pins ask of the fleet's budgets. The [`BudgetLedger`](crate::fleet::BudgetLedger) must accept it before the plan is carried out.
    pub claim: BudgetClaim,
    /// Delete these clusters' targets.
    pub dropped_targets: Vec<String>,
    /// Delete these revisions.
    pub dropped_revisions: Vec<u64>,
    /// Nothing is left of a deleted rollout: remove its finalizer.
    pub finalize: bool,
    /// The rollout's status once that is done.
    pub status: Option<RolloutStatus>,
    /// Whether the status holds a decision: it must be on the hub before it is handed back with the next facts.
    pub binding: bool,
    /// What to tell people.
    pub events: Vec<Event>,
    /// To be handed back with the next facts.
    pub settling: Settling,
    /// The clusters to dry-run the current revision on.
    pub trials: DryRuns,
    /// All that pre-caching is to be doing on the members; `None` to go on as it is.
    pub errands: Option<Vec<PreCacheTask>>,
    /// The gates to ask, unless they are being asked.
    pub asks: Vec<GateQuery>,
    /// All the gates' objects that are to be deleted; `None` to go on as it is.
    pub gate_sweeps: Option<Vec<GateSweep>>,
    /// When to ask again if nothing changes.
    pub wake_at: Option<Timestamp>,
}

impl RolloutPlan {
    /// Whether it stops a run, answers a user's request or is part of a rollback, so that its writes should wait for no others.
    pub fn is_urgent(&self, before: &RolloutStatus) -> bool {
        let phase = self.status.as_ref().unwrap_or(before).phase;
        let stops = phase != before.phase && phase.is_some_and(|phase| phase.is_stopped() || phase == Phase::Paused);
        stops || self.binding || phase == Some(Phase::RollingBack) || self.pins.iter().any(|(_, pin)| pin.goes_back())
    }

    pub(crate) fn wake_by(&mut self, time: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }
}

/// The clusters to try.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DryRuns {
    /// Those with no verdict. No cluster starts until they have one.
    pub due: Vec<String>,
    /// Those that refused, to be asked again after a while.
    pub refused: Vec<String>,
}

/// Objects of a gate to delete from a cluster, and then from its target's annotations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GateSweep {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The objects.
    pub objects: GateObjects,
}
