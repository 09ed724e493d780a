//! Signing a request as the Standard Webhooks specification says.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use ring::hmac;

/// The key in `whsec_BASE64`. As in the standard's libraries, the prefix may be left out.
pub fn key(secret: &str) -> Result<hmac::Key, &'static str> {
    let bytes =
        BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok().filter(|bytes| !bytes.is_empty());
    let bytes = bytes.ok_or("it must be whsec_ and base64. To make one: echo whsec_$(openssl rand -base64 32)")?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

/// The id and the present time, and with a key the signature of both and the body.
pub fn headers(key: Option<&hmac::Key>, id: &str, body: &[u8]) -> HeaderMap {
    let time = jiff::Timestamp::now().as_second().to_string();
    let signed = [id.as_bytes(), time.as_bytes(), body].join(&b'.');
    let signature =
        key.map(|key| ("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, &signed)))));
    let all = [("webhook-id", id.to_owned()), ("webhook-timestamp", time)].into_iter().chain(signature);
    all.filter_map(|(name, value)| Some((HeaderName::from_static(name), HeaderValue::try_from(value).ok()?))).collect()
}
