//! Freeing a workload from pods that keep it from its new template.

use tokio::time::Instant;
use tranche_api::ObjectId;
use tranche_plan::{rollout::Event, target::ObjectState};

use super::{announce::tell, inputs::TargetInputs, work::Worker};
use crate::member::observed::Observed;

impl Worker<'_> {
    /// Deletes at most one pod of each of these sets. Returns when to try again, if that has failed.
    pub(super) async fn delete_stuck_pods(
        &mut self,
        inputs: &TargetInputs,
        observed: &Observed<'_>,
        sets: Vec<ObjectId>,
    ) -> Option<Instant> {
        let (session, state) = (self.member.as_ref()?.session()?, &mut self.turn.stuck_pods);
        state.failures.retain(|id, _| sets.contains(id));
        let may_try_again = Instant::now() >= state.again.1;
        let may_get_stuck =
            |id: &ObjectId| observed.objects.get(id).is_some_and(|it| tranche_health::may_get_stuck(&it.manifest));
        for id in sets.into_iter().filter(may_get_stuck) {
            let (Some(ObjectState::Present(set)), Some(resource)) =
                (observed.object_states.get(&id), observed.resources.get(&id))
            else {
                continue;
            };
            let is_due = match state.failures.contains_key(&id) {
                true => may_try_again,
                false => state.looked_into.get(&id) != Some(&set.resource_version),
            };
            if !is_due || !inputs.allow_writing(self.hub, self.key, self.waker) {
                continue;
            }
            match session.delete_stuck_pod((resource, &id), set, tranche_health::stuck_pod).await {
                Ok(deleted) => {
                    let event = |pod| Event {
                        warning: false,
                        reason: "StuckPodDeleted".into(),
                        message: format!(
                            "{}: {id}: {pod} was not ready, and was on a template that has been replaced.",
                            inputs.cluster.name()
                        ),
                    };
                    tell(self.deps, inputs, deleted.map(event).into_iter().collect());
                    state.failures.remove(&id);
                    state.looked_into.insert(id, set.resource_version.clone());
                }
                Err(failure) => {
                    state.again.1 = Instant::now() + state.again.0.wait();
                    state.failures.insert(id, failure.message);
                }
            }
        }
        (!state.failures.is_empty()).then_some(state.again.1)
    }
}
