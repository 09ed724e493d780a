//! The result of one look at a member: a target's wanted objects, each with what is known of it there.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tranche_api::{Failure, ObjectId, Treatment};
use tranche_delivery::Resource;
use tranche_plan::target::{Earlier, ObjectState, Wanted, WantedPolicy};
use tranche_render::{Object, RenderedPolicy};

use super::inspection::ManifestVersion;

/// One look at a target's objects.
#[derive(Default)]
pub struct Observed<'a> {
    pub wanted: Vec<WantedPolicy>,
    pub object_states: HashMap<ObjectId, ObjectState>,
    pub resources: HashMap<ObjectId, Arc<Resource>>,
    pub objects: HashMap<ObjectId, &'a Object>,
    /// The objects that never get tranche's label, and so each need a watch of their own.
    pub(super) by_name: HashSet<ObjectId>,
    pub earlier: Vec<Earlier>,
    /// The manifests of the pin and of those before it, by object and digest.
    pub versions: HashMap<(ObjectId, String), ManifestVersion<'a>>,
    /// The objects that an agent has been sent, and has not yet been seen to apply.
    pub sent: Vec<ObjectId>,
}

type ResolvedKind = Result<Option<Arc<Resource>>, Failure>;

impl<'a> Observed<'a> {
    /// The wanted objects, with their identities as far as `resolve` knows their kinds.
    pub fn new(policies: &'a [RenderedPolicy], resolve: impl Fn(&Object) -> Option<ResolvedKind>) -> Self {
        let mut observed = Self::default();
        for policy in policies {
            let RenderedPolicy { name, digest, inform, drift, objects: rendered, install_waves, .. } = policy;
            let mut objects = Vec::new();
            for (index, (wave, object)) in rendered.iter().enumerate() {
                let resolved = resolve(object);
                let resource = resolved.as_ref().and_then(|it| it.as_ref().ok()?.as_ref());
                let id = resource.map_or_else(|| object.id.clone(), |resource| resource.identify(&object.id));
                objects.push(Wanted {
                    id: id.clone(),
                    version: object.version.clone(),
                    digest: object.digest.clone(),
                    treatment: object.treatment,
                    wave: *wave,
                    install_wave: *install_waves.get(index).unwrap_or(wave),
                    hook: object.hook(),
                    idle: tranche_health::is_idle(&object.id, &object.manifest),
                    fails_open: object.fails_open(),
                    replace: object.replace,
                    expires: !object.manifest["spec"]["ttlSecondsAfterFinished"].is_null(),
                    resolved: resource.is_some(),
                    release: object.release().map(str::to_owned),
                    helm_release: policy.adopted_release.as_ref().map(|(_, name)| name.clone()),
                });
                resolved.into_iter().for_each(|resolved| observed.set_kind(&id, resolved));
                observed.by_name.extend((*inform || object.treatment == Treatment::Absent).then(|| id.clone()));
                observed.versions.insert((id.clone(), object.digest.clone()), ManifestVersion { policy, object });
                observed.objects.insert(id, object);
            }
            observed.wanted.push(WantedPolicy {
                name: name.clone(),
                digest: digest.clone(),
                version: policy.version(),
                inform: *inform,
                drift: *drift,
                objects,
            });
        }
        observed
    }

    /// Takes in an earlier pin, of which the cluster `passed` these policies.
    pub(super) fn add_earlier(&mut self, earlier: Self, passed: &[String]) {
        for mut policy in earlier.wanted.into_iter().filter(|policy| !policy.inform) {
            // A manifest can be compared only with the same version of its API.
            policy.objects.retain(|object| {
                let is_watched = self.resources.contains_key(&object.id) && !self.by_name.contains(&object.id);
                is_watched && self.resources.get(&object.id) == earlier.resources.get(&object.id)
            });
            for key in policy.objects.iter().map(|object| (object.id.clone(), object.digest.clone())) {
                earlier.versions.get(&key).map(|version| self.versions.entry(key).or_insert(*version));
            }
            self.earlier.push(Earlier { passed: passed.contains(&policy.name), policy });
        }
    }

    /// Whether a write to this object must wait for an agent's answer: about itself, or about what it may need.
    pub fn awaits(&self, id: &ObjectId) -> bool {
        self.sent.iter().any(|sent| sent == id || sent.tier() < id.tier())
    }

    pub fn set_kind(&mut self, id: &ObjectId, resolved: ResolvedKind) {
        match resolved {
            Ok(Some(resource)) => drop(self.resources.insert(id.clone(), resource)),
            Ok(None) => drop(self.object_states.insert(id.clone(), ObjectState::Unserved)),
            Err(failure) => drop(self.object_states.insert(id.clone(), ObjectState::Blind(failure))),
        }
    }
}
