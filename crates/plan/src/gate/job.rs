//! What a gate's Job or Pod says. Only a test that has run can fail: all else is inconclusive, and never rolls a change back.

use jiff::SignedDuration;
use serde_json::Value;
use tranche_api::{Gate, marks, one_line};

use crate::rollout::GateResult;

/// A pod that has no node gets this many of the gate's intervals, since an autoscaler takes minutes to bring one.
const INTERVALS_TO_START: i32 = 4;
const TERMINATION_MESSAGE_BYTES: usize = 180;

/// A Job or a Pod, as it was last read.
#[derive(Default)]
pub struct JobSighting {
    /// The object.
    pub object: Value,
    /// A Job's pods, or the Pod itself; `None` where pods cannot be seen.
    pub pods: Option<Vec<Value>>,
}

/// Follows one Job or Pod to its end.
#[derive(Default)]
pub struct JobFollower {
    has_started: bool,
    /// The last cause for which a pod did not run to its end.
    hindrance: Option<String>,
    exit: Option<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == type_ && it["status"] == status)
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| pod["status"][list].as_array()).flatten()
}

/// The containers that are the test. A sidecar is ended with a signal, however the test went.
fn test_containers(pod: &Value) -> impl Iterator<Item = &Value> {
    let init = pod["spec"]["initContainers"].as_array().into_iter().flatten();
    let sidecars = init.filter(|container| container["restartPolicy"] == "Always");
    containers(pod).filter(move |container| sidecars.clone().all(|sidecar| sidecar["name"] != container["name"]))
}

/// Why a pod was taken away, if it was. Its containers' exit codes then say nothing.
fn disruption(pod: &Value) -> Option<String> {
    let reason = condition(pod, "DisruptionTarget", "True").map_or(&pod["status"]["reason"], |it| &it["reason"]);
    match text(reason) {
        "" | "DeadlineExceeded" => None,
        reason => Some(format!("its pod was evicted ({reason})")),
    }
}

fn unpullable(container: &Value) -> Option<String> {
    let reasons = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
    reasons
        .contains(&text(&container["state"]["waiting"]["reason"]))
        .then(|| format!("its image {} cannot be pulled", text(&container["image"])))
}

fn stuck(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(format!("its pod cannot be scheduled: {}", text(&unscheduled["message"])));
    }
    let mut states = containers(pod).flat_map(|it| [&it["state"]["waiting"], &it["state"]["terminated"]]);
    let state = states.find(|state| text(&state["reason"]).starts_with("Create") || state["reason"] == "StartError")?;
    Some(format!("its container cannot start ({}): {}", text(&state["reason"]), text(&state["message"])))
}

fn bad_exit(container: &Value) -> Option<String> {
    let states = [&container["state"]["terminated"], &container["lastState"]["terminated"]];
    let ended = states.into_iter().find(|it| it["exitCode"].as_i64().is_some_and(|code| code != 0))?;
    let reason = match text(&ended["reason"]) {
        "StartError" | "ContainerStatusUnknown" => return None,
        "" | "Error" => String::new(),
        reason => format!(" ({reason})"),
    };
    let message = one_line(text(&ended["message"]), TERMINATION_MESSAGE_BYTES);
    Some(format!("exit code {}{reason}{}{message}", ended["exitCode"], if message.is_empty() { "" } else { ": " }))
}

/// The command that shows the log. It names nothing that differs between clusters.
fn log_command(object: &Value) -> String {
    let metadata = &object["metadata"];
    let subject = match object["kind"] == "Job" {
        true => format!("-l {}={} --tail=-1", marks::GATE, text(&metadata["labels"][marks::GATE])),
        false => text(&metadata["name"]).to_owned(),
    };
    format!("On the cluster: kubectl -n {} logs {subject}", text(&metadata["namespace"]))
}

impl JobFollower {
    /// The answer for `manifest`, if there is one `elapsed` after the gate was asked. `waited` is the time since it was created.
    pub fn judge(
        &mut self,
        (gate, manifest): (&Gate, &Value),
        JobSighting { object, pods }: &JobSighting,
        (elapsed, waited): (SignedDuration, SignedDuration),
    ) -> Option<GateResult> {
        if condition(object, "Complete", "True").is_some() || object["status"]["phase"] == "Succeeded" {
            return Some(GateResult::Pass);
        }
        self.has_started |= pods.is_none() && object["status"]["ready"].as_i64() > Some(0);
        let mut is_running = false;
        for pod in pods.iter().flatten() {
            if let Some(cause) = disruption(pod) {
                self.hindrance = Some(cause);
            } else if pod["metadata"]["deletionTimestamp"].is_null() {
                if let Some(cause) = containers(pod).find_map(unpullable) {
                    return Some(GateResult::Miss(cause));
                }
                is_running |= test_containers(pod).any(|container| container["state"]["running"].is_object());
                self.exit = test_containers(pod).find_map(bad_exit).or(self.exit.take());
                self.hindrance = stuck(pod).or(self.hindrance.take().filter(|_| !is_running));
            }
        }
        self.has_started |= is_running;

        let failed =
            |what: &str| GateResult::Fail(format!("{}. {}", what.trim_end_matches('.'), log_command(manifest)));
        let missed = |otherwise: &str| GateResult::Miss(self.hindrance.clone().unwrap_or(otherwise.into()));
        let ending = condition(object, "Failed", "True")
            .or((object["status"]["phase"] == "Failed").then_some(&object["status"]));
        let is_past_deadline = ending.is_some_and(|ending| ending["reason"] == "DeadlineExceeded");
        let timeout = gate.timeout.get().unwrap_or_default();
        let time_to_start = gate.interval.get().unwrap_or_default().saturating_mul(INTERVALS_TO_START);
        let is_stuck = self.hindrance.is_some() && !is_running && waited >= time_to_start;
        Some(match (&self.exit, ending) {
            (_, None) if elapsed < timeout && !is_stuck => return None,
            (_, Some(_)) if is_past_deadline && self.has_started => failed("it ran past its activeDeadlineSeconds"),
            (Some(exit), _) if !is_past_deadline => failed(exit),
            (_, Some(_)) if is_past_deadline => missed("it ran out of time, and was not seen to start"),
            (_, Some(ending)) if pods.is_none() => failed(&format!("its Job has failed ({})", text(&ending["reason"]))),
            (_, Some(_)) => missed("its pod was evicted or deleted before it ended"),
            (_, None) if self.has_started && self.hindrance.is_none() => {
                failed(&format!("it has not ended in {}", gate.timeout))
            }
            (_, None) => {
                missed(&format!("it has not started in {}. Look at the Events of its namespace", gate.timeout))
            }
        })
    }
}
