//! A notifier that cannot send is itself reported: by the shipped rule, a real Prometheus and a real Alertmanager.

use std::{fs, net::TcpListener, process::Command};

use serde_json::{Value, json};
use tranche_e2e::{Inbox, Reaction, Scenario, receivers::notifier, repository};

use super::ready;

#[test]
#[ignore = "needs prometheus-alertmanager"]
fn alertmanager_is_told_of_a_notifier_that_cannot_send() {
    let (fleet, folder) = (Scenario::with_members("alertmanager", 1), tempfile::tempdir().unwrap());
    let on_call = Inbox::start(|_| Reaction::Answer(200, String::new()));
    fleet.hub.apply(&notifier("Slack", "no address", json!({})));
    ready(&fleet, "slack", "InvalidSecret");
    let write = |name: &str, content: Value| {
        fs::write(folder.path().join(name), content.to_string()).unwrap();
        folder.path().join(name)
    };
    let receivers = json!([{"name": "on-call", "webhook_configs": [{"url": on_call.url}]}]);
    let routes =
        write("routes.json", json!({"route": {"receiver": "on-call", "group_wait": "0s"}, "receivers": receivers}));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("prometheus-alertmanager");
    command.arg("--config.file").arg(routes).arg("--storage.path").arg(folder.path());
    command.args(["--cluster.listen-address=", "--log.level=error", "--web.listen-address", &address]);
    let _alertmanager = fleet.hub.sandbox.spawn(command).unwrap();

    // The rule's ten minutes are not sat out.
    let shipped = fs::read_to_string(repository().join("monitoring/alerts.yaml")).unwrap();
    let targets = |address: &str| json!([{"targets": [address]}]);
    let configuration = json!({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [write("rules.json", crate::yaml(&shipped.replace("for: 10m", "for: 0s")))],
        "scrape_configs": [{"job_name": "tranche", "static_configs": targets(&fleet.operator.address)}],
        "alerting": {"alertmanagers": [{"static_configs": targets(&address)}]},
    });
    let _prometheus = fleet.hub.sandbox.prometheus(&configuration.to_string()).unwrap();
    let labels = on_call.wait_for(1)[0].body["alerts"][0]["labels"].clone();
    assert_eq!([&labels["alertname"], &labels["notifier"]], ["TrancheNotifierFailing", "slack"]);
}
