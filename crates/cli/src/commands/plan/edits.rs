//! What `plan` says of a rollout's own spec, and of the approvals that it needs.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use tranche_api::{FleetCluster, REMOVAL_STAGE, RolloutApproval, RolloutSpec};
use tranche_plan::rollout::{changed_fields, selects, stage_of, weakened_safeguards};

use super::report::{Finding, NeededApproval, Planned};
use crate::fleet::Fleet;

/// `before` has the spec as it was, and the clusters that were other than they will be.
pub fn review(
    planned: &mut Planned,
    before: Option<(&RolloutSpec, &BTreeMap<String, Arc<FleetCluster>>)>,
    after: &RolloutSpec,
    fleet: &Fleet,
) {
    let clusters = fleet.all_clusters();
    if let Some((before, earlier)) = before {
        let pairs = Vec::from_iter(clusters.iter().map(|it| (&**earlier.get(it.name()).unwrap_or(it), &**it)));
        (planned.weakened, planned.spec_changes) =
            (weakened_safeguards(before, after, &pairs), changed_fields(before, after));
    }
    let used: Vec<_> = clusters.iter().filter(|it| selects(after, it)).filter_map(|it| stage_of(after, it)).collect();
    let empty = after.strategy.stages.iter().filter(|stage| used.iter().all(|other| other.name != stage.name));
    planned
        .warnings
        .extend(empty.map(|stage| Finding::general(format!("the stage {} selects no cluster", stage.name))));
}

pub fn find_approvals(planned: &mut Planned, approvals: &BTreeMap<String, RolloutApproval>) {
    let guarded =
        planned.batches.iter().filter(|batch| batch.needs_approval).filter_map(|batch| batch.stage.as_deref());
    let mut stages: Vec<_> = guarded.chain((!planned.needs_approval.is_empty()).then_some(REMOVAL_STAGE)).collect();
    stages.dedup();
    let find = |stage: &str| {
        let serves = |approval: &&RolloutApproval| {
            let user = approval.status.as_ref().and_then(|status| status.revision);
            (&*approval.spec.rollout, &*approval.spec.stage) == (&*planned.name, stage)
                && Some(&approval.spec.digest) == planned.digest.as_ref()
                && (user.is_none() || (user == planned.revision && !planned.is_new && stage != REMOVAL_STAGE))
        };
        NeededApproval { stage: stage.to_owned(), approval: approvals.values().find(serves).map(ResourceExt::name_any) }
    };
    planned.approvals = stages.into_iter().map(find).collect();
}

/// The warning if a new approval would let nothing through. `digests` has each rollout's, where that is known.
pub fn stray_approval(approval: &RolloutApproval, digests: &[(String, Option<String>)]) -> Option<String> {
    let (name, spec) = (approval.name_any(), &approval.spec);
    match digests.iter().find(|(rollout, _)| *rollout == spec.rollout) {
        None => Some(format!("approval {name} is for the rollout {}, which is not there", spec.rollout)),
        Some((_, Some(digest))) if *digest != spec.digest => Some(format!(
            "approval {name} matches nothing: it has the digest {}, and {} has {digest}",
            spec.digest, spec.rollout
        )),
        Some(_) => None,
    }
}
