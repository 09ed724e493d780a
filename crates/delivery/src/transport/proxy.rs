//! Dials a server through an HTTP, HTTPS or SOCKS5 proxy.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{HttpsConnector, ResolveServerName};
use hyper_util::client::legacy::connect::{
    Connection,
    proxy::{SocksV5, Tunnel},
};
use rustls::ClientConfig;
use tower::{BoxError, ServiceExt};

use super::{
    dial::{Dial, Socket, Sockets, boxed, direct},
    login,
};
use crate::error::cause::root_cause;

impl<T: Read + Write + Connection + Unpin + Send> Socket for T {}

pub(super) struct Proxy {
    /// With a port, and without a login.
    url: Uri,
    protocol: Protocol,
}

enum Protocol {
    Connect { has_tls: bool, login: Option<HeaderValue> },
    Socks5 { login: Option<(String, String)> },
}

impl Proxy {
    pub fn new(url: &Uri) -> Result<Self, &'static str> {
        const MALFORMED: &str = "its proxy-url must begin with http://, https:// or socks5://";
        let (scheme, host) = url.scheme_str().zip(url.host()).ok_or(MALFORMED)?;
        let login = login::login_in(url);
        let header = login.as_ref().map(|(user, password)| login::basic(user, password)).transpose()?;
        let is_too_long = login.iter().any(|(user, password)| user.len().max(password.len()) > usize::from(u8::MAX));
        let (protocol, usual_port) = match scheme {
            "http" => (Protocol::Connect { has_tls: false, login: header }, 80),
            "https" => (Protocol::Connect { has_tls: true, login: header }, 443),
            "socks5" | "socks5h" if is_too_long => return Err("its proxy-url has a user or password over 255 bytes"),
            // With either scheme, it is the proxy that resolves the server's name.
            "socks5" | "socks5h" => (Protocol::Socks5 { login }, 1080),
            _ => return Err(MALFORMED),
        };
        let url = format!("{scheme}://{host}:{}", url.port_u16().unwrap_or(usual_port)).parse().or(Err(MALFORMED))?;
        Ok(Self { url, protocol })
    }
}

impl Dial for Proxy {
    /// An HTTPS proxy is verified with the server's own settings, as kubectl does it.
    fn sockets(
        &self,
        connect_timeout: Option<Duration>,
        tls: &ClientConfig,
        server_name: &Arc<dyn ResolveServerName + Send + Sync>,
    ) -> Sockets {
        let (mut to_proxy, url) = (direct(connect_timeout), self.url.clone());
        let tunnel = match &self.protocol {
            Protocol::Socks5 { login } => {
                let mut socks = SocksV5::new(url.clone(), to_proxy);
                if let Some((user, password)) = login.clone() {
                    socks = socks.with_auth(user, password);
                }
                Sockets::new(socks.map_err(BoxError::from))
            }
            Protocol::Connect { has_tls, login } => {
                if *has_tls {
                    let mut tls = tls.clone();
                    tls.alpn_protocols.clear();
                    to_proxy =
                        Sockets::new(HttpsConnector::new(to_proxy, tls, true, server_name.clone()).map_response(boxed));
                }
                let mut tunnel = Tunnel::new(url.clone(), to_proxy);
                if let Some(login) = login.clone() {
                    tunnel = tunnel.with_auth(login);
                }
                Sockets::new(tunnel.map_err(BoxError::from))
            }
        };
        let explain = move |error: BoxError| {
            let address = url.authority().map_or("", |authority| authority.as_str());
            BoxError::from(format!("through the proxy {address}: {}", root_cause(&*error)))
        };
        Sockets::new(tunnel.map_err(explain))
    }
}
