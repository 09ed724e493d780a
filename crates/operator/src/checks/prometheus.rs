//! Putting a gate's query to a Prometheus.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use http::{
    HeaderValue, Request, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Limited};
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tokio::sync::Semaphore;
use tranche_api::one_line;
use tranche_delivery::{Peer, client_of, root_cause};
use tranche_plan::rollout::GateResult;

const DEADLINE: Duration = Duration::from_secs(10);
/// Below the 20 at once that a Prometheus runs by default, so that dashboards and alerts still get theirs.
const QUERIES_AT_ONCE: usize = 8;
const MAX_BYTES: usize = 4 << 20;

/// One of the endpoints that `--prometheus` names.
pub struct PrometheusEndpoint {
    client: Client,
    /// The path of a query, with the parameters of the endpoint's URL.
    path: String,
    token_file: Option<PathBuf>,
    queries: Semaphore,
}

pub type Endpoints = BTreeMap<String, PrometheusEndpoint>;

/// The endpoints with these URLs and files, each of which follows its endpoint's name; or a name, and what is wrong.
pub fn endpoints(
    urls: &[(String, String)],
    token_files: &[(String, PathBuf)],
    ca_files: &[(String, PathBuf)],
) -> Result<Endpoints, (String, String)> {
    let mut endpoints = Endpoints::new();
    for (name, url) in urls {
        let file = |files: &[(String, PathBuf)]| files.iter().rfind(|(of, _)| of == name).map(|(_, file)| file.clone());
        let endpoint =
            PrometheusEndpoint::new(url, file(token_files), file(ca_files)).map_err(|fault| (name.clone(), fault))?;
        if endpoints.insert(name.clone(), endpoint).is_some() {
            return Err((name.clone(), "the name is given twice".into()));
        }
    }
    match token_files.iter().chain(ca_files).find(|(name, _)| !endpoints.contains_key(name)) {
        Some((name, file)) => Err((name.clone(), format!("{} is given for it, but no URL", file.display()))),
        None => Ok(endpoints),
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

impl PrometheusEndpoint {
    /// The URL may have a path, a query, and `user:password@` for basic authentication. No error repeats it.
    fn new(url: &str, token_file: Option<PathBuf>, ca_file: Option<PathBuf>) -> Result<Self, String> {
        let malformed = || "its URL must be like http://prometheus.monitoring:9090".to_owned();
        let (scheme, rest) =
            url.split_once("://").filter(|(it, _)| matches!(*it, "http" | "https")).ok_or_else(malformed)?;
        let (user, rest) = rest.split_once('@').filter(|(user, _)| !user.contains(['/', '?'])).unwrap_or(("", rest));
        let url: Uri = format!("{scheme}://{rest}").parse().map_err(|_| malformed())?;
        let path = format!("/api/v1/query{}", url.query().map(|query| format!("?{query}")).unwrap_or_default());
        let mut config = Config::new(url);
        if let Some(file) = &token_file {
            bearer(file)?;
            if !user.is_empty() {
                return Err("give a user in its URL or a token file, and not both".into());
            }
        }
        // No roots are needed without TLS, and a small image may have none.
        config.root_cert = (scheme == "http").then(Vec::new);
        if let Some(file) = ca_file {
            let certificates = CertificateDer::pem_file_iter(&file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let certificates = certificates.map_err(|error| format!("its CA file {}: {error}", file.display()))?;
            if certificates.is_empty() {
                return Err(format!("its CA file {} holds no certificate in PEM", file.display()));
            }
            config.root_cert = Some(certificates.iter().map(|certificate| certificate.to_vec()).collect());
        }
        if let Some((name, password)) = user.split_once(':') {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            (config.auth_info.username, config.auth_info.password) =
                (Some(decoded(name)), Some(decoded(password).into()));
        }
        let client = client_of(Peer::Prometheus, config).map_err(|error| root_cause(&*error))?;
        Ok(Self { client, path, token_file, queries: Semaphore::new(QUERIES_AT_ONCE) })
    }

    pub async fn query(&self, query: &str) -> GateResult {
        let _turn = self.queries.acquire().await;
        match tokio::time::timeout(DEADLINE, self.fetch(query)).await {
            Ok(Ok((code, body))) => read(code, &serde_json::from_slice(&body).unwrap_or_default()),
            Ok(Err(cause)) => GateResult::Miss(format!("cannot ask Prometheus: {cause}")),
            Err(_) => GateResult::Miss(format!("Prometheus gives no answer in {} s", DEADLINE.as_secs())),
        }
    }

    async fn fetch(&self, query: &str) -> Result<(u16, Vec<u8>), String> {
        let form = format!("timeout={}s&query={}", DEADLINE.as_secs(), utf8_percent_encode(query, NON_ALPHANUMERIC));
        let mut request = Request::post(&self.path).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        if let Some(file) = &self.token_file {
            request = request.header(AUTHORIZATION, bearer(file)?);
        }
        let request = request.body(form.into_bytes().into()).map_err(|error| error.to_string())?;
        let (head, body) = self.client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await.map_err(|error| root_cause(&*error))?;
        Ok((head.status.as_u16(), body.to_bytes().into()))
    }
}

/// Why an answer may lack series, as Thanos's does while a store is down. Neither a pass nor a zero can then be believed.
fn omission(body: &Value) -> Option<&str> {
    let mut warnings = body["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    // Before Prometheus 3, advice on a query is among the warnings. `isPartial` is VictoriaMetrics's.
    let warning = warnings.find(|warning| !warning.starts_with("PromQL info:"));
    warning.or((body["isPartial"] == true).then_some("some of the storage did not answer"))
}

fn read(code: u16, body: &Value) -> GateResult {
    let error = body["error"].as_str().map(|error| one_line(error, 300));
    match (code, error, body["data"]["result"].as_array()) {
        (400, Some(error), _) => GateResult::Fail(format!("Prometheus cannot read the query: {error}")),
        (_, Some(error), _) => GateResult::Miss(format!("Prometheus cannot answer: {error}")),
        (200, None, Some(_)) if body["data"]["resultType"] != "vector" => {
            GateResult::Fail("the query must give an instant vector. Wrap a scalar in vector()".into())
        }
        (200, None, Some(_)) if let Some(warning) = omission(body) => {
            GateResult::Miss(format!("the answer may be partial: {}", one_line(warning, 300)))
        }
        (401 | 403, ..) => GateResult::Miss(format!("Prometheus does not accept the credentials (status {code})")),
        (200, None, Some(series)) if body["status"] == "success" => {
            let value =
                |series: &Value| series["value"][1].as_str()?.parse::<f64>().ok().filter(|value| !value.is_nan());
            match series.iter().map(value).collect::<Vec<_>>() {
                values if values.contains(&Some(0.0)) => GateResult::Fail("the query gives 0".into()),
                values if values.is_empty() => GateResult::Miss("the query gives no series".into()),
                values if values.contains(&None) => GateResult::Miss("the query gives NaN".into()),
                _ => GateResult::Pass,
            }
        }
        _ => GateResult::Miss(format!("the server does not answer as Prometheus does (status {code})")),
    }
}
