//! The failures of a call that got no usable answer from the member. All of them are transient.

use kube::client::AuthError;
use tranche_api::{Failure, Reason};

use super::cause::{CredentialError, root_cause};

/// The most that is held of one answer or watch event. It is many times the largest object that etcd takes.
pub(crate) const MAX_BYTES: usize = 32 << 20;

pub(crate) fn not_kubernetes() -> Failure {
    Failure::transient(Reason::Unreachable, "the server does not answer as Kubernetes does")
}

pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Failure {
    let blameless = matches!(error.downcast_ref(), Some(kube::Error::Auth(_)));
    let credential = match error.downcast_ref() {
        Some(kube::Error::Auth(AuthError::AuthExecStart(error))) => error.get_ref().and_then(|it| it.downcast_ref()),
        _ => None,
    };
    let stops_clock = matches!(credential, Some(CredentialError::TokenService(_)));
    let what = if stops_clock { "no credential for" } else { "cannot reach" };
    Failure {
        blameless,
        stops_clock,
        ..Failure::transient(Reason::Unreachable, format!("{what} the member: {}", root_cause(error)))
    }
}

pub(crate) fn too_large() -> Failure {
    Failure::transient(Reason::Unreachable, format!("the member's answer is larger than {} MiB", MAX_BYTES >> 20))
}

pub(crate) fn silent() -> Failure {
    Failure::transient(Reason::Unreachable, "the member does not answer")
}

/// Discovery lists a new CRD's kind a moment before it is served, and a deleted one's a moment after.
pub(crate) fn not_served() -> Failure {
    Failure::transient(Reason::NotReady, "the member does not serve this kind at present")
}
