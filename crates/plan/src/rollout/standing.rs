//! Where a rollout stands. Its phase, reason, conditions and sentence all come from this one value, so they cannot
//! disagree.

use jiff::Timestamp;
use tranche_api::{
    BatchStatus, Condition, ConditionStatus, FailureGroup, Phase, REMOVAL_STAGE, State, Summary, count, some_names,
};

use super::{
    Facts, Problem, Trials,
    batches::busy,
    health::{Health, Stop, is_unhealthy},
    removals::Wait,
    revisions::Change,
    roster::{Place, Roster},
    rules::Rules,
    selection::sort_by_name,
};

pub enum Standing {
    Settling {
        until: Timestamp,
        problem: Option<Problem>,
    },
    Invalid(Problem),
    Preflight,
    Progressing,
    Suspended,
    /// All that is left is to remove objects from these clusters.
    Approval(Vec<String>),
    Stopped(Stop),
    TimedOut,
    Succeeded,
    /// The rollout is being deleted, and this is what is left to do.
    Deleting(String),
}

/// The parts of the status that the sentence refers to.
pub struct Progress<'a> {
    pub batch: Option<&'a BatchStatus>,
    pub summary: &'a Summary,
    pub failures: &'a [FailureGroup],
}

impl Standing {
    pub fn of(
        facts: &Facts,
        change: Change,
        roster: &Roster,
        health: &Health,
        rules: &Rules,
        (removals, trials): (Option<&Wait>, &Trials),
    ) -> Self {
        let under_way = roster.rows.iter().any(|row| row.state() == State::InProgress);
        let removals = removals.filter(|_| !under_way && roster.with(Place::Waiting).next().is_none());
        let out_of_time = rules.timeout.is_some_and(|timeout| facts.time_spent() >= timeout);
        match (change, &health.stop) {
            (Change::Settling { until, problem }, _) => Self::Settling { until, problem },
            (Change::Invalid(problem), _) => Self::Invalid(problem),
            (_, None) if !roster.has_work() => Self::Succeeded,
            _ if out_of_time => Self::TimedOut,
            (_, Some(stop)) => Self::Stopped(stop.clone()),
            _ if facts.rollout.spec.suspend => Self::Suspended,
            _ if !under_way && !trials.due.is_empty() => Self::Preflight,
            _ => match removals {
                Some(Wait::Approval(clusters)) => Self::Approval(clusters.clone()),
                Some(Wait::Settling(until)) => Self::Settling { until: *until, problem: None },
                Some(Wait::Recording) => Self::Settling { until: facts.now, problem: None },
                None => Self::Progressing,
            },
        }
    }

    /// Whether it says nothing of the current revision's run.
    pub fn is_about_inputs(&self) -> bool {
        matches!(self, Self::Settling { .. } | Self::Invalid(_) | Self::Deleting(_))
    }

    /// When the passing of time alone ends it.
    pub fn ends_at(&self, facts: &Facts, rules: &Rules) -> Option<Timestamp> {
        match self {
            Self::Settling { until, .. } => Some(*until).filter(|until| *until > facts.now),
            Self::Progressing => rules.timeout.map(|timeout| facts.after(timeout.saturating_sub(facts.time_spent()))),
            _ => None,
        }
    }

    pub fn phase(&self) -> Phase {
        match self {
            Self::Settling { .. } | Self::Preflight => Phase::Pending,
            Self::Progressing | Self::Deleting(_) => Phase::Progressing,
            Self::Suspended | Self::Approval(_) => Phase::Paused,
            Self::Invalid(_) | Self::Stopped(_) => Phase::Halted,
            Self::TimedOut => Phase::TimedOut,
            Self::Succeeded => Phase::Succeeded,
        }
    }

    pub fn conditions(&self, facts: &Facts, roster: &Roster, rules: &Rules, progress: &Progress) -> Vec<Condition> {
        let (reason, message) = self.explain(facts, roster, rules, progress);
        let stopped = matches!(self.phase(), Phase::Halted | Phase::TimedOut);
        let ready = match self.phase() {
            _ if stopped || reason == "NotReady" => ConditionStatus::False,
            Phase::Succeeded => ConditionStatus::True,
            _ => ConditionStatus::Unknown,
        };
        let generation = facts.rollout.metadata.generation.unwrap_or_default();
        Condition::all(ready, stopped, (reason, &message), generation, &facts.status.conditions, facts.now)
    }

    fn explain(&self, facts: &Facts, roster: &Roster, rules: &Rules, progress: &Progress) -> (&'static str, String) {
        let strategy = facts.strategy();
        let at =
            progress.batch.map(|batch| format!(" at batch {} of {}", batch.current, batch.total)).unwrap_or_default();
        let cause = largest_cause(progress.failures);
        let not_started = count(progress.summary.not_applied as usize, "cluster");
        match self {
            Self::Settling { problem, .. } => {
                let so_far = problem.as_ref().map(|it| format!(" As they stand: {}.", it.message)).unwrap_or_default();
                ("Settling", format!("Waiting for the inputs to be quiet for {}.{so_far}", strategy.settle))
            }
            Self::Invalid(problem) => (problem.reason, format!("Halted: {}.", problem.message)),
            Self::Preflight => ("Preflight", format!("Trying the revision on {not_started}, as a dry run.")),
            Self::Approval(clusters) => {
                let (rollout, digest) =
                    (facts.rollout.metadata.name.as_deref(), facts.current().map(|it| &*it.head.digest));
                let message = format!(
                    "Objects would be removed from {} ({}), and maxRemovals is {}. Select them again, or create a \
                     RolloutApproval with spec: {{rollout: {}, digest: \"{}\", stage: {REMOVAL_STAGE}}}.",
                    count(clusters.len(), "deselected cluster"),
                    some_names(clusters),
                    strategy.max_removals,
                    rollout.unwrap_or_default(),
                    digest.unwrap_or_default(),
                );
                ("WaitingForApproval", message)
            }
            Self::Progressing => ("Progressing", waiting_for(facts, roster, progress)),
            Self::Suspended => {
                ("Suspended", format!("Suspended{at}, with {not_started} to go. Set spec.suspend to false to go on."))
            }
            Self::Stopped(stop) => {
                let (reason, what) = match stop {
                    Stop::CanaryFailed(names) => ("CanaryFailed", format!("the canary {} failed", some_names(names))),
                    Stop::PreflightFailed(number) => {
                        ("PreflightFailed", format!("preflight found that {} would fail", count(*number, "cluster")))
                    }
                    Stop::TooManyFailures(number) => {
                        let (failed, most) = (count(*number, "cluster"), &strategy.max_failures);
                        ("TooManyFailures", format!("{failed} failed, and maxFailures is {most}"))
                    }
                };
                let blamed = progress.failures.first().is_some_and(|group| group.override_.is_some());
                let faulty = if blamed { "override" } else { "policy or the cluster" };
                (reason, format!("Halted{at}: {what}.{cause} Fix the {faulty}, and the rollout goes on."))
            }
            Self::TimedOut => {
                let timeout = strategy.timeout.as_ref().map(ToString::to_string).unwrap_or_default();
                let advice = "Raise strategy.timeout to go on.";
                ("TimedOut", format!("Timed out{at} after {timeout}, with {not_started} not started.{cause} {advice}"))
            }
            Self::Succeeded => succeeded(facts, roster, rules, progress),
            Self::Deleting(message) => ("Deleting", format!("{message}{cause}")),
        }
    }
}

/// A sentence on the largest group of failures, with a space before it.
pub fn largest_cause(failures: &[FailureGroup]) -> String {
    let Some(group) = failures.first() else { return String::new() };
    let names = group.clusters.iter().map(String::as_str).chain(std::iter::repeat("")).take(group.count as usize);
    format!(" {}: {}.", some_names(names), group.message.trim_end_matches('.'))
}

fn waiting_for(facts: &Facts, roster: &Roster, progress: &Progress) -> String {
    let under_way: Vec<_> = roster.rows.iter().filter(|row| row.state() == State::InProgress).collect();
    if let Some(batch) = progress.batch.filter(|_| !under_way.is_empty()) {
        let names = some_names(under_way.iter().map(|row| row.cluster.name()));
        let detail = under_way.iter().find_map(|row| Some((row.cluster.name(), row.answer()?.message.as_ref()?)));
        let detail = detail.map(|(name, message)| format!(" {name}: {message}")).unwrap_or_default();
        return format!("Batch {} of {}: waiting for {names}.{detail}", batch.current, batch.total);
    }
    if roster.awaits_first_look(facts) {
        return "Checking the clusters again after the operator's start.".into();
    }
    let mut busy: Vec<_> = busy(facts).into_iter().collect();
    sort_by_name(&mut busy, |name| name);
    format!("Waiting for a place: an earlier turn is still in progress on {}.", some_names(busy))
}

fn succeeded(facts: &Facts, roster: &Roster, rules: &Rules, progress: &Progress) -> (&'static str, String) {
    let Summary { total, compliant, skipped, .. } = *progress.summary;
    let mut message =
        format!("Revision {} is on {compliant} of {}.", roster.revision, count(total as usize, "cluster"));
    if skipped > 0 {
        let names = some_names(roster.with(Place::Skipped).map(|row| row.cluster.name()));
        message += &format!(" Skipped while suspended: {names}.");
    }
    let unhealthy = roster.rows.iter().filter(|row| is_unhealthy(row, facts.now)).count();
    if unhealthy > 0 {
        let (most, cause) = (&facts.strategy().max_failures, largest_cause(progress.failures));
        message += &format!(" {unhealthy} unhealthy, and maxFailures is {most}.{cause}");
    }
    let reason = match roster.rows.iter().any(|row| row.state().is_failure()) {
        _ if unhealthy > rules.max_failures => "NotReady",
        true => "SucceededWithFailures",
        false => "Succeeded",
    };
    (reason, message)
}
