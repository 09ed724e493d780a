//! What else a planned change would wait for: freezes, budgets, a promotion, or the end of a run. Also the edits that loosen a
//! freeze or a budget.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FreezeEffect, FreezePhase, OnNewRevision, Phase,
    count, one_line,
};
use tranche_plan::fleet::{covers, holds_change};

use super::report::{Finding, Planned};
use crate::{fleet::Fleet, hub, output::remark};

/// A fleet's freezes and budgets before the files are applied.
#[derive(Default)]
pub struct EarlierHolds {
    pub freezes: BTreeMap<String, FleetFreeze>,
    pub budgets: BTreeMap<String, FleetBudget>,
}

impl EarlierHolds {
    /// Reads the hub's, and adds to the fleet those that the files lack.
    pub async fn of_hub(hub: &Client, fleet: &mut Fleet) -> Self {
        let listed: Result<_> = tokio::try_join!(hub::list::<FleetFreeze>(hub, ""), hub::list::<FleetBudget>(hub, ""));
        let (freezes, budgets) = listed
            .inspect_err(|error| remark(format_args!("warning: freezes and budgets are not known: {error:#}")))
            .unwrap_or_default();
        let freezes: BTreeMap<_, _> = freezes.into_iter().map(|it| (it.name_any(), it)).collect();
        let budgets: BTreeMap<_, _> = budgets.into_iter().map(|it| (it.name_any(), it)).collect();
        fleet.freezes = freezes.clone().into_iter().chain(std::mem::take(&mut fleet.freezes)).collect();
        fleet.budgets = budgets.clone().into_iter().chain(std::mem::take(&mut fleet.budgets)).collect();
        Self { freezes, budgets }
    }

    /// A warning for each that is deleted or edited.
    pub fn edits(&self, fleet: &Fleet) -> Vec<String> {
        let edit = |kind: &str, name: &String, is_same: Option<bool>| match is_same {
            Some(true) => None,
            Some(false) => Some(format!("{kind} {name} is changed, and holds across rollouts")),
            None => Some(format!("{kind} {name} would be deleted, and hold no rollout any more")),
        };
        let live = self.freezes.iter().filter(|(_, old)| old.spec.phase(Timestamp::now()) != FreezePhase::Ended);
        let freezes = live
            .filter_map(|(name, old)| edit("FleetFreeze", name, fleet.freezes.get(name).map(|it| it.spec == old.spec)));
        let budgets = self
            .budgets
            .iter()
            .filter_map(|(name, old)| edit("FleetBudget", name, fleet.budgets.get(name).map(|it| it.spec == old.spec)));
        freezes.chain(budgets).collect()
    }
}

pub fn find(planned: &mut Planned, rollout: &ClusterGroupRollout, fleet: &Fleet) {
    let turns = planned.batches.iter().flat_map(|batch| &batch.clusters).filter_map(|name| fleet.clusters.get(name));
    let (turns, now) = (Vec::from_iter(turns), Timestamp::now());
    let finding = |object: String, message: String, is_held: &dyn Fn(&FleetCluster) -> bool| {
        let clusters: Vec<_> =
            turns.iter().filter(|cluster| is_held(cluster)).map(|cluster| cluster.name_any()).collect();
        (!clusters.is_empty()).then_some(Finding { object: Some(object), message, clusters })
    };
    let mut holds = Vec::new();
    if let Some(source) = rollout.spec.promote_from.as_ref().filter(|_| planned.is_new) {
        holds.push(Finding::general(format!(
            "it gets this change once the rollout {} has succeeded with it",
            source.rollout
        )));
    }
    let is_under_way = rollout
        .status
        .as_ref()
        .is_some_and(|it| it.batch.is_some() && matches!(it.phase, Some(Phase::Progressing | Phase::Paused)));
    if planned.is_new && is_under_way && rollout.spec.strategy.on_new_revision == OnNewRevision::Finish {
        holds.push(Finding::general("the change is queued until the present run has ended".into()));
    }
    for (name, freeze) in &fleet.freezes {
        let spec = &freeze.spec;
        if spec.phase(now) != FreezePhase::Ended && holds_change(freeze, rollout, planned.digest.as_deref()) {
            let from = spec
                .from
                .as_ref()
                .filter(|from| from.0 > now)
                .map(|from| format!(" from {}", from.0))
                .unwrap_or_default();
            let until = spec.until.as_ref().map_or("it is deleted".into(), |until| until.0.to_string());
            let effect = if spec.effect == FreezeEffect::Skip { "skipped" } else { "frozen" };
            let message = format!("{effect}{from} until {until}: {}", one_line(&spec.reason, 200));
            holds.extend(finding(format!("FleetFreeze {name}"), message, &|cluster| spec.selects(cluster)));
        }
    }
    for (name, budget) in &fleet.budgets {
        let per = budget.spec.per.as_ref().map(|key| format!(" for each {key}")).unwrap_or_default();
        let limits = [
            budget.spec.max_disrupted.as_ref().map(|most| format!("at most {most} disrupted at once{per}")),
            budget
                .spec
                .max_rollouts_per_cluster
                .map(|most| format!("{} at a time on a cluster", count(most as usize, "rollout"))),
        ];
        let mut message = Vec::from_iter(limits.into_iter().flatten()).join(", and ");
        if let Some(ready) =
            budget.status.as_ref().and_then(|it| it.conditions.first()).filter(|it| it.reason != "Available")
        {
            message += &format!(". {}", ready.message.trim_end_matches('.'));
        }
        holds.extend(finding(format!("FleetBudget {name}"), message, &|cluster| covers(budget, rollout, cluster)));
    }
    planned.holds = holds;
}
