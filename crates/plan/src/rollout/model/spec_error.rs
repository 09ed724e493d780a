//! What can be wrong with a rollout's spec or its inputs. Such an error halts the rollout until someone fixes it.

use jiff::SignedDuration;
use tranche_api::{Amount, Duration};

/// Something wrong with a rollout's spec or inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError(pub(crate) SpecFault);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpecFault {
    /// Another crate has found it, and says what it is.
    Invalid(String),
    TooLarge(String),
    /// Another crate says which source, and why.
    Source(SourceFault, String),
    InputsNotRead,
    PoliciesNotFound(Vec<String>),
    ClustersNotFound {
        names: Vec<String>,
        field: &'static str,
    },
    CanaryNotSelected(Vec<String>),
    EmptyFleet,
    /// The selector, as a query.
    NoClusterMatches(String),
    NoPolicyMatches,
    /// The rollouts in order, from this one back to it.
    DependencyCycle(Vec<String>),
    BadAmount(StrategyField, Amount),
    BadDuration(StrategyField, Duration),
    UnknownPrometheus {
        gate: String,
        name: String,
        known: Vec<String>,
    },
    UnknownWebhook {
        gate: String,
        name: String,
        known: Vec<String>,
    },
    TestsOfNoPolicy {
        gate: String,
        policy: String,
    },
    ServiceOutOfReach {
        gate: String,
        clusters: Vec<String>,
    },
    /// The index of the window.
    BadWindow(usize, WindowFault),
    BadClusterTimeZone {
        cluster: String,
        zone: String,
    },
    /// The length of a turn.
    WindowsTooShort(SignedDuration),
    BadLabel {
        key: String,
        value: String,
    },
    LabelSelectsTheRollout(String),
    LabelChangesTheRender {
        keys: Vec<String>,
        cluster: String,
    },
    HoldLost {
        revision: u64,
    },
    ForcedUnreadable {
        revision: u64,
    },
    RenderChanged {
        revision: u64,
        clusters: Vec<String>,
    },
}

/// Why a policy's chart or artifact is not at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceFault {
    /// Its first fetch is under way.
    Fetching,
    /// A chart is being rendered.
    Rendering,
    /// It cannot be fetched, and never has been.
    Unavailable,
    /// No key has signed it.
    Unverified,
    /// A chart cannot be rendered within the limits.
    RenderFailed,
    /// The rollout of `promoteFrom` has no stable revision yet.
    NotPromoted,
}

impl SourceFault {
    /// The reason of a condition.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Fetching => "Fetching",
            Self::Rendering => "Rendering",
            Self::Unavailable => "SourceUnavailable",
            Self::Unverified => "VerificationFailed",
            Self::RenderFailed => "RenderFailed",
            Self::NotPromoted => "WaitingForPromotion",
        }
    }
}

/// Where an amount or a duration is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrategyField {
    /// Under `strategy`.
    Top(&'static str),
    OfStage(&'static str),
    OfGate(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WindowFault {
    NotFiveFields(String),
    NotCron { schedule: String, cause: String },
    NeverOpens(String),
    BadDuration(Duration),
    BadTimeZone(String),
}

impl From<SpecFault> for SpecError {
    fn from(fault: SpecFault) -> Self {
        Self(fault)
    }
}

impl SpecError {
    /// Listed policies do not exist.
    pub fn policies_not_found(names: &[&str]) -> Self {
        Self(SpecFault::PoliciesNotFound(names.iter().map(ToString::to_string).collect()))
    }

    /// A field or a manifest is not valid.
    pub fn invalid(message: &str) -> Self {
        Self(SpecFault::Invalid(message.to_owned()))
    }

    /// The manifests are more than a revision holds.
    pub fn too_large(message: &str) -> Self {
        Self(SpecFault::TooLarge(message.to_owned()))
    }

    /// A chart or an artifact is not at hand.
    pub fn of_source(fault: SourceFault, message: &str) -> Self {
        Self(SpecFault::Source(fault, message.to_owned()))
    }

    /// Whether nothing is wrong, and the inputs are only not ready yet. No batch starts meanwhile.
    pub fn is_pending(&self) -> bool {
        matches!(
            self.0,
            SpecFault::Source(SourceFault::Fetching | SourceFault::Rendering | SourceFault::NotPromoted, _)
        )
    }

    /// The reason of the `Ready` condition.
    pub(crate) fn reason(&self) -> &'static str {
        match self.0 {
            SpecFault::Source(fault, _) => fault.reason(),
            SpecFault::TooLarge(_) => "RevisionTooLarge",
            SpecFault::PoliciesNotFound(_) => "PolicyNotFound",
            SpecFault::ClustersNotFound { .. } => "ClusterNotFound",
            SpecFault::EmptyFleet | SpecFault::NoClusterMatches(_) | SpecFault::NoPolicyMatches => "NoClustersSelected",
            SpecFault::DependencyCycle(_) => "DependencyCycle",
            SpecFault::RenderChanged { .. } => "RenderChanged",
            SpecFault::Invalid(_)
            | SpecFault::InputsNotRead
            | SpecFault::CanaryNotSelected(_)
            | SpecFault::BadAmount(..)
            | SpecFault::BadDuration(..)
            | SpecFault::UnknownPrometheus { .. }
            | SpecFault::UnknownWebhook { .. }
            | SpecFault::TestsOfNoPolicy { .. }
            | SpecFault::ServiceOutOfReach { .. }
            | SpecFault::BadWindow(..)
            | SpecFault::BadClusterTimeZone { .. }
            | SpecFault::WindowsTooShort(_)
            | SpecFault::BadLabel { .. }
            | SpecFault::LabelSelectsTheRollout(_)
            | SpecFault::LabelChangesTheRender { .. }
            | SpecFault::HoldLost { .. }
            | SpecFault::ForcedUnreadable { .. } => "InvalidSpec",
        }
    }
}
