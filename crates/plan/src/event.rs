//! An Event that a planner wants published on a resource of the hub. The operator gives it a name and a time, and sends it.

/// An Event on the rollout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Whether its type is Warning.
    pub warning: bool,
    /// What happened, in one word.
    pub reason: String,
    /// What happened, in a sentence.
    pub message: String,
}

impl Event {
    pub(crate) fn normal(reason: &str, message: String) -> Self {
        Self { warning: false, reason: reason.to_owned(), message }
    }

    pub(crate) fn warning(reason: &str, message: String) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}
