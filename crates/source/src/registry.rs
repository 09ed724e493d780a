//! Pulling from an OCI registry.
//!
//! The crates for this read a manifest, a token or a list of tags whole, whatever its size, and follow any redirect. So the few
//! calls that a pull takes are made here, within limits.

use std::collections::HashMap;

use reqwest::{
    Response, StatusCode, Url,
    header::{HeaderValue, LINK, WWW_AUTHENTICATE},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    FetchError,
    credentials::authorization,
    http::{Http, body, check_digest, sha256},
    versions,
};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";
/// What the distribution specification asks a registry to take, for a manifest. It serves for its other JSON too.
pub const MAX_JSON: usize = 4 << 20;
const MAX_TAG_PAGES: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OciManifest {
    pub layers: Vec<Descriptor>,
    /// Of an index.
    pub manifests: Vec<Descriptor>,
    #[serde(skip)]
    pub digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub annotations: HashMap<String, String>,
}

/// One repository of a registry.
pub struct OciRepository<'a> {
    http: Http<'a>,
    /// As in `charts/web`.
    name: String,
    basic: Option<HeaderValue>,
    /// What the registry's last challenge has led to.
    authorization: Option<HeaderValue>,
}

/// Whether it can be a tag or a digest, and so a step of a path.
fn is_reference(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-:".contains(c))
}

impl<'a> OciRepository<'a> {
    pub fn new(http: Http<'a>, name: &str, basic: Option<HeaderValue>) -> Self {
        Self { http, name: name.trim_matches('/').to_owned(), basic, authorization: None }
    }

    /// A chart's manifest, by a digest, a version or a range.
    pub async fn chart(&mut self, version: &str) -> Result<OciManifest, FetchError> {
        let tag = version.replace('+', "_");
        let is_digest = version.contains(':');
        if is_digest {
            return self.required(version.rsplit('@').next().unwrap_or_default()).await;
        }
        if versions::parse(version).is_some()
            && let Some(found) = self.manifest(&tag).await?
        {
            return Ok(found);
        }
        let tags = self.tags().await?;
        self.required(versions::choose(version, tags.iter().map(String::as_str))?).await
    }

    pub async fn required(&mut self, reference: &str) -> Result<OciManifest, FetchError> {
        self.manifest(reference)
            .await?
            .ok_or_else(|| format!("the registry has no {reference} in {}", self.name).into())
    }

    pub async fn manifest(&mut self, reference: &str) -> Result<Option<OciManifest>, FetchError> {
        let Some(bytes) = self.optional("manifests", reference).await? else { return Ok(None) };
        if reference.contains(':') {
            check_digest(&bytes, reference)?;
        }
        Ok(Some(OciManifest { digest: sha256(&bytes), ..parse(&bytes)? }))
    }

    /// What refers to a manifest. A registry without that call keeps it under a tag.
    pub async fn referrers(&mut self, digest: &str) -> Result<Vec<Descriptor>, FetchError> {
        let answer = self.get(&self.url("referrers", digest)?).await?;
        let index: Option<OciManifest> = match answer.status().as_u16() {
            400 | 404..=406 => self.manifest(&digest.replace(':', "-")).await?,
            _ => Some(parse(&body(answer, MAX_JSON).await?)?),
        };
        Ok(index.unwrap_or_default().manifests)
    }

    pub async fn blob(&mut self, layer: &Descriptor, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
        let bytes = body(self.get(&self.url("blobs", &layer.digest)?).await?, max_bytes).await?;
        check_digest(&bytes, &layer.digest).map(|()| bytes)
    }

    async fn tags(&mut self) -> Result<Vec<String>, FetchError> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url, mut bytes_left) = (Vec::new(), self.url("tags", "list")?, MAX_JSON);
        for _ in 0..MAX_TAG_PAGES {
            let answer = self.get(&url).await?;
            let link = answer.headers().get(LINK).and_then(|link| link.to_str().ok()?.split(['<', '>']).nth(1));
            let next = link.and_then(|link| url.join(link).ok()).filter(|next| next.origin() == url.origin());
            let page = body(answer, MAX_JSON).await?;
            tags.extend(parse::<Page>(&page)?.tags.into_iter().flatten());
            match (next, bytes_left.checked_sub(page.len())) {
                (None, _) => return Ok(tags),
                (Some(next), Some(left)) => (url, bytes_left) = (next, left),
                (Some(_), None) => break,
            }
        }
        Err("it has too many tags to choose from. Give an exact version".into())
    }

    async fn optional(&mut self, what: &str, reference: &str) -> Result<Option<Vec<u8>>, FetchError> {
        match self.get(&self.url(what, reference)?).await? {
            answer if answer.status() == StatusCode::NOT_FOUND => Ok(None),
            answer => body(answer, MAX_JSON).await.map(Some),
        }
    }

    fn url(&self, what: &str, reference: &str) -> Result<Url, FetchError> {
        let mut url = self.http.home.clone();
        url.set_path(&format!("/v2/{}/{what}/{reference}", self.name));
        if is_reference(reference) { Ok(url) } else { Err("its tag or digest is not valid".into()) }
    }

    async fn get(&mut self, url: &Url) -> Result<Response, FetchError> {
        let answer = self.http.get(url, MANIFEST_TYPES, self.authorization.as_ref()).await?;
        // A challenge from where it has redirected to must not be given the password.
        if answer.status() != StatusCode::UNAUTHORIZED || answer.url().origin() != url.origin() {
            return Ok(answer);
        }
        let challenge =
            answer.headers().get(WWW_AUTHENTICATE).and_then(|header| header.to_str().ok()).unwrap_or_default();
        self.authorization = match token_url(challenge, &self.name) {
            Some(url) => self.token(&url).await?,
            None => self.basic.clone(),
        };
        self.http.get(url, MANIFEST_TYPES, self.authorization.as_ref()).await
    }

    async fn token(&self, url: &Url) -> Result<Option<HeaderValue>, FetchError> {
        #[derive(Deserialize)]
        struct Token {
            token: Option<String>,
            access_token: Option<String>,
        }
        let answer = self.http.get(url, "application/json", self.basic.as_ref()).await?;
        let Token { token, access_token } = parse(&body(answer, MAX_JSON).await?)?;
        Ok(token.or(access_token).and_then(|token| authorization("Bearer", &token)))
    }
}

/// Where a `Bearer` challenge says to get a token.
fn token_url(challenge: &str, name: &str) -> Option<Url> {
    let challenges = http_auth::parse_challenges(challenge).ok()?;
    let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |name: &str| {
        bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
    };
    let mut url = Url::parse(&parameter("realm")?).ok()?;
    let service = parameter("service").map(|service| ("service", service));
    url.query_pairs_mut().extend_pairs(service).append_pair("scope", &format!("repository:{name}:pull"));
    Some(url)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FetchError> {
    serde_json::from_slice(bytes).map_err(|_| "the server does not answer as an OCI registry does".into())
}
