//! The clusters that a Karmada policy selects.

use tranche_api::{Selector, TargetCluster};

use crate::{
    NoteEffect,
    reader::{Field, Result},
    selector,
};

/// A rollout takes its names and its selector's clusters together, where Karmada takes those that are in both. So
/// with names, the labels go to the policy, which narrows them.
pub struct Clusters {
    pub names: Vec<String>,
    pub selector: Option<Selector>,
    pub narrowed_by: Option<Selector>,
}

/// A ClusterAffinity.
pub fn affinity(field: &Field) -> Result<TargetCluster> {
    let names = |key| -> Result<Vec<String>> { Ok(field.get(key)?.names()?.into_iter().map(str::to_owned).collect()) };
    let mut label_selector = selector::read(&field.get("labelSelector")?)?;
    let fields = field.get("fieldSelector")?;
    if let Some(terms) = selector::read(&fields)?.map(|it| it.match_expressions).filter(|terms| !terms.is_empty()) {
        fields.note(
            NoteEffect::Suspended,
            "it selects by labels now. Label the FleetClusters with their provider, region and zone",
        );
        label_selector.get_or_insert_default().match_expressions.extend(terms);
    }
    let target = TargetCluster { cluster_names: names("clusterNames")?, label_selector, exclude: names("exclude")? };
    field.suspend_for_unread();
    Ok(target)
}

/// `None` if it can select no cluster.
pub fn read(placement: &Field) -> Result<Option<Clusters>> {
    let mut field = placement.get("clusterAffinity")?;
    let groups = placement.get("clusterAffinities")?.items()?;
    if let Some((first, others)) = groups.split_first().filter(|_| !field.is_given()) {
        let no_fallback = "only the first group is used, and nothing falls back to another";
        others.iter().for_each(|group| group.leave_out(NoteEffect::Lost, no_fallback));
        first.get("overflowAffinities")?.leave_out(NoteEffect::Lost, no_fallback);
        first.get("affinityName")?.leave_out(NoteEffect::Lost, "");
        field = first.clone();
    }
    let TargetCluster { cluster_names: mut names, label_selector, exclude } = affinity(&field)?;
    let is_by_name = !names.is_empty();
    names.retain(|name| !exclude.contains(name));
    if !is_by_name && !exclude.is_empty() {
        field.get("exclude")?.note(
            NoteEffect::Suspended,
            "a rollout cannot exclude by name. Label those clusters, and select the others",
        );
    }
    note_replicas(&placement.get("replicaScheduling")?, &names)?;
    placement.get("clusterTolerations")?.leave_out(NoteEffect::Lost, "clusters have no taints, and nothing fails over");
    if !placement.get("spreadConstraints")?.items()?.is_empty() {
        let text = "every selected cluster gets the resources, and not some of them";
        placement.get("spreadConstraints")?.leave_out(NoteEffect::Suspended, text);
    }
    placement.suspend_for_unread();
    Ok(if is_by_name {
        (!names.is_empty()).then_some(Clusters { names, selector: None, narrowed_by: label_selector })
    } else {
        Some(Clusters { names, selector: Some(label_selector.unwrap_or_default()), narrowed_by: None })
    })
}

fn note_replicas(scheduling: &Field, clusters: &[String]) -> Result<()> {
    let kind = scheduling.get("replicaSchedulingType")?.word(&["Duplicated", "Divided"])?;
    if kind == Some("Duplicated") {
        scheduling.unread().iter().for_each(|field| field.leave_out(NoteEffect::Lost, ""));
        return Ok(());
    }
    let given = scheduling.peek();
    let has_weight = |cluster: &String| {
        let weights = given["weightPreference"]["staticWeightList"].as_array().into_iter().flatten();
        weights.filter_map(|it| it["targetCluster"]["clusterNames"].as_array()).flatten().any(|name| name == cluster)
    };
    let text = "replicas are not Divided: each cluster runs them all. A FleetOverride of /spec/replicas sets a cluster's share";
    if given["replicaDivisionPreference"] != "Aggregated" && !clusters.is_empty() && clusters.iter().all(has_weight) {
        scheduling.leave_out(NoteEffect::Lost, text);
    } else {
        scheduling.leave_out(NoteEffect::Suspended, format!("{text}. Some of the clusters may have had none"));
    }
    Ok(())
}
