//! Keeping the record of each run, after its status has been written.

use jiff::Timestamp;
use tranche_api::{ClusterGroupRollout, RolloutStatus, one_line};
use tranche_plan::rollout::{self, Event, RecordUpdate, RolloutFacts};

use super::{reading::Reading, state::RolloutController};
use crate::hub::error::HubError;

impl RolloutController {
    /// Notes what a pass that `began` then has made of the last status. It is called before that status is replaced.
    pub(super) async fn note_run(
        &mut self,
        rollout: &ClusterGroupRollout,
        reading: &Reading,
        began: Timestamp,
        status: &RolloutStatus,
    ) {
        match self.records.load(&self.hub, &self.key).await {
            Ok(true) => {
                let newest = self.records.newest.as_ref();
                let follow = |facts: &RolloutFacts| {
                    rollout::records(&RolloutFacts { now: began, ..facts.clone() }, status, newest)
                };
                let updates = self.with_facts(rollout, reading, follow);
                self.records.add(updates);
            }
            Ok(false) => {}
            Err(error) => self.tell_of_lost_record(rollout, &error),
        }
    }

    /// Ends the record of a rollout that is about to go.
    pub(super) fn note_end(&mut self) {
        let last = self.records.newest.as_ref().and_then(|newest| rollout::last_record(newest, Timestamp::now()));
        self.records.add(Vec::from_iter(last.map(|record| RecordUpdate { record, is_news: true })));
    }

    pub(super) async fn write_records(&mut self, rollout: &ClusterGroupRollout) {
        if let Err(error) = self.records.flush(&self.hub).await {
            self.tell_of_lost_record(rollout, &error);
        }
    }

    fn tell_of_lost_record(&self, rollout: &ClusterGroupRollout, error: &HubError) {
        let cause = one_line(&error.to_string(), 700);
        let message = format!(
            "The rollout goes on, but its RolloutRecord is not kept: {cause}. Check the CRDs, and the operator's role."
        );
        self.deps.events.publish(rollout, vec![Event { warning: true, reason: "RecordFailed".into(), message }]);
    }
}
