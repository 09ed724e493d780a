//! Asks one rollout's gates, in the background. The rollout controller only reads the answers.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::names;
use tranche_plan::rollout::{GateLog, GateQuery, GateResult};
use tranche_render::fill_query;

use super::deps::CheckDeps;
use crate::runtime::{key::Key, wake::Waker};

#[derive(Default)]
pub struct Gates {
    pub log: GateLog,
    /// By cluster and gate.
    asking: HashMap<(String, String), AbortOnDropHandle<()>>,
    answers: Arc<Mutex<Vec<(GateQuery, Timestamp, GateResult)>>>,
}

fn key(query: &GateQuery) -> (String, String) {
    (query.cluster.clone(), query.gate.name.clone())
}

impl Gates {
    /// Takes in the answers that have come.
    pub fn collect(&mut self) {
        for (query, asked_at, answer) in std::mem::take(&mut *self.answers.lock()) {
            self.asking.remove(&key(&query));
            self.log.record(query, asked_at, answer);
        }
    }

    /// Starts each of these queries, unless it is running.
    pub fn start(&mut self, (deps, rollout, waker): (&Arc<CheckDeps>, &Key, &Waker), queries: Vec<GateQuery>) {
        for query in queries {
            let target = deps.hub.targets.peek(&rollout.sibling(names::target(&rollout.name, &query.cluster)));
            let Some(target) = target.filter(|_| !self.asking.contains_key(&key(&query))) else { continue };
            let (key, endpoints, answers, waker) =
                (key(&query), deps.prometheus.clone(), self.answers.clone(), waker.clone());
            let task = tokio::spawn(async move {
                let asked_at = Timestamp::now();
                let answer = match (
                    fill_query(&query.gate.query, target.cluster_values()),
                    endpoints.get(&query.gate.prometheus),
                ) {
                    (Ok(promql), Some(endpoint)) => endpoint.query(&promql).await,
                    (Err(fault), _) => GateResult::Fail(fault),
                    (_, None) => GateResult::Miss("its Prometheus is not known".into()),
                };
                answers.lock().push((query, asked_at, answer));
                waker.notify_one();
            });
            self.asking.insert(key, AbortOnDropHandle::new(task));
        }
    }
}
