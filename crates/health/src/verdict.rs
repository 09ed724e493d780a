//! The verdicts that the rules give.

use tranche_api::{Readiness, Verdict};

pub const UNSEEN: &str = "its controller has not seen the change yet";

/// Not serving, and on its way.
pub fn waiting(message: impl Into<String>) -> Verdict {
    Verdict { readiness: Readiness::NotReady, settled: false, message: message.into(), ..Verdict::READY }
}

/// Not serving, and waiting will not fix it.
pub fn failed(message: impl Into<String>) -> Verdict {
    Verdict { settled: true, failed: true, ..waiting(message) }
}

/// Serving, with a change under way.
pub fn moving(message: impl Into<String>) -> Verdict {
    Verdict { readiness: Readiness::Ready, ..waiting(message) }
}

/// Its controller is at work on it, and does not say how it serves meanwhile. It is as ready as it last was.
pub fn undecided(message: impl Into<String>) -> Verdict {
    Verdict { silent: true, ..moving(message) }
}

/// Serving, below strength.
pub fn degraded(message: impl Into<String>) -> Verdict {
    Verdict { readiness: Readiness::Degraded, settled: true, ..waiting(message) }
}

/// What is left of a verdict on a status that is about an older spec: how well that one serves.
pub fn outdated(verdict: Verdict) -> Verdict {
    Verdict { settled: false, failed: false, message: UNSEEN.into(), ..verdict }
}
