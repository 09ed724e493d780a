//! Looking at each version of an object as it goes by. Only the watch ever has the whole of it, and only a target knows
//! what it should be.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;
use tranche_api::{Failure, LiveObject, ObjectId};

use crate::{Inspect, Resource, Session, live};

/// What one target works out from an object that has been given one manifest.
pub struct Inspector {
    /// Tells it from any that would find otherwise.
    pub key: u64,
    /// The work.
    pub inspect: Inspect,
}

impl Inspector {
    fn run(&self, whole: &Value, live: &mut LiveObject) {
        (self.inspect)(whole, live);
        live.inspected = Some(self.key);
    }
}

/// By owner, object, and the digest that it is marked with.
#[derive(Default)]
pub(crate) struct Inspectors(Mutex<HashMap<(String, ObjectId, String), Weak<Inspector>>>);

impl Inspectors {
    pub fn run(&self, resource: &Resource, whole: &Value, live: &mut LiveObject) {
        let (Some(owner), Some(digest)) = (live.owner.clone(), live.digest.clone()) else { return };
        let text = |field: &str| whole["metadata"][field].as_str().unwrap_or_default().to_owned();
        let id = ObjectId {
            group: resource.group.clone(),
            kind: resource.kind.clone(),
            namespace: text("namespace"),
            name: text("name"),
        };
        let inspector = self.0.lock().get(&(owner, id, digest)).and_then(Weak::upgrade);
        inspector.inspect(|inspector| inspector.run(whole, live));
    }
}

impl Session {
    /// Has these run, for as long as the caller holds them, on `owner`'s objects that are marked with their digests.
    pub fn inspect<'a>(
        &self,
        owner: &str,
        inspectors: impl Iterator<Item = (&'a (ObjectId, String), &'a Arc<Inspector>)>,
    ) {
        let mut all = self.inspectors.0.lock();
        all.retain(|_, inspector| inspector.strong_count() > 0);
        all.extend(
            inspectors.map(|((id, digest), it)| ((owner.to_owned(), id.clone(), digest.clone()), Arc::downgrade(it))),
        );
    }

    /// What is kept of an object.
    pub(crate) fn reduce(&self, resource: &Resource, whole: &Value) -> LiveObject {
        let mut live = live::reduce(resource, whole, self.judge);
        self.inspectors.run(resource, whole, &mut live);
        live
    }

    /// Reads an object for an inspector that has not seen it: it went by earlier, or has lost its marks. `inspector` is
    /// used only if they are gone.
    pub async fn get_inspected(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        inspector: Option<&Inspector>,
    ) -> Result<Option<Arc<LiveObject>>, Failure> {
        let Some(whole) = self.get_whole(resource, id).await? else { return Ok(None) };
        let mut live = self.reduce(resource, &whole);
        inspector
            .filter(|_| live.owner.is_none() || live.digest.is_none())
            .inspect(|inspector| inspector.run(&whole, &mut live));
        let live = Arc::new(live);
        self.watch_of(resource, id).inspect(|watch| watch.inspected(id, &live));
        Ok(Some(live))
    }
}
