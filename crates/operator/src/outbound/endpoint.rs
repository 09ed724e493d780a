//! The endpoints that gates may ask. Only the operator's flags name them, so a rollout cannot choose an address.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, header::AUTHORIZATION};
use http_body_util::{BodyExt, Limited};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use ring::hmac;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::sync::Semaphore;
use tranche_delivery::{Peer, client_of, root_cause};

use super::signature;

pub const DEADLINE: Duration = Duration::from_secs(10);
/// Below the 20 at once that a Prometheus runs by default, so that dashboards and alerts still get theirs.
const QUERIES_AT_ONCE: usize = 8;
const QUESTIONS_AT_ONCE: usize = 32;
const MAX_BYTES: usize = 4 << 20;

/// The endpoints of one kind. Each value follows its endpoint's name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EndpointSettings {
    /// Their URLs.
    pub urls: Vec<(String, String)>,
    /// Files with a bearer token. A file is read again for each request.
    pub token_files: Vec<(String, PathBuf)>,
    /// Files with the certificate authorities to trust in place of the system's.
    pub ca_files: Vec<(String, PathBuf)>,
    /// Files with a client certificate.
    pub cert_files: Vec<(String, PathBuf)>,
    /// Files with that certificate's key.
    pub key_files: Vec<(String, PathBuf)>,
    /// Headers, each as `Name: value`.
    pub headers: Vec<(String, String)>,
    /// Files with the secret that signs a webhook's requests. A file is read again for each request.
    pub secret_files: Vec<(String, PathBuf)>,
}

#[derive(Default)]
pub struct GateEndpoints {
    pub prometheus: BTreeMap<String, GateEndpoint>,
    pub webhooks: BTreeMap<String, GateEndpoint>,
}

pub struct GateEndpoint {
    client: Client,
    path: String,
    /// With its `?`, if the URL has one.
    query: String,
    headers: HeaderMap,
    token_file: Option<PathBuf>,
    secret_file: Option<PathBuf>,
    requests: Semaphore,
}

pub enum AskError {
    Failed(String),
    /// There was no answer by the [`DEADLINE`].
    Silent,
}

impl EndpointSettings {
    /// The endpoints; or a name, and what is wrong.
    pub(crate) fn open(&self, peer: Peer) -> Result<BTreeMap<String, GateEndpoint>, (String, String)> {
        let mut endpoints = BTreeMap::new();
        for (name, url) in &self.urls {
            let endpoint = GateEndpoint::new(peer, name, url, self).map_err(|fault| (name.clone(), fault))?;
            if endpoints.insert(name.clone(), endpoint).is_some() {
                return Err((name.clone(), "the name is given twice".into()));
            }
        }
        let files = [&self.token_files, &self.ca_files, &self.cert_files, &self.key_files, &self.secret_files];
        let files = files.into_iter().flatten().map(|(name, file)| (name, file.display().to_string()));
        let mut given = files.chain(self.headers.iter().map(|(name, _)| (name, "a header".into())));
        match given.find(|(name, _)| !endpoints.contains_key(*name)) {
            Some((name, what)) => Err((name.clone(), format!("{what} is given for it, but no URL"))),
            None => Ok(endpoints),
        }
    }
}

/// The header for the token that a file holds now. A ServiceAccount's is replaced every hour.
fn bearer(file: &Path) -> Result<HeaderValue, String> {
    let fault = |what: &dyn std::fmt::Display| format!("its token file {}: {what}", file.display());
    let token = std::fs::read_to_string(file).map_err(|error| fault(&error))?;
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim())).ok().filter(|_| !token.trim().is_empty());
    let mut header = header.ok_or_else(|| fault(&"it must hold one line, with the token"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn authorities(file: &Path) -> Result<Vec<Vec<u8>>, String> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|error| format!("its CA file {}: {error}", file.display()))?;
    match certificates.is_empty() {
        true => Err(format!("its CA file {} holds no certificate in PEM", file.display())),
        false => Ok(certificates.iter().map(|certificate| certificate.to_vec()).collect()),
    }
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parsed = text.split_once(':').and_then(|(name, value)| name.trim().parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or_else(|| "a header must be like X-Scope-OrgID: shop".into())
}

impl GateEndpoint {
    /// The URL may have a path, a query, and `user:password@` for basic authentication. No error repeats it.
    fn new(peer: Peer, name: &str, url: &str, settings: &EndpointSettings) -> Result<Self, String> {
        let file = |files: &[(String, PathBuf)]| files.iter().rfind(|(of, _)| of == name).map(|(_, file)| file.clone());
        let malformed = || "its URL must be like http://prometheus.monitoring:9090".to_owned();
        let (scheme, rest) =
            url.split_once("://").filter(|(it, _)| matches!(*it, "http" | "https")).ok_or_else(malformed)?;
        let (user, rest) = rest.split_once('@').filter(|(user, _)| !user.contains(['/', '?'])).unwrap_or(("", rest));
        let url: Uri = format!("{scheme}://{rest}").parse().map_err(|_| malformed())?;
        let origin = format!("{scheme}://{}", url.authority().ok_or_else(malformed)?);
        let (mut config, token_file) =
            (Config::new(origin.parse().map_err(|_| malformed())?), file(&settings.token_files));
        if let Some(file) = &token_file {
            bearer(file)?;
            if !user.is_empty() {
                return Err("give a user in its URL or a token file, and not both".into());
            }
        }
        // No roots are needed without TLS, and a small image may have none.
        config.root_cert =
            file(&settings.ca_files).as_deref().map(authorities).transpose()?.or((scheme == "http").then(Vec::new));
        if let Some((name, password)) = user.split_once(':') {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            (config.auth_info.username, config.auth_info.password) =
                (Some(decoded(name)), Some(decoded(password).into()));
        }
        let path = |files| file(files).map(|file| file.display().to_string());
        (config.auth_info.client_certificate, config.auth_info.client_key) =
            (path(&settings.cert_files), path(&settings.key_files));
        if config.auth_info.client_certificate.is_some() != config.auth_info.client_key.is_some() {
            return Err("give both a certificate file and a key file, or neither".into());
        }
        let headers = settings.headers.iter().filter(|(of, _)| of == name).map(|(_, text)| header(text));
        let endpoint = Self {
            client: client_of(peer, config).map_err(|error| root_cause(&*error))?,
            path: url.path().to_owned(),
            query: url.query().map(|query| format!("?{query}")).unwrap_or_default(),
            headers: headers.collect::<Result<_, _>>()?,
            token_file,
            secret_file: file(&settings.secret_files),
            requests: Semaphore::new(if matches!(peer, Peer::Prometheus) {
                QUERIES_AT_ONCE
            } else {
                QUESTIONS_AT_ONCE
            }),
        };
        endpoint.signing_key().map(|_| endpoint)
    }

    /// The key that its secret file holds now.
    pub fn signing_key(&self) -> Result<Option<hmac::Key>, String> {
        let Some(file) = &self.secret_file else { return Ok(None) };
        let fault = |what: &dyn std::fmt::Display| format!("its secret file {}: {what}", file.display());
        signature::key(&std::fs::read_to_string(file).map_err(|error| fault(&error))?)
            .map(Some)
            .map_err(|what| fault(&what))
    }

    /// The status and the body of a POST to its URL with this added to the path. `headers` is called once the request has its turn.
    pub async fn post(
        &self,
        suffix: &str,
        headers: impl FnOnce(&[u8]) -> Result<HeaderMap, String>,
        body: Vec<u8>,
    ) -> Result<(u16, Vec<u8>), AskError> {
        let _turn = self.requests.acquire().await;
        let send = async {
            let base = if suffix.is_empty() { &*self.path } else { self.path.trim_end_matches('/') };
            let mut all = self.headers.clone();
            all.extend(headers(&body)?);
            all.extend(self.token_file.as_deref().map(bearer).transpose()?.map(|token| (AUTHORIZATION, token)));
            let request = Request::post(format!("{base}{suffix}{}", self.query)).body(body.into());
            let mut request = request.map_err(|error| error.to_string())?;
            *request.headers_mut() = all;
            let (head, body) = self.client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
            let body = Limited::new(body, MAX_BYTES).collect().await.map_err(|error| root_cause(&*error))?;
            Ok((head.status.as_u16(), body.to_bytes().into()))
        };
        tokio::time::timeout(DEADLINE, send).await.map_or(Err(AskError::Silent), |it| it.map_err(AskError::Failed))
    }
}
