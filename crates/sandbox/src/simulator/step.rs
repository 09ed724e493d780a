//! What to do next about one pod. Pure: the pod, the Node and the time go in, and at most one write comes out.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, PodStatus};
use kube::ResourceExt;

use super::{registry::Registry, status};

#[derive(Debug, PartialEq)]
pub(super) enum PodStep {
    Bind,
    Report(Box<PodStatus>),
    /// Finish the pod's deletion.
    Remove,
}

#[derive(Clone, Copy)]
pub(super) enum NodeState {
    Open,
    Cordoned,
    Deleted,
}

impl NodeState {
    pub(super) fn new(node: Option<&Node>) -> Self {
        match node.map(|node| node.spec.as_ref().and_then(|spec| spec.unschedulable)) {
            None => Self::Deleted,
            Some(Some(true)) => Self::Cordoned,
            Some(_) => Self::Open,
        }
    }
}

pub(super) fn is_bound(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())
}

/// Whether a change to a Node may move it on.
pub(super) fn is_pending(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).is_none_or(|phase| phase == "Pending")
}

/// The step for a pod that has no node yet.
pub(super) fn as_scheduler(pod: &Pod, node: NodeState, now: Timestamp) -> Option<PodStep> {
    let gated = pod.spec.as_ref()?.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty());
    if gated || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let why_not = match node {
        NodeState::Open => return Some(PodStep::Bind),
        NodeState::Cordoned => "0/1 nodes are available: 1 node(s) were unschedulable.",
        NodeState::Deleted => "no nodes available to schedule pods",
    };
    report(pod, status::unschedulable(pod, why_not, now))
}

/// The step for a pod that has a node.
pub(super) fn as_kubelet(pod: &Pod, registry: &Registry, now: Timestamp) -> Option<PodStep> {
    let is_simulated = |name: &str| name.split('-').next() == Some(NODE);
    let spec = pod.spec.as_ref().filter(|spec| spec.node_name.as_deref().is_some_and(is_simulated))?;
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let finished = matches!(phase, Some("Succeeded" | "Failed"));
    if pod.metadata.deletion_timestamp.is_none() {
        return if finished { None } else { report(pod, status::on_node(pod, spec, registry, now)) };
    }
    // A finalizer's owner, such as the Job controller, may wait for a final phase. Nobody else would see one.
    if !finished && !pod.finalizers().is_empty() {
        return report(pod, status::on_node(pod, spec, registry, now));
    }
    (pod.metadata.deletion_grace_period_seconds != Some(0)).then_some(PodStep::Remove)
}

fn report(pod: &Pod, status: PodStatus) -> Option<PodStep> {
    (pod.status.as_ref() != Some(&status)).then(|| PodStep::Report(Box::new(status)))
}

pub const NODE: &str = "node";

#[cfg(test)]
mod tests;
