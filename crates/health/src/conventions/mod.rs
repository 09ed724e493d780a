//! Every kind without a rule of its own, read by the habits that operators share. No product is named here.
//!
//! An object passes unless its status says something against it. A word that we do not know says nothing: holding a
//! healthy object would stop every rollout of its kind.

mod conditions;
mod counts;
mod states;
mod versions;
mod words;

use serde_json::Value;
use tranche_api::{Readiness, RulesVersion, Verdict};

use self::{conditions::Conditions, states::Overall};
use crate::{
    fields::{is_behind, is_blank},
    verdict::{failed, outdated},
};

pub fn judge(object: &Value, rules: RulesVersion) -> Verdict {
    let conditions = Conditions::new(object, rules);
    let mut findings = conditions.findings();
    findings.extend(states::findings(&object["status"], conditions.summary()));
    if conditions.summary() != Overall::Ready {
        findings.extend(counts::findings(object));
    }
    findings.extend(versions::finding(object).filter(|_| rules > RulesVersion::FIRST));
    let mut verdict = conditions.stalled().map_or_else(|| worst(findings), failed);
    verdict.silent |= is_blank(&object["status"]);
    if is_behind(object) || conditions.are_behind() { outdated(verdict) } else { verdict }
}

/// Whether its status, or a condition in it, says which generation it is about.
pub fn names_a_generation(object: &Value) -> bool {
    !object["status"]["observedGeneration"].is_null()
        || Conditions::new(object, RulesVersion::CURRENT).name_a_generation()
}

/// The first of the least ready findings, settled only if they all are.
fn worst(findings: Vec<Verdict>) -> Verdict {
    let settled = findings.iter().all(|finding| finding.settled);
    let silent = findings.iter().any(|finding| finding.silent);
    let rank = |finding: &Verdict| match finding.readiness {
        Readiness::NotReady | Readiness::Unknown => 0,
        Readiness::Degraded => 1,
        Readiness::Ready => 2,
    };
    Verdict { settled, silent, ..findings.into_iter().min_by_key(rank).unwrap_or(Verdict::READY) }
}
