//! The hub's side of a target's facts.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    ClusterGroupRollout, Failure, FleetCluster, FleetFreeze, FreezePhase, Inventory, RolloutTarget, ServiceAccountRef,
    names,
};
use tranche_plan::{
    fleet::TargetFreeze,
    target::{ObjectState, Others},
};
use tranche_render::RenderedPolicy;

use super::deps::TargetDeps;
use crate::{
    hub::{client::Hub, error::HubError, unreadable::is_readable},
    member::observed::Observed,
    runtime::{key::Key, wake::Waker},
};

/// A write to the member is made only while these still hold.
pub struct TargetInputs {
    pub target: Arc<RolloutTarget>,
    pub rollout: Key,
    pub cluster: Arc<FleetCluster>,
    pub account: Option<ServiceAccountRef>,
    /// `None` if no backup is taken. Those of a rollout that is being deleted would go with it.
    pub backups_kept: Option<u32>,
    pub is_stable: bool,
    /// The strategy's `revertIfCutOff`.
    pub revert_after: Option<SignedDuration>,
    owner: Arc<ClusterGroupRollout>,
    /// Every freeze of the fleet that has not ended.
    freezes: Vec<Arc<FleetFreeze>>,
    read_at: Timestamp,
}

/// Whether the pin is of the stable revision or an earlier one.
pub fn is_stable(rollout: &ClusterGroupRollout, target: &RolloutTarget) -> bool {
    rollout.status.as_ref().and_then(|status| status.stable_revision) >= Some(target.spec.pin.revision)
}

impl TargetInputs {
    /// `None` if the target, its cluster or its rollout is gone or cannot be read: nothing then vouches for the pin.
    pub fn read(hub: &Hub, key: &Key, waker: &Waker) -> Option<Self> {
        let target = hub.targets.get_readable(key, waker)?;
        let rollout = key.sibling(&target.spec.rollout);
        // A rollout's edits reach a target through its pin, or its loop wakes it, so it is followed only while missing.
        let found = hub.rollouts.peek(&rollout).filter(|found| is_readable(&**found));
        let found = found.or_else(|| hub.rollouts.get_readable(&rollout, waker))?;
        let backup = found.spec.backup.as_ref().filter(|_| found.metadata.deletion_timestamp.is_none());
        let (account, backups_kept) = (found.spec.service_account.clone(), backup.map(|backup| backup.keep));
        let cluster = hub.clusters.get_readable(&key.sibling(&target.spec.cluster), waker)?;
        let is_stable = is_stable(&found, &target);
        let (mut freezes, read_at) = (hub.freezes.peek_prefix(&key.sibling("")), Timestamp::now());
        freezes.retain(|freeze| freeze.spec.phase(read_at) != FreezePhase::Ended);
        let revert_after = found.spec.strategy.revert_if_cut_off.as_ref().and_then(|after| after.get());
        Some(Self {
            target,
            rollout,
            cluster,
            account,
            backups_kept,
            is_stable,
            revert_after,
            owner: found,
            freezes,
            read_at,
        })
    }

    /// `digest` is that of the pin's revision, if that has been read. A removal does without.
    pub fn freeze(&self, digest: Option<&str>) -> TargetFreeze {
        let status = self.owner.status.as_ref().filter(|status| status.revision == Some(self.target.spec.pin.revision));
        let digest = digest.or_else(|| status?.digest.as_deref());
        TargetFreeze::new(&self.freezes, &self.owner, &self.cluster, (&self.target.spec.pin, digest), self.read_at)
    }

    /// Has `waker` woken when one of the freezes changes. Only a target that they may hold does this: a new freeze must not cost
    /// a pass for each target of the fleet.
    pub fn follow_freezes(&self, hub: &Hub, waker: &Waker) {
        for freeze in self.freezes.iter().filter(|freeze| freeze.spec.selects(&self.cluster)) {
            if freeze.spec.rollout_selector.is_some() {
                hub.rollouts.get(&self.rollout, waker);
            }
            if hub.freezes.get(&Key::new(&**freeze), waker).is_none_or(|now| now.spec != freeze.spec) {
                waker.notify_one();
            }
        }
    }

    fn active_freezes(&self) -> impl Iterator<Item = (Option<&String>, Option<i64>)> {
        let active = self.freezes.iter().filter(|freeze| freeze.spec.phase(self.read_at) == FreezePhase::Active);
        active.map(|freeze| (freeze.metadata.uid.as_ref(), freeze.metadata.generation))
    }

    pub fn allow_writing(&self, hub: &Hub, key: &Key, waker: &Waker) -> bool {
        Self::read(hub, key, waker).is_some_and(|now| {
            now.target.spec.pin == self.target.spec.pin
                && !now.cluster.spec.suspend
                && now.account == self.account
                && now.active_freezes().eq(self.active_freezes())
        })
    }

    /// What these policies ask for that the cluster's agent, if it has one, cannot do.
    pub fn beyond_agent(&self, policies: &[RenderedPolicy]) -> Option<Failure> {
        self.cluster.spec.open_cluster_management.as_ref()?;
        tranche_render::beyond_agent(policies, self.account.is_some())
    }

    /// Who else has a claim. That takes a render for each rollout, so it is worked out only when it can matter.
    pub async fn others(
        &self,
        deps: &TargetDeps,
        waker: &Waker,
        observed: &Observed<'_>,
        inventory: &Inventory,
    ) -> Result<Others, HubError> {
        let live = || {
            observed.object_states.values().filter_map(|object_state| {
                if let ObjectState::Present(live) = object_state { Some(live) } else { None }
            })
        };
        let owner = Some(self.rollout.to_string());
        let contested = live().any(|live| live.owner.is_some() && live.owner != owner)
            || (!observed.object_states.is_empty()
                && inventory.0.iter().any(|entry| entry.informed || !observed.objects.contains_key(&entry.id)));
        let mut others =
            if contested { deps.inputs.others(&self.rollout, &self.cluster, waker).await? } else { Others::default() };
        let marked = live().filter_map(|live| live.cluster.as_ref()).filter(|name| *name != self.cluster.name());
        let has_target = |name: &&String| {
            deps.hub.targets.get(&self.rollout.sibling(names::target(&self.rollout.name, name)), waker).is_some()
        };
        others.twins = marked.filter(has_target).cloned().collect();
        Ok(others)
    }
}
