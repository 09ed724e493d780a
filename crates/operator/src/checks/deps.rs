//! What the background checks use.

use std::sync::Arc;

use crate::{
    hub::client::Hub, member::registry::MemberRegistry, outbound::endpoint::GateEndpoints,
    rendering::queue::RenderQueue, sources::resolver::InputResolver, storage::revisions::RevisionStore,
};

pub struct CheckDeps {
    pub hub: Arc<Hub>,
    pub revisions: Arc<RevisionStore>,
    pub inputs: Arc<InputResolver>,
    pub render_queue: Arc<RenderQueue>,
    pub members: Arc<MemberRegistry>,
    pub endpoints: Arc<GateEndpoints>,
}
