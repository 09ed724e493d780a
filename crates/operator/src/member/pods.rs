//! Watches on the pods of workloads that are not ready, so that a status can say why.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use tranche_api::ObjectId;
use tranche_delivery::{Session, Watch};

/// By workload, each with the selector that it watches.
#[derive(Default)]
pub struct PodWatches(HashMap<ObjectId, (String, Arc<Watch>)>);

impl PodWatches {
    /// Drops the watches on pods that are no longer asked for, and says whether any that are asked for are lacking.
    pub fn keep(&mut self, workloads: &[(ObjectId, String)]) -> bool {
        self.0.retain(|id, (selector, _)| workloads.iter().any(|(other, wanted)| other == id && wanted == selector));
        self.0.len() < workloads.len()
    }

    pub async fn open(&mut self, session: &Session, workloads: Vec<(ObjectId, String)>) {
        let opening = workloads.into_iter().map(|(id, selector)| async move {
            let watch = session.watch_pods(&id.namespace, &selector).await?;
            Some((id, (selector, watch)))
        });
        self.0 = join_all(opening).await.into_iter().flatten().collect();
    }

    pub fn causes(&self) -> HashMap<ObjectId, String> {
        let cause = |watch: &Watch| tranche_health::pod_cause(watch.present().iter().map(|pod| &pod.verdict));
        self.0.iter().filter_map(|(id, (_, watch))| Some((id.clone(), cause(watch)?))).collect()
    }
}
