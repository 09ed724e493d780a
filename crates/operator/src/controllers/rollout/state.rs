//! What the controller of one rollout uses, and what it remembers between passes. All of that is worked out again after a restart.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use tranche_api::{Phase, RolloutStatus, ServiceAccountRef, names};
use tranche_plan::rollout::Settling;

use crate::{
    checks::{deps::CheckDeps, gates::tasks::Gates, precache::tasks::PreCaching, preflight::Preflight},
    controllers::{ledgers::Ledgers, reports::Reports},
    hub::client::Hub,
    metrics::Metrics,
    notify::events::EventRecorder,
    rendering::helm_runs::{HelmPool, HelmRuns},
    runtime::{key::Key, wake::Waker},
    sources::resolver::InputResolver,
    storage::{
        records::RecordLog,
        revisions::{Revision, RevisionStore},
        variables::SecretVariableStore,
    },
};

/// A status is large, and a report costly, so mere progress goes into either at most this often.
pub const STATUS_INTERVAL: Duration = Duration::from_millis(500);

pub struct RolloutDeps {
    pub hub: Arc<Hub>,
    pub revisions: Arc<RevisionStore>,
    pub inputs: Arc<InputResolver>,
    pub helm: Arc<HelmPool>,
    pub checks: Arc<CheckDeps>,
    pub ledgers: Arc<Ledgers>,
    pub reports: Arc<Reports>,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}

pub struct RolloutController {
    pub deps: Arc<RolloutDeps>,
    pub hub: Arc<Hub>,
    pub key: Key,
    pub waker: Waker,
    pub newest: Option<Arc<Revision>>,
    pub stable: Option<Arc<Revision>>,
    pub forced: Option<Arc<Revision>>,
    pub began: Timestamp,
    pub gates: Gates,
    pub variables: SecretVariableStore,
    pub helm: HelmRuns,
    pub pruned: Pruned,
    pub records: RecordLog,
    pub preflight: Preflight,
    pub pre_caching: PreCaching,
    pub settling: Settling,
    /// The last plan's status, which may not be written yet.
    pub status: RolloutStatus,
    pub status_due: Instant,
    pub report_due: Instant,
    /// The clusters whose pin we may or may not have written. Nothing is decided until the hub has said which.
    pub doubts: BTreeSet<String>,
    pub last_failure: Option<String>,
    /// How many clusters there were when the backups of those that have gone were last deleted.
    pub fleet_size: usize,
    /// The `serviceAccount` that the targets have been told of.
    pub account: Option<ServiceAccountRef>,
}

/// How things stood when its chart renders were last looked through for unused ones.
#[derive(Default)]
pub struct Pruned {
    /// The revision, the phase and the number of targets.
    pub run: (Option<u64>, Option<Phase>, usize),
    /// The Secrets that held them. If someone deletes one, they are written anew.
    pub secrets: Vec<String>,
}

/// The part of a status whose change is told at once.
pub fn headline(status: &RolloutStatus) -> impl PartialEq + use<> {
    let reason = status.ready().map(|ready| ready.reason.clone());
    let conditions: Vec<_> = status.conditions.iter().map(|condition| (condition.type_, condition.status)).collect();
    let holds = (
        status.held_by.clone(),
        status.queued.clone(),
        status.newest_notification().map(|it| it.id.clone()),
        status.frozen.as_ref().map(|it| (it.names.clone(), it.skipped.clone())),
    );
    (status.observed_generation, status.revision, status.phase, reason, conditions, status.inputs.clone(), holds)
}

impl RolloutController {
    pub fn new(deps: Arc<RolloutDeps>, key: Key) -> Self {
        let status = deps.hub.rollouts.peek(&key).and_then(|rollout| rollout.status.clone()).unwrap_or_default();
        Self {
            hub: deps.hub.clone(),
            helm: HelmRuns::new(deps.helm.clone()),
            pruned: Pruned::default(),
            records: RecordLog::default(),
            deps,
            key,
            waker: Waker::default(),
            newest: None,
            stable: None,
            forced: None,
            began: Timestamp::now(),
            gates: Gates::default(),
            variables: SecretVariableStore::default(),
            preflight: Preflight::new(0),
            pre_caching: PreCaching::default(),
            settling: Settling::default(),
            status,
            status_due: Instant::now(),
            report_due: Instant::now(),
            doubts: BTreeSet::new(),
            last_failure: None,
            fleet_size: 0,
            account: None,
        }
    }

    pub fn target_key(&self, cluster: &str) -> Key {
        self.key.sibling(names::target(&self.key.name, cluster))
    }

    /// The stored revisions that are at hand.
    pub fn revisions(&self) -> impl Iterator<Item = &Arc<Revision>> {
        [&self.newest, &self.stable, &self.forced].into_iter().flatten()
    }
}

impl Drop for RolloutController {
    fn drop(&mut self) {
        self.deps.metrics.forget(&self.key);
        self.deps.reports.forget(&self.key);
        self.deps.inputs.forget(&self.key);
        self.deps.ledgers.forget(&self.key);
    }
}
