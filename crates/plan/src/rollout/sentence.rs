//! The `Ready` condition's reason and message: what the run waits for, until when, and the command that would move it.

use jiff::Timestamp;
use tranche_api::{
    BatchStatus, FailureGroup, OnFailure, REMOVAL_STAGE, Readiness, Reason, RevisionHead, State, Summary, count,
    seconds, some_names,
};

use super::{
    RevisionRef, RolloutFacts, approvals,
    batches::Slots,
    health::{HaltReason, is_unhealthy},
    hold, joiners,
    rules::ResolvedStrategy,
    selection::sort_by_name,
    soak::Soak,
    stable,
    standing::{Blocker, RollbackProgress, RolloutState},
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// The parts of the status that the sentence refers to.
pub struct Progress<'a> {
    pub batch: Option<&'a BatchStatus>,
    pub summary: &'a Summary,
    pub failures: &'a [FailureGroup],
}

pub fn of<'a>(
    standing: &'a RolloutState,
    facts: &'a RolloutFacts,
    table: &ClusterTable,
    rules: &ResolvedStrategy,
    progress: &Progress,
) -> (&'a str, String) {
    let strategy = facts.strategy();
    let at = progress.batch.map(|batch| format!(" at batch {} of {}", batch.current, batch.total)).unwrap_or_default();
    let cause = largest_cause(progress.failures);
    let not_started = count(progress.summary.not_applied as usize, "cluster");
    match standing {
        RolloutState::Settling { problem, .. } => {
            let so_far = problem.as_ref().map(|it| format!(" As they stand: {}.", it.message)).unwrap_or_default();
            ("Settling", format!("Waiting for the inputs to be quiet for {}.{so_far}", strategy.settle))
        }
        RolloutState::Invalid(problem) => {
            (problem.reason, format!("Halted: {}.", problem.message.trim_end_matches('.')))
        }
        RolloutState::Preflight => ("Preflight", format!("Trying the revision on {not_started}, as a dry run.")),
        RolloutState::PreCaching => ("PreCaching", pre_caching(table)),
        RolloutState::Waiting(wait) => waiting(facts, table, wait),
        RolloutState::Progressing => progressing(facts, table, progress),
        RolloutState::Suspended => (
            "Suspended",
            format!("Suspended{at}, with {not_started} to go. To go on: {}", command(facts, "resume", "")),
        ),
        RolloutState::Stopped(stopped) => {
            let (reason, what) = stop(facts, stopped);
            let faulty = match progress.failures.first() {
                Some(group) if group.override_.is_some() => "override",
                Some(group) if group.reason == Reason::GateFailed => "policy, the cluster or the gate",
                Some(group) if group.reason == Reason::PreCacheFailed => "image, or what keeps it from being pulled",
                _ => "policy or the cluster",
            };
            let way_back = facts.status.stable_revision.is_some_and(|stable| stable < table.revision);
            let advice = match stopped {
                HaltReason::PreflightFailed(_) => ".".into(),
                HaltReason::PreCacheFailed(_) => format!(". To try again at once: {}", command(facts, "retry", "")),
                _ if way_back => format!(", or run: {}", command(facts, "rollback", "")),
                _ if strategy.on_failure == OnFailure::Rollback => {
                    ": there is no earlier stable revision to roll back to.".into()
                }
                _ if table.rows.iter().any(|row| row.state().is_failure()) => {
                    format!(", or run: {}", command(facts, "retry", ""))
                }
                _ => ".".into(),
            };
            let joining = unapproved_joiners(facts, table);
            (reason, format!("Halted{at}: {what}.{cause}{joining} Fix the {faulty}, and the rollout goes on{advice}"))
        }
        RolloutState::TimedOut => {
            let timeout = strategy.timeout.as_ref().map(ToString::to_string).unwrap_or_default();
            let advice = format!("Raise strategy.timeout to go on, or run: {}", command(facts, "retry", ""));
            ("TimedOut", format!("Timed out{at} after {timeout}, with {not_started} not started.{cause} {advice}"))
        }
        RolloutState::Succeeded => succeeded(facts, table, rules, progress),
        RolloutState::Holding => {
            let hold = facts.current().and_then(|current| current.head.hold.as_ref());
            (hold.map_or("Requested", |hold| &hold.reason), holding(facts, table, rules, progress))
        }
        RolloutState::RollingBack(retreat) => (&retreat.rollback.reason, rolling_back(facts, table, retreat)),
        RolloutState::RolledBack(retreat) => (&retreat.rollback.reason, rolled_back(facts, table, retreat)),
        RolloutState::Deleting(message) => ("Deleting", format!("{message}{cause}")),
    }
}

pub fn command(facts: &RolloutFacts, verb: &str, flags: &str) -> String {
    let namespace = facts.rollout.metadata.namespace.as_ref().map(|name| format!(" -n {name}")).unwrap_or_default();
    format!("tranche {verb} {}{namespace}{flags}", facts.name())
}

fn emergency(facts: &RolloutFacts) -> String {
    format!("In an emergency: {}", command(facts, "approve", " --emergency --reason WHY"))
}

fn time(time: Timestamp) -> Timestamp {
    seconds(time).0
}

pub fn stop(facts: &RolloutFacts, stop: &HaltReason) -> (&'static str, String) {
    match stop {
        HaltReason::CanaryFailed(names) => ("CanaryFailed", format!("the canary {} failed", some_names(names))),
        HaltReason::PreflightFailed(number) => {
            ("PreflightFailed", format!("preflight found that {} would fail", count(*number, "cluster")))
        }
        HaltReason::PreCacheFailed(number) => {
            ("PreCacheFailed", format!("{} could not pull an image", count(*number, "cluster")))
        }
        HaltReason::TooManyFailures(number) => {
            let (failed, most) = (count(*number, "cluster"), &facts.strategy().max_failures);
            ("TooManyFailures", format!("{failed} failed, and maxFailures is {most}"))
        }
    }
}

/// A sentence on the largest group of failures, with a space before it.
pub fn largest_cause(failures: &[FailureGroup]) -> String {
    let Some(group) = failures.first() else { return String::new() };
    let names = group.clusters.iter().map(String::as_str).chain(std::iter::repeat("")).take(group.count as usize);
    format!(" {}: {}.", some_names(names), group.message.trim_end_matches('.'))
}

fn names<'a, 'b: 'a>(rows: impl IntoIterator<Item = &'a ClusterRow<'b>>) -> String {
    some_names(rows.into_iter().map(|row| row.cluster.name()))
}

/// A sentence on the clusters that cannot have the stable revision without an approval, with a space before it.
fn unapproved_joiners(facts: &RolloutFacts, table: &ClusterTable) -> String {
    let waiting = joiners::unapproved(facts, table);
    let Some((stable, (stage, rows))) = facts.stable().zip(waiting.first_key_value()) else { return String::new() };
    let RevisionHead { number, digest, .. } = stable.head;
    format!(
        " To give revision {number} to {} meanwhile, create a RolloutApproval with spec: {{rollout: {}, digest: \"{digest}\", \
         stage: {stage}}}.",
        names(rows.iter().copied()),
        facts.name(),
    )
}

fn pre_caching(table: &ClusterTable) -> String {
    let left = count(table.rows.iter().filter(|row| row.awaits_images()).count(), "cluster");
    let pulling = || table.rows.iter().filter(|row| row.is_pulling());
    let detail = pulling().find_map(|row| Some((row.cluster.name(), row.pre_cache.as_ref()?.message.as_ref()?)));
    match detail {
        Some((name, message)) => {
            format!("Pulling images on {}, with {left} to go. {name}: {message}.", names(pulling()))
        }
        None => format!("Pulling images, with {left} to go."),
    }
}

fn waiting(facts: &RolloutFacts, table: &ClusterTable, wait: &Blocker) -> (&'static str, String) {
    let digest = facts.current().map_or("", |current| &current.head.digest);
    let approve = |stage: &str| {
        let other =
            facts.approvals.iter().find(|it| it.spec.stage == stage && approvals::reason(facts, it).0 == "OtherDigest");
        let other = other.map(|it| {
            let name = it.metadata.name.as_deref().unwrap_or_default();
            format!(" RolloutApproval {name} is for another digest, {}.", it.spec.digest)
        });
        let spec = format!("{{rollout: {}, digest: \"{digest}\", stage: {stage}}}", facts.name());
        let run = command(facts, "approve", &format!(" --stage {stage}"));
        format!("{} Create a RolloutApproval with spec: {spec}, or run: {run}", other.unwrap_or_default())
    };
    match wait {
        Blocker::Dependency { name, state } => (
            "WaitingForDependency",
            format!("Waiting for the rollout {name} to succeed: it {state}. {}", emergency(facts)),
        ),
        Blocker::Stage(stage) => {
            ("WaitingForApproval", format!("The stage {stage} needs an approval.{}", approve(stage)))
        }
        Blocker::Window { opens, batch } => {
            let clusters = names(table.with(RowPhase::Waiting).filter(|row| row.batch == Some(*batch)));
            let when =
                opens.map_or("None in sight is long enough".into(), |opens| format!("The next opens at {opens}"));
            ("WaitingForWindow", format!("Waiting for a window for {clusters}. {when}. {}", emergency(facts)))
        }
        Blocker::Removal { clusters, too_many } => {
            let why = match too_many {
                true => format!("maxRemovals is {}", facts.strategy().max_removals),
                false => "their stage needs approval".to_owned(),
            };
            let message = format!(
                "Objects would be removed from {} ({}), and {why}. If that is a mistake, select them again.{}",
                count(clusters.len(), "deselected cluster"),
                some_names(clusters),
                approve(REMOVAL_STAGE),
            );
            ("WaitingForApproval", message)
        }
        Blocker::MoreRemovals(_) => ("Settling", "Waiting for the selection to be quiet.".into()),
    }
}

/// The clusters that are in progress, their deadline, and what the first of them that says so waits for.
fn under_way(facts: &RolloutFacts, table: &ClusterTable) -> Option<String> {
    let rows: Vec<_> = table.rows.iter().filter(|row| row.state() == State::InProgress).collect();
    let deadlines =
        rows.iter().map(|row| Some(row.target.filter(|_| row.place != RowPhase::Starting)?.spec.pin.deadline.0));
    let until =
        deadlines.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()).filter(|it| *it > facts.now);
    let until = until.map(|until| format!(", until {} at most", time(until))).unwrap_or_default();
    let detail = rows.iter().find_map(|row| Some((row.cluster.name(), row.answer()?.message.as_ref()?)));
    let detail = detail.map(|(name, message)| format!(" {name}: {message}")).unwrap_or_default();
    (!rows.is_empty()).then(|| format!("{}{until}.{detail}", names(rows)))
}

fn progressing(facts: &RolloutFacts, table: &ClusterTable, progress: &Progress) -> (&'static str, String) {
    let batch = progress.batch.map_or("Before the first batch".into(), |batch| {
        let stage = batch.stage.as_ref().map(|stage| format!(" (stage {stage})")).unwrap_or_default();
        format!("Batch {} of {}{stage}", batch.current, batch.total)
    });
    if let Some(under_way) = under_way(facts, table) {
        return ("Progressing", format!("{batch}: waiting for {under_way}"));
    }
    if table.awaits_first_look(facts) {
        return ("Progressing", "Checking the clusters again after the operator's start.".into());
    }
    if let Some(soak) = table.rows.iter().filter_map(|row| row.soak).min() {
        return ("Soaking", format!("{batch}: {}", soaking(facts, table, soak)));
    }
    let mut busy: Vec<_> = Slots::new(facts).0.into_iter().collect();
    sort_by_name(&mut busy, |name| name);
    match busy.is_empty() {
        true if table.rows.iter().any(ClusterRow::awaits_images) => {
            ("Progressing", format!("{batch}: the next clusters lack their images. {}", pre_caching(table)))
        }
        true => ("Progressing", format!("{batch}: the next clusters are about to start.")),
        false => (
            "Progressing",
            format!("Waiting for a place: an earlier turn is still in progress on {}.", some_names(busy)),
        ),
    }
}

fn soaking(facts: &RolloutFacts, table: &ClusterTable, soak: Soak) -> String {
    let rows = || table.rows.iter().filter(move |row| row.soak == Some(soak));
    let clusters = names(rows());
    match soak {
        Soak::Broken => {
            let detail =
                rows().find_map(|row| row.answer()?.message.as_ref()).map(|it| format!(" ({it})")).unwrap_or_default();
            match rows().all(|row| row.readiness() == Readiness::Ready) {
                true => format!("the soak does not end until {clusters} has settled{detail}. {}", emergency(facts)),
                false => format!("the soak starts again when {clusters} is Ready{detail}. {}", emergency(facts)),
            }
        }
        Soak::Until(end) => format!("soaking {clusters} until {}. {}", time(end), emergency(facts)),
        Soak::Unanswered | Soak::Ending => {
            let asked = rows()
                .filter_map(|row| row.target)
                .flat_map(|it| facts.rollout.spec.gates.iter().map(move |gate| (it, gate)));
            let complaint = asked.into_iter().find_map(|(target, gate)| facts.gates.entry(target, gate)?.complaint());
            match complaint {
                Some(complaint) => format!(
                    "waiting for the gates to pass for {clusters}: {complaint}. Three such answers in a row fail it."
                ),
                None if facts.rollout.spec.gates.is_empty() => format!("the soak of {clusters} has ended."),
                None => format!("asking the gates about {clusters}."),
            }
        }
    }
}

fn retreat(facts: &RolloutFacts, table: &ClusterTable, RollbackProgress { rollback, .. }: &RollbackProgress) -> String {
    let to = facts.status.stable_revision.unwrap_or_default();
    let failures: Vec<_> =
        rollback.failures.iter().map(|group| super::status::as_it_stands(group.clone(), table)).collect();
    format!("from revision {} to {to}: {}.{}", table.revision, rollback.cause, largest_cause(&failures))
}

fn rolling_back(facts: &RolloutFacts, table: &ClusterTable, it: &RollbackProgress) -> String {
    let left = count(it.left.saturating_sub(table.with(RowPhase::Starting).count()), "cluster");
    let next = match under_way(facts, table) {
        _ if facts.rollout.spec.suspend => {
            format!("It is suspended, with {left} to go. To go on: {}", command(facts, "resume", ""))
        }
        Some(under_way) => format!("With {left} to go, waiting for {under_way}"),
        None if it.left == 0 => {
            let other = command(facts, "rollback", " --to N");
            format!(
                "Waiting to read that revision, for {}. If it is gone, name another: {other}",
                some_names(&it.stranded)
            )
        }
        None => format!("Waiting for a place for {left}."),
    };
    format!("Rolling back {} {next}", retreat(facts, table, it))
}

fn rolled_back(facts: &RolloutFacts, table: &ClusterTable, it: &RollbackProgress) -> String {
    let mut message = format!("Rolled back {}", retreat(facts, table, it));
    let failed = names(table.with(RowPhase::Returning).filter(|row| row.state().is_failure()));
    if !failed.is_empty() {
        message += &format!(" The rollback itself has not succeeded on {failed}, and is still being tried.");
    }
    if !it.away.is_empty() {
        message += &format!(" Suspended or offline, and rolled back on their return: {}.", some_names(&it.away));
    }
    let mut pins = table.with(RowPhase::Returning).filter_map(|row| row.target).map(|target| &target.spec.pin);
    if let Some(pin) = pins.find(|pin| !pin.frozen.is_empty()) {
        message += &format!(" Left as it was, by rollback: Never: {}.", some_names(&pin.frozen));
    }
    message += &withheld(facts, facts.stable());
    message += &unapproved_joiners(facts, table);
    format!("{message} Change a policy, or run: {}", command(facts, "retry", ""))
}

fn holding(facts: &RolloutFacts, table: &ClusterTable, rules: &ResolvedStrategy, progress: &Progress) -> String {
    let hold = facts.current().and_then(|current| current.head.hold.as_ref());
    let what = hold.map(|hold| match hold.forced {
        true => {
            format!("Revision {} has been rolled back by force, to the policies of {}.", hold.revision, hold.content_of)
        }
        false => {
            format!(
                "Revision {} stays rolled back, and later changes of labels or variables have been applied.",
                hold.revision
            )
        }
    });
    let (_, how_far) = succeeded(facts, table, rules, progress);
    let (what, withheld) = (what.unwrap_or_default(), withheld(facts, facts.current()));
    format!("{what} {how_far}{withheld} Change a policy, or run: {}", command(facts, "retry", ""))
}

/// A sentence on the labels and variables that were rolled back, with a space before it.
fn withheld(facts: &RolloutFacts, base: Option<&RevisionRef>) -> String {
    let names = some_names(base.map(|base| hold::withheld_from(facts, base)).unwrap_or_default());
    if names.is_empty() { names } else { format!(" The new labels or variables of {names} were rolled back too.") }
}

fn succeeded(
    facts: &RolloutFacts,
    table: &ClusterTable,
    rules: &ResolvedStrategy,
    progress: &Progress,
) -> (&'static str, String) {
    let Summary { total, compliant, .. } = *progress.summary;
    let mut message = format!("Revision {} is on {compliant} of {}.", table.revision, count(total as usize, "cluster"));
    for (place, why) in
        [(RowPhase::Skipped, "suspended"), (RowPhase::Offline, "offline"), (RowPhase::Paused, "an object is paused")]
    {
        if table.with(place).next().is_some() {
            message += &format!(" Skipped while {why}: {}.", names(table.with(place)));
        }
    }
    if facts.status.stable_revision != Some(table.revision) && !stable::is_proven(facts, table) {
        message += " No cluster that it changes has passed with it, so it is not the stable revision.";
    }
    let unhealthy = table.rows.iter().filter(|row| is_unhealthy(row, facts.now)).count();
    if unhealthy > 0 {
        let (most, cause) = (&facts.strategy().max_failures, largest_cause(progress.failures));
        message += &format!(" {unhealthy} unhealthy, and maxFailures is {most}.{cause}");
    }
    let reason = match table.rows.iter().any(|row| row.state().is_failure() || row.gate.is_some()) {
        _ if unhealthy > rules.max_failures => "NotReady",
        true => "SucceededWithFailures",
        false => "Succeeded",
    };
    (reason, message)
}
