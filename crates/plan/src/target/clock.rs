//! When a turn times out. The time that it waits for a gate, or for a token service, does not count.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tranche_api::{Failure, Pin, Reason, State, TargetStatus, microseconds};

use super::facts::TargetFacts;

/// The fields of a status that move a turn's deadline.
pub struct TurnClock {
    reason: Option<Reason>,
    pub hindered_since: Option<MicroTime>,
    pub stopped_at: Option<MicroTime>,
    pub excused_seconds: u32,
}

impl TurnClock {
    pub fn new(facts: &TargetFacts, blocker: Option<&Failure>) -> Self {
        let (reason, before) = (blocker.map(|blocker| blocker.reason), facts.answer());
        let hindered_since =
            before.filter(|_| facts.pin.gated && reason != Some(Reason::WaitingForGate)).and_then(|before| {
                let has_waited = before.reason == Some(Reason::WaitingForGate);
                before.hindered_since.clone().or(has_waited.then(|| microseconds(facts.now)))
            });
        let excused_seconds = before.map_or(0, |before| before.excused_seconds);
        let since = facts.status.clock_stopped_at.clone();
        if facts.member.is_err_and(|failure| failure.stops_clock) || blocker.is_some_and(|it| it.stops_clock) {
            return Self {
                reason,
                hindered_since,
                excused_seconds,
                stopped_at: since.or(Some(microseconds(facts.now))),
            };
        }
        let stopped_for =
            since.map_or(0, |since| facts.now.duration_since(since.0.max(facts.pin.started_at.0)).as_secs() + 1);
        let excused_seconds = excused_seconds.saturating_add(stopped_for.try_into().unwrap_or_default());
        Self { reason, hindered_since, excused_seconds, stopped_at: None }
    }

    /// Gates have timeouts of their own, so a moment's trouble after a long wait for them fails nothing.
    pub fn deadline(&self, pin: &Pin) -> Option<Timestamp> {
        let deadline = match (pin.gated, &self.hindered_since) {
            _ if self.stopped_at.is_some() => None,
            (true, _) if self.reason == Some(Reason::WaitingForGate) => None,
            (true, Some(since)) => since.0.checked_add(pin.deadline.0.duration_since(pin.started_at.0)).ok(),
            (true, None) | (false, _) => Some(pin.deadline.0),
        };
        deadline?.checked_add(SignedDuration::from_secs(self.excused_seconds.into())).ok()
    }
}

/// When a turn that is in progress times out.
pub fn wake_at(pin: &Pin, status: &TargetStatus) -> Option<Timestamp> {
    let clock = TurnClock {
        reason: status.reason,
        hindered_since: status.hindered_since.clone(),
        stopped_at: status.clock_stopped_at.clone(),
        excused_seconds: status.excused_seconds,
    };
    clock.deadline(pin).filter(|_| status.state == Some(State::InProgress))
}
