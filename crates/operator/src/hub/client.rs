//! The operator's client for the hub, with its cached copy of each kind. A write's answer goes straight into the cache.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Client, Resource, ResourceExt,
    api::{DeleteParams, GetParams, PartialObjectMeta, Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, FleetOverride, FleetPolicy,
    RolloutApproval, RolloutTarget, can_exist, marks,
};
use tranche_delivery::root_cause;

use super::{
    call::{Call, JSON_PATCH, MERGE_PATCH},
    error::{HubError, HubErrorKind},
    kind::HubKind,
    ocm::Ocm,
    queue::CallQueue,
    store::Store,
};
use crate::{metrics::Metrics, runtime::key::Key};

const CALL_DEADLINE: Duration = Duration::from_secs(30);

/// One hub, or one namespace of it.
pub struct Hub {
    pub client: Client,
    pub namespace: Option<String>,
    /// Whether every store has been filled.
    pub ready: AtomicBool,

    pub rollouts: Store<ClusterGroupRollout>,
    pub clusters: Store<FleetCluster>,
    pub policies: Store<FleetPolicy>,
    pub overrides: Store<FleetOverride>,
    pub approvals: Store<RolloutApproval>,
    pub freezes: Store<FleetFreeze>,
    pub budgets: Store<FleetBudget>,
    pub notifiers: Store<FleetNotifier>,
    pub targets: Store<RolloutTarget>,
    /// Only their names and versions: the few that are needed are fetched.
    pub secrets: Store<PartialObjectMeta<Secret>>,
    pub config_maps: Store<PartialObjectMeta<ConfigMap>>,

    pub ocm: Arc<Ocm>,

    metrics: Arc<Metrics>,
    calls: CallQueue,
    version: OnceCell<String>,
}

impl Hub {
    pub fn new(client: Client, namespace: Option<String>, metrics: Arc<Metrics>, ocm: Arc<Ocm>) -> Self {
        Self {
            client,
            namespace,
            metrics,
            ready: AtomicBool::new(false),
            rollouts: Store::new(|old, new| {
                // What other rollouts, freezes, budgets and notifiers read of it. A status that has been lost shows here too.
                let outcome = |it: &ClusterGroupRollout| {
                    let status = it.status.as_ref()?;
                    Some((
                        status.phase?,
                        status.observed_generation,
                        (status.digest.clone(), status.stable_revision, status.held_by.clone(), status.frozen.clone()),
                        status.summary.as_ref().map(|it| (it.total, it.skipped)),
                        status.newest_notification().map(|it| it.id.clone()),
                    ))
                };
                is_edited(old, new)
                    || outcome(old) != outcome(new)
                    || old.labels() != new.labels()
                    || old.metadata.finalizers != new.metadata.finalizers
                    || old.annotations().get(marks::REQUEST) != new.annotations().get(marks::REQUEST)
            }),
            clusters: Store::new(|old: &FleetCluster, new| {
                is_edited(old, new)
                    || old.labels() != new.labels()
                    || (old.join_token(), old.agent_key()) != (new.join_token(), new.agent_key())
            }),
            policies: Store::new(is_edited),
            overrides: Store::new(is_edited),
            approvals: Store::new(|_, _| true),
            freezes: Store::new(is_edited),
            budgets: Store::new(is_edited),
            notifiers: Store::new(|_, _| true),
            targets: Store::new(|_, _| true).noting(tranche_plan::fleet::may_disrupt),
            secrets: Store::new(|_, _| true),
            config_maps: Store::new(|_, _| true),
            ocm,
            calls: CallQueue::default(),
            version: OnceCell::new(),
        }
    }

    /// The version of the hub's API server, when it was first asked for.
    pub async fn version(&self) -> Result<&str, HubError> {
        let ask = || async {
            let request =
                http::Request::get("/version").body(Vec::new()).map_err(kube::core::request::Error::BuildRequest);
            let answer: Value = self.call(Call { what: "read the hub's version".into(), request }).await?;
            Ok(answer["gitVersion"].as_str().unwrap_or_default().to_owned())
        };
        self.version.get_or_try_init(ask).await.map(String::as_str)
    }

    /// The resource as the hub has it now. The name may be any text that a user has written.
    pub async fn fetch<K: HubKind>(&self, key: &Key) -> Result<Option<K>, HubError> {
        if !can_exist(&key.name) {
            return Ok(None);
        }
        match self.call(Call::new::<K>("read", key, |at| at.get(&key.name, &GetParams::default()))).await {
            Err(error) if error.kind == HubErrorKind::NotFound => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn create<K: HubKind + Serialize>(&self, resource: &K) -> Result<K, HubError> {
        let body = serde_json::to_vec(resource).map_err(|error| HubError::local("encode it", &error))?;
        self.call(Call::create::<K>(&Key::new(resource), body)).await
    }

    /// Deletes a resource, if it is there.
    pub async fn delete<K: HubKind>(&self, key: &Key) -> Result<(), HubError> {
        if !can_exist(&key.name) {
            return Ok(());
        }
        match self.send(Call::new::<K>("delete", key, |at| at.delete(&key.name, &DeleteParams::default()))).await {
            Err(error) if error.kind != HubErrorKind::NotFound => Err(error),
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
            Guard::Uid => json!({"op": "test", "path": "/metadata/uid", "value": meta.uid}),
            Guard::Version => json!({"op": "add", "path": "/metadata/resourceVersion", "value": meta.resource_version}),
        };
        let mut operations = vec![guard, json!({"op": "add", "path": path, "value": value})];
        if K::kind(&()) == "RolloutTarget" && path != "/status" {
            // Nobody else writes one, and keeping track of its fields' managers is a third of what a write costs the hub.
            operations.push(json!({"op": "add", "path": "/metadata/managedFields", "value": [{}]}));
        }
        let call = Call::patch::<K>("update", &key, path == "/status", JSON_PATCH, operations.into());
        store.answered(self.call(call).await?);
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
        store.answered(self.call(Call::patch::<K>("update", key, false, MERGE_PATCH, patch)).await?);
        Ok(())
    }

    /// Applies these fields as an inventory's. Fields that it applied before and are not among them go; others' stay.
    pub async fn apply<K: HubKind>(&self, key: &Key, mut fields: Value) -> Result<K, HubError> {
        (fields["apiVersion"], fields["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        fields["metadata"]["name"] = key.name.clone().into();
        let params = PatchParams::apply(marks::INVENTORY_MANAGER).force();
        self.call(Call::new::<K>("apply", key, |at| at.patch(&key.name, &params, &Patch::Apply(fields)))).await
    }

    /// Makes a call, and parses the answer.
    pub async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T, HubError> {
        let what = call.what.clone();
        // The parser's own words could quote a Secret.
        serde_json::from_str(&self.send(call).await?)
            .map_err(|_| HubError::local(&what, &"the server's answer cannot be understood"))
    }

    /// Every call goes through here, in its turn and within a deadline. It is boxed so that it is compiled once.
    pub fn send(&self, Call { what, request }: Call) -> BoxFuture<'_, Result<String, HubError>> {
        Box::pin(async move {
            let request = request.map_err(|error| HubError::local(&what, &root_cause(&error)))?;
            let queued = self.metrics.controllers.wait_for_hub();
            let _permit = self.calls.admit().await;
            drop(queued);
            match tokio::time::timeout(CALL_DEADLINE, self.client.request_text(request)).await {
                Ok(Ok(answer)) => Ok(answer),
                // About a secret object, these are never the hub's own words: the client has replaced them.
                Ok(Err(kube::Error::Api(status))) => Err(HubError::answered(&what, status.code, status.message)),
                Ok(Err(error)) => Err(HubError::local(&what, &root_cause(&error))),
                Err(_) => Err(HubError::local(&what, &"the hub does not answer")),
            }
        })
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

fn is_edited<K: Resource>(old: &K, new: &K) -> bool {
    old.meta().generation != new.meta().generation || old.meta().deletion_timestamp != new.meta().deletion_timestamp
}

pub fn has_finalizer(resource: &impl ResourceExt) -> bool {
    resource.finalizers().iter().any(|name| name == marks::FINALIZER)
}
