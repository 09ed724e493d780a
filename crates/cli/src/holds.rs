//! A freeze and a budget, for people.

use tranche_api::{BudgetGroup, FleetBudget, FleetFreeze, FreezeException, Selector, some_names};

use crate::output::titled_table;

fn selected(selector: Option<&Selector>) -> String {
    selector.map(Selector::to_query).filter(|query| !query.is_empty()).unwrap_or("all".into())
}

pub fn freeze(freeze: &FleetFreeze) -> Vec<String> {
    let (spec, status) = (&freeze.spec, freeze.status.clone().unwrap_or_default());
    let by_label = spec.cluster_selector.as_ref().map(|selector| selected(Some(selector)));
    let exception = |it: &FreezeException| format!("{} ({})", it.rollout, it.digest.as_deref().unwrap_or("any change"));
    let facts = [
        ("Clusters", some_names(by_label.iter().chain(&spec.clusters))),
        ("Rollouts", selected(spec.rollout_selector.as_ref())),
        ("Except", Vec::from_iter(spec.except.iter().map(exception)).join(", ")),
        ("Effect", format!("{:?}", spec.effect)),
        ("Repairs", format!("{:?}", spec.repairs)),
        ("Holding", status.holding.join(", ")),
        ("Turns under way", status.under_way.to_string()),
    ];
    facts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(title, text)| format!("{title}: {text}")).collect()
}

pub fn budget(budget: &FleetBudget) -> Vec<String> {
    let spec = &budget.spec;
    let mut lines = vec![
        format!("Clusters: {}", selected(Some(&spec.cluster_selector))),
        format!("Rollouts: {}", selected(spec.rollout_selector.as_ref())),
    ];
    lines.extend(spec.max_rollouts_per_cluster.map(|most| format!("Rollouts at a time on a cluster: {most}")));
    let row = |group: &BudgetGroup| {
        let holders = group.disrupted.iter().map(|it| format!("{} ({}, {})", it.cluster, it.rollout, it.why));
        let name = spec.per.as_ref().map_or("all".into(), |key| format!("{key}={}", group.value));
        let used = group.limit.map_or(group.used.to_string(), |limit| format!("{}/{limit}", group.used));
        vec![name, group.total.to_string(), used, group.waiting.join(", "), some_names(holders)]
    };
    let rows = budget.status.iter().flat_map(|status| &status.groups).map(row);
    [lines, vec![String::new()], titled_table(&["GROUP", "CLUSTERS", "DISRUPTED", "WAITING", "TAKEN BY"], rows)]
        .concat()
}
