//! A strategy, with its amounts and durations worked out.

use jiff::SignedDuration;
use tranche_api::{Amount, Bypass, Duration, Mode, StageApproval};

use super::{
    RolloutFacts, SpecError, approvals, dependencies, selection::Selection, table::ClusterRow, windows::Windows,
};

/// A cluster's time when neither `batchTimeout` nor `timeout` says: Kubernetes' own progress deadline.
const DEFAULT_BATCH_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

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
    /// How often each gate is asked.
    pub gates: Vec<SignedDuration>,
    /// Whether the run must begin with a canary.
    pub wants_canary: bool,
    /// A field that is wrong. Its most careful value stands in for it.
    pub problem: Option<SpecError>,
}

pub struct Pace {
    pub name: Option<String>,
    pub max_concurrency: usize,
    pub soak: SignedDuration,
    pub needs_approval: bool,
}

/// Reads fields, and remembers the first that got past the schema.
#[derive(Default)]
struct Reader(Option<SpecError>);

impl Reader {
    fn fault(&mut self, message: String) {
        self.0.get_or_insert_with(|| SpecError::invalid(&message));
    }

    fn amount(&mut self, field: &str, amount: &Amount, of: usize) -> usize {
        amount.of(of).unwrap_or_else(|| {
            self.fault(format!("{field}: {amount} is neither a count nor a share such as \"25%\""));
            0
        })
    }

    fn duration(&mut self, field: &str, duration: Option<&Duration>) -> Option<SignedDuration> {
        let duration = duration?;
        duration.get().or_else(|| {
            self.fault(format!("{field}: {duration} is not a duration such as 90s or 1h30m"));
            None
        })
    }
}

impl ResolvedStrategy {
    pub fn new(facts: &RolloutFacts, selection: &Selection) -> Self {
        let (strategy, selected, mut read) = (facts.strategy(), selection.clusters.len(), Reader::default());
        let soaks = !approvals::bypasses(facts, Bypass::Soak);
        let rest = Pace {
            name: None,
            max_concurrency: read.amount("strategy.maxConcurrency", &strategy.max_concurrency, selected).max(1),
            soak: read.duration("strategy.soak", Some(&strategy.soak)).filter(|_| soaks).unwrap_or_default(),
            needs_approval: false,
        };
        let stages = strategy.stages.iter().enumerate().map(|(index, stage)| {
            let size = selection.clusters.iter().filter(|selected| selected.stage == index).count();
            let most = stage.max_concurrency.as_ref().map(|most| read.amount("a stage's maxConcurrency", most, size));
            Pace {
                name: Some(stage.name.clone()),
                max_concurrency: most.unwrap_or(rest.max_concurrency).max(1),
                soak: read.duration("a stage's soak", stage.soak.as_ref()).filter(|_| soaks).unwrap_or(rest.soak),
                needs_approval: stage.approval == StageApproval::Required,
            }
        });
        let stages = stages.collect();
        let gates = facts.rollout.spec.gates.iter().map(|gate| {
            if let Some(known) = facts.prometheus.filter(|known| !known.contains(&gate.prometheus)) {
                let known = if known.is_empty() { "none".into() } else { tranche_api::some_names(known) };
                let (gate, name) = (&gate.name, &gate.prometheus);
                read.fault(format!(
                    "gate {gate}: the operator knows no Prometheus named {name} (it has: {known}). Start it with \
                     --prometheus {name}=URL"
                ));
            }
            // Zero would ask without a pause.
            read.duration("a gate's interval", Some(&gate.interval))
                .unwrap_or_default()
                .max(SignedDuration::from_millis(100))
        });
        let least_removals = usize::from(strategy.max_removals.of(100) != Some(0));
        let mut rules = Self {
            gates: gates.collect(),
            stages,
            rest,
            sliding: strategy.mode == Mode::Sliding,
            max_failures: read.amount("strategy.maxFailures", &strategy.max_failures, selected),
            max_unreachable: read.amount("strategy.maxUnreachable", &strategy.max_unreachable, selected),
            max_removals: read.amount("strategy.maxRemovals", &strategy.max_removals, selected).max(least_removals),
            batch_timeout: read.duration("strategy.batchTimeout", strategy.batch_timeout.as_ref()),
            timeout: read.duration("strategy.timeout", strategy.timeout.as_ref()),
            settle: read.duration("strategy.settle", Some(&strategy.settle)).unwrap_or_default(),
            windows: Windows::default(),
            wants_canary: !strategy.canaries.is_empty() || strategy.canary_selector.is_some(),
            problem: None,
        };
        let fixed_length = rules.batch_timeout.or(rules.timeout.is_none().then_some(DEFAULT_BATCH_TIMEOUT));
        match Windows::new(facts, selection, fixed_length) {
            Ok(windows) if !approvals::bypasses(facts, Bypass::Window) => rules.windows = windows,
            Ok(_) => {}
            Err(fault) => read.fault(fault),
        }
        rules.problem = read.0.or_else(|| dependencies::cycle(facts));
        rules
    }

    /// The pace of a stage, by its index.
    pub fn pace(&self, stage: usize) -> &Pace {
        self.stages.get(stage).unwrap_or(&self.rest)
    }

    /// A cluster that stands in for a canary soaks as a canary would, or as its stage does if that is longer.
    pub fn soak_of(&self, row: &ClusterRow) -> SignedDuration {
        let own = self.pace(row.stage).soak;
        if row.canary { own.max(self.rest.soak) } else { own }
    }

    /// Whether a cluster has anything to pass once it is compliant.
    pub fn must_soak(&self, row: &ClusterRow) -> bool {
        row.action == tranche_api::Action::Apply && (!self.gates.is_empty() || self.soak_of(row).is_positive())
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
