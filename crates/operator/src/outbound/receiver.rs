//! Sending to one notifier's receiver. Its URL may be a secret, so no error has any part of it.

use std::{collections::BTreeMap, time::Duration};

use http::{HeaderMap, HeaderValue, header::RETRY_AFTER};
use reqwest::{Certificate, Client, Url, redirect::Policy};
use ring::hmac;
use tranche_api::NotifierType;
use tranche_plan::notifier::{DeliveryError, ReceiverKeys, ReceiverRequest, read_answer};
use tranche_source::AllowedSources;

use super::signature;

const DEADLINE: Duration = Duration::from_secs(10);
/// A longer wait that a receiver asks for is cut to this, in case it is a mistake.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// Enough to tell which error it is.
const MAX_ANSWER_BYTES: usize = 4096;

pub struct Receiver {
    pub keys: ReceiverKeys,
    type_: NotifierType,
    client: Client,
    signing_key: Option<hmac::Key>,
}

/// What went wrong, and how long the receiver asks to be left alone.
pub type Undelivered = (DeliveryError, Option<Duration>);

impl Receiver {
    /// The receiver that a Secret names; or a reason, and the end of a sentence about the Secret.
    pub fn new(
        type_: NotifierType,
        secret: &BTreeMap<String, Vec<u8>>,
        allowed: &AllowedSources,
    ) -> Result<Self, (&'static str, String)> {
        let invalid = |words: &str| ("InvalidSecret", words.to_owned());
        let text =
            |key: &str| secret.get(key).map(|it| String::from_utf8_lossy(it).trim().to_owned()).unwrap_or_default();
        let keys = ReceiverKeys::new(type_, &text("url"), &text("token")).map_err(invalid)?;
        let url = Url::parse(&keys.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("has a url that is no https:// address"))?;
        if !allowed.allows(&url) {
            let what = if url.scheme() == "http" { "a plain HTTP url" } else { "a url" };
            return Err(("AddressNotAllowed", format!("has {what} that the operator's --allow-notify does not name")));
        }
        HeaderValue::try_from(text("token")).map_err(|_| invalid("has a token of several lines"))?;
        let signing_key =
            (type_ == NotifierType::Webhook && secret.contains_key("secret")).then(|| signature::key(&text("secret")));
        let signing_key =
            signing_key.transpose().map_err(|fault| invalid(&format!("has a secret that cannot sign: {fault}")))?;
        let authorities =
            secret.get("ca.crt").map(|pem| Certificate::from_pem_bundle(pem).ok().filter(|all| !all.is_empty()));
        let authorities =
            authorities.map(|all| all.ok_or_else(|| invalid("has a ca.crt with no certificate in PEM"))).transpose()?;

        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what kube is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder().redirect(Policy::none()).timeout(DEADLINE);
        let builder = builder.user_agent(concat!("tranche/", env!("CARGO_PKG_VERSION")));
        let client = builder.tls_certs_merge(authorities.unwrap_or_default()).build();
        Ok(Self {
            keys,
            type_,
            signing_key,
            client: client.map_err(|it| invalid(&format!("cannot be used: {}", cause(it))))?,
        })
    }

    /// Returns the receiver's answer in words.
    pub async fn send(
        &self,
        ReceiverRequest { id, url, headers, body }: ReceiverRequest,
    ) -> Result<String, Undelivered> {
        let request = match body.map(|body| body.to_string().into_bytes()) {
            Some(body) if self.type_ == NotifierType::Webhook => {
                self.client.post(url).headers(signature::headers(self.signing_key.as_ref(), &id, &body)).body(body)
            }
            Some(body) => self.client.post(url).body(body),
            None => self.client.get(url),
        };
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let unreached = |error| DeliveryError {
            message: format!("The receiver cannot be reached: {}", cause(error)),
            is_of_the_message: false,
        };
        let mut response = request.send().await.map_err(|error| (unreached(error), None))?;
        let (status, wait, mut answer) = (response.status(), retry_after(response.headers()), Vec::new());
        while !status.is_success()
            && answer.len() < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            answer.extend(chunk);
        }
        read_answer(self.type_, status.as_u16(), &String::from_utf8_lossy(&answer)).map_err(|error| (error, wait))
    }
}

/// The header has seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let wait = text
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(|| until()?.duration_since(jiff::Timestamp::now()).try_into().ok());
    Some(wait?.min(LONGEST_WAIT))
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("it gives no answer in {} s", DEADLINE.as_secs());
    }
    match tranche_delivery::root_cause(&error.without_url()) {
        // rustls would name the host.
        words if words.contains("not valid for name") => "its certificate is for another name".into(),
        words if words.contains("UnknownIssuer") => {
            "its certificate's authority is not known. Put that in the Secret, as ca.crt".into()
        }
        words => words,
    }
}
