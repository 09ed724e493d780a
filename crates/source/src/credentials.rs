//! What a source's `secretRef` holds.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Certificate, Url, header::HeaderValue};
use serde_json::Value;

/// The keys and values of a Secret or a ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct SourceCredentials {
    /// The `Authorization` header for a name and a password.
    pub basic: Option<HeaderValue>,
    pub authorities: Vec<Certificate>,
}

impl SourceCredentials {
    /// Those for this server. An error follows the Secret's name.
    pub fn new(secret: &Data, server: &Url) -> Result<Self, String> {
        let authorities = match secret.get("ca.crt").map(|pem| Certificate::from_pem_bundle(pem)) {
            None => Vec::new(),
            Some(Ok(found)) if !found.is_empty() => found,
            Some(_) => return Err("has a ca.crt with no certificate in PEM".into()),
        };
        // A value that was made with `echo` or `--from-file` ends in a line break.
        let text =
            |key| secret.get(key).map(|bytes| String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned());
        let pair = match (secret.get(".dockerconfigjson"), text("username"), text("password")) {
            (Some(config), ..) => Some(from_docker_config(config, server)?),
            (None, Some(name), Some(password)) => Some(format!("{name}:{password}").into()),
            (None, None, None) if !authorities.is_empty() => None,
            _ => return Err("must have .dockerconfigjson, or username and password, or ca.crt".into()),
        };
        let basic = pair.and_then(|pair| authorization("Basic", &BASE64_STANDARD.encode(pair)));
        Ok(Self { basic, authorities })
    }
}

pub fn authorization(scheme: &str, token: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {token}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// `NAME:PASSWORD`, from the most specific entry for the server. An entry may be a host, a URL, or a host with a path.
fn from_docker_config(config: &[u8], server: &Url) -> Result<Vec<u8>, String> {
    let config: Value = serde_json::from_slice(config).map_err(|_| "has a .dockerconfigjson that is not JSON")?;
    let host = |name: &str| match name {
        "index.docker.io" | "registry-1.docker.io" => "docker.io".to_owned(),
        _ => name.to_lowercase(),
    };
    let fit = |key: &str| {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
        let (name, path) = key.split_once('/').filter(|(_, path)| !["v1", "v2"].contains(path)).unwrap_or((key, ""));
        let is_host = host(name.split('/').next().unwrap_or_default()) == host(server.authority());
        (is_host && server.path().trim_start_matches('/').starts_with(path)).then_some(path.len())
    };
    let entries = config["auths"].as_object().into_iter().flatten();
    let best = entries.filter_map(|(key, entry)| Some((fit(key)?, entry))).max_by_key(|(length, _)| *length);
    let (_, entry) = best.ok_or_else(|| format!("has no entry for {} in its .dockerconfigjson", server.authority()))?;
    let given = entry["username"]
        .as_str()
        .zip(entry["password"].as_str())
        .map(|(name, password)| format!("{name}:{password}").into());
    let encoded = || BASE64_STANDARD.decode(entry["auth"].as_str()?).ok();
    given.or_else(encoded).ok_or_else(|| format!("has no password for {} in its .dockerconfigjson", server.authority()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_most_specific_entry_of_a_docker_config_is_used() {
        let entry = |name: &str| json!({"auth": BASE64_STANDARD.encode(format!("{name}:x"))});
        let config = json!({"auths": {
            "https://index.docker.io/v1/": entry("hub"), "r.example:5000": entry("all"), "r.example:5000/team": entry("team"),
        }});
        let pair = |url: &str| from_docker_config(config.to_string().as_bytes(), &url.parse().unwrap());
        assert_eq!(pair("oci://docker.io/library/web").unwrap(), b"hub:x");
        assert_eq!(pair("oci://r.example:5000/web").unwrap(), b"all:x");
        assert_eq!(pair("oci://r.example:5000/team/web").unwrap(), b"team:x");
        assert_eq!(pair("oci://r.example/web").unwrap_err(), "has no entry for r.example in its .dockerconfigjson");
    }
}
