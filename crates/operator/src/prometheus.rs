//! Putting a gate's query to a Prometheus.

use std::{collections::BTreeMap, time::Duration};

use http::{Request, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::Semaphore;
use tranche_api::one_line;
use tranche_delivery::{Peer, client_of, root_cause};
use tranche_plan::rollout::Answer;

const DEADLINE: Duration = Duration::from_secs(10);
/// Below the 20 at once that a Prometheus runs by default, so that dashboards and alerts still get theirs.
const QUERIES_AT_ONCE: usize = 8;
const MOST_BYTES: usize = 4 << 20;

/// One of the endpoints that `--prometheus` names.
pub struct Endpoint {
    client: Client,
    queries: Semaphore,
}

pub type Endpoints = BTreeMap<String, Endpoint>;

impl Endpoint {
    /// The URL may have a path, and `user:password@` for basic authentication. No error repeats it.
    pub fn new(url: &str) -> Result<Self, String> {
        let malformed = || "its URL must be like http://prometheus.monitoring:9090".to_owned();
        let (scheme, rest) =
            url.split_once("://").filter(|(it, _)| matches!(*it, "http" | "https")).ok_or_else(malformed)?;
        let (user, rest) = rest.split_once('@').filter(|(user, _)| !user.contains('/')).unwrap_or(("", rest));
        let url: Uri = format!("{scheme}://{rest}").parse().map_err(|_| malformed())?;
        let mut config = Config::new(url);
        // No roots are needed without TLS, and a small image may have none.
        config.root_cert = (scheme == "http").then(Vec::new);
        if let Some((name, password)) = user.split_once(':') {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            (config.auth_info.username, config.auth_info.password) =
                (Some(decoded(name)), Some(decoded(password).into()));
        }
        let client = client_of(Peer::Prometheus, config).map_err(|error| root_cause(&*error))?;
        Ok(Self { client, queries: Semaphore::new(QUERIES_AT_ONCE) })
    }

    pub async fn ask(&self, query: &str) -> Answer {
        let _turn = self.queries.acquire().await;
        match tokio::time::timeout(DEADLINE, self.fetch(query)).await {
            Ok(Ok((code, body))) => read(code, &serde_json::from_slice(&body).unwrap_or_default()),
            Ok(Err(cause)) => Answer::Miss(format!("cannot ask Prometheus: {cause}")),
            Err(_) => Answer::Miss(format!("Prometheus gives no answer in {} s", DEADLINE.as_secs())),
        }
    }

    async fn fetch(&self, query: &str) -> Result<(u16, Vec<u8>), String> {
        let form = format!("timeout={}s&query={}", DEADLINE.as_secs(), utf8_percent_encode(query, NON_ALPHANUMERIC));
        let request = Request::post("/api/v1/query").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let request = request.body(form.into_bytes().into()).map_err(|error| error.to_string())?;
        let (head, body) = self.client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
        let body = Limited::new(body, MOST_BYTES).collect().await.map_err(|error| root_cause(&*error))?;
        Ok((head.status.as_u16(), body.to_bytes().into()))
    }
}

fn read(code: u16, body: &Value) -> Answer {
    let error = body["error"].as_str().map(|error| one_line(error, 300));
    match (code, error, body["data"]["result"].as_array()) {
        (400, Some(error), _) => Answer::Fail(format!("Prometheus cannot read the query: {error}")),
        (_, Some(error), _) => Answer::Miss(format!("Prometheus cannot answer: {error}")),
        (200, None, Some(_)) if body["data"]["resultType"] != "vector" => {
            Answer::Fail("the query must give an instant vector. Wrap a scalar in vector()".into())
        }
        (200, None, Some(series)) if body["status"] == "success" => {
            let value =
                |series: &Value| series["value"][1].as_str()?.parse::<f64>().ok().filter(|value| !value.is_nan());
            match series.iter().map(value).collect::<Vec<_>>() {
                values if values.contains(&Some(0.0)) => Answer::Fail("the query gives 0".into()),
                values if values.is_empty() => Answer::Miss("the query gives no series".into()),
                values if values.contains(&None) => Answer::Miss("the query gives NaN".into()),
                _ => Answer::Pass,
            }
        }
        _ => Answer::Miss(format!("the server does not answer as Prometheus does (status {code})")),
    }
}
