//! Why a manifest is refused before it reaches any cluster. The messages name the field, and quote no value.

use crate::document::MAX_DEPTH;

/// Why a manifest cannot be applied anywhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    /// It is a scalar or a list.
    #[error("it is not a Kubernetes object")]
    NotAnObject,
    /// A field that identifies it is absent.
    #[error("it has no {0}")]
    Missing(&'static str),
    /// A field that identifies it cannot be part of a URL.
    #[error("its {0} is not valid")]
    Invalid(&'static str),
    /// A field that must be text is not.
    #[error("its {0} must be a string: put it in quotes")]
    NotText(String),
    /// A field that must be a map is not.
    #[error("its {0} must be a map")]
    NotAMap(&'static str),
    /// One of tranche's annotations has a value that means nothing.
    #[error("its annotation {0} must be {1}")]
    Annotation(&'static str, &'static str),
    /// It is nested too deeply to be stored.
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}
