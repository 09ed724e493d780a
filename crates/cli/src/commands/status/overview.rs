//! Every rollout, those that need someone first.

use anyhow::Result;
use kube::{Client, ResourceExt, api::ListParams};
use serde_json::json;
use tranche_api::{ClusterGroupRollout, ConditionStatus, Phase, one_line};

use super::view;
use crate::{
    hub::Namespaces,
    output::{Format, print, say, titled_table},
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Stopped,
    Unhealthy,
    /// The operator has not answered its last edit.
    Unseen,
    NeedsApproval,
    UnderWay,
    Done,
}

fn urgency(rollout: &ClusterGroupRollout) -> Urgency {
    match &rollout.status {
        Some(status) if status.ready().is_some_and(|ready| ready.status == ConditionStatus::False) => Urgency::Stopped,
        Some(status) if status.columns.as_ref().is_some_and(|columns| columns.failing > 0) => Urgency::Unhealthy,
        Some(status) if Some(status.observed_generation) < rollout.metadata.generation => Urgency::Unseen,
        Some(status) if status.awaited_approval.is_some() => Urgency::NeedsApproval,
        Some(status) if status.phase == Some(Phase::Succeeded) => Urgency::Done,
        Some(_) => Urgency::UnderWay,
        None => Urgency::Unseen,
    }
}

pub async fn show(hub: &Client, namespaces: Namespaces, format: Option<Format>, is_wide: bool) -> Result<()> {
    let mut rollouts: Vec<ClusterGroupRollout> = namespaces.list(hub, ListParams::default()).await?;
    rollouts.sort_by_key(urgency);
    rollouts.iter_mut().for_each(|rollout| rollout.metadata.managed_fields = None);
    let row = |rollout: &ClusterGroupRollout| {
        let status = rollout.status.clone().unwrap_or_default();
        let approve =
            format!("Run: tranche approve {} -n {}", rollout.name_any(), rollout.namespace().unwrap_or_default());
        let has_lost_source = rollout.spec.promote_from.as_ref().is_some_and(|source| {
            !rollouts.iter().any(|it| it.namespace() == rollout.namespace() && it.name_any() == source.rollout)
        });
        let message = match urgency(rollout) {
            Urgency::NeedsApproval if !is_wide => &approve,
            Urgency::Unseen => "The operator has not seen the last edit. Is it running?",
            Urgency::Done if !is_wide && !has_lost_source => "",
            _ => status.ready().map_or("", |ready| &ready.message),
        };
        vec![
            namespaces.name(&rollout.namespace().unwrap_or_default(), &rollout.name_any()),
            view::phase(&status).to_string(),
            status.revision.map_or("-".into(), |number| number.to_string()),
            status.columns.as_ref().map_or("-".into(), |columns| columns.compliant.clone()),
            status.columns.as_ref().map_or(0, |columns| columns.failing).to_string(),
            status.summary.as_ref().map_or(0, |summary| summary.drifted).to_string(),
            one_line(message, if is_wide { 4096 } else { 200 }),
        ]
    };
    match format {
        Some(format) => print(&json!({"apiVersion": "v1", "kind": "List", "items": rollouts}), format),
        None if rollouts.is_empty() => say(format_args!("There is no rollout {}.", namespaces.place(hub))),
        None => {
            let titles = ["ROLLOUT", "PHASE", "REVISION", "COMPLIANT", "FAILING", "DRIFTED", "MESSAGE"];
            say(titled_table(&titles, rollouts.iter().map(row)).join("\n"))
        }
    }
}
