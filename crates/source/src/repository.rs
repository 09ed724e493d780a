//! A Helm repository: an `index.yaml`, and the archives that it points to.

use std::collections::HashMap;

use reqwest::{Url, header::HeaderValue};
use serde::Deserialize;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options};

use crate::{
    FetchError,
    http::{Http, MAX_DOWNLOAD, body, check_digest},
    versions,
};

#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Vec<Entry>>,
}

#[derive(Clone, Deserialize)]
pub struct Entry {
    #[serde(default)]
    version: String,
    #[serde(default)]
    urls: Vec<String>,
    #[serde(default)]
    digest: Option<String>,
}

pub struct Repository<'a> {
    pub http: Http<'a>,
    pub basic: Option<HeaderValue>,
}

impl Entry {
    pub fn digest(&self) -> Option<String> {
        let digest = self.digest.as_deref().filter(|digest| !digest.is_empty())?;
        Some(format!("sha256:{}", digest.trim_start_matches("sha256:")))
    }
}

impl Repository<'_> {
    pub async fn find(&self, name: &str, version: &str) -> Result<Entry, FetchError> {
        let index = self.download("index.yaml").await?;
        let (name, version) = (name.to_owned(), version.to_owned());
        Ok(crate::program::blocking(move || find_in(&index, &name, &version)).await?)
    }

    pub async fn archive(&self, entry: &Entry) -> Result<Vec<u8>, FetchError> {
        let archive = self.download(entry.urls.first().ok_or("the index gives no address for it")?).await?;
        entry.digest().map_or(Ok(()), |digest| check_digest(&archive, &digest))?;
        Ok(archive)
    }

    /// `address` may be relative to the repository.
    async fn download(&self, address: &str) -> Result<Vec<u8>, FetchError> {
        let mut folder = self.http.home.clone();
        folder.set_path(&format!("{}/", folder.path().trim_end_matches('/')));
        let mut url: Url = folder.join(address).map_err(|_| "the index gives an address that is not valid")?;
        let is_home = url.origin() == folder.origin();
        // As in Helm: a bucket's token is in the query.
        if is_home && url.query().is_none() {
            url.set_query(folder.query());
        }
        let basic = if is_home { self.basic.as_ref() } else { None };
        body(self.http.get(&url, "*/*", basic).await?, MAX_DOWNLOAD).await
    }
}

fn find_in(index: &[u8], name: &str, version: &str) -> Result<Entry, String> {
    let mut budget = Budget::default();
    // A node takes two bytes to write at the least, so only aliases can make more than this.
    budget.max_nodes = index.len() / 2 + 100_000;
    budget.max_events = 2 * budget.max_nodes;
    let mut options = Options::default();
    (options.budget, options.duplicate_keys) = (Some(budget), DuplicateKeyPolicy::LastWins);
    options.with_snippet = false;
    let index: Index = serde_saphyr::from_slice_with_options(index, options)
        .map_err(|_| "its index.yaml is not a Helm repository's")?;
    let entries = index.entries.get(name).ok_or("its index.yaml has no chart of that name")?;
    let chosen = versions::choose(version, entries.iter().map(|entry| &*entry.version))?;
    entries.iter().find(|entry| entry.version == chosen).cloned().ok_or_else(|| "it has no version".into())
}
