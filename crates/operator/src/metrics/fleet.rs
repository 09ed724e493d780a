//! The series of each freeze, budget and notifier.

use std::collections::BTreeMap;

use prometheus::{IntGaugeVec, Opts, Registry, Result};
use tranche_api::{BudgetStatus, FreezeStatus};

use crate::runtime::key::Key;

#[derive(Default)]
pub struct FleetSeries {
    pub freezes: BTreeMap<Key, FreezeStatus>,
    pub budgets: BTreeMap<Key, BudgetStatus>,
    /// Whether each is ready, and how many messages it has waiting and has given up on.
    pub notifiers: BTreeMap<Key, [u32; 3]>,
}

pub fn register(registry: &Registry, FleetSeries { freezes, budgets, notifiers }: &FleetSeries) -> Result<()> {
    let gauge = |name: &str, help: &str, [kind, detail]: [&str; 2]| {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &["namespace", kind, detail])?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let frozen =
        gauge("tranche_freeze_clusters", "The clusters that a freeze selects, under its phase.", ["freeze", "phase"])?;
    let used =
        gauge("tranche_budget_disrupted_clusters", "The disrupted clusters of a budget's group.", ["budget", "group"])?;
    let limit = gauge("tranche_budget_max_disrupted_clusters", "How many of them there may be.", ["budget", "group"])?;
    let set = |gauge: &IntGaugeVec, key: &Key, detail: &str, value: u32| {
        gauge.get_metric_with_label_values(&[&*key.namespace, &key.name, detail]).map(|series| series.set(value.into()))
    };
    for (key, status) in freezes {
        status.phase.iter().try_for_each(|phase| set(&frozen, key, &phase.to_string(), status.clusters))?;
    }
    for (key, group) in budgets.iter().flat_map(|(key, status)| status.groups.iter().map(move |group| (key, group))) {
        set(&used, key, &group.value, group.used)?;
        group.limit.iter().try_for_each(|most| set(&limit, key, &group.value, *most))?;
    }
    let of_notifiers = [
        ("tranche_notifier_ready", "1 while a notifier's Secret can be used and its receiver takes messages."),
        ("tranche_notifier_pending_messages", "The messages that wait to be sent."),
        ("tranche_notifier_dropped_messages", "The messages that it has given up on since it was created."),
    ];
    for (index, (name, help)) in of_notifiers.into_iter().enumerate() {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &["namespace", "notifier"])?;
        registry.register(Box::new(gauge.clone()))?;
        for (key, values) in notifiers {
            gauge.get_metric_with_label_values(&[&key.namespace, &key.name])?.set(values[index].into());
        }
    }
    Ok(())
}
