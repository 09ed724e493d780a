//! Asking the operator's own planner about a rollout, from outside and without writing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, Part, RolloutTarget, Site, marks, names};
use tranche_operator::{Revision, read_revision};
use tranche_plan::rollout::{self, Facts, Peer, Problem, Unknowns};
use tranche_render::{Content, Holdings, SecretVariables, secret_data};

use crate::fleet::{self, Fleet, Variables};

pub async fn targets(hub: &Client, rollout: &str) -> Result<Vec<Arc<RolloutTarget>>> {
    Ok(fleet::list(hub, &format!("{}={rollout}", marks::ROLLOUT)).await?.into_iter().map(Arc::new).collect())
}

pub async fn revision(hub: &Client, rollout: &str, number: u64) -> Result<Revision> {
    read_revision(rollout, number, |name| fleet::secret(hub, name)).await.map_err(|error| anyhow!("{error}"))
}

/// The content of a rollout's policies and overrides as they are in this fleet.
pub fn inputs(fleet: &Fleet, rollout: &ClusterGroupRollout) -> Result<(Content, Vec<Part>), Problem> {
    let policy = |name: &String| {
        fleet.policies.iter().find(|it| it.name_any() == *name).ok_or_else(|| Problem::policies_not_found(&[name]))
    };
    let policies: Vec<_> = rollout.spec.policies.iter().map(policy).collect::<Result<_, _>>()?;
    fleet.content(&policies).map_err(|error| Problem::invalid(&error.to_string()))
}

/// What the hub has of a rollout.
#[derive(Default)]
pub struct Stored {
    pub targets: Vec<Arc<RolloutTarget>>,
    pub revisions: BTreeMap<u64, Revision>,
}

impl Stored {
    /// Also adds the secret variables that its pins name.
    pub async fn read(hub: &Client, rollout: &ClusterGroupRollout, variables: &mut Variables) -> Result<Self> {
        let name = rollout.name_any();
        let mut stored = Self { targets: targets(hub, &name).await?, revisions: BTreeMap::new() };
        let pins = || stored.targets.iter().map(|target| &target.spec.pin);
        for number in pins()
            .map(|pin| pin.revision)
            .chain(rollout.status.as_ref().and_then(|it| it.revision))
            .collect::<BTreeSet<_>>()
        {
            stored.revisions.insert(number, revision(hub, &name, number).await?);
        }
        for digest in pins().filter_map(|pin| pin.secret_variables.as_ref()) {
            if !variables.values.contains_key(digest) {
                let pinned = fleet::secret(hub, names::variables_prefix(&name) + digest).await?;
                variables.values.extend(pinned.map(|secret| (digest.clone(), SecretVariables(secret_data(secret)))));
            }
        }
        Ok(stored)
    }
}

/// A rollout's facts, as far as they can be known outside the operator.
pub struct Forecast<'a> {
    pub fleet: &'a Fleet,
    pub rollout: &'a ClusterGroupRollout,
    pub targets: &'a [Arc<RolloutTarget>],
    pub variables: &'a Variables,
    pub inputs: Result<(&'a Content, &'a [Part]), Problem>,
    pub holdings: Holdings,
}

impl Forecast<'_> {
    pub fn ask<T>(&self, newest: Option<&Revision>, ask: impl FnOnce(&Facts) -> T) -> T {
        let renderer = |content| move |site: Site| self.holdings.of(content, self.variables.at(site));
        let inputs = self.inputs.as_ref().map(|&(content, parts)| (content.digest(), parts, renderer(content)));
        let stored = newest.map(|newest| (&newest.head, renderer(&newest.content)));
        let peer = |it: &ClusterGroupRollout| Peer {
            rollout: Arc::new(it.clone()),
            digest: None,
            offline: Default::default(),
        };
        let (status, clusters) = (self.rollout.status.clone().unwrap_or_default(), self.fleet.all_clusters());
        ask(&Facts {
            secret_variables: &self.variables.digests,
            peers: &self.fleet.rollouts.values().map(peer).collect::<Vec<_>>(),
            inputs: match &inputs {
                Ok((digest, parts, render)) => Ok(rollout::Inputs { digest, parts, render }),
                Err(problem) => Err((*problem).clone()),
            },
            newest: stored.as_ref().map(|(head, render)| rollout::Revision { head, render }),
            stored: &newest.map(|newest| newest.head.number).into_iter().collect(),
            ..Unknowns::default().facts(Timestamp::now(), (self.rollout, &status), &clusters, self.targets)
        })
    }
}
