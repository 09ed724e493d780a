//! How the API's enums are written in messages.

use std::fmt;

use serde::Serialize;

/// Each word is shown as the API spells it.
macro_rules! display_as_serialized {
    ($($word:ty),*) => {$(
        impl fmt::Display for $word {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(
    crate::State,
    crate::Readiness,
    crate::Reason,
    crate::Phase,
    crate::Bypass,
    crate::FreezePhase,
    crate::DisruptionCause,
    crate::HoldKind,
    crate::GateOutcome,
    crate::NotifierEvent,
    crate::NotifierType,
    crate::RecordAction,
    crate::DriftChange,
    crate::DriftOutcome
);
