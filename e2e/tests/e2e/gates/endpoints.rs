//! Endpoints that are more than a URL. The server is a stand-in for OpenShift's Thanos, with its own authority, a bearer token
//! and a tenant in the query.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
};

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::message;

/// The token that it takes, and the warnings that it gives.
type Settings = Arc<Mutex<(&'static str, Value)>>;

/// Returns its address and its certificate.
fn thanos(settings: Settings) -> (String, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream));
            let head: Vec<_> =
                stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let _ = stream.read_exact(&mut vec![0; length.unwrap_or(0)]);
            let (token, warnings) = settings.lock().clone();
            let data = json!({"resultType": "vector", "result": [{"metric": {}, "value": [0, "1"]}]});
            let (code, body) = match head.first().map(String::as_str) {
                _ if !head.contains(&format!("authorization: Bearer {token}")) => (401, "Unauthorized".to_owned()),
                Some("POST /thanos/api/v1/query?namespace=shop HTTP/1.1") => {
                    (200, json!({"status": "success", "data": data, "warnings": warnings}).to_string())
                }
                _ => (400, "The request is malformed.".to_owned()),
            };
            let _ = write!(
                stream.get_mut(),
                "HTTP/1.1 {code} \r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (address, identity.cert.pem())
}

#[test]
fn a_gate_asks_with_its_endpoints_query_and_present_token_and_does_not_pass_on_a_partial_answer() {
    let mut fleet = Scenario::with_members("thanos", 1);
    let settings = Settings::new(Mutex::new(("first", json!(["receive series from store-0: connection refused"]))));
    let ((address, certificate), folder) = (thanos(settings.clone()), tempfile::tempdir().unwrap());
    let [token, authority] = ["token", "ca.crt"].map(|name| folder.path().join(name));
    let flags = [
        format!("--prometheus=default=https://{address}/thanos/?namespace=shop"),
        format!("--prometheus-token-file=default={}", token.display()),
        format!("--prometheus-ca-file=default={}", authority.display()),
    ];
    fleet.tranche(&format!("operator {} {}", flags[0], flags[1])).fails(1, "--prometheus default: its token file");
    fleet.tranche(&format!("operator {}", flags[1])).fails(1, "is given for it, but no URL");
    fs::write(&token, "first\n").unwrap();
    fs::write(&authority, certificate).unwrap();
    fleet.restart_operator(&flags.each_ref().map(String::as_str));

    let gates = json!({"gates": [{"name": "up", "query": "up", "interval": "100ms"}]});
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), with_spec(rollout_to("web", &["spoke1"]), gates)]);
    let halts_with = |words: &str| {
        fleet.wait_for_status("web", |status| {
            status["phase"] == "Halted" && message(status).as_str().unwrap().contains(words)
        });
    };
    halts_with("the answer may be partial: receive series from store-0");
    *settings.lock() = ("second", json!(["PromQL info: metric might not be a counter"]));
    halts_with("Prometheus does not accept the credentials (status 401)");
    fs::write(&token, "second").unwrap();
    fleet.wait_for("web", 1, "Succeeded");
}
