//! Remembering what content gives each cluster, so that a pass over a fleet renders only what has changed.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;
use tranche_api::RenderSummary;

use crate::{Content, Target};

/// A holding, and whether it has been asked for since the last sweep.
type Known = (Arc<RenderSummary>, bool);

/// The holdings that have been asked for since the last sweep but one.
#[derive(Default)]
pub struct RenderCache {
    hashers: [RandomState; 2],
    /// By 128 bits of hash of the content and the site.
    known: Mutex<HashMap<[u64; 2], Known>>,
}

impl RenderCache {
    /// What this content gives this cluster.
    pub fn summary(&self, content: &Content, target: Target) -> Arc<RenderSummary> {
        let asked = (content.digest(), content.stored().rules(), target.site, target.secrets.is_some());
        let key = self.hashers.each_ref().map(|hasher| hasher.hash_one(asked));
        let mut known = self.known.lock();
        let (summary, asked) =
            known.entry(key).or_insert_with(|| (Arc::new(content.render_compact(target).holding), true));
        *asked = true;
        summary.clone()
    }

    /// Forgets those that nobody has asked for since the last sweep.
    pub fn sweep(&mut self) {
        self.known.get_mut().retain(|_, (_, asked)| std::mem::take(asked));
    }
}
