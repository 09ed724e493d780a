//! Opens a socket to a server. Another way to reach one, such as a tunnel, is another implementation of [`Dial`].

use std::{sync::Arc, time::Duration};

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::ResolveServerName;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use rustls::ClientConfig;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use super::fence::Fenced;

pub(super) trait Socket: Read + Write + Connection + Unpin + Send {}

impl Connection for Box<dyn Socket> {
    fn connected(&self) -> Connected {
        (**self).connected()
    }
}

/// Opens a socket to the host and port of a URL.
pub(super) type Sockets = BoxCloneSyncService<Uri, Box<dyn Socket>, BoxError>;

pub(super) fn boxed(socket: impl Socket + 'static) -> Box<dyn Socket> {
    Box::new(socket)
}

pub(super) fn direct(connect_timeout: Option<Duration>) -> Sockets {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(connect_timeout);
    Sockets::new(tcp.map_response(|socket| boxed(Fenced(socket))).map_err(BoxError::from))
}

/// A way to open sockets to one server. Each socket must be behind the fence, as those of [`direct`] are.
pub(super) trait Dial: Send + Sync {
    /// The server's TLS is put on top by the caller. `tls` is for a hop on the way that is verified as the server is.
    fn sockets(
        &self,
        connect_timeout: Option<Duration>,
        tls: &ClientConfig,
        server_name: &Arc<dyn ResolveServerName + Send + Sync>,
    ) -> Sockets;
}

/// Straight to the server's address.
pub(super) struct Direct;

impl Dial for Direct {
    fn sockets(
        &self,
        connect_timeout: Option<Duration>,
        _: &ClientConfig,
        _: &Arc<dyn ResolveServerName + Send + Sync>,
    ) -> Sockets {
        direct(connect_timeout)
    }
}
