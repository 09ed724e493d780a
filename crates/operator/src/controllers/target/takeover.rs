//! The last step of taking over a Helm release.

use tranche_plan::rollout::Event;
use tranche_render::RenderedPolicy;

use super::{announce::tell, inputs::TargetInputs, work::Worker};

/// A member that fails for a moment is asked so many times, with the turn's back-off in between.
const TRIES: usize = 3;

impl Worker<'_> {
    /// Deletes Helm's record of each release that these policies have taken over. It comes before the status that says that the
    /// cluster is compliant, so that a crash cannot skip it. A record that stays is no reason to fail the cluster.
    pub(super) async fn delete_helm_records(&self, inputs: &TargetInputs, policies: &[RenderedPolicy]) {
        let Some(session) = self.session() else { return };
        let moving = policies.iter().filter(|policy| !inputs.target.spec.pin.frozen.contains(&policy.name));
        for (namespace, release) in moving.filter_map(|policy| policy.adopted_release.as_ref()) {
            let (mut outcome, mut backoff) =
                (session.delete_helm_record(namespace, release).await, self.turn.retries.clone());
            for _ in 1..TRIES {
                if outcome.as_ref().is_err_and(|failure| !failure.lasting) {
                    tokio::time::sleep(backoff.wait()).await;
                    outcome = session.delete_helm_record(namespace, release).await;
                }
            }
            let Err(failure) = outcome else { continue };
            let message = format!(
                "{}: Helm still has its record of the release {release}, and helm uninstall would delete the objects: {}. Run there: \
                 kubectl -n {namespace} delete secret -l owner=helm,name={release}",
                inputs.cluster.name(),
                tranche_api::one_line(&failure.message, 500),
            );
            tell(self.deps, inputs, vec![Event { warning: true, reason: "HelmRecordKept".into(), message }]);
        }
    }
}
