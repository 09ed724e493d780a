//! `tranche plan`. It reads the hub, and for adoptions and `--live` the members, and changes neither.
//!
//! ```text
//! the files, laid over the hub ─┐
//! the hub, or the --base tree ──┴─► for each rollout: rollout (its turns), edits (its own spec) ─► report ─► text, markdown
//! ```

mod adoptions;
mod base;
mod comparison;
mod deletions;
mod edits;
mod holds;
mod live;
mod markdown;
mod report;
mod rollout;
mod text;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use kube::{Client, ResourceExt};
use tranche_api::{RolloutApproval, some_names};

use self::{
    base::Base,
    deletions::Deletions,
    holds::EarlierHolds,
    report::{FailOn, Report},
};
use crate::{
    artifacts::LocalCharts,
    connection::Connection,
    files::{BadInput, Files},
    fleet::Fleet,
    hub,
    member::MemberAccess,
    names::{self, Kind},
    output::{Format, print, remark, say},
};

#[derive(clap::Args)]
pub struct PlanArguments {
    #[command(flatten)]
    files: Files,
    /// Compare with this folder, such as the main branch's copy of the files. It needs no hub and no credential
    #[arg(long, value_name = "DIR", conflicts_with_all = ["live", "offline"])]
    base: Option<PathBuf>,
    /// Also suppose that this rollout, override, policy, cluster, freeze or budget is deleted. May be repeated
    #[arg(long, value_name = "KIND/NAME", value_parser = names::kind_and_name)]
    delete: Vec<(Kind, String)>,
    /// Suppose that what the hub has, and the files lack, is deleted
    #[arg(long)]
    prune: bool,
    /// Read no hub: plan a first rollout of the files alone
    #[arg(long)]
    offline: bool,
    /// Also compare with what the members hold, by dry runs there: what a first rollout or `existing: Adopt` would change
    #[arg(long, conflicts_with = "offline")]
    live: bool,
    /// Leave the diffs out
    #[arg(long)]
    summary: bool,
    /// Also exit 1 on any of these
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    #[command(flatten)]
    charts: LocalCharts,
    #[command(flatten)]
    access: MemberAccess,
}

pub async fn run(
    arguments: PlanArguments,
    connection: &Connection,
    format: Option<Format>,
    is_markdown: bool,
) -> Result<ExitCode> {
    let files = read_files(&arguments)?;
    if let Some((files, flag)) =
        files.namespace.as_ref().zip(connection.namespace.as_ref()).filter(|(files, flag)| files != flag)
    {
        return Err(BadInput(format!("the files are for the namespace {files}, and -n says {flag}")).into());
    }
    let connection =
        Connection { namespace: connection.namespace.clone().or(files.namespace.clone()), ..connection.clone() };
    let hub = if arguments.offline || arguments.base.is_some() { None } else { Some(connection.client().await?) };
    let mut report = report(&arguments, hub.as_ref(), files).await?;
    let found = Vec::from_iter(arguments.fail_on.iter().copied().filter(|what| report.has(*what)).map(FailOn::word));
    if arguments.summary {
        report.rollouts.iter_mut().for_each(|planned| (planned.diffs, planned.live_diffs) = (Vec::new(), None));
    }
    match format {
        Some(format) => print(&report, format)?,
        None if is_markdown => say(markdown::page(&report))?,
        None => say(text::lines(&report).join("\n"))?,
    }
    if !found.is_empty() {
        remark(format_args!("error: --fail-on has found: {}", some_names(&found)));
    }
    Ok(if report.ok && found.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_files(arguments: &PlanArguments) -> Result<Fleet, BadInput> {
    if !arguments.files.are_given() && !arguments.delete.is_empty() && !arguments.prune && arguments.base.is_none() {
        return Ok(Fleet::default());
    }
    let found = arguments.files.read()?;
    let is_for_the_hub =
        |kind: &str, version: &str| version.starts_with("tranche.dev/") || matches!(kind, "ConfigMap" | "Secret");
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let has_any = found.iter().any(|it| is_for_the_hub(&text(&it.value["kind"]), &text(&it.value["apiVersion"])));
    let fleet = Fleet::of_files(found)?;
    if has_any {
        Ok(fleet)
    } else {
        Err(BadInput("the files have none of tranche's resources, so nothing is checked".into()))
    }
}

async fn report(arguments: &PlanArguments, hub: Option<&Client>, mut fleet: Fleet) -> Result<Report> {
    let (mut report, given) = (Report::default(), deletions::names_in(&fleet));
    fleet.has_stand_ins = hub.is_none();
    let mut base = match &arguments.base {
        Some(folder) => Some(Base::read(folder, &arguments.files, &mut fleet, &mut report).await?),
        None => None,
    };
    let mut approvals = fleet.approvals.clone();
    let (mut earlier_holds, mut earlier_clusters) = (EarlierHolds::default(), BTreeMap::new());
    let before = match (hub, &base) {
        (Some(hub), _) => {
            arguments.access.check_names(hub, |name| fleet.clusters.contains_key(name)).await?;
            let (rollouts, listed) = (hub::list(hub, "").await?, hub::list::<RolloutApproval>(hub, "").await?);
            // One that the files only repeat has its status.
            let is_edited =
                |live: &RolloutApproval| fleet.approvals.get(&live.name_any()).is_some_and(|it| it.spec != live.spec);
            approvals.extend(listed.into_iter().filter(|live| !is_edited(live)).map(|live| (live.name_any(), live)));
            if !fleet.clusters.is_empty() {
                earlier_clusters = Fleet::clusters_of(hub).await?.clusters;
            }
            fleet = fleet.laid_over(hub).await?;
            earlier_holds = EarlierHolds::of_hub(hub, &mut fleet).await;
            rollouts
        }
        (None, Some(base)) => {
            base.mark_used(&mut approvals);
            earlier_holds = EarlierHolds { freezes: base.fleet.freezes.clone(), budgets: base.fleet.budgets.clone() };
            earlier_clusters.clone_from(&base.fleet.clusters);
            base.fleet.rollouts.values().cloned().collect()
        }
        (None, None) => Vec::new(),
    };
    let mut deletions = Deletions::default();
    if arguments.prune {
        deletions.prune(&mut fleet, &given);
    }
    arguments.delete.iter().try_for_each(|(kind, name)| deletions.delete(&mut fleet, *kind, name))?;
    base.iter().for_each(|base| deletions.lacking(&base.fleet, &fleet));
    arguments.charts.put_in(&mut fleet).await?;
    let rollouts: Vec<_> =
        fleet.rollouts.values().filter(|it| it.metadata.deletion_timestamp.is_none()).cloned().collect();
    // Each rollout's removals depend on what the others' charts render.
    for rollout in &rollouts {
        rollout::prepare(hub, &mut fleet, rollout).await?;
    }

    let (mut applied, mut digests) = (BTreeSet::new(), Vec::new());
    for rollout in rollouts {
        let (name, spec) = (rollout.name_any(), rollout.spec.clone());
        let rolled_out = base.as_mut().and_then(|base| base.rolled_out.remove(&name));
        let mut planned =
            rollout::plan(hub, &arguments.access, &mut fleet, rollout.clone(), rolled_out, arguments.live).await?;
        if let Some(base) = &base {
            base.amend(&mut planned, &fleet.policies_of(&rollout).unwrap_or_default());
        }
        holds::find(&mut planned, &rollout, &fleet);
        let old = before.iter().find(|old| old.name_any() == name).map(|old| &old.spec);
        edits::review(&mut planned, old.map(|old| (old, &earlier_clusters)), &spec, &fleet);
        edits::find_approvals(&mut planned, &approvals);
        applied.extend(planned.overrides.iter().cloned());
        digests.push((name.clone(), planned.digest.clone()));
        let held =
            || format!("the last change of rollout {name} stays rolled back until a policy or an override changes");
        report.warnings.extend(planned.stays_rolled_back.then(held));
        report.changes |= planned.has_turns();
        report.ok &= planned.halts.is_none() && planned.failures.is_empty();
        let is_asked_about = base.is_none() && given.contains(&(Kind::Rollout, name));
        if is_asked_about || planned.is_news() {
            report.rollouts.push(planned);
        }
    }
    deletions.report(hub, base.as_ref().map_or(&fleet, |base| &base.fleet), &fleet, &mut report).await?;
    report.warnings.extend(earlier_holds.edits(&fleet));
    let new_approvals =
        approvals.values().filter(|it| fleet.approvals.contains_key(&it.name_any()) && it.status.is_none());
    report.warnings.extend(new_approvals.filter_map(|approval| edits::stray_approval(approval, &digests)));
    let idle = fleet.overrides.keys().filter(|name| !applied.contains(*name));
    report
        .warnings
        .extend(idle.map(|name| format!("override {name} matches nothing: no object, or no cluster that gets one")));
    let policies = given.iter().filter(|(kind, _)| *kind == Kind::Policy).map(|(_, name)| name);
    let unlisted = policies.filter(|name| fleet.rollouts.values().all(|it| !it.spec.policies.contains(name)));
    report.warnings.extend(unlisted.map(|name| format!("policy {name} is listed by no rollout")));
    Ok(report)
}
