//! A turn's writes to the member. They go in the planner's order, and side by side where the planner allows it. Once one
//! is refused, no other starts.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use tranche_api::{Failure, ObjectId};
use tranche_delivery::{CallError, Writer};
use tranche_plan::target::{self, ObjectState, Write};
use tranche_render::Target;

use super::{inputs::TargetInputs, work::Worker};
use crate::{
    member::{
        blame::{self, RenderOrigin},
        interface::Member,
        observed::Observed,
    },
    sources::pinned::Pinned,
};

/// What the writes of one step have in common.
#[derive(Clone, Copy)]
struct StepContext<'a> {
    inputs: &'a TargetInputs,
    pinned: &'a Pinned,
    observed: &'a Observed<'a>,
    writer: Writer<'a>,
}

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
        let is_relayed = self.member.as_ref().is_some_and(|member| member.is_relayed());
        // What has been refused is likely to be refused again, and nothing may start beside it.
        let groups = match is_relayed || pin.rules.is_first() || self.turn.refusals.last().is_some() {
            true => writes.chunks(1).collect(),
            false => target::side_by_side(&writes, &observed.wanted),
        };
        let tier = writes.first().map(|first| first.id().tier());
        // An agent applies its works in any order, so the next tier waits for its answers.
        let must_wait = |write: &Write| is_relayed && (Some(write.id().tier()) != tier || observed.awaits(write.id()));
        let context = StepContext { inputs, pinned, observed, writer };
        for group in groups {
            if group.iter().any(must_wait) {
                return;
            }
            let results = self.send_group(context, group, looked).await;
            let is_whole = results.len() == group.len() && results.iter().all(Result::is_ok);
            self.take_results(context, group, results).await;
            if !is_whole {
                return;
            }
        }
    }

    /// Returns the results of the writes that were started, in their order.
    async fn send_group(
        &mut self,
        StepContext { inputs, observed, writer, .. }: StepContext<'_>,
        group: &[Write],
        looked: &mut HashMap<ObjectId, ObjectState>,
    ) -> Vec<Result<(), CallError>> {
        let Some(member) = self.member.as_deref() else { return Vec::new() };
        let is_stopped = &AtomicBool::new(false);
        let (mut results, mut in_flight) = (Vec::new(), FuturesUnordered::new());
        loop {
            while !is_stopped.load(Relaxed)
                && let Some(write) = group.get(results.len())
            {
                let (id, index, mut room) = (write.id(), results.len(), None);
                if !in_flight.is_empty() {
                    let session = member.session().zip(observed.objects.get(id));
                    room = session.and_then(|(session, object)| session.room_for_write(object.size()));
                    if room.is_none() {
                        break;
                    }
                }
                if !observed.resources.contains_key(id) || !inputs.allow_writing(self.hub, self.key, self.waker) {
                    is_stopped.store(true, Relaxed);
                    break;
                }
                self.turn.pacing.tried(id);
                looked.remove(id);
                match write {
                    Write::Delete(..) | Write::Release(..) => self.memory.forget(id),
                    // An agent does not tell when a Deployment changed, which is how an old missed deadline is known.
                    Write::Apply(_, Some(seen))
                        if member.is_relayed() && seen.verdict.failed && id.is("apps", "Deployment") =>
                    {
                        self.turn.grace.excuse(id);
                    }
                    Write::Apply(..) | Write::Approve(..) => {}
                }
                results.push(Err(CallError::Changed));
                in_flight.push(async move {
                    let _room = room;
                    // It starts only now, and another may have been refused since it was queued.
                    if is_stopped.load(Relaxed) {
                        return (index, id, Err(CallError::Changed));
                    }
                    let result = send(member, observed, writer, write).await;
                    is_stopped.fetch_or(result.is_err(), Relaxed);
                    (index, id, result)
                });
            }
            let Some((index, id, result)) = in_flight.next().await else { return results };
            // At once, since the pass may be cancelled before the others are answered.
            if result.is_ok() {
                self.reporter.status.lock().touched = true;
                self.turn.grace.applied(id);
            }
            results[index] = result;
        }
    }

    /// The first refusal is noted before the writes that were taken. It is then tried once more, in case it needed one of them.
    async fn take_results(&mut self, context: StepContext<'_>, group: &[Write], results: Vec<Result<(), CallError>>) {
        let refused = group.iter().zip(&results).find_map(|(write, result)| match result {
            Err(CallError::Trouble(refusal)) => Some((write, refusal.clone())),
            Ok(()) | Err(CallError::Changed) => None,
        });
        if let Some((write, refusal)) = refused {
            let failure = self.explain(context, write, refusal).await;
            self.turn.refusals.refused(&context.inputs.target.spec.pin, write.id(), failure, Timestamp::now());
        }
        for (write, _) in group.iter().zip(results).filter(|(_, result)| result.is_ok()) {
            self.turn.refusals.taken(write, Timestamp::now());
        }
    }

    /// The failure for a refusal, with the override that has caused it if one has.
    async fn explain(&self, context: StepContext<'_>, write: &Write, refusal: Failure) -> Failure {
        let (StepContext { inputs, pinned, observed, writer }, id) = (context, write.id());
        let blamed = |(refused, known): &&(ObjectId, Failure)| {
            refused == id && known.override_.is_some() && known.message.contains(&refusal.message)
        };
        if let Some((_, known)) = self.turn.refusals.last().filter(blamed) {
            return Failure { lasting: refusal.lasting, ..known.clone() };
        }
        match (write, observed.objects.get(id), &pinned.revision, self.session()) {
            (Write::Apply(..), Some(object), Some(revision), Some(session)) => {
                let target = Target { site: inputs.target.cluster_values(), secrets: pinned.secrets.as_ref() };
                let origin = RenderOrigin { content: &revision.content, target, writer };
                blame::explain(session, origin, (id, object), refusal).await
            }
            _ => refusal.about(id),
        }
    }
}

async fn send(
    member: &dyn Member,
    observed: &Observed<'_>,
    writer: Writer<'_>,
    write: &Write,
) -> Result<(), CallError> {
    let (id, revision) = (write.id(), writer.revision);
    let address = (observed.resources.get(id).ok_or(CallError::Changed)?, id);
    let verb = match write {
        Write::Apply(_, seen) => {
            let object = observed.objects.get(id).ok_or(CallError::Changed)?;
            let manifest = object.whole_manifest();
            member.apply(address, &blame::desired(object, &manifest, writer), seen.as_deref()).await?;
            tracing::debug!(object = %id, revision, "applied");
            return Ok(());
        }
        Write::Approve(_, approval) => {
            // For an agent, the annotation that asks for it has been refused.
            let session = member.session().ok_or(CallError::Changed)?;
            session.approve(id, &approval.plan, |csvs, named| approval.objection(csvs, named)).await?;
            "approved"
        }
        Write::Delete(_, seen) => member.delete(address, seen).await.map(|()| "deleted")?,
        Write::Release(_, seen) => member.release(address, seen).await.map(|()| "released")?,
    };
    tracing::info!(object = %id, revision, "{verb}");
    Ok(())
}
