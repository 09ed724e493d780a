//! `tranche ui`: its server, and its page in a real browser.

mod browser;
mod fleet_pages;
mod relay;
mod server;

use serde_json::{Value, json};
use tranche_e2e::{Scenario, eventually, manifests::*};

use self::{
    browser::{Browser, DOWN, ENTER, ESCAPE, RIGHT},
    relay::Relay,
    server::{Server, account},
};
use crate::{
    says,
    upgrades::{cluster_version, openshift::OpenShift},
};

const MARKUP: &str = "<img src=x onerror=document.title=1>";

#[test]
fn only_a_get_for_a_loopback_host_is_answered() {
    let fleet = Scenario::begin("ui-guard");
    let server = Server::start(fleet.hub.plane.kubeconfig(), &["-n", fleet.name]);
    for host in [&*server.address, "localhost:9000", "LOCALHOST"] {
        let head = server.head_of("GET /", host);
        assert!(head.starts_with("HTTP/1.1 200") && head.contains("policy: default-src 'none';"), "{head}");
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "localhost:80@example.com", ""] {
        for request in ["GET /", "GET /live", "GET /main.js"] {
            assert!(server.head_of(request, host).starts_with("HTTP/1.1 403"), "{request} as {host}");
        }
    }
    for request in ["POST /", "PUT /live", "PATCH /live/a/b", "DELETE /live/a/b/c", "HEAD /", "OPTIONS /"] {
        assert!(server.head_of(request, "localhost").starts_with("HTTP/1.1 405"), "{request}");
    }
    assert!(server.head_of("GET /../mod.rs", "localhost").starts_with("HTTP/1.1 404"));
    let (_, port) = server.address.split_once(':').unwrap();
    fleet.tranche(&format!("ui --port {port}")).fails(1, "--port 0 takes any free one");
}

#[test]
fn a_viewer_sees_every_cluster_and_no_value_and_writes_nothing() {
    let fleet = Scenario::begin("ui-viewer");
    fleet.hub.patch("fcl/spoke1", json!({"spec": {"variables": {"site": "a-variable's-value"}}}));
    let objects = [namespace(fleet.name), config_map("settings", "a-manifest's-value $(cluster.variables.site)")];
    // More than a status has room for.
    let far = |n| cluster(&format!("far-{n}"), json!({"far": "true"}), json!({"name": "none"}));
    fleet.hub.create_all((1..=110).map(|n| with_spec(far(n), json!({"suspend": true}))));
    let selection = json!({"clusterSelector": {"matchLabels": {"far": "true"}}});
    fleet.hub.apply(&[fleet.policy("web", &objects), with_spec(rollout_to("web", &["spoke1"]), selection)]);
    fleet.wait_for_status("web", |status| status["phase"] == "Succeeded" && status["summary"]["total"] == 111);

    let kubeconfig = account(&fleet, fleet.hub.plane.url());
    let server = Server::start(kubeconfig.path(), &["-n", fleet.name]);
    let refused = server.view("/live", |view| view["hub"]["fault"].is_object());
    assert_eq!((&refused["hub"]["fault"]["kind"], &refused["rollouts"]), (&json!("forbidden"), &Value::Null));

    server::let_view(&fleet);
    let all = server.view("/live", |view| view["rollouts"].is_array());
    assert_eq!([&all["rollouts"][0]["name"], &all["rollouts"][0]["phase"]], ["web", "Succeeded"]);
    let web = server.view("/live/ui-viewer/web", |view| view["events"][0].is_object());
    assert_eq!(web["order"].as_array().unwrap().len(), 111);
    assert_eq!([&web["row/spoke1"]["state"], &web["row/far-110"]["state"]], ["compliant", "skipped"]);
    let spoke = server.view("/live/ui-viewer/web/spoke1", |view| view["cluster"].is_object());
    says(&spoke["cluster"]["objects"][1]["name"], "settings");
    assert!(!json!([all, web, spoke]).to_string().contains("'s-value"));

    let everywhere = Server::start(kubeconfig.path(), &["-A"]);
    says(
        &everywhere.view("/live", |view| view["hub"]["fault"].is_object())["hub"]["fault"]["message"],
        "cluster scope",
    );
    let writes = fleet.hub.plane.writes().unwrap();
    assert_eq!(writes.iter().find(|write| write.user.contains("ui-viewer:viewer")), None);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_follows_a_rollout_through_a_failure_and_drift() {
    let fleet = Scenario::begin("ui-live");
    let strategy = json!({"canaries": ["spoke1"], "maxConcurrency": 5});
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"suspend": true, "strategy": strategy}))]);
    let (server, browser) = (Server::start(fleet.hub.plane.kubeconfig(), &["-A"]), Browser::start());
    browser.open(&server.url("#/?q=ui-live"));
    browser.click("a.rollout");
    browser.sees(".tile.notApplied strong", &["spoke1", "spoke2", "spoke3", "spoke4", "spoke5", "spoke6"]);
    browser.run("window.isFirstLoad = true");

    fleet.cordon(3);
    fleet.tranche("resume web").ok();
    browser.sees(".tile.inProgress strong", &["spoke3"]);
    browser.sees("h1", &["Revision 1 is out on 5 of 6 clusters"]);
    fleet.heal_members();
    browser.sees("h1", &["Revision 1 is out on all 6 clusters"]);
    browser.reads("#timeline", "batch 1 of 2: canary spoke1");

    let scale = ["patch", "deployment/web", "-p", r#"{"spec":{"replicas":3}}"#, "--field-manager", MARKUP];
    fleet.spoke(2).kubectl_with(&scale, "").ok();
    browser.sees("#drift .manager", &[MARKUP]);
    for words in ["Deployment ui-live/web on spoke2", "/spec/replicas", "Repaired"] {
        browser.reads("#drift", words);
    }

    let overriders = json!({"plaintext": [{"path": format!("/spec/{MARKUP}"), "operator": "replace", "value": 1}]});
    fleet.hub.apply(&[override_of("typo", "Deployment", &["spoke4"], overriders)]);
    browser.sees("#failures .name", &["spoke4"]);
    for words in ["Override failed", "override typo", MARKUP] {
        browser.reads("#failures", words);
    }
    browser.click("#timeline summary");
    browser.reads("#timeline details", "Revision 1");
    browser.click("#failures .end");
    browser.sees(".tile strong", &["spoke4"]);
    browser.click(".tile.failed");
    browser.reads("#cluster .why", MARKUP);
    browser.reads("#cluster .policy", "Deployment ui-live/web");
    let page = browser.run("return [document.images.length, document.title, window.isFirstLoad]");
    assert_eq!(page, json!([1, "web · Halted · tranche", true]), "the only image is the logo");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_a_clusters_images_backup_and_upgrade() {
    let fleet = Scenario::begin("ui-upgrade");
    let cluster_values = OpenShift::install(fleet.spoke(1), "4.18.3");
    cluster_values.hold_at(64);
    let steps = json!({"backup": {}, "preCache": {"images": ["registry.example.com/release:4.19.1"]}});
    fleet
        .hub
        .apply(&[fleet.policy("web", &[cluster_version("4.19.1")]), with_spec(rollout_to("web", &["spoke1"]), steps)]);
    let (server, browser) = (Server::start(fleet.hub.plane.kubeconfig(), &["-n", fleet.name]), Browser::start());
    browser.open(&server.url("#/"));
    browser.click("a.rollout");
    browser.sees(".tile small", &["Upgrading · 64%"]);
    browser.click(".tile");
    for words in ["1 of 1 image", "1 object saved", "4.18.3 → 4.19.1: 64%", "512 of 800 done"] {
        browser.reads("#cluster dl", words);
    }
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_searches_shares_and_is_driven_by_keyboard_in_a_large_fleet() {
    let fleet = Scenario::begin("ui-keys");
    let far = |n| {
        cluster(&format!("far-{n}"), json!({"du": "true", "rack": format!("r{}", n % 50)}), json!({"name": "none"}))
    };
    fleet.hub.create_all((1..=130).map(far));
    let spec = json!({"suspend": true, "strategy": {"maxConcurrency": "100%"}});
    fleet.hub.apply(&[fleet.web("1"), rollout("web", spec)]);
    let (server, browser) = (Server::start(fleet.hub.plane.kubeconfig(), &["-n", fleet.name]), Browser::start());
    browser.open(&server.url("#/ui-keys/web"));
    browser.sees("h1", &["Revision 1 is out on 0 of 136 clusters"]);
    browser.reads("#batches", "136 clusters");

    browser.press(&format!("/{DOWN}{RIGHT}{RIGHT}"));
    browser.sees("#tip strong", &["far-3"]);
    browser.press(&format!("{ENTER}"));
    browser.reads("#cluster", "rack=r3");
    browser.press(&format!("{ESCAPE}"));
    browser.sees("#cluster h2", &[]);

    browser.press("/rack=r17");
    browser.sees(".tile strong", &["far-17", "far-67", "far-117"]);
    browser.press(&format!("{ENTER}{RIGHT}{ENTER}"));
    browser.sees("#cluster h2", &["far-67"]);
    let shared = browser.run("return location.href");
    browser.press(&format!("{ESCAPE}"));
    browser.sees(".tile:focus strong", &["far-67"]);

    browser.open("about:blank");
    browser.open(shared.as_str().unwrap());
    browser.sees(".tile strong", &["far-17", "far-67", "far-117"]);
    browser.reads("#cluster", "rack=r17");

    let background = || browser.run("return getComputedStyle(document.body).backgroundColor");
    let (light, dark) = (json!("rgb(244, 245, 248)"), json!("rgb(14, 17, 23)"));
    assert_eq!(background(), light);
    browser.prefer_dark();
    eventually(|| if background() == dark { Ok(()) } else { Err(format!("the page is {}", background())) });
    browser.click("#theme");
    browser.open(&server.url(""));
    browser.sees("h1", &["1 rollout"]);
    assert_eq!(background(), light, "the reader's choice outlasts the page, and wins over the system's");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_says_when_it_is_forbidden_or_has_lost_the_hub_or_the_server() {
    let fleet = Scenario::begin("ui-lost");
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    let relay = Relay::to(fleet.hub.plane.url());
    let kubeconfig = account(&fleet, &relay.url);
    let (server, browser) = (Server::start(kubeconfig.path(), &["-n", fleet.name]), Browser::start());
    browser.open(&server.url("#/ui-lost/web"));
    browser.sees("#banner strong", &["Access is forbidden."]);
    server::let_view(&fleet);
    browser.sees("#link", &["Live"]);

    browser.sees(".tile.compliant strong", &["spoke1"]);
    relay.cut();
    browser.sees("#banner strong", &["tranche ui has lost the hub."]);
    browser.sees(".tile.compliant strong", &["spoke1"]);
    fleet.hub.apply(&[fleet.web("2")]);
    relay.mend();
    browser.sees("h1", &["Revision 2 is out on 1 of 1 cluster"]);
    browser.sees("#link", &["Live"]);

    drop(server);
    browser.sees("#banner strong", &["This page has lost tranche ui."]);
}
