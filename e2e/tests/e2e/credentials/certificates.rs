//! Certificates for the stand-ins.

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey};

/// For a server at 127.0.0.1.
pub fn server() -> CertificateParams {
    CertificateParams::new(["127.0.0.1".to_owned()]).unwrap()
}

/// A CA, after `edit`.
pub fn authority(edit: impl FnOnce(&mut CertificateParams)) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    edit(&mut params);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A self-signed X.509 v1 certificate in PEM, for a key on P-256. As MicroK8s' do, it has no version and no extension.
pub fn version_1(key: &KeyPair) -> String {
    const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03, 0x02];
    const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];
    let sequence = |parts: &[&[u8]]| der(0x30, &parts.concat());
    let algorithm = sequence(&[&der(0x06, ECDSA_WITH_SHA256)]);
    let name = sequence(&[&der(0x31, &sequence(&[&der(0x06, COMMON_NAME), &der(0x0c, b"admin")]))]);
    let validity = sequence(&[&der(0x17, b"200101000000Z"), &der(0x18, b"29990101000000Z")]);
    let signed = sequence(&[&der(0x02, &[1]), &algorithm, &name, &validity, &name, &key.subject_public_key_info()]);
    let signature = der(0x03, &[vec![0], key.sign(&signed).unwrap()].concat());
    let certificate = BASE64_STANDARD.encode(sequence(&[&signed, &algorithm, &signature]));
    format!("-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----\n", wrapped(&certificate))
}

/// In lines, as `base64` writes it.
pub fn wrapped(base64: &str) -> String {
    base64.as_bytes().chunks(64).map(|line| format!("{}\n", str::from_utf8(line).unwrap())).collect()
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag][..], &length, content].concat()
}
