//! FleetNotifier. The receivers are stand-ins.

mod alertmanager;
mod crashes;

use std::time::Duration;

use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};
use tranche_e2e::{
    Inbox, Reaction, Scenario, eventually,
    manifests::*,
    receivers::{self, TOKEN, events, notifier},
};

use crate::{gates::endpoints::self_signed, message, says};

const COMMITS: [&str; 2] = ["1111111111111111111111111111111111111111", "2222222222222222222222222222222222222222"];
const SLACK_PATH: &str = "/services/T0/B0/path-secret";
/// What would ping a channel, or make a link, if it were not kept as text.
const LIVELY: &str = "<!channel> [pay](https://example.com) <at>all</at> 🚨";

fn allow<'a>(inboxes: impl IntoIterator<Item = &'a Inbox>) -> Vec<String> {
    inboxes.into_iter().map(|inbox| format!("--allow-notify={}", inbox.url)).collect()
}

fn restart(fleet: &mut Scenario, flags: &[String]) {
    fleet.restart_operator(&flags.iter().map(String::as_str).collect::<Vec<_>>());
}

#[track_caller]
fn ready(fleet: &Scenario, name: &str, reason: &str) -> Value {
    fleet.hub.wait_for(&format!("fleetnotifiers/{name}"), |it| it["status"]["conditions"][0]["reason"] == reason)["status"].take()
}

#[test]
fn each_kind_of_receiver_gets_one_message_in_its_own_shape() {
    let mut fleet = Scenario::with_members("receivers", 3);
    let all = [
        receivers::slack(),
        receivers::teams(),
        receivers::pager_duty(),
        receivers::github(),
        receivers::gitlab(),
        receivers::webhook(),
    ];
    let [slack, teams, pager, github, gitlab, webhook] = &all;
    let desk = Inbox::start(|posted| {
        let result = if posted.body["revision"] == 2 { "Fail" } else { "Pass" };
        Reaction::Answer(200, json!({"result": result, "message": LIVELY}).to_string())
    });
    let flags = [allow(&all), vec![format!("--webhook=desk={}", desk.url)]].concat();
    restart(&mut fleet, &flags);
    let policy = |value: &str, commit: &str| {
        annotated(
            fleet.policy("web", &[namespace(fleet.name), config_map("web", value)]),
            "tranche.dev/source",
            &format!("main@sha1:{commit}"),
        )
    };
    let spec = json!({"gates": [{"name": "desk", "webhook": {"endpoint": "desk"}}], "strategy": {"maxConcurrency": 3}});
    fleet.hub.apply(&[policy("1", "past"), rollout("web", spec)]);
    fleet.wait_for("web", 1, "Succeeded");

    let page = json!({"pageURL": "https://fleet.example.com/"});
    let with_start = json!({"events": ["Started", "Halted", "Succeeded"]});
    let notifiers = [
        notifier("Slack", &format!("{}{SLACK_PATH}", slack.url), page.clone()),
        notifier("Teams", &teams.url, page.clone()),
        notifier("PagerDuty", &format!("{}/v2/enqueue", pager.url), page.clone()),
        notifier("GitHub", &format!("{}/team/fleet", github.url), with(page, with_start.clone())),
        notifier("GitLab", &format!("{}/team/fleet.git", gitlab.url), with_start),
        notifier("Webhook", &webhook.url, json!({})),
    ];
    fleet.hub.apply(&notifiers.concat());
    let names = ["slack", "teams", "pagerduty", "github", "gitlab", "webhook"];
    names.iter().for_each(|name| drop(ready(&fleet, name, "Ready")));
    fleet.hub.apply(&[policy("2", COMMITS[0])]);
    let halted = fleet.wait_for("web", 2, "TooManyFailures");
    fleet.hub.apply(&[policy("3", COMMITS[1])]);
    fleet.wait_for("web", 3, "Succeeded");

    let sent = webhook.wait_for(2);
    assert_eq!(events(&sent), ["halted", "succeeded"]);
    let (event, data) = (&sent[0].body, &sent[0].body["data"]);
    assert_eq!(
        [&event["subject"], &data["phase"], &data["digest"]],
        [&json!("web"), &json!("Halted"), &halted["digest"]]
    );
    assert_eq!((&data["summary"]["total"], &data["failures"][0]["reason"]), (&json!(3), &json!("GateFailed")));

    let blocks = slack.wait_for(2)[0].body["blocks"].as_array().unwrap().clone();
    let (link, words) = blocks.split_last().unwrap();
    assert_eq!(link["text"]["text"], "<https://fleet.example.com/#/receivers/web|Open the page>");
    assert!(
        words.iter().all(|it| it["text"]["type"] == "plain_text" && !it["text"]["text"].to_string().contains('<')),
        "{words:?}"
    );
    for part in [
        "receivers/web has halted (revision 2)",
        "Change: ",
        "GateFailed: gate desk: &lt;!channel&gt;",
        "tranche retry web",
    ] {
        assert!(json!(words).to_string().contains(part), "{part}: {words:?}");
    }
    let card = teams.wait_for(2)[0].body["attachments"][0]["content"].clone();
    assert!(
        card["body"].as_array().unwrap().iter().all(|it| it["inlines"][0]["type"] == "TextRun")
            && card.to_string().contains(LIVELY)
    );
    let field = |inbox: &Inbox, count, name: &str| -> Value {
        inbox.wait_for(count).iter().map(|it| it.body[name].clone()).collect()
    };
    assert_eq!(field(pager, 2, "event_action"), json!(["trigger", "resolve"]));
    assert_eq!(field(pager, 2, "dedup_key"), json!(["tranche/receivers/web", "tranche/receivers/web"]));
    assert_eq!(field(github, 4, "state"), json!(["pending", "failure", "pending", "success"]));
    assert_eq!(field(gitlab, 4, "state"), json!(["running", "failed", "running", "success"]));
    assert!(github.accepted()[1].line.ends_with(COMMITS[0]) && gitlab.accepted()[3].line.ends_with(COMMITS[1]));

    for name in names {
        assert!(
            fleet
                .tranche(&format!("notify {name} --test"))
                .ok()
                .starts_with("Sent. The receiver answers with status 2")
        );
    }
    assert_eq!(all.each_ref().map(|inbox| inbox.requests().len()), [3, 3, 4, 5, 5, 3]);
    assert!(fleet.tranche("describe fno/slack").ok().contains("Last sent: Succeeded of web"));
    fleet.wait_for_status("web", |status| status["outbox"]["entries"] == json!([]));
    let kept = [fleet.hub.kubectl("get fleetnotifiers,events,cgr -o json"), fleet.operator.log()].concat();
    assert!(!kept.contains(TOKEN) && !kept.contains("path-secret"));
}

#[test]
fn a_receiver_that_is_down_or_hangs_delays_nothing_else_and_then_gets_all_in_order() {
    let mut fleet = Scenario::with_members("outages", 1);
    let (slack, webhook, pager) = (receivers::slack(), receivers::webhook(), receivers::pager_duty());
    let (tls, authority) = self_signed(WebPkiClientVerifier::no_client_auth());
    let teams = Inbox::start_with(Some(tls), |_| Reaction::Answer(202, String::new()));
    let [secret, of_slack] = notifier("Slack", &format!("{}{SLACK_PATH}", slack.url), json!({}));
    fleet.hub.apply(&[of_slack]);
    ready(&fleet, "slack", "SecretNotFound");
    fleet.hub.apply(&[secret]);
    says(
        message(&ready(&fleet, "slack", "AddressNotAllowed")),
        "a plain HTTP url that the operator's --allow-notify does not name",
    );
    fleet.tranche("notify slack --test").fails(1, "--allow-notify");
    fleet.tranche("notify pager --test").fails(1, "there is no FleetNotifier pager");

    let flags = allow([&slack, &webhook, &pager, &teams]);
    restart(&mut fleet, &flags);
    slack.set_outage(Some(Reaction::SlowDown(2)));
    webhook.set_outage(Some(Reaction::Hang));
    let others = [
        notifier("Webhook", &webhook.url, json!({})),
        notifier("Teams", &teams.url, json!({})),
        notifier("PagerDuty", &format!("{}/v2/enqueue", pager.url), json!({})),
    ];
    fleet.hub.apply(&others.concat());
    ["slack", "webhook", "teams", "pagerduty"].iter().for_each(|name| drop(ready(&fleet, name, "Ready")));
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    says(message(&ready(&fleet, "teams", "DeliveryFailed")), "Put that in the Secret, as ca.crt");
    fleet.hub.patch("secret/teams", json!({"stringData": {"ca.crt": authority}}));
    fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash=true");
    fleet.wait_for("web", 1, "NotReady");
    teams.wait_for(2);
    assert_eq!((pager.wait_for(1).len(), webhook.accepted().len()), (1, 0));
    let waiting = fleet.hub.wait_for("fleetnotifiers/slack", |it| it["status"]["pending"] == 2);
    says(message(&waiting["status"]), "status 429");
    let metrics = fleet.operator.get("/metrics").unwrap();
    assert!(metrics.contains(r#"tranche_notifier_ready{namespace="outages",notifier="slack"} 0"#), "{metrics}");
    let tries = eventually(|| Some(slack.requests()).filter(|all| all.len() > 1).ok_or("no second try".into()));
    assert!(tries[1].0.at - tries[0].0.at >= Duration::from_secs(2));

    // The queues outlast the operator and the rollout.
    fleet.hub.kubectl("delete cgr web");
    assert_eq!(pager.wait_for(2)[1].body["event_action"], "resolve");
    [&slack, &webhook].iter().for_each(|inbox| inbox.set_outage(None));
    restart(&mut fleet, &flags);
    let sent = webhook.wait_for(2);
    assert_eq!((events(&sent), &sent[0].body), (vec!["succeeded", "unhealthy"], &webhook.requests()[0].0.body));
    slack.wait_for(2);
    ready(&fleet, "slack", "Ready");
}
