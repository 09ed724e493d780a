//! Why a cluster is not getting on.

use crate::Reason;

/// What stands between a cluster and being compliant, or ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// The kind of cause.
    pub reason: Reason,
    /// The object, and what is wrong with it. It holds no Secret's value.
    pub message: String,
    /// Whether waiting will not mend it, so that the cluster is `failed` at once.
    pub lasting: bool,
}

impl Trouble {
    /// Trouble that waiting may mend.
    pub fn passing(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), lasting: false }
    }

    /// Trouble that waiting will not mend.
    pub fn lasting(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), lasting: true }
    }

    /// The same trouble, with its message put after the name of what has it.
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }
}
