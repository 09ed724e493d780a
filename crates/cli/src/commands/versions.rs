//! `tranche versions`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use console::style;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::{ResourceExt, api::ListParams};
use tranche_api::{ClusterGroupRollout, FleetCluster, RolloutTarget, State, marks, some_names};
use tranche_plan::rollout::{self, PolicyVersions};

use crate::{
    connection::Connection,
    hub::Namespaces,
    names::{self, Kind},
    output::{Format, print, say, titled_table},
};

/// More would hide the table of versions. `-o wide` has them all.
const MAX_CAUSES: usize = 30;

#[derive(clap::Args)]
pub struct VersionsArguments {
    /// Only this rollout, as NAME, rollout/NAME or rollout NAME; or only this policy, as policy/NAME
    #[arg(value_name = "NAME", num_args = 1..=2)]
    name: Vec<String>,
    /// Only this FleetPolicy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only the clusters with these labels, as for kubectl: region=eu,size!=small
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[command(flatten)]
    namespaces: Namespaces,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Short,
    Wide,
    Csv,
}

impl Layout {
    pub fn new(is_wide: bool, is_csv: bool) -> Self {
        match (is_wide, is_csv) {
            (_, true) => Self::Csv,
            (true, false) => Self::Wide,
            (false, false) => Self::Short,
        }
    }
}

pub async fn run(
    arguments: VersionsArguments,
    connection: &Connection,
    format: Option<Format>,
    layout: Layout,
) -> Result<ExitCode> {
    let VersionsArguments { name, policy, selector, namespaces } = arguments;
    let (name, policy) = match (!name.is_empty()).then(|| names::named(&name)).transpose()? {
        Some((Some(Kind::Policy), named)) if policy.is_none() => (None, Some(named)),
        _ => (Kind::Rollout.optional_name(&name)?, policy),
    };
    let hub = connection.client().await?;
    let cached = || ListParams::default().match_any();
    let selected = async {
        let Some(selector) = &selector else { return Ok(None) };
        let found = namespaces.list::<FleetCluster>(&hub, cached().labels(selector)).await?;
        anyhow::ensure!(!found.is_empty(), "no cluster {} has the labels {selector}", namespaces.place(&hub));
        Ok(Some(found.iter().map(|it| (it.namespace(), it.name_any())).collect::<HashSet<_>>()))
    };
    let (mut rollouts, clusters, selected) = tokio::try_join!(
        namespaces.list::<ClusterGroupRollout>(&hub, ListParams::default()),
        namespaces.list::<FleetCluster>(&hub, cached()),
        selected
    )?;
    rollouts.retain(|it| name.as_ref().is_none_or(|name| *name == it.name_any()));
    rollouts.retain(|it| policy.as_ref().is_none_or(|policy| it.policy_names().any(|name| name == policy)));
    if rollouts.is_empty() && (name.is_some() || policy.is_some()) {
        let (name, policy) = (name.map(|it| format!(" {it}")), policy.map(|it| format!(" with the policy {it}")));
        anyhow::bail!(
            "there is no rollout{}{} {}",
            name.unwrap_or_default(),
            policy.unwrap_or_default(),
            namespaces.place(&hub)
        );
    }
    // A list for each rollout, so that the hub encodes one while this program parses another.
    let names: HashSet<_> = rollouts.iter().map(ResourceExt::name_any).collect();
    let lists = names.into_iter().map(|name| {
        let (hub, own) = (hub.clone(), cached().labels(&format!("{}={name}", marks::ROLLOUT)));
        async move { tokio::spawn(async move { namespaces.list::<RolloutTarget>(&hub, own).await }).await? }
    });
    let targets: Vec<Vec<_>> = stream::iter(lists).buffer_unordered(4).try_collect().await?;

    let is_shown = |namespace: &Option<String>, cluster: &str| {
        selected.as_ref().is_none_or(|selected| selected.contains(&(namespace.clone(), cluster.to_owned())))
    };
    let (clusters, targets) = (clusters.into_iter().map(Arc::new), targets.into_iter().flatten().map(Arc::new));
    let mut all = of_fleets(rollouts.iter(), clusters, targets, is_shown);
    all.retain(|found| policy.as_ref().is_none_or(|policy| found.policy == *policy));
    match format {
        Some(format) => print(&all, format)?,
        None if layout == Layout::Csv => write_csv(&all)?,
        None if all.is_empty() => say(format_args!("Nothing has been rolled out {}.", namespaces.place(&hub)))?,
        None => say(lines(&all, namespaces, layout == Layout::Wide).join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The versions of these rollouts' policies, by namespace and policy.
pub fn of_fleets<'a>(
    rollouts: impl Iterator<Item = &'a ClusterGroupRollout>,
    clusters: impl Iterator<Item = Arc<FleetCluster>>,
    targets: impl Iterator<Item = Arc<RolloutTarget>>,
    is_shown: impl Fn(&Option<String>, &str) -> bool,
) -> Vec<PolicyVersions> {
    let (mut fleets, mut own) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    clusters.for_each(|cluster| fleets.entry(cluster.namespace()).or_default().push(cluster));
    targets.for_each(|target| own.entry((target.namespace(), target.spec.rollout.clone())).or_default().push(target));
    let of_rollout = |rollout: &ClusterGroupRollout| {
        let namespace = rollout.namespace();
        let clusters = fleets.get(&namespace).map_or(&[][..], Vec::as_slice);
        let targets = own.get(&(namespace.clone(), rollout.name_any())).map_or(&[][..], Vec::as_slice);
        rollout::versions(rollout, clusters, targets, |cluster| is_shown(&namespace, cluster), Timestamp::now())
    };
    let mut all: Vec<_> = rollouts.flat_map(of_rollout).collect();
    all.sort_by(|a, b| (&a.namespace, &a.policy, &a.rollout).cmp(&(&b.namespace, &b.policy, &b.rollout)));
    all
}

fn lines(all: &[PolicyVersions], namespaces: Namespaces, is_wide: bool) -> Vec<String> {
    let names = |clusters: &[&String]| match is_wide {
        true => clusters.iter().map(|name| &***name).collect::<Vec<_>>().join(", "),
        false => some_names(clusters),
    };
    let (mut rows, mut causes) = (Vec::new(), Vec::new());
    for found in all {
        let policy = namespaces.name(&found.namespace, &found.policy);
        for group in &found.versions {
            let (version, clusters) = (group.version.clone(), Vec::from_iter(&group.clusters));
            rows.push(vec![
                policy.clone(),
                found.rollout.clone(),
                version,
                clusters.len().to_string(),
                names(&clusters),
            ]);
        }
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for it in &found.stragglers {
            by_cause
                .entry((!it.state.is_failure() && it.state != State::Compliant, &it.version, &it.why))
                .or_default()
                .push(&it.cluster);
        }
        causes.extend(by_cause.into_iter().map(|((is_waiting, version, why), clusters)| {
            (is_waiting, format!("  {policy} is {version} on {}: {why}", names(&clusters)))
        }));
    }
    let mut lines = titled_table(&["POLICY", "ROLLOUT", "VERSION", "CLUSTERS", "NAMES"], rows.into_iter());
    if !causes.is_empty() {
        causes.sort_by_key(|(is_waiting, _)| *is_waiting);
        let left_out = if is_wide { 0 } else { causes.drain(causes.len().min(MAX_CAUSES)..).count() };
        lines.extend([String::new(), style("Stragglers:").yellow().to_string()]);
        lines.extend(causes.into_iter().map(|(_, line)| line));
        lines.extend((left_out > 0).then(|| format!("  and {left_out} more causes (-o wide lists them)")));
    }
    lines
}

/// A row for each policy on each cluster.
fn write_csv(all: &[PolicyVersions]) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["namespace", "policy", "rollout", "cluster", "version", "straggler", "state", "why"])?;
    // A spreadsheet would run a cell that begins so.
    let text = |cell: &str| if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.to_owned() };
    for found in all {
        let stragglers: HashMap<_, _> = found.stragglers.iter().map(|it| (&it.cluster, (it.state, &*it.why))).collect();
        for (version, cluster) in
            found.versions.iter().flat_map(|group| group.clusters.iter().map(|it| (&group.version, it)))
        {
            let (state, why) = stragglers.get(cluster).copied().unwrap_or((State::Compliant, ""));
            let is_behind = stragglers.contains_key(cluster).to_string();
            let row = [
                &*found.namespace,
                &found.policy,
                &found.rollout,
                cluster,
                version,
                &is_behind,
                &state.to_string(),
                why,
            ];
            table.write_record(row.map(text))?;
        }
    }
    io::Write::write_all(&mut io::stdout(), &table.into_inner().map_err(|error| error.into_error())?)
}
