//! What the loops share, and their calls to the hub.

use std::{
    fmt::Debug,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, PartialObjectMeta, Patch, PatchParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tranche_api::{
    ClusterGroupRollout, FleetCluster, FleetOverride, FleetPolicy, RolloutApproval, RolloutTarget, marks,
};

use crate::{
    inputs::InputCache,
    links::MemberRegistry,
    metrics::Metrics,
    ocm::Ocm,
    prometheus::Endpoints,
    rendering::Renderer,
    reports::Reports,
    revisions::RevisionCache,
    store::{Key, Store},
};

/// Enough calls at once to keep an API server busy. More would only queue there, where they run out their deadline.
pub const CALLS_AT_ONCE: usize = 32;
const CALL_DEADLINE: Duration = Duration::from_secs(30);

/// A namespaced kind that the hub serves.
pub trait HubKind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> HubKind for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// One hub, or one namespace of it.
pub struct Hub {
    pub client: Client,
    pub namespace: Option<String>,
    pub allow_exec: Vec<String>,
    pub prometheus: Arc<Endpoints>,
    pub metrics: Arc<Metrics>,
    pub events: TaskTracker,
    /// Whether every store has been filled.
    pub ready: AtomicBool,

    pub rollouts: Store<ClusterGroupRollout>,
    pub clusters: Store<FleetCluster>,
    pub policies: Store<FleetPolicy>,
    pub overrides: Store<FleetOverride>,
    pub approvals: Store<RolloutApproval>,
    pub targets: Store<RolloutTarget>,
    /// Only their names and versions: the few that are needed are fetched.
    pub secrets: Store<PartialObjectMeta<Secret>>,
    pub config_maps: Store<PartialObjectMeta<ConfigMap>>,

    pub ocm: Arc<Ocm>,
    pub links: MemberRegistry,
    pub revisions: RevisionCache,
    pub input_cache: InputCache,
    pub renderer: Renderer,
    pub reports: Reports,
    calls: Semaphore,
}

/// A call to the hub that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {what}: {cause}")]
pub struct HubError {
    what: String,
    cause: String,
    /// The hub's status code, if it answered.
    pub code: Option<u16>,
}

impl HubError {
    /// A call that could not even be prepared.
    pub fn local(what: &str, cause: &impl std::fmt::Display) -> Self {
        Self { what: what.to_owned(), cause: cause.to_string(), code: None }
    }

    /// Whether the resource changed or went under us, which the next pass deals with.
    pub fn is_race(&self) -> bool {
        matches!(self.code, Some(404 | 409))
    }

    pub fn log(&self) {
        if self.is_race() { tracing::debug!("{self}") } else { tracing::warn!("{self}") }
    }
}

impl Hub {
    pub fn new(
        client: Client,
        namespace: Option<String>,
        allow_exec: Vec<String>,
        prometheus: Arc<Endpoints>,
        metrics: Arc<Metrics>,
        events: TaskTracker,
        ocm: Arc<Ocm>,
    ) -> Self {
        Self {
            client,
            namespace,
            allow_exec,
            prometheus,
            metrics,
            events,
            ready: AtomicBool::new(false),
            rollouts: Store::new(|old, new| {
                // What a rollout that depends on it reads. A status that has been lost shows here too.
                let outcome = |it: &ClusterGroupRollout| {
                    let status = it.status.as_ref()?;
                    Some((
                        status.phase?,
                        status.observed_generation,
                        status.digest.clone(),
                        status.summary.as_ref().map(|it| (it.total, it.skipped)),
                    ))
                };
                is_edited(old, new)
                    || outcome(old) != outcome(new)
                    || old.metadata.finalizers != new.metadata.finalizers
                    || old.annotations().get(marks::REQUEST) != new.annotations().get(marks::REQUEST)
            }),
            clusters: Store::new(|old, new| is_edited(old, new) || old.labels() != new.labels()),
            policies: Store::new(is_edited),
            overrides: Store::new(is_edited),
            approvals: Store::new(|_, _| true),
            targets: Store::new(|_, _| true),
            secrets: Store::new(|_, _| true),
            config_maps: Store::new(|_, _| true),
            ocm,
            links: MemberRegistry::default(),
            revisions: RevisionCache::default(),
            input_cache: InputCache::default(),
            renderer: Renderer::default(),
            reports: Reports::default(),
            calls: Semaphore::new(CALLS_AT_ONCE),
        }
    }

    /// The resource as the hub has it now. The name may be any text that a user has written.
    pub async fn fetch<K: HubKind>(&self, key: &Key) -> Result<Option<K>, HubError> {
        if !can_exist(&key.name) {
            return Ok(None);
        }
        self.call::<K, _>("read", key, self.api(key).get_opt(&key.name)).await
    }

    pub async fn create<K: HubKind + Serialize>(&self, resource: &K) -> Result<K, HubError> {
        let key = Key::new(resource);
        let params = PostParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PostParams::default() };
        self.call::<K, _>("create", &key, self.api(&key).create(&params, resource)).await
    }

    /// Deletes a resource, if it is there.
    pub async fn delete<K: HubKind>(&self, key: &Key) -> Result<(), HubError> {
        if !can_exist(&key.name) {
            return Ok(());
        }
        match self.call::<K, _>("delete", key, self.api::<K>(key).delete(&key.name, &DeleteParams::default())).await {
            Err(error) if error.code != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Sets the field at `path` whole, and puts the result in `store`. With `Guard::Version` it fails if the resource
    /// has changed at all.
    pub async fn set<K: HubKind>(
        &self,
        store: &Store<K>,
        resource: &K,
        guard: Guard,
        path: &str,
        value: impl Serialize,
    ) -> Result<(), HubError> {
        let (key, meta) = (Key::new(resource), resource.meta());
        let guard = match guard {
            Guard::Uid => serde_json::json!({"op": "test", "path": "/metadata/uid", "value": meta.uid}),
            Guard::Version => {
                serde_json::json!({"op": "add", "path": "/metadata/resourceVersion", "value": meta.resource_version})
            }
        };
        let mut operations = vec![guard, serde_json::json!({"op": "add", "path": path, "value": value})];
        if K::kind(&()) == "RolloutTarget" && path != "/status" {
            // Nobody else writes one, and keeping track of its fields' managers is a third of what a write costs the hub.
            operations.push(serde_json::json!({"op": "add", "path": "/metadata/managedFields", "value": [{}]}));
        }
        let operations = Value::Array(operations);
        let params = PatchParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PatchParams::default() };
        let api = self.api::<K>(&key);
        let write = async {
            let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
            match path {
                "/status" => api.patch_status(&key.name, &params, &patch).await,
                _ => api.patch(&key.name, &params, &patch).await,
            }
        };
        store.answered(self.call::<K, _>("update", &key, write).await?);
        Ok(())
    }

    /// Gives a resource tranche's finalizer, or takes it off.
    pub async fn set_finalizer<K: HubKind>(&self, store: &Store<K>, of: &K, present: bool) -> Result<(), HubError> {
        let others = of.finalizers().iter().map(String::as_str).filter(|name| *name != marks::FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(marks::FINALIZER)).collect();
        self.set(store, of, Guard::Version, "/metadata/finalizers", finalizers).await
    }

    /// Merges a patch into a resource, and puts the result in `store`.
    pub async fn merge<K: HubKind>(&self, store: &Store<K>, key: &Key, patch: Value) -> Result<(), HubError> {
        let params = PatchParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PatchParams::default() };
        store.answered(
            self.call::<K, _>("update", key, self.api(key).patch(&key.name, &params, &Patch::Merge(patch))).await?,
        );
        Ok(())
    }

    /// Applies these fields as an inventory's. Fields that it applied before and are not among them go; others' stay.
    pub async fn apply<K: HubKind>(&self, key: &Key, mut fields: Value) -> Result<K, HubError> {
        (fields["apiVersion"], fields["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        fields["metadata"]["name"] = key.name.clone().into();
        let params = PatchParams::apply(marks::INVENTORY_MANAGER).force();
        self.call::<K, _>("apply", key, self.api(key).patch(&key.name, &params, &Patch::Apply(fields))).await
    }

    fn api<K: HubKind>(&self, key: &Key) -> Api<K> {
        Api::namespaced(self.client.clone(), &key.namespace)
    }

    pub async fn call<K: HubKind, T>(
        &self,
        verb: &str,
        key: &Key,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, HubError> {
        let queued = self.metrics.controllers.wait_for_hub();
        let _permit = self.calls.acquire().await;
        drop(queued);
        let (cause, code) = match tokio::time::timeout(CALL_DEADLINE, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            // About a secret object, these are never the hub's own words: the client has replaced them.
            Ok(Err(kube::Error::Api(status))) => (status.message, Some(status.code)),
            Ok(Err(error)) => (tranche_delivery::root_cause(&error), None),
            Err(_) => ("the hub does not answer".into(), None),
        };
        Err(HubError { what: format!("{verb} {} {key}", K::kind(&())), cause, code })
    }
}

/// What a write checks before it is made.
#[derive(Clone, Copy)]
pub enum Guard {
    /// That the resource has not been replaced by another of its name.
    Uid,
    /// That the resource has not changed.
    Version,
}

/// Whether a resource on the hub can have this name: every kind that the operator reads is named like a DNS subdomain.
///
/// A call for another name could fail for ever without reaching the hub. kube refuses a name that would change the path, and
/// escapes the rest.
pub fn can_exist(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        is_allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_edited<K: Resource>(old: &K, new: &K) -> bool {
    old.meta().generation != new.meta().generation || old.meta().deletion_timestamp != new.meta().deletion_timestamp
}

pub fn has_finalizer(resource: &impl ResourceExt) -> bool {
    resource.finalizers().iter().any(|name| name == marks::FINALIZER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dns_subdomain_can_exist() {
        assert!(["edge-1", "tranche.web.r1-2", &"a".repeat(253)].into_iter().all(can_exist));
        for name in
            ["", ".", "..", "a/b", "a%2Fb", "a?watch=true", "a b", "a\n", "Edge", "-a", "a..b", &"a".repeat(254)]
        {
            assert!(!can_exist(name), "{name}");
        }
    }
}
