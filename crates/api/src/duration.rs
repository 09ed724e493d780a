//! Go-style durations.

use std::{borrow::Cow, fmt};

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The longest duration, in hours: ten years, so that no sum with the present time can overflow.
const MAX_HOURS: i64 = 87_600;

/// A Go-style duration such as `90s` or `1h30m`. It keeps the user's text, so a bad one does not make its whole
/// resource unreadable, and a message can quote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Duration(String);

impl Duration {
    /// Its length. `None` if the text is no duration, is negative, or is over ten years.
    pub fn get(&self) -> Option<SignedDuration> {
        let unsigned = self.0.strip_prefix('+').unwrap_or(&self.0);
        if unsigned == "0" {
            return Some(SignedDuration::ZERO);
        }
        // Unlike Go, kube takes any number of signs, a sign alone, and a last 0 without a unit.
        if !unsigned.starts_with(|c: char| c == '.' || c.is_ascii_digit()) || !unsigned.ends_with(['s', 'm', 'h']) {
            return None;
        }
        let parsed = self.0.parse::<kube::core::Duration>().ok()?;
        let length = SignedDuration::try_from(std::time::Duration::from(parsed)).ok()?;
        (length <= SignedDuration::from_hours(MAX_HOURS)).then_some(length)
    }

    /// The validation rule for a duration that may or may not be zero.
    pub(crate) fn rules(zero_allowed: bool) -> Value {
        let (compare, wording) = if zero_allowed { (">=", "") } else { (">", " above zero,") };
        json!([{
            "rule": format!(
                "self.matches('^(0|([0-9]{{1,9}}([.][0-9]{{1,9}})?(ns|us|µs|ms|s|m|h))+)$') \
                 && duration(self) {compare} duration('0s') && duration(self) <= duration('{MAX_HOURS}h')"
            ),
            "message": format!("must be a duration{wording} such as 90s or 1h30m (units ms, s, m and h; at most {MAX_HOURS}h)"),
        }])
    }
}

/// To the second, as Go prints it.
impl From<SignedDuration> for Duration {
    fn from(length: SignedDuration) -> Self {
        Self(match length.as_secs().max(0) {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
            seconds => format!("{}h{}m{}s", seconds / 3600, seconds % 3600 / 60, seconds % 60),
        })
    }
}

impl From<&str> for Duration {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [("0", 0), ("0s", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5s", 1500), ("20ms", 20)]
        {
            assert_eq!(Duration::from(text).get(), Some(SignedDuration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn takes_one_plus_and_needs_every_unit() {
        assert_eq!(Duration::from("+.5s").get(), Some(SignedDuration::from_millis(500)));
        assert_eq!(Duration::from("+0").get(), Some(SignedDuration::ZERO));
        for text in ["+", "++1s", "+-1s", "1h0"] {
            assert_eq!(Duration::from(text).get(), None, "{text}");
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "-1s", "1d", "ten", "10", "87601h", "999999999h", "99999999999999999999999999h"] {
            assert_eq!(Duration::from(text).get(), None, "{text}");
        }
    }
}
