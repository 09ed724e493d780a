//! The order and pace of a run.

use serde_json::json;
use tranche_e2e::{Scenario, Witness, manifests::*};

use crate::{each, message, says};

#[test]
fn never_more_than_max_concurrency_are_under_way_and_the_canary_goes_first() {
    let fleet = Scenario::begin("pace");
    let plan = rollout("web", json!({"strategy": {"canaries": ["spoke4"], "maxConcurrency": 2}}));
    for (revision, tag) in [(1, "1"), (2, "2")] {
        let witness = Witness::begin(&fleet);
        fleet.hub.apply(&[fleet.web(tag), plan.clone()]);
        let status = fleet.wait_for("web", revision, "Succeeded");
        let (most, mut order) = witness.verdict(6);
        order[1..].chunks_mut(2).for_each(<[usize]>::sort);
        assert_eq!((most, order), (2, vec![4, 1, 2, 3, 5, 6]));
        assert_eq!(each(&status, "batch"), ["2", "2", "3", "1", "3", "4"]);
        assert_eq!((fleet.tags(), &status["stableRevision"]), (vec![tag.to_owned(); 6], &json!(revision)));
    }
    let row = fleet.hub.kubectl("get cgr web --no-headers");
    assert_eq!(
        row.split_whitespace().take(7).collect::<Vec<_>>(),
        ["web", "Succeeded", "2", "4/4", "6/6", "0", "Ready"]
    );
    let events = fleet.hub.wait_for("events?fieldSelector=reason=BatchStarted", |list| list["items"][7].is_object());
    assert_eq!(events["items"][4]["message"], "Revision 2, batch 1 of 4: canary spoke4.");
}

#[test]
fn a_failed_canary_leaves_every_other_cluster_untouched_until_the_fix() {
    let fleet = Scenario::begin("canary");
    fleet
        .hub
        .apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"canaries": ["spoke1"], "maxConcurrency": 5}}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = fleet.member_writes();

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "3s", "maxFailures": "100%"}}}));
    fleet.hub.apply(&[fleet.web("broken")]);
    fleet.wait_for("web", 2, "CanaryFailed");
    let status = fleet.wait_for_status("web", |status| message(status).to_string().contains("ImagePullBackOff"));
    assert_eq!(
        each(&status, "state"),
        ["timedOut", "notApplied", "notApplied", "notApplied", "notApplied", "notApplied"]
    );
    assert_eq!(each(&status, "revision"), ["2", "1", "1", "1", "1", "1"]);
    assert_eq!(fleet.member_writes()[1..], before[1..]);
    assert_eq!(
        (&status["conditions"][1]["type"], &status["failures"][0]["clusters"]),
        (&json!("Stalled"), &json!(["spoke1"]))
    );
    says(&status["failures"][0]["message"], "Deployment canary/web");
    assert_eq!(
        fleet.hub.kubectl("get rt --field-selector status.state=timedOut -o name").trim(),
        "rollouttarget.tranche.dev/web.spoke1"
    );
    fleet.hub.wait_for("events?fieldSelector=reason=CanaryFailed", |list| list["items"][0]["type"] == "Warning");

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": null}}}));
    fleet.hub.apply(&[fleet.web("2")]);
    fleet.wait_for("web", 3, "Succeeded");
    assert_eq!(fleet.tags(), ["2"; 6]);
}

#[test]
fn a_timed_out_cluster_that_heals_lets_the_run_go_on() {
    let fleet = Scenario::begin("heals");
    fleet.cordon(1);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"batchTimeout": "3s"}}))]);
    fleet.wait_for("web", 1, "TooManyFailures");
    fleet.wait_for_status("web", |status| message(status).to_string().contains("Unschedulable"));
    assert_eq!(fleet.tags(), ["1", "-", "-", "-", "-", "-"]);

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": null, "maxConcurrency": 5}}}));
    fleet.heal_members();
    assert_eq!(each(&fleet.wait_for("web", 1, "Succeeded"), "state"), ["compliant"; 6]);
}

#[test]
fn suspended_rollouts_and_clusters_wait_and_then_catch_up() {
    let fleet = Scenario::begin("suspend");
    let before = fleet.member_writes();
    fleet.hub.patch("fcl/spoke2", json!({"spec": {"suspend": true}}));
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"suspend": true, "strategy": {"maxConcurrency": 6}}))]);
    assert_eq!(fleet.wait_for("web", 1, "Suspended")["phase"], "Paused");
    assert_eq!(fleet.member_writes(), before);

    fleet.hub.patch("cgr/web", json!({"spec": {"suspend": false}}));
    assert_eq!(fleet.wait_for("web", 1, "Succeeded")["summary"]["skipped"], 1);
    assert_eq!(fleet.member_writes()[1], before[1]);
    fleet.hub.patch("fcl/spoke2", json!({"spec": {"suspend": false}}));
    let status = fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 6);
    assert_eq!((each(&status, "batch")[1].as_str(), &status["revision"]), ("2", &json!(1)));
}

#[test]
fn a_policy_for_some_clusters_costs_the_others_no_write_and_the_rest_two_each() {
    let fleet = Scenario::begin("affected");
    fleet.hub.kubectl("label fcl spoke5 spoke6 size=small");
    let small = |value| {
        with(
            fleet.policy("small", &[config_map("small", value)]),
            json!({"spec": {"clusterSelector": {"matchLabels": {"size": "small"}}}}),
        )
    };
    let plan = rollout("web", json!({"policies": ["base", "small"], "strategy": {"maxConcurrency": 6}}));
    fleet.hub.apply(&[fleet.policy("base", &[namespace(fleet.name)]), small("1"), plan]);
    fleet.wait_for("web", 1, "Succeeded");
    let (members, hub) = (fleet.member_writes(), fleet.hub.operator_writes().len());

    fleet.hub.apply(&[small("2")]);
    let status = fleet.wait_for("web", 2, "Succeeded");
    let more = fleet.writes_since(&members);
    assert_eq!((more, &status["policies"][1]["summary"]["total"]), (vec![0, 0, 0, 0, 1, 1], &json!(2)));
    let mut targets: Vec<_> = fleet.hub.operator_writes().split_off(hub);
    targets.retain(|write| write.resource == "rollouttargets");
    targets.sort_by_key(|write| write.name.clone());
    assert_eq!(
        targets.iter().map(|it| &it.name).collect::<Vec<_>>(),
        ["web.spoke5", "web.spoke5", "web.spoke6", "web.spoke6"]
    );
}
