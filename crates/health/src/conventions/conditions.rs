//! Conditions, at the top of a status or nested in it.

use serde_json::Value;
use tranche_api::{RulesVersion, Verdict};

use super::{
    states::{Overall, StatusPart, places},
    words::{Sense, polarity, sense, split},
};
use crate::{
    fields::{explain, number, text},
    verdict::{degraded, moving, undecided, waiting},
};

pub struct Conditions<'a> {
    /// The object's own, which may be empty.
    own: List<'a>,
    /// Those of its parts: one list for each parent, listener or member.
    nested: Vec<List<'a>>,
    generation: i64,
    is_scaled_to_zero: bool,
    /// Whether `Ready` is withheld only for the time of a reconcile, so that it says nothing against the object.
    is_reconciling: bool,
}

struct List<'a>(Vec<&'a Value>);

impl<'a> Conditions<'a> {
    pub fn new(object: &'a Value, rules: RulesVersion) -> Self {
        let parts = places(&object["status"]).into_iter().filter(|place| !place.is_top);
        let own = List::new(&object["status"]);
        // Flux has it at -1 until a first reconcile has succeeded.
        let has_served = object["status"]["observedGeneration"].as_i64().is_none_or(|generation| generation > 0);
        Self {
            is_reconciling: rules > RulesVersion::FIRST && has_served && own.withholds_ready(),
            own,
            nested: parts.map(|StatusPart { value, .. }| List::new(value)).filter(|list| !list.0.is_empty()).collect(),
            generation: number(&object["metadata"]["generation"]),
            is_scaled_to_zero: object["spec"]["replicas"] == 0,
        }
    }

    pub fn summary(&self) -> Overall {
        if self.is_reconciling { Overall::Ready } else { self.own.summary() }
    }

    pub fn name_a_generation(&self) -> bool {
        self.nested.iter().chain([&self.own]).any(|list| list.newest().is_some())
    }

    pub fn stalled(&self) -> Option<String> {
        let is_current = |stalled: &&Value| stamp(stalled).is_none_or(|stamp| stamp >= self.generation);
        self.own.holding("Stalled").filter(is_current).map(explain)
    }

    /// Whether they are about an older spec. A condition that records a past step keeps its old generation, as does
    /// the entry of a former parent, so one that is current is enough, unless Ready itself is not.
    pub fn are_behind(&self) -> bool {
        let ready = self.own.0.iter().find(|it| it["type"] == "Ready").and_then(|ready| stamp(ready));
        let newest = || self.own.newest().or_else(|| self.nested.iter().filter_map(List::newest).max());
        ready.or_else(newest).is_some_and(|stamp| stamp < self.generation)
    }

    pub fn findings(&self) -> Vec<Verdict> {
        if self.is_reconciling {
            let weigh = |condition: &&Value| match condition["type"] == "Ready" {
                true => Some(undecided(explain(condition))),
                false => finding(condition, Overall::Ready),
            };
            return self.own.0.iter().filter_map(weigh).collect();
        }
        let mut findings = self.own.findings(self.is_scaled_to_zero);
        if self.summary() == Overall::None {
            let newest = self.nested.iter().filter_map(List::newest).max().map(|stamp| stamp.min(self.generation));
            let current = self.nested.iter().filter(|list| list.newest().is_none() || list.newest() >= newest);
            findings.extend(current.flat_map(|list| list.findings(self.is_scaled_to_zero)));
        }
        findings
    }
}

impl<'a> List<'a> {
    fn new(place: &'a Value) -> Self {
        let mut all: Vec<_> = match &place["conditions"] {
            Value::Array(items) => items.iter().collect(),
            Value::Object(by_type) => by_type.values().collect(),
            _ => Vec::new(),
        };
        // Ready usually has the best message.
        all.sort_by_key(|it| it["type"] != "Ready");
        Self(all)
    }

    fn holding(&self, type_: &str) -> Option<&'a Value> {
        self.0.iter().copied().find(|it| text(&it["type"]).eq_ignore_ascii_case(type_) && truth(it) == Some(true))
    }

    /// Each routine reconcile of a Flux object makes `Ready` unknown, and false on the objects that depend on it.
    fn withholds_ready(&self) -> bool {
        self.0.iter().find(|condition| condition["type"] == "Ready").is_some_and(|ready| match text(&ready["status"]) {
            "Unknown" => ready["reason"] == "Progressing" || self.holding("Reconciling").is_some(),
            "False" => ready["reason"] == "DependencyNotReady",
            _ => false,
        })
    }

    fn summary(&self) -> Overall {
        match (self.holding("Ready"), self.holding("Available")) {
            (Some(_), _) => Overall::Ready,
            (None, Some(_)) => Overall::Available,
            (None, None) => Overall::None,
        }
    }

    fn newest(&self) -> Option<i64> {
        self.0.iter().filter_map(|it| stamp(it)).max()
    }

    fn findings(&self, is_scaled_to_zero: bool) -> Vec<Verdict> {
        let summary = self.summary();
        let counted = self.0.iter().filter(|it| !(is_scaled_to_zero && it["type"] == "Available"));
        counted.filter_map(|condition| finding(condition, summary)).collect()
    }
}

fn finding(condition: &Value, summary: Overall) -> Option<Verdict> {
    let (type_, reason) = (text(&condition["type"]), text(&condition["reason"]));
    let is_serving = summary != Overall::None;
    let fault: fn(String) -> Verdict = if is_serving { degraded } else { waiting };
    let verdict: fn(String) -> Verdict = match (polarity(type_), truth(condition)) {
        (Sense::Bad, Some(true)) => fault,
        // Some operators list only the conditions that hold, and give them no status.
        (Sense::Bad, None) if condition["status"].is_null() => fault,
        // PartiallyReady, beside Ready, is a step that it has passed.
        (Sense::Impaired, Some(true)) if summary == Overall::Ready && type_.ends_with("Ready") => return None,
        (Sense::Impaired, Some(true)) => degraded,
        (Sense::Bad | Sense::Impaired, _) => return None,

        (Sense::Good, Some(true)) if !is_serving && is_failure(reason) => fault,
        (Sense::Good, Some(true)) => return None,
        (Sense::Good, None) if condition["status"].is_null() => return None,
        (Sense::Good, None) if condition["status"] == "Degraded" => degraded,
        (Sense::Good, _) if type_ == "Ready" => waiting,
        (Sense::Good, _) if is_switched_off(reason) => return None,
        (Sense::Good, _) if !is_serving => waiting,
        // The summary has weighed the parts (`BackupReady`), but not what is said of the whole (`Synced`).
        (Sense::Good, Some(false)) if split(type_).len() == 1 || type_.ends_with("Synced") => degraded,
        (Sense::Good, _) => return None,

        // As on a Deployment, Progressing may stay true at the end, and only its reason tells.
        (Sense::Busy, Some(true)) if type_ == "Progressing" && is_arrival(reason) => return None,
        (Sense::Busy, Some(true)) => moving,
        (Sense::Busy, Some(false)) if sense(reason) == Sense::Bad => fault,
        (Sense::Neutral, Some(false)) if !is_serving && is_failure(reason) => fault,
        (Sense::Busy | Sense::Neutral, _) => return None,
    };
    Some(verdict(explain(condition)))
}

fn is_arrival(reason: &str) -> bool {
    split(reason).last().is_some_and(|last| sense(last) == Sense::Good && last != "created")
}

fn is_switched_off(reason: &str) -> bool {
    ["Disabled", "NotApplicable", "NotEnabled", "NotNeeded", "NotRequired"].iter().any(|end| reason.ends_with(end))
}

/// Where only its reason speaks against a condition, it takes an outright error: `NotFound` may be as it should.
fn is_failure(reason: &str) -> bool {
    sense(reason) == Sense::Bad && split(reason).iter().any(|word| word.starts_with("fail") || word.starts_with("err"))
}

/// `None` for Unknown, or anything else.
fn truth(condition: &Value) -> Option<bool> {
    condition["status"].as_bool().or_else(|| text(&condition["status"]).to_ascii_lowercase().parse().ok())
}

/// The generation that a condition is about. Zero is how Go writes one that was never set.
fn stamp(condition: &Value) -> Option<i64> {
    condition["observedGeneration"].as_i64().filter(|generation| *generation > 0)
}
