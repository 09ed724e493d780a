//! A rollout's chart renders, and the packs in which they are stored.
//!
//! A render is found by its job and a version of Kubernetes. The version that a cluster has when a job is first asked for it is
//! recorded too, so a member's upgrade changes nothing until its chart or its values change. Equal objects are kept once.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::{
    generated,
    job::{ChartJob, ChartUse},
    render::{ChartObject, ChartRender, Keyed},
};
use crate::MAX_BYTES;

/// The JSON of one rollout's distinct objects, in all its revisions. Parsed, they take up to ten times that.
const MAX_RENDERED_BYTES: usize = 128 << 20;

/// The renders that a rollout's revisions are made of.
#[derive(Debug, Default)]
pub struct ChartRenders {
    stored: RwLock<Table>,
    objects: Mutex<SharedObjects>,
}

/// Every object that is in use, stored or not.
#[derive(Debug, Default)]
struct SharedObjects {
    /// By digest, each with the bytes of its JSON.
    known: HashMap<Arc<str>, (Weak<ChartObject>, usize)>,
    bytes: usize,
}

impl SharedObjects {
    fn forget_unused(&mut self) {
        self.known.retain(|_, (object, _)| object.strong_count() > 0);
        self.bytes = self.known.values().map(|(_, size)| size).sum();
    }
}

/// A job's key, and a version of Kubernetes.
pub type RenderKey = (String, String);

#[derive(Debug, Default)]
struct Table {
    renders: BTreeMap<RenderKey, Arc<ChartRender>>,
    /// By job and cluster.
    versions: HashMap<String, BTreeMap<String, String>>,
    objects: HashMap<Arc<str>, Arc<ChartObject>>,
    /// The renders of each lineage, oldest first.
    lineages: HashMap<String, Vec<Arc<ChartRender>>>,
}

/// Some renders, as they are stored. A render may name the objects of another pack.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RenderPack {
    objects: BTreeMap<Arc<str>, Arc<ChartObject>>,
    renders: Vec<PackedRender>,
    /// By job, by version of Kubernetes, the clusters.
    versions: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PackedRender {
    job: String,
    kube_version: String,
    objects: Vec<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
}

/// What is to be added.
#[derive(Default)]
#[non_exhaustive]
pub struct NewRenders {
    /// The renders.
    pub renders: Vec<(RenderKey, Arc<ChartRender>)>,
    /// Clusters, each after the render that it is to have from now on.
    pub clusters: Vec<(RenderKey, String)>,
}

impl ChartRenders {
    pub(crate) fn get(&self, job: &ChartJob, key: &str, cluster: &str) -> Option<Arc<ChartRender>> {
        let table = self.stored.read();
        let version = job.kube_version.as_ref().or_else(|| table.versions.get(key)?.get(cluster))?;
        table.renders.get(&(key.to_owned(), version.clone())).cloned()
    }

    /// Whether this render is there.
    pub fn has(&self, key: &RenderKey) -> bool {
        self.stored.read().renders.contains_key(key)
    }

    pub(crate) fn objects(&self) -> Vec<Arc<ChartObject>> {
        self.stored.read().objects.values().cloned().collect()
    }

    /// Makes a new render carry on its lineage's generated values, and share its objects with the others. It is an error if they
    /// then take more memory than a rollout may.
    pub fn share(&self, mut render: ChartRender) -> Result<Arc<ChartRender>, String> {
        let earlier = render.lineage.as_ref().and_then(|lineage| self.stored.read().lineages.get(lineage).cloned());
        generated::carry_on(&mut render.objects, &earlier.unwrap_or_default());
        render.objects.iter_mut().for_each(|keyed| self.intern(keyed));
        let mut objects = self.objects.lock();
        if objects.bytes > MAX_RENDERED_BYTES {
            objects.forget_unused();
        }
        if objects.bytes > MAX_RENDERED_BYTES {
            return Err(format!(
                "the rollout's distinct objects come to more than {} MiB. Take what differs on every cluster out of the values, and \
                 set it on the objects with a FleetOverride",
                MAX_RENDERED_BYTES >> 20
            ));
        }
        Ok(Arc::new(render))
    }

    fn intern(&self, (digest, object): &mut Keyed) {
        let SharedObjects { known, bytes } = &mut *self.objects.lock();
        match known.get_key_value(digest).and_then(|(digest, (object, _))| Some((digest.clone(), object.upgrade()?))) {
            Some(same) => (*digest, *object) = same,
            None => {
                let size = object.manifest.size();
                *bytes += size;
                *bytes -= known.insert(digest.clone(), (Arc::downgrade(object), size)).map_or(0, |(_, size)| size);
            }
        }
    }

    /// Makes the jobs that helm has refused missing again.
    pub fn forget_failures(&self) {
        self.stored.write().renders.retain(|_, render| render.failure.is_none());
    }

    /// The packs that hold what is new. Once they are stored, [`Self::add`] takes them in.
    pub fn pack(&self, new: &NewRenders) -> Vec<RenderPack> {
        let table = self.stored.read();
        packs(new, |digest| table.objects.contains_key(digest))
    }

    /// Takes packs in, oldest first. A render whose objects are in none of them is left out, and is made again when it is needed.
    pub fn add(&self, packs: Vec<RenderPack>) {
        self.add_to(&mut self.stored.write(), packs);
    }

    /// Takes packs in, in place of all that it has.
    pub fn replace(&self, packs: Vec<RenderPack>) {
        let mut table = Table::default();
        self.add_to(&mut table, packs);
        *self.stored.write() = table;
        self.objects.lock().forget_unused();
    }

    fn add_to(&self, table: &mut Table, mut packs: Vec<RenderPack>) {
        for mut keyed in packs.iter_mut().flat_map(|pack| std::mem::take(&mut pack.objects)) {
            self.intern(&mut keyed);
            table.objects.insert(keyed.0, keyed.1);
        }
        for RenderPack { renders, versions, .. } in packs {
            for PackedRender { job, kube_version, objects, failure, left_out, lineage } in renders {
                let found =
                    |digest| table.objects.get_key_value(digest).map(|(key, object)| (key.clone(), object.clone()));
                let Some(objects) = objects.iter().map(found).collect() else { continue };
                let render = Arc::new(ChartRender { objects, failure, left_out, lineage });
                if let Some(lineage) = render.lineage.clone() {
                    table.lineages.entry(lineage).or_default().push(render.clone());
                }
                table.renders.insert((job, kube_version), render);
            }
            for (job, by_version) in versions {
                let clusters = table.versions.entry(job).or_default();
                for (version, names) in by_version {
                    clusters.extend(names.into_iter().map(|name| (name, version.clone())));
                }
            }
        }
    }

    /// How many renders it has.
    pub fn count(&self) -> usize {
        self.stored.read().renders.len()
    }

    /// The renders that these uses need, and their clusters.
    pub fn used(&self, uses: &[ChartUse]) -> NewRenders {
        let table = self.stored.read();
        let (mut clusters, mut fixed) = (BTreeSet::new(), HashSet::new());
        for ChartUse { key, cluster, .. } in uses {
            match table.versions.get(key).and_then(|versions| versions.get(cluster)) {
                Some(version) => _ = clusters.insert(((key.clone(), version.clone()), cluster.clone())),
                None if table.versions.contains_key(key) => {}
                None => _ = fixed.insert(key),
            }
        }
        let keys: HashSet<_> = clusters.iter().map(|(key, _)| key).collect();
        let renders = table.renders.iter().filter(|(key, _)| keys.contains(key) || fixed.contains(&key.0));
        let renders = renders.map(|(key, render)| (key.clone(), render.clone())).collect();
        NewRenders { renders, clusters: clusters.into_iter().collect() }
    }
}

impl NewRenders {
    /// Packs that need no others, for [`ChartRenders::replace`].
    pub fn pack_whole(&self) -> Vec<RenderPack> {
        packs(self, |_| false)
    }
}

/// The renders are in the last pack, so they appear only once their objects are stored.
fn packs(new: &NewRenders, is_stored: impl Fn(&str) -> bool) -> Vec<RenderPack> {
    let (mut full, mut pack, mut bytes, mut seen) = (Vec::new(), RenderPack::default(), 0, HashSet::new());
    for (digest, object) in new.renders.iter().flat_map(|(_, render)| &render.objects) {
        if !is_stored(digest) && seen.insert(digest) {
            bytes += object.manifest.size();
            pack.objects.insert(digest.clone(), object.clone());
        }
        if bytes > MAX_BYTES / 2 {
            full.push(std::mem::take(&mut pack));
            bytes = 0;
        }
    }
    for ((job, kube_version), render) in new.renders.iter().cloned() {
        let objects = render.objects.iter().map(|(digest, _)| digest.clone()).collect();
        let (failure, left_out, lineage) = (render.failure.clone(), render.left_out.clone(), render.lineage.clone());
        pack.renders.push(PackedRender { job, kube_version, objects, failure, left_out, lineage });
    }
    for ((job, version), cluster) in new.clusters.iter().cloned() {
        pack.versions.entry(job).or_default().entry(version).or_default().push(cluster);
    }
    full.push(pack);
    full
}
