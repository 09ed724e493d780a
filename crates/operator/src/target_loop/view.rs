//! What one target sees of its member: it holds the watches that its objects need, and no others.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, future::join_all, stream};
use tokio::sync::watch;
use tranche_api::{Failure, Inventory, ObjectId, RulesVersion, Treatment};
use tranche_delivery::{Inspector, Listed, Resource, Session, Watch};
use tranche_plan::target::{Earlier, ObjectState, Wanted, WantedPolicy};
use tranche_render::{Object, RenderedPolicy};

use super::{inspection::Version, pinned::Renders, verdicts};

/// Reads at once on one member: enough to hide a thin link's delay, and far from its limit on streams.
pub const READS_AT_ONCE: usize = 16;

pub struct View {
    pub session: Arc<Session>,
    pub changes: watch::Receiver<()>,
    /// The rules that the objects are judged by.
    pub rules: RulesVersion,
    watches: Vec<Arc<Watch>>,
    /// By object and digest.
    inspectors: HashMap<(ObjectId, String), Arc<Inspector>>,
    pods: HashMap<ObjectId, (String, Arc<Watch>)>,
}

/// One look at a target's objects.
#[derive(Default)]
pub struct Observed<'a> {
    pub wanted: Vec<WantedPolicy>,
    pub object_states: HashMap<ObjectId, ObjectState>,
    pub resources: HashMap<ObjectId, Arc<Resource>>,
    pub objects: HashMap<ObjectId, &'a Object>,
    /// The objects that never get tranche's label, and so each need a watch of their own.
    by_name: HashSet<ObjectId>,
    pub earlier: Vec<Earlier>,
    /// The manifests of the pin and of those before it, by object and digest.
    pub versions: HashMap<(ObjectId, String), Version<'a>>,
    /// The objects that an agent has been sent, and has not yet been seen to apply.
    pub sent: Vec<ObjectId>,
}

type Resolved = Result<Option<Arc<Resource>>, Failure>;

impl<'a> Observed<'a> {
    /// The wanted objects, with their identities as far as `resolve` knows their kinds.
    pub fn new(policies: &'a [RenderedPolicy], resolve: impl Fn(&Object) -> Option<Resolved>) -> Self {
        let mut observed = Self::default();
        for policy in policies {
            let RenderedPolicy { name, digest, inform, drift, objects: rendered, install_waves, .. } = policy;
            let mut objects = Vec::new();
            for (index, (wave, object)) in rendered.iter().enumerate() {
                let resolved = resolve(object);
                let resource = resolved.as_ref().and_then(|it| it.as_ref().ok()?.as_ref());
                let id = resource.map_or_else(|| object.id.clone(), |resource| resource.identify(&object.id));
                objects.push(Wanted {
                    id: id.clone(),
                    version: object.version.clone(),
                    digest: object.digest.clone(),
                    treatment: object.treatment,
                    wave: *wave,
                    install_wave: *install_waves.get(index).unwrap_or(wave),
                    hook: object.hook(),
                    idle: tranche_health::is_idle(&object.id, &object.manifest),
                    fails_open: object.fails_open(),
                    replace: object.replace,
                    expires: !object.manifest["spec"]["ttlSecondsAfterFinished"].is_null(),
                    resolved: resource.is_some(),
                    release: object.release().map(str::to_owned),
                });
                resolved.into_iter().for_each(|resolved| observed.place(&id, resolved));
                observed.by_name.extend((*inform || object.treatment == Treatment::Absent).then(|| id.clone()));
                observed.versions.insert((id.clone(), object.digest.clone()), Version { policy, object });
                observed.objects.insert(id, object);
            }
            observed.wanted.push(WantedPolicy {
                name: name.clone(),
                digest: digest.clone(),
                inform: *inform,
                drift: *drift,
                objects,
            });
        }
        observed
    }

    /// Takes in an earlier pin, of which the cluster `passed` these policies.
    pub(super) fn add_earlier(&mut self, earlier: Self, passed: &[String]) {
        for mut policy in earlier.wanted.into_iter().filter(|policy| !policy.inform) {
            // A manifest can be compared only with the same version of its API.
            policy.objects.retain(|object| {
                let is_watched = self.resources.contains_key(&object.id) && !self.by_name.contains(&object.id);
                is_watched && self.resources.get(&object.id) == earlier.resources.get(&object.id)
            });
            for key in policy.objects.iter().map(|object| (object.id.clone(), object.digest.clone())) {
                earlier.versions.get(&key).map(|version| self.versions.entry(key).or_insert(*version));
            }
            self.earlier.push(Earlier { passed: passed.contains(&policy.name), policy });
        }
    }

    /// Whether a write to this object must wait for an agent's answer: about itself, or about what it may need.
    pub fn awaits(&self, id: &ObjectId) -> bool {
        self.sent.iter().any(|sent| sent == id || sent.tier() < id.tier())
    }

    pub(super) fn place(&mut self, id: &ObjectId, resolved: Resolved) {
        match resolved {
            Ok(Some(resource)) => drop(self.resources.insert(id.clone(), resource)),
            Ok(None) => drop(self.object_states.insert(id.clone(), ObjectState::Unserved)),
            Err(failure) => drop(self.object_states.insert(id.clone(), ObjectState::Blind(failure))),
        }
    }
}

impl View {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            changes: session.changes(),
            session,
            rules: RulesVersion::CURRENT,
            watches: Vec::new(),
            inspectors: HashMap::new(),
            pods: HashMap::new(),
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
    pub async fn observe<'a>(
        &mut self,
        owner: &str,
        policies: &'a [RenderedPolicy],
        renders: &'a Renders,
        inventory: &Inventory,
    ) -> Observed<'a> {
        let (mut observed, session) = (self.resolve(policies).await, self.session.clone());
        let session = &*session;
        for entry in &inventory.0 {
            if !observed.objects.contains_key(&entry.id) {
                observed.place(&entry.id, session.resolve_any(&entry.id.group, &entry.version, &entry.id.kind).await);
            }
        }

        for (earlier, passed) in &renders.earlier {
            observed.add_earlier(self.resolve(earlier.policies.as_deref().unwrap_or_default()).await, passed);
        }
        self.enlist_inspectors(owner, &observed);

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
        // From here on, a change wakes the loop again.
        self.changes.mark_unchanged();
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
        self.watches = watches.into_values().flatten().collect();

        // It went by before its inspector was there, or someone has taken its marks off.
        let is_uninspected = |(id, object_state): &(&ObjectId, &ObjectState)| match object_state {
            ObjectState::Present(live) if live.owner.as_deref().is_none_or(|other| other == owner) => self
                .inspector(&observed, id, live.digest.as_ref().filter(|_| live.owner.is_some()))
                .is_some_and(|it| live.inspected != Some(it.key)),
            _ => false,
        };
        let uninspected = observed.object_states.iter().filter(is_uninspected).map(|(id, _)| id.clone()).collect();
        let inspected = self.look(&observed, uninspected).await;
        observed.object_states.extend(inspected);
        self.watches.extend(verdicts::accompany(session, &mut observed.object_states).await);
        observed
    }

    /// Has the session inspect each object for whichever of its manifests it is marked with.
    fn enlist_inspectors(&mut self, owner: &str, observed: &Observed) {
        self.inspectors
            .retain(|key, known| observed.versions.get(key).is_some_and(|it| it.key(&key.0, self.rules) == known.key));
        let before = self.inspectors.len();
        for (key, version) in observed.versions.iter().filter(|((id, _), _)| !observed.by_name.contains(id)) {
            if !self.inspectors.contains_key(key) {
                self.inspectors.insert(key.clone(), Arc::new(version.inspector(&key.0, self.rules)));
            }
        }
        if self.inspectors.len() > before {
            self.session.inspect(owner, self.inspectors.iter());
        }
    }

    /// The inspector for an object with this digest; or, for one with none, that of the manifest which is wanted.
    fn inspector(&self, observed: &Observed, id: &ObjectId, digest: Option<&String>) -> Option<&Inspector> {
        let digest = digest.or_else(|| Some(&observed.objects.get(id)?.digest))?;
        self.inspectors.get(&(id.clone(), digest.clone())).map(|inspector| &**inspector)
    }

    /// Asks the member for objects by name.
    pub async fn look(&self, observed: &Observed<'_>, ids: Vec<ObjectId>) -> Vec<(ObjectId, ObjectState)> {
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

    /// Drops the watches on pods that are no longer asked for, and says whether any that are asked for are lacking.
    pub fn keep_pods(&mut self, workloads: &[(ObjectId, String)]) -> bool {
        self.pods.retain(|id, (selector, _)| workloads.iter().any(|(other, wanted)| other == id && wanted == selector));
        self.pods.len() < workloads.len()
    }

    pub async fn watch_pods(&mut self, workloads: Vec<(ObjectId, String)>) {
        let session = &*self.session;
        let opening = workloads.into_iter().map(|(id, selector)| async move {
            let watch = session.watch_pods(&id.namespace, &selector).await?;
            Some((id, (selector, watch)))
        });
        self.pods = join_all(opening).await.into_iter().flatten().collect();
    }

    pub fn pod_causes(&self) -> HashMap<ObjectId, String> {
        let cause = |watch: &Watch| tranche_health::pod_cause(watch.present().iter().map(|pod| &pod.verdict));
        self.pods.iter().filter_map(|(id, (_, watch))| Some((id.clone(), cause(watch)?))).collect()
    }
}
