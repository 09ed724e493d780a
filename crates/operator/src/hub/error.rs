//! Why a call to the hub failed. A controller decides by the kind of failure, and only shows the words.

use std::fmt::Display;

use crate::runtime::reconcile::PassError;

/// A call to the hub that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {what}: {cause}")]
pub struct HubError {
    what: String,
    cause: String,
    pub kind: HubErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HubErrorKind {
    /// No usable answer came, or the call was never made. A write may have been made all the same.
    Unanswered,
    /// The hub has answered that it cannot do it now.
    Transient,
    /// The resource has changed since it was read, or exists already.
    Conflict,
    NotFound,
    /// A permission, a quota or an admission policy forbids it.
    Refused,
    /// What was sent is malformed or too large.
    Invalid,
}

impl HubError {
    /// A call that got no answer, or could not even be prepared.
    pub fn local(what: &str, cause: &dyn Display) -> Self {
        Self { what: what.to_owned(), cause: cause.to_string(), kind: HubErrorKind::Unanswered }
    }

    pub fn answered(what: &str, code: u16, cause: String) -> Self {
        let kind = match code {
            400 | 413 | 422 => HubErrorKind::Invalid,
            403 => HubErrorKind::Refused,
            404 => HubErrorKind::NotFound,
            409 => HubErrorKind::Conflict,
            _ => HubErrorKind::Transient,
        };
        Self { what: what.to_owned(), cause, kind }
    }

    /// Whether the same call will fail again, until someone changes something.
    pub fn is_permanent(&self) -> bool {
        matches!(self.kind, HubErrorKind::Refused | HubErrorKind::Invalid)
    }
}

impl PassError for HubError {
    fn is_race(&self) -> bool {
        matches!(self.kind, HubErrorKind::Conflict | HubErrorKind::NotFound)
    }
}
