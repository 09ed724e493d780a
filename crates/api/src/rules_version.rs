//! Which release's rules a revision is rendered and judged by, and a turn carried out.

use serde::{Deserialize, Serialize};

/// The rules by which a revision is rendered, the objects of its run are judged, and a turn is carried out.
///
/// A revision and a pin keep the rules that they were made under. A correction that would change what a cluster holds, or
/// let a stopped run go on, belongs to a new version, so that upgrading the operator writes to no member. The version is no
/// part of any digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RulesVersion(u32);

impl RulesVersion {
    /// The rules of the releases up to 0.4, whose revisions and pins name none.
    pub const FIRST: Self = Self(1);
    /// The rules of each new revision and pin. The changelog of 0.5 says how they differ.
    pub const CURRENT: Self = Self(2);

    /// Whether they are [`Self::FIRST`].
    pub fn is_first(&self) -> bool {
        *self == Self::FIRST
    }
}

impl Default for RulesVersion {
    fn default() -> Self {
        Self::FIRST
    }
}
