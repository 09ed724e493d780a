//! What a request is signed with, and the trait for wherever that comes from.

use std::{future::ready, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use http::HeaderValue;
use kube::client::middleware::AuthLayer;
use rustls::sign::CertifiedKey;
use tower::Layer;

use crate::{error::cause::CredentialError, transport::service::Transport};

/// What one request is signed with.
#[derive(Clone, Default)]
pub(crate) struct Credential {
    pub authorization: Option<HeaderValue>,
    /// A client certificate that an exec plugin has given.
    pub identity: Option<Arc<CertifiedKey>>,
}

impl Credential {
    pub fn header(authorization: Option<HeaderValue>) -> Self {
        Self { authorization, identity: None }
    }

    pub fn has_identity(&self, other: Option<&Arc<CertifiedKey>>) -> bool {
        self.identity.as_ref().map(|identity| &identity.cert) == other.map(|identity| &identity.cert)
    }
}

/// Where a credential comes from. Another way to sign in is another implementation, chosen in `user.rs`.
pub(crate) trait Credentials: Send + Sync {
    /// The credential to use now. It is asked for before each request.
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>>;

    /// Drops a credential that the server has refused, and returns whether another can be had.
    fn discard(&self, _refused: &Credential) -> bool {
        false
    }

    /// Lets it sign a connection's requests by itself.
    fn wrap(&self, connection: Transport) -> Transport {
        connection
    }
}

/// One that never changes.
impl Credentials for Credential {
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        ready(Ok(self.clone())).boxed()
    }
}

/// An `auth-provider` in the kubeconfig of whoever runs tranche, which is left to kube.
impl Credentials for AuthLayer {
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        ready(Ok(Credential::default())).boxed()
    }

    fn wrap(&self, connection: Transport) -> Transport {
        Transport::new(self.layer(connection))
    }
}
