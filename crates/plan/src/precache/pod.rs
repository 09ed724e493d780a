//! The pod that makes a kubelet pull one image, and what its status says of that.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tranche_api::marks;

use super::{
    access::PullAccess,
    json::{items, text},
    wants::Want,
};

/// No image can have this, since every container's `/dev/null` is a device. So nothing runs, and no shell is needed.
const NO_COMMAND: &str = "/dev/null/tranche-pre-cache";
/// The reasons for waiting that a kubelet gives only once it has the image. The first is for one that would run as
/// root, and CRI-O gives the second for a command that is not there.
const PAST_THE_PULL: [&str; 6] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "PreCreateHookError",
    "PreStartHookError",
    "RunContainerError",
    "CrashLoopBackOff",
];
/// How containerd and CRI-O pass on a registry's verdict, as against a failure to reach it.
const VERDICTS: [&str; 7] = [
    "no match for platform in manifest",
    "manifest unknown",
    "name unknown",
    "access denied",
    "unauthorized",
    "403 forbidden",
    "no basic auth credentials",
];

/// It meets the `restricted` Pod Security Standard. It names no user, since OpenShift allows each namespace its own.
pub fn pod(
    (mark, name, node): (&str, &str, &str),
    want: &Want,
    access: &PullAccess,
    life: SignedDuration,
    sized: bool,
) -> Value {
    let size = json!({"cpu": "10m", "memory": "32Mi"});
    let container = json!({
        "name": "pull",
        "image": want.image,
        "imagePullPolicy": "IfNotPresent",
        "command": [NO_COMMAND],
        "resources": sized.then(|| json!({"requests": size, "limits": size})),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
    });
    // A mesh's sidecar would run, and would be pulled too.
    let labels = json!({marks::PRE_CACHE: mark, "sidecar.istio.io/inject": "false"});
    let annotations = json!({"linkerd.io/inject": "disabled"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": access.namespace, "name": name, "labels": labels, "annotations": annotations},
        "spec": {
            "nodeName": node,
            "tolerations": want.placement.tolerations,
            "serviceAccountName": access.account,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "imagePullSecrets": access.secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "restartPolicy": "Never",
            // It stops by itself if the operator never comes back.
            "activeDeadlineSeconds": life.as_secs().saturating_add(60).clamp(60, i32::MAX.into()),
            "terminationGracePeriodSeconds": 0,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        },
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum PullOutcome {
    Pulling,
    Pulled,
    Failed {
        cause: String,
        lasting: bool,
    },
    /// The kubelet has refused or evicted it, as when the node is full.
    TurnedAway(String),
}

pub fn outcome(pod: &Value) -> PullOutcome {
    let status = &pod["status"];
    let container = items(&status["containerStatuses"]).iter().find(|it| it["name"] == "pull").unwrap_or(&Value::Null);
    let waiting = &container["state"]["waiting"];
    let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
    let failed = |reason, message, lasting| PullOutcome::Failed { cause: format!("{reason}: {message}"), lasting };
    match reason {
        _ if !text(&container["imageID"]).is_empty() || PAST_THE_PULL.contains(&reason) => PullOutcome::Pulled,
        "InvalidImageName" | "SignatureValidationFailed" | "ErrImageNeverPull" => failed(reason, message, true),
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" | "ImageInspectError" => {
            failed(reason, message, is_registrys_verdict(message))
        }
        _ if status["phase"] == "Failed" => {
            PullOutcome::TurnedAway(format!("{}: {}", text(&status["reason"]), text(&status["message"])))
        }
        _ => PullOutcome::Pulling,
    }
}

/// Whether the registry has said that it lacks the image, or will not give it. Trying again does not fix that.
fn is_registrys_verdict(message: &str) -> bool {
    // CRI-O puts its mirrors' errors first, in brackets. A mirror need not have everything.
    let last = message.rsplit("]): ").next().unwrap_or(message).to_lowercase();
    // containerd ends with these words for a snapshot, a lease or a layer too, which a second try finds.
    let is_missing = last.contains("failed to resolve ") && last.contains(": not found");
    // An image's name or URL may hold any word.
    let prose: Vec<_> = last.split(' ').filter(|word| !word.contains('/')).collect();
    let prose = prose.join(" ");
    is_missing || VERDICTS.iter().any(|words| prose.contains(words))
}
