//! A revision that is yet to be made, and why it is needed.

use std::collections::{BTreeMap, HashMap};

use tranche_api::{Action, ClusterValues, FetchedSource, FleetCluster, Hold, Part};

use crate::rollout::{
    model::facts::{Render, RolloutFacts},
    spec::selection::Selection,
};

/// A revision that is yet to be made.
pub struct Draft<'a> {
    pub digest: &'a str,
    pub parts: &'a [Part],
    pub relabelled: BTreeMap<String, String>,
    /// `None` if comparing it with the current revision tells.
    pub cause: Option<RevisionCause>,
    pub hold: Option<Hold>,
}

/// The clusters that would hold just what `render` gives them, but for a change of their labels or variables.
pub fn relabelled<'a>(
    facts: &RolloutFacts,
    selection: &Selection<'a>,
    render: Render,
    cluster_values: impl Fn(&'a FleetCluster) -> ClusterValues<'a>,
) -> BTreeMap<String, String> {
    let targets: HashMap<_, _> = facts.targets.iter().map(|target| (&*target.spec.cluster, target)).collect();
    let altered = selection.clusters.iter().filter_map(|selected| {
        let cluster_values = cluster_values(selected.cluster);
        let target = targets.get(cluster_values.name).filter(|it| it.spec.pin.action == Action::Apply)?;
        let (pin, digest) = (&target.spec.pin, || render(cluster_values).digest.clone());
        let is_altered = target.cluster_values() != cluster_values
            && digest() != pin.digest
            && render(target.cluster_values()).digest == pin.digest;
        is_altered.then(|| (cluster_values.name.to_owned(), digest()))
    });
    altered.collect()
}

/// Why a revision is made.
pub enum RevisionCause {
    First,
    /// The revision before it could not be read.
    Lost {
        revision: u64,
    },
    /// Empty if the policies have only been reordered.
    Edited(Vec<(Part, PartChange)>),
    /// The labels or variables of these clusters have changed, while this revision, if any, stays rolled back.
    Relabelled {
        clusters: Vec<String>,
        held: Option<u64>,
    },
    Reverted {
        revision: u64,
    },
    Retried {
        revision: u64,
    },
    /// Every value that the rollback of this revision withheld has changed again.
    NothingLeftToHold {
        revision: u64,
    },
    Forced {
        revision: u64,
    },
}

/// What has happened to a policy or an override.
pub enum PartChange {
    Added,
    /// With the charts and artifacts that it had before.
    Changed(Vec<FetchedSource>),
    Gone,
}
