//! What a target's pin renders.

use std::sync::Arc;

use tranche_api::{Action, Pin, Reason, Trouble};
use tranche_render::RenderedPolicy;

use crate::{
    Revision, RevisionError,
    hub::{Hub, HubError},
    store::Key,
};

pub struct Pinned {
    turn: u64,
    number: u64,
    /// Held so that the other targets of this revision need not read it again.
    _revision: Option<Arc<Revision>>,
    pub policies: Result<Vec<Arc<RenderedPolicy>>, Trouble>,
}

impl Pinned {
    pub async fn render(hub: &Hub, rollout: &Key, pin: &Pin) -> Result<Self, HubError> {
        let loaded = match pin.action {
            Action::Apply => Some(hub.load_revision(rollout, pin.revision).await),
            Action::Remove | Action::Release => None,
        };
        let (revision, policies) = match loaded {
            None => (None, Ok(Vec::new())),
            Some(Ok(revision)) => (Some(revision.clone()), Ok(revision.content.render(&pin.labels))),
            Some(Err(RevisionError::Fetch(error))) => return Err(error),
            Some(Err(error)) => (None, Err(Trouble::lasting(Reason::RenderFailed, error.to_string()))),
        };
        Ok(Self { turn: pin.turn, number: pin.revision, _revision: revision, policies })
    }

    /// Whether it is what this pin renders. A revision that could not be read is asked for again.
    pub fn serves(&self, pin: &Pin) -> bool {
        (self.turn, self.number) == (pin.turn, pin.revision) && self.policies.is_ok()
    }
}
