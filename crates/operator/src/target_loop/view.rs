//! What one target sees of its member: it holds the watches that its objects need, and no others.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, future::join_all, stream};
use tokio::sync::watch;
use tranche_api::{Inventory, ObjectId, Treatment, Trouble};
use tranche_delivery::{Listed, Resource, Session, Watch};
use tranche_plan::target::{Sight, Wanted, WantedPolicy};
use tranche_render::{Object, RenderedPolicy};

use super::verdicts::{self, Checked};

/// Reads at once on one member: enough to hide a thin link's delay, and far from its limit on streams.
const READS_AT_ONCE: usize = 16;

pub struct View {
    pub session: Arc<Session>,
    pub changes: watch::Receiver<()>,
    watches: Vec<Arc<Watch>>,
    pods: HashMap<ObjectId, (String, Arc<Watch>)>,
}

/// One look at a target's objects.
#[derive(Default)]
pub struct Observed<'a> {
    pub wanted: Vec<WantedPolicy>,
    pub sights: HashMap<ObjectId, Sight>,
    pub resources: HashMap<ObjectId, Arc<Resource>>,
    pub objects: HashMap<ObjectId, &'a Object>,
    /// The objects that never get tranche's label, and so each need a watch of their own.
    pub by_name: HashSet<ObjectId>,
    /// The objects that their policy has a health check for.
    pub checks: HashMap<ObjectId, &'a Checked>,
}

type Resolved = Result<Option<Arc<Resource>>, Trouble>;

impl<'a> Observed<'a> {
    /// The wanted objects, with their identities as far as `resolve` knows their kinds.
    pub fn of(policies: &'a [RenderedPolicy], resolve: impl Fn(&Object) -> Option<Resolved>) -> Self {
        let mut observed = Self::default();
        for RenderedPolicy { name, digest, inform, checks, objects: rendered } in policies {
            let mut objects = Vec::new();
            for (wave, object) in rendered {
                let resolved = resolve(object);
                let resource = resolved.as_ref().and_then(|it| it.as_ref().ok()?.as_ref());
                let id = resource.map_or_else(|| object.id.clone(), |resource| resource.identify(&object.id));
                objects.push(Wanted {
                    id: id.clone(),
                    version: object.version.clone(),
                    digest: object.digest.clone(),
                    treatment: object.treatment,
                    wave: *wave,
                    replace: object.replace,
                    expires: !object.manifest["spec"]["ttlSecondsAfterFinished"].is_null(),
                    resolved: resource.is_some(),
                });
                resolved.into_iter().for_each(|resolved| observed.place(&id, resolved));
                observed.by_name.extend((*inform || object.treatment == Treatment::Absent).then(|| id.clone()));
                observed.checks.extend(checks.of(&id).map(|check| (id.clone(), check)));
                observed.objects.insert(id, object);
            }
            observed.wanted.push(WantedPolicy { name: name.clone(), digest: digest.clone(), inform: *inform, objects });
        }
        observed
    }

    fn place(&mut self, id: &ObjectId, resolved: Resolved) {
        match resolved {
            Ok(Some(resource)) => drop(self.resources.insert(id.clone(), resource)),
            Ok(None) => drop(self.sights.insert(id.clone(), Sight::Unserved)),
            Err(trouble) => drop(self.sights.insert(id.clone(), Sight::Blind(trouble))),
        }
    }
}

impl View {
    pub fn new(session: Arc<Session>) -> Self {
        Self { changes: session.changes(), session, watches: Vec::new(), pods: HashMap::new() }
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
        Observed::of(policies, |object| kinds.get(&kind_of(object)).cloned())
    }

    /// Reads the wanted and the recorded objects off the watches, opening those that it lacks.
    pub async fn observe<'a>(&mut self, policies: &'a [RenderedPolicy], inventory: &Inventory) -> Observed<'a> {
        let (mut observed, session) = (self.resolve(policies).await, &*self.session);
        for entry in &inventory.0 {
            if !observed.objects.contains_key(&entry.id) {
                observed.place(&entry.id, session.resolve_any(&entry.id.group, &entry.version, &entry.id.kind).await);
            }
        }

        let Observed { resources, objects, by_name, sights, checks, .. } = &mut observed;
        let scope = |id: &ObjectId, resource: &Arc<Resource>| {
            (resource.clone(), id.namespace.clone(), by_name.get(id).cloned())
        };
        let scopes: HashSet<_> = resources.iter().map(|(id, resource)| scope(id, resource)).collect();
        let (objects, checks) = (&*objects, &*checks);
        let opening = scopes.into_iter().map(|scope| async move {
            let watch = match scope.2.as_ref().and_then(|id| objects.get_key_value(id)) {
                Some((id, object)) => {
                    let (key, inspect) = verdicts::inspection(object, checks.get(id).copied(), true);
                    session.watch_one(&scope.0, id, (&key, inspect)).await
                }
                None => session.watch(&scope.0, &scope.1).await,
            };
            (scope, watch)
        });
        let watches: HashMap<_, _> = join_all(opening).await.into_iter().collect();
        // From here on, a change wakes the loop again.
        self.changes.mark_unchanged();
        for (id, resource) in &*resources {
            let sight =
                match watches.get(&scope(id, resource)).map(|watch| watch.as_ref().map_err(Trouble::clone)?.get(id)) {
                    Some(Ok(Some(Listed::Present(live)))) => Sight::Present(live),
                    Some(Err(trouble)) => Sight::Blind(trouble),
                    _ if by_name.contains(id) => Sight::Absent,
                    Some(Ok(Some(Listed::Finished(live)))) => Sight::Finished(live),
                    _ => Sight::Unlisted,
                };
            sights.insert(id.clone(), sight);
        }
        let more = verdicts::complete(session, &mut observed).await;
        self.watches = watches.into_values().flatten().chain(more).collect();
        observed
    }

    /// Asks the member for objects by name.
    pub async fn look(&self, observed: &Observed<'_>, ids: Vec<ObjectId>) -> Vec<(ObjectId, Sight)> {
        let look = |id: ObjectId| async move {
            let sight = match observed.resources.get(&id) {
                None => Sight::Unserved,
                Some(resource) => match self.session.get(resource, &id).await {
                    Ok(live) => live.map_or(Sight::Absent, Sight::Present),
                    Err(trouble) => Sight::Blind(trouble),
                },
            };
            (id, sight)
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
