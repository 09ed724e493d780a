//! Gathering the facts of one pass.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, Phase, RolloutApproval, RolloutTarget,
    State, names,
};
use tranche_plan::{
    fleet::Load,
    rollout::{self, PeerRollout, RolloutFacts, selects},
};

use super::state::RolloutController;
use crate::{
    hub::{error::HubError, unreadable},
    sources::resolver::CurrentInputs,
    storage::revisions::{Revision, RevisionError},
};

pub struct Reading {
    pub inputs: CurrentInputs,
    pub approvals: Vec<Arc<RolloutApproval>>,
    pub targets: Vec<Arc<RolloutTarget>>,
    pub unverified: BTreeSet<String>,
    pub clusters: Vec<Arc<FleetCluster>>,
    /// Whether the inputs or a revision at hand have a chart, and whether a render of one is missing.
    pub has_charts: bool,
    pub lacks_renders: bool,
    pub budgets: Vec<Arc<FleetBudget>>,
    pub load: Load,
    freezes: Vec<Arc<FleetFreeze>>,
    notifiers: Vec<Arc<FleetNotifier>>,
    stored: BTreeSet<u64>,
    peers: Vec<PeerRollout>,
}

impl RolloutController {
    pub(super) async fn read(&mut self, rollout: &ClusterGroupRollout) -> Result<Reading, HubError> {
        self.resolve_doubts().await?;
        self.deps.ledgers.release(&self.key);
        let (hub, key, waker) = (&*self.hub, &self.key, &self.waker);
        let mut inputs = self.deps.inputs.resolve(rollout, waker).await?;
        let stored = self.deps.revisions.numbers(key, waker);
        self.newest = self.load(stored.last().copied()).await?;
        self.stable = self.load(self.status.stable_revision).await?;
        self.forced = self.load(self.status.run.as_ref().and_then(|run| run.forced)).await?;
        self.gates.collect();
        self.pre_caching.collect(self.status.run.as_ref().map_or(0, |run| run.retries));
        self.preflight.collect(self.newest.as_ref().map_or(0, |newest| newest.head.number));

        // Before the targets, so that a cluster counts as verified only with the status that was.
        let unverified = self.deps.reports.unverified(key, waker, self.status.phase == Some(Phase::Succeeded));
        let clusters = hub.clusters.with_prefix(&key.sibling(""), waker);
        let mut targets = hub.targets.with_prefix(&key.sibling(names::target_prefix(&key.name)), waker);
        targets.retain(|target| target.spec.rollout == key.name);
        self.gates.log.keep(&targets);
        let has_target = |cluster: &FleetCluster| targets.iter().any(|target| target.spec.cluster == cluster.name());
        let placeholders = clusters.iter().map(|it| &**it).filter(|cluster| !unreadable::is_readable(*cluster));
        let ours = placeholders.filter(|cluster| selects(&rollout.spec, cluster) || has_target(cluster));
        let mut errors = ours
            .filter_map(unreadable::spec_error)
            .chain(targets.iter().filter_map(|it| unreadable::spec_error(&**it)));
        match (errors.next(), &mut inputs.resolved, &self.newest) {
            (Some(error), resolved, _) => *resolved = Err(error),
            // Inputs that have not changed are rendered by the rules of their revision.
            (None, Ok(resolved), Some(newest)) if resolved.content.digest() == newest.content.digest() => {
                resolved.rendered_as = newest.content.clone();
            }
            _ => {}
        }
        let mut approvals = hub.approvals.with_prefix(&key.sibling(""), waker);
        approvals.retain(|approval| approval.spec.rollout == key.name);

        let contents = inputs.resolved.iter().map(|it| &it.content).chain(self.revisions().map(|it| &it.content));
        let used = contents.flat_map(|content| content.variables()).cloned().collect();
        let with_secrets = clusters.iter().map(|it| &**it).filter(|it| !it.spec.variables_from.is_empty());
        let selected: Vec<_> = with_secrets.filter(|cluster| selects(&rollout.spec, cluster)).collect();
        self.variables.refresh((hub, key, waker), &selected, &targets, &used).await?;
        let peers = self.peers(rollout).await?;
        let budgets = hub.budgets.with_prefix(&key.sibling(""), waker);
        let load = if budgets.is_empty() { Load::default() } else { self.deps.ledgers.load(hub, key) };
        // A notifier's status changes with each message, and matters only to a rollout whose message it has yet to take.
        if self.status.newest_notification().is_some() {
            hub.notifiers.follow(&key.sibling(""), waker);
        }
        let reading = Reading {
            notifiers: hub.notifiers.peek_prefix(&key.sibling("")),
            budgets,
            load,
            freezes: hub.freezes.with_prefix(&key.sibling(""), waker),
            inputs,
            approvals,
            targets,
            unverified,
            clusters,
            has_charts: false,
            lacks_renders: false,
            stored,
            peers,
        };
        let masks = self.with_facts(rollout, &reading, |facts| self.variables.renderer.masks(facts));
        self.variables.renderer.mask(masks);
        Ok(reading)
    }

    async fn peers(&self, rollout: &ClusterGroupRollout) -> Result<Vec<PeerRollout>, HubError> {
        let (needed, mut peers) = (&rollout.spec.depends_on, Vec::new());
        let fleet = if needed.is_empty() && rollout.spec.promote_from.is_none() {
            Vec::new()
        } else {
            self.hub.rollouts.with_prefix(&self.key.sibling(""), &self.waker)
        };
        for rollout in fleet {
            let (mut digest, mut offline) = (None, HashSet::new());
            if needed.contains(&rollout.name_any()) {
                digest = self
                    .deps
                    .inputs
                    .resolve(&rollout, &self.waker)
                    .await?
                    .resolved
                    .ok()
                    .map(|it| it.content.digest().to_owned());
                let targets = self
                    .hub
                    .targets
                    .with_prefix(&self.key.sibling(names::target_prefix(&rollout.name_any())), &self.waker);
                let skipped = targets.iter().filter(|it| it.spec.pin.skipped && it.state() == State::Skipped);
                offline.extend(skipped.map(|target| target.spec.cluster.clone()));
            }
            peers.push(PeerRollout { rollout, digest, offline });
        }
        Ok(peers)
    }

    pub(super) async fn load(&self, number: Option<u64>) -> Result<Option<Arc<Revision>>, HubError> {
        let Some(number) = number else { return Ok(None) };
        match self.deps.revisions.load(&self.key, number).await {
            Ok(revision) => Ok(Some(revision)),
            Err(RevisionError::Lost(_)) => Ok(None),
            Err(RevisionError::Fetch(error)) => Err(error),
            Err(error @ RevisionError::UnknownFormat(_)) => Err(HubError::local("go on", &error)),
        }
    }

    pub(super) fn with_facts<T>(
        &self,
        rollout: &ClusterGroupRollout,
        reading: &Reading,
        ask: impl FnOnce(&RolloutFacts) -> T,
    ) -> T {
        let renderer = |content| self.variables.renderer.summaries(content);
        let inputs = reading.inputs.resolved.as_ref().map(|inputs| (inputs, renderer(&inputs.rendered_as)));
        let newest = self.newest.as_ref().map(|newest| (newest, renderer(&newest.content)));
        let stable = self.stable.as_ref().map(|stable| (stable, renderer(&stable.content)));
        let forced = self.forced.as_ref().map(|forced| (forced, renderer(&forced.content)));
        let (endpoints, now) = (&self.deps.checks.endpoints, Timestamp::now());
        let [prometheus, webhooks] =
            [&endpoints.prometheus, &endpoints.webhooks].map(|it| it.keys().cloned().collect());
        let facts = RolloutFacts {
            now,
            rollout,
            status: &self.status,
            clusters: &reading.clusters,
            secret_variables: &self.variables.renderer.digests,
            secret_keys: &|digest| self.variables.renderer.keys(digest),
            masked: &self.variables.renderer.masked,
            forced: forced.as_ref().map(|(forced, render)| rollout::RevisionRef { head: &forced.head, render }),
            approvals: &reading.approvals,
            preflight: &self.preflight.verdicts,
            pulls: &self.pre_caching.log,
            gates: &self.gates.log,
            prometheus: Some(&prometheus),
            webhooks: Some(&webhooks),
            notifiers: &reading.notifiers,
            freezes: &reading.freezes,
            budgets: &reading.budgets,
            load: &reading.load,
            peers: &reading.peers,
            watching_since: self.began,
            stable: stable.as_ref().map(|(stable, render)| rollout::RevisionRef { head: &stable.head, render }),
            targets: &reading.targets,
            newest_pinned: rollout::newest_pinned(&reading.targets),
            unverified: &reading.unverified,
            inputs: match &inputs {
                Ok((inputs, render)) => {
                    Ok(rollout::Inputs { digest: inputs.content.digest(), parts: &inputs.parts, render })
                }
                Err(error) => Err((*error).clone()),
            },
            newest: newest.as_ref().map(|(newest, render)| rollout::RevisionRef { head: &newest.head, render }),
            stored: &reading.stored,
            settling: &self.settling,
        };
        // The planner renders each cluster that it has not seen with this content.
        tokio::task::block_in_place(|| ask(&facts))
    }
}
