//! Why a cluster is not getting on.

use crate::Reason;

/// What stands between a cluster and being compliant, or ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The kind of cause.
    pub reason: Reason,
    /// The object, and what is wrong with it. It holds no Secret's value.
    pub message: String,
    /// Whether waiting will not fix it, so that the cluster is `failed` at once.
    pub lasting: bool,
    /// The policy that it is in.
    pub policy: Option<String>,
    /// The override that is the cause.
    pub override_: Option<String>,
    /// Whether the member would take the object as a new one, and refuses only the change.
    pub immutable: bool,
    /// Whether it is with the member's credentials, or the member asks for a wait. It says nothing of the change.
    pub blameless: bool,
    /// Whether a token service gives no credential. The time for which this lasts counts toward no failure or timeout.
    pub stops_clock: bool,
    /// What else on the member has kept it from taking the object.
    pub hindrance: Option<Hindrance>,
}

/// Why a member refuses an object that is valid by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// A webhook or an admission policy denies it, or cannot be asked.
    Admission,
    /// It refers to an object that is not there.
    Lack,
    /// A quota or a limit has no room for it.
    Limit,
    /// Another object has the port or the address that it asks for.
    Taken,
}

impl Failure {
    /// A failure that waiting may fix.
    pub fn transient(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            lasting: false,
            policy: None,
            override_: None,
            immutable: false,
            blameless: false,
            stops_clock: false,
            hindrance: None,
        }
    }

    /// A failure that waiting will not fix.
    pub fn permanent(reason: Reason, message: impl Into<String>) -> Self {
        Self { lasting: true, ..Self::transient(reason, message) }
    }

    /// The same failure, as one that says nothing of the change.
    pub fn blameless(self) -> Self {
        Self { blameless: true, ..self }
    }

    /// The same failure, in this policy.
    pub fn in_policy(self, policy: &str) -> Self {
        Self { policy: Some(policy.to_owned()), ..self }
    }

    /// The same failure, as this override's doing.
    pub fn by_override(self, name: &str) -> Self {
        Self { reason: Reason::OverrideFailed, override_: Some(name.to_owned()), ..self }
            .about(format_args!("override {name}"))
    }

    /// The same failure, with its message put after the name of what has it.
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }
}
