//! Which fields the rules read, for an object that can be asked for only one scalar at a time.

use tranche_api::{marks, pointer};

use crate::{argo_cd, kinds, olm};

/// The types that the conventions most often find. Without a list of a status's conditions, each is asked for by name.
const USUAL_CONDITIONS: &str = "Ready Available Healthy Synced Progressing Reconciling Degraded Stalled Failed Error";

/// The JSON Pointers of the scalars that [`judge`](crate::judge) needs of this kind, beyond those of its metadata; none
/// if it is ready once it exists. The segment `type=X` stands for the item of a list that has that type.
pub fn judged_fields(group: &str, kind: &str) -> Vec<String> {
    let (spec, status, conditions) = match (group, kind) {
        ("apps", "Deployment") => (
            "replicas paused",
            "observedGeneration replicas updatedReplicas availableReplicas",
            "Progressing ReplicaFailure",
        ),
        ("apps", "StatefulSet") => (
            "replicas updateStrategy/type updateStrategy/rollingUpdate/partition",
            "observedGeneration replicas updatedReplicas availableReplicas readyReplicas",
            "",
        ),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            ("replicas", "observedGeneration replicas availableReplicas", "ReplicaFailure")
        }
        ("apps", "DaemonSet") => (
            "updateStrategy/type",
            "observedGeneration desiredNumberScheduled updatedNumberScheduled numberAvailable",
            "",
        ),
        ("batch", "Job") => ("suspend", "", "Complete Failed"),
        ("", "Pod") => ("restartPolicy", "observedGeneration phase reason message", "Ready PodScheduled"),
        ("", "Service") => ("type", "loadBalancer/ingress/0/ip loadBalancer/ingress/0/hostname", ""),
        ("networking.k8s.io", "Ingress") => ("", "loadBalancer/ingress/0/ip loadBalancer/ingress/0/hostname", ""),
        ("", "PersistentVolumeClaim" | "PersistentVolume" | "Namespace") => ("", "phase", ""),
        ("", "Node") => ("", "", "Ready"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            ("", "", "NamesAccepted Established NonStructuralSchema")
        }
        ("apiregistration.k8s.io", "APIService") => ("", "", "Available"),
        ("autoscaling", "HorizontalPodAutoscaler") => ("", "observedGeneration", "AbleToScale ScalingActive"),
        ("policy", "PodDisruptionBudget") => ("", "observedGeneration", "DisruptionAllowed"),
        ("config.openshift.io", "ClusterVersion") => (
            "desiredUpdate/version desiredUpdate/image",
            "observedGeneration desired/version desired/image history/0/state history/0/version history/0/image \
             history/1/state history/1/version history/1/image",
            "Available Failing Progressing ReleaseAccepted Invalid",
        ),
        ("machineconfiguration.openshift.io", "MachineConfigPool") => (
            "paused configuration/name",
            "observedGeneration configuration/name machineCount updatedMachineCount unavailableMachineCount",
            "Updated NodeDegraded RenderDegraded Degraded",
        ),
        (olm::GROUP, "Subscription") => (
            "",
            "state installedCSV currentCSV",
            "ResolutionFailed InstallPlanFailed BundleUnpackFailed InstallPlanPending BundleUnpacking CatalogSourcesUnhealthy",
        ),
        (olm::GROUP, olm::CSV) => ("", "phase reason message", ""),
        (argo_cd::GROUP, argo_cd::APPLICATION) => (
            "project source/repoURL source/path source/chart source/targetRevision sources/0/targetRevision \
             sources/1/targetRevision",
            "health/status sync/status operationState/phase operationState/message sync/comparedTo/source/repoURL \
             sync/comparedTo/source/path sync/comparedTo/source/chart sync/comparedTo/source/targetRevision \
             sync/comparedTo/sources/0/targetRevision sync/comparedTo/sources/1/targetRevision",
            "ComparisonError InvalidSpecError",
        ),
        _ if kinds::rule(group, kind).is_some() => return Vec::new(),
        _ => (
            "replicas version",
            "observedGeneration phase state status health ready reason message replicas readyReplicas updatedReplicas \
             version currentVersion",
            USUAL_CONDITIONS,
        ),
    };
    let spec = spec.split_whitespace().map(|field| format!("/spec/{field}"));
    let status = status.split_whitespace().map(|field| format!("/status/{field}"));
    let parts =
        &["status", "reason", "message", "observedGeneration"][..if conditions == USUAL_CONDITIONS { 4 } else { 3 }];
    let conditions = conditions
        .split_whitespace()
        .flat_map(|type_| parts.iter().map(move |part| format!("/status/conditions/type={type_}/{part}")));
    let metadata =
        ["generation".into(), "namespace".into(), format!("annotations/{}", pointer::escape(marks::READINESS))];
    metadata.into_iter().map(|field| format!("/metadata/{field}")).chain(spec).chain(status).chain(conditions).collect()
}
