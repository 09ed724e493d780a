//! Keeps RolloutRecords on the hub. Nothing that a rollout does depends on them: if the hub refuses them, it goes on.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectList, PartialObjectMeta},
};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;
use tranche_api::{RolloutRecord, marks, names};
use tranche_plan::rollout::RecordUpdate;

use crate::{
    hub::{
        call::{Call, JSON_PATCH},
        client::Hub,
        error::{HubError, HubErrorKind},
    },
    runtime::key::Key,
};

/// For each rollout. At a few KiB each, thirty rollouts' records stay far inside etcd's quota.
const MAX_RECORDS: u64 = 500;
/// After a failure, so that a hub without the CRD costs a rollout next to nothing.
const RETRY: Duration = Duration::from_secs(30);
/// The most that records may hold up one pass of a rollout.
const PATIENCE: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const PAGE_SIZE: u32 = 500;

/// One rollout's newest record, and what the hub has yet to take.
#[derive(Default)]
pub struct RecordLog {
    is_loaded: bool,
    pub newest: Option<RolloutRecord>,
    /// The name of the newest that the hub is known to have.
    stored: Option<String>,
    unwritten: VecDeque<RolloutRecord>,
    /// Present while the last try has failed.
    pub retry_at: Option<Instant>,
}

impl RecordLog {
    /// Whether the newest record is known. An error is returned only when it is the first in a row.
    pub async fn load(&mut self, hub: &Hub, rollout: &Key) -> Result<bool, HubError> {
        if !self.is_loaded && self.is_due() {
            let outcome = within_patience(newest(hub, rollout)).await.map(|found| {
                (self.stored, self.is_loaded) = (found.as_ref().map(ResourceExt::name_any), true);
                self.newest = found;
            });
            self.note(outcome)?;
        }
        Ok(self.is_loaded)
    }

    pub fn add(&mut self, updates: Vec<RecordUpdate>) {
        for RecordUpdate { record, is_news } in updates {
            if is_news {
                self.unwritten.retain(|older| older.metadata.name != record.metadata.name);
                self.unwritten.push_back(record.clone());
                self.unwritten.drain(..self.unwritten.len().saturating_sub(MAX_RECORDS as usize));
            }
            self.newest = Some(record);
        }
    }

    /// Writes what is news, in order. An error is returned only when it is the first in a row.
    pub async fn flush(&mut self, hub: &Hub) -> Result<(), HubError> {
        while let Some(record) = self.unwritten.front().filter(|_| self.is_due()) {
            let outcome = within_patience(write(hub, record, self.stored == record.metadata.name)).await;
            if outcome.is_ok() {
                self.stored = self.unwritten.pop_front().and_then(|record| record.metadata.name);
            }
            self.note(outcome)?;
        }
        Ok(())
    }

    fn is_due(&self) -> bool {
        self.retry_at.is_none_or(|time| time <= Instant::now())
    }

    fn note(&mut self, outcome: Result<(), HubError>) -> Result<(), HubError> {
        let was_failing =
            std::mem::replace(&mut self.retry_at, outcome.is_err().then(|| Instant::now() + RETRY)).is_some();
        if was_failing { Ok(()) } else { outcome }
    }
}

async fn within_patience<T>(call: impl Future<Output = Result<T, HubError>>) -> Result<T, HubError> {
    let late = |_| Err(HubError::local("keep the record", &"the hub does not answer"));
    tokio::time::timeout(PATIENCE, call).await.unwrap_or_else(late)
}

async fn newest(hub: &Hub, rollout: &Key) -> Result<Option<RolloutRecord>, HubError> {
    let own = ListParams::default().labels(&format!("{}={}", marks::ROLLOUT, rollout.name));
    let listed: ObjectList<PartialObjectMeta<RolloutRecord>> =
        hub.call(Call::new::<RolloutRecord>("list", rollout, |at| at.list_metadata(&own))).await?;
    match listed.iter().map(ResourceExt::name_any).max_by_key(|name| names::record_number(name)) {
        Some(name) => hub.fetch(&rollout.sibling(name)).await,
        None => Ok(None),
    }
}

async fn write(hub: &Hub, record: &RolloutRecord, is_there: bool) -> Result<(), HubError> {
    let key = Key::new(record);
    let update = || {
        let patch = json!([{"op": "add", "path": "/status", "value": record.status}]);
        hub.call::<IgnoredAny>(Call::patch::<RolloutRecord>("update", &key, false, JSON_PATCH, patch))
    };
    if is_there {
        match update().await {
            // Someone has deleted it, or it has expired while its run was halted.
            Err(error) if error.kind == HubErrorKind::NotFound => {}
            outcome => return outcome.map(drop),
        }
    }
    let mut fresh = record.clone();
    (fresh.metadata.resource_version, fresh.metadata.uid, fresh.metadata.managed_fields) = (None, None, None);
    match hub.create(&fresh).await {
        // An earlier try was made, though its answer was lost.
        Err(error) if error.kind == HubErrorKind::Conflict => update().await.map(drop)?,
        outcome => outcome.map(drop)?,
    }
    match names::record_number(&key.name).filter(|number| *number > MAX_RECORDS) {
        Some(number) => {
            hub.delete::<RolloutRecord>(&key.sibling(names::record(&record.spec.rollout, number - MAX_RECORDS))).await
        }
        None => Ok(()),
    }
}

/// Deletes the records that ended longer ago than they are kept, for as long as it is polled.
pub async fn expire(hub: &Hub, keep: Duration) {
    loop {
        if let Err(error) = sweep(hub, keep).await {
            tracing::warn!("cannot delete the records that have expired: {error}");
        }
        tokio::time::sleep(SWEEP_INTERVAL.min(keep)).await;
    }
}

async fn sweep(hub: &Hub, keep: Duration) -> Result<(), HubError> {
    let api: Api<RolloutRecord> = match &hub.namespace {
        Some(namespace) => Api::namespaced(hub.client.clone(), namespace),
        None => Api::all(hub.client.clone()),
    };
    let (oldest, mut page) =
        (Timestamp::now().checked_sub(keep).unwrap_or(Timestamp::MIN), ListParams::default().limit(PAGE_SIZE));
    loop {
        let request = kube::core::Request::new(api.resource_url()).list(&page);
        let listed: ObjectList<RolloutRecord> =
            hub.call(Call { what: "list the RolloutRecords".into(), request }).await?;
        for record in &listed {
            let key = Key::new(record);
            let has_rollout = hub.rollouts.peek(&key.sibling(&record.spec.rollout)).is_some();
            let ended = record.status.as_ref().and_then(|status| status.completed_at.as_ref());
            // One whose rollout was deleted by force never ends.
            if ended.or((!has_rollout).then_some(&record.spec.started_at)).is_some_and(|time| time.0 < oldest) {
                hub.delete::<RolloutRecord>(&key).await?;
            }
        }
        match listed.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(()),
        }
    }
}
