//! Webhook gates. The change desk is a stand-in that asks for a client certificate, a token, a header and a signature.

use std::{fs, sync::Arc};

use parking_lot::Mutex;
use rustls::{RootCertStore, crypto::CryptoProvider, server::WebPkiClientVerifier};
use serde_json::{Value, json};
use tranche_e2e::{Inbox, Reaction, Scenario, manifests::*, receivers};

use super::endpoints::self_signed;
use crate::{message, says};

#[test]
fn a_webhook_is_asked_before_any_write_and_never_about_a_rollback() {
    let mut fleet = Scenario::with_members("desk", 2);
    let (client, mut roots) =
        (rcgen::generate_simple_self_signed(["tranche".to_owned()]).unwrap(), RootCertStore::empty());
    roots.add(client.cert.der().clone()).unwrap();
    let (tls, authority) = self_signed(
        WebPkiClientVerifier::builder_with_provider(roots.into(), CryptoProvider::get_default().unwrap().clone())
            .build()
            .unwrap(),
    );
    let verdict = Arc::new(Mutex::new("Wait"));
    let said = verdict.clone();
    let desk = Inbox::start_with(Some(tls), move |posted| {
        let is_known = (posted.header("authorization"), posted.header("x-team")) == ("Bearer desk", "shop");
        let result = if posted.body["cluster"]["name"] == "spoke1" { "Pass" } else { *said.lock() };
        match posted.line == "POST /check" && is_known && receivers::is_signed(posted) {
            true => Reaction::Answer(200, json!({"result": result, "message": "CHG-7"}).to_string()),
            false => Reaction::Answer(401, String::new()),
        }
    });
    let gate = json!({"name": "ticket", "webhook": {"endpoint": "desk"}, "when": "BeforeTurn", "interval": "200ms"});
    let policy = |fleet: &Scenario, value| fleet.policy("web", &[namespace(fleet.name), config_map("web", value)]);
    let strategy = json!({"maxConcurrency": 1, "onFailure": "Rollback"});
    fleet.hub.apply(&[policy(&fleet, "1"), rollout("web", json!({"gates": [gate], "strategy": strategy}))]);
    says(message(&fleet.wait_for("web", 0, "InvalidSpec")), "no webhook named desk (it has: none)");

    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("ca", authority),
        ("cert", client.cert.pem()),
        ("key", client.signing_key.serialize_pem()),
        ("token", "desk\n".into()),
        ("secret", format!("{}\n", receivers::SIGNING_SECRET)),
    ];
    let files = files.map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        format!("--webhook-{name}-file=desk={}", folder.path().join(name).display())
    });
    let url = format!("--webhook=desk={}/check", desk.url);
    let flags: Vec<_> = files.iter().map(String::as_str).chain([&*url, "--webhook-header=desk=X-Team: shop"]).collect();
    fleet.restart_operator(&flags);
    let status =
        fleet.wait_for_status("web", |it| message(it).as_str().unwrap().ends_with("spoke2: gate ticket waits: CHG-7"));
    fleet.restart_operator(&flags);
    let asked = desk.wait_for(desk.accepted().len() + 2);
    assert_eq!(fleet.member_writes()[1], 0);
    let question = json!({"id": asked[1].body["id"], "namespace": "desk", "rollout": "web", "revision": 1, "digest": status["digest"],
        "stage": "", "gate": "ticket", "when": "BeforeTurn", "cluster": {"name": "spoke2", "labels": {"du": "true"}}});
    assert!(asked[1..].iter().all(|it| it.body == question) && asked[0].body["id"] != question["id"], "{asked:?}");
    *verdict.lock() = "Pass";
    fleet.wait_for("web", 1, "Succeeded");

    let values =
        || -> Vec<Value> { fleet.members.iter().map(|it| it.get("configmaps/web")["data"]["value"].take()).collect() };
    desk.set_outage(Some(Reaction::Answer(503, String::new())));
    fleet.hub.apply(&[policy(&fleet, "2")]);
    says(message(&fleet.wait_for("web", 2, "GateInconclusive")), "could not run: the webhook answers with status 503");
    assert_eq!(desk.requests().iter().filter(|(_, code)| *code == 503).count(), 3);

    *verdict.lock() = "Fail";
    desk.set_outage(None);
    let before = desk.accepted().len();
    fleet.tranche("retry web").ok();
    let status = fleet.wait_for_status("web", |it| it["phase"] == "RolledBack");
    assert_eq!((&status["failures"][0]["message"], values()), (&json!("gate ticket: CHG-7"), vec![json!("1"); 2]));
    assert_eq!(desk.accepted().len(), before + 2);
}
