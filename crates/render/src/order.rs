//! The order in which a policy's objects are applied.

use std::sync::Arc;

use tranche_api::{RulesVersion, Tier, Treatment};

use crate::{Object, handling::Order};

/// The objects in order, each with its wave counted from 0. `own` gives the place that a manifest asks for, if it does.
pub fn in_order(
    objects: &[Arc<Object>],
    rules: RulesVersion,
    own: impl Fn(&Object) -> Option<Order>,
) -> Vec<(u32, Arc<Object>)> {
    let asked = |object: &Object| match object.treatment {
        Treatment::Absent => (i64::MAX, i8::MAX, 0),
        Treatment::Own(_) | Treatment::Patch => own(object).unwrap_or_default(),
    };
    let early: Vec<_> = objects.iter().filter(|object| asked(object) < Order::default()).collect();
    // A Namespace or CRD that says nothing of its wave goes as early as the first object that needs it.
    let wave = |object: &Arc<Object>| {
        let needing = early.iter().filter(|other| own(object).is_none() && object.id.defines(&other.id));
        needing.map(|other| asked(other)).fold(asked(object), Order::min)
    };
    let definers: Vec<_> =
        objects.iter().filter(|it| it.id.tier() == Tier::Definitions || it.id.is_api_service()).collect();
    let place = |object: &Object| {
        let mut definers = definers.iter().filter(|it| !it.id.group.is_empty() && it.id.defines(&object.id));
        match definers.next() {
            _ if rules.is_first() => (object.id.tier(), 0),
            Some(definer) if definer.id.is_api_service() => (Tier::Extensions, u8::MAX),
            // Its operator is likely among the others, and may have to convert or admit it.
            Some(_) => (object.id.tier(), u8::MAX),
            None => (object.id.tier(), object.id.rank()),
        }
    };
    let mut ordered: Vec<_> = objects.iter().map(|object| ((wave(object), place(object)), object)).collect();
    ordered.sort_by_key(|(key, _)| *key);
    let waves = (0..).zip(ordered.chunk_by(|a, b| a.0.0 == b.0.0));
    waves.flat_map(|(wave, objects)| objects.iter().map(move |(_, object)| (wave, (*object).clone()))).collect()
}
