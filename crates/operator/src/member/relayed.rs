//! What one target sees of a member through its Open Cluster Management agent.

use std::{collections::HashMap, sync::Arc};

use futures::future::BoxFuture;
use serde_json::Value;
use tranche_api::{Failure, Inventory, LiveObject, ObjectId, Readiness, Reason, Verdict};
use tranche_delivery::{Desired, manifest_work::Shown};
use tranche_plan::target::ObjectState;
use tranche_render::{Object, RenderedPolicy};

use super::{
    companions::{COMPANION_VERSION, held_back, unsettled},
    interface::{Address, Lookup, Member, Written},
    manifest_work::{ManifestWorkClient, waiting_for_agent},
    observed::Observed,
};
use crate::sources::pinned::Renders;

/// Reads the wanted and the recorded objects off their works.
async fn observe<'a>(
    agent: &ManifestWorkClient,
    policies: &'a [RenderedPolicy],
    renders: &'a Renders,
    inventory: &Inventory,
) -> Observed<'a> {
    let rules = renders.pinned.revision.as_ref().map(|revision| revision.content.stored().rules()).unwrap_or_default();
    let wanted = policies.iter().flat_map(|policy| &policy.objects).map(|(_, it)| (&it.id, &it.version));
    let all: Vec<_> = wanted.chain(inventory.0.iter().map(|entry| (&entry.id, &entry.version))).collect();
    let kind_of = |id: &ObjectId, version: &String| (id.group.clone(), version.clone(), id.kind.clone());
    let mut kinds = HashMap::new();
    for (id, version) in all {
        if let std::collections::hash_map::Entry::Vacant(vacant) = kinds.entry(kind_of(id, version)) {
            vacant.insert(agent.resolve(&id.group, version, &id.kind).await);
        }
    }
    let of = |policies| Observed::new(policies, |object| kinds.get(&kind_of(&object.id, &object.version)).cloned());
    let mut observed = of(policies);
    for entry in &inventory.0 {
        if let Some(resolved) =
            kinds.get(&kind_of(&entry.id, &entry.version)).filter(|_| !observed.objects.contains_key(&entry.id))
        {
            observed.set_kind(&entry.id, resolved.clone());
        }
    }
    for (earlier, passed) in &renders.earlier {
        observed.add_earlier(of(earlier.policies.as_deref().unwrap_or_default()), passed);
    }

    // A work stays while its object is wanted or recorded, even at a version that the member is yet to be asked about.
    observed.object_states.keys().chain(inventory.0.iter().map(|entry| &entry.id)).for_each(|id| drop(agent.shown(id)));
    let shown: Vec<_> = observed.resources.keys().map(|id| (id.clone(), agent.shown(id))).collect();
    // Half a policy is worse than none, so no answer is acted on before all are in.
    let is_asking = shown.iter().any(|(_, shown)| matches!(shown, Some((Shown::NotYet, _))))
        || kinds.values().any(|resolved| resolved.as_ref().is_err_and(|failure| failure.reason == Reason::NotReady));
    let waiting = || ObjectState::Blind(waiting_for_agent());
    for (id, shown) in shown {
        let object_state = match shown {
            None => ObjectState::Unlisted,
            Some((Shown::NotYet, _)) => waiting(),
            Some((_, true)) if is_asking => waiting(),
            Some((Shown::Sent(live), _)) => {
                observed.sent.push(id.clone());
                ObjectState::Present(Arc::new(live))
            }
            Some((Shown::Present(mut live), only_looks)) => {
                // It is as it is wanted only until the member takes that manifest, so the work has to be written again.
                if observed.objects.get(&id).is_some_and(|wanted| live.digest.as_ref() == Some(&wanted.digest)) {
                    live.digest = agent.refused_digest(&id).or(live.digest);
                }
                if !rules.is_first() && observed.objects.get(&id).is_some_and(|wanted| is_idle(wanted, &live)) {
                    live.verdict = Verdict::READY;
                }
                if let Some(companion) = live.verdict.companion.clone().filter(|_| !only_looks) {
                    live.verdict = held_back(&live.verdict, &companion, verdict_on(agent, &companion).await);
                }
                ObjectState::Present(Arc::new(live))
            }
            Some((Shown::Absent, _)) => ObjectState::Absent,
            Some((Shown::Unserved, _)) => ObjectState::Unserved,
            Some((Shown::Blind(failure), _)) => ObjectState::Blind(failure),
        };
        observed.object_states.insert(id, object_state);
    }
    observed
}

/// An agent tells nothing of an object's spec, so the manifest that it has applied stands for it.
fn is_idle(wanted: &Object, live: &LiveObject) -> bool {
    live.digest.as_ref() == Some(&wanted.digest)
        && !live.terminating
        && tranche_health::is_idle(&wanted.id, &wanted.manifest)
}

/// Asks the agent about objects that have no work. Its answers come by the watch.
async fn look(agent: &ManifestWorkClient, observed: &Observed<'_>, ids: Vec<ObjectId>) -> Vec<(ObjectId, ObjectState)> {
    let mut object_states = Vec::new();
    for id in ids {
        let object_state = match observed.resources.get(&id) {
            Some(resource) => ObjectState::Blind(agent.look(resource, &id).await),
            None => ObjectState::Unserved,
        };
        object_states.push((id, object_state));
    }
    object_states
}

async fn verdict_on(agent: &ManifestWorkClient, id: &ObjectId) -> Option<Verdict> {
    let failure = match (agent.resolve(&id.group, COMPANION_VERSION, &id.kind).await, agent.shown(id)) {
        (_, Some((Shown::Present(live) | Shown::Sent(live), _))) => return Some(live.verdict),
        (Ok(None), _) | (_, Some((Shown::Absent | Shown::Unserved, _))) => return None,
        (Err(failure), _) | (_, Some((Shown::Blind(failure), _))) => failure,
        (Ok(Some(resource)), _) => agent.look(&resource, id).await,
    };
    // Asking takes a moment, in which what was installed goes on serving.
    Some(unsettled(
        if failure.reason == Reason::NotReady { Readiness::Ready } else { Readiness::Unknown },
        failure.message,
    ))
}

/// Why such a member has no backup.
pub fn cannot_read() -> Failure {
    let message = "live objects cannot be read through Open Cluster Management. Take spec.backup off the rollout";
    Failure::permanent(Reason::BackupFailed, message)
}

pub struct RelayedMember(pub ManifestWorkClient);

impl Member for RelayedMember {
    fn observe<'s, 'a: 's>(&'s mut self, lookup: Lookup<'a>) -> BoxFuture<'s, Observed<'a>> {
        self.0.begin(lookup.rollout, lookup.cluster, lookup.turn);
        Box::pin(async move {
            let observed =
                observe(&self.0, lookup.policies.unwrap_or_default(), lookup.renders, lookup.inventory).await;
            if lookup.policies.is_some() {
                self.0.sweep().await;
            }
            observed
        })
    }

    fn look<'a>(
        &'a self,
        observed: &'a Observed<'a>,
        ids: Vec<ObjectId>,
    ) -> BoxFuture<'a, Vec<(ObjectId, ObjectState)>> {
        Box::pin(look(&self.0, observed, ids))
    }

    fn copy<'a>(&'a self, _: Address<'a>) -> BoxFuture<'a, Result<Option<Value>, Failure>> {
        Box::pin(std::future::ready(Err(cannot_read())))
    }

    fn apply<'a>(
        &'a self,
        (resource, id): Address<'a>,
        desired: &'a Desired<'a>,
        seen: Option<&'a LiveObject>,
    ) -> Written<'a> {
        Box::pin(self.0.apply(resource, id, desired, seen))
    }

    fn repair<'a>(
        &'a self,
        at: Address<'a>,
        desired: &'a Desired<'a>,
        seen: Option<&'a LiveObject>,
    ) -> Written<'a, Vec<String>> {
        Box::pin(async move { self.apply(at, desired, seen).await.map(|()| Vec::new()) })
    }

    fn delete<'a>(&'a self, (_, id): Address<'a>, seen: &'a LiveObject) -> Written<'a> {
        Box::pin(self.0.delete(id, seen))
    }

    fn release<'a>(&'a self, (_, id): Address<'a>, _: &'a LiveObject) -> Written<'a> {
        Box::pin(self.0.release(id))
    }

    fn is_relayed(&self) -> bool {
        true
    }
}
