//! What is worked out from the whole of a live object: its drift, how it differs, and its policy's health check.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde_json::Value;
use tranche_api::{DriftMode, HealthCheck, LiveObject, ObjectId, RulesVersion, Verdict, marks};
use tranche_delivery::Inspector;
use tranche_render::{Object, RenderedPolicy};

/// One manifest of an object.
#[derive(Clone, Copy)]
pub struct ManifestVersion<'a> {
    pub policy: &'a RenderedPolicy,
    pub object: &'a Arc<Object>,
}

impl ManifestVersion<'_> {
    /// Is the same for two versions only if inspecting for either would find the same.
    pub fn key(&self, id: &ObjectId, rules: RulesVersion) -> u64 {
        let (mut hasher, Self { policy, object }) = (DefaultHasher::new(), self);
        let check = policy
            .checks
            .for_object(id)
            .map(|(HealthCheck { ready, degraded, failed, .. }, _)| (ready, degraded, failed));
        (&object.digest, &object.retain, policy.inform, policy.drift == DriftMode::Ignore, check, rules)
            .hash(&mut hasher);
        hasher.finish()
    }

    pub fn inspector(&self, id: &ObjectId, rules: RulesVersion) -> Inspector {
        let object = self.object.clone();
        let (check, inform, mode) =
            (self.policy.checks.for_object(id).map(|(_, check)| check.clone()), self.policy.inform, self.policy.drift);
        let inspect = move |whole: &Value, live: &mut LiveObject| {
            let (Object { sensitive, retain, .. }, manifest) = (&*object, &*object.whole_manifest());
            let retained = (!retain.is_empty()).then(|| tranche_health::retain(manifest, whole, retain, true));
            let wanted = retained.as_ref().unwrap_or(manifest);
            if inform {
                let differs = if rules.is_first() { tranche_health::difference } else { tranche_health::noncompliance };
                live.differs = differs(wanted, whole, *sensitive);
            } else if mode != DriftMode::Ignore {
                live.drift = tranche_health::drift(wanted, whole, live.created || live.owner.is_none());
            }
            let update = live.verdict.update.take();
            if inform && manifest["metadata"]["annotations"][marks::READINESS] == "ignore" {
                live.verdict = Verdict::READY;
            } else if let Some(check) = &check {
                live.verdict = check.judge(whole);
            } else if let Some(verdict) = tranche_health::judge_by(rules, &object.id.group, &object.id.kind, whole) {
                // Whether a controller is expected to speak is known only to the first verdict.
                live.verdict = Verdict { silent: verdict.silent && live.verdict.silent, ..verdict };
            } else if !rules.is_first() {
                let idle = tranche_health::idle(&object.id, manifest, whole);
                let own = idle.or_else(|| tranche_health::unbound_claim(&object.id, whole, &live.verdict));
                own.into_iter().for_each(|verdict| live.verdict = verdict);
            }
            live.verdict.update = update;
        };
        Inspector { key: self.key(id, rules), inspect: Arc::new(inspect) }
    }
}
