//! Gives an object's controller time to report on it, before its silence is taken for agreement.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use tranche_api::ObjectId;
use tranche_plan::target::ObjectState;

use crate::{member::observed::Observed, runtime::wake};

/// How long a controller has to say something of a new or changed object before its silence counts as agreement.
const GRACE: Duration = Duration::from_secs(5);

/// When each object was applied in one turn. What an earlier operator applied counts from this one's start.
pub struct Grace {
    began: Instant,
    /// By [`ObjectId::short_hash`].
    applied: HashMap<u64, Instant>,
    /// The objects whose failure may be that of the version which the turn has replaced.
    failed_before: HashSet<ObjectId>,
}

impl Grace {
    pub fn new() -> Self {
        Self { began: Instant::now(), applied: HashMap::new(), failed_before: HashSet::new() }
    }

    pub fn applied(&mut self, id: &ObjectId) {
        self.applied.insert(id.short_hash(), Instant::now());
    }

    /// Keeps an object from failing in this turn. It can still time out.
    pub fn excuse(&mut self, id: &ObjectId) {
        self.failed_before.insert(id.clone());
    }

    /// Keeps the silent objects of this revision unsettled while their controllers may yet speak. Returns until when.
    pub fn hold(&self, observed: &mut Observed, revision: u64) -> Option<Instant> {
        let mut next = None;
        for (id, object_state) in &mut observed.object_states {
            let ObjectState::Present(live) = object_state else { continue };
            let until = *self.applied.get(&id.short_hash()).unwrap_or(&self.began) + GRACE;
            if live.verdict.failed && self.failed_before.contains(id) {
                Arc::make_mut(live).verdict.failed = false;
            }
            let is_unanswered = live.verdict.silent && live.verdict.settled && live.revision == Some(revision);
            if is_unanswered && Instant::now() < until {
                let verdict = &mut Arc::make_mut(live).verdict;
                (verdict.settled, verdict.failed) = (false, false);
                verdict.message = "its controller has not reported on it yet".into();
                next = wake::earliest([next, Some(until)]);
            }
        }
        next
    }
}
