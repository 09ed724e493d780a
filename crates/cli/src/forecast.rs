//! Asking the operator's own planner about a rollout, from outside and without writing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, Part, RolloutTarget, marks, names};
use tranche_operator::{Renderer, Revision, read_revision};
use tranche_plan::rollout::{self, EmptyMemory, PeerRollout, RolloutFacts, SpecError};
use tranche_render::{Content, SecretVariables, secret_data};

use crate::{fleet::Fleet, hub};

pub async fn targets(hub: &Client, rollout: &str) -> Result<Vec<Arc<RolloutTarget>>> {
    Ok(hub::list_cached(hub, &format!("{}={rollout}", marks::ROLLOUT)).await?.into_iter().map(Arc::new).collect())
}

pub async fn revision(hub: &Client, rollout: &str, number: u64) -> Result<Revision> {
    read_revision(rollout, number, |name| hub::secret(hub, name)).await.map_err(|error| anyhow!("{error}"))
}

/// The content of a rollout's policies and overrides as they are in this fleet.
pub fn inputs(fleet: &Fleet, rollout: &ClusterGroupRollout) -> Result<(Content, Vec<Part>), SpecError> {
    let policy = |name: &String| {
        fleet.policies.iter().find(|it| it.name_any() == *name).ok_or_else(|| SpecError::policies_not_found(&[name]))
    };
    let names = fleet
        .policies_of(rollout)
        .ok_or_else(|| SpecError::invalid("promoteFrom leads to no rollout that has policies"))?;
    let policies: Vec<_> = names.iter().map(policy).collect::<Result<_, _>>()?;
    let (content, parts) = fleet.content(&policies)?;
    fleet.chart_faults.get(&rollout.name_any()).cloned().map_or(Ok(()), Err)?;
    fleet.renders.get(&rollout.name_any()).inspect(|renders| content.use_renders(renders));
    Ok((content, parts))
}

/// What the hub has of a rollout.
#[derive(Default)]
pub struct StoredRollout {
    pub targets: Vec<Arc<RolloutTarget>>,
    /// The current revision, those that are pinned, and the stable one if it can be read.
    pub revisions: BTreeMap<u64, Arc<Revision>>,
}

impl StoredRollout {
    pub async fn read(hub: &Client, rollout: &ClusterGroupRollout) -> Result<Self> {
        let (name, status) = (rollout.name_any(), rollout.status.as_ref());
        let mut stored = Self { targets: targets(hub, &name).await?, revisions: BTreeMap::new() };
        let pinned = stored.targets.iter().map(|target| target.spec.pin.revision);
        for number in pinned.chain(status.and_then(|it| it.revision)).collect::<BTreeSet<_>>() {
            stored.revisions.insert(number, Arc::new(revision(hub, &name, number).await?));
        }
        let forced = status.and_then(|it| it.run.as_ref()?.forced);
        stored.add(hub, &name, status.and_then(|it| it.stable_revision).into_iter().chain(forced)).await;
        Ok(stored)
    }

    /// Adds those of these revisions that can be read.
    pub async fn add(&mut self, hub: &Client, rollout: &str, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            if !self.revisions.contains_key(&number) {
                self.revisions.extend(revision(hub, rollout, number).await.map(|it| (number, Arc::new(it))));
            }
        }
    }

    pub fn newest(&self) -> Option<&Revision> {
        self.revisions.values().last().map(|newest| &**newest)
    }

    /// The secret variables that its revisions and these inputs use: the clusters' own, those that pins name, and those
    /// that a rollback makes of the two. Their charts are given the renders that the hub has.
    pub async fn variables(
        &self,
        hub: &Client,
        (fleet, rollout): (&mut Fleet, &ClusterGroupRollout),
        inputs: Option<&Content>,
    ) -> Result<Renderer> {
        let mut used = BTreeSet::new();
        for content in self.revisions.values().map(|revision| &*revision.content).chain(inputs) {
            fleet.fetch_variables(hub, content).await?;
            used.extend(content.variables().iter().cloned());
            if content.has_charts() {
                content.use_renders(&fleet.renders_of(Some(hub), &rollout.name_any()).await?);
            }
        }
        let mut variables = fleet.variables_among(&used);
        let pinned = self.targets.iter().flat_map(|target| target.spec.pin.kept_variables());
        let unknown: BTreeSet<_> = pinned.filter(|digest| !variables.values.contains_key(*digest)).cloned().collect();
        let read = |digest: String| async move {
            let secret = hub::secret(hub, names::variables_prefix(&rollout.name_any()) + &digest).await?;
            anyhow::Ok(secret.map(|secret| (digest, Arc::new(SecretVariables(secret_data(secret))))))
        };
        let pinned: Vec<_> = stream::iter(unknown).map(read).buffer_unordered(32).try_collect().await?;
        variables.values.extend(pinned.into_iter().flatten());

        let masks = Forecast::new(fleet, rollout, self, &variables).ask(self.newest(), |facts| variables.masks(facts));
        variables.mask(masks);
        Ok(variables)
    }
}

/// A rollout's facts, as far as they can be known outside the operator.
pub struct Forecast<'a> {
    pub fleet: &'a Fleet,
    pub rollout: &'a ClusterGroupRollout,
    pub stored: &'a StoredRollout,
    pub variables: &'a Renderer,
    pub inputs: Result<(&'a Content, &'a [Part]), SpecError>,
}

impl<'a> Forecast<'a> {
    /// One that has no inputs.
    pub fn new(
        fleet: &'a Fleet,
        rollout: &'a ClusterGroupRollout,
        stored: &'a StoredRollout,
        variables: &'a Renderer,
    ) -> Self {
        let inputs = Err(SpecError::invalid("the policies have not been read"));
        Self { fleet, rollout, stored, variables, inputs }
    }

    pub fn ask<T>(&self, newest: Option<&Revision>, ask: impl FnOnce(&RolloutFacts) -> T) -> T {
        let stable = self.rollout.status.as_ref().and_then(|status| status.stable_revision);
        self.ask_with_stable(newest, stable, ask)
    }

    /// The same, with another revision at hand than the stable one.
    pub fn ask_with_stable<T>(
        &self,
        newest: Option<&Revision>,
        stable: Option<u64>,
        ask: impl FnOnce(&RolloutFacts) -> T,
    ) -> T {
        let renderer = |content| self.variables.summaries(content);
        let inputs = self.inputs.as_ref().map(|&(content, parts)| (content.digest(), parts, renderer(content)));
        let (status, clusters) = (self.rollout.status.clone().unwrap_or_default(), self.fleet.all_clusters());
        let stored = |number: Option<u64>| self.stored.revisions.get(&number?).map(|revision| &**revision);
        let revisions = [newest, stored(stable), stored(status.run.as_ref().and_then(|run| run.forced))];
        let rendering = revisions.map(|it| it.map(|revision| (&revision.head, renderer(&revision.content))));
        let [current, stable, forced] =
            rendering.each_ref().map(|it| it.as_ref().map(|(head, render)| rollout::RevisionRef { head, render }));
        let peer = |it: &ClusterGroupRollout| PeerRollout {
            rollout: Arc::new(it.clone()),
            digest: None,
            offline: Default::default(),
        };
        let known = self.stored.revisions.keys().chain(&status.proven).copied();
        ask(&RolloutFacts {
            secret_variables: &self.variables.digests,
            secret_keys: &|digest| self.variables.keys(digest),
            masked: &self.variables.masked,
            peers: &self.fleet.rollouts.values().map(peer).collect::<Vec<_>>(),
            inputs: match &inputs {
                Ok((digest, parts, render)) => Ok(rollout::Inputs { digest, parts, render }),
                Err(problem) => Err((*problem).clone()),
            },
            newest: current,
            stable,
            forced,
            stored: &known.chain(newest.map(|newest| newest.head.number)).collect(),
            ..EmptyMemory::default().facts(Timestamp::now(), (self.rollout, &status), &clusters, &self.stored.targets)
        })
    }
}
