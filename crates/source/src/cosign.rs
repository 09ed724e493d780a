//! Checking that one of some public keys has signed a manifest, in the format of cosign 2 or of cosign 3.
//!
//! No transparency log is asked: the keys are the only trust.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::Value;
use webpki::RawPublicKeyEntity;

use crate::{
    FetchError,
    credentials::Data,
    registry::{MAX_JSON, OciRepository},
};

/// Each costs up to two calls. The newest are last.
const MAX_SIGNATURES: usize = 50;
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// Any other statement, such as a bill of materials, does not say that the artifact is approved.
const SIGNED: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT: &str = "application/vnd.in-toto+json";

struct PublicKeys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl PublicKeys {
    fn have_signed(&self, message: &[u8], signature: &str) -> bool {
        let Ok(signature) = BASE64_STANDARD.decode(signature) else { return false };
        self.0.iter().filter_map(|key| RawPublicKeyEntity::try_from(key).ok()).any(|key| {
            webpki::ALL_VERIFICATION_ALGS
                .iter()
                .any(|algorithm| key.verify_signature(*algorithm, message, &signature).is_ok())
        })
    }
}

/// `secret` has the keys, after its name.
pub async fn verify(
    registry: &mut OciRepository<'_>,
    digest: &str,
    (name, secret): (&str, &Data),
) -> Result<(), FetchError> {
    let unverified = |message: String| FetchError { unverified: Some(digest.to_owned()), ..message.into() };
    let keys = PublicKeys(
        secret.values().flat_map(|pem| SubjectPublicKeyInfoDer::pem_slice_iter(pem).map_while(Result::ok)).collect(),
    );
    if keys.0.is_empty() {
        return Err(unverified(format!("Secret {name} has no public key in PEM")));
    }
    let mut found = 0;
    let attached = registry.manifest(&format!("{}.sig", digest.replace(':', "-"))).await?.unwrap_or_default();
    for layer in attached.layers.iter().rev().take(MAX_SIGNATURES) {
        let Some(signature) = layer.annotations.get(SIGNATURE) else { continue };
        found += 1;
        if is_signed_payload(&keys, &registry.blob(layer, MAX_JSON).await?, signature, digest) {
            return Ok(());
        }
    }
    for referrer in registry.referrers(digest).await?.iter().rev().take(MAX_SIGNATURES) {
        let manifest = registry.manifest(&referrer.digest).await?.unwrap_or_default();
        let Some(layer) = manifest.layers.iter().find(|layer| layer.media_type.starts_with(BUNDLE)) else { continue };
        found += 1;
        if is_signed_bundle(&keys, &registry.blob(layer, MAX_JSON).await?, digest) {
            return Ok(());
        }
    }
    Err(unverified(match found {
        0 => format!("{digest} has no cosign signature"),
        _ => format!("no key in Secret {name} has signed {digest}"),
    }))
}

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn is_signed_payload(keys: &PublicKeys, payload: &[u8], signature: &str, digest: &str) -> bool {
    json(payload)["critical"]["image"]["docker-manifest-digest"] == digest && keys.have_signed(payload, signature)
}

/// What a DSSE envelope's signature covers is its payload and that payload's type, each after its length.
fn is_signed_bundle(keys: &PublicKeys, bundle: &[u8], digest: &str) -> bool {
    let (envelope, list) = (&json(bundle)["dsseEnvelope"], |value| Value::as_array(value).into_iter().flatten());
    let Ok(payload) = BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap_or_default()) else { return false };
    let signed = [format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(), &payload].concat();
    let statement = json(&payload);
    statement["predicateType"] == SIGNED
        && statement["subject"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:"))
        && list(&envelope["signatures"])
            .take(MAX_SIGNATURES)
            .filter_map(|it| it["sig"].as_str())
            .any(|it| keys.have_signed(&signed, it))
}
