//! `tranche approve`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use kube::{Api, ResourceExt};
use tranche_api::{
    ApprovalSpec, Bypass, ClusterGroupRollout, REMOVAL_STAGE, RolloutApproval, StageApproval, some_names,
};

use super::status::fetch;
use crate::{
    connection::{Connection, call, own_name},
    files::BadInput,
    hub,
    names::Kind,
    output::{Format, print, say},
};

#[derive(clap::Args)]
pub struct ApproveArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// The stage, or `removal` [default: the one that the rollout waits for]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// The digest that you have reviewed. Nothing is approved if the rollout has another [default: the current one]
    #[arg(long)]
    digest: Option<String>,
    /// Lift this revision's windows, soaks, dependencies and budgets. It approves no stage, unless --stage names one
    #[arg(long, requires = "reason")]
    emergency: bool,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
}

pub async fn run(arguments: ApproveArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let ApproveArguments { name, stage, digest: reviewed, emergency, reason } = arguments;
    let name = Kind::Rollout.name(&name)?;
    if reason.as_deref() == Some("WHY") {
        return Err(BadInput("--reason WHY is only an example. Say why, for the record".into()).into());
    }
    let hub = connection.client().await?;
    let rollout = fetch::rollout(&hub, &name).await?;
    let status = rollout.status.clone().unwrap_or_default();
    let (digest, revision) = status
        .digest
        .clone()
        .zip(status.revision)
        .with_context(|| format!("the rollout {name} has no revision yet"))?;
    if let Some(reviewed) = reviewed.filter(|reviewed| *reviewed != digest) {
        bail!("revision {revision} of {name} has the digest {digest}, and not {reviewed}");
    }
    let is_settling = status.ready().is_some_and(|ready| ready.reason == "Settling");
    ensure!(!is_settling, "the inputs of {name} have just changed. Try again when they have made their revision");
    let stage = match stage {
        Some(stage) => known(&rollout, stage)?,
        None if emergency => String::new(),
        None => status.awaited_approval.with_context(|| {
            format!("the rollout {name} waits for no approval. To approve a stage ahead, give --stage")
        })?,
    };

    let mut bypass = if emergency { vec![Bypass::Window, Bypass::Soak, Bypass::Dependency] } else { Vec::new() };
    // The CRDs of a release that has no budgets would refuse the word.
    let has_budgets = emergency && hub::names(&hub, Kind::Budget).await.is_ok_and(|names| !names.is_empty());
    bypass.extend(has_budgets.then_some(Bypass::Budget));
    let mut approval = RolloutApproval::new(
        "",
        ApprovalSpec {
            rollout: name.clone(),
            digest: digest.clone(),
            stage: stage.clone(),
            bypass,
            reason,
            by: own_name(&hub).await,
        },
    );
    (approval.metadata.name, approval.metadata.generate_name) = (None, Some(format!("{name}-{revision}-")));
    let created =
        call("create the approval", Api::default_namespaced(hub).create(&Default::default(), &approval)).await?;
    let effects = [
        (!stage.is_empty()).then(|| format!("approves the stage {stage}")),
        emergency.then(|| {
            format!(
                "lifts the windows, soaks{}",
                if has_budgets { ", dependencies and budgets" } else { " and dependencies" }
            )
        }),
    ];
    let effect = effects.into_iter().flatten().collect::<Vec<_>>().join(", and ");
    match format {
        Some(format) => print(&created, format)?,
        None => {
            say(format_args!("RolloutApproval {} {effect}, for revision {revision} ({digest}).", created.name_any()))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn known(rollout: &ClusterGroupRollout, stage: String) -> Result<String, BadInput> {
    let guarded = rollout.spec.strategy.stages.iter().filter(|stage| stage.approval == StageApproval::Required);
    let stages: Vec<_> = guarded.map(|stage| &*stage.name).chain([REMOVAL_STAGE]).collect();
    match stages.contains(&&*stage) {
        true => Ok(stage),
        false => Err(BadInput(format!("no stage {stage} needs an approval. These do: {}", some_names(stages)))),
    }
}
