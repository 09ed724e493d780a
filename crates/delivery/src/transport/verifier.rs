//! Verifies a server against a kubeconfig's `certificate-authority-data`, by the rules that kubectl has from Go.
//!
//! They differ from rustls' own in two ways. A server's certificate that is itself among the trusted ones needs no issuer.
//! And a trusted certificate vouches for others only while it is valid, and only if it is a CA's.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_parser::{certificate::X509Certificate, x509::X509Version};

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Passes over what is no certificate. `None` if that leaves nothing to trust.
    pub fn new(trusted: &[Vec<u8>], algorithms: WebPkiSupportedAlgorithms) -> Option<Self> {
        let trusted: Vec<_> = trusted.iter().filter(|der| parse(der).is_ok()).map(|der| der.clone().into()).collect();
        (!trusted.is_empty()).then_some(Self { trusted, algorithms })
    }

    fn issuers(&self, now: UnixTime) -> RootCertStore {
        let can_issue = |der: &&CertificateDer| {
            parse(der).is_ok_and(|certificate| is_authority(&certificate) && check_dates(&certificate, now).is_ok())
        };
        let mut issuers = RootCertStore::empty();
        issuers.add_parsable_certificates(self.trusted.iter().filter(can_issue).cloned());
        issuers
    }
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, CertificateError> {
    x509_parser::parse_x509_certificate(der).map(|(_, certificate)| certificate).or(Err(CertificateError::BadEncoding))
}

fn is_authority(certificate: &X509Certificate) -> bool {
    let may_sign = certificate.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
    // Before v3, a certificate had no way to say so.
    may_sign && (certificate.is_ca() || certificate.version() != X509Version::V3)
}

fn check_dates(certificate: &X509Certificate, now: UnixTime) -> Result<(), CertificateError> {
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < certificate.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > certificate.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

fn check_pinned(certificate: &X509Certificate, now: UnixTime) -> Result<(), CertificateError> {
    check_dates(certificate, now)?;
    match certificate.extended_key_usage().or(Err(CertificateError::BadEncoding))? {
        Some(usage) if !usage.value.server_auth && !usage.value.any => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let leaf = ParsedCertificate::try_from(presented)?;
        if self.trusted.iter().any(|trusted| trusted == presented) {
            check_pinned(&parse(presented)?, now)?;
        } else {
            let issuers = self.issuers(now);
            verify_server_cert_signed_by_trust_anchor(&leaf, &issuers, intermediates, now, self.algorithms.all)?;
        }
        verify_server_name(&leaf, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
