//! What a rollback would take back: versions, other changes, variables, and the objects that it would delete.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, anyhow};
use kube::{Client, ResourceExt};
use tranche_api::{ClusterGroupRollout, ClusterValues, Labels, ObjectId, Request, Treatment, count, some_names};
use tranche_operator::Renderer;
use tranche_plan::rollout::{self, Preview};
use tranche_render::{Object, SecretVariables, all_images};

use crate::{
    fleet::Fleet,
    forecast::{Forecast, StoredRollout},
    hub,
    objects::{is_pruned, written},
};

/// How many lines each section has at most.
const MAX_SHOWN: usize = 20;

pub struct PreviewText {
    pub lines: Vec<String>,
    /// Whether an object would be deleted, or a secret value go back.
    pub is_risky: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Versions,
    Objects,
    Variables,
    Secrets,
    Deleted,
}

type Objects = BTreeMap<ObjectId, Arc<Object>>;

/// The inner error is why the request would be refused.
pub async fn read(
    hub: &Client,
    rollout: &ClusterGroupRollout,
    request: &Request,
) -> Result<Result<PreviewText, String>> {
    let name = rollout.name_any();
    let (clusters, mut stored) = tokio::try_join!(hub::list_cached(hub, ""), StoredRollout::read(hub, rollout))?;
    let mut fleet = Fleet::of_clusters(clusters);
    let ask = |(fleet, stored, variables): (&Fleet, &StoredRollout, &Renderer), stable| {
        let preview = |facts: &rollout::RolloutFacts| rollout::preview(facts, request.to, request.force);
        Forecast::new(fleet, rollout, stored, variables).ask_with_stable(stored.newest(), stable, preview)
    };
    stored.add(hub, &name, request.to.filter(|to| *to < request.revision)).await;
    let to = match ask((&fleet, &stored, &Renderer::default()), None) {
        Ok(preview) => preview.to,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let ways_back: BTreeSet<_> =
        stored.targets.iter().filter_map(|it| Some(it.spec.pin.stable.as_ref()?.revision)).collect();
    stored.add(hub, &name, ways_back.into_iter().chain([to])).await;
    let variables = stored.variables(hub, (&mut fleet, rollout), None).await?;
    let preview = || ask((&fleet, &stored, &variables), Some(to));
    fleet
        .render_charts(Some(hub), &name, &variables, || drop(preview()))
        .await?
        .map_err(|error| anyhow!(error.message()))?;
    Ok(preview().map(|preview| show(request, &preview, &stored, &variables)))
}

fn show(request: &Request, preview: &Preview, stored: &StoredRollout, variables: &Renderer) -> PreviewText {
    let objects = |revision: u64, cluster_values: ClusterValues| {
        let content = &stored.revisions.get(&revision)?.content;
        let policies = content.render(variables.target(cluster_values)).policies;
        Some(written(content, policies.iter().filter(|policy| !preview.frozen.contains(&policy.name))))
    };
    let targets: BTreeMap<_, _> = stored.targets.iter().map(|target| (&target.spec.cluster, target)).collect();
    let mut found = BTreeMap::<Section, BTreeMap<String, Vec<&str>>>::new();
    for (cluster, goal, target) in
        preview.goals.iter().filter_map(|(name, goal)| Some((name, goal, targets.get(name)?)))
    {
        let (now, then) = (target.cluster_values(), goal.cluster_values(cluster));
        let both = objects(target.spec.pin.revision, now).zip(objects(goal.revision, then));
        let changes = both.iter().flat_map(|(now, then)| changes(now, then));
        for (section, line) in changes.chain(values(now, then, variables)) {
            found.entry(section).or_default().entry(line).or_default().push(cluster);
        }
    }

    let clusters = some_names(preview.goals.iter().map(|(name, _)| name));
    let (from, to, how) = (request.revision, preview.to, if preview.is_forced { ", as a new run," } else { "" });
    let mut lines = vec![match preview.goals.len() {
        0 => format!("From revision {from} to {to}{how} no cluster changes."),
        some => format!("From revision {from} to {to}{how} on {} ({clusters}):", count(some, "cluster")),
    }];
    let sources = |revision| {
        stored
            .revisions
            .get(&revision)
            .into_iter()
            .flat_map(|it| &it.head.parts)
            .flat_map(|part| part.sources.iter().map(move |it| (part, it)))
    };
    for (part, now) in sources(from).filter(|(part, _)| !preview.frozen.contains(&part.name)) {
        let then = sources(to)
            .find(|(other, then)| other.is_of_same(part) && then.name == now.name && then.version != now.version);
        lines.extend(then.map(|(_, then)| format!("{} goes from {} to {}.", now.name, now.version, then.version)));
    }
    for (section, findings) in &found {
        lines.push(title(*section).into());
        let shown = findings.iter().take(MAX_SHOWN);
        lines.extend(shown.map(|(line, clusters)| format!("  {line} ({})", some_names(clusters))));
        lines.extend((findings.len() > MAX_SHOWN).then(|| format!("  and {} more", findings.len() - MAX_SHOWN)));
    }
    for (names, why) in [(&preview.frozen, "Left as it is, by rollback: Never"), (&preview.away, "Once they are back")]
    {
        lines.extend((!names.is_empty()).then(|| format!("{why}: {}.", some_names(names))));
    }
    PreviewText { lines, is_risky: found.keys().any(|section| matches!(section, Section::Secrets | Section::Deleted)) }
}

fn title(section: Section) -> &'static str {
    match section {
        Section::Versions => "Versions:",
        Section::Objects => "Other objects:",
        Section::Variables => "Labels and variables:",
        Section::Secrets => "Secret values that go back to older ones:",
        Section::Deleted => "Deleted, unless it was there before:",
    }
}

fn changes(now: &Objects, then: &Objects) -> Vec<(Section, String)> {
    let is_there = |object: &&Arc<Object>| object.treatment != Treatment::Absent;
    let mut changes = Vec::new();
    for id in now.keys().chain(then.keys()).collect::<BTreeSet<_>>() {
        match (now.get(id).filter(is_there), then.get(id).filter(is_there)) {
            (Some(old), None) if is_pruned(id, Some(old)) || then.contains_key(id) => {
                changes.push((Section::Deleted, id.to_string()))
            }
            (Some(_), None) => changes.push((Section::Objects, format!("{id} is left in place"))),
            (None, Some(new)) if !is_left_alone(new) => changes.push((Section::Objects, format!("{id} comes back"))),
            (Some(old), Some(new)) if old.digest != new.digest && !is_left_alone(new) => {
                changes.extend(changed(id, old, new))
            }
            _ => {}
        }
    }
    changes
}

/// A rollback runs no Helm hook.
fn is_left_alone(object: &Object) -> bool {
    object.hook().is_some_and(|hook| object.id.is_job() || !hook.on_upgrade)
}

fn changed(id: &ObjectId, old: &Object, new: &Object) -> Vec<(Section, String)> {
    if old.sensitive || new.sensitive {
        return vec![(Section::Secrets, id.to_string())];
    }
    let images: BTreeMap<_, _> = all_images(&old.manifest).into_iter().collect();
    let versions = all_images(&new.manifest).into_iter().filter_map(|(path, image)| {
        let old = images.get(&path).filter(|old| **old != image)?;
        Some((Section::Versions, format!("{id}: {old} → {image}")))
    });
    let versions: Vec<_> = versions.collect();
    if versions.is_empty() { vec![(Section::Objects, format!("{id} changes"))] } else { versions }
}

fn values(now: ClusterValues, then: ClusterValues, variables: &Renderer) -> Vec<(Section, String)> {
    let differing = |now: &Labels, then: &Labels| -> BTreeSet<String> {
        now.keys().chain(then.keys()).filter(|key| now.get(*key) != then.get(*key)).cloned().collect()
    };
    let shown = |values: &Labels, key: &String| values.get(key).map_or("none".into(), |value| format!("{value:?}"));
    let mut lines = Vec::new();
    for (noun, now, then) in [("label", now.labels, then.labels), ("variable", now.variables, then.variables)] {
        let line = |key| (Section::Variables, format!("{noun} {key}: {} → {}", shown(now, &key), shown(then, &key)));
        lines.extend(differing(now, then).into_iter().map(line));
    }
    let [now, then] = [now, then]
        .map(|cluster_values| variables.target(cluster_values).secrets.map(SecretVariables::keys).unwrap_or_default());
    let older = differing(&now, &then).into_iter().filter(|key| now.contains_key(key) && then.contains_key(key));
    lines.extend(older.map(|key| (Section::Secrets, format!("variable {key}"))));
    lines
}
