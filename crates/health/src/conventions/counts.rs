//! Counts of parts: `readyReplicas` against `replicas`, `updatedNodes` against `desiredNodes`.

use serde_json::Value;
use tranche_api::Verdict;

use super::words::{is_in, split};
use crate::{
    fields::number,
    verdict::{degraded, moving, waiting},
};

pub fn findings(object: &Value) -> Vec<Verdict> {
    let mut findings = Vec::new();
    for (key, count) in counts(&object["status"]) {
        let words = split(key);
        let (qualities, noun): (Vec<_>, Vec<_>) =
            words.iter().map(String::as_str).partition(|word| is_in("available healthy ready updated", word));
        let ([quality], Some(wanted)) = (qualities.as_slice(), wanted(object, &noun.concat())) else { continue };
        let message = format!("status.{key} is {count}, of {wanted}");
        findings.extend(match *quality {
            _ if count >= wanted => None,
            "updated" => updates_all(object).then(|| moving(message)),
            _ if count == 0 => Some(waiting(message)),
            _ => Some(degraded(message)),
        });
    }
    let status = &object["status"];
    let has_old = status["updatedReplicas"].as_i64().is_some_and(|updated| updated < number(&status["replicas"]));
    if has_old && updates_all(object) {
        findings.push(moving("old replicas are still running"));
    }
    findings
}

fn counts(map: &Value) -> impl Iterator<Item = (&String, i64)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_i64()?)))
}

/// How many there should be of `noun`, which is in lower case.
fn wanted(object: &Value, noun: &str) -> Option<i64> {
    let find =
        |map: &str, name: &str| counts(&object[map]).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1);
    let nouns = match noun {
        "" => &["replicas", "size", ""][..],
        "number" | "numberscheduled" => &["numberscheduled"],
        _ => &[noun],
    };
    nouns.iter().find_map(|noun| {
        let stated = ["desired", "expected", "total"].iter().find_map(|it| find("status", &format!("{it}{noun}")));
        stated.or_else(|| find("spec", noun)).or_else(|| find("status", noun))
    })
}

/// As in a StatefulSet, a partition or OnDelete keeps some replicas on the old version by design.
fn updates_all(object: &Value) -> bool {
    let strategy = &object["spec"]["updateStrategy"];
    let is_set = |partition: &Value| !partition.is_null() && *partition != 0;
    strategy["type"] != "OnDelete"
        && !is_set(&strategy["partition"])
        && !is_set(&strategy["rollingUpdate"]["partition"])
}
