//! Parsing each resource of a list or a watch by itself, and what stands in for one that does not parse.

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::{Value, json, value::RawValue};
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, FleetOverride, FleetPolicy,
    FreezePhase, Phase, ResourceSelector, RolloutApproval, RolloutTarget, marks, one_line,
};

use super::{client::Hub, kind::HubKind, store::Store, unreadable::CAUSE};

/// The fields of a JSON object, still as text. Unlike a `Value`, they may be nested to any depth.
#[derive(Default)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn new(object: &'a RawValue) -> Self {
        Self(serde_json::from_str(object.get()).unwrap_or_default())
    }

    fn within(&self, field: &str) -> Self {
        self.0.get(field).map(|object| Self::new(object)).unwrap_or_default()
    }

    /// One field, or its default if it is absent or does not parse.
    fn read<T: DeserializeOwned + Default>(&self, field: &str) -> T {
        self.0.get(field).and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
    }

    fn without<T: DeserializeOwned>(&self, field: &str) -> serde_json::Result<T> {
        let rest: BTreeMap<_, _> = self.0.iter().filter(|(name, _)| *name != field).collect();
        serde_json::from_str(&serde_json::to_string(&rest)?)
    }
}

/// One of tranche's kinds.
pub trait Placeholder: HubKind {
    /// Whether its status can be worked out again, so that the resource is read without one that does not parse.
    const HAS_DERIVED_STATUS: bool;

    fn store(hub: &Hub) -> &Store<Self>;

    /// The `spec` and `status` of the placeholder for this resource: whatever makes the loops that read it change nothing.
    fn placeholder(resource: &Fields) -> Value;

    /// What to merge into the status of the resource, given conditions which say that it cannot be read.
    fn halted(&self, conditions: Value) -> Option<Value> {
        Some(conditions)
    }
}

impl Placeholder for FleetCluster {
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.clusters
    }

    /// Its ManifestWorks stay for as long as it names their ManagedCluster.
    fn placeholder(resource: &Fields) -> Value {
        let managed: Option<String> = resource.within("spec").within("openClusterManagement").read("clusterName");
        json!({"spec": {"suspend": true, "openClusterManagement": managed.map(|name| json!({"clusterName": name}))}})
    }
}

impl Placeholder for FleetPolicy {
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.policies
    }

    fn placeholder(_: &Fields) -> Value {
        json!({"spec": {}})
    }
}

impl Placeholder for FleetOverride {
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.overrides
    }

    /// It selects as much as the override may, so that it halts no other rollouts than it must.
    fn placeholder(resource: &Fields) -> Value {
        let spec = resource.within("spec");
        let selectors = spec.read::<Vec<ResourceSelector>>("resourceSelectors");
        json!({"spec": {"policies": spec.read::<Vec<String>>("policies"), "resourceSelectors": selectors}})
    }
}

impl Placeholder for ClusterGroupRollout {
    const HAS_DERIVED_STATUS: bool = false;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.rollouts
    }

    fn placeholder(resource: &Fields) -> Value {
        let phase = resource.within("status").read::<Option<Value>>("phase").map(|_| Phase::Halted);
        let policies = resource.within("spec").read::<Vec<String>>("policies");
        json!({"spec": {"policies": policies}, "status": {"observedGeneration": -1, "phase": phase}})
    }

    /// A rollout with no phase is given none: that is how a restored one is known.
    fn halted(&self, mut status: Value) -> Option<Value> {
        status["phase"] = json!(self.status.as_ref().and_then(|status| status.phase));
        Some(status)
    }
}

impl Placeholder for RolloutApproval {
    const HAS_DERIVED_STATUS: bool = false;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.approvals
    }

    fn placeholder(_: &Fields) -> Value {
        json!({"spec": {"rollout": "", "digest": ""}})
    }

    /// Its status says whether it has been used.
    fn halted(&self, _: Value) -> Option<Value> {
        None
    }
}

impl Placeholder for FleetFreeze {
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.freezes
    }

    /// It freezes the whole fleet, since it may have been meant to.
    fn placeholder(_: &Fields) -> Value {
        json!({"spec": {"reason": "it cannot be read, so it freezes the whole fleet", "clusterSelector": {}}})
    }

    fn halted(&self, mut status: Value) -> Option<Value> {
        status["phase"] = json!(FreezePhase::Active);
        for condition in status["conditions"].as_array_mut()? {
            condition["message"] = json!(format!("It freezes the whole fleet. {}", condition["message"].as_str()?));
        }
        Some(status)
    }
}

impl Placeholder for FleetBudget {
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.budgets
    }

    /// The strictest budget that it could have been.
    fn placeholder(_: &Fields) -> Value {
        json!({"spec": {"maxDisrupted": 1, "maxRolloutsPerCluster": 1}})
    }
}

impl Placeholder for FleetNotifier {
    /// Its queue is lost, but it goes on to tell of what comes.
    const HAS_DERIVED_STATUS: bool = true;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.notifiers
    }

    /// It wants nothing, so no rollout keeps a message for it.
    fn placeholder(_: &Fields) -> Value {
        json!({"spec": {"type": "Webhook", "secretRef": {"name": ""}, "events": []}})
    }
}

impl Placeholder for RolloutTarget {
    const HAS_DERIVED_STATUS: bool = false;

    fn store(hub: &Hub) -> &Store<Self> {
        &hub.targets
    }

    /// A turn that has ended without a write, and so takes no place and is not rolled back.
    fn placeholder(resource: &Fields) -> Value {
        let (labels, never) = (resource.within("metadata").within("labels"), "1970-01-01T00:00:00.000000Z");
        let turn: u64 = resource.within("spec").within("pin").read("turn");
        let pin = json!({"turn": turn, "action": "Apply", "revision": 0, "digest": "", "batch": 0, "batchSize": 0,
            "canary": false, "hold": true, "startedAt": never, "deadline": never});
        let (rollout, cluster): (String, String) = (labels.read(marks::ROLLOUT), labels.read(marks::CLUSTER));
        json!({"spec": {"rollout": rollout, "cluster": cluster, "pin": pin},
            "status": {"observedGeneration": -1, "turn": turn, "state": "skipped"}})
    }

    fn halted(&self, _: Value) -> Option<Value> {
        None
    }
}

/// A resource, or its placeholder.
#[derive(Clone, Debug)]
pub struct Guarded<K>(pub K);

impl<'de, K: Placeholder> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let fields = || Fields::new(&text);
        let parsed = serde_json::from_str::<K>(text.get())
            .or_else(|error| if K::HAS_DERIVED_STATUS { fields().without("status") } else { Err(error) });
        if let Ok(mut resource) = parsed {
            resource.meta_mut().annotations.as_mut().map(|annotations| annotations.remove(CAUSE));
            return Ok(Self(resource));
        }
        let (fields, mut placeholder) = (fields(), K::placeholder(&fields()));
        placeholder["metadata"] = fields.within("metadata").without("managedFields").map_err(D::Error::custom)?;
        let mut placeholder: K = serde_json::from_value(placeholder).map_err(D::Error::custom)?;
        placeholder.annotations_mut().insert(CAUSE.into(), fault::<K>(&text));
        Ok(Self(placeholder))
    }
}

/// The field that does not parse, and why.
fn fault<K: DeserializeOwned>(text: &RawValue) -> String {
    let parsed = serde_path_to_error::deserialize::<_, K>(&mut serde_json::Deserializer::from_str(text.get()));
    let Err(error) = parsed else { return "it does not parse".into() };
    // The position is in text that no user sees, and moves with each change of the status.
    let (said, position) =
        (error.inner().to_string(), format!(" at line {} column {}", error.inner().line(), error.inner().column()));
    format!("{}: {}", one_line(&error.path().to_string(), 100), one_line(said.trim_end_matches(&position), 200))
}

impl<K: HubKind> Resource for Guarded<K> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hub::unreadable::cause;

    fn read<K: Placeholder>(spec: &str, status: &str) -> K {
        let text =
            format!(r#"{{"metadata": {{"name": "a", "labels": {{"b": "c"}}}}, "spec": {spec}, "status": {status}}}"#);
        serde_json::from_str::<Guarded<K>>(&text).unwrap().0
    }

    #[test]
    fn every_kind_has_a_placeholder_whatever_its_spec_holds() {
        fn check<K: Placeholder>() {
            let placeholder = read::<K>("7", "null");
            assert!(cause(&placeholder).unwrap().starts_with("spec: invalid type: integer `7`"), "{placeholder:?}");
            assert_eq!((&*placeholder.name_any(), &*placeholder.labels()["b"]), ("a", "c"));
        }
        check::<FleetCluster>();
        check::<FleetPolicy>();
        check::<FleetOverride>();
        check::<ClusterGroupRollout>();
        check::<RolloutApproval>();
        check::<FleetFreeze>();
        check::<FleetBudget>();
        check::<FleetNotifier>();
        check::<RolloutTarget>();
    }

    #[test]
    fn only_a_status_that_holds_no_decision_is_done_without() {
        let status = r#"{"observedGeneration": "soon"}"#;
        assert_eq!(cause(&read::<FleetPolicy>("{}", status)), None);
        let rollout = read::<ClusterGroupRollout>(r#"{"policies": ["web"]}"#, status);
        assert_eq!(cause(&rollout), Some(r#"status.observedGeneration: invalid type: string "soon", expected i64"#));
    }
}
