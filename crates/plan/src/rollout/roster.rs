//! Where each cluster stands in the current run. It is worked out afresh from the targets each time.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tranche_api::{Action, FleetCluster, Holding, Pin, Readiness, Reason, RolloutTarget, State, TargetStatus, Trouble};

use super::{
    Facts, Plan,
    selection::{Selection, sort_by_name},
};

pub struct Roster<'a> {
    /// The revision of the run; 0 before the first.
    pub revision: u64,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub cluster: &'a FleetCluster,
    pub target: Option<&'a RolloutTarget>,
    /// What its turn does.
    pub action: Action,
    /// What the revision gives it.
    pub holding: Arc<Holding>,
    pub place: Place,
    /// Why preflight keeps it out.
    pub refusal: Option<Trouble>,
    /// The batch that it is in, or is expected to be in.
    pub batch: Option<u32>,
    pub canary: bool,
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// It needs a turn.
    Waiting,
    /// It needs a turn that would remove objects, and may not have it yet.
    Deferred,
    /// It needs a turn, and preflight says that it would fail.
    Refused,
    /// This plan gives it its turn.
    Starting,
    /// It has, or has had, its turn.
    Started,
    /// It already holds what the revision gives it.
    Unaffected,
    /// It is suspended.
    Skipped,
}

/// Why a cluster is not compliant, or not ready.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause<'a> {
    pub reason: Option<Reason>,
    pub policy: Option<&'a str>,
    pub override_: Option<&'a str>,
    pub message: Option<&'a str>,
}

impl<'a> Roster<'a> {
    /// The selected clusters, each to be given the current revision; then those that are to be emptied.
    pub fn for_run(facts: &Facts<'a>, selection: &Selection<'a>) -> Self {
        let (revision, current) = (facts.last_number(), facts.current());
        let mut targets: HashMap<_, _> =
            facts.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
        let rows = selection.clusters.iter().map(|selected| {
            let holding = current.map(|current| (current.render)(facts.site(selected.cluster))).unwrap_or_default();
            let target = targets.remove(selected.cluster.name());
            let mut row = Row::new(selected.cluster, target, Action::Apply, holding, revision);
            if row.place != Place::Started {
                row.canary = selected.canary;
            }
            if row.place == Place::Waiting && current.is_some() && row.needs_nothing() {
                row.place = Place::Unaffected;
            }
            row
        });
        let mut rows: Vec<_> = rows.collect();
        // A selection that is wrong deselects nobody.
        if !targets.is_empty() && selection.problem.is_none() {
            let selected = rows.len();
            let deselected =
                facts.clusters.iter().filter_map(|cluster| Some((&**cluster, *targets.get(cluster.name())?)));
            let holding =
                deselected.filter(|(_, it)| it.spec.pin.action != Action::Remove || it.state() != State::Compliant);
            rows.extend(
                holding.map(|(cluster, it)| Row::new(cluster, Some(it), Action::Remove, Arc::default(), revision)),
            );
            sort_by_name(&mut rows[selected..], |row| row.cluster.name());
        }
        Self { revision, rows }
    }

    /// The pin that gives a row its holding in this turn, which begins and times out at these times.
    pub fn pin(&self, facts: &Facts, row: &Row, turn: u64, (started_at, deadline): (Timestamp, Timestamp)) -> Pin {
        let site = Some(facts.site(row.cluster)).filter(|_| row.action == Action::Apply);
        Pin {
            turn,
            action: row.action,
            revision: self.revision,
            digest: row.holding.digest.clone(),
            labels: site.map(|site| site.labels.clone()).unwrap_or_default(),
            variables: site.map(|site| site.variables.clone()).unwrap_or_default(),
            secret_variables: site.and_then(|site| site.secret_variables).map(str::to_owned),
            policies: row.holding.policies.iter().map(|policy| policy.name.clone()).collect(),
            batch: row.batch.unwrap_or(0),
            batch_size: 0,
            canary: row.canary,
            started_at: MicroTime(started_at),
            deadline: MicroTime(deadline),
            hold: false,
        }
    }

    pub fn with(&self, place: Place) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(move |row| row.place == place)
    }

    /// Whether a cluster is under way, or still to come.
    pub fn has_work(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.state(), State::NotApplied | State::InProgress))
    }

    /// Whether starting a cluster would rest on a status that the operator has not checked since it started. A canary
    /// may have fallen over while it was down, and a restored hub has no statuses at all.
    pub fn awaits_first_look(&self, facts: &Facts) -> bool {
        let trusted = |row: &Row| match row.target.and_then(RolloutTarget::answer) {
            None => row.target.is_some(),
            Some(status) => row.place == Place::Started && status.unreachable_since.is_none(),
        };
        self.rows.iter().any(|row| facts.unverified.contains(row.cluster.name()) && trusted(row))
    }

    /// Keeps a change from clusters that were given it but have had no write yet, once it is known to be bad or is no
    /// longer wanted there; and lets it through again when that has passed.
    pub fn hold_back(&self, facts: &Facts, stopped: bool, plan: &mut Plan) {
        let names = |place| self.with(place).map(|row| row.cluster.name()).collect::<HashSet<_>>();
        let (started, starting) = (names(Place::Started), names(Place::Starting));
        for target in facts.targets {
            let (name, pin, state) = (&*target.spec.cluster, &target.spec.pin, target.state());
            let unfinished = state == State::InProgress || state.is_failure();
            let hold = stopped || !started.contains(name);
            let unchecked = facts.unverified.contains(name) && target.answer().is_none() && !stopped;
            if unfinished && !target.touched() && !starting.contains(name) && !unchecked && pin.hold != hold {
                plan.pins.push((name.to_owned(), Pin { hold, ..pin.clone() }));
            }
        }
    }
}

impl<'a> Row<'a> {
    pub fn new(
        cluster: &'a FleetCluster,
        target: Option<&'a RolloutTarget>,
        action: Action,
        holding: Arc<Holding>,
        revision: u64,
    ) -> Self {
        let turn = target
            .filter(|target| !matches!(target.state(), State::NotApplied | State::Skipped))
            .map(|target| &target.spec.pin)
            .filter(|pin| is_in_run(pin, revision) && pin.action == action && !cluster.spec.suspend);
        let place = match turn {
            Some(_) => Place::Started,
            None if cluster.spec.suspend => Place::Skipped,
            None => Place::Waiting,
        };
        let (batch, started_at) = (turn.map(|pin| pin.batch), turn.map(|pin| pin.started_at.0));
        Self {
            cluster,
            target,
            action,
            holding,
            place,
            refusal: None,
            batch,
            canary: turn.is_some_and(|pin| pin.canary),
            started_at,
        }
    }

    fn needs_nothing(&self) -> bool {
        match self.target {
            None => self.holding.policies.is_empty(),
            Some(target) => {
                let pin = &target.spec.pin;
                pin.action == Action::Apply && pin.digest == self.holding.digest && target.state() == State::Compliant
            }
        }
    }

    pub fn state(&self) -> State {
        match self.place {
            Place::Waiting | Place::Deferred => State::NotApplied,
            Place::Refused => State::Failed,
            Place::Starting => State::InProgress,
            Place::Started => self.target.map_or(State::InProgress, RolloutTarget::state),
            Place::Unaffected => State::Compliant,
            Place::Skipped => State::Skipped,
        }
    }

    /// The target's latest status, of whichever turn.
    pub fn status(&self) -> Option<&'a TargetStatus> {
        self.target?.status.as_ref()
    }

    /// The target's status, unless it is about a turn that has been followed by another.
    pub fn answer(&self) -> Option<&'a TargetStatus> {
        self.target.filter(|_| self.place != Place::Starting)?.answer()
    }

    pub fn cause(&self) -> Cause<'_> {
        match (&self.refusal, self.answer()) {
            _ if self.place == Place::Skipped => Cause {
                reason: Some(Reason::Suspended),
                message: Some("the FleetCluster is suspended"),
                ..Cause::default()
            },
            (Some(Trouble { reason, policy, override_, message, .. }), _) => Cause {
                reason: Some(*reason),
                policy: policy.as_deref(),
                override_: override_.as_deref(),
                message: Some(message),
            },
            (None, Some(TargetStatus { reason, policy, override_, message, .. }))
                if *reason != Some(Reason::Suspended) =>
            {
                Cause {
                    reason: *reason,
                    policy: policy.as_deref(),
                    override_: override_.as_deref(),
                    message: message.as_deref(),
                }
            }
            _ => Cause::default(),
        }
    }

    pub fn readiness(&self) -> Readiness {
        match self.target {
            None if self.place == Place::Unaffected => Readiness::Ready,
            _ => self.status().and_then(|status| status.readiness).unwrap_or_default(),
        }
    }

    /// Whether its last turn left it worse than it found it.
    pub fn is_broken(&self) -> bool {
        self.target.is_some_and(|target| {
            self.action == Action::Apply
                && target.touched()
                && (target.state().is_failure() || self.readiness() == Readiness::NotReady)
        })
    }
}

/// Whether a pin was given in a batch of this revision's run.
pub fn is_in_run(pin: &Pin, revision: u64) -> bool {
    pin.revision == revision && pin.batch > 0
}
