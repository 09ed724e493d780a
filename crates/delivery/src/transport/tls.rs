//! A kubeconfig's TLS settings, as rustls takes them.

use std::sync::Arc;

use http::uri::Scheme;
use kube::{Config, client::ConfigExt};
use rustls::{
    ClientConfig, NamedGroup,
    client::Resumption,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::verifier::Verifier;

/// Offers X25519 first, as Kubernetes' own clients do. P-384, the default, would be half of what a start costs.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what kube is built with")]
pub fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| {
        let mut provider = rustls::crypto::ring::default_provider();
        provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
        // An error means that the process has chosen meanwhile.
        let _ = provider.clone().install_default();
        Arc::new(provider)
    })
}

/// The settings that verify the server. They have no client certificate.
pub(super) fn client_config(config: &Config) -> Result<ClientConfig, String> {
    let provider = provider();
    let has_tls = config.cluster_url.scheme() == Some(&Scheme::HTTPS)
        || config.proxy_url.as_ref().is_some_and(|proxy| proxy.scheme() == Some(&Scheme::HTTPS));
    let verifies = has_tls && !config.accept_invalid_certs;
    let mut tls = match &config.root_cert {
        Some(roots) if verifies && config.root_cert_file.is_none() => {
            let verifier = Verifier::new(roots, provider.signature_verification_algorithms)
                .ok_or("its certificate-authority-data holds no certificate")?;
            let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
            builder
                .map_err(|error| error.to_string())?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_no_client_auth()
        }
        // kube has the verifiers for the system's roots, for a Pod's file of roots that is rotated, and for none.
        _ => {
            let mut anonymous = Config::new(config.cluster_url.clone());
            anonymous.accept_invalid_certs = config.accept_invalid_certs;
            anonymous.root_cert_file.clone_from(&config.root_cert_file);
            // A small image may have no roots, which must not matter where none is needed.
            anonymous.root_cert = if verifies { config.root_cert.clone() } else { Some(Vec::new()) };
            anonymous.rustls_client_config().map_err(|error| crate::root_cause(&error))?
        }
    };
    // Its cache of sessions takes 16 KiB, to save a little on the rare second connection.
    tls.resumption = Resumption::disabled();
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(tls)
}

/// A client certificate and its key, both in PEM.
///
/// rustls would check that they match with a parser that takes only X.509 v3, and MicroK8s issues v1. Whether a
/// certificate is good enough is for the server to say.
pub(crate) fn identity(certificate: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, &'static str> {
    const NO_CERTIFICATE: &str = "the client certificate is not an X.509 certificate in PEM";
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>().or(Err(NO_CERTIFICATE))?;
    let (_, leaf) =
        x509_parser::parse_x509_certificate(chain.first().ok_or(NO_CERTIFICATE)?).or(Err(NO_CERTIFICATE))?;
    let key = PrivateKeyDer::from_pem_slice(key).or(Err("the client key is not an unencrypted private key in PEM"))?;
    let key = (provider().key_provider.load_private_key(key))
        .or(Err("the client key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"))?;
    if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err("the client key does not belong to the client certificate");
    }
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
