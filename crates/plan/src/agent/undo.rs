//! What an undo does to one object. It follows the rules of a rollback, and touches only what a turn has written.

use jiff::Timestamp;
use tranche_api::{LiveObject, ObjectId};

use crate::target::may_delete;

/// How an object was before the turn.
#[derive(Clone, Copy, Debug)]
pub struct Before<'a> {
    /// The rollout that held it.
    pub owner: Option<&'a str>,
    /// The digest of the manifest that it was last given.
    pub digest: Option<&'a str>,
}

/// What to do to one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reversion {
    /// Nothing: the turn has not changed it, or a rollback would leave it too.
    Leave,
    /// Make it as it was. If the member refuses that, and `may_replace`, delete it and create it again.
    PutBack {
        /// Whether tranche may delete it.
        may_replace: bool,
    },
    /// Delete it.
    Delete,
    /// Nothing, since someone has paused it. That is reported.
    Paused,
}

/// `owner` is the rollout whose turn is undone. `before` and `live` are `None` for an object that does not exist.
pub fn reversion(
    owner: &str,
    id: &ObjectId,
    before: Option<Before>,
    live: Option<&LiveObject>,
    now: Timestamp,
) -> Reversion {
    // Creating one again would run it again, and a platform cannot go back.
    let can_go_back = !id.is_job() && !id.is("", "Pod") && !id.is_cluster_version();
    let Some(live) = live else {
        return if before.is_some() && can_go_back {
            Reversion::PutBack { may_replace: false }
        } else {
            Reversion::Leave
        };
    };
    let is_deletable = may_delete(id, live) && (!live.kept || live.prune == Some(true));
    let is_ours = live.owner.as_deref() == Some(owner);
    let wanted = match before {
        None if is_ours && is_deletable && !live.terminating => Reversion::Delete,
        None => Reversion::Leave,
        Some(before) => {
            let is_released = live.owner.is_none() && before.owner == Some(owner);
            let is_rewritten = is_ours && (before.owner, before.digest) != (Some(owner), live.digest.as_deref());
            match can_go_back && (is_released || is_rewritten || live.terminating) {
                true => Reversion::PutBack { may_replace: is_deletable && live.inherited.is_none() },
                false => Reversion::Leave,
            }
        }
    };
    let is_paused = live.paused_until.is_some_and(|until| until > now);
    if is_paused && wanted != Reversion::Leave { Reversion::Paused } else { wanted }
}
