//! Downloads within limits. Credentials go only to the origin that they are for.

use std::time::Duration;

use reqwest::{
    Certificate, Client, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, HeaderValue, LOCATION, RETRY_AFTER},
    redirect::Policy,
};
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::{AllowedSources, FetchError};

/// How long a server may be silent. A download that makes progress may take until the fetch's own deadline.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;
/// A longer wait that a server asks for is cut to this, in case it is a mistake.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// An archive, or a repository's index.
pub const MAX_DOWNLOAD: usize = 64 << 20;

pub struct Http<'a> {
    client: Client,
    allowed: &'a AllowedSources,
    /// The address that the policy or the Flux source names, which has been checked.
    pub home: Url,
}

impl<'a> Http<'a> {
    pub fn new(home: Url, authorities: Vec<Certificate>, allowed: &'a AllowedSources) -> Result<Self, FetchError> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what kube is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder =
            Client::builder().redirect(Policy::none()).user_agent(concat!("tranche/", env!("CARGO_PKG_VERSION")));
        let builder =
            builder.connect_timeout(LONGEST_SILENCE).read_timeout(LONGEST_SILENCE).tls_certs_merge(authorities);
        Ok(Self { client: builder.build().map_err(|error| cause(&error))?, allowed, home })
    }

    /// The answer at the end of the redirects, whatever its status. `authorization` is for the origin of `url`.
    pub async fn get(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, FetchError> {
        let mut next = url.clone();
        for _ in 0..MAX_REDIRECTS {
            if next.origin() != self.home.origin() && !self.allowed.may_follow(&next) {
                let origin = next.origin().ascii_serialization();
                return Err(
                    format!("it leads to {origin}, which is not HTTPS, and which no --allow-source names").into()
                );
            }
            let mut request = self.client.get(next.clone()).header(ACCEPT, accept);
            if let Some(header) = authorization.filter(|_| next.origin() == url.origin()) {
                request = request.header(AUTHORIZATION, header);
            }
            let response = request.send().await.map_err(|error| cause(&error))?;
            let location =
                response.headers().get(LOCATION).and_then(|location| next.join(location.to_str().ok()?).ok());
            match location {
                Some(location) if response.status().is_redirection() => next = location,
                _ => return Ok(response),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times").into())
    }
}

/// The body of an answer that must be a success.
pub async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
    if !response.status().is_success() {
        return Err(refusal(&response));
    }
    let too_large = || FetchError::from(format!("it is larger than {} MiB", max_bytes >> 20));
    if response.content_length().is_some_and(|length| length > max_bytes as u64) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| cause(&error))? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(too_large());
        }
        bytes.extend(chunk);
    }
    Ok(bytes)
}

fn refusal(response: &Response) -> FetchError {
    let (status, url) = (response.status(), response.url());
    let meaning = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "refuses the credentials, or needs some in a secretRef".into()
        }
        StatusCode::NOT_FOUND => format!("has no {}", url.path()),
        StatusCode::TOO_MANY_REQUESTS => "limits the rate of requests".into(),
        _ => "fails".into(),
    };
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    FetchError {
        retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_WAIT)),
        ..format!("{} {meaning} (status {})", url.host_str().unwrap_or_default(), status.as_u16()).into()
    }
}

/// The innermost cause, which leaves out the address: that of a redirect may hold a token.
fn cause(error: &reqwest::Error) -> FetchError {
    if error.is_timeout() {
        return format!("the server has been silent for {} s", LONGEST_SILENCE.as_secs()).into();
    }
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let cause = causes.last().map_or("the request failed".into(), ToString::to_string);
    let advice = if cause.contains("UnknownIssuer") { ". Put its authority in the secretRef, as ca.crt" } else { "" };
    format!("{cause}{advice}").into()
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Checks bytes against `ALGORITHM:HEX`.
pub fn check_digest(bytes: &[u8], digest: &str) -> Result<(), FetchError> {
    let (algorithm, expected) = digest.split_once(':').unwrap_or_default();
    let found = match algorithm {
        "sha256" => hex::encode(Sha256::digest(bytes)),
        "sha384" => hex::encode(Sha384::digest(bytes)),
        "sha512" => hex::encode(Sha512::digest(bytes)),
        _ => return Err("its digest is not sha256, sha384 or sha512".into()),
    };
    if found.eq_ignore_ascii_case(expected) {
        Ok(())
    } else {
        Err("what was downloaded does not have the digest that is given for it".into())
    }
}
