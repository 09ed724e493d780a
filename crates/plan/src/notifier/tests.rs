use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{from_value, json};
use tranche_api::{FleetNotifier, Notification, NotifierEvent::*, NotifierStatus, NotifierType};

use super::*;

fn said(id: usize, event: tranche_api::NotifierEvent) -> Notification {
    Notification { id: id.to_string(), ..text::plain(event, "web", "It is so.", Timestamp::UNIX_EPOCH) }
}

/// The status after a notifier has seen these messages in the outbox of `web`; with `None`, there is no such rollout.
fn after(type_: &str, status: &NotifierStatus, offered: Option<&[Notification]>, hours: i64) -> NotifierStatus {
    let spec = json!({"type": type_, "secretRef": {"name": "keys"}});
    let notifier: FleetNotifier =
        from_value(json!({"metadata": {"uid": "u"}, "spec": spec, "status": status})).unwrap();
    let rollout = |offered: &[Notification]| {
        let entries: Vec<_> = offered.iter().map(|it| json!({"notification": it, "notifiers": ["u"]})).collect();
        let status = json!({"observedGeneration": 1, "outbox": {"entries": entries}});
        Arc::new(from_value(json!({"metadata": {"name": "web"}, "spec": {}, "status": status})).unwrap())
    };
    let (rollouts, now) =
        (Vec::from_iter(offered.map(rollout)), Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours));
    next(&NotifierFacts { now, notifier: &notifier, rollouts: &rollouts, delivered: None, tested: None, fault: None }).0
}

#[test]
fn a_pager_hears_of_recovery_only_after_trouble_or_when_the_rollout_goes() {
    let events = |status: &NotifierStatus| status.queue.iter().map(|it| it.event).collect::<Vec<_>>();
    let offered = [said(1, Succeeded), said(2, Halted), said(3, Succeeded), said(4, Unhealthy)];
    let status = after("PagerDuty", &NotifierStatus::default(), Some(&offered), 0);
    assert_eq!((events(&status), &status.incidents[..]), (vec![Halted, Succeeded, Unhealthy], &["web".to_owned()][..]));
    assert_eq!(after("PagerDuty", &status, Some(&offered), 0), status);
    let status = after("PagerDuty", &status, None, 0);
    assert_eq!((events(&status).pop(), status.incidents.len()), (Some(Recovered), 0));
}

#[test]
fn the_oldest_messages_go_after_a_day_or_when_the_queue_is_full() {
    let offered: Vec<_> = (0..1000).map(|id| Notification { message: "x".repeat(1000), ..said(id, Halted) }).collect();
    let full = after("Slack", &NotifierStatus::default(), Some(&offered), 23);
    assert!(full.pending > 400 && full.pending + full.dropped == 1000 && json!(full).to_string().len() < 600 << 10);
    assert_eq!(full.queue.last().unwrap().id, "999");
    let late = after("Slack", &full, Some(&[]), 24);
    assert_eq!((late.pending, late.dropped), (0, 1000));
}

#[test]
fn a_commit_and_its_repository_are_found_as_people_write_them() {
    let hash = "4f2a9c0d4f2a9c0d4f2a9c0d4f2a9c0d4f2a9c0d";
    let found =
        |source: String| commit::sha(&Notification { source: Some(source), ..said(1, Halted) }).map(str::to_owned);
    for source in ["H", "main@sha1:H", "https://git.example.com/defaced/fleet/commit/H", "H (20261224)"] {
        assert_eq!(found(source.replace('H', hash)).as_deref(), Some(hash), "{source}");
    }
    assert_eq!(found("release 4.2".into()), None);
    for (type_, given, wanted) in [
        (NotifierType::GitHub, "https://github.com/team/fleet.git", Some("https://api.github.com/repos/team/fleet")),
        (NotifierType::GitHub, "https://api.github.com/repos/a/b/", Some("https://api.github.com/repos/a/b")),
        (NotifierType::GitHub, "https://git.example.com/a/b", Some("https://git.example.com/api/v3/repos/a/b")),
        (NotifierType::GitHub, "https://git.example.com/api/v3", None),
        (
            NotifierType::GitLab,
            "https://gitlab.com/a/b/c/-/tree/main",
            Some("https://gitlab.com/api/v4/projects/a%2Fb%2Fc"),
        ),
        (NotifierType::GitLab, "https://gitlab.com/api/v4/projects/7", Some("https://gitlab.com/api/v4/projects/7")),
        (NotifierType::GitLab, "https://gitlab.com", None),
    ] {
        assert_eq!(commit::repository(type_, given).as_deref(), wanted, "{given}");
    }
}
