//! Argo CD's Application. It reports no generation, but `status.sync.comparedTo` repeats the spec that its status is about.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    difference::is_same,
    fields::{is_blank, items, text, with_cause},
    verdict::{UNSEEN, degraded, outdated, undecided, waiting},
};

pub const GROUP: &str = "argoproj.io";
pub const APPLICATION: &str = "Application";

pub fn application(object: &Value) -> Verdict {
    let (status, health) = (&object["status"], &object["status"]["health"]);
    let said = |state| with_cause(format!("its health is {state}"), health);
    let verdict = match text(&health["status"]) {
        // A ManifestWork of an earlier release asks for none of its fields.
        "" if is_blank(&object["spec"]) => return Verdict { silent: true, ..Verdict::READY },
        "" => return waiting(error(status).unwrap_or(UNSEEN)),
        "Missing" => waiting(unsynced(object).unwrap_or_else(|| said("Missing"))),
        "Degraded" => degraded(said("Degraded")),
        "Healthy" | "Suspended" => match unsynced(object) {
            None => Verdict::READY,
            Some(why) if is_stuck(status) => Verdict { settled: false, ..degraded(why) },
            Some(why) => undecided(why),
        },
        state => undecided(error(status).map_or_else(|| said(state), str::to_owned)),
    };
    match error(status) {
        _ if !is_behind(object) => verdict,
        // Argo CD does not compare a spec that it cannot use.
        Some(error) => Verdict { message: error.into(), ..outdated(verdict) },
        None => outdated(verdict),
    }
}

/// Whether its status says which spec it is about.
pub fn names_its_spec(object: &Value) -> bool {
    !is_blank(&object["status"]["sync"]["comparedTo"])
}

/// Whether its status is about another source or destination than it has now.
pub fn is_behind(object: &Value) -> bool {
    let (spec, compared) = (&object["spec"], &object["status"]["sync"]["comparedTo"]);
    let has_all_of = |field: &str| is_same(&spec[field], &compared[field], "/spec");
    // A hydrated Application has neither field.
    let source = ["sources", "source"].into_iter().find(|field| !is_blank(&spec[field]));
    let is_same_source =
        source.is_none_or(|field| has_all_of(field) && is_same(&compared[field], &spec[field], "/spec"));
    // Older releases add the server of a destination that is given by name.
    let is_same_destination = is_blank(&compared["destination"]) || has_all_of("destination");
    names_its_spec(object) && !(is_same_source && is_same_destination)
}

/// Why the cluster is not as the source says, if it is not. Once it is, a sync that failed on the way is of no account.
fn unsynced(object: &Value) -> Option<String> {
    let (status, operation) = (&object["status"], &object["status"]["operationState"]);
    match (text(&status["sync"]["status"]), text(&operation["phase"])) {
        (_, "Running" | "Terminating") => Some(with_cause("it is being synced".into(), operation)),
        ("Synced", _) => None,
        ("OutOfSync", "Failed" | "Error") => Some(with_cause("it is OutOfSync, and its sync failed".into(), operation)),
        ("OutOfSync", _) => Some("it is OutOfSync".into()),
        _ => Some(error(status).unwrap_or("it is not known whether it is in sync").into()),
    }
}

/// Whether Argo CD has tried to compare or to sync it, and could not.
fn is_stuck(status: &Value) -> bool {
    error(status).is_some() || matches!(text(&status["operationState"]["phase"]), "Failed" | "Error")
}

fn error(status: &Value) -> Option<&str> {
    let errors = items(&status["conditions"]).iter().filter(|condition| text(&condition["type"]).ends_with("Error"));
    errors.filter_map(|condition| condition["message"].as_str()).next()
}
