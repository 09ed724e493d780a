//! The labels and variables that a rollback keeps from each cluster.
//!
//! A revision records the values that are part of its change. Once it is rolled back, a key that still has such a value is
//! rendered with the value that the cluster went back to. Every other key is rendered as it is now.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use tranche_api::{Action, ChangedValues, ClusterValues, FleetCluster, KeyValues, Labels, RolloutTarget};

use crate::rollout::{
    clusters::stable,
    model::facts::{Masked, RolloutFacts},
};

/// Values by cluster.
pub type Record = BTreeMap<String, ChangedValues>;

/// Each cluster from which something is withheld. `blend` is given the digests of a cluster's secret variables now and
/// before, and some keys. It returns the digest of the first set with the second's values for those keys.
pub fn masked(
    facts: &RolloutFacts,
    mut blend: impl FnMut(&str, &str, &[String]) -> Option<String>,
) -> HashMap<String, Masked> {
    let record = in_force(facts);
    if record.is_empty() {
        return HashMap::new();
    }
    let mask = |(cluster, target): (&FleetCluster, &RolloutTarget)| {
        let (values, now, then) = (record.get(cluster.name())?, facts.own_values(cluster), good_values(facts, target)?);
        let values = unchanged(facts, values, now);
        let mut masked = cluster.clone();
        put_back(masked.metadata.labels.get_or_insert_default(), &values.labels, then.labels);
        put_back(&mut masked.spec.variables, &values.variables, then.variables);
        let keys: Vec<_> = values.secrets.into_keys().collect();
        let both = now.secret_variables.zip(then.secret_variables).filter(|_| !keys.is_empty());
        let blended = both.and_then(|(now, then)| blend(now, then, &keys));
        let secret_variables = blended.or(now.secret_variables.map(str::to_owned));
        Some((cluster.name().to_owned(), Masked { cluster: Arc::new(masked), secret_variables }))
    };
    holders(facts).filter_map(mask).collect()
}

/// What is withheld now, before any value that has changed again is struck off.
fn in_force<'a>(facts: &'a RolloutFacts) -> Cow<'a, Record> {
    let Some(head) = facts.current().map(|current| current.head) else { return Cow::default() };
    match (&head.changed, &head.hold) {
        (Some(changed), _) if facts.is_rolled_back() || facts.run().forced.is_some() => Cow::Borrowed(changed),
        (None, _) if facts.is_rolled_back() => Cow::Owned(from_pins(facts, head.number)),
        (_, Some(hold)) => Cow::Borrowed(&hold.withheld),
        (_, None) => Cow::default(),
    }
}

/// What a revision that upholds the rollback is to withhold, and the clusters for which that is less than it was.
pub fn remaining(facts: &RolloutFacts) -> (Record, Vec<String>) {
    let (record, mut left, mut released) = (in_force(facts), Record::new(), Vec::new());
    for (cluster, values) in facts.clusters.iter().filter_map(|it| Some((it, record.get(it.name())?))) {
        let still = unchanged(facts, values, facts.own_values(cluster));
        released.extend((still != *values).then(|| cluster.name().to_owned()));
        left.extend((still != ChangedValues::default()).then(|| (cluster.name().to_owned(), still)));
    }
    (left, released)
}

/// The values that a new revision gives the clusters, where a rollback could take them back. With `within`, only those
/// keys count.
pub fn changed(facts: &RolloutFacts, within: Option<&Record>) -> Record {
    let values = |(cluster, target): (&FleetCluster, &RolloutTarget)| {
        let stable = target.spec.pin.stable.as_ref().map(|stable| stable.cluster_values(cluster.name()));
        let mut values =
            differences(facts, facts.own_values(cluster), stable.into_iter().chain([target.cluster_values()]));
        if let Some(within) = within {
            let known = within.get(cluster.name())?;
            values.labels.retain(|key, _| known.labels.contains_key(key));
            values.variables.retain(|key, _| known.variables.contains_key(key));
            values.secrets.retain(|key, _| known.secrets.contains_key(key));
        }
        (values != ChangedValues::default()).then(|| (cluster.name().to_owned(), values))
    };
    holders(facts).filter_map(values).collect()
}

/// The record of a revision that has none. A cluster that has gone back shows what it was given. For any other, all that
/// differs is withheld.
fn from_pins(facts: &RolloutFacts, revision: u64) -> Record {
    let values = |(cluster, target): (&FleetCluster, &RolloutTarget)| {
        let given = target.spec.pin.earlier.iter().find(|earlier| earlier.revision == revision);
        let bad = given.map_or(facts.own_values(cluster), |given| given.cluster_values(cluster.name()));
        Some((cluster.name().to_owned(), differences(facts, bad, good_values(facts, target))))
    };
    holders(facts).filter_map(values).filter(|(_, values)| *values != ChangedValues::default()).collect()
}

/// What a cluster was rendered for when it last had a revision that succeeded.
pub fn good_values<'a>(facts: &RolloutFacts, target: &'a RolloutTarget) -> Option<ClusterValues<'a>> {
    match stable::has_failed(facts, &target.spec.pin) {
        true => Some(target.spec.pin.stable.as_ref()?.cluster_values(&target.spec.cluster)),
        false => Some(target.cluster_values()),
    }
}

/// The clusters that hold objects, each with its target.
pub fn holders<'a>(facts: &RolloutFacts<'a>) -> impl Iterator<Item = (&'a FleetCluster, &'a RolloutTarget)> + use<'a> {
    let fleet: HashMap<_, _> = facts.clusters.iter().map(|cluster| (cluster.name(), &**cluster)).collect();
    let holding = facts.targets.iter().filter(|target| target.spec.pin.action == Action::Apply);
    holding.filter_map(move |target| Some((*fleet.get(&*target.spec.cluster)?, &**target)))
}

fn secrets(facts: &RolloutFacts, cluster_values: ClusterValues) -> Labels {
    cluster_values.secret_variables.and_then(facts.secret_keys).unwrap_or_default()
}

/// The values of `site` that differ from those of any of `others`.
fn differences<'a>(
    facts: &RolloutFacts,
    cluster_values: ClusterValues,
    others: impl IntoIterator<Item = ClusterValues<'a>>,
) -> ChangedValues {
    let differing = |now: &Labels, then: &Labels| -> KeyValues {
        let keys = now.keys().chain(then.keys()).filter(|key| now.get(*key) != then.get(*key));
        keys.map(|key| (key.clone(), now.get(key).cloned())).collect()
    };
    let mut values = ChangedValues::default();
    for other in others.into_iter().filter(|other| *other != cluster_values) {
        values.labels.extend(differing(cluster_values.labels, other.labels));
        values.variables.extend(differing(cluster_values.variables, other.variables));
        values.secrets.extend(differing(&secrets(facts, cluster_values), &secrets(facts, other)));
    }
    values
}

/// Those of `values` that the site still has.
fn unchanged(facts: &RolloutFacts, values: &ChangedValues, cluster_values: ClusterValues) -> ChangedValues {
    let still = |values: &KeyValues, now: &Labels| -> KeyValues {
        values.clone().into_iter().filter(|(key, value)| now.get(key) == value.as_ref()).collect()
    };
    ChangedValues {
        labels: still(&values.labels, cluster_values.labels),
        variables: still(&values.variables, cluster_values.variables),
        secrets: still(&values.secrets, &secrets(facts, cluster_values)),
    }
}

fn put_back(now: &mut Labels, withheld: &KeyValues, then: &Labels) {
    for key in withheld.keys() {
        now.remove(key);
        now.extend(then.get(key).map(|value| (key.clone(), value.clone())));
    }
}
