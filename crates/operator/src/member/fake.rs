//! A stand-in for a member, for unit tests. It keeps objects in memory, each is ready at once, and a test can have its
//! writes fail.

use std::{
    collections::{HashMap, VecDeque},
    future::ready,
    sync::Arc,
};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tranche_api::{Failure, LiveObject, ObjectId, Verdict};
use tranche_delivery::{CallError, Desired, Resource};
use tranche_plan::target::ObjectState;

use super::{
    interface::{Address, Lookup, Member, Written},
    observed::Observed,
};

#[derive(Clone, Default)]
pub struct FakeMember(pub Arc<Mutex<FakeCluster>>);

#[derive(Default)]
pub struct FakeCluster {
    pub objects: HashMap<ObjectId, LiveObject>,
    /// Each write that it has been sent, as `verb name`.
    pub calls: Vec<String>,
    /// What its next writes fail with.
    pub errors: VecDeque<CallError>,
}

impl FakeMember {
    fn write<T: Default + Send + 'static>(
        &self,
        verb: &str,
        id: &ObjectId,
        result: Option<LiveObject>,
    ) -> Written<'_, T> {
        let mut cluster = self.0.lock();
        cluster.calls.push(format!("{verb} {}", id.name));
        let outcome = cluster.errors.pop_front().map_or_else(|| Ok(T::default()), Err);
        if outcome.is_ok() {
            cluster.objects.remove(id);
            cluster.objects.extend(result.map(|live| (id.clone(), live)));
        }
        Box::pin(ready(outcome))
    }

    fn states(&self, ids: impl IntoIterator<Item = ObjectId>) -> Vec<(ObjectId, ObjectState)> {
        let objects = &self.0.lock().objects;
        let state =
            |id: &ObjectId| objects.get(id).map_or(ObjectState::Absent, |it| ObjectState::Present(it.clone().into()));
        ids.into_iter().map(|id| (id.clone(), state(&id))).collect()
    }
}

fn applied(Desired { digest, writer, .. }: &Desired) -> LiveObject {
    LiveObject {
        uid: "1".into(),
        resource_version: "1".into(),
        owner: Some(writer.owner.into()),
        cluster: Some(writer.cluster.into()),
        labelled: true,
        created: true,
        inherited: None,
        kept: false,
        holds_replicas: false,
        overrides_defaults: false,
        is_headless: false,
        digest: Some((*digest).into()),
        revision: Some(writer.revision),
        prune: None,
        terminating: false,
        manager: None,
        helm_release: None,
        differs: None,
        paused_until: None,
        pause_is_misspelt: false,
        drift: Vec::new(),
        inspected: None,
        verdict: Verdict::READY,
    }
}

impl Member for FakeMember {
    fn observe<'s, 'a: 's>(&'s mut self, lookup: Lookup<'a>) -> BoxFuture<'s, Observed<'a>> {
        let kind = || Ok(Some(Arc::new(Resource::core("ConfigMap", "configmaps"))));
        let mut observed = Observed::new(lookup.policies.unwrap_or_default(), |_| Some(kind()));
        lookup.inventory.0.iter().for_each(|entry| observed.set_kind(&entry.id, kind()));
        observed.object_states.extend(self.states(observed.resources.keys().cloned()));
        Box::pin(ready(observed))
    }

    fn look<'a>(&'a self, _: &'a Observed<'a>, ids: Vec<ObjectId>) -> BoxFuture<'a, Vec<(ObjectId, ObjectState)>> {
        Box::pin(ready(self.states(ids)))
    }

    fn copy<'a>(&'a self, (_, id): Address<'a>) -> BoxFuture<'a, Result<Option<Value>, Failure>> {
        Box::pin(ready(Ok(self.0.lock().objects.get(id).map(|_| json!({"metadata": {"name": id.name}})))))
    }

    fn apply<'a>(&'a self, (_, id): Address<'a>, desired: &'a Desired<'a>, _: Option<&'a LiveObject>) -> Written<'a> {
        self.write("apply", id, Some(applied(desired)))
    }

    fn repair<'a>(
        &'a self,
        (_, id): Address<'a>,
        desired: &'a Desired<'a>,
        _: Option<&'a LiveObject>,
    ) -> Written<'a, Vec<String>> {
        self.write("repair", id, Some(applied(desired)))
    }

    fn delete<'a>(&'a self, (_, id): Address<'a>, _: &'a LiveObject) -> Written<'a> {
        self.write("delete", id, None)
    }

    fn release<'a>(&'a self, (_, id): Address<'a>, seen: &'a LiveObject) -> Written<'a> {
        self.write("release", id, Some(LiveObject { owner: None, labelled: false, ..seen.clone() }))
    }
}
