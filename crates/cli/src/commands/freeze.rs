//! `tranche freeze` and `tranche unfreeze`.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt, runtime::wait::await_condition};
use tranche_api::{
    FleetCluster, FleetFreeze, FreezeEffect, FreezePhase, FreezeSpec, Selector, count, seconds, some_names,
};
use tranche_plan::fleet::{FleetView, turns_under_way};

use crate::{
    connection::{Connection, call},
    files::BadInput,
    hub,
    names::{self, Kind},
    output::{Format, print, remark, say, titled_table},
    selector, times,
};

const PATIENCE: Duration = Duration::from_secs(15);
/// `-o wide` lists them all.
const MAX_TURNS: usize = 30;

#[derive(clap::Args)]
pub struct FreezeArguments {
    /// A name for the freeze
    #[arg(value_name = "NAME", value_parser = names::resource)]
    freeze: String,
    /// Why. Each rollout that waits shows it
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
    /// Freeze the clusters with these labels, as for kubectl [default: every cluster, unless --cluster is given]
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector::parse)]
    selector: Option<Selector>,
    /// Freeze this FleetCluster, beside any that -l selects. May be repeated
    #[arg(long, value_name = "NAME", value_parser = names::resource)]
    cluster: Vec<String>,
    /// When it ends, such as 2027-01-04T06:00:00Z. With no offset, in UTC [default: when it is deleted]
    #[arg(long, value_name = "TIME", value_parser = times::moment)]
    until: Option<Timestamp>,
    /// How long it lasts, such as 2h or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = times::duration, conflicts_with = "until")]
    length: Option<Duration>,
    /// Let the runs go on without these clusters, which catch up afterwards
    #[arg(long)]
    skip: bool,
}

#[derive(clap::Args)]
pub struct UnfreezeArguments {
    /// The freeze, as NAME, freeze/NAME or freeze NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
}

impl FreezeArguments {
    fn spec(self) -> Result<FreezeSpec, BadInput> {
        let (mut spec, now) = (FreezeSpec::default(), Timestamp::now());
        let after = |length| now.checked_add(length).map_err(|_| BadInput("--for is too long".into()));
        let until = self.until.or(self.length.map(after).transpose()?);
        if let Some(until) = until.filter(|until| *until <= now) {
            return Err(BadInput(format!("--until {until} has passed")));
        }
        spec.cluster_selector = self.selector.or_else(|| self.cluster.is_empty().then(Selector::default));
        (spec.reason, spec.clusters, spec.until) = (self.reason, self.cluster, until.map(seconds));
        spec.effect = if self.skip { FreezeEffect::Skip } else { FreezeEffect::Wait };
        Ok(spec)
    }
}

pub async fn freeze(
    arguments: FreezeArguments,
    connection: &Connection,
    format: Option<Format>,
    is_wide: bool,
) -> Result<ExitCode> {
    let (name, spec) = (arguments.freeze.clone(), arguments.spec()?);
    let hub = connection.client().await?;
    let clusters: Vec<Arc<FleetCluster>> = hub::list_cached(&hub, "").await?.into_iter().map(Arc::new).collect();
    // A typo, or the wrong namespace, must not look like a fleet that has stopped.
    let missing = some_names(spec.clusters.iter().filter(|name| clusters.iter().all(|it| it.name() != *name)));
    let namespace = hub.default_namespace();
    ensure!(missing.is_empty(), "there is no cluster {missing} in the namespace {namespace}, so nothing is frozen");
    ensure!(
        clusters.iter().any(|it| spec.selects(it)),
        "no cluster in the namespace {namespace} is selected, so nothing is frozen"
    );

    let freezes = Api::<FleetFreeze>::default_namespaced(hub.clone());
    match call("read the freeze", freezes.get_opt(&name)).await? {
        Some(existing) if existing.spec == spec => {}
        Some(_) => bail!(
            "there is a freeze {name} already, with another spec. Give a new name, or see: tranche describe freeze/{name}"
        ),
        None => {
            drop(call("create the freeze", freezes.create(&Default::default(), &FleetFreeze::new(&name, spec))).await?)
        }
    }
    let is_answered = |found: Option<&FleetFreeze>| {
        found.is_none_or(|it| it.status.as_ref().map(|status| status.observed_generation) == it.metadata.generation)
    };
    let Ok(Ok(answered)) = tokio::time::timeout(PATIENCE, await_condition(freezes, &name, is_answered)).await else {
        bail!(
            "the operator has not answered yet. Is it running? The freeze stands, and holds before any rollout moves again"
        );
    };
    let mut answered = answered.with_context(|| format!("the freeze {name} has been deleted"))?;
    let status = answered.status.clone().unwrap_or_default();
    ensure!(status.phase == Some(FreezePhase::Active), "the freeze {name} has ended already, by the operator's clock");
    if let Some(format) = format {
        answered.metadata.managed_fields = None;
        return print(&answered, format).map(|()| ExitCode::SUCCESS);
    }
    let until = answered
        .spec
        .until
        .as_ref()
        .map_or(format!("you run: tranche unfreeze {name} -n {namespace}"), |it| it.0.to_string());
    say(format_args!("FleetFreeze {name} is Active on {}, until {until}", count(status.clusters as usize, "cluster")))?;
    match status.under_way {
        0 => say("No turn is under way there.")?,
        _ => say(under_way(&hub, &answered, &clusters, is_wide).await?.join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn under_way(
    hub: &Client,
    freeze: &FleetFreeze,
    clusters: &[Arc<FleetCluster>],
    is_wide: bool,
) -> Result<Vec<String>> {
    let (rollouts, targets) = tokio::try_join!(hub::list_cached(hub, ""), hub::list_cached(hub, ""))?;
    let (rollouts, targets) =
        (Vec::from_iter(rollouts.into_iter().map(Arc::new)), Vec::from_iter(targets.into_iter().map(Arc::new)));
    let turns = turns_under_way(freeze, &FleetView { rollouts: &rollouts, clusters, targets: &targets });
    let shown = if is_wide { turns.len() } else { turns.len().min(MAX_TURNS) };
    let rows = turns[..shown].iter().map(|target| {
        let (spec, message) = (&target.spec, target.answer().and_then(|status| status.message.clone()));
        let deadline = seconds(spec.pin.deadline.0).0.to_string();
        vec![
            spec.rollout.clone(),
            spec.cluster.clone(),
            spec.pin.revision.to_string(),
            deadline,
            message.unwrap_or_default(),
        ]
    });
    let mut lines = vec![format!("Under way: {}. A turn that has had a write finishes.", count(turns.len(), "turn"))];
    lines.extend(
        titled_table(&["ROLLOUT", "CLUSTER", "REVISION", "DEADLINE", "MESSAGE"], rows)
            .into_iter()
            .filter(|_| shown > 0),
    );
    lines.extend((shown < turns.len()).then(|| format!("and {} more (-o wide lists them)", turns.len() - shown)));
    Ok(lines)
}

pub async fn unfreeze(UnfreezeArguments { name }: UnfreezeArguments, connection: &Connection) -> Result<ExitCode> {
    let (name, hub) = (Kind::Freeze.name(&name)?, connection.client().await?);
    let all = hub::names(&hub, Kind::Freeze).await?;
    let others = some_names(all.iter().filter(|other| **other != name));
    if !all.contains(&name) {
        let known = if others.is_empty() { String::new() } else { format!(". It has: {others}") };
        bail!("there is no freeze {name} in the namespace {}{known}", hub.default_namespace());
    }
    // As metadata, so that a freeze which cannot be read can be deleted.
    let freezes = Api::<kube::api::PartialObjectMeta<FleetFreeze>>::default_namespaced(hub.clone());
    call("delete the freeze", freezes.delete(&name, &Default::default())).await?;
    say(format_args!("FleetFreeze {name} is deleted."))?;
    let left = hub::list::<FleetFreeze>(&hub, "").await.unwrap_or_default();
    let active = some_names(
        left.iter().filter(|it| it.spec.phase(Timestamp::now()) == FreezePhase::Active).map(ResourceExt::name_any),
    );
    (!active.is_empty()).then(|| remark(format_args!("Still active: {active}.")));
    Ok(ExitCode::SUCCESS)
}
