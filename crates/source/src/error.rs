//! Why a chart or an artifact could not be fetched.

use std::time::Duration;

/// A fetch that has failed. Its message holds no credential, and none of a server's own words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct FetchError {
    /// The cause.
    pub message: String,
    /// If the fault is with a signature, the digest that lacks a good one.
    pub unverified: Option<String>,
    /// Whether it was downloaded, and what it holds cannot be used.
    pub is_of_content: bool,
    /// How long the server has asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl From<String> for FetchError {
    fn from(message: String) -> Self {
        Self { message, unverified: None, is_of_content: false, retry_after: None }
    }
}

impl From<&str> for FetchError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}
