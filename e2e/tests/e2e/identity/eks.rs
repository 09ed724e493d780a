//! EKS: `moto` is STS, and a real API server asks a stand-in for EKS's authenticator.
//!
//! `moto` checks no signature, so the stand-in checks each token as the authenticator and STS do, with code of its own.

use std::{collections::HashMap, net::TcpListener, process::Command, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use parking_lot::Mutex;
use ring::{digest, hmac};
use serde_json::json;
use tranche_e2e::{Inbox, Reaction, Release, Scenario, eventually, manifests::*};

use super::{
    Reconfigured, address, identities, kubeconfig,
    stand_ins::{authenticate_with, form, is_deployer},
    wait_for_reason, write,
};

const ROLE: &str = "arn:aws:iam::123456789012:role/tranche";
const USER: &str = "arn:aws:sts::123456789012:assumed-role/tranche/tranche-eks";

/// Each session's secret and token, by its access key.
type Sessions = Arc<Mutex<HashMap<String, (String, String)>>>;

fn between<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

/// The ARN that `moto` gives for a token of this cluster, if the token is in order.
fn verify(token: &str, cluster: &str, moto: &str, sessions: &Sessions) -> Option<String> {
    let url: http::Uri = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.")?).ok()?)
        .ok()?
        .parse()
        .ok()?;
    let query = form(url.query()?);
    let allowed = "Action Version X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-Security-Token X-Amz-Signature X-Amz-SignedHeaders";
    let ((key, scope), date) = (query["X-Amz-Credential"].split_once('/')?, &query["X-Amz-Date"]);
    let (secret, session_token) = sessions.lock().get(key)?.clone();
    let signed_at = TimeZone::UTC.to_timestamp(DateTime::strptime("%Y%m%dT%H%M%SZ", date).ok()?).ok()?;
    let is_in_order = url.path() == "/"
        && query.keys().all(|name| allowed.split(' ').any(|allowed| allowed == name))
        && (&*query["Action"], &*query["X-Amz-SignedHeaders"]) == ("GetCallerIdentity", "host;x-k8s-aws-id")
        && query["X-Amz-Expires"].parse::<u32>().ok()? <= 900
        && query["X-Amz-Security-Token"] == session_token
        && scope.ends_with("/eu-west-1/sts/aws4_request")
        && Timestamp::now() < signed_at + SignedDuration::from_mins(15);

    let mut pairs: Vec<_> = url.query()?.split('&').filter(|pair| !pair.starts_with("X-Amz-Signature=")).collect();
    pairs.sort();
    let sha256 = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
    let headers = format!("host:{}\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id", url.authority()?);
    let request = format!("GET\n/\n{}\n{headers}\n{}", pairs.join("&"), sha256(""));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signing_key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), sign);
    let signature = sign(signing_key, &format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n{}", sha256(&request)));
    (is_in_order && hex::encode(signature) == query["X-Amz-Signature"]).then_some(())?;

    // `moto` finds the caller only in a header.
    let header = format!("AWS4-HMAC-SHA256 Credential={key}/{scope}, SignedHeaders=host, Signature=0");
    let answer = http()
        .get(format!("{moto}/?Action=GetCallerIdentity&Version=2011-06-15"))
        .header("Authorization", header)
        .call();
    between(&answer.ok()?.body_mut().read_to_string().ok()?, "Arn").map(str::to_owned)
}

#[test]
#[ignore = "needs moto_server on the PATH"]
fn moto_gives_one_session_for_all_clusters_and_a_token_is_good_for_one_cluster() {
    let fleet = Scenario::for_agents("eks", 1, &[]);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (moto, mut command) = (format!("http://127.0.0.1:{port}"), Command::new("moto_server"));
    command.args(["--host", "127.0.0.1", "--port", &port.to_string()]).stderr(std::process::Stdio::null());
    let server = fleet.hub.sandbox.spawn(command).unwrap();
    eventually(|| http().get(format!("{moto}/moto-api/")).call().map_err(|error| error.to_string()));

    // It keeps what `moto` gives, and checks the hub's token, which `moto` does not.
    let (sessions, hub) = (Sessions::default(), fleet.hub.clone());
    let (kept, behind) = (sessions.clone(), moto.clone());
    let sts = Inbox::start(move |posted| {
        assert!(is_deployer(
            &hub,
            &form(&String::from_utf8_lossy(&posted.bytes))["WebIdentityToken"],
            "sts.amazonaws.com"
        ));
        let request = http().post(&behind).header("Content-Type", posted.header("content-type"));
        let answer = request.send(&posted.bytes[..]).unwrap().body_mut().read_to_string().unwrap();
        let [key, secret, token] =
            ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|it| between(&answer, it).unwrap().to_owned());
        kept.lock().insert(key, (secret, token));
        Reaction::Answer(200, answer)
    });
    let _reconfigured = Reconfigured(&fleet.members);
    authenticate_with(&fleet, fleet.spoke(1), USER, move |token| verify(token, "shop", &moto, &sessions));
    let release = Release::install(&fleet.hub, with(identities(&fleet), json!({"tokenEndpoints": {"aws": sts.url}})));
    let _operator = release.start_operator();

    for (name, cluster) in [("spoke1", "shop"), ("other", "other")] {
        let arguments = ["--region", "eu-west-1", "eks", "get-token", "--cluster-name", cluster, "--output", "json"];
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": arguments});
        let file = write(&fleet, name, &kubeconfig(address(fleet.spoke(1)), json!({"exec": exec})));
        let told = fleet
            .tranche(&format!("join {name} --member-kubeconfig {} --identity deployer,roleARN={ROLE}", file.display()));
        assert!(told.ok().contains(&format!("let {ROLE} allow sts:AssumeRoleWithWebIdentity")));
    }
    wait_for_reason(&fleet, "spoke1", "Connected");
    wait_for_reason(&fleet, "other", "Unauthorized");
    assert_eq!(sts.accepted().len(), 1);
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.tags(), ["1"]);
    server.kill().unwrap();
}
