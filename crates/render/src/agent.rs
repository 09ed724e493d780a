//! What a cluster cannot be given through an Open Cluster Management agent.

use tranche_api::{DriftMode, Existing, Failure, Reason, Treatment, marks, sent_bytes};

use crate::{Object, RenderedPolicy};

/// The hub's webhook takes 500 KiB of manifests in a ManifestWork. The rest is room for tranche's marks.
const MAX_BYTES: usize = 498 << 10;
/// An agent may look only every 19 s. A Job that went unseen would be run again.
const MIN_JOB_SECONDS: i64 = 60;

/// The first thing that these policies ask for and an agent cannot do. `has_account` is for the rollout's `serviceAccount`.
pub fn beyond_agent(policies: &[RenderedPolicy], has_account: bool) -> Option<Failure> {
    let refuse = |what: &str| {
        let message = format!(
            "{what} does not work through Open Cluster Management. Leave it out, or give the cluster a kubeconfig"
        );
        Failure::permanent(Reason::Rejected, message)
    };
    if has_account && !policies.is_empty() {
        return Some(refuse("the rollout's serviceAccount"));
    }
    policies.iter().find_map(|policy| {
        let failure = match policy.drift {
            _ if policy.inform => refuse("remediation: Inform"),
            DriftMode::Report | DriftMode::Ignore => refuse("a drift.mode other than Correct"),
            DriftMode::Correct => {
                policy.objects.iter().find_map(|(_, object)| Some(refuse(beyond(policy, object)?).about(&object.id)))?
            }
        };
        Some(failure.in_policy(&policy.name))
    })
}

fn beyond(policy: &RenderedPolicy, object: &Object) -> Option<&'static str> {
    let (manifest, id) = (&*object.manifest, &object.id);
    let life = manifest["spec"]["ttlSecondsAfterFinished"].as_i64().filter(|_| id.is_job());
    let bytes =
        || object.text.as_ref().map_or_else(|| sent_bytes(&manifest.to_string()), |text| sent_bytes(text.as_str()));
    Some(match object.treatment {
        Treatment::Absent => "absent",
        Treatment::Own(Existing::Adopt) => "existing: Adopt",
        _ if !object.retain.is_empty() => "drift.retain",
        _ if policy.checks.for_object(id).is_some() => "a health check",
        _ if manifest["metadata"]["annotations"][marks::APPROVE_CSV].is_string() => marks::APPROVE_CSV,
        _ if manifest["metadata"]["generateName"].is_string() => "generateName",
        _ if life.is_some_and(|seconds| seconds < MIN_JOB_SECONDS) => "a ttlSecondsAfterFinished under 60",
        _ if bytes() > MAX_BYTES => "an object of more than 498 KiB",
        _ => return None,
    })
}
