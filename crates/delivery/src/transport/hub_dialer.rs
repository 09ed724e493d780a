//! The agent's end of a connection to the hub: TCP, a proxy if there is one, and TLS with the fleet's certificate authority.

use std::sync::Arc;

use futures::FutureExt;
use http::Uri;
use hyper_rustls::{DefaultServerNameResolver, HttpsConnector, ResolveServerName};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use kube::Config;
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, pem::PemObject},
    sign::SingleCertAndKey,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tower::{BoxError, ServiceExt};

use super::{
    dial::{Dial, Sockets, direct},
    proxy::Proxy,
    tls,
    tunnel::until_silent,
};

/// Makes new connections to one hub. Each looks the hub's name up again.
pub struct HubDialer {
    url: Uri,
    tls: ClientConfig,
    sockets: Sockets,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

impl HubDialer {
    /// `authority` is in PEM. `proxy` and `no_proxy` are as in `HTTPS_PROXY` and `NO_PROXY`, and may be empty.
    pub fn new(url: &str, authority: &str, proxy: &str, no_proxy: &str) -> Result<Self, String> {
        let url = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
        let url = url.ok_or("the hub's address is not like https://HOST:PORT")?;
        let roots = CertificateDer::pem_slice_iter(authority.as_bytes()).flatten().map(|root| root.to_vec());
        let mut config = Config::new(url.clone());
        config.root_cert = Some(roots.collect());
        let tls = tls::client_config(&config).or(Err("the hub's certificate authority is no certificate in PEM"))?;
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = Arc::new(DefaultServerNameResolver::default());
        let is_exempt = Matcher::builder().https("http://proxy").no(no_proxy).build().intercept(&url).is_none();
        let sockets = if proxy.is_empty() || is_exempt {
            direct(None)
        } else {
            let proxy = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
            let proxy: Uri = proxy.parse().or(Err("HTTPS_PROXY is no address"))?;
            // A proxy with TLS has a certificate of its own, from an authority of the system's.
            let to_proxy = tls::client_config(&Config::new(proxy.clone()))?;
            let proxy = Proxy::new(&proxy).map_err(|fault| fault.replace("its proxy-url", "HTTPS_PROXY"))?;
            proxy.sockets(None, &to_proxy, &server_name)
        };
        Ok(Self { url, tls, sockets, server_name })
    }

    /// Returns once the hub has shown its certificate. `identity` is a certificate and its key, in PEM.
    pub async fn dial(
        &self,
        protocol: Vec<u8>,
        identity: Option<(&str, &str)>,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>, BoxError> {
        let mut tls = self.tls.clone();
        tls.alpn_protocols = vec![protocol];
        if let Some((certificate, key)) = identity {
            let identity = tls::identity(certificate.as_bytes(), key.as_bytes())?;
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        let connector = HttpsConnector::new(self.sockets.clone(), tls, true, self.server_name.clone());
        // Unboxed, the compiler cannot tell that it is `Send`.
        Ok(until_silent(TokioIo::new(connector.oneshot(self.url.clone()).boxed().await?)))
    }
}
