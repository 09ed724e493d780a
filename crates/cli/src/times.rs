//! Lengths of time and moments, as they are given on the command line.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};

/// Such as `90s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.ok().filter(|length| length.is_positive()).and_then(|length| length.try_into().ok());
    length.ok_or_else(|| "give a duration such as 90s, 2h or 7d".into())
}

/// So long ago, or a [`moment`].
pub fn since(text: &str) -> Result<Timestamp, String> {
    let ago = duration(text).ok().map(|length| Timestamp::now().checked_sub(length).unwrap_or(Timestamp::MIN));
    ago.or(moment(text).ok()).ok_or_else(|| "give a duration such as 7d, or a date such as 2026-12-24".into())
}

/// A date or a time, in UTC unless it has an offset.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(civil)
        .ok_or_else(|| "give a date such as 2027-01-04, or a time such as 2027-01-04T06:00:00Z".into())
}
