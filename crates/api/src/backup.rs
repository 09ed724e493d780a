//! Saving a cluster's objects before a turn changes them.

use jiff::Timestamp;
use kube::core::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labels, marks, names};

/// How backups are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BackupPolicy {
    /// For how many of its newest revisions a cluster's backups are kept.
    #[serde(default = "three")]
    #[schemars(range(min = 1, max = 100))]
    pub keep: u32,
}

fn three() -> u32 {
    3
}

/// Which backup some Secrets hold, as their labels say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BackupHead {
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// The FleetCluster's name.
    pub cluster: String,
    /// When the turn that took it began.
    pub time: Timestamp,
    /// The revision that the turn was about to bring.
    pub revision: u64,
    /// How many objects it holds.
    pub objects: usize,
}

impl BackupHead {
    /// The backup that a Secret is a part of, if any.
    pub fn new(secret: &ObjectMeta) -> Option<Self> {
        let label = |key| secret.labels.as_ref()?.get(key);
        Some(Self {
            rollout: label(marks::ROLLOUT)?.clone(),
            cluster: label(marks::CLUSTER)?.clone(),
            time: Timestamp::from_microsecond(label(marks::BACKUP)?.parse().ok()?).ok()?,
            revision: label(marks::REVISION)?.parse().ok()?,
            objects: label(marks::OBJECTS)?.parse().ok()?,
        })
    }

    /// The backups among some Secrets, oldest first. The first Secret of each is written last, and stands for it.
    pub fn all<'a>(secrets: impl Iterator<Item = &'a ObjectMeta>) -> Vec<Self> {
        let first = |secret: &ObjectMeta| Self::new(secret).filter(|head| secret.name == Some(head.name()));
        let mut heads: Vec<_> = secrets.filter_map(first).collect();
        heads.sort_by_key(|head| head.time);
        heads
    }

    /// The name of its first Secret.
    pub fn name(&self) -> String {
        format!("{}{}.{}", names::backup_prefix(&self.rollout), self.cluster, self.time.as_microsecond())
    }

    /// The labels of its Secrets.
    pub fn labels(&self) -> Labels {
        let labels = [
            (marks::ROLLOUT, self.rollout.clone()),
            (marks::CLUSTER, self.cluster.clone()),
            (marks::BACKUP, self.time.as_microsecond().to_string()),
            (marks::REVISION, self.revision.to_string()),
            (marks::OBJECTS, self.objects.to_string()),
        ];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
