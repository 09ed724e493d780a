//! A member that the hub dials itself, as one target sees it. It holds the watches that the target's objects need, and no others.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{
    StreamExt,
    future::{BoxFuture, join_all},
    stream,
};
use serde_json::Value;
use tranche_api::{Failure, LiveObject, ObjectId, RulesVersion, fingerprint};
use tranche_delivery::{Desired, Inspector, Listed, Resource, Session, Subscription, Watch};
use tranche_plan::target::ObjectState;
use tranche_render::{Object, RenderedPolicy};

use super::{
    companions,
    interface::{Address, Lookup, Member, Written},
    observed::Observed,
};

/// Reads at once on one member: enough to hide a thin link's delay, and far from its limit on streams.
pub const READS_AT_ONCE: usize = 16;

pub struct DirectMember {
    pub session: Arc<Session>,
    subscription: Subscription,
    /// The rules that the objects are judged by.
    rules: RulesVersion,
    watches: Vec<Arc<Watch>>,
    /// By [`version_key`].
    inspectors: HashMap<(u64, u64), Arc<Inspector>>,
}

/// One manifest of one object, in less memory than its names.
fn version_key(id: &ObjectId, digest: &str) -> (u64, u64) {
    (id.short_hash(), fingerprint(digest))
}

impl DirectMember {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            subscription: session.subscribe(),
            session,
            rules: RulesVersion::CURRENT,
            watches: Vec::new(),
            inspectors: HashMap::new(),
        }
    }

    /// Asks the member about the wanted objects' kinds.
    pub async fn resolve<'a>(&self, policies: &'a [RenderedPolicy]) -> Observed<'a> {
        let session = &*self.session;
        let kind_of = |object: &Object| (object.id.group.clone(), object.version.clone(), object.id.kind.clone());
        let kinds: HashSet<_> =
            policies.iter().flat_map(|policy| &policy.objects).map(|(_, object)| kind_of(object)).collect();
        let resolving = kinds
            .into_iter()
            .map(|kind| async move { (kind.clone(), session.resolve(&kind.0, &kind.1, &kind.2).await) });
        let kinds: HashMap<_, _> = join_all(resolving).await.into_iter().collect();
        Observed::new(policies, |object| kinds.get(&kind_of(object)).cloned())
    }

    /// Reads the wanted and the recorded objects off the watches, opening those that it lacks.
    async fn read_watches<'a>(&mut self, lookup: Lookup<'a>) -> Observed<'a> {
        let Lookup { rollout, cluster, policies, renders, inventory, first_lists, .. } = lookup;
        let (owner, policies) = (&*rollout.to_string(), policies.unwrap_or_default());
        let (mut observed, session) = (self.resolve(policies).await, self.session.clone());
        let session = &*session;
        for entry in &inventory.0 {
            if !observed.objects.contains_key(&entry.id) {
                observed
                    .set_kind(&entry.id, session.resolve_any(&entry.id.group, &entry.version, &entry.id.kind).await);
            }
        }

        for (earlier, passed) in &renders.earlier {
            observed.add_earlier(self.resolve(earlier.policies.as_deref().unwrap_or_default()).await, passed);
        }
        self.enlist_inspectors(owner, &observed);
        if let Some(others) = first_lists.ready(rollout, cluster.name()) {
            others.await;
        }

        let Observed { resources, objects, by_name, object_states, versions, .. } = &mut observed;
        let scope = |id: &ObjectId, resource: &Arc<Resource>| {
            (resource.clone(), id.namespace.clone(), by_name.get(id).cloned())
        };
        let scopes: HashSet<_> = resources.iter().map(|(id, resource)| scope(id, resource)).collect();
        let (objects, versions, rules) = (&*objects, &*versions, self.rules);
        let opening = scopes.into_iter().map(|scope| async move {
            let version = |id: &ObjectId| versions.get_key_value(&(id.clone(), objects.get(id)?.digest.clone()));
            let watch = match scope.2.as_ref().and_then(version) {
                Some(((id, _), version)) => {
                    let Inspector { key, inspect } = version.inspector(id, rules);
                    session.watch_one(&scope.0, id, (&key.to_string(), inspect)).await
                }
                None => session.watch(&scope.0, &scope.1).await,
            };
            (scope, watch)
        });
        let watches: HashMap<_, _> = join_all(opening).await.into_iter().collect();
        self.watches = watches.values().flatten().cloned().collect();
        Watch::all_listed(&self.watches).await;
        // From here on, a change wakes the loop again.
        self.subscription.follow(resources.keys());
        for (id, resource) in &*resources {
            let object_state =
                match watches.get(&scope(id, resource)).map(|watch| watch.as_ref().map_err(Failure::clone)?.get(id)) {
                    Some(Ok(Some(Listed::Present(live)))) => ObjectState::Present(live),
                    Some(Err(failure)) => ObjectState::Blind(failure),
                    _ if by_name.contains(id) => ObjectState::Absent,
                    Some(Ok(Some(Listed::Finished(live)))) => ObjectState::Finished(live),
                    _ => ObjectState::Unlisted,
                };
            object_states.insert(id.clone(), object_state);
        }

        // It went by before its inspector was there, or someone has taken its marks off.
        let is_uninspected = |(id, object_state): &(&ObjectId, &ObjectState)| match object_state {
            ObjectState::Present(live) if live.owner.as_deref().is_none_or(|other| other == owner) => self
                .inspector(&observed, id, live.digest.as_ref().filter(|_| live.owner.is_some()))
                .is_some_and(|it| live.inspected != Some(it.key)),
            _ => false,
        };
        let uninspected = observed.object_states.iter().filter(is_uninspected).map(|(id, _)| id.clone()).collect();
        let inspected = self.get_each(&observed, uninspected).await;
        observed.object_states.extend(inspected);
        self.subscription.follow_related(observed.object_states.iter().filter_map(|(id, object_state)| {
            if let ObjectState::Present(live) = object_state { Some((id, &**live)) } else { None }
        }));
        self.watches.extend(companions::accompany(session, &mut observed.object_states).await);
        observed
    }

    /// Has the session inspect each object for whichever of its manifests it is marked with.
    fn enlist_inspectors(&mut self, owner: &str, observed: &Observed) {
        let (mut before, mut added) = (std::mem::take(&mut self.inspectors), Vec::new());
        for (key @ (id, digest), version) in
            observed.versions.iter().filter(|((id, _), _)| !observed.by_name.contains(id))
        {
            let known =
                before.remove(&version_key(id, digest)).filter(|known| known.key == version.key(id, self.rules));
            let inspector = known.unwrap_or_else(|| {
                let inspector = Arc::new(version.inspector(id, self.rules));
                added.push((key, inspector.clone()));
                inspector
            });
            self.inspectors.insert(version_key(id, digest), inspector);
        }
        if !added.is_empty() {
            self.session.inspect(owner, added.iter().map(|(key, inspector)| (*key, inspector)));
        }
    }

    /// The inspector for an object with this digest; or, for one with none, that of the manifest which is wanted.
    fn inspector(&self, observed: &Observed, id: &ObjectId, digest: Option<&String>) -> Option<&Inspector> {
        let digest = digest.or_else(|| Some(&observed.objects.get(id)?.digest))?;
        self.inspectors.get(&version_key(id, digest)).map(|inspector| &**inspector)
    }

    /// Asks the member for objects by name.
    async fn get_each(&self, observed: &Observed<'_>, ids: Vec<ObjectId>) -> Vec<(ObjectId, ObjectState)> {
        let look = |id: ObjectId| async move {
            let object_state = match observed.resources.get(&id) {
                None => ObjectState::Unserved,
                Some(resource) => {
                    match self.session.get_inspected(resource, &id, self.inspector(observed, &id, None)).await {
                        Ok(live) => live.map_or(ObjectState::Absent, ObjectState::Present),
                        Err(failure) => ObjectState::Blind(failure),
                    }
                }
            };
            (id, object_state)
        };
        stream::iter(ids).map(look).buffer_unordered(READS_AT_ONCE).collect().await
    }
}

impl Member for DirectMember {
    fn observe<'s, 'a: 's>(&'s mut self, lookup: Lookup<'a>) -> BoxFuture<'s, Observed<'a>> {
        self.rules = lookup.rules;
        Box::pin(self.read_watches(lookup))
    }

    fn look<'a>(
        &'a self,
        observed: &'a Observed<'a>,
        ids: Vec<ObjectId>,
    ) -> BoxFuture<'a, Vec<(ObjectId, ObjectState)>> {
        Box::pin(self.get_each(observed, ids))
    }

    fn copy<'a>(&'a self, (resource, id): Address<'a>) -> BoxFuture<'a, Result<Option<Value>, Failure>> {
        Box::pin(self.session.copy(resource, id))
    }

    fn apply<'a>(
        &'a self,
        (resource, id): Address<'a>,
        desired: &'a Desired<'a>,
        seen: Option<&'a LiveObject>,
    ) -> Written<'a> {
        Box::pin(self.session.apply(resource, id, desired, seen))
    }

    fn repair<'a>(
        &'a self,
        (resource, id): Address<'a>,
        desired: &'a Desired<'a>,
        seen: Option<&'a LiveObject>,
    ) -> Written<'a, Vec<String>> {
        Box::pin(self.session.repair(resource, id, desired, seen))
    }

    fn delete<'a>(&'a self, (resource, id): Address<'a>, seen: &'a LiveObject) -> Written<'a> {
        Box::pin(self.session.delete(resource, id, seen))
    }

    fn release<'a>(&'a self, (resource, id): Address<'a>, seen: &'a LiveObject) -> Written<'a> {
        Box::pin(self.session.release(resource, id, seen))
    }

    fn session(&self) -> Option<&Arc<Session>> {
        Some(&self.session)
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.subscription.changed())
    }
}
