//! What the controller remembers within one turn of its cluster. A new turn begins with nothing.

use std::collections::HashMap;

use tokio::time::Instant;
use tranche_api::{Failure, ObjectId};
use tranche_delivery::Backoff;
use tranche_plan::target::Refusals;

use super::{grace::Grace, pacing::Pacing};

/// What is remembered within one turn.
pub struct Turn {
    pub number: u64,
    pub refusals: Refusals,
    pub stuck_pods: StuckPods,
    pub pacing: Pacing,
    pub grace: Grace,
    pub retries: Backoff,
    /// Why its backup last failed, and when that may be tried again.
    pub unsaved: Option<(Failure, Instant)>,
    /// The same for its undo.
    pub undo_not_left: Option<(Failure, Instant)>,
    /// When the agent may next be asked to drop its undo.
    pub withdrawals: (Backoff, Instant),
}

impl Turn {
    pub fn new(number: u64) -> Self {
        Self {
            number,
            refusals: Refusals::default(),
            stuck_pods: StuckPods::new(),
            pacing: Pacing::new(),
            retries: Backoff::from_millis(50),
            grace: Grace::new(),
            unsaved: None,
            undo_not_left: None,
            withdrawals: (Backoff::from_millis(250), Instant::now()),
        }
    }
}

/// What one turn has found of such pods. A set's status changes with its pods, so each version of it is looked into once.
pub struct StuckPods {
    pub looked_into: HashMap<ObjectId, String>,
    /// Why a set's pods could not be listed or deleted.
    pub failures: HashMap<ObjectId, String>,
    pub again: (Backoff, Instant),
}

impl StuckPods {
    pub fn new() -> Self {
        Self {
            looked_into: HashMap::new(),
            failures: HashMap::new(),
            again: (Backoff::from_millis(250), Instant::now()),
        }
    }

    /// What the pods of workloads say, with those failures.
    pub fn beside(&self, mut causes: HashMap<ObjectId, String>) -> HashMap<ObjectId, String> {
        for (id, cause) in &self.failures {
            let said = causes.remove(id).map(|cause| format!("{cause}; ")).unwrap_or_default();
            causes.insert(id.clone(), format!("{said}a pod of its old template cannot be replaced: {cause}"));
        }
        causes
    }
}
