//! Remembering what content gives each cluster, so that a pass over a fleet renders only what has changed.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;
use tranche_api::RenderSummary;

use crate::{ChartUse, Content, Target};

struct Known {
    summary: Arc<RenderSummary>,
    charts: Box<[ChartUse]>,
    /// Whether it has been asked for since the last sweep.
    asked: bool,
}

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
        let known = known.entry(key).or_insert_with(|| {
            let mut charts = Vec::new();
            let summary = Arc::new(content.render_noting(target, &mut charts).holding);
            Known { summary, charts: charts.into(), asked: true }
        });
        known.asked = true;
        known.summary.clone()
    }

    /// The jobs that it has found no render for. It forgets the pending summaries, so that they are worked out again.
    pub fn take_missing(&self) -> Vec<ChartUse> {
        let mut known = self.known.lock();
        let pending = known.extract_if(|_, known| known.summary.is_pending());
        pending.flat_map(|(_, known)| known.charts).filter(|chart| chart.missing.is_some()).collect()
    }

    /// The jobs behind the summaries that have been asked for since the last sweep.
    pub fn chart_uses(&self) -> Vec<ChartUse> {
        self.known.lock().values().filter(|known| known.asked).flat_map(|known| known.charts.iter().cloned()).collect()
    }

    /// Forgets those that nobody has asked for since the last sweep.
    pub fn sweep(&mut self) {
        self.known.get_mut().retain(|_, known| std::mem::take(&mut known.asked));
    }
}
