//! What the target controller uses.

use std::sync::Arc;

use crate::{
    agents::registry::Agents,
    controllers::reports::Reports,
    hub::client::Hub,
    member::{first_lists::FirstLists, registry::MemberRegistry},
    metrics::Metrics,
    notify::events::EventRecorder,
    sources::resolver::InputResolver,
};

pub struct TargetDeps {
    pub hub: Arc<Hub>,
    pub inputs: Arc<InputResolver>,
    pub members: Arc<MemberRegistry>,
    pub agents: Arc<Agents>,
    pub first_lists: FirstLists,
    /// For the Events that name what a removal has left in place.
    pub leftovers: crate::notify::quota::EventQuota,
    pub reports: Arc<Reports>,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}
