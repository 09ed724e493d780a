//! A budget's status: each group's places, who has them and who waits.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use tranche_api::{
    BudgetGroup, BudgetStatus, Condition, ConditionStatus, Disruption, FleetBudget, FleetCluster, count, some_names,
};

use super::{load::Load, places::Places};
use crate::event::Event;

const MAX_GROUPS: usize = 20;
const MAX_DISRUPTED: usize = 10;
const MAX_WAITING: usize = 20;
const FULL_OF_FAILURES: &str = "FullOfFailures";

/// The status of a budget under this load.
pub fn budget_status(
    budget: &Arc<FleetBudget>,
    clusters: &[Arc<FleetCluster>],
    load: &Load,
    now: Timestamp,
) -> BudgetStatus {
    let (places, mut status) = (Places::new(std::slice::from_ref(budget), clusters, load), BudgetStatus::default());
    let Some(account) = places.0.first() else { return status };
    let mut waiting = BTreeMap::<_, Vec<_>>::new();
    for (rollout, waiter) in &load.waiters {
        for (value, ..) in waiter.clusters.iter().filter_map(|cluster| account.exceeded(rollout, cluster)) {
            let names = waiting.entry(value).or_default();
            names.extend((names.last() != Some(rollout) && names.len() < MAX_WAITING).then(|| rollout.clone()));
        }
    }
    let mut failing = Vec::new();
    for (value, group) in &account.groups {
        let holders = group.holders.values().flatten().filter_map(|holder| Some(&holder.occupant?.disruption));
        let mut holders: Vec<&Disruption> = holders.collect();
        holders.sort_by_key(|it| !it.why.is_unhealthy());
        if group.limit.is_some_and(|limit| group.stuck("").count() >= limit) {
            failing.extend(holders.iter().copied().filter(|it| it.why.is_unhealthy()));
        }
        let mut shown = BudgetGroup::default();
        (shown.value, shown.total, shown.used) = ((*value).to_owned(), group.total as u32, group.holders.len() as u32);
        shown.limit = group.limit.map(|limit| u32::try_from(limit).unwrap_or(u32::MAX));
        shown.disrupted = holders.into_iter().take(MAX_DISRUPTED).cloned().collect();
        shown.waiting = waiting.remove(value).unwrap_or_default();
        status.disrupted += shown.used;
        status.groups.push(shown);
    }
    let is_full = |group: &BudgetGroup| group.limit.is_some_and(|limit| group.used >= limit);
    status.groups.sort_by_key(|group| (!is_full(group), group.waiting.is_empty(), Reverse(group.used)));
    let full = status.groups.iter().filter(|group| is_full(group)).count();
    status.groups.truncate(MAX_GROUPS);
    status.clusters = account.group_of.len() as u32;

    let so_far = format!("Disrupted: {} of {}.", status.disrupted, count(status.clusters as usize, "cluster"));
    let so_far = match budget.spec.per.as_ref().filter(|_| account.groups.keys().all(|value| value.is_empty())) {
        _ if status.clusters == 0 => "It selects no cluster.".into(),
        Some(key) => format!("No cluster has the label {key}, so they are all one group. {so_far}"),
        None => so_far,
    };
    let (reason, message) = match full {
        _ if !failing.is_empty() => {
            let advice = "Until they heal, a rollout can start only on those.";
            (FULL_OF_FAILURES, format!("{so_far} Unhealthy clusters fill a group: {}. {advice}", holders(failing)))
        }
        0 => ("Available", so_far),
        full => ("Full", format!("{so_far} No place is left in {}.", count(full, "group"))),
    };
    status.observed_generation = budget.metadata.generation.unwrap_or_default();
    let before = budget.status.as_ref().map_or(&[][..], |status| &status.conditions);
    status.conditions =
        Condition::all(ConditionStatus::True, false, (reason, &message), status.observed_generation, before, now);
    status
}

/// As in `edge-1 (web, Soaking)`.
pub fn holders<'a>(all: impl IntoIterator<Item = &'a Disruption>) -> String {
    some_names(all.into_iter().map(|Disruption { cluster, rollout, why }| format!("{cluster} ({rollout}, {why})")))
}

/// The Event for unhealthy clusters that have just filled a group. Turns fill one all the time.
pub fn budget_event(before: Option<&BudgetStatus>, after: &BudgetStatus) -> Option<Event> {
    let failure =
        |status: &BudgetStatus| status.conditions.first().filter(|ready| ready.reason == FULL_OF_FAILURES).cloned();
    let news = failure(after).filter(|_| before.and_then(failure).is_none())?;
    Some(Event::warning(FULL_OF_FAILURES, news.message))
}
