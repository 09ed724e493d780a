//! Keeping FleetClusters in step with an inventory that people already have.

pub mod argocd;
pub mod cluster_api;
pub mod identity;
mod messages;
pub mod open_cluster_management;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{FleetCluster, Identity, Labels, MemberServer, digest, marks, names};

/// A cluster that has left its inventory is kept this long. Deleting a FleetCluster drops what is known of its objects,
/// and some tools replace a Secret by deleting it first.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// The beginnings of the labels by which a tool knows its own objects. It would prune a FleetCluster that had one.
const TRACKING: [&str; 6] = [
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/secret-type",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
];

/// A cluster in an inventory.
pub struct ClusterEntry {
    /// The name of the resource that it was read from.
    pub origin: String,
    /// What the inventory calls it.
    pub name: String,
    /// Its labels there.
    pub labels: Labels,
    /// How to reach it.
    pub access: ClusterAccess,
}

/// How a cluster in an inventory is reached.
#[derive(PartialEq, Eq)]
pub enum ClusterAccess {
    /// With this kubeconfig.
    Kubeconfig(Vec<u8>),
    /// Through its Open Cluster Management agent.
    Agent,
    /// With short-lived tokens.
    Identity(Box<(MemberServer, Identity)>),
    /// It is still being made.
    NotYet,
    /// It cannot be, for this reason, which quotes no credential.
    Unusable(String),
}

impl ClusterEntry {
    /// The same cluster with an identity, if its kubeconfig runs a cloud's program.
    pub fn with_identity(self, hints: &identity::IdentityHints) -> Self {
        let ClusterAccess::Kubeconfig(kubeconfig) = &self.access else { return self };
        // Only Argo CD's clusters run such programs, and tranche itself has written their kubeconfigs.
        let kubeconfig: serde_json::Value = serde_json::from_slice(kubeconfig).unwrap_or_default();
        let (cluster, user) = (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]["user"]);
        let Some(found) = identity::identity(user, cluster["server"].as_str().unwrap_or_default(), hints) else {
            return self;
        };
        let access = found.and_then(|found| Ok(ClusterAccess::Identity(Box::new((identity::server(cluster)?, found)))));
        Self { access: access.unwrap_or_else(ClusterAccess::Unusable), ..self }
    }
}

/// What is known of one inventory and its fleet.
pub struct ImportFacts<'a> {
    /// The moment.
    pub now: Timestamp,
    /// The inventory, as `KIND:NAMESPACE`.
    pub source: &'a str,
    /// Its clusters, in the order of their origins.
    pub entries: &'a [ClusterEntry],
    /// Every cluster of the fleet.
    pub clusters: &'a [Arc<FleetCluster>],
    /// The annotations of each Secret with a copied kubeconfig, by its cluster's name.
    pub copies: &'a BTreeMap<String, Labels>,
    /// What the last plan said was leaving.
    pub leaving: &'a BTreeMap<String, Timestamp>,
}

/// A FleetCluster to write.
pub struct ClusterChange<'a> {
    /// Its name.
    pub name: String,
    /// The labels that it has from the inventory.
    pub labels: Labels,
    /// Its annotations, or `None` if it is right as it is.
    pub annotations: Option<Labels>,
    /// A kubeconfig to write first, and its Secret's annotations.
    pub kubeconfig: Option<(&'a [u8], Labels)>,
    /// What it has in place of a kubeconfig. A copy of an earlier kubeconfig is then deleted.
    pub identity: Option<&'a (MemberServer, Identity)>,
}

/// What to do next for one inventory.
#[derive(Default)]
pub struct ImportPlan<'a> {
    /// The clusters to add or bring up to date.
    pub changes: Vec<ClusterChange<'a>>,
    /// The clusters to delete, each with its copied kubeconfig.
    pub deletes: Vec<String>,
    /// The clusters that have left the inventory, and since when.
    pub leaving: BTreeMap<String, Timestamp>,
    /// Each origin that makes no FleetCluster, and why.
    pub refusals: BTreeSet<(String, String)>,
    /// When to ask again, if nothing changes.
    pub wake_at: Option<Timestamp>,
}

/// What brings the fleet in step.
pub fn next<'a>(facts: &ImportFacts<'a>) -> ImportPlan<'a> {
    let fleet: BTreeMap<_, _> = facts.clusters.iter().map(|cluster| (cluster.name(), &**cluster)).collect();
    let origin = |entry: &ClusterEntry| format!("{}/{}", facts.source, entry.origin);
    let (mut plan, mut taken) = (ImportPlan::default(), BTreeSet::new());
    for entry in facts.entries {
        let name = fit_name(entry);
        let known = fleet.get(&*name).copied();
        // A name is never handed on: another cluster would get this one's pins, out of turn.
        let is_free = known.is_none_or(|cluster| mark(cluster, marks::ORIGIN) == Some(&origin(entry)))
            && taken.insert(name.clone());
        let refusal = match &entry.access {
            _ if !is_free => messages::name_taken(&name),
            ClusterAccess::Unusable(why) => why.clone(),
            ClusterAccess::NotYet => continue,
            ClusterAccess::Kubeconfig(_) | ClusterAccess::Agent | ClusterAccess::Identity(_) => {
                plan.changes.extend(change(facts, name, (entry, origin(entry)), known));
                continue;
            }
        };
        plan.refusals.insert((entry.origin.clone(), refusal));
    }

    let origins = fleet.iter().map(|(name, cluster)| (*name, mark(cluster, marks::ORIGIN)));
    let strays = facts.copies.iter().filter(|(name, _)| !fleet.contains_key(name.as_str()));
    let origins = origins.chain(strays.map(|(name, annotations)| (&**name, annotations.get(marks::ORIGIN))));
    for (name, _) in origins.filter(|(name, origin)| is_from(*origin, facts.source) && !taken.contains(*name)) {
        let since = facts.leaving.get(name).copied().unwrap_or(facts.now);
        let due = since.checked_add(GRACE).unwrap_or(Timestamp::MAX);
        plan.leaving.insert(name.to_owned(), since);
        match due <= facts.now {
            true => plan.deletes.push(name.to_owned()),
            false => plan.wake_at = Some(plan.wake_at.map_or(due, |other| other.min(due))),
        }
    }
    plan
}

fn change<'a>(
    facts: &ImportFacts,
    name: String,
    (entry, origin): (&'a ClusterEntry, String),
    known: Option<&FleetCluster>,
) -> Option<ClusterChange<'a>> {
    let mut labels = entry.labels.clone();
    labels.retain(|key, _| !TRACKING.iter().any(|tracking| key.starts_with(tracking)));
    let (secret, wanted) = (names::kubeconfig(&name), digest(&(&labels, &origin)));
    let kubeconfig =
        if let ClusterAccess::Kubeconfig(kubeconfig) = &entry.access { Some(&kubeconfig[..]) } else { None };
    let identity = if let ClusterAccess::Identity(identity) = &entry.access { Some(&**identity) } else { None };
    let is_right = known.is_some_and(|cluster| {
        mark(cluster, marks::DIGEST) == Some(&wanted)
            && match (&cluster.spec.open_cluster_management, identity) {
                (_, Some((server, identity))) => {
                    (cluster.spec.server.as_ref(), cluster.spec.identity.as_ref()) == (Some(server), Some(identity))
                        && !facts.copies.contains_key(&name)
                }
                (Some(managed), None) => kubeconfig.is_none() && managed.cluster_name == name,
                (None, None) => kubeconfig.is_some() && cluster.spec.kubeconfig_secret_ref.name == secret,
            }
            && labels.iter().all(|(key, value)| cluster.labels().get(key) == Some(value))
    });
    let marked = |digest| Labels::from([(marks::ORIGIN.into(), origin.clone()), (marks::DIGEST.into(), digest)]);
    let annotations = (!is_right).then(|| marked(wanted));
    let kubeconfig = kubeconfig
        .map(|kubeconfig| (kubeconfig, marked(digest(&String::from_utf8_lossy(kubeconfig)))))
        .filter(|(_, annotations)| facts.copies.get(&name) != Some(annotations));
    (annotations.is_some() || kubeconfig.is_some()).then_some(ClusterChange {
        name,
        labels,
        annotations,
        kubeconfig,
        identity,
    })
}

fn mark<'a>(cluster: &'a FleetCluster, key: &str) -> Option<&'a String> {
    cluster.metadata.annotations.as_ref()?.get(key)
}

fn is_from(origin: Option<&String>, source: &str) -> bool {
    origin.and_then(|origin| origin.split_once('/')).is_some_and(|(from, _)| from == source)
}

/// The inventory's name if a FleetCluster can have it. Otherwise its last words, and a digest that keeps it unique.
fn fit_name(entry: &ClusterEntry) -> String {
    let lower = entry.name.to_lowercase();
    if names::is_valid(&lower) {
        return lower;
    }
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let words = words.join("-");
    let end = words.get(words.len().saturating_sub(54)..).unwrap_or_default();
    let tag: String = digest(&entry.name).chars().take(8).collect();
    format!("{end}-{tag}").trim_start_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(origin: &str, name: &str, access: ClusterAccess) -> ClusterEntry {
        ClusterEntry { origin: origin.into(), name: name.into(), labels: Labels::new(), access }
    }

    fn reachable(origin: &str, name: &str) -> ClusterEntry {
        entry(origin, name, ClusterAccess::Kubeconfig(origin.into()))
    }

    fn cluster(name: &str, origin: &str) -> Arc<FleetCluster> {
        let metadata = json!({"name": name, "annotations": {marks::ORIGIN: origin}});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"kubeconfigSecretRef": {"name": "x"}}})).unwrap()
    }

    fn plan<'a>(
        entries: &'a [ClusterEntry],
        clusters: &'a [Arc<FleetCluster>],
        leaving: &'a BTreeMap<String, Timestamp>,
    ) -> ImportPlan<'a> {
        static COPIES: std::sync::LazyLock<BTreeMap<String, Labels>> = std::sync::LazyLock::new(|| {
            [("stray".into(), [(marks::ORIGIN.into(), "argocd:a/x".into())].into())].into()
        });
        next(&ImportFacts {
            now: Timestamp::UNIX_EPOCH,
            source: "argocd:a",
            entries,
            clusters,
            copies: &COPIES,
            leaving,
        })
    }

    #[test]
    fn any_name_is_made_into_a_valid_one() {
        let arn = "arn:aws:eks:eu-west-1:123456789012:cluster/a-production-cluster-with-a-long-name";
        for name in [arn, "gke_project_zone_prod", "", "生产", "-"] {
            let fitted = fit_name(&reachable("s", name));
            assert!(names::is_valid(&fitted), "{fitted}");
        }
        assert_eq!(fit_name(&reachable("s", "Prod.EU")), "prod.eu");
        assert_ne!(fit_name(&reachable("s", "a_b")), fit_name(&reachable("s", "a/b")));
    }

    #[test]
    fn a_name_stays_with_whoever_has_it() {
        let entries = [reachable("first", "edge"), reachable("second", "edge"), reachable("third", "theirs")];
        let (clusters, none) = ([cluster("edge", "argocd:a/second"), cluster("theirs", "argocd:b/x")], BTreeMap::new());
        let plan = plan(&entries, &clusters, &none);
        assert_eq!(Vec::from_iter(plan.changes.iter().map(|it| it.kubeconfig.as_ref().unwrap().0)), [b"second"]);
        assert_eq!(Vec::from_iter(plan.refusals.iter().map(|(origin, _)| origin)), ["first", "third"]);
        assert_eq!(Vec::from_iter(plan.leaving.keys()), ["stray"]);
        assert!(super::tests::plan(&entries[..1], &clusters, &none).changes.is_empty(), "the name was handed on");
    }

    #[test]
    fn only_a_cluster_that_has_been_gone_for_a_while_is_deleted() {
        let entries = [
            entry("broken", "broken", ClusterAccess::Unusable("bad".into())),
            entry("pending", "pending", ClusterAccess::NotYet),
        ];
        let clusters =
            ["broken", "pending", "just-gone", "long-gone"].map(|name| cluster(name, &format!("argocd:a/{name}")));
        let leaving = ["long-gone", "broken"].map(|name| (name.to_owned(), Timestamp::UNIX_EPOCH - GRACE)).into();
        let plan = plan(&entries, &clusters, &leaving);
        assert_eq!((plan.deletes, plan.wake_at), (vec!["long-gone".into()], Some(Timestamp::UNIX_EPOCH + GRACE)));
        assert!(plan.changes.is_empty());
    }
}
