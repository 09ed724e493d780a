//! Whether a rollout's status is about its inputs as they are now. Editing one does not change the rollout, so until the
//! operator has seen the edit the status still tells of the run before.

use std::sync::Arc;

use anyhow::Result;
use kube::{Client, ResourceExt};
use tranche_api::{Action, ClusterGroupRollout, FleetOverride, FleetPolicy, Phase, RolloutStatus, RolloutTarget};
use tranche_plan::rollout::{self, selects};
use tranche_render::Location;

use super::fetch;
use crate::{
    connection::Transient,
    fleet::Fleet,
    forecast::{self, Forecast, StoredRollout},
    hub,
};

/// The reasons of a halt that is about the inputs. The operator knows of faults in them that cannot be seen from here.
const BAD_INPUT: [&str; 10] = [
    "SourceUnavailable",
    "VerificationFailed",
    "RenderFailed",
    "PolicyNotFound",
    "ClusterNotFound",
    "NoClustersSelected",
    "RevisionTooLarge",
    "DependencyCycle",
    "InvalidSpec",
    "RenderChanged",
];

/// An error if the hub does not answer, or the user may not read enough to tell.
pub async fn has_caught_up(hub: &Client, rollout: &ClusterGroupRollout, status: &RolloutStatus) -> Result<bool> {
    if Some(status.observed_generation) != rollout.metadata.generation {
        return Ok(false);
    }
    if let Some(source) = &rollout.spec.promote_from {
        return has_been_promoted(hub, &source.rollout, status).await;
    }
    let is_bad_input = status.ready().is_some_and(|ready| BAD_INPUT.contains(&&*ready.reason));
    let (policies, overrides) =
        tokio::try_join!(hub::list::<FleetPolicy>(hub, ""), hub::list::<FleetOverride>(hub, ""))?;
    let listed: Vec<_> = policies.iter().filter(|policy| rollout.spec.policies.contains(&policy.name_any())).collect();
    // An input's status is written after the rollouts have answered it.
    let observed = (listed.iter().map(|policy| (&policy.metadata, policy.status.as_ref())))
        .chain(overrides.iter().map(|input| (&input.metadata, input.status.as_ref().map(|status| &status.progress))))
        .all(|(metadata, status)| status.map(|status| status.observed_generation) == metadata.generation);
    let exists = |name: &String| overrides.iter().any(|input| input.name_any() == *name);
    let has_lost_one = listed.len() < rollout.spec.policies.len()
        || status.inputs.iter().any(|input| input.kind == "FleetOverride" && !exists(&input.name));
    // A viewer may not read the Secrets that the last check takes, and could not have edited them either.
    let or_unreadable = |error: anyhow::Error| if error.is::<Transient>() { Err(error) } else { Ok(true) };
    let is_answered = observed
        && (is_bad_input || !has_lost_one)
        && needs_no_run(hub, rollout, status, is_bad_input).await.or_else(or_unreadable)?;
    Ok(is_answered && fetch::rollout(hub, &rollout.name_any()).await?.resource_version() == rollout.resource_version())
}

/// Whether a rollout has what its source has passed, and will get nothing more from it as things stand.
async fn has_been_promoted(hub: &Client, source: &str, status: &RolloutStatus) -> Result<bool> {
    let rollouts = hub::list::<ClusterGroupRollout>(hub, "").await?;
    let source = rollouts.iter().find(|it| it.name_any() == source && it.metadata.deletion_timestamp.is_none());
    let Some((source, theirs)) = source.and_then(|it| Some((it, it.status.as_ref()?))) else { return Ok(true) };
    let is_bad_input = status.ready().is_some_and(|ready| BAD_INPUT.contains(&&*ready.reason));
    Ok(match theirs.phase {
        _ if is_bad_input => true,
        Some(Phase::Succeeded) => {
            let is_taken = theirs.stable_revision != theirs.revision
                || theirs.digest.as_ref() == status.held.as_ref().or(status.digest.as_ref());
            is_taken && Box::pin(has_caught_up(hub, source, theirs)).await?
        }
        phase => phase.is_some_and(Phase::is_stopped),
    })
}

/// Asks the planner about the inputs that have no status to tell by: sources, secret variables and clusters.
async fn needs_no_run(
    hub: &Client,
    rollout: &ClusterGroupRollout,
    status: &RolloutStatus,
    is_bad_input: bool,
) -> Result<bool> {
    let mut fleet = Fleet::default()
        .laid_over_with_sources_of(hub, |policy| rollout.spec.policies.contains(&policy.name_any()))
        .await?;
    // A registry is the operator's to ask: what it has not found yet is no edit of the user's.
    fleet
        .fetch_artifacts(Some(hub), &rollout.spec.policies, |location| matches!(location, Location::ConfigMap(_)))
        .await?;
    fleet.fall_back_on_stored(hub, rollout).await;
    let selected = fleet.clusters.values().filter(|cluster| selects(&rollout.spec, cluster)).count();
    let counted = status.summary.as_ref().map_or(0, |summary| summary.total as usize);
    let Ok((content, parts)) = forecast::inputs(&fleet, rollout) else { return Ok(is_bad_input) };
    if is_bad_input {
        return Ok(!would_be_seen_here(status, &fleet, rollout));
    }
    let has_succeeded = status.phase == Some(Phase::Succeeded);
    if status.held.as_deref().or(status.digest.as_deref()) != Some(content.digest())
        || (has_succeeded && selected > counted)
    {
        return Ok(false);
    }
    let stored = StoredRollout::read(hub, rollout).await?;
    let variables = stored.variables(hub, (&mut fleet, rollout), Some(&content)).await?;
    let is_deselected = |target: &Arc<RolloutTarget>| {
        let cluster = fleet.clusters.get(&target.spec.cluster);
        target.spec.pin.action == Action::Apply
            && cluster.is_none_or(|it| !it.spec.suspend && !selects(&rollout.spec, it))
    };
    if has_succeeded && stored.targets.iter().any(is_deselected) {
        return Ok(false);
    }
    let mut rollout = rollout.clone();
    rollout.spec.strategy.settle = "0s".into();
    let forecast = Forecast { inputs: Ok((&content, &parts)), ..Forecast::new(&fleet, &rollout, &stored, &variables) };
    Ok(forecast.ask(stored.newest(), rollout::next_revision) == Ok(None))
}

/// Whether the status tells of a fault that reading the policies and the clusters would have shown, and did not.
fn would_be_seen_here(status: &RolloutStatus, fleet: &Fleet, rollout: &ClusterGroupRollout) -> bool {
    let (spec, Some(ready)) = (&rollout.spec, status.ready()) else { return false };
    match &*ready.reason {
        "PolicyNotFound" => true,
        "InvalidSpec" => {
            // What is wrong with a chart's renders shows only to helm.
            let without_charts = fleet.policies.iter().filter(|policy| policy.spec.helm.is_none());
            without_charts
                .map(ResourceExt::name_any)
                .any(|name| ready.message.starts_with(&format!("Halted: FleetPolicy {name}: ")))
        }
        "ClusterNotFound" => {
            spec.clusters.iter().chain(&spec.strategy.canaries).all(|name| fleet.clusters.contains_key(name))
        }
        "NoClustersSelected" => {
            status.summary.as_ref().is_none_or(|summary| summary.total == 0)
                && fleet.clusters.values().any(|cluster| selects(spec, cluster))
        }
        _ => false,
    }
}
