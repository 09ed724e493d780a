//! Judges how a Kubernetes object is doing, and whether it has drifted.
//!
//! ```text
//! object ─► a policy's Check, a rule in Rust or in rules/, or the conventions ─► Verdict { readiness, settled, failed, message }
//! manifest + object ─► the fields that have drifted, by manager
//! ```
//!
//! A status is believed only when it answers the object's generation, so that the last version's health is never taken
//! for the new one's.

mod argo_cd;
mod catalog;
mod check;
mod checks;
mod cluster_version;
mod compat;
mod conventions;
mod difference;
mod drift;
mod fields;
mod freshness;
mod idle;
mod judged;
mod kinds;
mod machine_pool;
mod managed;
mod metadata;
mod olm;
mod pod;
mod retain;
mod scaling;
mod simple;
mod stuck_pod;
mod verdict;
mod workload;

pub use check::{Check, CheckError};
pub use checks::Checks;
pub use difference::difference;
pub use drift::{drift, noncompliance};
pub use idle::{idle, is_idle, unbound_claim, waits_for_a_consumer};
pub use judged::judged_fields;
pub use pod::pod_cause;
pub use retain::retain;
use serde_json::Value;
pub use stuck_pod::{may_get_stuck, stuck_pod};
use tranche_api::{RulesVersion, Verdict};

use self::metadata::by_metadata;

/// The verdict on an object of this API group and kind. The rules in `rules/` apply only to a whole object, which has an
/// `apiVersion`.
pub fn judge(group: &str, kind: &str, object: &Value) -> Verdict {
    let verdict = by_metadata(group, kind, object).unwrap_or_else(|| {
        let verdict = match kinds::rule(group, kind) {
            Some(rule) => Verdict { companion: olm::companion(group, kind, object).map(Box::new), ..rule(object) },
            None => match catalog::find(group, kind, object) {
                Some(rule) => rule.entry.judge(object),
                None => conventions::judge(object, RulesVersion::CURRENT),
            },
        };
        freshness::weigh(group, kind, object, verdict)
    });
    Verdict { update: kinds::update(group, kind, object).map(Box::new), ..verdict }
}

/// The name of the rule that judges an object. `policy` is the policy that has a health check for the object, if any has.
pub fn rule_name(group: &str, kind: &str, object: &Value, policy: Option<&str>) -> String {
    match (by_metadata(group, kind, object), policy) {
        (Some(verdict), _) if verdict.passes() => "annotation".into(),
        (Some(_), _) => "deletion".into(),
        (None, Some(policy)) => format!("policy/{policy}"),
        (None, None) if kinds::rule(group, kind).is_some() => "built-in".into(),
        (None, None) => match catalog::find(group, kind, object) {
            Some(rule) => format!("rules/{}", rule.file),
            None => "conventions".into(),
        },
    }
}

/// The verdict that earlier `rules` give an object, if it may differ from today's. Under it, upgrading the operator neither
/// lets a stopped run go on nor rolls a run back.
pub fn judge_by(rules: RulesVersion, group: &str, kind: &str, object: &Value) -> Option<Verdict> {
    // The first rules had no `rules/`.
    let had_no_rule = kinds::rule(group, kind).is_none() || (group, kind) == (argo_cd::GROUP, argo_cd::APPLICATION);
    let may_differ = rules == RulesVersion::FIRST && had_no_rule && by_metadata(group, kind, object).is_none();
    may_differ.then(|| conventions::judge(object, rules))
}

#[cfg(test)]
mod tests;
