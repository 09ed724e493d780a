//! A token in a file that is replaced from time to time, such as a Pod's ServiceAccount token.

use std::{
    future::ready,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures::{FutureExt, future::BoxFuture};
use http::HeaderValue;
use parking_lot::Mutex;

use super::credentials::{Credential, Credentials};
use crate::{error::cause::CredentialError, transport::login::bearer};

/// As often as client-go reads one. A kubelet replaces a Pod's token minutes before it ends.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct TokenFile {
    path: PathBuf,
    last_read: Mutex<(Instant, HeaderValue)>,
}

impl TokenFile {
    pub fn new(path: PathBuf) -> Result<Self, String> {
        let last_read = Mutex::new((Instant::now(), Self::read(&path)?));
        Ok(Self { path, last_read })
    }

    fn read(path: &std::path::Path) -> Result<HeaderValue, String> {
        let token = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(bearer(token.trim())?)
    }

    /// The last token stays in use if the file can no longer be read.
    fn header(&self) -> HeaderValue {
        let mut last = self.last_read.lock();
        if last.0.elapsed() > TOKEN_FILE_LIFE {
            *last = (Instant::now(), Self::read(&self.path).unwrap_or_else(|_| last.1.clone()));
        }
        last.1.clone()
    }
}

impl Credentials for TokenFile {
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        ready(Ok(Credential::header(Some(self.header())))).boxed()
    }
}
