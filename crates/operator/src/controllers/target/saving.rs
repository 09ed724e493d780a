//! Taking a turn's backup.

use futures::{StreamExt, TryStreamExt, stream};
use tranche_api::{BackupHead, Failure, ObjectId, Reason};
use tranche_plan::target::{ObjectState, backups_kept};

use super::{inputs::TargetInputs, work::Worker};
use crate::{
    member::{direct::READS_AT_ONCE, observed::Observed, relayed::cannot_read},
    runtime::reconcile::PassError,
    storage::backups::{self, Backup},
};

impl Worker<'_> {
    /// Saves those of these objects that exist, and then prunes the cluster's older backups.
    pub(super) async fn save(
        &self,
        inputs: &TargetInputs,
        observed: &Observed<'_>,
        ids: Vec<ObjectId>,
    ) -> Result<(), Failure> {
        let failed = |failure: Failure| match failure.reason {
            Reason::Unreachable => failure,
            _ => Failure { reason: Reason::BackupFailed, ..failure.about("its backup failed, so nothing is changed") },
        };
        let backup = self.gather(inputs, observed, ids).await.map_err(failed)?;
        let (rollout, cluster, pin) = (&inputs.rollout, inputs.cluster.name(), &inputs.target.spec.pin);
        let head = BackupHead {
            rollout: rollout.name.clone(),
            cluster: cluster.to_owned(),
            time: pin.started_at.0,
            revision: pin.revision,
            objects: backup.items.len(),
        };
        backups::save(self.hub, rollout, &head, &backup).await.map_err(|error| {
            // The name of the Secret would keep the clusters that fail alike from being grouped.
            let message = error.to_string().replace(&head.name(), "…");
            let lasting = error.is_permanent();
            failed(Failure { lasting, ..Failure::transient(Reason::BackupFailed, message) })
        })?;

        let (all, keep) = (backups::list(self.hub, rollout, cluster), inputs.backups_kept.unwrap_or(u32::MAX));
        let kept = backups_kept(&all, keep as usize, pin.stable.as_ref().map(|stable| stable.revision));
        let is_old = |other: &BackupHead| other.name() != head.name() && !kept.contains(&other);
        backups::delete(self.hub, (rollout, Some(cluster)), is_old).await.unwrap_or_else(|error| error.log());
        Ok(())
    }

    async fn gather(
        &self,
        inputs: &TargetInputs,
        observed: &Observed<'_>,
        ids: Vec<ObjectId>,
    ) -> Result<Backup, Failure> {
        let member = self.member.as_deref().filter(|_| inputs.cluster.spec.open_cluster_management.is_none());
        let member = member.ok_or_else(cannot_read)?;
        let copy = |id: ObjectId| async move {
            let copy = match (observed.resources.get(&id), observed.object_states.get(&id)) {
                (Some(resource), _) => member.copy((resource, &id)).await,
                (None, Some(ObjectState::Blind(failure))) => Err(failure.clone()),
                (None, _) => Ok(None),
            };
            copy.map_err(|failure| failure.about(&id)).map(|copy| (id, copy))
        };
        let copies: Vec<_> = stream::iter(ids).map(copy).buffered(READS_AT_ONCE).try_collect().await?;
        let mut backup = Backup::default();
        for (id, copy) in copies {
            let Some(copy) = copy else {
                backup.added.extend(observed.objects.contains_key(&id).then(|| id.to_string()));
                continue;
            };
            // Of an object whose manifest is no longer at hand, nobody can say that it holds no secret.
            let mut versions = observed.versions.iter().filter(|((other, _), _)| *other == id).peekable();
            if versions.peek().is_none() || versions.any(|(_, version)| version.object.sensitive) {
                backup.sensitive.push(backup.items.len());
            }
            backup.items.push(copy);
        }
        Ok(backup)
    }
}
