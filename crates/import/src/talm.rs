//! TALM's ClusterGroupUpgrade becomes a ClusterGroupRollout.

use std::collections::HashSet;

use serde_json::{Value, json};
use tranche_api::{ClusterLabels, LabelChange, Labels, Selector};

use crate::{
    NoteEffect,
    acm::Converted,
    output::{Output, ROLLOUT, fitted},
    reader::{Field, InputObject, Result},
    selector,
};

/// TALM's default.
const TIMEOUT_MINUTES: i64 = 240;
/// The longest duration that the hub takes: ten years.
const MAX_MINUTES: i64 = 87_600 * 60;
const COMPLETION: &str = "ran.openshift.io/blocking-cgu-completion-mode";
const SOAK: &str = "ran.openshift.io/soak-seconds";

fn upgrades(sources: &[InputObject]) -> impl Iterator<Item = &InputObject> {
    sources.iter().filter(|source| source.is("ran.openshift.io", "ClusterGroupUpgrade"))
}

/// The names of the Policies that any of them enforces. TALM looks for those in every namespace.
pub fn managed_policies(sources: &[InputObject]) -> Vec<&str> {
    let lists = upgrades(sources).filter_map(|source| source.value["spec"]["managedPolicies"].as_array());
    lists.flatten().filter_map(Value::as_str).collect()
}

pub fn convert(sources: &[InputObject], policies: &[Converted], output: &mut Output) -> Result<()> {
    let mut named = Vec::new();
    for source in upgrades(sources) {
        named.push((source, output.name(ROLLOUT, source.root().identity()?, &source.root())));
    }
    for (source, name) in &named {
        if let Some(spec) = rollout(source, sources, policies, &named)? {
            output.add_rollout(name, spec);
        }
    }
    Ok(())
}

fn rollout(
    source: &InputObject,
    sources: &[InputObject],
    policies: &[Converted],
    named: &[(&InputObject, String)],
) -> Result<Option<Value>> {
    let root = source.root();
    let spec = root.get("spec")?;
    let (clusters, selector) = (spec.get("clusters")?.names()?, cluster_selector(&spec)?);
    let (names, listed) = listed_policies(&spec.get("managedPolicies")?, policies)?;
    if names.is_empty() || (clusters.is_empty() && selector.is_none()) {
        root.leave_out(NoteEffect::Lost, "it is not converted: a rollout needs managedPolicies, and some clusters");
        return Ok(None);
    }
    let strategy = strategy(&spec, selector.is_none().then_some(&clusters[..]), &listed, blocks(source, named))?;
    let selectors: Vec<_> = selector.iter().chain(listed.iter().filter_map(|it| it.selector.as_ref())).collect();
    let actions = spec.get("actions")?;
    let labels = ClusterLabels {
        on_start: label_change(&actions.get("beforeEnable")?, &selectors)?,
        on_compliant: label_change(&actions.get("afterCompletion")?, &selectors)?,
    };
    if labels.on_start.is_some() {
        actions.get("beforeEnable")?.note(NoteEffect::Changed, "each cluster is labelled as its own turn starts");
    }
    let depends_on = blockers(&spec.get("blockingCRs")?, source, named)?;
    let backup = (spec.get("backup")?.flag()? == Some(true)).then(|| json!({}));
    if backup.is_some() {
        let text = "it saves the Kubernetes objects that are about to change, and not etcd or the node's disk as TALM's \
                    does. It cannot undo a platform upgrade";
        spec.get("backup")?.note(NoteEffect::Changed, text);
    }
    if spec.get("enable")?.flag()? == Some(false) {
        spec.get("enable")?.note(NoteEffect::Suspended, "it is not enabled. `tranche resume` starts it");
    }
    let mut conditions = source.value["status"]["conditions"].as_array().into_iter().flatten();
    if conditions.any(|condition| condition["type"] == "Succeeded") {
        root.get("status")?.leave_out(NoteEffect::Suspended, "it has ended, and TALM would not run it again");
    }
    root.note(
        NoteEffect::Changed,
        "a rollout does not end: it also rolls out later edits of its policies, and reaches clusters that join. \
         A cluster is compliant only once its objects are ready",
    );
    Ok(Some(json!({
        "clusters": clusters,
        "clusterSelector": selector,
        "policies": names,
        "preCache": crate::precache::convert(source, &spec, sources)?,
        "suspend": source.suspends(),
        "strategy": strategy,
        "dependsOn": depends_on,
        "backup": backup,
        "clusterLabels": (labels != ClusterLabels::default()).then_some(labels),
    })))
}

/// TALM takes the clusters that any entry of either list selects.
fn cluster_selector(spec: &Field) -> Result<Option<Selector>> {
    let mut selectors = Vec::new();
    for entry in spec.get("clusterSelector")?.items()? {
        let text = entry.required_text()?;
        // A key alone asks for the empty value, and not for any.
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        if value.contains('=') {
            entry.note(NoteEffect::Lost, "it has two `=`, and TALM passes over it too");
        } else {
            let match_labels = Labels::from([(key.to_owned(), value.to_owned())]);
            selectors.push((entry, Selector { match_labels, ..Selector::default() }));
        }
    }
    for entry in spec.get("clusterLabelSelectors")?.items()? {
        selectors.extend(selector::read(&entry)?.map(|selector| (entry, selector)));
    }
    Ok(selector::any_of(selectors))
}

/// The names of the FleetPolicies, and those Policies that are in the input.
fn listed_policies<'a>(field: &Field, policies: &'a [Converted]) -> Result<(Vec<String>, Vec<&'a Converted<'a>>)> {
    let (mut names, mut listed, mut objects) = (Vec::new(), Vec::new(), HashSet::new());
    for name in field.names()? {
        let mut found = policies.iter().filter(|policy| policy.source.name() == name);
        let Some(policy) = found.next() else {
            let text =
                format!("Policy {name} is not in the input, and the rollout halts without it. Import them together");
            field.note(NoteEffect::Changed, text);
            names.push(fitted(name));
            continue;
        };
        if found.next().is_some() {
            field.note(NoteEffect::Suspended, format!("several Policies are named {name}, and the first is listed"));
        }
        if policy.suspends {
            field.note(NoteEffect::Suspended, format!("see the notes on Policy {name} and its placement"));
        }
        for id in policy.objects.iter().filter(|id| !objects.insert(*id)) {
            field.note(
                NoteEffect::Suspended,
                format!("{id} is listed twice, which fails a cluster that gets both. Merge them"),
            );
        }
        names.extend(if policy.names.is_empty() { vec![fitted(name)] } else { policy.names.clone() });
        listed.push(policy);
    }
    Ok((names, listed))
}

/// Whether another upgrade waits for this one to succeed on every cluster.
fn blocks(source: &InputObject, named: &[(&InputObject, String)]) -> bool {
    let strict = named.iter().filter(|(other, _)| other.value["metadata"]["annotations"][COMPLETION] != "partial");
    let mut blockers = strict.filter_map(|(other, _)| other.value["spec"]["blockingCRs"].as_array()).flatten();
    blockers.any(|blocker| blocker["name"] == source.name())
}

/// `clusters` are all that the rollout has, if that is known.
fn strategy(spec: &Field, clusters: Option<&[&str]>, policies: &[&Converted], blocks: bool) -> Result<Value> {
    let given = spec.get("remediationStrategy")?;
    let (canaries, timeout) = (given.get("canaries")?, given.get("timeout")?);
    let names = canaries.names()?;
    if clusters.is_some_and(|clusters| names.iter().any(|canary| !clusters.contains(canary))) {
        return Err(canaries.must_be("among spec.clusters"));
    }
    let concurrency = given.get("maxConcurrency")?.number()?.unwrap_or(1);
    if names.len() > 1 && concurrency != 1 {
        canaries.note(NoteEffect::Changed, "they go maxConcurrency at a time, and not one by one");
    }
    let minutes = timeout.number()?.unwrap_or(TIMEOUT_MINUTES);
    if !(1..=MAX_MINUTES).contains(&minutes) {
        return Err(timeout.must_be(&format!("from 1 to {MAX_MINUTES} minutes")));
    }
    let action = spec.get("batchTimeoutAction")?;
    let aborts = action.word(&["Continue", "Abort"])? == Some("Abort");
    if !aborts && blocks {
        action.note(NoteEffect::Changed, "a failure halts it, since otherwise the rollouts that it blocks would start");
    } else if !aborts {
        let text = "Continue is maxFailures: 100%, so only a canary stops the run, and it can succeed with failures. \
                    A cluster that times out is still tried";
        action.note(NoteEffect::Changed, text);
    }
    let mut soak = None;
    for policy in policies {
        let annotation = policy.source.root().get("metadata")?.get("annotations")?.get(SOAK)?;
        if let Some(text) = annotation.text()? {
            soak = soak.max(Some(text.parse::<u32>().map_err(|_| annotation.must_be("a number of seconds"))?));
            annotation.note(NoteEffect::Changed, "each batch soaks after its last policy, for the longest of these");
        }
    }
    Ok(json!({
        "canaries": (!names.is_empty()).then_some(names),
        "maxConcurrency": if concurrency > 0 { json!(concurrency) } else { json!("100%") },
        "timeout": format!("{minutes}m"),
        "maxFailures": if aborts || blocks { json!(0) } else { json!("100%") },
        "soak": soak.map(|seconds| format!("{seconds}s")),
    }))
}

fn label_change(action: &Field, selectors: &[&Selector]) -> Result<Option<LabelChange>> {
    let add = action.get("addClusterLabels")?.labels()?;
    let mut remove: Vec<_> = action.get("deleteClusterLabels")?.labels()?.into_keys().collect();
    remove.extend(action.get("removeClusterLabels")?.names()?.into_iter().map(str::to_owned));
    let mut change = LabelChange { add, remove };
    let may_change = |key: &String| {
        let uses =
            |it: &&Selector| it.match_labels.contains_key(key) || it.match_expressions.iter().any(|it| it.key == *key);
        let is_selected_by = selectors.iter().any(uses);
        if is_selected_by {
            action.note(
                NoteEffect::Lost,
                format!("the label {key} is left alone: a rollout may not change one that it selects by"),
            );
        }
        !is_selected_by
    };
    change.add.retain(|key, _| may_change(key));
    change.remove.retain(may_change);
    Ok((change != LabelChange::default()).then_some(change))
}

fn blockers(field: &Field, source: &InputObject, named: &[(&InputObject, String)]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for blocker in field.items()? {
        let name = blocker.get("name")?.required_text()?;
        let namespace = blocker.get("namespace")?.text()?.unwrap_or(source.namespace());
        match named.iter().find(|(other, _)| other.name() == name && other.namespace() == namespace) {
            Some((_, rollout)) => names.push(rollout.clone()),
            None => {
                let text = format!(
                    "{namespace}/{name} is not in the input: it waits for a rollout of that name in its own fleet, \
                     which may succeed with failures"
                );
                blocker.note(NoteEffect::Changed, text);
                names.push(fitted(name));
            }
        }
    }
    Ok(names)
}
