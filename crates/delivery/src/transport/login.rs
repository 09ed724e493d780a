//! Makes the `Authorization` headers for a server or a proxy. They are marked as sensitive, so that no log shows them.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

/// The user and the password in `scheme://user:password@host`.
pub(crate) fn login_in(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some([user, password].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned()).into())
}

pub(crate) fn basic(user: &str, password: &str) -> Result<HeaderValue, &'static str> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
        .ok_or("its username and password cannot be sent")
}

pub fn bearer(token: &str) -> Result<HeaderValue, &'static str> {
    sensitive(format!("Bearer {token}"))
        .ok_or("its token has a line break or a control character. Look for a newline at its end, and remove it")
}

fn sensitive(text: String) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(text).ok()?;
    header.set_sensitive(true);
    Some(header)
}
