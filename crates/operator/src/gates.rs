//! Asks one rollout's gates, in the background. The rollout loop only reads the answers.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::names;
use tranche_plan::rollout::{GateLog, GateQuery, GateResult};
use tranche_render::fill_query;

use crate::{hub::Hub, store::Key, wake::Waker};

#[derive(Default)]
pub struct Gates {
    pub log: GateLog,
    /// By cluster and gate.
    asking: HashMap<(String, String), AbortOnDropHandle<()>>,
    answers: Arc<Mutex<Vec<(GateQuery, Timestamp, GateResult)>>>,
}

fn key(ask: &GateQuery) -> (String, String) {
    (ask.cluster.clone(), ask.gate.name.clone())
}

impl Gates {
    /// Takes in the answers that have come.
    pub fn collect(&mut self) {
        for (ask, asked_at, answer) in std::mem::take(&mut *self.answers.lock()) {
            self.asking.remove(&key(&ask));
            self.log.record(ask, asked_at, answer);
        }
    }

    /// Puts each of these questions, unless it is being put.
    pub fn ask(&mut self, (hub, rollout, waker): (&Hub, &Key, &Waker), asks: Vec<GateQuery>) {
        for ask in asks {
            let target = hub.targets.peek(&rollout.sibling(names::target(&rollout.name, &ask.cluster)));
            let Some(target) = target.filter(|_| !self.asking.contains_key(&key(&ask))) else { continue };
            let (key, endpoints, answers, waker) =
                (key(&ask), hub.prometheus.clone(), self.answers.clone(), waker.clone());
            let task = tokio::spawn(async move {
                let asked_at = Timestamp::now();
                let answer =
                    match (fill_query(&ask.gate.query, target.cluster_values()), endpoints.get(&ask.gate.prometheus)) {
                        (Ok(query), Some(endpoint)) => endpoint.ask(&query).await,
                        (Err(fault), _) => GateResult::Fail(fault),
                        (_, None) => GateResult::Miss("its Prometheus is not known".into()),
                    };
                answers.lock().push((ask, asked_at, answer));
                waker.notify_one();
            });
            self.asking.insert(key, AbortOnDropHandle::new(task));
        }
    }
}
