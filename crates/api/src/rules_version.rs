//! Which release's rules a revision is rendered and judged by.

use serde::{Deserialize, Serialize};

/// The rules by which a revision is rendered, and the objects of its run are judged.
///
/// A revision keeps the rules that it was made under. A correction that would change what a cluster holds, or let a
/// stopped run go on, belongs to a new version, so that upgrading the operator writes to no member. The version is no
/// part of any digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RulesVersion(u32);

impl RulesVersion {
    /// The rules of the releases up to 0.4, whose revisions name none.
    pub const FIRST: Self = Self(1);
    /// The rules of each new revision. Since the first, Argo CD's Application has a rule, Flux's routine reconciles and
    /// an object's version are read, and preflight passes over a member that cannot be signed in to.
    pub const CURRENT: Self = Self(2);
}

impl Default for RulesVersion {
    fn default() -> Self {
        Self::FIRST
    }
}
