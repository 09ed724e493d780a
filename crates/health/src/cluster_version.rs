//! OpenShift's ClusterVersion.

use serde_json::Value;
use tranche_api::{Update, Upgrade, Verdict, one_line};

use crate::{
    fields::{condition, explain, is_stale, items, text, with_cause},
    verdict::{degraded, outdated, waiting},
};

const MESSAGE_BYTES: usize = 256;

pub fn judge(object: &Value) -> Verdict {
    let unfinished = unfinished(object);
    let verdict = match (condition(object, "Failing", "True"), unfinished) {
        (Some(failing), unfinished) if condition(object, "Available", "True").is_some() => {
            Verdict { settled: unfinished.is_none(), ..degraded(explain(failing)) }
        }
        (Some(failing), _) => waiting(explain(failing)),
        (None, Some(unfinished)) => waiting(unfinished),
        (None, None) => condition(object, "Available", "False").map_or(Verdict::READY, |it| waiting(explain(it))),
    };
    if is_stale(object) { outdated(verdict) } else { verdict }
}

/// The release that is asked for, or else the one that the cluster is heading for.
fn wanted(object: &Value) -> &Value {
    let asked = &object["spec"]["desiredUpdate"];
    if name(asked).is_some() { asked } else { &object["status"]["desired"] }
}

fn name(release: &Value) -> Option<&str> {
    [text(&release["version"]), text(&release["image"])].into_iter().find(|name| !name.is_empty())
}

fn is_wanted(object: &Value, entry: &Value) -> bool {
    let wanted = wanted(object);
    ["version", "image"].iter().all(|field| text(&wanted[field]).is_empty() || wanted[field] == entry[field])
}

/// The condition by which the cluster declines the release: it knows of no such update, or cannot fetch or accept it.
fn refusal(object: &Value) -> Option<&Value> {
    condition(object, "Invalid", "True").or_else(|| condition(object, "ReleaseAccepted", "False"))
}

/// Why the cluster is not at the wanted release, if it is not.
fn unfinished(object: &Value) -> Option<String> {
    // The history is newest first. An older entry names a release that the cluster has since left.
    let latest = &object["status"]["history"][0];
    if latest["state"] == "Completed" && is_wanted(object, latest) {
        return None;
    }
    let cause = refusal(object).or_else(|| condition(object, "Progressing", "True"));
    let name = name(wanted(object)).unwrap_or("its version");
    Some(with_cause(format!("{name} is not Completed"), cause.unwrap_or(&Value::Null)))
}

/// How far the cluster has got towards the wanted release.
pub fn update(object: &Value) -> Option<Update> {
    let (history, latest) = (items(&object["status"]["history"]), &object["status"]["history"][0]);
    let has_begun = !latest.is_null() && is_wanted(object, latest);
    let progress = ["True", "False"].iter().find_map(|status| condition(object, "Progressing", status));
    // Until it has begun, the conditions speak of the release before.
    let progress = progress.filter(|_| has_begun).map(|it| text(&it["message"]));
    let refusal = refusal(object).filter(|_| !is_stale(object) && !has_begun);
    let from = history.iter().skip(usize::from(has_begun)).find(|entry| entry["state"] == "Completed");
    let upgrade = Upgrade {
        from: from.and_then(name).map(|name| one_line(name, MESSAGE_BYTES)),
        // One that is asked for by its image gets a version once it has been fetched.
        to: one_line(name(if has_begun { latest } else { wanted(object) })?, MESSAGE_BYTES),
        percent: match has_begun && latest["state"] == "Completed" {
            true => 100,
            false => progress.and_then(percent).unwrap_or(0).min(99),
        },
        message: one_line(
            refusal.map(|it| text(&it["message"])).or(progress).unwrap_or("it has not begun"),
            MESSAGE_BYTES,
        ),
    };
    Some(Update::Platform { begun: text(&latest["version"]).to_owned(), upgrade })
}

/// No field has it: only a message such as `Working towards 4.19.1: 560 of 875 done (64% complete)`.
fn percent(message: &str) -> Option<u32> {
    message.split_once("% complete")?.0.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
