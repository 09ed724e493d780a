//! What the status of a policy or an override says of its charts and artifacts.

use jiff::Timestamp;
use tranche_api::{Condition, ConditionStatus, ConditionType, FetchedSource, InputStatus, some_names};

use super::messages;
use crate::{event::Event, rollout::SourceFault};

const MAX_SOURCES: usize = 20;

/// How one chart or artifact stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceReport {
    /// What is in use.
    pub fetched: Option<FetchedSource>,
    /// Why the last try to fetch it failed.
    pub fault: Option<(SourceFault, String)>,
}

/// The status with its sources, and the condition `SourcesReady`. A source that cannot be reached leaves `Ready` as it is, since
/// what was fetched before is still rolled out. A bad signature does not: someone must look.
pub fn with_sources(
    mut status: InputStatus,
    reports: &[&SourceReport],
    before: &[Condition],
    now: Timestamp,
) -> InputStatus {
    for fetched in reports.iter().flat_map(|report| &report.fetched) {
        if !status.sources.contains(fetched) && status.sources.len() < MAX_SOURCES {
            status.sources.push(fetched.clone());
        }
    }
    let faults = reports.iter().filter_map(|report| Some((report.fault.as_ref()?, report.fetched.is_some())));
    let (holds, reason, message) = match faults.max_by_key(|((fault, _), _)| *fault == SourceFault::Unverified) {
        _ if reports.is_empty() => return status,
        Some(((fault, cause), is_in_use)) => {
            let message = if is_in_use { messages::earlier_in_use(&cause) } else { String::clone(cause) };
            if *fault == SourceFault::Unverified && is_in_use {
                let why = (fault.reason(), &*message);
                status.conditions =
                    Condition::all(ConditionStatus::False, true, why, status.observed_generation, before, now);
            }
            (ConditionStatus::False, fault.reason(), message)
        }
        None if reports.iter().all(|report| report.fetched.is_some()) => {
            (ConditionStatus::True, "Fetched", messages::FETCHED.into())
        }
        None => (ConditionStatus::Unknown, SourceFault::Fetching.reason(), messages::FETCHING.into()),
    };
    let which = (ConditionType::SourcesReady, holds);
    status.conditions.push(Condition::new(which, (reason, &message), status.observed_generation, before, now));
    status
}

/// The Event for a source that has begun to fail, unless `Ready` tells of it.
pub fn source_events(before: &InputStatus, after: &InputStatus) -> Option<Event> {
    let [old, new] = [before, after].map(|status| Condition::find(&status.conditions, ConditionType::SourcesReady));
    let is_told =
        |new: &Condition| after.conditions.iter().any(|it| it.type_ == ConditionType::Ready && it.reason == new.reason);
    let new = new.filter(|new| {
        new.status == ConditionStatus::False && old.is_none_or(|old| old.reason != new.reason) && !is_told(new)
    })?;
    Some(Event::warning(&new.reason, new.message.clone()))
}

/// The Events on what a policy's chart cannot do here. They come with the first status of each chart that has its objects.
pub fn chart_events(before: &InputStatus, after: &InputStatus, uses_lookup: bool, left_out: &[String]) -> Vec<Event> {
    if after.objects.is_empty() || (!before.objects.is_empty() && before.sources == after.sources) {
        return Vec::new();
    }
    let lookup = uses_lookup.then(|| Event::warning("ChartUsesLookup", messages::USES_LOOKUP.into()));
    let hooks =
        (!left_out.is_empty()).then(|| Event::normal("HooksLeftOut", messages::hooks_left_out(&some_names(left_out))));
    lookup.into_iter().chain(hooks).collect()
}
