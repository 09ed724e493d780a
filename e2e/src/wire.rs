//! One bare HTTP/2 connection to an API server, real or simulated. It adds nothing to what a request must cost.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{Stream, StreamExt, stream};
use http::{Request, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    client::conn::http2,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;
use tokio::net::TcpStream;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what kube is built with")]
pub(crate) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    let kx_groups = vec![rustls::crypto::ring::kx_group::X25519];
    Arc::new(rustls::crypto::CryptoProvider { kx_groups, ..rustls::crypto::ring::default_provider() })
}

type Sender = http2::SendRequest<Full<Bytes>>;

/// Connects to a kubeconfig's `cluster`.
async fn connect(cluster: &Value) -> Sender {
    let (server, mut roots) = (cluster["server"].as_str().unwrap(), RootCertStore::empty());
    let pem = BASE64_STANDARD.decode(cluster["certificate-authority-data"].as_str().unwrap()).unwrap();
    roots.add(CertificateDer::from_pem_slice(&pem).unwrap()).unwrap();
    let mut tls = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let uri: Uri = server.parse().unwrap();
    let socket = TcpStream::connect(uri.authority().unwrap().as_str()).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let name = uri.host().unwrap().to_owned().try_into().unwrap();
    let stream = tokio_rustls::TlsConnector::from(Arc::new(tls)).connect(name, socket).await.unwrap();
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// The connection. It is made again once it has closed, as it does on a real API server after 90 idle seconds.
pub struct Wire {
    sender: Mutex<Sender>,
    cluster: Value,
    server: String,
    authorization: String,
}

impl Wire {
    /// Connects as a kubeconfig with one cluster and one token says.
    pub async fn open(kubeconfig: &Value) -> Self {
        let cluster = kubeconfig["clusters"][0]["cluster"].clone();
        let authorization = format!("Bearer {}", kubeconfig["users"][0]["user"]["token"].as_str().unwrap());
        let (sender, server) = (Mutex::new(connect(&cluster).await), cluster["server"].as_str().unwrap().into());
        Self { sender, cluster, server, authorization }
    }

    async fn sender(&self) -> Sender {
        if self.sender.lock().is_closed() {
            let sender = Box::pin(connect(&self.cluster)).await;
            *self.sender.lock() = sender;
        }
        self.sender.lock().clone()
    }

    async fn send(&self, verb: &str, path: &str, body: String) -> (u16, Incoming) {
        let (method, content_type) = match verb {
            "APPLY" => ("PATCH", "application/apply-patch+yaml"),
            "MERGE" => ("PATCH", "application/merge-patch+json"),
            other => (other, "application/json"),
        };
        let request = Request::builder().method(method).uri(format!("{}{path}", self.server));
        let request =
            request.header(header::AUTHORIZATION, &self.authorization).header(header::CONTENT_TYPE, content_type);
        let answer = self.sender().await.send_request(request.body(body.into()).unwrap()).await.unwrap();
        (answer.status().as_u16(), answer.into_body())
    }

    /// The status and the body of the answer. `verb` is a method, `APPLY` or `MERGE`.
    pub async fn try_call(&self, verb: &str, path: &str, body: impl ToString) -> (u16, Bytes) {
        let (code, body) = self.send(verb, path, body.to_string()).await;
        (code, body.collect().await.unwrap().to_bytes())
    }

    /// The body of an answer that must be a success.
    pub async fn call(&self, verb: &str, path: &str, body: impl ToString) -> Bytes {
        let (code, body) = self.try_call(verb, path, body).await;
        assert!(code < 300, "{verb} {path}: {code} {}", String::from_utf8_lossy(&body));
        body
    }

    /// The object or the list at this path.
    pub async fn get(&self, path: &str) -> Value {
        serde_json::from_slice(&self.call("GET", path, "").await).unwrap()
    }

    /// The lines of a watch on a list, from now on. `list` has a query.
    pub async fn watch(&self, list: &str) -> impl Stream<Item = Vec<u8>> + Unpin + Send + use<> {
        let now = self.get(&format!("{list}&limit=1")).await["metadata"]["resourceVersion"].take();
        let path = format!("{list}&watch=true&resourceVersion={}", now.as_str().unwrap());
        let body = loop {
            match self.send("GET", &path, String::new()).await {
                (200, body) => break body,
                // The server's cache of this kind is not filled yet.
                (429, _) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                (code, _) => panic!("{path}: {code}"),
            }
        };
        let mut rest = Vec::new();
        body.into_data_stream().flat_map(move |bytes| {
            rest.extend(bytes.unwrap_or_default());
            let whole = rest.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let lines: Vec<_> = rest[..whole].split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
            rest.drain(..whole);
            stream::iter(lines)
        })
    }
}
