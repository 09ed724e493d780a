//! Where the operator fetches from, whom it gives credentials to, and servers that misbehave. The servers are stand-ins.

use serde_json::{Value, json};
use tranche_e2e::{FileServer, Scenario, Served, charts, eventually, manifests::*};

use super::{BASIC, all_at_once, login, policy_says, with_server};

fn policy(fleet: &Scenario, name: &str, repository: &str, version: &str) -> Value {
    let chart = json!({"repository": repository, "name": "web", "version": version, "secretRef": {"name": "login"}});
    charts::policy(name, fleet.name, json!({"chart": chart}))
}

fn guarded(authorization: &str, served: Served, challenge: &str) -> Served {
    Served::Guarded(
        authorization.into(),
        [served, Served::Status(401, format!("WWW-Authenticate: {challenge}"))].into(),
    )
}

#[test]
fn plain_http_needs_leave_and_a_password_never_follows_a_redirect() {
    let (mut fleet, [server, storage]) =
        (Scenario::with_members("chart-redirect", 1), [(); 2].map(|()| FileServer::start()));
    server.publish(&[("1.0.0", charts::web("1.0.0"))]);
    storage.put("/blob", Served::File(charts::web("1.0.0")));
    server
        .put("/web-1.0.0.tgz", guarded(BASIC, Served::Status(302, format!("Location: {}/blob", storage.url)), "Basic"));
    let wrong = secret("login", json!({"username": "ci", "password": "wrong"}));
    fleet.hub.apply(&[wrong, policy(&fleet, "web", &server.url, "1.0.0"), all_at_once("web")]);
    policy_says(
        &fleet,
        "Ready",
        "SourceUnavailable",
        "plain HTTP is used only where the operator's --allow-source names",
    );
    assert_eq!(server.requests(), []);

    fleet.restart_operator(&["--allow-source", &server.url]);
    policy_says(&fleet, "Ready", "SourceUnavailable", "refuses the credentials");
    fleet.hub.apply(&[login()]);
    policy_says(&fleet, "Ready", "SourceUnavailable", "which is not HTTPS, and which no --allow-source names");

    fleet.restart_operator(&["--allow-source", &server.url, "--allow-source", &storage.url]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(storage.requests(), [("/blob".to_owned(), None)]);
}

#[test]
fn a_registry_that_hangs_floods_or_limits_its_rate_holds_up_no_other() {
    let (fleet, server) = with_server("bad-registries", 1);
    let (chart, registry) = (charts::web("1.0.0"), server.url.replace("http", "oci"));
    let layer =
        json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": charts::sha256(&chart)});
    // As public registries do: a token for the password.
    let challenge = format!(r#"Bearer realm="{}/token",service="registry""#, server.url);
    let with_token =
        |path: &str, served| server.put(&format!("/v2/good/web/{path}"), guarded("Bearer abc", served, &challenge));
    server.put("/token", guarded(BASIC, Served::File(br#"{"access_token": "abc"}"#.into()), "Basic"));
    with_token("tags/list", Served::File(br#"{"tags": ["1.0.0", "2.0.0"]}"#.into()));
    with_token("manifests/1.0.0", Served::File(json!({"layers": [layer]}).to_string().into()));
    with_token(&format!("blobs/{}", charts::sha256(&chart)), Served::File(chart));
    let bad = [
        ("hangs", Served::Silence, "has been silent for 15 s"),
        ("floods", Served::Flood, "it is larger than 4 MiB"),
        ("limits", Served::Status(429, "Retry-After: 3000".into()), "limits the rate of requests"),
    ];
    fleet.hub.apply(&[login()]);
    for (name, served, _) in &bad {
        server.put(&format!("/v2/{name}/web/manifests/1.0.0"), served.clone());
        fleet.hub.apply(&[policy(&fleet, name, &format!("{registry}/{name}"), "1.0.0"), all_at_once(name)]);
    }
    fleet.hub.apply(&[policy(&fleet, "web", &format!("{registry}/good"), "^1"), all_at_once("web")]);
    fleet.wait_for("web", 1, "Succeeded");
    for (name, _, words) in bad {
        fleet.hub.wait_for(&format!("fleetpolicies/{name}"), |it| {
            let ready = &it["status"]["conditions"][0];
            ready["reason"] == "SourceUnavailable" && ready["message"].to_string().contains(words)
        });
    }
    let asked = |name: &str| server.requests().iter().filter(|(path, _)| path.contains(name)).count();
    eventually(|| if asked("floods") > 1 { Ok(()) } else { Err("it has not been tried again".into()) });
    assert_eq!(asked("limits"), 1);
}
