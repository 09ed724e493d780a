//! Simulated members: a stand-in for thousands of API servers, for the benchmark.
//!
//! Each has its own loopback address, certificate, token and objects, and speaks HTTP/2 over TLS. It serves discovery, and
//! get, list, watch and server-side apply of ConfigMaps, Secrets and Deployments, for one writer. A Deployment is ready at once. A
//! test holds its answers to a real API server's.

mod discovery;
mod objects;
mod requests;
mod state;

use std::{convert::Infallible, net::Ipv4Addr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use self::state::Member;
pub use self::{
    requests::{COUNTS, REFUSED_TAG},
    state::Network,
};

/// Starts the member with this number on the present runtime, and returns its kubeconfig.
pub async fn start(number: u32, network: &Arc<Network>) -> Value {
    let address = Ipv4Addr::from(u32::from(Ipv4Addr::new(127, 1, 0, 1)) + number);
    let listener = TcpListener::bind((address, 0)).await.unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let signing_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::new([address.to_string()]).unwrap().self_signed(&signing_key).unwrap();
    let key = PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
    let mut tls = ServerConfig::builder_with_provider(crate::wire::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key)
        .unwrap();
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(900).collect();
    let member = Member {
        address,
        authorization: format!("Bearer {token}"),
        network: network.clone(),
        objects: Mutex::default(),
    };
    tokio::spawn(listen(listener, TlsAcceptor::from(Arc::new(tls)), Arc::new(member)));
    let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(certificate.pem())});
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "member",
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "member", "user": {"token": token}}],
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
    })
}

async fn listen(listener: TcpListener, tls: TlsAcceptor, member: Arc<Member>) {
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        let (tls, member) = (tls.clone(), member.clone());
        tokio::spawn(async move {
            socket.set_nodelay(true).unwrap();
            // The round trips of TCP and TLS.
            requests::pause(member.network.delay * 2).await;
            let Ok(stream) = tls.accept(socket).await else { return };
            let answer = service_fn(|request| {
                let member = member.clone();
                async move { Ok::<_, Infallible>(requests::answer(&member, request).await) }
            });
            let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), answer).await;
        });
    }
}
