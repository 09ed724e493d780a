//! The labels and annotations that tranche puts on objects, or reads from them.

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "tranche";

/// The field manager of what a FleetCluster has from an inventory.
pub const INVENTORY_MANAGER: &str = "tranche-inventory";

/// Label on a member's object, always `"true"`: it is what the watches select.
pub const MANAGED: &str = "tranche.dev/managed";
/// Annotation on a member's object: the `NAMESPACE/ROLLOUT` that holds it.
pub const OWNER: &str = "tranche.dev/owner";
/// Annotation on a member's object: tranche created it, and so may delete it.
pub const CREATED: &str = "tranche.dev/created";
/// Annotation on a member's object: it was adopted or handed over, so no rollback deletes it. The value is the digest that
/// it had then, or `true`.
pub const INHERITED: &str = "tranche.dev/inherited";
/// Annotation on a member's object: the digest of the manifest last applied. It spares comparing with values that the
/// server has normalised.
pub const DIGEST: &str = "tranche.dev/digest";
/// Annotation on a member's object: the revision that last wrote it. Label on a revision's Secrets: its number.
pub const REVISION: &str = "tranche.dev/revision";
/// Annotation that a user sets: `"false"` never deletes the object; `"true"` deletes even one that holds data.
pub const PRUNE: &str = "tranche.dev/prune";
/// Annotation that a user sets: lower waves are ready before higher ones are applied.
pub const WAVE: &str = "tranche.dev/wave";
/// Annotation that a user sets: `"true"` recreates the object when an immutable field changes.
pub const REPLACE: &str = "tranche.dev/replace";
/// Annotation that a user sets: `patch` says that the object is someone else's.
pub const OWNERSHIP: &str = "tranche.dev/ownership";
/// Annotation that a user sets: `ignore` counts the object as ready.
pub const READINESS: &str = "tranche.dev/readiness";
/// Annotation that a user sets on a member's object: `"true"`, or a time to end at, holds off every write to it.
pub const PAUSE_REPAIR: &str = "tranche.dev/pause-repair";
/// Annotation that a user sets on an OLM Subscription: the version whose InstallPlan is approved in the cluster's turn.
pub const APPROVE_CSV: &str = "tranche.dev/approve-csv";
/// Annotation that a user sets on a policy or an override: where it came from, such as a commit.
pub const SOURCE: &str = "tranche.dev/source";
/// Annotation that a user sets on a rollout: a retry or a rollback, as JSON.
pub const REQUEST: &str = "tranche.dev/request";
/// Annotation beside a request: its `id`, a space, and the name of whoever made it.
pub const REQUESTED_BY: &str = "tranche.dev/requested-by";
/// Annotation on a pod template under `restartOnChange`: it changes with the ConfigMaps and Secrets that the pods use.
pub const CONFIG_CHECKSUM: &str = "tranche.dev/config-checksum";

/// Label on a target, a record and a revision's Secrets: the rollout's name.
pub const ROLLOUT: &str = "tranche.dev/rollout";
/// Label on a target and on what `tranche join` makes, and annotation on a member's object: the FleetCluster's name.
pub const CLUSTER: &str = "tranche.dev/cluster";
/// Label on the Secrets that keep a rollout's chart renders, always `"true"`.
pub const RENDERS: &str = "tranche.dev/renders";
/// Label on a backup's Secrets: when its turn began, in microseconds since 1970.
pub const BACKUP: &str = "tranche.dev/backup";
/// Label on a backup's Secrets: how many objects it holds.
pub const OBJECTS: &str = "tranche.dev/objects";
/// Label on the pods and Secrets that pull images on a member: a digest of the rollout and the FleetCluster.
pub const PRE_CACHE: &str = "tranche.dev/pre-cache";
/// Label on a gate's objects and pods: the rollout and the gate. With a suffix, the annotation on a target that lists the objects.
pub const GATE: &str = "tranche.dev/gate";
/// Label on a gate's objects: which run of the gate they are.
pub const GATE_RUN: &str = "tranche.dev/gate-run";
/// Annotation that a user sets on a notifier: each new value sends a trial message.
pub const TEST: &str = "tranche.dev/test";
/// Label on what `tranche pack` makes: the policy's name.
pub const POLICY: &str = "tranche.dev/policy";
/// Annotation on a FleetCluster that is kept in step with an inventory: `KIND:NAMESPACE/NAME` of what it is made from.
pub const ORIGIN: &str = "tranche.dev/origin";
/// Annotation on a FleetCluster: the digest of its agent's join token, and when the token expires.
pub const JOIN_TOKEN: &str = "tranche.dev/join-token";
/// Annotation on a FleetCluster: the digests of its agent's public key, and of the token that admitted the key.
pub const AGENT_KEY: &str = "tranche.dev/agent-key";
/// Label on the Secrets in which an agent keeps an undo: the rollout's name.
pub const UNDO: &str = "tranche.dev/undo";
/// Finalizer on a rollout: its targets and revisions are still there. On a target: its pin and inventory are still needed.
pub const FINALIZER: &str = "tranche.dev/finalizer";

/// Helm's annotation for an object that outlives its release.
pub const HELM_POLICY: &str = "helm.sh/resource-policy";
/// Argo CD's annotation, which may say `Prune=false` or `Delete=false`.
pub const ARGO_CD_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// Flux's annotation or label, which may say `disabled`.
pub const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

/// The Helm release that an object with this metadata belongs to, unless a rollout holds it.
pub fn helm_release(metadata: &serde_json::Value) -> Option<&str> {
    let marks = &metadata["annotations"];
    marks["meta.helm.sh/release-name"].as_str().filter(|_| marks[OWNER].is_null())
}

/// Whether an object's `metadata` tells Helm, Argo CD or Flux not to delete it.
pub fn is_kept(metadata: &serde_json::Value) -> bool {
    let mark = |map: &str, key: &str| metadata[map][key].as_str().unwrap_or_default().trim();
    let forbids =
        |option: &str| matches!(option.trim(), "Prune=false" | "Delete=false" | "Prune=confirm" | "Delete=confirm");
    mark("annotations", HELM_POLICY).eq_ignore_ascii_case("keep")
        || mark("annotations", ARGO_CD_OPTIONS).split(',').any(forbids)
        || ["annotations", "labels"].iter().any(|map| mark(map, FLUX_PRUNE).eq_ignore_ascii_case("disabled"))
}

/// Whether a field manager is one of kubectl's, and so stands for a person.
pub fn is_kubectl(manager: &str) -> bool {
    manager.starts_with("kubectl")
}
