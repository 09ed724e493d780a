//! Endpoints that are more than a URL. The server is a stand-in for OpenShift's Thanos, with its own authority, a bearer token
//! and a tenant in the query and in a header.

use std::{fs, sync::Arc};

use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::PrivateKeyDer,
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use serde_json::{Value, json};
use tranche_e2e::{Inbox, Reaction, Scenario, manifests::*};

use crate::message;

/// The token that it takes, and the warnings that it gives.
type Settings = Arc<Mutex<(&'static str, Value)>>;

/// The settings of a server with a certificate of its own making, and that certificate.
pub fn self_signed(clients: Arc<dyn ClientCertVerifier>) -> (ServerConfig, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_client_cert_verifier(clients);
    (tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap(), identity.cert.pem())
}

/// Returns its URL and its certificate.
fn thanos(settings: Settings) -> (String, String) {
    let (tls, certificate) = self_signed(WebPkiClientVerifier::no_client_auth());
    let server = Inbox::start_with(Some(tls), move |posted| {
        let (token, warnings) = settings.lock().clone();
        let data = json!({"resultType": "vector", "result": [{"metric": {}, "value": [0, "1"]}]});
        match (&*posted.line, posted.header("x-scope-orgid")) {
            _ if posted.header("authorization") != format!("Bearer {token}") => {
                Reaction::Answer(401, "Unauthorized".into())
            }
            ("POST /thanos/api/v1/query?namespace=shop", "shop") => {
                Reaction::Answer(200, json!({"status": "success", "data": data, "warnings": warnings}).to_string())
            }
            _ => Reaction::Answer(400, "The request is malformed.".into()),
        }
    });
    (server.url, certificate)
}

#[test]
fn a_gate_asks_with_its_endpoints_query_and_present_token_and_does_not_pass_on_a_partial_answer() {
    let mut fleet = Scenario::with_members("thanos", 1);
    let settings = Settings::new(Mutex::new(("first", json!(["receive series from store-0: connection refused"]))));
    let ((address, certificate), folder) = (thanos(settings.clone()), tempfile::tempdir().unwrap());
    let [token, authority] = ["token", "ca.crt"].map(|name| folder.path().join(name));
    let flags = [
        format!("--prometheus=default={address}/thanos/?namespace=shop"),
        format!("--prometheus-token-file=default={}", token.display()),
        format!("--prometheus-ca-file=default={}", authority.display()),
        "--prometheus-header=default=X-Scope-OrgID: shop".into(),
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
