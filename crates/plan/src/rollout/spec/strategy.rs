//! A rollout's strategy with its defaults filled in, its shares turned into counts, and what an emergency approval bypasses
//! taken out. A field that is wrong gives an error, and the most careful value stands in for it.

use jiff::SignedDuration;
use tranche_api::{Amount, Bypass, Duration, GateTime, Mode, StageApproval};

use super::{dependencies, gates, selection::Selection, windows::Windows};
use crate::rollout::model::{
    approvals,
    blocker::TurnKind,
    facts::RolloutFacts,
    spec_error::{SpecError, SpecFault, StrategyField},
};

/// A cluster's time when neither `batchTimeout` nor `timeout` says: Kubernetes' own progress deadline.
const DEFAULT_BATCH_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
/// How long `Orphan`, and the removal of pre-caching's pods, wait for a member. They change no workload, so an offline site
/// must not hold the deletion up.
pub const RELEASE_TIMEOUT: SignedDuration = SignedDuration::from_secs(20);

pub struct ResolvedStrategy {
    /// The pace of each stage in order, as far as the strategy names them.
    pub stages: Vec<Pace>,
    /// The pace of the canaries, and of the clusters that no stage selects.
    pub rest: Pace,
    pub sliding: bool,
    pub max_failures: usize,
    pub max_unreachable: usize,
    pub max_removals: usize,
    pub batch_timeout: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub settle: SignedDuration,
    pub windows: Windows,
    /// Whether there are gates for a soak, and for before a turn.
    pub has_soak_gates: bool,
    pub has_turn_gates: bool,
    /// Whether the run must begin with a canary.
    pub wants_canary: bool,
    /// A field that is wrong. Its most careful value stands in for it.
    pub error: Option<SpecError>,
}

pub struct Pace {
    pub name: Option<String>,
    pub max_concurrency: usize,
    pub soak: SignedDuration,
    pub needs_approval: bool,
}

impl ResolvedStrategy {
    pub fn new(facts: &RolloutFacts, selection: &Selection) -> Self {
        let (strategy, selected, mut read) = (facts.strategy(), selection.clusters.len(), FieldReader::default());
        let soaks = !approvals::bypasses(facts, Bypass::Soak);
        let rest = Pace {
            name: None,
            max_concurrency: read
                .amount(StrategyField::Top("maxConcurrency"), &strategy.max_concurrency, selected)
                .max(1),
            soak: read.duration(StrategyField::Top("soak"), Some(&strategy.soak)).filter(|_| soaks).unwrap_or_default(),
            needs_approval: false,
        };
        let stages = strategy.stages.iter().enumerate().map(|(index, stage)| {
            let size = selection.clusters.iter().filter(|selected| selected.stage == index).count();
            let most = stage
                .max_concurrency
                .as_ref()
                .map(|most| read.amount(StrategyField::OfStage("maxConcurrency"), most, size));
            Pace {
                name: Some(stage.name.clone()),
                max_concurrency: most.unwrap_or(rest.max_concurrency).max(1),
                soak: read
                    .duration(StrategyField::OfStage("soak"), stage.soak.as_ref())
                    .filter(|_| soaks)
                    .unwrap_or(rest.soak),
                needs_approval: stage.approval == StageApproval::Required,
            }
        });
        let stages = stages.collect();
        for gate in &facts.rollout.spec.gates {
            read.0 = read.0.take().or_else(|| gates::fault(facts, selection, gate));
            read.duration(StrategyField::OfGate("interval"), Some(&gate.interval));
            read.duration(StrategyField::OfGate("timeout"), Some(&gate.timeout));
        }
        let has_gates = |when| facts.rollout.spec.gates.iter().any(|gate| gate.when == when);
        let least_removals = usize::from(strategy.max_removals.of(100) != Some(0));
        let mut resolved = Self {
            has_soak_gates: has_gates(GateTime::Soak),
            has_turn_gates: has_gates(GateTime::BeforeTurn),
            stages,
            rest,
            sliding: strategy.mode == Mode::Sliding,
            max_failures: read.amount(StrategyField::Top("maxFailures"), &strategy.max_failures, selected),
            max_unreachable: read.amount(StrategyField::Top("maxUnreachable"), &strategy.max_unreachable, selected),
            max_removals: read
                .amount(StrategyField::Top("maxRemovals"), &strategy.max_removals, selected)
                .max(least_removals),
            batch_timeout: read.duration(StrategyField::Top("batchTimeout"), strategy.batch_timeout.as_ref()),
            timeout: read.duration(StrategyField::Top("timeout"), strategy.timeout.as_ref()),
            settle: read.duration(StrategyField::Top("settle"), Some(&strategy.settle)).unwrap_or_default(),
            windows: Windows::default(),
            wants_canary: !strategy.canaries.is_empty() || strategy.canary_selector.is_some(),
            error: None,
        };
        let fixed_length = resolved.batch_timeout.or(resolved.timeout.is_none().then_some(DEFAULT_BATCH_TIMEOUT));
        match Windows::new(facts, selection, fixed_length) {
            Ok(windows) if !approvals::bypasses(facts, Bypass::Window) => resolved.windows = windows,
            Ok(_) => {}
            Err(fault) => read.fault(fault),
        }
        resolved.error = read.0.map(SpecError::from).or_else(|| dependencies::cycle(facts));
        resolved
    }

    /// The same, for the last turns of a deleted rollout, which are of this kind.
    pub fn for_deletion(mut self, turn: TurnKind) -> Self {
        (self.wants_canary, self.timeout, self.windows, self.max_unreachable) = (false, None, Windows::default(), 0);
        if turn == TurnKind::Release {
            (self.rest.max_concurrency, self.batch_timeout) = (usize::MAX, Some(RELEASE_TIMEOUT));
        }
        self
    }

    /// The pace of a stage, by its index.
    pub fn pace(&self, stage: usize) -> &Pace {
        self.stages.get(stage).unwrap_or(&self.rest)
    }

    /// How long each cluster of the next batch has.
    pub fn turn_length(&self, spent: SignedDuration, batches_left: u32) -> SignedDuration {
        let batches = i32::try_from(batches_left.max(1)).unwrap_or(i32::MAX);
        let share = self.timeout.map(|timeout| timeout.saturating_sub(spent) / batches);
        // A share that no window could hold would wait for ever.
        let share = share.map(|share| self.windows.longest().map_or(share, |longest| share.min(longest / 2)));
        self.batch_timeout.or(share).unwrap_or(DEFAULT_BATCH_TIMEOUT)
    }

    /// How long a cluster has for a turn to which `timeout` does not apply.
    pub fn lone_turn_length(&self) -> SignedDuration {
        self.batch_timeout.unwrap_or(DEFAULT_BATCH_TIMEOUT)
    }
}

/// Reads fields, and remembers the first fault that got past the schema.
#[derive(Default)]
struct FieldReader(Option<SpecFault>);

impl FieldReader {
    fn fault(&mut self, fault: SpecFault) {
        self.0.get_or_insert(fault);
    }

    fn amount(&mut self, field: StrategyField, amount: &Amount, of: usize) -> usize {
        amount.of(of).unwrap_or_else(|| {
            self.fault(SpecFault::BadAmount(field, amount.clone()));
            0
        })
    }

    fn duration(&mut self, field: StrategyField, duration: Option<&Duration>) -> Option<SignedDuration> {
        let duration = duration?;
        duration.get().or_else(|| {
            self.fault(SpecFault::BadDuration(field, duration.clone()));
            None
        })
    }
}
