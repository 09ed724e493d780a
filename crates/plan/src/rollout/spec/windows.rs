//! Maintenance windows: when a turn of some length can next start on a cluster. A window opens by the clock on the wall in its
//! time zone, and lasts in real time. A turn starts only if it fits wholly inside windows that meet or overlap.

use std::{cell::RefCell, collections::HashMap};

use chrono::DateTime;
use chrono_tz::Tz;
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Timestamp};
use tranche_api::{FleetCluster, Window};

use super::selection::Selection;
use crate::rollout::model::{
    facts::RolloutFacts,
    spec_error::{SpecFault, WindowFault},
};

/// How many openings are looked through for one that fits, or that joins on to the last.
const MAX_OPENINGS: usize = 200;

#[derive(Default)]
pub struct Windows {
    all: Vec<(Cron, SignedDuration, Option<Tz>)>,
    /// A fleet has few time zones, and a search is costly.
    known: RefCell<HashMap<(Tz, SignedDuration), Fit>>,
}

/// When a turn of some length can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Now,
    /// `None` if no opening in sight is long enough.
    Later(Option<Timestamp>),
}

/// The error is the name that is not known.
fn zone(name: Option<&String>) -> Result<Option<Tz>, String> {
    name.map(|name| name.parse().map_err(|_| name.clone())).transpose()
}

fn read(window: &Window, now: Timestamp) -> Result<(Cron, SignedDuration, Option<Tz>), WindowFault> {
    let Window { schedule, duration, time_zone } = window;
    if schedule.split_whitespace().count() != 5 && !schedule.starts_with('@') {
        return Err(WindowFault::NotFiveFields(schedule.clone()));
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(schedule);
    let cron = cron.map_err(|error| WindowFault::NotCron { schedule: schedule.clone(), cause: error.to_string() })?;
    if opening(&cron, Tz::UTC, now, true).is_none() {
        return Err(WindowFault::NeverOpens(schedule.clone()));
    }
    let length = duration.get().ok_or_else(|| WindowFault::BadDuration(duration.clone()))?;
    Ok((cron, length, zone(time_zone.as_ref()).map_err(WindowFault::BadTimeZone)?))
}

/// The first opening after a time, or the last that is not after it.
fn opening(cron: &Cron, zone: Tz, from: Timestamp, after: bool) -> Option<Timestamp> {
    let from = DateTime::from_timestamp(from.as_second(), 0)?.with_timezone(&zone);
    let found =
        if after { cron.find_next_occurrence(&from, false) } else { cron.find_previous_occurrence(&from, true) };
    Timestamp::from_second(found.ok()?.timestamp()).ok()
}

impl Windows {
    /// The rollout's windows, or what is wrong with them. `turn` is each cluster's time, if that is fixed.
    pub fn new(facts: &RolloutFacts, selection: &Selection, turn: Option<SignedDuration>) -> Result<Self, SpecFault> {
        let all = facts.rollout.spec.windows.iter().enumerate();
        let all =
            all.map(|(index, window)| read(window, facts.now).map_err(|fault| SpecFault::BadWindow(index, fault)));
        let windows = Self { all: all.collect::<Result<_, _>>()?, known: RefCell::default() };
        if windows.all.iter().any(|(_, _, zone)| zone.is_none()) {
            for cluster in selection.clusters.iter().map(|selected| selected.cluster) {
                zone(cluster.spec.time_zone.as_ref())
                    .map_err(|zone| SpecFault::BadClusterTimeZone { cluster: cluster.name().to_owned(), zone })?;
            }
        }
        let is_too_long = |turn: &SignedDuration| windows.longest().is_some_and(|longest| longest <= *turn);
        match (turn.filter(is_too_long), selection.clusters.first()) {
            (Some(turn), Some(first)) if windows.fit(first.cluster, facts.now, turn) == Fit::Later(None) => {
                Err(SpecFault::WindowsTooShort(turn))
            }
            _ => Ok(windows),
        }
    }

    pub fn longest(&self) -> Option<SignedDuration> {
        self.all.iter().map(|(_, length, _)| *length).max()
    }

    /// When a turn of this length can start on this cluster. `now` must be the same in every call.
    pub fn fit(&self, cluster: &FleetCluster, now: Timestamp, turn: SignedDuration) -> Fit {
        if self.all.is_empty() {
            return Fit::Now;
        }
        let home = zone(cluster.spec.time_zone.as_ref()).ok().flatten().unwrap_or(Tz::UTC);
        *self.known.borrow_mut().entry((home, turn)).or_insert_with(|| self.search(home, now, turn))
    }

    fn search(&self, home: Tz, now: Timestamp, turn: SignedDuration) -> Fit {
        let windows = || self.all.iter().map(|(cron, length, zone)| (cron, *length, zone.unwrap_or(home)));
        let closes = |time| {
            let ends =
                windows().filter_map(|(cron, length, zone)| opening(cron, zone, time, false)?.checked_add(length).ok());
            ends.max().filter(|end| *end > time)
        };
        // Windows that meet or overlap are one.
        let (mut start, mut open_until) = (now, now);
        for _ in 0..MAX_OPENINGS {
            match closes(open_until) {
                Some(end) => open_until = end,
                None => {
                    let next = windows().filter_map(|(cron, _, zone)| opening(cron, zone, open_until, true)).min();
                    let Some(next) = next else { break };
                    (start, open_until) = (next, next);
                }
            }
            if open_until.duration_since(start) > turn {
                return if start == now { Fit::Now } else { Fit::Later(Some(start)) };
            }
        }
        // A chain with no gap in sight is a window that never closes.
        if start == now && open_until > now && closes(open_until).is_some() { Fit::Now } else { Fit::Later(None) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rollout::SpecError;

    /// When a turn of an hour can start in Paris.
    fn starts(windows: &[(&str, &str)], now: &str) -> String {
        let now: Timestamp = now.parse().unwrap();
        let window = |(schedule, duration): &(&str, &str)| {
            read(&serde_json::from_value(json!({"schedule": schedule, "duration": duration})).unwrap(), now)
        };
        match windows.iter().map(window).collect() {
            Err(fault) => SpecError::from(SpecFault::BadWindow(0, fault)).to_string(),
            Ok(all) => match (Windows { all, ..Windows::default() }).search(
                Tz::Europe__Paris,
                now,
                SignedDuration::from_hours(1),
            ) {
                Fit::Now => "now".into(),
                Fit::Later(time) => time.map_or("never".into(), |time| time.to_string()),
            },
        }
    }

    #[test]
    fn a_turn_starts_only_if_it_fits() {
        let weeknights = [("0 22 * * 1-5", "4h")];
        assert_eq!(starts(&weeknights, "2026-01-09T20:59:59.5Z"), "2026-01-09T21:00:00Z");
        assert_eq!(starts(&weeknights, "2026-01-09T21:00:00Z"), "now");
        assert_eq!(starts(&weeknights, "2026-01-09T23:59:00Z"), "now");
        assert_eq!(starts(&weeknights, "2026-01-10T00:01:00Z"), "2026-01-12T21:00:00Z");
        assert_eq!(starts(&[("0 22 * * *", "30m")], "2026-01-09T21:00:00Z"), "never");
    }

    #[test]
    fn windows_that_meet_are_one() {
        assert_eq!(starts(&[("0 1 * * *", "40m"), ("40 1 * * *", "40m")], "2026-01-09T00:10:00Z"), "now");
        assert_eq!(starts(&[("* * * * *", "1m")], "2026-01-09T00:10:30Z"), "now");
    }

    #[test]
    fn a_window_opens_once_on_the_days_when_clocks_change_and_keeps_its_length() {
        let small_hours = [("30 2 * * *", "90m")];
        // On 29 March 02:30 does not exist: it opens as the clocks reach 03:00.
        assert_eq!(starts(&small_hours, "2026-03-28T23:00:00Z"), "2026-03-29T01:00:00Z");
        assert_eq!(starts(&small_hours, "2026-03-29T01:29:00Z"), "now");
        assert_eq!(starts(&small_hours, "2026-03-29T01:31:00Z"), "2026-03-30T00:30:00Z");
        // On 25 October it comes twice: the first counts.
        assert_eq!(starts(&small_hours, "2026-10-24T23:00:00Z"), "2026-10-25T00:30:00Z");
        assert_eq!(starts(&small_hours, "2026-10-25T00:59:00Z"), "now");
        assert_eq!(starts(&small_hours, "2026-10-25T01:35:00Z"), "2026-10-26T01:30:00Z");
    }

    #[test]
    fn a_bad_schedule_is_explained() {
        for (schedule, words) in
            [("0 0 22 * * *", "five fields"), ("0 25 * * *", "not a cron line"), ("0 0 30 2 *", "never")]
        {
            let fault = starts(&[(schedule, "4h")], "2026-01-09T00:00:00Z");
            assert!(fault.contains(schedule) && fault.contains(words), "{fault}");
        }
    }
}
