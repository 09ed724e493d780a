//! A fleet's certificate authority, which signs its agents' certificates and the hub's own. It is kept in a Secret of the fleet, so
//! a backup of the fleet has it and no other fleet can use it.

use std::{error::Error, sync::Arc, time::SystemTime};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::ObjectMeta;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tranche_api::{names, sha256, tunnel::DialPurpose};
use tranche_delivery::tls_provider;
use tranche_plan::agent::AgentCertificate;

use crate::{hub::client::Hub, runtime::key::Key};

type Fault = Box<dyn Error + Send + Sync>;

pub struct Authority {
    fleet: String,
    issuer: Issuer<'static, KeyPair>,
    /// Its certificate.
    pub pem: String,
    pub tls: Arc<ServerConfig>,
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// Its times are rcgen's, from 1975 to 4096. A site whose clock has been reset must still trust the hub.
fn named(fleet: &str, name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::OrganizationName, fleet);
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn new_secret(key: &Key) -> Result<Secret, Fault> {
    let (mut parameters, signing_key) = (named(&key.namespace, "tranche agents"), new_key()?);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let pair = [("tls.crt", parameters.self_signed(&signing_key)?.pem()), ("tls.key", signing_key.serialize_pem())];
    Ok(Secret {
        metadata: ObjectMeta {
            namespace: Some(key.namespace.clone()),
            name: Some(key.name.clone()),
            ..Default::default()
        },
        data: Some(pair.map(|(name, text)| (name.into(), ByteString(text.into()))).into()),
        type_: Some("kubernetes.io/tls".into()),
        immutable: Some(true),
        string_data: None,
    })
}

impl Authority {
    pub fn key(fleet: &str) -> Key {
        Key { namespace: fleet.into(), name: names::AGENT_AUTHORITY.into() }
    }

    /// Reads the fleet's authority, or makes one if it has none and `may_create`. The hub's certificate is for `host`.
    pub async fn load(hub: &Hub, fleet: &str, host: &str, may_create: bool) -> Result<Option<Self>, String> {
        let key = Self::key(fleet);
        let load = async {
            let secret = match hub.fetch::<Secret>(&key).await.map_err(|error| error.to_string())? {
                Some(secret) => secret,
                None if may_create => hub.create(&new_secret(&key)?).await.map_err(|error| error.to_string())?,
                None => return Ok(None),
            };
            Self::open(fleet, host, &secret).map(Some)
        };
        load.await.map_err(|fault: Fault| format!("the Secret {} cannot be used: {fault}", key.name))
    }

    fn open(fleet: &str, host: &str, secret: &Secret) -> Result<Self, Fault> {
        let text =
            |key: &str| secret.data.as_ref()?.get(key).map(|value| String::from_utf8_lossy(&value.0).into_owned());
        let (pem, key) = text("tls.crt").zip(text("tls.key")).ok_or("it lacks tls.crt or tls.key")?;
        let issuer = Issuer::from_ca_cert_pem(&pem, KeyPair::from_pem(&key)?)?;
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(pem.as_bytes())?)?;
        // An agent that is joining has no certificate yet.
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), tls_provider()).allow_unauthenticated();

        let (mut own, own_key) = (named(fleet, "tranche hub"), new_key()?);
        own.subject_alt_names = CertificateParams::new([host.to_owned()])?.subject_alt_names;
        own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![own.signed_by(&own_key, &issuer)?.der().clone()];
        let mut tls = ServerConfig::builder_with_provider(tls_provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(own_key.serialize_der().into()))?;
        tls.alpn_protocols = [DialPurpose::Tunnel, DialPurpose::Probe].map(|purpose| purpose.protocol(fleet)).into();
        tls.send_tls13_tickets = 0;
        Ok(Self { fleet: fleet.into(), issuer, pem, tls: Arc::new(tls) })
    }

    /// A certificate in PEM for the key of this request. Nothing else is taken from the request.
    pub fn sign(
        &self,
        cluster: &str,
        request: &str,
        lifetime: SignedDuration,
    ) -> Result<(String, AgentCertificate), Fault> {
        let key = CertificateSigningRequestParams::from_pem(request)?.public_key;
        let mut parameters = named(&self.fleet, cluster);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        parameters.not_after = SystemTime::from(Timestamp::now().checked_add(lifetime)?).into();
        let signed = parameters.signed_by(&key, &self.issuer)?;
        Ok((signed.pem(), read_certificate(signed.der()).ok_or("the new certificate cannot be read")?))
    }
}

/// The digest of the key in a certificate signing request, if the request is signed with that key.
pub fn requested_key(request: &str) -> Option<String> {
    Some(sha256(CertificateSigningRequestParams::from_pem(request).ok()?.public_key.der_bytes()))
}

/// What a certificate says. Its signature is not checked here.
pub fn read_certificate(der: &[u8]) -> Option<AgentCertificate> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    Some(AgentCertificate {
        cluster: certificate.subject().iter_common_name().next()?.as_str().ok()?.into(),
        key: sha256(&certificate.public_key().subject_public_key.data),
        expires: Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?,
    })
}
