//! Calls the token services: the hub's own, and the clouds'. Their answers hold credentials, so an error repeats only their reason.

use std::{
    str::FromStr,
    sync::{LazyLock, OnceLock},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{Api, Client};
use reqwest::{RequestBuilder, StatusCode, Url, redirect::Policy};
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};
use tranche_api::one_line;

use crate::{error::cause::root_cause, transport::tls};

const DEADLINE: Duration = Duration::from_secs(10);
/// Many times a token.
const MAX_ANSWER_BYTES: usize = 256 << 10;
/// With `oidc`, a start asks the hub for a token for each member. The hub's other calls must not queue behind them.
static HUB_CALLS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(16));

/// Something that a token service has given.
pub struct Issued<T> {
    pub value: T,
    pub lifetime: Duration,
}

/// What members are signed in to with.
pub enum MemberGrant {
    Bearer(String),
    AwsSession(aws_credential_types::Credentials),
}

/// The value of `--token-endpoint`: `PROVIDER=URL`.
#[derive(Clone, Debug)]
pub struct TokenEndpoint {
    provider: String,
    url: String,
}

impl FromStr for TokenEndpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_address = |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        match text.split_once('=') {
            Some((provider @ ("aws" | "gcp" | "gcp-iam" | "azure"), url)) if is_address(url) => {
                Ok(Self { provider: provider.into(), url: url.trim_end_matches('/').into() })
            }
            _ => Err("give aws, gcp, gcp-iam or azure, and then = and the service's https:// address"),
        }
    }
}

impl std::fmt::Display for TokenEndpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.provider, self.url)
    }
}

pub struct TokenServices {
    hub: Client,
    endpoints: Vec<TokenEndpoint>,
    /// It is made when it is first needed, since it reads the system's roots.
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl TokenServices {
    pub fn new(hub: Client, endpoints: Vec<TokenEndpoint>) -> Self {
        Self { hub, endpoints, client: OnceLock::new() }
    }

    /// The address that has been given for a provider.
    pub fn endpoint(&self, provider: &str) -> Option<&str> {
        self.endpoints.iter().rfind(|endpoint| endpoint.provider == provider).map(|endpoint| &*endpoint.url)
    }

    pub async fn hub_token(&self, fleet: &str, account: &str, audience: &str) -> Result<Issued<String>, String> {
        let spec =
            TokenRequestSpec { audiences: vec![audience.into()], expiration_seconds: Some(3600), ..Default::default() };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let (accounts, _turn) = (Api::<ServiceAccount>::namespaced(self.hub.clone(), fleet), HUB_CALLS.acquire().await);
        let cause = match timeout(DEADLINE, accounts.create_token_request(account, &Default::default(), &request)).await
        {
            Ok(Ok(TokenRequest { status: Some(status), .. })) => {
                return Ok(Issued { value: status.token, lifetime: until(status.expiration_timestamp.0) });
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
                "that is forbidden. For the operator, name the account in the chart's value `identities`".into()
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => "it does not exist".into(),
            Ok(Err(error)) => root_cause(&error),
            Ok(Ok(_)) | Err(_) => "the hub does not answer".into(),
        };
        Err(format!("the hub gives no token for the ServiceAccount {fleet}/{account}: {cause}"))
    }

    /// Posts to the service that users know by this `name`, and has `read` take what it needs from a successful answer.
    pub async fn post<T>(
        &self,
        name: &str,
        url: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, String> {
        let origin = Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let fault = match send(complete(self.client()?.post(url))).await {
            Ok((status, body)) if status.is_success() => match read(&body) {
                Some(found) => return Ok(found),
                None => "gives an answer that cannot be understood".into(),
            },
            Ok((status, body)) => format!("answers with status {}{}", status.as_u16(), reason(&body)),
            Err(error) if error.is_timeout() => "does not answer".into(),
            Err(error) => format!("cannot be reached: {}", root_cause(&error.without_url())),
        };
        Err(format!("{name} at {origin} {fault}"))
    }

    fn client(&self) -> Result<&reqwest::Client, String> {
        let client = self.client.get_or_init(|| {
            tls::provider();
            let builder = reqwest::Client::builder().redirect(Policy::none()).timeout(DEADLINE);
            let built = builder.user_agent(concat!("tranche/", env!("CARGO_PKG_VERSION"))).build();
            built.map_err(|error| format!("no token service can be called: {}", root_cause(&error)))
        });
        client.as_ref().map_err(String::clone)
    }
}

async fn send(request: RequestBuilder) -> reqwest::Result<(StatusCode, String)> {
    let (mut answer, mut body) = (request.send().await?, Vec::new());
    while body.len() < MAX_ANSWER_BYTES
        && let Some(piece) = answer.chunk().await?
    {
        body.extend(piece);
    }
    Ok((answer.status(), String::from_utf8_lossy(&body).into_owned()))
}

/// The issuer of the hub's ServiceAccount tokens; or else how to find it out.
pub async fn issuer(hub: &Client) -> String {
    const PATH: &str = "/.well-known/openid-configuration";
    let ask = async { hub.request::<Value>(http::Request::get(PATH).body(Vec::new()).ok()?).await.ok() };
    let found = timeout(DEADLINE, ask).await.ok().flatten().unwrap_or_default();
    found["issuer"].as_str().map_or_else(|| format!("of the hub (kubectl get --raw {PATH})"), str::to_owned)
}

/// How long it is until then.
pub fn until(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

/// The text of the first element with this name.
pub fn element<'a>(document: &'a roxmltree::Document, name: &str) -> Option<&'a str> {
    document.descendants().find(|node| node.tag_name().name() == name)?.text().map(str::trim)
}

/// The token in an answer as OAuth 2 defines it.
pub fn access_token(body: &str) -> Option<Issued<String>> {
    let answer: Value = serde_json::from_str(body).ok()?;
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok())?;
    Some(Issued { value: answer["access_token"].as_str()?.into(), lifetime: Duration::from_secs(seconds) })
}

/// A refusal's own reason, after a colon: from OAuth's or Google's JSON, or from AWS's XML.
fn reason(body: &str) -> String {
    let (json, xml) = (serde_json::from_str::<Value>(body).unwrap_or_default(), roxmltree::Document::parse(body).ok());
    let in_json =
        [&json["error_description"], &json["error"]["message"], &json["error"]].into_iter().find_map(Value::as_str);
    let words = in_json.or_else(|| element(xml.as_ref()?, "Message")).unwrap_or_default();
    // Microsoft adds a trace's ID, which would make each try a new status. A service may also quote the token.
    let words = words.split("Trace ID").next().unwrap_or_default().split_whitespace();
    let words: Vec<_> = words.map(|word| if word.contains("eyJ") { "…" } else { word }).collect();
    if words.is_empty() { String::new() } else { format!(": {}", one_line(&words.join(" "), 300)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gives_its_reason_without_a_token_or_what_changes_each_time() {
        let aws = r#"<ErrorResponse xmlns="https://sts"><Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error></ErrorResponse>"#;
        for (body, wanted) in [
            (aws, ": Not authorized"),
            (
                r#"{"error": "invalid_client", "error_description": "AADSTS70021: No match.\r\nTrace ID: 17"}"#,
                ": AADSTS70021: No match.",
            ),
            (r#"{"error": {"code": 403, "message": "bad token 'eyJhbGci.a.b'"}}"#, ": bad token …"),
            ("<html>Bad gateway", ""),
        ] {
            assert_eq!(reason(body), wanted);
        }
    }
}
