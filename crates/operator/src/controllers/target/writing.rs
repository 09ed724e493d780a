//! The target controller's writes to the member.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{Failure, ObjectId};
use tranche_delivery::{CallError, Writer};
use tranche_plan::target::{self, ObjectState, Repair, Write};
use tranche_render::Target;

use super::{inputs::TargetInputs, work::Worker};
use crate::{
    member::{
        blame::{self, RenderOrigin},
        observed::Observed,
    },
    sources::pinned::Pinned,
};

impl Worker<'_> {
    pub(super) async fn write(
        &mut self,
        inputs: &TargetInputs,
        pinned: &Pinned,
        observed: &Observed<'_>,
        writes: Vec<Write>,
        looked: &mut HashMap<ObjectId, ObjectState>,
    ) {
        let (pin, owner) = (&inputs.target.spec.pin, inputs.rollout.to_string());
        let writer = Writer { owner: &owner, cluster: inputs.cluster.name(), revision: pin.revision, rules: pin.rules };
        let Some(member) = self.member.as_deref() else { return };
        let tier = writes.first().map(|first| first.id().tier());
        for write in writes {
            let id = write.id();
            // An agent applies its works in any order, so the next tier waits for its answers.
            if member.is_relayed() && (Some(id.tier()) != tier || observed.awaits(id)) {
                return;
            }
            let Some(resource) =
                observed.resources.get(id).filter(|_| inputs.allow_writing(self.hub, self.key, self.waker))
            else {
                return;
            };
            self.turn.pacing.tried(id);
            looked.remove(id);
            if matches!(write, Write::Delete(..) | Write::Release(..)) {
                self.memory.forget(id);
            }
            // An agent does not tell when a Deployment changed, which is how an old missed deadline is known.
            if let Write::Apply(_, Some(seen)) = &write
                && member.is_relayed()
                && seen.verdict.failed
                && id.is("apps", "Deployment")
            {
                self.turn.grace.excuse(id);
            }
            let applied = observed.objects.get(id).filter(|_| matches!(write, Write::Apply(..)));
            let (verb, result) = match (&write, applied) {
                (Write::Apply(_, seen), Some(object)) => {
                    ("applied", member.apply((resource, id), &blame::desired(object, writer), seen.as_deref()).await)
                }
                (Write::Apply(..), None) => return,
                (Write::Approve(_, it), _) => {
                    // For an agent, the annotation that asks for it has been refused.
                    let Some(session) = member.session() else { return };
                    ("approved", session.approve(id, &it.plan, |csvs, named| it.objection(csvs, named)).await)
                }
                (Write::Delete(_, seen), _) => ("deleted", member.delete((resource, id), seen).await),
                (Write::Release(_, seen), _) => ("released", member.release((resource, id), seen).await),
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
            let failure = match applied.zip(pinned.revision.as_ref()).zip(member.session()) {
                _ if let Some((_, known)) = self.turn.refusals.last().filter(blamed) => {
                    Failure { lasting: refusal.lasting, ..known.clone() }
                }
                Some(((object, revision), session)) => {
                    let target = Target { site: inputs.target.cluster_values(), secrets: pinned.secrets.as_ref() };
                    blame::explain(
                        session,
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

    pub(super) async fn repair(&mut self, inputs: &TargetInputs, observed: &Observed<'_>, repair: Repair) {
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
        let result = match (self.member.as_deref(), observed.resources.get(&id), version, seen.as_deref()) {
            _ if !inputs.allow_writing(self.hub, self.key, self.waker) => Err(CallError::Changed),
            (Some(member), Some(resource), Some(version), seen) => {
                member.repair((resource, &id), &blame::desired(version.object, writer), seen).await
            }
            (Some(member), Some(resource), None, Some(seen)) if !member.is_relayed() => {
                member.delete((resource, &id), seen).await.map(|()| Vec::new())
            }
            _ => Err(CallError::Changed),
        };
        let now = Timestamp::now();
        match result {
            Ok(kept) => {
                tracing::info!(object = %id, "repaired");
                self.deps.metrics.repair_tried(&inputs.rollout, true);
                self.memory.repaired(&repair, now);
                target::repaired(&mut self.reporter.status.lock(), &id, &kept, now);
            }
            Err(CallError::Changed) => self.memory.failed(&id, None, now),
            Err(CallError::Trouble(refusal)) => {
                self.deps.metrics.repair_tried(&inputs.rollout, false);
                self.memory.failed(&id, Some(refusal), now);
            }
        }
    }
}
