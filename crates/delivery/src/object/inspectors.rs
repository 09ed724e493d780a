//! Looking at each version of an object as it goes by. Only the watch ever has the whole of it, and only a target knows
//! what it should be.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;
use tranche_api::{LiveObject, ObjectId};

use crate::rest::resource::Resource;

/// What one target works out from an object that has been given one manifest.
pub struct Inspector {
    /// Tells it from any that would find otherwise.
    pub key: u64,
    /// The work.
    pub inspect: Inspect,
}

impl Inspector {
    pub(crate) fn run(&self, whole: &Value, live: &mut LiveObject) {
        (self.inspect)(whole, live);
        live.inspected = Some(self.key);
    }
}

/// By a hash of the owner, the object, and the digest that it is marked with.
#[derive(Default)]
pub(crate) struct Inspectors {
    all: Mutex<HashMap<u64, Weak<Inspector>>>,
    hasher: RandomState,
}

impl Inspectors {
    pub fn add<'a>(&self, owner: &str, inspectors: impl Iterator<Item = (&'a (ObjectId, String), &'a Arc<Inspector>)>) {
        let mut all = self.all.lock();
        all.retain(|_, inspector| inspector.strong_count() > 0);
        all.extend(
            inspectors.map(|((id, digest), inspector)| (self.key(owner, id, digest), Arc::downgrade(inspector))),
        );
    }

    fn key(&self, owner: &str, id: &ObjectId, digest: &str) -> u64 {
        self.hasher.hash_one((owner, id, digest))
    }

    pub fn run(&self, resource: &Resource, whole: &Value, live: &mut LiveObject) {
        let (Some(owner), Some(digest)) = (&live.owner, &live.digest) else { return };
        let text = |field: &str| whole["metadata"][field].as_str().unwrap_or_default().to_owned();
        let id = ObjectId {
            group: resource.group.clone(),
            kind: resource.kind.clone(),
            namespace: text("namespace"),
            name: text("name"),
        };
        let inspector = self.all.lock().get(&self.key(owner, &id, digest)).and_then(Weak::upgrade);
        inspector.inspect(|inspector| inspector.run(whole, live));
    }
}

/// Adds to what is kept of an object, given the whole of it.
pub type Inspect = Arc<dyn Fn(&serde_json::Value, &mut LiveObject) + Send + Sync>;
