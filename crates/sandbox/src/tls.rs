//! The cryptography that the sandbox's clients use.

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what kube is built with")]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// rustls cannot choose by itself when a build links two providers, and ureq is built with none.
pub(crate) fn choose_provider() {
    // An error means that the process has already chosen, which is as good.
    let _ = provider().install_default();
}
