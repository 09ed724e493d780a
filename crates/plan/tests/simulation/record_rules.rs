//! The record of runs, held to its rules in every story and seed.

use tranche_api::{Phase, RecordAction, RolloutRecord, RolloutStatus};
use tranche_plan::rollout::{self, RecordUpdate};

use crate::fleet::Fleet;

impl Fleet {
    fn newest_record(&self) -> Option<&RolloutRecord> {
        self.operator.record.as_ref().or(self.records.last())
    }

    /// What a pass that gives this status does to the records. The same pass again must open no further record.
    pub fn record_updates(&self, status: &RolloutStatus) -> Vec<RecordUpdate> {
        self.with_facts(|facts| {
            let updates = rollout::records(facts, status, self.newest_record());
            let newest = updates.last().map(|update| &update.record).or(self.newest_record());
            let again = rollout::records(facts, status, newest);
            let is_another = |update: &RecordUpdate| Some(&update.record.spec) != newest.map(|record| &record.spec);
            assert!(!again.iter().any(is_another), "one run has two records: {newest:?}");
            updates
        })
    }

    pub fn keep_records(&mut self, updates: Vec<RecordUpdate>) {
        for RecordUpdate { record, is_news } in updates {
            match self.records.last_mut() {
                Some(last) if last.metadata.name == record.metadata.name => {
                    assert!(!last.has_ended() && last.spec == record.spec, "a record has changed: {last:?}");
                    if is_news {
                        *last = record.clone();
                    }
                }
                last => {
                    assert!(is_news && last.is_none_or(|last| last.has_ended()), "two records are open: {record:?}");
                    self.records.push(record.clone());
                }
            }
            self.operator.record = Some(record);
        }
        let (Some(status), Some(last)) = (&self.rollout.status, self.records.last()) else { return };
        assert!(
            status.phase != Some(Phase::Succeeded) || last.has_ended(),
            "a run that has succeeded is open: {last:?}"
        );
        if status.phase == Some(Phase::RollingBack) {
            let mut of_revision = self.records.iter().filter(|record| Some(record.spec.revision) == status.revision);
            assert!(
                of_revision.any(|record| record.spec.action == RecordAction::Rollback),
                "a rollback has no record: {last:?}"
            );
        }
    }
}
