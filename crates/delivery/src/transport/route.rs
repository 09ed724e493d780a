//! Everything that a kubeconfig says about how to reach a server: its TLS settings, and the way to dial it.

use std::{sync::Arc, time::Duration};

use hyper_rustls::{DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName};
use kube::Config;
use rustls::{
    ClientConfig,
    pki_types::ServerName,
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::{
    connection::{Http2Connection, pooled},
    dial::{Dial, Direct},
    proxy::Proxy,
    service::Transport,
    tls,
    tunnel::Tunnel,
};

/// How a connection notices that its server has gone silent.
#[derive(Clone, Copy)]
pub(crate) enum Liveness {
    /// Its session asks for the server's version.
    Probed,
    /// It sends pings.
    Pinged,
}

/// All that it takes to open a connection to one server.
pub(crate) enum Route {
    Dialled(DialledRoute),
    /// The server's agent has opened the one connection that there is.
    Tunnelled(Tunnel),
}

impl Route {
    /// A connection that is dialled when it is first used. `identity` replaces the route's own client certificate.
    pub fn connection(&self, liveness: Liveness, identity: Option<Arc<CertifiedKey>>) -> Transport {
        match self {
            Self::Dialled(route) => route.connection(liveness, identity),
            Self::Tunnelled(tunnel) => tunnel.transport(),
        }
    }
}

pub(crate) struct DialledRoute {
    tls: Arc<ClientConfig>,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
    dial: Box<dyn Dial>,
    connect_timeout: Option<Duration>,
}

impl DialledRoute {
    /// The error names the kubeconfig's field, and repeats no value.
    pub fn new(config: &Config, identity: Option<Arc<CertifiedKey>>) -> Result<Self, String> {
        let mut tls = tls::client_config(config)?;
        if let Some(identity) = identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match config.tls_server_name.clone() {
            Some(name) => Arc::new(FixedServerNameResolver::new(
                ServerName::try_from(name).map_err(|_| "its tls-server-name is no host name or IP address")?,
            )),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        let dial: Box<dyn Dial> = match &config.proxy_url {
            Some(url) => Box::new(Proxy::new(url)?),
            None => Box::new(Direct),
        };
        Ok(Self { tls: Arc::new(tls), server_name, dial, connect_timeout: config.connect_timeout })
    }

    fn connection(&self, liveness: Liveness, identity: Option<Arc<CertifiedKey>>) -> Transport {
        let mut tls = self.tls.clone();
        if let Some(identity) = identity {
            Arc::make_mut(&mut tls).client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        let sockets = self.dial.sockets(self.connect_timeout, &tls, &self.server_name);
        let dialer = HttpsConnector::new(sockets, tls, false, self.server_name.clone());
        match liveness {
            Liveness::Probed => Transport::new(Http2Connection::new(dialer)),
            Liveness::Pinged => pooled(dialer),
        }
    }
}
