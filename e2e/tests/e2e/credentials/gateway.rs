//! A TLS server on loopback before a real API server. It stands in for a server with other certificates than the
//! sandbox's, and for a proxy that authenticates or throttles.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Request, Response, Version, header, request::Parts};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::{Client, client::Body};
use rcgen::{Certificate, KeyPair, PublicKeyData};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{CryptoProvider, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tranche_e2e::Cluster;

/// May change a request, or answer it in the API server's place.
type Intercept = Arc<dyn Fn(&mut Parts) -> Option<Response<Body>> + Send + Sync>;

pub struct Gateway {
    /// A kubeconfig's `cluster` that reaches it, and trusts just its certificate.
    pub cluster: Value,
    _listener: JoinSet<()>,
}

/// Terminates TLS 1.3 with this certificate. A client may prove that it has `client_key`.
pub fn acceptor(certificate: &Certificate, key: &KeyPair, client_key: Option<&KeyPair>, protocol: &str) -> TlsAcceptor {
    let tls = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let tls = tls.with_protocol_versions(&[&rustls::version::TLS13]).unwrap();
    let tls = match client_key {
        Some(key) => tls.with_client_cert_verifier(Arc::new(KnownKey(key.subject_public_key_info()))),
        None => tls.with_no_client_auth(),
    };
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let mut tls = tls.with_single_cert(vec![certificate.der().clone()], key).unwrap();
    tls.alpn_protocols = vec![protocol.into()];
    Arc::new(tls).into()
}

pub fn refusal(code: u16) -> Response<Body> {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "refused"});
    let answer = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    answer.body(status.to_string().into_bytes().into()).unwrap()
}

impl Gateway {
    pub fn intercepting(
        upstream: &Cluster,
        intercept: impl Fn(&mut Parts) -> Option<Response<Body>> + Send + Sync + 'static,
    ) -> Self {
        let keys = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self::start(upstream, &keys.cert, acceptor(&keys.cert, &keys.signing_key, None, "h2"), Arc::new(intercept))
    }

    /// Whoever has `client_key` is an administrator.
    pub fn serving(upstream: &Cluster, certificate: &Certificate, key: &KeyPair, client_key: Option<&KeyPair>) -> Self {
        Self::start(upstream, certificate, acceptor(certificate, key, client_key, "h2"), Arc::new(|_| None))
    }

    fn start(upstream: &Cluster, certificate: &Certificate, tls: TlsAcceptor, intercept: Intercept) -> Self {
        let _runtime = Cluster::runtime().enter();
        let mut config = upstream.plane.config();
        (config.auth_info, config.default_retry) = (Default::default(), false);
        let (anonymous, administrator) = (Client::try_from(config).unwrap(), upstream.client().clone());
        let socket = Cluster::runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let cluster = json!({
            "server": format!("https://{}", socket.local_addr().unwrap()),
            "certificate-authority-data": BASE64_STANDARD.encode(certificate.pem()),
        });
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (stream, _) = socket.accept().await.unwrap();
                let (tls, intercept, clients) =
                    (tls.clone(), intercept.clone(), [&anonymous, &administrator].map(Client::clone));
                connections.spawn(async move {
                    stream.set_nodelay(true).ok()?;
                    let stream = tls.accept(stream).await.ok()?;
                    let upstream = clients[usize::from(stream.get_ref().1.peer_certificates().is_some())].clone();
                    let service = service_fn(move |request| answer(upstream.clone(), intercept.clone(), request));
                    http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await.ok()
                });
            }
        });
        Self { cluster, _listener: listener }
    }
}

async fn answer(upstream: Client, intercept: Intercept, request: Request<Incoming>) -> kube::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map_err(kube::Error::HyperError)?.to_bytes();
    (head.uri, head.version) = (head.uri.path_and_query().unwrap().clone().into(), Version::HTTP_11);
    head.headers.remove(header::ACCEPT_ENCODING);
    match intercept(&mut head) {
        Some(answer) => Ok(answer),
        None => upstream.send(Request::from_parts(head, body.into())).await,
    }
}

/// rustls cannot read an X.509 v1 certificate, so the client is known by its public key.
#[derive(Debug)]
struct KnownKey(Vec<u8>);

impl ClientCertVerifier for KnownKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("only TLS 1.3 is offered".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &CryptoProvider::get_default().unwrap().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &self.0[..].into(), signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
