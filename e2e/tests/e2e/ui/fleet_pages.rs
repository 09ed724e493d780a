//! The pages across rollouts, and the page on a phone, in several windows and without its server.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::{Ran, Scenario, manifests::*};

use super::{
    browser::{Browser, TAB},
    relay::Relay,
    server::{self, Server, account},
};

fn start(fleet: &Scenario) -> (Server, Browser) {
    (Server::start(fleet.hub.plane.kubeconfig(), &["-n", fleet.name]), Browser::start())
}

fn guarded() -> Value {
    json!({"strategy": {"canaries": ["spoke1"], "stages": [{"name": "live", "clusterSelector": {}, "approval": "Required"}]}})
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_versions_history_and_what_each_rollout_needs() {
    let fleet = Scenario::with_members("ui-versions", 3);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[rollout("web", guarded()), fleet.web("2")]);
    let (server, browser) = start(&fleet);
    browser.open(&server.url("#/"));
    browser.sees("h1", &["1 of 1 rollout needs someone"]);
    browser.sees(".rollout .badge", &["Needs approval"]);
    browser.click("a[href='#/_versions']");
    browser.sees("h1", &["2 clusters are behind"]);
    browser.sees("tbody .name", &["spoke2", "spoke3", "spoke1"]);
    browser.reads("tbody tr:first-child td", "the rollout waits for an approval of live");

    fleet.tranche("approve web --reason <b>seen</b>").ok();
    browser.sees("h1", &["Every cluster is up to date"]);
    browser.click("a[href='#/_history']");
    for words in ["web 1 to 2", "live approved by", "(<b>seen</b>)", "worked"] {
        browser.reads("#history li:first-child", words);
    }

    fleet.tranche("rollback web --wait").ok();
    browser.click(".brand");
    browser.reads(".rollout", "Revision 2 was rolled back: 3 clusters on revision 1");
    browser.holds("document.querySelector('.rollout .bar').title === 'On stable: 3'");
    browser.click("a.rollout");
    browser.sees(".tile.stable strong", &["spoke1", "spoke2", "spoke3"]);
    browser.holds("[...document.querySelectorAll('#timeline p')].every((it) => it.scrollHeight <= it.clientHeight)");

    fleet.hub.apply(&[rollout("web", json!({"strategy": {"soak": "90s", "stages": null}})), fleet.web("3")]);
    browser.reads(".advice time.due", "(in ");
    browser.reads(".advice", "--emergency");
    browser.holds("!document.querySelector('[data-copy*=emergency]') && !/\\dT\\d/.test(document.querySelector('main').innerText)");

    fleet.tranche("approve web --emergency --reason done").ok();
    fleet.wait_for("web", 3, "Succeeded");
    fleet.operator.process.kill().unwrap();
    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    browser.click(".brand");
    browser.reads(".rollout.unwell", "The operator has not seen the last edit");
    fleet.hub.kubectl("delete cgr web --wait=false");
    browser.reads(".rollout .badges", "Being deleted");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and jq"]
fn browser_finds_any_cluster_and_shows_all_that_is_on_it() {
    let fleet = Scenario::with_members("ui-clusters", 2);
    let far = |(name, store, region)| cluster(name, json!({"store": store, "region": region}), json!({"name": "none"}));
    fleet.hub.apply(&[("far-a", "1", "eu"), ("far-b", "12", "eu-west"), ("far-c", "1", "us")].map(far));
    let settings =
        with_spec(fleet.policy("base", &[config_map("settings", "a")]), json!({"drift": {"mode": "Report"}}));
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[settings, rollout_to("base", &["spoke1", "spoke2"])]);
    fleet.wait_for("base", 1, "Succeeded");
    let (server, browser) = start(&fleet);
    for selector in ["store=1", "region=eu", "store=1,region!=eu", "region in (eu, us)", "!store", "region=EU"] {
        let listed =
            fleet.hub.kubectl_with(&["get", "fcl", "-l", selector, "-o", "jsonpath={..metadata.name}"], "").ok();
        browser.open(&server.url(&format!("#/?q={}", selector.replace(' ', "+").replace('=', "%3D"))));
        browser.sees("#members .name", &Vec::from_iter(listed.split_whitespace()));
    }
    browser.open(&server.url("#/?q=far-b"));
    browser.click("#members .name");
    browser.reads("#rollouts", "No rollout selects this cluster");

    fleet.spoke(2).kubectl("patch configmap/settings --field-manager=editor -p {\"data\":{\"value\":\"b\"}}");
    fleet.wait_for_status("base", |status| status["summary"]["drifted"] == 1);
    fleet.hub.patch("cgr/base", json!({"spec": {"policies": ["missing"], "clusters": ["spoke1"]}}));
    fleet.wait_for("base", 1, "PolicyNotFound");
    browser.open(&server.url("#/ui-clusters/web?cluster=spoke2"));
    browser.reads("#cluster dl", "base");
    browser.reads("#cluster .case", "of the rollout base");
    browser.click("#cluster .own a");
    browser.sees("h1", &["spoke2"]);
    browser.reads("#rollouts [data-key=base]", "no longer selected, but its objects are still here");
    browser.reads("#rollouts [data-key=web]", "web 1");
    browser.reads("#drift", "/data/value");

    let command = browser.run("return document.querySelector('#drift [data-copy]').dataset.copy");
    let mut shell = Command::new("sh");
    shell.args(["-c", command.as_str().unwrap()]).current_dir(fleet.spoke(2).plane.kubeconfig().parent().unwrap());
    let found: Value = serde_json::from_str(&Ran::from(&mut shell, b"").ok()).unwrap();
    let user = fleet.spoke(2).kubectl("auth whoami -o jsonpath={.status.userInfo.username}");
    assert_eq!([&found["user"], &found["verb"]], [&user, "patch"]);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_works_on_a_phone_in_four_windows_and_without_its_server() {
    let fleet = Scenario::with_members("ui-phone", 2);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", guarded())]);
    fleet.wait_for("web", 1, "WaitingForApproval");
    let (server, browser) = start(&fleet);
    for _ in 0..4 {
        browser.another("window");
        browser.open(&server.url("#/ui-phone/web?cluster=spoke1"));
        browser.reads("#cluster .policy", "Deployment ui-phone/web");
    }

    browser.narrow(320);
    browser.open(&server.url("#/"));
    browser.click("a.rollout");
    browser.sees("#crumbs > *", &["ui-phone", "web"]);
    browser.sees(".tile strong", &["spoke1", "spoke2"]);
    browser.holds("[document.documentElement, ...document.querySelectorAll('.tile, .tile *')].every((it) => it.scrollWidth <= it.clientWidth + 1 || !it.clientWidth)");
    browser.narrow(390);
    browser.click(".tile");
    browser.reads("#cluster .policy", "Deployment");
    for _ in 0..8 {
        browser.press(&TAB.to_string());
        assert_eq!(browser.run("return Boolean(document.activeElement.closest('#cluster'))"), true);
    }
    drop(server);
    browser.sees("#cluster .lost", &["Not live"]);
    browser.click("#cluster .close");
    browser.sees("#banner strong", &["This page has lost tranche ui."]);
    browser.click(".tile.notApplied");
    browser.reads("#cluster", "The rest cannot be loaded");
    browser.click("#cluster .close");
    browser.click(".brand");
    browser.sees(".rollout .badge", &["Needs approval"]);
    browser.click("a[href='#/_history']");
    browser.reads("#banner", "That page cannot be loaded");
    browser.sees(".rollout .badge", &["Needs approval"]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_catches_up_after_being_hidden_and_says_when_its_credentials_expire() {
    let fleet = Scenario::with_members("ui-hidden", 1);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    let relay = Relay::to(fleet.hub.plane.url());
    let kubeconfig = account(&fleet, &relay.url);
    server::let_view(&fleet);
    let (server, browser) = (Server::start(kubeconfig.path(), &["-n", fleet.name]), Browser::start());
    // More than a browser has connections for. Only the tab in front keeps its own.
    let mut tabs = Vec::new();
    for _ in 0..8 {
        tabs.push(browser.another("tab"));
        browser.open(&server.url("#/ui-hidden/web"));
        browser.sees("h1", &["Revision 1 is out on 1 of 1 cluster"]);
    }
    fleet.hub.apply(&[fleet.web("2")]);
    browser.sees("h1", &["Revision 2 is out on 1 of 1 cluster"]);
    browser.switch_to(&tabs[1]);
    browser.sees("h1", &["Revision 2 is out on 1 of 1 cluster"]);

    // A token ends with its account, and the hub checks it only when a watch begins.
    fleet.hub.kubectl("delete serviceaccount viewer");
    tranche_e2e::eventually(|| {
        let asked =
            fleet.hub.kubectl_with(&["--kubeconfig", kubeconfig.path().to_str().unwrap(), "auth", "whoami"], "");
        if asked.code == Some(0) { Err("the token is still taken".into()) } else { Ok(()) }
    });
    relay.cut();
    relay.mend();
    browser.sees("#banner strong", &["The hub does not accept your credentials."]);
    browser.sees("h1", &["Revision 2 is out on 1 of 1 cluster"]);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_the_freezes_and_budgets_and_whom_they_hold() {
    let fleet = Scenario::with_members("ui-holds", 2);
    fleet.tranche("freeze site --cluster spoke2 --reason <b>refit</b>").ok();
    let budget = resource("FleetBudget", "all", json!({"maxDisrupted": 1}));
    fleet.hub.apply(&[budget, fleet.web("1"), rollout("web", json!({"strategy": {"soak": "1h"}}))]);
    let (server, browser) = start(&fleet);
    browser.open(&server.url("#/"));
    browser.reads("#freezes", "It freezes 1 cluster until it is deleted: <b>refit</b>");
    browser.reads("#budgets", "web, soaking");
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"soak": "0s"}}}));
    browser.sees("#freezes a", &["web"]);
    browser.reads(".rollout", "Frozen by FleetFreeze site");
}
