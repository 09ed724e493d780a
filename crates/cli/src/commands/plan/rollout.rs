//! What one rollout would do.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, ClusterStatus, RevisionHead, RolloutStatus, Stage, StageApproval, State};
use tranche_operator::{Renderer, Revision};
use tranche_plan::rollout::{self, selects};

use super::{
    comparison::{Comparison, Findings, pinned},
    live::LiveComparison,
    report::{Finding, Planned, PlannedBatch},
};
use crate::{
    fleet::Fleet,
    forecast::{Forecast, StoredRollout, inputs},
    member::MemberAccess,
};

/// What the hub would have of a rollout, going by the `--base` folder.
pub struct RolledOut {
    pub stored: StoredRollout,
    pub status: RolloutStatus,
    pub variables: Renderer,
}

/// Fetches a rollout's sources, and renders its charts for its clusters. A fault is noted for its own plan.
pub async fn prepare(hub: Option<&Client>, fleet: &mut Fleet, rollout: &ClusterGroupRollout) -> Result<()> {
    let policies = fleet.policies_of(rollout).unwrap_or_default();
    fleet.fetch_artifacts(hub, &policies, |_| true).await?;
    if let Some(hub) = hub {
        fleet.fall_back_on_stored(hub, rollout).await;
    }
    let Some((content, _)) = inputs(fleet, rollout).ok().filter(|(content, _)| content.has_charts()) else {
        return Ok(());
    };
    content.use_renders(&fleet.renders_of(hub, &rollout.name_any()).await?);
    if let Some(hub) = hub {
        fleet.fetch_variables(hub, &content).await?;
    }
    let variables = fleet.variables(&content);
    let selected = || fleet.clusters.values().filter(|cluster| selects(&rollout.spec, cluster));
    let ask = || selected().for_each(|cluster| drop(variables.summaries(&content)(variables.current(cluster).site)));
    if let Err(fault) = fleet.render_charts(hub, &rollout.name_any(), &variables, ask).await? {
        fleet.chart_faults.insert(rollout.name_any(), fault);
    }
    Ok(())
}

pub async fn plan(
    hub: Option<&Client>,
    access: &MemberAccess,
    fleet: &mut Fleet,
    mut rollout: ClusterGroupRollout,
    base: Option<RolledOut>,
    live: bool,
) -> Result<Planned> {
    let mut planned = Planned { name: rollout.name_any(), ..Planned::default() };
    let source = rollout.spec.promote_from.as_ref().map(|source| &source.rollout);
    let (content, parts) = match inputs(fleet, &rollout) {
        Ok((content, parts)) => (Arc::new(content), parts),
        Err(_) if source.is_some_and(|source| !fleet.rollouts.contains_key(source)) => {
            planned
                .warnings
                .extend(source.map(|it| Finding::general(format!("the rollout {it} of promoteFrom does not exist"))));
            return Ok(planned);
        }
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    let (stored, variables) = match (hub, base) {
        (Some(hub), _) => {
            let stored = StoredRollout::read(hub, &rollout).await?;
            let variables = stored.variables(hub, (fleet, &rollout), Some(&content)).await?;
            (stored, variables)
        }
        (None, Some(base)) => {
            let mut variables = fleet.variables(&content);
            variables.values.extend(base.variables.values);
            rollout.status = Some(base.status);
            (base.stored, variables)
        }
        (None, None) => (StoredRollout::default(), fleet.variables(&content)),
    };
    let fleet = &*fleet;
    // What would happen once the inputs had settled and nothing held the run up.
    (rollout.spec.strategy.settle, rollout.spec.preflight) = ("0s".into(), false);
    let forecast = Forecast { inputs: Ok((&content, &parts)), ..Forecast::new(fleet, &rollout, &stored, &variables) };
    let newest = stored.newest();
    let content_for = |head: &RevisionHead| {
        let held = head.hold.as_ref().and_then(|hold| stored.revisions.get(&hold.content_of));
        held.map_or(&content, |held| &held.content).clone()
    };
    let ask = || drop((forecast.ask(newest, rollout::next_revision), forecast.ask(newest, rollout::every_cluster)));
    let rendered = fleet.render_charts(hub, &planned.name, &variables, ask).await?;
    let made = match rendered.and_then(|()| forecast.ask(newest, rollout::next_revision)) {
        Ok(head) => head.map(|head| Revision { content: content_for(&head), head }),
        Err(problem) => return Ok(Planned { halts: Some(problem.to_string()), ..planned }),
    };
    let current = made.as_ref().or(newest);
    let held = current.filter(|current| current.head.hold.is_some());
    let content = held.map_or(&content, |held| &held.content);
    let is_rolled_back =
        rollout.status.as_ref().and_then(|status| status.run.as_ref()).is_some_and(|run| run.rollback.is_some());
    planned.stays_rolled_back = held.is_some() || (is_rolled_back && made.is_none());
    (planned.digest, planned.is_new) = (Some(content.digest().to_owned()), made.is_some());
    (planned.revision, planned.cause) = current.map(|it| (it.head.number, it.head.cause.clone())).unzip();
    planned.needs_approval = forecast.ask(current, rollout::needs_approval);

    let clusters = forecast.ask(current, rollout::every_cluster);
    let mut to_compare = Vec::new();
    let targets: HashMap<_, _> = stored.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
    let elsewhere = fleet.rollouts.values().filter(|other| other.name_any() != planned.name);
    let elsewhere = elsewhere.filter_map(|other| Some((other, inputs(fleet, other).ok()?.0))).collect();
    let mut comparison = Comparison {
        content,
        is_held: held.is_some(),
        stored: &stored,
        variables: &variables,
        elsewhere,
        found: Findings::default(),
    };
    for (status, cluster) in clusters.iter().filter_map(|status| Some((status, &**fleet.clusters.get(&status.name)?))) {
        let selected = selects(&rollout.spec, cluster);
        let summary = forecast.variables.summaries(content)(comparison.target(cluster).site);
        let applied = summary.objects.iter().filter(|_| selected).flat_map(|object| object.overrides.iter());
        planned.overrides.extend(applied.map(|name| name.to_string()));
        let stage = rollout::stage_of(&rollout.spec, cluster).filter(|_| selected);
        if place(status, stage, &mut planned) {
            to_compare.extend((live && selected).then(|| (cluster, comparison.target(cluster))));
            comparison.cluster(
                cluster,
                (selected, rollout.spec.service_account.is_some()),
                targets.get(cluster.name()).copied(),
            );
        }
    }
    comparison.finish(hub, access, rollout.spec.service_account.as_ref(), &mut planned).await;
    if planned.is_new {
        planned.warnings.extend(content.unknown_references().into_iter().map(Finding::general));
    }
    if let Some(hub) = hub.filter(|_| live) {
        let pinned = &|cluster: &str| pinned(&stored, &variables, targets.get(cluster).copied());
        let members = LiveComparison {
            hub,
            access,
            rollout: &rollout,
            content,
            revision: planned.revision.unwrap_or_default(),
            salt: current.and_then(|revision| revision.head.salt.as_deref()),
            pinned,
        };
        members.compare(to_compare, &mut planned).await;
    }
    Ok(planned)
}

/// Puts a cluster in its batch, or among those that have none. Returns whether a turn is ahead of it.
fn place(cluster: &ClusterStatus, stage: Option<&Stage>, planned: &mut Planned) -> bool {
    let name = cluster.name.clone();
    match (cluster.state, cluster.batch) {
        (State::NotApplied, Some(number)) => match planned.batches.last_mut().filter(|last| last.batch == number) {
            Some(batch) => batch.clusters.push(name),
            None => planned.batches.push(PlannedBatch {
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
