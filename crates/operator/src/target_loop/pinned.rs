//! What a target's pin renders.

use std::sync::Arc;

use tranche_api::{Action, Reason, RolloutTarget, Trouble};
use tranche_render::{RenderedPolicy, SecretVariables, Target};

use crate::{
    Revision, RevisionError,
    hub::{Hub, HubError},
    store::Key,
};

pub struct Pinned {
    /// The turn and the revision; `None` if something could not be read, and should be asked for again.
    of: Option<(u64, u64)>,
    pub revision: Option<Arc<Revision>>,
    pub secrets: Option<SecretVariables>,
    pub policies: Result<Vec<RenderedPolicy>, Trouble>,
}

impl Pinned {
    pub async fn render(hub: &Hub, rollout: &Key, target: &RolloutTarget) -> Result<Self, HubError> {
        let pin = &target.spec.pin;
        let empty =
            Self { of: Some((pin.turn, pin.revision)), revision: None, secrets: None, policies: Ok(Vec::new()) };
        if pin.action != Action::Apply {
            return Ok(empty);
        }
        let lost = |message: String| Self {
            of: None,
            revision: None,
            secrets: None,
            policies: Err(Trouble::lasting(Reason::RenderFailed, message)),
        };
        let revision = match hub.load_revision(rollout, pin.revision).await {
            Ok(revision) => revision,
            Err(RevisionError::Fetch(error)) => return Err(error),
            Err(error) => return Ok(lost(error.to_string())),
        };
        let mut secrets = None;
        if let Some(digest) = &pin.secret_variables {
            secrets = hub.pinned_variables(rollout, digest).await?;
            if secrets.is_none() {
                return Ok(lost("the Secret that keeps its pinned variables is missing from the hub".into()));
            }
        }
        let rendered = revision.content.render(Target { site: target.site(), secrets: secrets.as_ref() });
        let policies = rendered.holding.trouble.map_or(Ok(rendered.policies), Err);
        Ok(Self { revision: Some(revision), secrets, policies, ..empty })
    }

    /// Whether it is what this target's pin renders.
    pub fn serves(&self, target: &RolloutTarget) -> bool {
        self.of == Some((target.spec.pin.turn, target.spec.pin.revision))
    }
}
