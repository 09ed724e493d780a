//! Taking a turn's backup.

use futures::{StreamExt, TryStreamExt, stream};
use tranche_api::{BackupHead, ObjectId, Reason, Trouble};
use tranche_plan::target::{Sight, backups_kept};

use super::{
    orders::Orders,
    view::{Observed, READS_AT_ONCE},
    work::Worker,
};
use crate::Backup;

impl Worker<'_> {
    /// Saves those of these objects that exist, and then prunes the cluster's older backups.
    pub(super) async fn save(
        &self,
        orders: &Orders,
        observed: &Observed<'_>,
        ids: Vec<ObjectId>,
    ) -> Result<(), Trouble> {
        let failed = |trouble: Trouble| match trouble.reason {
            Reason::Unreachable => trouble,
            _ => Trouble { reason: Reason::BackupFailed, ..trouble.about("its backup failed, so nothing is changed") },
        };
        let backup = self.gather(orders, observed, ids).await.map_err(failed)?;
        let (rollout, cluster, pin) = (&orders.rollout, orders.cluster.name(), &orders.target.spec.pin);
        let head = BackupHead {
            rollout: rollout.name.clone(),
            cluster: cluster.to_owned(),
            time: pin.started_at.0,
            revision: pin.revision,
            objects: backup.items.len(),
        };
        self.hub.save_backup(rollout, &head, &backup).await.map_err(|error| {
            // The name of the Secret would keep the clusters that fail alike from being grouped.
            let message = error.to_string().replace(&head.name(), "…");
            let lasting = matches!(error.code, Some(400 | 403 | 413 | 422));
            failed(Trouble { lasting, ..Trouble::passing(Reason::BackupFailed, message) })
        })?;

        let (all, keep) = (self.hub.backups(rollout, cluster), orders.backups_kept.unwrap_or(u32::MAX));
        let kept = backups_kept(&all, keep as usize, pin.stable.as_ref().map(|stable| stable.revision));
        let is_old = |other: &BackupHead| other.name() != head.name() && !kept.contains(&other);
        self.hub.drop_backups((rollout, Some(cluster)), is_old).await.unwrap_or_else(|error| error.log());
        Ok(())
    }

    async fn gather(&self, orders: &Orders, observed: &Observed<'_>, ids: Vec<ObjectId>) -> Result<Backup, Trouble> {
        let view = self.view.as_ref().filter(|_| orders.cluster.spec.open_cluster_management.is_none());
        let session = &view.ok_or_else(cannot_read)?.session;
        let copy = |id: ObjectId| async move {
            let copy = match (observed.resources.get(&id), observed.sights.get(&id)) {
                (Some(resource), _) => session.copy(resource, &id).await,
                (None, Some(Sight::Blind(trouble))) => Err(trouble.clone()),
                (None, _) => Ok(None),
            };
            copy.map_err(|trouble| trouble.about(&id)).map(|copy| (id, copy))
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

fn cannot_read() -> Trouble {
    let message = "live objects cannot be read through Open Cluster Management. Take spec.backup off the rollout";
    Trouble::lasting(Reason::BackupFailed, message)
}
