//! A server, and how to sign in to it. Every request of this process is made through one.
//!
//! An endpoint outlives its connections. So a credential that a plugin has given, and a wait that the server has asked for,
//! hold across a reconnection, and for the sessions that impersonate someone.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use http::{
    HeaderValue, Request, Response, StatusCode, Uri,
    header::{AUTHORIZATION, USER_AGENT},
    uri::{Authority, Scheme},
};
use http_body_util::{BodyExt, Full};
use kube::{
    Config,
    client::{Body, ConfigExt, middleware::ExtraHeadersLayer},
    core::Status,
};
use parking_lot::Mutex;
use rustls::sign::CertifiedKey;
use tokio::time::{Instant, sleep_until};
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::{
    auth::{
        credentials::{Credential, Credentials},
        user,
    },
    error::cause::CredentialError,
    transport::{
        requests::{Counted, Peer},
        route::{DialledRoute, Liveness, Route},
        service::{Incoming, Transport},
        throttle::Throttle,
        tunnel::Tunnel,
    },
};

/// Far more than anyone is in groups. A header map panics beyond some thousands.
const MAX_IMPERSONATION_HEADERS: usize = 1000;

/// A server, and how to sign in to it. Making one dials nothing and runs nothing.
#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

/// Why a kubeconfig's server or credentials cannot be used. It repeats no credential.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EndpointError(String);

struct Shared {
    peer: Peer,
    scheme: Scheme,
    authority: Authority,
    /// The path that comes before Kubernetes' own, as for a cluster behind a proxy.
    prefix: String,
    route: Route,
    credentials: Box<dyn Credentials>,
    headers: ExtraHeadersLayer,
    impersonates: bool,
    throttle: Throttle,
}

/// One connection to an endpoint.
struct Channel {
    endpoint: Arc<Shared>,
    liveness: Liveness,
    impersonated: Option<HeaderValue>,
    /// With the plugin's client certificate that it is made with. Another certificate takes another connection.
    connection: Mutex<Option<(Option<Arc<CertifiedKey>>, Transport)>>,
}

impl Endpoint {
    /// The server that `config` names. Its requests are counted as ones to this peer.
    pub fn new(peer: Peer, config: Config) -> Result<Self, EndpointError> {
        let route =
            user::client_certificate(&config.auth_info).and_then(|identity| DialledRoute::new(&config, identity));
        let parts = route.and_then(|route| Ok((Route::Dialled(route), user::credentials(peer, &config)?)));
        parts.map_err(EndpointError).and_then(|(route, credentials)| Self::of(peer, config, route, credentials))
    }

    /// The member at the other end of a tunnel. Its agent adds the credential.
    pub fn through(tunnel: Tunnel) -> Result<Self, EndpointError> {
        let config = Config::new(Uri::from_static("https://kubernetes"));
        Self::of(Peer::Member, config, Route::Tunnelled(tunnel), Box::new(Credential::default()))
    }

    /// The member that `config` names, signed in to with these credentials.
    pub(crate) fn signed_in(config: Config, credentials: Box<dyn Credentials>) -> Result<Self, EndpointError> {
        let route = DialledRoute::new(&config, None).map_err(EndpointError)?;
        Self::of(Peer::Member, config, Route::Dialled(route), credentials)
    }

    fn of(peer: Peer, config: Config, route: Route, credentials: Box<dyn Credentials>) -> Result<Self, EndpointError> {
        Shared::new(peer, config, route, credentials).map(|shared| Self(Arc::new(shared))).map_err(EndpointError)
    }

    pub(crate) fn tunnel(&self) -> Option<&Tunnel> {
        if let Route::Tunnelled(tunnel) = &self.0.route { Some(tunnel) } else { None }
    }

    /// A new connection that sends pings, and hands back each answer as it comes.
    pub fn connection(&self) -> Transport {
        self.transport(Liveness::Pinged, None)
    }

    pub(crate) async fn credential(&self) -> Result<(), kube::Error> {
        self.0.credentials.current().await.map(drop).map_err(auth_error)
    }

    /// Runs the exec plugin, if there is one and no credential of its is at hand. A request would do so too, but within
    /// the request's own deadline.
    pub async fn sign_in(&self) -> Result<(), EndpointError> {
        self.0.credentials.current().await.map(drop).map_err(|error| EndpointError(error.to_string()))
    }

    /// Whether the kubeconfig has an `as`.
    pub(crate) fn impersonates(&self) -> bool {
        self.0.impersonates
    }

    /// A new connection, whose requests are made as the user `impersonated` if there is one.
    pub(crate) fn transport(&self, liveness: Liveness, impersonated: Option<HeaderValue>) -> Transport {
        let channel =
            Arc::new(Channel { endpoint: self.0.clone(), liveness, impersonated, connection: Mutex::default() });
        Transport::new(service_fn(move |request| channel.clone().send(request).boxed()))
    }
}

impl Shared {
    fn new(peer: Peer, mut config: Config, route: Route, credentials: Box<dyn Credentials>) -> Result<Self, String> {
        const MALFORMED: &str = "its server must be like https://HOST:PORT";
        let url = &config.cluster_url;
        let scheme = url.scheme().filter(|scheme| [Scheme::HTTPS, Scheme::HTTP].contains(scheme)).ok_or(MALFORMED)?;
        let host_and_port = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let authority = host_and_port.and_then(|text| text.parse().ok()).ok_or(MALFORMED)?;
        let (scheme, prefix) = (scheme.clone(), url.path().trim_end_matches('/').to_owned());

        let user = &config.auth_info;
        let extras = user.impersonate_user_extra.iter().flatten().map(|(_, values)| values.len());
        if extras.chain(user.impersonate_groups.as_ref().map(Vec::len)).sum::<usize>() > MAX_IMPERSONATION_HEADERS {
            return Err(format!("its as-groups and as-user-extra have over {MAX_IMPERSONATION_HEADERS} values"));
        }
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("tranche/", env!("CARGO_PKG_VERSION")))));
        let headers = (config.extra_headers_layer())
            .or(Err("its as, as-uid, as-groups or as-user-extra has a line break or a control character"))?;
        Ok(Self {
            peer,
            scheme,
            authority,
            prefix,
            route,
            credentials,
            headers,
            impersonates: config.auth_info.impersonate.is_some(),
            throttle: Throttle::default(),
        })
    }

    fn url(&self, request: &Uri) -> Result<Uri, http::Error> {
        let path = request.path_and_query().map_or("/", |path| path.as_str());
        let url = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        url.path_and_query(format!("{}{path}", self.prefix)).build()
    }

    /// How long one request sits out `Retry-After`. It is less than the shortest deadline of this peer's usual calls, so
    /// that a busy server is reported as busy, and not as silent.
    fn patience(&self) -> Duration {
        match self.peer {
            Peer::Hub => Duration::from_secs(20),
            Peer::Member | Peer::Prometheus | Peer::Webhook => Duration::from_secs(4),
        }
    }
}

impl Channel {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let (endpoint, (mut head, body)) = (&*self.endpoint, request.into_parts());
        let (body, gives_up_at) = (body.collect_bytes().await?, Instant::now() + endpoint.patience());
        head.uri = endpoint.url(&head.uri)?;
        if let Some(user) = &self.impersonated {
            head.headers.insert("impersonate-user", user.clone());
        }
        let mut was_refused = false;
        loop {
            match endpoint.throttle.held_until(head.uri.path()) {
                Some(until) if until > gives_up_at => return Ok(still_busy()),
                Some(until) => sleep_until(until).await,
                None => {}
            }
            let credential = endpoint.credentials.current().await.map_err(auth_error)?;
            let mut request = Request::from_parts(head.clone(), Body::from(body.clone()));
            if let Some(authorization) = &credential.authorization {
                request.headers_mut().entry(AUTHORIZATION).or_insert_with(|| authorization.clone());
            }
            let answer = self.connection(&credential).oneshot(request).await?;
            // The server has acted on neither of these, so any verb may be repeated.
            match answer.status() {
                StatusCode::TOO_MANY_REQUESTS if endpoint.throttle.hold(head.uri.path(), answer.headers()) => {}
                StatusCode::UNAUTHORIZED if !was_refused && endpoint.credentials.discard(&credential) => {
                    was_refused = true
                }
                _ => return Ok(answer),
            }
        }
    }

    fn connection(&self, credential: &Credential) -> Transport {
        let (endpoint, mut known) = (&*self.endpoint, self.connection.lock());
        known.take_if(|(identity, _)| !credential.has_identity(identity.as_ref()));
        let (_, connection) = known.get_or_insert_with(|| {
            let connection = endpoint.route.connection(self.liveness, credential.identity.clone());
            let connection = Counted(endpoint.peer, endpoint.headers.layer(connection));
            (credential.identity.clone(), endpoint.credentials.wrap(Transport::new(connection)))
        });
        connection.clone()
    }
}

/// As kube would report it, so that callers can tell it from a network's fault.
fn auth_error(error: CredentialError) -> kube::Error {
    kube::Error::Auth(kube::client::AuthError::AuthExecStart(std::io::Error::other(error)))
}

/// The answer that a server would give to a request that came before the time that it asked for.
fn still_busy() -> Response<Incoming> {
    let code = StatusCode::TOO_MANY_REQUESTS;
    let status = Status::failure("the server is busy (status 429), and has asked for a wait", "TooManyRequests");
    let body = serde_json::to_vec(&status.with_code(code.as_u16())).unwrap_or_default();
    let mut answer = Response::new(Full::from(body).map_err(Into::into).boxed_unsync());
    *answer.status_mut() = code;
    answer
}
