//! All the watches of one session. Targets that ask for the same objects share one, and they are spread over connections.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::watch::{SyncState, Watch, WatchCache, WatchScope, follow};
use crate::{
    object::{
        inspectors::{Inspect, Inspectors},
        live::Judge,
    },
    rest::{resource::Resource, rest_client::RestClient},
    transport::service::Transport,
};

/// An API server allows a connection 100 streams. Watches never end, so they must leave room for calls.
const WATCHES_A_CONNECTION: usize = 80;

/// A session's watches.
#[derive(Default)]
pub(crate) struct Watches {
    open: Mutex<HashMap<WatchScope, Weak<Watch>>>,
    /// The kinds that the credentials may watch only namespace by namespace.
    pub narrowed: Mutex<HashSet<Arc<Resource>>>,
    /// The connections beyond the session's own.
    connections: tokio::sync::Mutex<Vec<Transport>>,
}

impl Watches {
    pub fn get(&self, scope: &WatchScope) -> Option<Arc<Watch>> {
        self.open.lock().get(scope)?.upgrade()
    }

    /// The watch on this scope, which is started unless someone holds it already.
    pub async fn open(
        &self,
        rest: &RestClient,
        (judge, inspectors): (Judge, &Arc<Inspectors>),
        scope: WatchScope,
        inspect: Option<Inspect>,
    ) -> Arc<Watch> {
        let mut connections = self.connections.lock().await;
        if let Some(watch) = self.get(&scope) {
            return watch;
        }
        let mut loads = vec![0; connections.len() + 1];
        self.open.lock().retain(|_, watch| watch.upgrade().map(|watch| loads[watch.connection] += 1).is_some());
        let connection = loads.iter().position(|load| *load < WATCHES_A_CONNECTION).unwrap_or(loads.len());
        if connection == loads.len() {
            connections.push(rest.new_connection());
        }
        let client = connection.checked_sub(1).map_or(&rest.transport, |index| &connections[index]).clone();

        let (sync, signals) = (watch::Sender::new(SyncState::Listing), rest.signals.clone());
        let cache = Arc::new(WatchCache { sync, objects: Mutex::default(), signals });
        let task = tokio::spawn(follow(cache.clone(), client, scope.clone(), (judge, inspectors.clone()), inspect));
        let watch = Arc::new(Watch { cache, connection, _task: AbortOnDropHandle::new(task) });
        self.open.lock().insert(scope, Arc::downgrade(&watch));
        watch
    }
}
