//! The keys, tokens and kubeconfigs of one control plane. No two control planes share any.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::json;

use crate::error::{Error, cannot};

pub(crate) const AUTHORITY: &str = "ca.crt";
pub(crate) const SERVING_CERTIFICATE: &str = "serving.crt";
pub(crate) const SERVING_KEY: &str = "serving.key";
pub(crate) const SIGNING_KEY: &str = "service-accounts.key";
pub(crate) const SIGNING_PUBLIC_KEY: &str = "service-accounts.pub";
pub(crate) const TOKENS: &str = "tokens.csv";

/// A cluster administrator. There are several so that the audit log tells their requests apart.
pub(crate) struct User {
    name: &'static str,
    token: String,
}

pub(crate) struct SandboxCredentials {
    dir: PathBuf,
    authority_pem: String,
    authority_der: Vec<u8>,
    pub(crate) admin: User,
    pub(crate) operator: User,
    pub(crate) controllers: User,
    pub(crate) simulator: User,
}

impl SandboxCredentials {
    /// Makes new credentials, and writes the files that the servers read into `dir`.
    pub(crate) fn create(dir: &Path) -> Result<Self, Error> {
        let keys = KeyPairs::generate().map_err(cannot("generate certificates"))?;
        let credentials = Self {
            dir: dir.to_owned(),
            authority_pem: keys.authority.pem(),
            authority_der: keys.authority.der().to_vec(),
            admin: User::new("admin")?,
            operator: User::new("tranche")?,
            controllers: User::new("system:kube-controller-manager")?,
            simulator: User::new("node-simulator")?,
        };
        let tokens = [&credentials.admin, &credentials.operator, &credentials.controllers, &credentials.simulator]
            .map(|User { name, token }| format!("{token},{name},{name},system:masters\n"));
        credentials.write(TOKENS, &tokens.concat())?;
        credentials.write(AUTHORITY, &credentials.authority_pem)?;
        credentials.write(SERVING_CERTIFICATE, &keys.serving_certificate.pem())?;
        credentials.write(SERVING_KEY, &keys.serving.serialize_pem())?;
        credentials.write(SIGNING_KEY, &keys.signing.serialize_pem())?;
        credentials.write(SIGNING_PUBLIC_KEY, &keys.signing.public_key_pem())?;
        Ok(credentials)
    }

    /// Writes a kubeconfig that refers to no other file, so that it can go into a Secret as it is.
    pub(crate) fn write_kubeconfig(&self, file: &str, cluster: &str, url: &str, user: &User) -> Result<PathBuf, Error> {
        let authority = BASE64_STANDARD.encode(&self.authority_pem);
        // Named after the cluster too, so that the files of a fleet can be merged through KUBECONFIG.
        let login = format!("{}@{cluster}", user.name);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": cluster, "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": login, "user": {"token": user.token}}],
            "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": login}}],
            "current-context": cluster,
        });
        self.write(file, &format!("{kubeconfig:#}\n"))
    }

    /// Built by hand, because loading a kubeconfig would pick up the proxy variables.
    pub(crate) fn config(&self, url: &str, user: &User) -> Result<kube::Config, Error> {
        let mut config = kube::Config::new(url.parse().map_err(cannot(format_args!("parse {url}")))?);
        config.root_cert = Some(vec![self.authority_der.clone()]);
        config.auth_info.token = Some(user.token.clone().into());
        Ok(config)
    }

    fn write(&self, file: &str, content: &str) -> Result<PathBuf, Error> {
        let path = self.dir.join(file);
        std::fs::write(&path, content).map_err(cannot(format_args!("write {}", path.display())))?;
        Ok(path)
    }
}

impl User {
    fn new(name: &'static str) -> Result<Self, Error> {
        let mut bytes = [0; 24];
        let filled = crate::tls::provider().secure_random.fill(&mut bytes);
        filled.map_err(rustls::Error::from).map_err(cannot("generate a token"))?;
        Ok(Self { name, token: hex::encode(bytes) })
    }
}

struct KeyPairs {
    authority: CertifiedIssuer<'static, KeyPair>,
    serving_certificate: rcgen::Certificate,
    serving: KeyPair,
    signing: KeyPair,
}

impl KeyPairs {
    fn generate() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "tranche sandbox");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let serving = KeyPair::generate()?;
        let serving_certificate = params.signed_by(&serving, &authority)?;
        Ok(Self { authority, serving_certificate, serving, signing: KeyPair::generate()? })
    }
}
