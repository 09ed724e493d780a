//! What can be wrong with one policy.

use crate::{
    MAX_BYTES, ManifestError, ReadError,
    sources::{MissingSource, PART_SUFFIX},
};

/// Why a policy cannot be rolled out. Each message follows the policy's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    /// A ConfigMap, a Secret or a key is not there.
    #[error(transparent)]
    Missing(#[from] MissingSource),
    /// A key does not hold manifests.
    #[error("{0}: {1}")]
    Unreadable(String, ReadError),
    /// A manifest is malformed.
    #[error("{0}: {1}")]
    Manifest(String, ManifestError),
    /// Two manifests are for the same object.
    #[error("{0} is listed twice: at {1}, and at {2}")]
    Twice(String, String, String),
    /// It, or one of its sources, has no objects. Rolling that out would delete what was there.
    #[error("{0} has no manifests")]
    Empty(String),
    /// Its `helm` is not valid.
    #[error("{0}")]
    Helm(String),
    /// The caller has not given a chart or an artifact that it needs.
    #[error("{0} has not been fetched")]
    NotFetched(String),
    /// The last key read is a part.
    #[error("manifestsFrom ends with a key named *{PART_SUFFIX}, so the last part of that file is missing")]
    CutShort,
    /// It has more manifests than a revision holds.
    #[error("the manifests come to more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}
