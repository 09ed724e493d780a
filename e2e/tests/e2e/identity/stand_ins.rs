//! Stand-ins for Google's and Microsoft's token services, written from their protocols' documents; and the webhook by which a real
//! API server asks whether a token is good, as a cloud's does.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Inbox, Posted, Reaction, Scenario};

use super::{kubeconfig, write};

/// How long the stand-ins' tokens last.
pub const LIFETIME: Duration = Duration::from_secs(6);
pub const PROVIDER: &str = "projects/42/locations/global/workloadIdentityPools/hub/providers/hub";
pub const GOOGLE_ACCOUNT: &str = "deployer@shop.iam.gserviceaccount.com";

/// Each token's user, and when it expires.
static TOKENS: LazyLock<Mutex<HashMap<String, (&str, Timestamp)>>> = LazyLock::new(Mutex::default);

fn issue(user: &'static str) -> String {
    let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(40).collect();
    TOKENS.lock().insert(token.clone(), (user, Timestamp::now() + LIFETIME));
    token
}

/// The user of a token that one of the stand-ins has given, and that has not expired.
pub fn user_of(token: &str) -> Option<String> {
    TOKENS.lock().get(token).filter(|(_, expires)| Timestamp::now() < *expires).map(|(user, _)| (*user).to_owned())
}

pub fn form(text: &str) -> HashMap<String, String> {
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    text.split('&').filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key.into(), decoded(value))).collect()
}

/// Whether the hub itself vouches that this is a token of the fleet's `deployer`, for this audience.
pub fn is_deployer(hub: &Cluster, token: &str, audience: &str) -> bool {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token, "audiences": [audience]}});
    let request =
        http::Request::post("/apis/authentication.k8s.io/v1/tokenreviews").header("Content-Type", "application/json");
    let review: Value =
        Cluster::runtime().block_on(hub.client().request(request.body(review.to_string().into()).unwrap())).unwrap();
    review["status"]["user"]["username"].as_str().is_some_and(|user| user.ends_with(":deployer"))
}

fn has(form: &HashMap<String, String>, wanted: &[(&str, &str)]) -> bool {
    wanted.iter().all(|(key, value)| form.get(*key).is_some_and(|given| given == value))
}

fn oauth(user: &'static str) -> Reaction {
    Reaction::Answer(
        200,
        json!({"access_token": issue(user), "token_type": "Bearer", "expires_in": LIFETIME.as_secs()}).to_string(),
    )
}

pub fn token_services(hub: Cluster) -> Inbox {
    Inbox::start(move |posted: &Posted| {
        let (form, provider) =
            (form(&String::from_utf8_lossy(&posted.bytes)), format!("//iam.googleapis.com/{PROVIDER}"));
        let google = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("audience", &provider),
            ("scope", "https://www.googleapis.com/auth/cloud-platform"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ];
        let microsoft = [
            ("grant_type", "client_credentials"),
            ("client_id", "client"),
            ("scope", "6dae42f8-4368-4678-94ff-3960e28e3630/.default"),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
        ];
        let caller = user_of(posted.header("authorization").trim_start_matches("Bearer "));
        match &*posted.line {
            "POST /v1/token" if has(&form, &google) && is_deployer(&hub, &form["subject_token"], &provider) => {
                oauth("federated")
            }
            line if line == format!("POST /v1/projects/-/serviceAccounts/{GOOGLE_ACCOUNT}:generateAccessToken")
                && caller.as_deref() == Some("federated")
                && posted.body["scope"].is_array() =>
            {
                let answer = json!({"accessToken": issue(GOOGLE_ACCOUNT), "expireTime": Timestamp::now() + LIFETIME});
                Reaction::Answer(200, answer.to_string())
            }
            "POST /tenant/oauth2/v2.0/token"
                if has(&form, &microsoft)
                    && is_deployer(&hub, &form["client_assertion"], "api://AzureADTokenExchange") =>
            {
                oauth("entra")
            }
            _ => {
                let words = format!("AADSTS700016: Application not found.\r\nTrace ID: {}", fastrand::u64(..));
                Reaction::Answer(400, json!({"error": "unauthorized_client", "error_description": words}).to_string())
            }
        }
    })
}

/// Restarts a member's API server so that it asks `user_of` about each token, and makes this user its administrator.
pub fn authenticate_with(
    fleet: &Scenario,
    member: &Cluster,
    admin: &str,
    user_of: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(Arc::clone(CryptoProvider::get_default().unwrap()));
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let webhook =
        Inbox::start_with(Some(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap()), move |posted| {
            let user = user_of(posted.body["spec"]["token"].as_str().unwrap());
            let status = json!({"authenticated": user.is_some(), "user": {"username": user}});
            Reaction::Answer(
                200,
                json!({"apiVersion": posted.body["apiVersion"], "kind": "TokenReview", "status": status}).to_string(),
            )
        });
    let address =
        json!({"server": webhook.url, "certificate-authority-data": BASE64_STANDARD.encode(identity.cert.pem())});
    let file = write(fleet, &format!("{}.webhook", member.plane.name()), &kubeconfig(address, json!({})));
    let flag = format!("--authentication-token-webhook-config-file={}", file.display());
    member.plane.restart_with(&[&flag, "--authentication-token-webhook-cache-ttl=0s"]).unwrap();
    member.kubectl(&format!("create clusterrolebinding {} --clusterrole=cluster-admin --user={admin}", fleet.name));
}
