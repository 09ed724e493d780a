//! What a pass tells others beside its status: the metrics, the policies' and overrides' controllers, and the rollout's users.

use tokio::time::Instant;
use tranche_api::{ClusterGroupRollout, Part};
use tranche_plan::rollout;

use super::{
    reading::Reading,
    state::{RolloutController, STATUS_INTERVAL},
};
use crate::{
    controllers::reports::ProgressReport,
    hub::error::{HubError, HubErrorKind},
    runtime::reconcile::PassError,
};

impl RolloutController {
    /// Tells the policies and overrides how far they have got, or returns when it will.
    pub(super) fn report(
        &mut self,
        rollout: &ClusterGroupRollout,
        reading: &Reading,
        is_news: bool,
    ) -> Option<Instant> {
        let began = Instant::now();
        if is_news || began >= self.report_due {
            self.deps.metrics.failures(&self.key, self.with_facts(rollout, reading, rollout::failure_report));
        }
        // Counts from before each cluster has been looked at would be written, and then taken back.
        if reading.targets.iter().any(|target| reading.unverified.contains(&target.spec.cluster)) {
            return None;
        }
        let same_inputs =
            self.deps.reports.progress.borrow().get(&self.key).is_some_and(|last| last.seen == reading.inputs.seen);
        if same_inputs && !is_news && Instant::now() < self.report_due {
            return Some(self.report_due);
        }
        let mut progress =
            self.with_facts(rollout, reading, |facts| rollout::progress(facts, &self.deps.reports.held(&self.key)));
        // What has been promoted may be an earlier generation, and then says nothing of the present one.
        if let Some(promoted) = reading.inputs.resolved.as_ref().ok().filter(|_| rollout.spec.promote_from.is_some()) {
            let is_present = |part: &&Part| {
                reading
                    .inputs
                    .seen
                    .get(&(part.kind, part.name.clone()))
                    .is_some_and(|seen| seen.1 == Some(part.generation))
            };
            progress.retain(|it| {
                promoted.parts.iter().filter(is_present).any(|part| (part.kind, &part.name) == (it.kind, &it.name))
            });
        }
        let (seen, content) =
            (reading.inputs.seen.clone(), reading.inputs.resolved.as_ref().ok().map(|inputs| inputs.content.clone()));
        self.deps.reports.publish(
            &self.key,
            ProgressReport {
                generation: rollout.metadata.generation,
                seen,
                progress,
                sources: reading.inputs.sources.clone(),
                content,
            },
        );
        self.report_due = Instant::now() + STATUS_INTERVAL.max(began.elapsed() * 30).min(STATUS_INTERVAL * 10);
        None
    }

    /// Tells the rollout's users of a refusal by the hub, such as a quota, once. They cannot read the operator's log.
    pub(super) fn report_failure(&mut self, error: &HubError) {
        let message = tranche_api::one_line(&error.to_string(), 1024);
        if let Some(rollout) =
            self.hub.rollouts.peek(&self.key).filter(|_| error.kind != HubErrorKind::Unanswered && !error.is_race())
            && self.last_failure.replace(message.clone()).as_ref() != Some(&message)
        {
            self.deps
                .events
                .publish(&*rollout, vec![rollout::Event { warning: true, reason: "HubRefused".into(), message }]);
        }
    }
}
