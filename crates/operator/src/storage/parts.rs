//! Keeping a large JSON document in Secrets.
//!
//! Format 1: the JSON is gzipped, and cut into parts under one key. The first part's Secret says how many there are, and
//! is written last, so a document exists only when it is whole.

use std::{collections::BTreeMap, io::Read};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::{ObjectMeta, PartialObjectMetaExt};
use serde::{Serialize, de::DeserializeOwned};
use tranche_api::{Labels, names, write_json_within};
use tranche_render::MAX_BYTES;

use crate::{
    hub::{client::Hub, error::HubError},
    runtime::key::Key,
};

const FORMAT: &str = "1";
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 << 10;
const MAX_JSON_BYTES: usize = 2 * MAX_BYTES;

/// Why a document could not be read.
pub enum PartsError<E> {
    Lost,
    UnknownFormat,
    Fetch(E),
}

/// The Secrets of a document, the first part first. `kind` is their key, and names their type.
pub fn split(kind: &str, first: &Key, labels: &Labels, document: &impl Serialize) -> std::io::Result<Vec<Secret>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    write_json_within(MAX_JSON_BYTES, &mut packed, document)?;
    let packed = packed.finish()?;
    let parts = packed.len().div_ceil(PART_BYTES);
    let secret = |(part, bytes): (usize, &[u8])| {
        let mut data = BTreeMap::from([(kind.to_owned(), ByteString(bytes.to_vec()))]);
        if part == 0 {
            data.insert("format".into(), ByteString(FORMAT.into()));
            data.insert("parts".into(), ByteString(parts.to_string().into()));
        }
        let metadata = ObjectMeta {
            namespace: Some(first.namespace.clone()),
            name: Some(names::part(&first.name, part)),
            labels: Some(labels.clone()),
            ..ObjectMeta::default()
        };
        let type_ = Some(format!("tranche.dev/{kind}"));
        Secret { metadata, type_, immutable: Some(true), data: Some(data), string_data: None }
    };
    Ok(packed.chunks(PART_BYTES).enumerate().map(secret).collect())
}

/// Joins a document's parts, given the name of the first and a way to fetch a Secret.
pub async fn join<E, F: Future<Output = Result<Option<Secret>, E>>>(
    kind: &str,
    first: &str,
    fetch: impl Fn(String) -> F,
) -> Result<Vec<u8>, PartsError<E>> {
    let (mut packed, mut parts, mut part) = (Vec::new(), 1, 0);
    while part < parts {
        let secret = fetch(names::part(first, part)).await.map_err(PartsError::Fetch)?;
        let mut data = secret.and_then(|secret| secret.data).ok_or(PartsError::Lost)?;
        if part == 0 {
            if data.get("format").ok_or(PartsError::Lost)?.0 != FORMAT.as_bytes() {
                return Err(PartsError::UnknownFormat);
            }
            let count = data.get("parts").and_then(|count| str::from_utf8(&count.0).ok()?.parse().ok());
            parts = count.ok_or(PartsError::Lost)?;
        }
        packed.extend(data.remove(kind).ok_or(PartsError::Lost)?.0);
        part += 1;
    }
    Ok(packed)
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(packed).take(MAX_JSON_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Creates a document's Secrets, and returns the first. The caller puts that one in the store.
pub async fn create(hub: &Hub, secrets: &[Secret]) -> Result<Secret, HubError> {
    let (first, others) = secrets.split_first().ok_or_else(|| HubError::local("store it", &"it is empty"))?;
    // An earlier try may have got through unheard. Its parts must not be replaced, and the create below will fail.
    if !others.is_empty() && hub.fetch::<Secret>(&Key::new(first)).await?.is_none() {
        for part in others {
            hub.delete::<Secret>(&Key::new(part)).await?;
            hub.secrets.answered(hub.create(part).await?.metadata.into_response_partial());
        }
    }
    hub.create(first).await
}
