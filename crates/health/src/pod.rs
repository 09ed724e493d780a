//! Pods. Their messages also explain a workload, so they never name the pod: its name differs on every cluster, and
//! failures are grouped by their message.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{condition, explain, is_behind, items, number, text},
    verdict::{UNSEEN, failed, moving, waiting},
};

pub fn judge(pod: &Value) -> Verdict {
    let status = &pod["status"];
    match text(&status["phase"]) {
        "Succeeded" => Verdict::READY,
        "Failed" if status["reason"].is_string() => failed(explain(status)),
        "Failed" => failed(cause(pod).unwrap_or_else(|| "it has failed".into())),
        _ if condition(pod, "Ready", "True").is_none() => match cause(pod).or_else(|| unready(pod)) {
            // Being settled while not ready tells a cause from a pod that is merely starting.
            Some(cause) => Verdict { settled: true, ..waiting(cause) },
            None => waiting("its containers are starting"),
        },
        // Kubelets before 1.34 report no generation.
        _ if is_behind(pod) => moving(UNSEEN),
        // Such a pod is there to do a task, which may yet fail.
        _ if matches!(text(&pod["spec"]["restartPolicy"]), "Never" | "OnFailure") => moving("it has not completed"),
        _ => Verdict::READY,
    }
}

/// What the verdicts on a workload's pods say is wrong. A live pod's cause comes before one that has failed, which may
/// be left over from long ago; ties go by the words, so that the choice is stable.
pub fn pod_cause<'a>(pods: impl Iterator<Item = &'a Verdict>) -> Option<String> {
    let causes = pods.filter(|pod| pod.settled && !pod.passes());
    causes.min_by_key(|pod| (pod.failed, &pod.message)).map(|pod| pod.message.clone())
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["status"]["initContainerStatuses"]).iter().chain(items(&pod["status"]["containerStatuses"]))
}

fn cause(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(explain(unscheduled));
    }
    containers(pod).find_map(|container| {
        let (name, state) = (text(&container["name"]), &container["state"]);
        match text(&state["waiting"]["reason"]) {
            "" | "ContainerCreating" | "PodInitializing" => {
                exit(&state["terminated"]).map(|exit| format!("container {name} {exit}"))
            }
            // The kubelet alternates between the two, and the message should not.
            "ErrImagePull" | "ImagePullBackOff" => {
                Some(format!("ImagePullBackOff: container {name} cannot pull {}", text(&container["image"])))
            }
            "CrashLoopBackOff" => {
                let exit = exit(&container["lastState"]["terminated"]).unwrap_or_else(|| "keeps exiting".into());
                Some(format!("CrashLoopBackOff: container {name} {exit}"))
            }
            _ => Some(format!("container {name}: {}", explain(&state["waiting"]))),
        }
    })
}

/// How a container ended, if badly. Its termination message is left out: a program may have put anything there.
fn exit(terminated: &Value) -> Option<String> {
    let code = Some(number(&terminated["exitCode"])).filter(|code| *code != 0)?;
    Some(match text(&terminated["reason"]) {
        "" | "Error" => format!("exited with code {code}"),
        reason => format!("exited with code {code} ({reason})"),
    })
}

fn unready(pod: &Value) -> Option<String> {
    let container = containers(pod).find(|it| it["ready"] == false && it["state"]["running"].is_object())?;
    Some(format!("container {} is running but not ready", text(&container["name"])))
}
