//! The target loop's writes to the member.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use tranche_api::{Failure, LiveObject, ObjectId};
use tranche_delivery::{CallError, Desired, Resource, Session, Writer};
use tranche_plan::target::{self, ObjectState, Repair, Write};
use tranche_render::Target;

use super::{
    inputs::TargetInputs,
    pinned::Pinned,
    view::{Observed, View},
    work::Worker,
};
use crate::{
    blame::{self, RenderOrigin},
    ocm::ManifestWorkClient,
};

/// What carries the writes to a member.
#[derive(Clone, Copy)]
enum Carrier<'a> {
    Direct(&'a Session),
    Agent(&'a ManifestWorkClient<'a>),
}

impl<'a> Carrier<'a> {
    fn new(view: Option<&'a View>, agent: Option<&'a ManifestWorkClient<'a>>) -> Option<Self> {
        view.map(|view| Self::Direct(&view.session)).or(agent.map(Self::Agent))
    }

    async fn apply(
        self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<(), CallError> {
        match self {
            Self::Direct(session) => session.apply(resource, id, desired, seen).await,
            Self::Agent(agent) => Box::pin(agent.apply(resource, id, desired, seen)).await,
        }
    }

    async fn delete(self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        match self {
            Self::Direct(session) => session.delete(resource, id, seen).await,
            Self::Agent(agent) => Box::pin(agent.delete(id, seen)).await,
        }
    }

    async fn release(self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        match self {
            Self::Direct(session) => session.release(resource, id, seen).await,
            Self::Agent(agent) => Box::pin(agent.release(id)).await,
        }
    }
}

impl Worker<'_> {
    pub(super) async fn write(
        &mut self,
        inputs: &TargetInputs,
        agent: Option<&ManifestWorkClient<'_>>,
        pinned: &Pinned,
        observed: &Observed<'_>,
        writes: Vec<Write>,
        looked: &mut HashMap<ObjectId, ObjectState>,
    ) {
        let (pin, owner) = (&inputs.target.spec.pin, inputs.rollout.to_string());
        let writer = Writer { owner: &owner, cluster: inputs.cluster.name(), revision: pin.revision, rules: pin.rules };
        let tier = writes.first().map(|first| first.id().tier());
        for write in writes {
            let id = write.id();
            // An agent applies its works in any order, so the next tier waits for its answers.
            if agent.is_some() && (Some(id.tier()) != tier || observed.awaits(id)) {
                return;
            }
            let carrier = Carrier::new(self.view.as_ref(), agent);
            let still_ordered = inputs.allow_writing(self.hub, self.key, self.waker);
            let (Some(carrier), Some(resource), true) = (carrier, observed.resources.get(id), still_ordered) else {
                return;
            };
            self.turn.pacing.tried(id);
            looked.remove(id);
            if matches!(write, Write::Delete(..) | Write::Release(..)) {
                self.memory.forget(id);
            }
            // An agent does not tell when a Deployment changed, which is how an old missed deadline is known.
            if let Write::Apply(_, Some(seen)) = &write
                && agent.is_some()
                && seen.verdict.failed
                && id.is("apps", "Deployment")
            {
                self.turn.grace.excuse(id);
            }
            let applied = observed.objects.get(id).filter(|_| matches!(write, Write::Apply(..)));
            let (verb, result) = match (&write, applied) {
                (Write::Apply(_, seen), Some(object)) => {
                    ("applied", carrier.apply(resource, id, &blame::desired(object, writer), seen.as_deref()).await)
                }
                (Write::Apply(..), None) => return,
                (Write::Approve(_, it), _) => {
                    // For an agent, the annotation that asks for it has been refused.
                    let Carrier::Direct(session) = carrier else { return };
                    ("approved", session.approve(id, &it.plan, |csvs, named| it.objection(csvs, named)).await)
                }
                (Write::Delete(_, seen), _) => ("deleted", carrier.delete(resource, id, seen).await),
                (Write::Release(_, seen), _) => ("released", carrier.release(resource, id, seen).await),
            };
            let refusal = match result {
                Ok(()) => {
                    self.reporter.status.lock().touched = true;
                    self.turn.grace.applied(id);
                    self.turn.refusals.taken(&write, Timestamp::now());
                    match write {
                        Write::Apply(..) => tracing::debug!(object = %id, revision = pin.revision, "{verb}"),
                        _ => tracing::info!(object = %id, revision = pin.revision, "{verb}"),
                    }
                    continue;
                }
                Err(CallError::Changed) => return,
                Err(CallError::Trouble(refusal)) => refusal,
            };
            let blamed = |(refused, known): &&(ObjectId, Failure)| {
                refused == id && known.override_.is_some() && known.message.contains(&refusal.message)
            };
            let failure = match applied.zip(pinned.revision.as_ref()).zip(self.view.as_ref()) {
                _ if let Some((_, known)) = self.turn.refusals.last().filter(blamed) => {
                    Failure { lasting: refusal.lasting, ..known.clone() }
                }
                Some(((object, revision), view)) => {
                    let target = Target { site: inputs.target.cluster_values(), secrets: pinned.secrets.as_ref() };
                    blame::explain(
                        &view.session,
                        RenderOrigin { content: &revision.content, target, writer },
                        (id, object),
                        refusal,
                    )
                    .await
                }
                None => refusal.about(id),
            };
            self.turn.refusals.refused(pin, id, failure, Timestamp::now());
            return;
        }
    }

    pub(super) async fn repair(
        &mut self,
        inputs: &TargetInputs,
        agent: Option<&ManifestWorkClient<'_>>,
        observed: &Observed<'_>,
        repair: Repair,
    ) {
        let (pin, owner) = (&inputs.target.spec.pin, inputs.rollout.to_string());
        let Repair { id, digest, seen, .. } = repair.clone();
        // The mark says which turn has written the object, and this is no write of the present one.
        let revision = seen.as_ref().and_then(|seen| seen.revision).or(self.reporter.status.lock().revision);
        let writer = Writer {
            owner: &owner,
            cluster: inputs.cluster.name(),
            revision: revision.unwrap_or(pin.revision),
            rules: pin.rules,
        };
        let version = digest.and_then(|digest| observed.versions.get(&(id.clone(), digest)));
        let result = match (&self.view, observed.resources.get(&id), version, seen.as_deref()) {
            _ if !inputs.allow_writing(self.hub, self.key, self.waker) => Err(CallError::Changed),
            (Some(view), Some(resource), Some(version), seen) => {
                view.session.repair(resource, &id, &blame::desired(version.object, writer), seen).await
            }
            (None, Some(resource), Some(version), seen) if let Some(agent) = agent => {
                Box::pin(agent.apply(resource, &id, &blame::desired(version.object, writer), seen))
                    .await
                    .map(|()| Vec::new())
            }
            (Some(view), Some(resource), None, Some(seen)) => {
                view.session.delete(resource, &id, seen).await.map(|()| Vec::new())
            }
            _ => Err(CallError::Changed),
        };
        let now = Timestamp::now();
        match result {
            Ok(kept) => {
                tracing::info!(object = %id, "repaired");
                self.hub.metrics.repair_tried(&inputs.rollout, true);
                self.memory.repaired(&repair, now);
                target::repaired(&mut self.reporter.status.lock(), &id, &kept, now);
            }
            Err(CallError::Changed) => self.memory.failed(&id, None, now),
            Err(CallError::Trouble(refusal)) => {
                self.hub.metrics.repair_tried(&inputs.rollout, false);
                self.memory.failed(&id, Some(refusal), now);
            }
        }
    }
}
