//! OpenShift's MachineConfigPool.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{condition, explain, is_stale, number, text},
    verdict::{degraded, moving, outdated, waiting},
};

/// `Degraded` itself comes last, since it often has no message.
const FAULTS: [&str; 3] = ["NodeDegraded", "RenderDegraded", "Degraded"];

pub fn judge(pool: &Value) -> Verdict {
    let status = &pool["status"];
    let count = |field: &str| number(&status[field]);
    let (all, updated, unavailable) =
        (count("machineCount"), count("updatedMachineCount"), count("unavailableMachineCount"));
    let wanted = text(&pool["spec"]["configuration"]["name"]);
    let is_updated = condition(pool, "Updated", "True").is_some() && status["configuration"]["name"] == wanted;
    // Pausing the workers is how their reboots are put off, so there is nothing to wait for.
    let settled = is_updated || pool["spec"]["paused"] == true;
    let fault = FAULTS.iter().find_map(|type_| condition(pool, type_, "True")).map(explain);
    let progress = || match updated < all {
        true => format!("{updated} of {all} machines are updated"),
        false if unavailable > 0 => format!("{} of {all} machines are available", all.saturating_sub(unavailable)),
        false => "its machines do not have its newest configuration yet".to_owned(),
    };
    let verdict = match fault {
        fault if all > 0 && unavailable >= all => waiting(fault.unwrap_or_else(progress)),
        Some(fault) => Verdict { settled, ..degraded(fault) },
        None if unavailable > 0 => Verdict { settled, ..degraded(progress()) },
        None if settled => Verdict::READY,
        None => moving(progress()),
    };
    if is_stale(pool) { outdated(verdict) } else { verdict }
}
