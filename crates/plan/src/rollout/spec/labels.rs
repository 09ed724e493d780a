//! Validates `clusterLabels`. A label that changed the rollout's own selection, or what it renders, would start the rollout
//! again for ever.

use tranche_api::{ClusterValues, LabelChange, Selector};

use super::selection::Selection;
use crate::rollout::model::{
    facts::{Inputs, RolloutFacts},
    spec_error::{SpecError, SpecFault},
};

/// What is wrong with the labels.
pub fn validate(facts: &RolloutFacts, selection: &Selection, inputs: &Inputs) -> Option<SpecError> {
    let (labels, strategy) = (facts.rollout.spec.cluster_labels.as_ref()?, facts.strategy());
    let changes = || labels.on_start.iter().chain(&labels.on_compliant);
    let selectors = [&facts.rollout.spec.cluster_selector, &strategy.canary_selector].into_iter();
    let selectors: Vec<&Selector> =
        selectors.chain(strategy.stages.iter().map(|it| &it.cluster_selector)).flatten().collect();
    let is_selected_by = |key: &&String| {
        let uses = |it: &&Selector| {
            it.match_labels.contains_key(*key) || it.match_expressions.iter().any(|it| it.key == **key)
        };
        strategy.spread_by.as_ref() == Some(key) || selectors.iter().any(uses)
    };
    let mut keys = changes().flat_map(|change| change.add.keys().chain(&change.remove));
    if let Some((key, value)) = changes().flat_map(|change| &change.add).find(|(key, value)| !is_label(key, value)) {
        return Some(SpecFault::BadLabel { key: key.clone(), value: value.clone() }.into());
    }
    if let Some(key) = keys.find(is_selected_by) {
        return Some(SpecFault::LabelSelectsTheRollout(key.clone()).into());
    }
    let (name, change) = selection.clusters.iter().find_map(|selected| {
        let cluster_values = facts.cluster_values(selected.cluster);
        let alters = |change: &&LabelChange| {
            (inputs.render)(ClusterValues { labels: &change.made_to(cluster_values.labels), ..cluster_values }).digest
                != (inputs.render)(cluster_values).digest
        };
        Some((cluster_values.name, changes().find(alters)?))
    })?;
    let keys = change.add.keys().chain(&change.remove).cloned().collect();
    Some(SpecFault::LabelChangesTheRender { keys, cluster: name.to_owned() }.into())
}

fn is_label(key: &str, value: &str) -> bool {
    let is_word = |text: &str, most: usize, inside: fn(char) -> bool| {
        let edge = |c: char| c.is_ascii_alphanumeric();
        text.len() <= most && text.starts_with(edge) && text.ends_with(edge) && text.chars().all(inside)
    };
    let is_name = |text| is_word(text, 63, |c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_host = |text| is_word(text, 253, |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|it| it.len() <= 253 && it.split('.').all(is_host))
        && is_name(name)
        && (value.is_empty() || is_name(value))
}
