//! Putting back one object that has drifted.

use jiff::Timestamp;
use tranche_delivery::{CallError, Writer};
use tranche_plan::target::{self, Repair};

use super::{inputs::TargetInputs, work::Worker};
use crate::member::{blame, observed::Observed};

impl Worker<'_> {
    pub(super) async fn repair(&mut self, inputs: &TargetInputs, observed: &Observed<'_>, repair: Repair) {
        let (pin, owner) = (&inputs.target.spec.pin, inputs.rollout.to_string());
        let Repair { id, digest, seen, .. } = repair.clone();
        // The mark says which turn has written the object, and this is no write of the present one.
        let revision = seen.as_ref().and_then(|seen| seen.revision).or(self.reporter.status.lock().revision);
        let writer = Writer {
            owner: &owner,
            cluster: inputs.cluster.name(),
            revision: revision.unwrap_or(pin.revision),
            rules: pin.rules,
        };
        let version = digest.and_then(|digest| observed.versions.get(&(id.clone(), digest)));
        let result = match (self.member.as_deref(), observed.resources.get(&id), version, seen.as_deref()) {
            _ if !inputs.allow_writing(self.hub, self.key, self.waker) => Err(CallError::Changed),
            (Some(member), Some(resource), Some(version), seen) => {
                let manifest = version.object.whole_manifest();
                member.repair((resource, &id), &blame::desired(version.object, &manifest, writer), seen).await
            }
            (Some(member), Some(resource), None, Some(seen)) if !member.is_relayed() => {
                member.delete((resource, &id), seen).await.map(|()| Vec::new())
            }
            _ => Err(CallError::Changed),
        };
        let now = Timestamp::now();
        match result {
            Ok(kept) => {
                tracing::info!(object = %id, "repaired");
                self.deps.metrics.repair_tried(&inputs.rollout, true);
                self.memory.repaired(&repair, now);
                target::repaired(&mut self.reporter.status.lock(), &id, &kept, now);
            }
            Err(CallError::Changed) => self.memory.failed(&id, None, now),
            Err(CallError::Trouble(refusal)) => {
                self.deps.metrics.repair_tried(&inputs.rollout, false);
                self.memory.failed(&id, Some(refusal), now);
            }
        }
    }
}
