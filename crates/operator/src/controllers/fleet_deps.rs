//! What the controllers of freezes and budgets use.

use std::sync::Arc;

use super::ledgers::Ledgers;
use crate::{hub::client::Hub, metrics::Metrics, notify::events::EventRecorder};

pub struct FleetDeps {
    pub hub: Arc<Hub>,
    pub ledgers: Arc<Ledgers>,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}
