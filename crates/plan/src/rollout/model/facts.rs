//! All that the planner is told about one rollout: the resources on the hub, the stored revisions, and what the operator has
//! in memory. The time is one of the facts, so the same facts always give the same plan.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    ClusterGroupRollout, ClusterValues, Failure, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, Hold, Labels,
    Part, Pin, RenderSummary, RevisionHead, RolloutApproval, RolloutStatus, RolloutTarget, Run, Strategy,
};

use super::{
    gate_log::GateLog,
    precache_log::PreCacheLog,
    spec_error::{SpecError, SpecFault},
};
use crate::fleet::Load;

/// Says what some content gives a cluster.
pub type Render<'a> = &'a dyn Fn(ClusterValues) -> Arc<RenderSummary>;

/// All that is known of one rollout at one moment.
#[derive(Clone)]
pub struct RolloutFacts<'a> {
    /// The moment.
    pub now: Timestamp,
    /// The rollout. Its own status is read only to tell what is on the hub.
    pub rollout: &'a ClusterGroupRollout,
    /// The status of the last plan that was carried out, or else the stored one.
    pub status: &'a RolloutStatus,
    /// Every cluster of its fleet.
    pub clusters: &'a [Arc<FleetCluster>],
    /// The digest of the secret variables that it uses, for each cluster that has any.
    pub secret_variables: &'a HashMap<String, String>,
    /// Given the digest of some secret variables, a digest of each one's value.
    pub secret_keys: &'a dyn Fn(&str) -> Option<Labels>,
    /// What [`masked`](crate::rollout::masked) says.
    pub masked: &'a HashMap<String, Masked>,
    /// The approvals that name it.
    pub approvals: &'a [Arc<RolloutApproval>],
    /// What each cluster that has been tried said.
    pub preflight: &'a HashMap<String, DryRunResult>,
    /// How far each cluster has pulled its images.
    pub pulls: &'a PreCacheLog,
    /// What the gates have said.
    pub gates: &'a GateLog,
    /// The names of the endpoints that gates can ask, if they are known.
    pub prometheus: Option<&'a BTreeSet<String>>,
    /// The same for webhooks.
    pub webhooks: Option<&'a BTreeSet<String>>,
    /// The fleet's notifiers.
    pub notifiers: &'a [Arc<FleetNotifier>],
    /// The fleet's freezes.
    pub freezes: &'a [Arc<FleetFreeze>],
    /// The fleet's budgets.
    pub budgets: &'a [Arc<FleetBudget>],
    /// What all the fleet's rollouts ask of those. It may be left empty if there is no budget.
    pub load: &'a Load,
    /// The fleet's rollouts. It may be left empty if this one has no `dependsOn` and no `promoteFrom`.
    pub peers: &'a [PeerRollout],
    /// Since when the operator has been watching the clusters.
    pub watching_since: Timestamp,
    /// Its targets, with every write that has been made to them.
    pub targets: &'a [Arc<RolloutTarget>],
    /// What [`newest_pinned`] says of them. It is needed for each cluster, and must not take a look at them all each time.
    pub newest_pinned: Option<u64>,
    /// The clusters whose target's status is from before the operator started.
    pub unverified: &'a BTreeSet<String>,
    /// Its policies as they are now.
    pub inputs: Result<Inputs<'a>, SpecError>,
    /// The newest stored revision, if it can be read.
    pub newest: Option<RevisionRef<'a>>,
    /// The status's stable revision, if it can be read.
    pub stable: Option<RevisionRef<'a>>,
    /// The revision that the status's run has been forced to, if it can be read.
    pub forced: Option<RevisionRef<'a>>,
    /// The numbers of all its stored revisions.
    pub stored: &'a BTreeSet<u64>,
    /// What the last plan said was settling.
    pub settling: &'a Settling,
}

/// The highest revision that any of these targets is pinned to.
pub fn newest_pinned(targets: &[Arc<RolloutTarget>]) -> Option<u64> {
    targets.iter().map(|target| target.spec.pin.revision).max()
}

/// A rollout's policies as they are now.
#[derive(Clone)]
pub struct Inputs<'a> {
    /// A digest of all of them.
    pub digest: &'a str,
    /// Its policies in order, and then the overrides that match them.
    pub parts: &'a [Part],
    /// What they give a cluster.
    pub render: Render<'a>,
}

/// A stored revision.
#[derive(Clone)]
pub struct RevisionRef<'a> {
    /// Which it is.
    pub head: &'a RevisionHead,
    /// What it gives a cluster.
    pub render: Render<'a>,
}

/// Changes that have not been quiet for `strategy.settle` yet. It is not stored: a restart only lengthens the wait.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settling {
    /// A fingerprint of the inputs, and since when they have had it.
    pub(crate) inputs: Option<(String, Timestamp)>,
    /// The deselected clusters, and when the last of them was.
    pub(crate) leaving: Option<(BTreeSet<String>, Timestamp)>,
}

/// What only the operator knows, left empty for those who ask the planner from outside.
#[derive(Default)]
pub struct EmptyMemory {
    secret_variables: HashMap<String, String>,
    masked: HashMap<String, Masked>,
    preflight: HashMap<String, DryRunResult>,
    pulls: PreCacheLog,
    gates: GateLog,
    unverified: BTreeSet<String>,
    stored: BTreeSet<u64>,
    settling: Settling,
    load: Load,
}

impl EmptyMemory {
    /// The facts that the hub's resources give by themselves: they have no inputs and no revision.
    pub fn facts<'a>(
        &'a self,
        now: Timestamp,
        (rollout, status): (&'a ClusterGroupRollout, &'a RolloutStatus),
        clusters: &'a [Arc<FleetCluster>],
        targets: &'a [Arc<RolloutTarget>],
    ) -> RolloutFacts<'a> {
        let Self { secret_variables, masked, preflight, pulls, gates, unverified, stored, settling, load } = self;
        RolloutFacts {
            now,
            rollout,
            status,
            clusters,
            secret_variables,
            secret_keys: &|_| None,
            masked,
            approvals: &[],
            preflight,
            pulls,
            gates,
            prometheus: None,
            webhooks: None,
            notifiers: &[],
            freezes: &[],
            budgets: &[],
            load,
            peers: &[],
            watching_since: Timestamp::MIN,
            targets,
            newest_pinned: newest_pinned(targets),
            unverified,
            inputs: Err(SpecFault::InputsNotRead.into()),
            newest: None,
            stable: None,
            forced: None,
            stored,
            settling,
        }
    }
}

impl<'a> RolloutFacts<'a> {
    /// What the current revision renders a cluster for.
    pub(crate) fn cluster_values<'s>(&'s self, cluster: &'s FleetCluster) -> ClusterValues<'s> {
        let upholds = !self.masked.is_empty() && self.current().is_some_and(|current| current.head.hold.is_some());
        if upholds { self.masked_values(cluster) } else { self.own_values(cluster) }
    }

    /// A cluster as it is.
    pub(crate) fn own_values<'s>(&'s self, cluster: &'s FleetCluster) -> ClusterValues<'s> {
        cluster.cluster_values(self.secret_variables.get(cluster.name()).map(String::as_str))
    }

    /// The same, without what a rollback withholds from it.
    pub(crate) fn masked_values<'s>(&'s self, cluster: &'s FleetCluster) -> ClusterValues<'s> {
        let masked = self.masked.get(cluster.name());
        masked.map_or_else(|| self.own_values(cluster), |it| it.cluster.cluster_values(it.secret_variables.as_deref()))
    }

    pub(crate) fn name(&self) -> &'a str {
        self.rollout.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn strategy(&self) -> &Strategy {
        &self.rollout.spec.strategy
    }

    /// The highest revision number ever used, as far as anything shows. A deleted Secret must not free its number.
    pub(crate) fn last_number(&self) -> u64 {
        self.newest_pinned.max(self.stored.last().copied()).max(self.status.revision).unwrap_or(0)
    }

    /// The revision that is being rolled out.
    pub(crate) fn current(&self) -> Option<&RevisionRef<'_>> {
        self.newest.as_ref().filter(|newest| newest.head.number == self.last_number())
    }

    /// The revision that a rollback returns to.
    pub(crate) fn stable(&self) -> Option<&RevisionRef<'_>> {
        self.stable.as_ref().filter(|stable| Some(stable.head.number) == self.status.stable_revision)
    }

    /// The last status, if it is about the current revision.
    pub(crate) fn same_run(&self) -> Option<&RolloutStatus> {
        let newest = self.stored.last().copied();
        let is_current = |number| Some(number) == newest && self.newest.is_some() || number == self.last_number();
        Some(self.status).filter(|status| status.revision.is_some_and(is_current))
    }

    pub(crate) fn run(&self) -> Run {
        self.same_run().and_then(|status| status.run.clone()).unwrap_or_default()
    }

    /// Whether the current revision is being, or has been, rolled back.
    pub(crate) fn is_rolled_back(&self) -> bool {
        self.same_run().and_then(|status| status.run.as_ref()).is_some_and(|run| run.rollback.is_some())
    }

    /// The last status, made into one of the current revision with this run.
    pub(crate) fn status_with(&self, run: Run) -> RolloutStatus {
        let batch = self.same_run().and_then(|status| status.batch.clone());
        RolloutStatus {
            revision: Some(self.last_number()),
            batch,
            completed_at: None,
            run: Some(run),
            ..self.status.clone()
        }
    }

    /// How long the current run has been Progressing.
    pub(crate) fn time_spent(&self) -> SignedDuration {
        let run = self.run();
        let running = run.progressing_since.map(|since| self.now.duration_since(since.0)).unwrap_or_default();
        SignedDuration::from_millis(run.spent_millis).saturating_add(running.max(SignedDuration::ZERO))
    }

    /// The rollback that the current revision upholds, if it upholds one.
    pub(crate) fn hold(&self) -> Option<&Hold> {
        self.current()?.head.hold.as_ref()
    }

    /// Whether a turn began before the hub was restored from a backup. It may have passed long ago, in a run that succeeded.
    pub(crate) fn predates_restore(&self, pin: &Pin) -> bool {
        let run = self.same_run().and_then(|status| status.run.as_ref());
        run.and_then(|run| run.restored_at.as_ref()).is_some_and(|at| pin.started_at.0 <= at.0)
    }

    /// The time `wait` from now.
    pub(crate) fn after(&self, wait: SignedDuration) -> Timestamp {
        self.now.checked_add(wait).unwrap_or(Timestamp::MAX)
    }
}

/// Another rollout of the fleet.
#[derive(Clone, Debug)]
pub struct PeerRollout {
    /// The rollout, with its status.
    pub rollout: Arc<ClusterGroupRollout>,
    /// The digest of its inputs as they are now. It is needed only of a rollout that is depended on.
    pub digest: Option<String>,
    /// The clusters that it has skipped as offline. The same goes for these.
    pub offline: HashSet<String>,
}

/// A cluster as it would be without the values that are withheld from it.
#[derive(Clone, Debug)]
pub struct Masked {
    /// The FleetCluster, with those labels and variables put back.
    pub cluster: Arc<FleetCluster>,
    /// The digest of its secret variables, likewise.
    pub secret_variables: Option<String>,
}

/// What one cluster said to a dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DryRunResult {
    /// The digest of what was tried.
    pub digest: String,
    /// Its refusal. `None` if it took everything, or did not answer.
    pub refusal: Option<Failure>,
}

impl PeerRollout {
    pub(crate) fn name(&self) -> &str {
        self.rollout.metadata.name.as_deref().unwrap_or_default()
    }
}
