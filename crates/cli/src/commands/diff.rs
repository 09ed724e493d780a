//! `tranche diff`, and `history --revision`: what a stored revision changed, and what it holds.

use std::{collections::HashMap, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, anyhow, bail};
use console::style;
use kube::Client;
use serde_json::json;
use tranche_api::{ClusterGroupRollout, FleetCluster, Pin, Snapshot, Treatment, some_names};
use tranche_operator::{Renderer, Revision};
use tranche_plan::rollout::{selects, sort_by_name};
use tranche_render::Target;

use super::status::fetch;
use crate::{
    connection::Connection,
    diff::{DiffGroups, Objects, coloured, masked},
    files::BadInput,
    fleet::Fleet,
    forecast::StoredRollout,
    names::Kind,
    objects::written,
    output::{Format, print, remark, say},
};

#[derive(clap::Args)]
#[command(override_usage = "tranche diff [OPTIONS] <NAME> [N [M]]")]
pub struct DiffArguments {
    /// The rollout, and up to two revisions. With none, what the current revision changed. With N, what revision N changed.
    /// With N and M, from N to M
    #[arg(value_name = "NAME", required = true, num_args = 1..=4)]
    name: Vec<String>,
    /// Only this FleetCluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

pub async fn run(
    DiffArguments { name, cluster }: DiffArguments,
    connection: &Connection,
    format: Option<Format>,
) -> Result<ExitCode> {
    let named = if name.get(1).is_some_and(|word| word.parse::<u64>().is_err()) && Kind::parse(&name[0]).is_some() {
        2
    } else {
        1
    };
    let (name, numbers) = name.split_at(named.min(name.len()));
    let numbers = numbers.iter().map(|word| word.parse::<u64>()).collect::<Result<Vec<_>, _>>();
    let numbers = numbers.ok().filter(|numbers| numbers.len() <= 2 && !numbers.contains(&0));
    let numbers =
        numbers.ok_or_else(|| BadInput("give the rollout, and at most two revisions: tranche diff web 3 5".into()))?;
    let (name, hub) = (Kind::Rollout.name(name)?, connection.client().await?);
    let rollout = fetch::rollout(&hub, &name).await?;
    let current = rollout.status.as_ref().and_then(|status| status.revision);
    let to = numbers.last().copied().or(current).with_context(|| format!("the rollout {name} has no revision yet"))?;
    let from = if numbers.len() == 2 { numbers[0] } else { to - 1 };
    let numbers = Vec::from_iter([from, to].into_iter().filter(|number| *number > 0));
    let opened = OpenRevisions::read(&hub, &rollout, &numbers, cluster).await?;

    let (revision, mut groups) = (opened.revision(to)?, DiffGroups::default());
    for cluster in &opened.clusters {
        let before = if from == 0 { Ok(Objects::new()) } else { opened.objects(from, cluster) };
        match before.and_then(|before| Ok((before, opened.objects(to, cluster)?))) {
            Ok((before, after)) => groups.add(cluster.name(), &revision.content, &before, &after),
            Err(error) => remark(format_args!("warning: {error}")),
        }
    }
    let (diffs, cause) = (groups.finish(), &revision.head.cause);
    if let Some(format) = format {
        return print(&json!({"from": from, "to": to, "cause": cause, "diffs": diffs}), format)
            .map(|()| ExitCode::SUCCESS);
    }
    say(if from + 1 == to {
        format!("Revision {to} of {name}: {cause}")
    } else {
        format!("From revision {from} to {to} of {name}")
    })?;
    if diffs.is_empty() {
        say("No object differs, with the labels and variables that are still known of the clusters.")?;
    }
    for group in diffs {
        say(format_args!("\n{}:", style(group.title()).bold()))?;
        group.diff.lines().try_for_each(|line| say(coloured(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn print_revision(
    hub: &Client,
    name: &str,
    number: u64,
    cluster: Option<String>,
    format: Option<Format>,
) -> Result<()> {
    let opened = OpenRevisions::read(hub, &fetch::rollout(hub, name).await?, &[number], cluster).await?;
    let (Revision { head, content }, cluster) =
        (opened.revision(number)?, opened.clusters.first().context("it selects no cluster")?);
    let parts = some_names(head.parts.iter().map(|part| format!("{} {}", part.kind, part.name)));
    remark(format_args!(
        "Revision {number} ({}), as {} gets it: {}. It is made from {parts}.",
        head.digest,
        cluster.name(),
        head.cause
    ));
    let shown = |object: &Arc<tranche_render::Object>| {
        if object.sensitive { masked(content.shown_manifest(object)) } else { content.shown_manifest(object) }
    };
    let items: Vec<_> = opened.objects(number, cluster)?.values().map(shown).collect();
    print(&json!({"apiVersion": "v1", "kind": "List", "items": items}), format.unwrap_or(Format::Yaml))
}

/// Some of a rollout's revisions, ready to be rendered for its clusters.
struct OpenRevisions {
    stored: StoredRollout,
    variables: Renderer,
    pins: HashMap<String, Pin>,
    clusters: Vec<Arc<FleetCluster>>,
}

impl OpenRevisions {
    async fn read(hub: &Client, rollout: &ClusterGroupRollout, numbers: &[u64], only: Option<String>) -> Result<Self> {
        let name = rollout.metadata.name.as_deref().unwrap_or_default();
        let (mut fleet, mut stored) = tokio::try_join!(Fleet::clusters_of(hub), StoredRollout::read(hub, rollout))?;
        stored.add(hub, name, numbers.iter().copied()).await;
        if let Some(number) = numbers.iter().rfind(|number| !stored.revisions.contains_key(number)) {
            let newest = rollout.status.as_ref().and_then(|status| status.revision).unwrap_or_default();
            let limit = rollout.spec.revision_history_limit;
            bail!("the hub has no revision {number} of {name}. It keeps the last {limit}, and the newest is {newest}");
        }
        let variables = stored.variables(hub, (&mut fleet, rollout), None).await?;
        let mut clusters = fleet.all_clusters();
        clusters.retain(|cluster| {
            selects(&rollout.spec, cluster) && only.as_deref().is_none_or(|only| only == cluster.name())
        });
        sort_by_name(&mut clusters, |cluster| cluster.name());
        if let Some(only) = only.filter(|_| clusters.is_empty()) {
            bail!("the rollout {name} selects no cluster {only}");
        }
        let pins = stored.targets.iter().map(|target| (target.spec.cluster.clone(), target.spec.pin.clone())).collect();
        let opened = Self { stored, variables, pins, clusters };
        let ask = || {
            for revision in numbers.iter().filter_map(|number| opened.stored.revisions.get(number)) {
                for cluster in &opened.clusters {
                    let snapshot = opened.snapshot(revision.head.number, cluster);
                    opened.variables.summaries(&revision.content)(opened.target(snapshot.as_ref(), cluster).site);
                }
            }
        };
        fleet.render_charts(Some(hub), name, &opened.variables, ask).await?.map_err(|error| anyhow!("{error}"))?;
        Ok(opened)
    }

    fn revision(&self, number: u64) -> Result<&Revision> {
        self.stored.revisions.get(&number).map(|revision| &**revision).context("the revision has not been read")
    }

    /// The cluster as it was for this revision, or else for the nearest earlier one, as far as its pin still says.
    fn snapshot(&self, number: u64, cluster: &FleetCluster) -> Option<Snapshot> {
        let pin = self.pins.get(cluster.name())?;
        let newest = self.stored.newest().is_some_and(|newest| newest.head.number == number);
        let known = pin.earlier.iter().chain(&pin.stable).cloned().chain([pin.snapshot()]);
        // A cluster that waits for the current revision will get it with its present values.
        known.filter(|it| it.revision == number || (it.revision < number && !newest)).max_by_key(|it| it.revision)
    }

    fn target<'a>(&'a self, snapshot: Option<&'a Snapshot>, cluster: &'a FleetCluster) -> Target<'a> {
        snapshot.map_or(self.variables.current(cluster), |it| self.variables.target(it.cluster_values(cluster.name())))
    }

    fn objects(&self, number: u64, cluster: &FleetCluster) -> Result<Objects> {
        let (content, snapshot) = (&self.revision(number)?.content, self.snapshot(number, cluster));
        let rendered = content.render(self.target(snapshot.as_ref(), cluster));
        if let Some(failure) = rendered.holding.trouble {
            bail!("revision {number} does not render for {}: {}", cluster.name(), failure.message);
        }
        let mut objects = written(content, &rendered.policies);
        objects.retain(|_, object| object.treatment != Treatment::Absent);
        Ok(objects)
    }
}
