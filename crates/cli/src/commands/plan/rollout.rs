//! What one rollout would do.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, ClusterStatus, Part, RolloutTarget, Stage, StageApproval, State, names};
use tranche_operator::Revision;
use tranche_plan::rollout::{self, Problem, selects};
use tranche_render::{Content, Holdings, SecretVariables, secret_data};

use super::{
    report::{Batch, Planned},
    survey::{Found, Survey},
};
use crate::{
    fleet::{self, Fleet, Variables},
    forecast::{self, Forecast},
};

/// What the hub has of a rollout.
#[derive(Default)]
pub struct Stored {
    targets: Vec<Arc<RolloutTarget>>,
    pub revisions: BTreeMap<u64, Revision>,
}

pub async fn plan(hub: Option<&Client>, fleet: &mut Fleet, mut rollout: ClusterGroupRollout) -> Result<Planned> {
    let mut planned = Planned { name: rollout.name_any(), ..Planned::default() };
    let (content, parts) = match inputs(fleet, &rollout) {
        Ok((content, parts)) => (Arc::new(content), parts),
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    if let Some(hub) = hub {
        fleet.fetch_variables(hub, &content).await?;
    }
    let (fleet, mut variables) = (&*fleet, fleet.variables(&content));
    let stored = match hub {
        Some(hub) => stored(hub, &rollout, &mut variables).await?,
        None => Stored::default(),
    };
    // What would happen once the inputs had settled and nothing held the run up.
    (rollout.spec.strategy.settle, rollout.spec.preflight) = ("0s".into(), false);
    let (inputs, holdings) = (Ok((&*content, &*parts)), Holdings::default());
    let forecast =
        Forecast { fleet, rollout: &rollout, targets: &stored.targets, variables: &variables, inputs, holdings };
    let newest = stored.revisions.values().last();
    let made = match forecast.ask(newest, rollout::next_revision) {
        Ok(head) => head.map(|head| Revision { head, content: content.clone() }),
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    let current = made.as_ref().or(newest);
    (planned.digest, planned.is_new) = (Some(content.digest().to_owned()), made.is_some());
    (planned.revision, planned.cause) = current.map(|it| (it.head.number, it.head.cause.clone())).unzip();
    let stages = &rollout.spec.strategy.stages;
    planned.needs_approval = forecast.ask(current, rollout::needs_approval);

    let clusters = forecast.ask(current, rollout::every_cluster);
    let targets: HashMap<_, _> = stored.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
    let elsewhere = fleet.rollouts.values().filter(|other| other.name_any() != planned.name);
    let elsewhere = elsewhere.filter_map(|other| Some((other, self::inputs(fleet, other).ok()?.0))).collect();
    let mut survey =
        Survey { content: &content, stored: &stored, variables: &variables, elsewhere, found: Found::default() };
    for (status, cluster) in clusters.iter().filter_map(|status| Some((status, &**fleet.clusters.get(&status.name)?))) {
        let selected = selects(&rollout.spec, cluster);
        let holding = forecast.holdings.of(&content, variables.of(cluster));
        let applied = holding.objects.iter().filter(|_| selected).flat_map(|object| object.overrides.iter());
        planned.overrides.extend(applied.map(|name| name.to_string()));
        let is_named = rollout::is_canary(&rollout.spec, cluster);
        let stage = stages.iter().find(|stage| selected && !is_named && stage.selects(cluster.labels()));
        if place(status, stage, &mut planned) {
            survey.cluster(
                cluster,
                (selected, rollout.spec.service_account.is_some()),
                targets.get(cluster.name()).copied(),
            );
        }
    }
    survey.finish(hub, rollout.spec.service_account.as_ref(), &mut planned).await;
    Ok(planned)
}

fn inputs(fleet: &Fleet, rollout: &ClusterGroupRollout) -> Result<(Content, Vec<Part>), Problem> {
    let policy = |name: &String| {
        fleet.policies.iter().find(|it| it.name_any() == *name).ok_or_else(|| Problem::policies_not_found(&[name]))
    };
    let policies: Vec<_> = rollout.spec.policies.iter().map(policy).collect::<Result<_, _>>()?;
    fleet.content(&policies).map_err(|error| Problem::invalid(&error.to_string()))
}

async fn stored(hub: &Client, rollout: &ClusterGroupRollout, variables: &mut Variables) -> Result<Stored> {
    let name = rollout.name_any();
    let mut stored = Stored { targets: forecast::targets(hub, &name).await?, revisions: BTreeMap::new() };
    let pins = || stored.targets.iter().map(|target| &target.spec.pin);
    for number in pins()
        .map(|pin| pin.revision)
        .chain(rollout.status.as_ref().and_then(|it| it.revision))
        .collect::<BTreeSet<_>>()
    {
        stored.revisions.insert(number, forecast::revision(hub, &name, number).await?);
    }
    for digest in pins().filter_map(|pin| pin.secret_variables.as_ref()) {
        if !variables.values.contains_key(digest) {
            let pinned = fleet::secret(hub, names::variables_prefix(&name) + digest).await?;
            variables.values.extend(pinned.map(|secret| (digest.clone(), SecretVariables(secret_data(secret)))));
        }
    }
    Ok(stored)
}

/// Puts a cluster in its batch, or among those that have none. Returns whether a turn is ahead of it.
fn place(cluster: &ClusterStatus, stage: Option<&Stage>, planned: &mut Planned) -> bool {
    let name = cluster.name.clone();
    match (cluster.state, cluster.batch) {
        (State::NotApplied, Some(number)) => match planned.batches.last_mut().filter(|last| last.batch == number) {
            Some(batch) => batch.clusters.push(name),
            None => planned.batches.push(Batch {
                batch: number,
                canary: cluster.canary,
                stage: stage.map(|stage| stage.name.clone()),
                needs_approval: stage.is_some_and(|stage| stage.approval == StageApproval::Required),
                clusters: vec![name],
            }),
        },
        (State::Skipped, _) => planned.skipped.push(name),
        _ => planned.unaffected += 1,
    }
    cluster.state == State::NotApplied
}
