//! Putting a gate's query to a Prometheus: one of the operator's, or the member's own.

use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tranche_api::{RolloutTarget, one_line};
use tranche_plan::rollout::{GateQuery, GateResult};
use tranche_render::fill_query;

use crate::{
    checks::deps::CheckDeps,
    member::registry::Reach,
    outbound::endpoint::{AskError, DEADLINE},
    runtime::key::Key,
};

/// The result, and the value of a query that passes.
pub async fn ask(deps: &CheckDeps, rollout: &Key, target: &RolloutTarget, query: &GateQuery) -> (GateResult, String) {
    let form = match fill_query(&query.gate.query, target.cluster_values()) {
        Ok(promql) => {
            format!("timeout={}s&query={}", DEADLINE.as_secs(), utf8_percent_encode(&promql, NON_ALPHANUMERIC))
        }
        Err(fault) => return (GateResult::Fail(fault), String::new()),
    };
    let answer = match (&query.gate.service, deps.endpoints.prometheus.get(&query.gate.prometheus)) {
        (Some(service), _) => {
            let get = async {
                match deps.members.reach(&deps.hub, rollout, &query.cluster).await {
                    Reach::Up(session) => session
                        .get_from_service(service, &format!("/api/v1/query?{form}"))
                        .await
                        .map_err(|it| it.message),
                    Reach::Down(failure) => Err(failure.message),
                    Reach::Connecting | Reach::Relayed(_) => Err("the member is not connected".into()),
                }
            };
            tokio::time::timeout(DEADLINE, get).await.map_or(Err(AskError::Silent), |it| it.map_err(AskError::Failed))
        }
        (None, Some(endpoint)) => {
            let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"))];
            endpoint.post("/api/v1/query", |_| Ok(HeaderMap::from_iter(headers)), form.into_bytes()).await
        }
        (None, None) => Err(AskError::Failed("it is not known".into())),
    };
    let missed = |why: String| (GateResult::Miss(why), String::new());
    match answer {
        Ok((code, body)) => {
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            (read(code, &body), lowest(&body))
        }
        Err(AskError::Failed(cause)) => missed(format!("cannot ask Prometheus: {cause}")),
        Err(AskError::Silent) => missed(format!("Prometheus gives no answer in {} s", DEADLINE.as_secs())),
    }
}

fn value(series: &Value) -> Option<f64> {
    series["value"][1].as_str()?.parse::<f64>().ok().filter(|value| !value.is_nan())
}

fn lowest(body: &Value) -> String {
    let values: Vec<_> = body["data"]["result"].as_array().into_iter().flatten().filter_map(value).collect();
    match (values.iter().copied().reduce(f64::min), values.len()) {
        (None, _) => String::new(),
        (Some(only), 1) => format!("the query gives {only}"),
        (Some(lowest), count) => format!("the query gives {count} series, of which the lowest is {lowest}"),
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
        _ if body["kind"] == "Status" => GateResult::Miss(format!(
            "the member cannot reach the service: {}",
            one_line(body["message"].as_str().unwrap_or_default(), 300)
        )),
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
