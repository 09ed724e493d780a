//! `restartOnChange`: which ConfigMaps and Secrets a workload's pods use, and the checksum that rolls the pods when those change.
//!
//! A render only folds their digests into the workload's. The checksum is added last, with the rollout's salt, so that those who
//! can read the workload but not the Secret cannot check a guess at the Secret.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::{Value, json};
use tranche_api::{ObjectId, Treatment, digest, marks};

use crate::{Object, handling::Order};

/// Where a pod's spec names a ConfigMap or a Secret that its containers read: the field, the kind, and the key of the name.
const REFERENCES: [(&str, &str, &str); 7] = [
    ("configMap", "ConfigMap", "name"),
    ("configMapRef", "ConfigMap", "name"),
    ("configMapKeyRef", "ConfigMap", "name"),
    ("secret", "Secret", "secretName"),
    // In a projected volume.
    ("secret", "Secret", "name"),
    ("secretRef", "Secret", "name"),
    ("secretKeyRef", "Secret", "name"),
];

impl Object {
    /// Whether it is a Deployment, a StatefulSet or a DaemonSet.
    pub fn rolls_pods(&self) -> bool {
        self.id.group == "apps" && matches!(&*self.id.kind, "Deployment" | "StatefulSet" | "DaemonSet")
    }

    /// The ConfigMaps and Secrets that its pods use, if it [rolls pods](Self::rolls_pods).
    pub fn configuration(&self) -> BTreeSet<ObjectId> {
        let mut found = BTreeSet::new();
        if self.rolls_pods() {
            references(&self.manifest["spec"]["template"]["spec"], &self.id.namespace, &mut found);
        }
        found
    }

    /// Whether its pods restart when this ConfigMap or Secret changes.
    pub fn restarts_for(&self, configuration: &ObjectId) -> bool {
        self.watched.contains(configuration)
    }

    fn place(&self) -> Order {
        self.hook_orders[1].or(self.order).unwrap_or_default()
    }
}

fn references(value: &Value, namespace: &str, found: &mut BTreeSet<ObjectId>) {
    for (field, kind, key) in REFERENCES {
        if let Some(name) = value[field][key].as_str() {
            found.insert(ObjectId {
                group: String::new(),
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
            });
        }
    }
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| references(inner, namespace, found));
}

/// The ConfigMaps and Secrets of a cluster's policies so far, each with the index of its policy.
#[derive(Default)]
pub struct Configurations(HashMap<ObjectId, (usize, Arc<Object>)>);

impl Configurations {
    pub fn add<'a>(&mut self, policy: usize, objects: impl Iterator<Item = &'a Arc<Object>>) {
        let written = objects.filter(|object| object.treatment != Treatment::Absent);
        let own = written.filter(|object| object.id.is("", "ConfigMap") || object.id.is("", "Secret"));
        self.0.extend(own.map(|object| (object.id.clone(), (policy, object.clone()))));
    }

    /// Makes a workload change with what it uses. What is applied after it is left out: its pods would restart too soon.
    pub fn tie(&self, policy: usize, workload: &mut Arc<Object>) {
        let used = workload.configuration();
        let known = used.iter().filter_map(|id| self.0.get(id));
        let earlier = known.filter(|(its_policy, object)| (*its_policy, object.place()) <= (policy, workload.place()));
        let (watched, digests): (Vec<_>, Vec<_>) =
            earlier.map(|(_, object)| (object.id.clone(), &object.digest)).unzip();
        if !watched.is_empty() && workload.treatment != Treatment::Absent {
            let (object, checksum) = (Arc::make_mut(workload), digest(&digests));
            object.digest = digest(&(&object.digest, &checksum));
            (object.watched, object.checksum) = (watched, Some(checksum));
        }
    }
}

/// Puts the checksum on a workload's pod template, if it has one. Its digest is written to the member too, so that is salted as well.
pub fn add_checksum(workload: &mut Arc<Object>, salt: Option<&str>) {
    let Some(checksum) = workload.checksum.as_ref().map(|checksum| digest(&(salt, checksum))) else { return };
    let object = Arc::make_mut(workload);
    object.digest = digest(&(salt, &object.digest));
    let patch = json!({"spec": {"template": {"metadata": {"annotations": {marks::CONFIG_CHECKSUM: checksum}}}}});
    crate::values::merge(Arc::make_mut(&mut object.manifest), patch);
}
