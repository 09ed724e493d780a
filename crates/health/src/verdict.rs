//! The verdicts that the rules give.

use tranche_api::{Readiness, Verdict};

pub const UNSEEN: &str = "its controller has not seen the change yet";

/// Not serving, and on its way.
pub fn waiting(message: impl Into<String>) -> Verdict {
    Verdict { readiness: Readiness::NotReady, settled: false, failed: false, message: message.into(), pods: None }
}

/// Not serving, and waiting will not mend it.
pub fn failed(message: impl Into<String>) -> Verdict {
    Verdict { settled: true, failed: true, ..waiting(message) }
}
