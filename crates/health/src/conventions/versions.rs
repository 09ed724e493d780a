//! The version that an object says it runs, against the one that its spec asks for.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{fields::text, verdict::moving};

pub fn finding(object: &Value) -> Option<Verdict> {
    let wanted = text(&object["spec"]["version"]);
    let running = ["currentVersion", "version"].iter().find_map(|field| object["status"][field].as_str())?;
    // A lone number in a status is more often a counter than a version.
    let (asked, reported) = (numbers(wanted)?, numbers(running).filter(|numbers| numbers.len() > 1)?);
    // `1.30` asks for any `1.30.x`.
    let differs = asked.iter().zip(&reported).any(|(asked, reported)| asked != reported);
    let hint = "If the two are versions of different things, give it a health check";
    differs.then(|| moving(format!("it runs version {running}, and its spec asks for {wanted}. {hint}")))
}

/// The numbers of `v1.30.2-eks.1`; `None` for a name such as `latest`.
fn numbers(version: &str) -> Option<Vec<u64>> {
    version.trim_start_matches('v').split(['-', '+']).next()?.split('.').map(|part| part.parse().ok()).collect()
}
