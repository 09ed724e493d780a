//! What a gate needs that its schema cannot check.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use tranche_api::{Gate, PartKind};

use super::selection::Selection;
use crate::rollout::model::{facts::RolloutFacts, spec_error::SpecFault};

/// How soon a gate is asked again. Zero would ask without a pause.
pub fn interval(gate: &Gate) -> SignedDuration {
    gate.interval.get().unwrap_or_default().max(SignedDuration::from_millis(100))
}

pub fn fault(facts: &RolloutFacts, selection: &Selection, gate: &Gate) -> Option<SpecFault> {
    let lacking = |known: Option<&BTreeSet<String>>, name: &String| {
        Some((gate.name.clone(), name.clone(), known.filter(|known| !known.contains(name))?.iter().cloned().collect()))
    };
    if let Some(webhook) = &gate.webhook {
        let (gate, name, known) = lacking(facts.webhooks, &webhook.endpoint)?;
        Some(SpecFault::UnknownWebhook { gate, name, known })
    } else if let Some(tests) = &gate.helm_tests {
        let mut policies = facts.inputs.as_ref().ok()?.parts.iter().filter(|part| part.kind == PartKind::FleetPolicy);
        let fault = || SpecFault::TestsOfNoPolicy { gate: gate.name.clone(), policy: tests.policy.clone() };
        policies.all(|part| part.name != tests.policy).then(fault)
    } else if gate.service.is_some() {
        let relayed = selection.clusters.iter().filter(|it| it.cluster.spec.open_cluster_management.is_some());
        let clusters: Vec<_> = relayed.map(|it| it.cluster.name().to_owned()).collect();
        (!clusters.is_empty()).then(|| SpecFault::ServiceOutOfReach { gate: gate.name.clone(), clusters })
    } else if gate.job.is_none() {
        let (gate, name, known) = lacking(facts.prometheus, &gate.prometheus)?;
        Some(SpecFault::UnknownPrometheus { gate, name, known })
    } else {
        None
    }
}
