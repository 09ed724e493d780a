//! `tranche plan`. It reads the hub, and for adoptions and `--live` the members, and changes neither.

mod adoptions;
mod comparison;
mod live;
mod report;
mod rollout;

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use anyhow::Result;
use kube::ResourceExt;

use self::report::Report;
use crate::{
    artifacts::LocalCharts,
    connection::Connection,
    files::{self, BadInput},
    fleet::Fleet,
    member::MemberAccess,
    names::{self, Kind},
    output::{Format, print, say},
};

#[derive(clap::Args)]
pub struct PlanArguments {
    /// Files or folders that would be applied to the hub; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., required_unless_present = "delete")]
    files: Vec<PathBuf>,
    /// Also suppose that this override, policy or cluster is deleted. May be repeated
    #[arg(long, value_name = "KIND/NAME", value_parser = names::kind_and_name)]
    delete: Vec<(Kind, String)>,
    /// Read no hub: plan a first rollout of the files alone
    #[arg(long)]
    offline: bool,
    /// Also compare with what the members hold, by dry runs there: what a first rollout or `existing: Adopt` would change
    #[arg(long, conflicts_with = "offline")]
    live: bool,
    #[command(flatten)]
    charts: LocalCharts,
    #[command(flatten)]
    access: MemberAccess,
}

pub async fn run(arguments: PlanArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let mut fleet = Fleet::of_files(files::read(&arguments.files)?)?;
    if let Some((files, flag)) =
        fleet.namespace.as_ref().zip(connection.namespace.as_ref()).filter(|(files, flag)| files != flag)
    {
        return Err(BadInput(format!("the files are for the namespace {files}, and -n says {flag}")).into());
    }
    let connection =
        Connection { namespace: connection.namespace.clone().or(fleet.namespace.clone()), ..connection.clone() };
    let hub = if arguments.offline { None } else { Some(connection.client().await?) };
    let given: BTreeSet<_> = fleet.rollouts.keys().cloned().collect();
    let given_policies: Vec<_> = fleet.policies.iter().map(ResourceExt::name_any).collect();
    if let Some(hub) = &hub {
        fleet = fleet.laid_over(hub).await?;
    }
    arguments.delete.iter().try_for_each(|(kind, name)| delete(&mut fleet, *kind, name))?;
    arguments.charts.put_in(&mut fleet).await?;
    let rollouts: Vec<_> =
        fleet.rollouts.values().filter(|it| it.metadata.deletion_timestamp.is_none()).cloned().collect();
    // Each rollout's removals depend on what the others' charts render.
    for rollout in &rollouts {
        rollout::prepare(hub.as_ref(), &mut fleet, rollout).await?;
    }

    let (mut report, mut applied) = (Report::default(), BTreeSet::new());
    for rollout in rollouts {
        let planned = rollout::plan(hub.as_ref(), &arguments.access, &mut fleet, rollout, arguments.live).await?;
        applied.extend(planned.overrides.iter().cloned());
        let held = || {
            format!(
                "the last change of rollout {} stays rolled back until a policy or an override changes",
                planned.name
            )
        };
        report.warnings.extend(planned.stays_rolled_back.then(held));
        report.changes |= planned.has_turns();
        report.ok &= planned.halts.is_none() && planned.failures.is_empty();
        if given.contains(&planned.name) || planned.has_turns() || planned.is_new || planned.halts.is_some() {
            report.rollouts.push(planned);
        }
    }
    let idle = fleet.overrides.keys().filter(|name| !applied.contains(*name));
    report
        .warnings
        .extend(idle.map(|name| format!("override {name} matches nothing: no object, or no cluster that gets one")));
    let unlisted =
        given_policies.iter().filter(|name| fleet.rollouts.values().all(|it| !it.spec.policies.contains(name)));
    report.warnings.extend(unlisted.map(|name| format!("policy {name} is listed by no rollout")));

    match format {
        Some(format) => print(&report, format)?,
        None => say(report.lines().join("\n"))?,
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn delete(fleet: &mut Fleet, kind: Kind, name: &str) -> Result<(), BadInput> {
    let found = match kind {
        Kind::Override => fleet.overrides.remove(name).is_some(),
        Kind::Cluster => fleet.clusters.remove(name).is_some(),
        Kind::Policy => fleet.policies.extract_if(.., |policy| policy.name_any() == name).count() > 0,
        Kind::Rollout => return Err(BadInput("--delete takes an override, a policy or a cluster".into())),
    };
    if found { Ok(()) } else { Err(BadInput(format!("--delete: there is no {name} of that kind"))) }
}
