//! `clusterLabels`: marking each FleetCluster as its turn starts and ends.

use tranche_api::{Action, ClusterValues, LabelChange, Labels, Selector, State};

use super::{
    Inputs, RolloutFacts, RolloutPlan, SpecError,
    pins::PinWrites,
    rules::ResolvedStrategy,
    selection::Selection,
    table::{ClusterTable, RowPhase},
};

/// What is wrong with the labels. One that changed the rollout's own selection, or what it renders, would start it
/// again for ever.
pub fn problem(facts: &RolloutFacts, selection: &Selection, inputs: &Inputs) -> Option<SpecError> {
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
    let fault = |what: String| Some(SpecError::invalid(&format!("clusterLabels: {what}")));
    if let Some((key, value)) = changes().flat_map(|change| &change.add).find(|(key, value)| !is_label(key, value)) {
        return fault(format!("\"{key}: {value}\" is not a valid label"));
    }
    if let Some(key) = keys.find(is_selected_by) {
        return fault(format!("the rollout selects by the key {key}. Use another"));
    }
    let (name, change) = selection.clusters.iter().find_map(|selected| {
        let cluster_values = facts.cluster_values(selected.cluster);
        let alters = |change: &&LabelChange| {
            (inputs.render)(ClusterValues { labels: &change.made_to(cluster_values.labels), ..cluster_values }).digest
                != (inputs.render)(cluster_values).digest
        };
        Some((cluster_values.name, changes().find(alters)?))
    })?;
    let keys = tranche_api::some_names(change.add.keys().chain(&change.remove));
    fault(format!(
        "a policy or an override selects by {keys}, or uses it, so it would change what {name} holds. Use another key"
    ))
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

/// Labels each cluster once as it starts, and once when it is compliant. What someone changes afterwards stays.
pub fn apply(
    facts: &RolloutFacts,
    table: &ClusterTable,
    rules: &ResolvedStrategy,
    plan: &mut RolloutPlan,
    pins: &mut PinWrites,
) {
    let Some(labels) = facts.rollout.spec.cluster_labels.as_ref().filter(|_| !facts.is_rolled_back()) else { return };
    let is_sound = rules.problem.is_none() && plan.settling.inputs.is_none();
    for row in table.rows.iter().filter(|row| is_sound && row.action == Action::Apply) {
        let change = match (row.place, row.target) {
            (RowPhase::Starting, _) => &labels.on_start,
            (_, Some(target)) if target.spec.pin.unlabelled && target.state() == State::Compliant => {
                pins.edit(target, |pin| pin.unlabelled = false);
                &labels.on_compliant
            }
            _ => continue,
        };
        let now: &Labels = row.cluster.labels();
        let change = change.as_ref().filter(|change| change.made_to(now) != *now);
        plan.labels.extend(change.map(|change| (row.cluster.name().to_owned(), change.clone())));
    }
}
