//! Carries requests to a server: sockets, proxies, TLS and HTTP/2. It knows nothing of Kubernetes' objects.

mod connection;
mod proxy;
mod throttle;
mod tls;
mod verifier;

use std::{sync::Arc, time::Duration};

use http::{Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::Bytes;
use hyper_rustls::{DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Config, client::Body};
use rustls::{
    ClientConfig,
    pki_types::ServerName,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use self::{
    connection::{Connector, Http2Connection},
    proxy::Proxy,
};
pub(crate) use self::{throttle::Throttle, tls::identity};

/// How long a connection may be silent before it is tested. It is only a backstop: sessions notice silence sooner.
const PING: Duration = Duration::from_secs(45);

/// What carries a client's requests. Members are called through it directly: kube's client adds a task and a queue to each.
pub(crate) type Transport = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;
pub(crate) type Incoming = UnsyncBoxBody<Bytes, BoxError>;

/// How a connection notices that its server has gone silent.
#[derive(Clone, Copy)]
pub(crate) enum Liveness {
    /// Its session asks for the server's version.
    Probed,
    /// It sends pings.
    Pinged,
}

/// All that it takes to open a connection to one server.
pub(crate) struct Route {
    tls: Arc<ClientConfig>,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
    proxy: Option<Box<Proxy>>,
    connect_timeout: Option<Duration>,
}

impl Route {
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
        let proxy = config.proxy_url.as_ref().map(Proxy::new).transpose()?.map(Box::new);
        Ok(Self { tls: Arc::new(tls), server_name, proxy, connect_timeout: config.connect_timeout })
    }

    /// A connection that is dialled when it is first used. `identity` replaces the route's own client certificate.
    pub fn connection(&self, liveness: Liveness, identity: Option<Arc<CertifiedKey>>) -> Transport {
        let mut tls = self.tls.clone();
        if let Some(identity) = identity {
            Arc::make_mut(&mut tls).client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        let sockets = match &self.proxy {
            Some(proxy) => proxy.sockets(self.connect_timeout, &tls, &self.server_name),
            None => proxy::direct(self.connect_timeout),
        };
        let dialer = HttpsConnector::new(sockets, tls, false, self.server_name.clone());
        match liveness {
            Liveness::Probed => Transport::new(Http2Connection::new(dialer)),
            Liveness::Pinged => pooled(dialer),
        }
    }
}

fn pooled(dialer: impl Connector) -> Transport {
    let mut http = legacy::Client::builder(TokioExecutor::new());
    http.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).http2_keep_alive_interval(PING);
    let boxed = |answer: Response<hyper::body::Incoming>| answer.map(|body| body.map_err(Into::into).boxed_unsync());
    Transport::new(ServiceExt::<Request<Body>>::map_response(http.build(dialer), boxed).map_err(BoxError::from))
}
