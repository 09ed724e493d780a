//! Fifty runs with a Job as a gate and a notifier, while the operator is killed at random.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::json;
use tranche_e2e::{
    Scenario,
    manifests::*,
    receivers::{self, events, notifier},
};

use super::{allow, ready, restart};
use crate::gates::jobs::{jobs_created, smoke, wait_for_count};

const ROLLOUTS: usize = 10;
const REVISIONS: usize = 5;

#[test]
fn no_crash_loses_or_reorders_a_message_or_runs_a_job_twice() {
    let (mut fleet, webhook) = (Scenario::with_members("told-once", 1), receivers::webhook());
    let (flags, mut random) = (allow([&webhook]), fastrand::Rng::with_seed(21));
    restart(&mut fleet, &flags);
    fleet.spoke(1).apply(&[namespace(fleet.name)]);
    fleet.hub.apply(&notifier("Webhook", &webhook.url, json!({"events": ["Started", "Halted", "Succeeded"]})));
    ready(&fleet, "webhook", "Ready");
    let (names, mut kills) = (Vec::from_iter((0..ROLLOUTS).map(|number| format!("app{number}"))), 0);
    // The third revision's Job fails, since the cluster's variable is in its image.
    let gate = smoke(fleet.name, "smoke:$(cluster.variables.test)");
    for revision in 1..=REVISIONS {
        let variables = json!({"test": if revision == 3 { "crash" } else { "1" }});
        fleet.hub.patch("fcl/spoke1", json!({"spec": {"variables": variables}}));
        let of = |name: &String| {
            [fleet.policy(name, &[config_map(name, &revision.to_string())]), rollout(name, json!({"gates": [gate]}))]
        };
        fleet.hub.apply(&names.iter().flat_map(of).collect::<Vec<_>>());
        let (began, mut lifetime) = (Instant::now(), 200);
        while webhook.accepted().iter().map(|it| it.body["id"].to_string()).collect::<HashSet<_>>().len()
            < 2 * ROLLOUTS * revision
        {
            assert!(began.elapsed() < Duration::from_secs(120), "{:?}", events(&webhook.accepted()));
            // This is the random point, and no wait for anything. It comes later each time, so that a slow machine gets on too.
            std::thread::sleep(Duration::from_millis(random.u64(..lifetime)));
            restart(&mut fleet, &flags);
            (kills, lifetime) = (kills + 1, lifetime + 50);
        }
    }

    let sent = webhook.accepted();
    eprintln!("{kills} kills, and {} repeats", sent.len() - 2 * ROLLOUTS * REVISIONS);
    for name in &names {
        let mut own: Vec<_> = sent.iter().filter(|it| it.body["subject"] == **name).cloned().collect();
        own.dedup_by(|again, first| again.body == first.body);
        let wanted =
            (1..=REVISIONS).flat_map(|it| [("started", it), (if it == 3 { "halted" } else { "succeeded" }, it)]);
        let revisions = own.iter().map(|it| it.body["data"]["revision"].as_u64().unwrap() as usize);
        assert_eq!(events(&own).into_iter().zip(revisions).collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{name}");
    }
    assert_eq!(jobs_created(fleet.spoke(1)).len(), ROLLOUTS * REVISIONS);
    wait_for_count(fleet.spoke(1), "jobs", 0);
}
