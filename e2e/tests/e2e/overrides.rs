//! Overrides and variables, and who is blamed.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{MEMBERS, Scenario, manifests::*};

use crate::{each, says};

fn status_with(fleet: &Scenario, what: &str, reason: &str) -> Value {
    let answers = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    fleet.hub.wait_for(what, |it| answers(it) && it["status"]["conditions"][0]["reason"] == reason)["status"].take()
}

#[test]
fn an_override_goes_out_in_batches_says_how_far_it_is_and_reverts_when_deleted() {
    let fleet = Scenario::begin("override");
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 6}}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = fleet.member_writes();
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"maxConcurrency": 1}}}));
    fleet.cordon(4);
    let tag = json!({"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "$(cluster.name)"}]});
    fleet.hub.apply(&[annotated(
        override_of("tag", "Deployment", &["spoke2", "spoke4", "spoke6"], tag),
        "tranche.dev/source",
        "abc123",
    )]);

    let counts =
        json!([{"kind": "Deployment", "namespace": "override", "name": "web", "applied": 2, "ready": 1, "total": 3}]);
    let own = fleet.hub.wait_for("fleetoverrides/tag", |it| it["status"]["objects"] == counts)["status"].take();
    assert_eq!(
        [&own["conditions"][1]["type"], &own["matched"]],
        [&json!("Reconciling"), &json!({"objects": 1, "clusters": 3})]
    );
    fleet.hub.wait_for("fleetpolicies/web", |it| {
        it["status"]["objects"][0]["ready"] == 4 && it["status"]["objects"][1]["ready"] == 6
    });
    fleet.heal_members();
    fleet.hub.kubectl("wait --for=condition=Ready fov/tag --timeout=90s");
    assert_eq!(fleet.tags(), ["1", "spoke2", "1", "spoke4", "1", "spoke6"]);
    assert_eq!(each(&fleet.wait_for("web", 2, "Succeeded"), "batch"), ["null", "1", "null", "2", "null", "3"]);
    fleet.hub.wait_for("events?fieldSelector=involvedObject.kind=FleetOverride", |list| {
        list["items"][0]["message"] == "On 3 of 3 clusters."
    });

    fleet.hub.apply(&[override_of("bad", "Deployment", &["spoke2"], set("/no/x", json!(1)))]);
    status_with(&fleet, "fleetoverrides/bad", "OverrideFailed");
    let own = fleet.hub.wait_for("fleetoverrides/tag", |it| it["status"]["rollouts"][0]["phase"] == "Halted")["status"]
        .take();
    assert_eq!([&own["conditions"][0]["status"], &own["objects"][0]["total"]], [&json!("True"), &json!(3)]);
    fleet.hub.kubectl("delete fov bad");
    fleet.wait_for("web", 4, "Succeeded");

    fleet.hub.kubectl("delete fov tag");
    fleet.tranche("status web --watch").ok();
    assert_eq!((fleet.tags(), fleet.writes_since(&before)), (vec!["1".to_owned(); 6], vec![0, 2, 0, 2, 0, 2]));
    let history = fleet.tranche("history web").ok();
    assert!(
        history.contains("FleetOverride tag deleted") && history.contains("(FleetOverride tag added)\n    from abc123"),
        "{history}"
    );

    fleet.hub.apply(&[override_of("idle", "Pod", &[], set("/a", json!(1))), fleet.policy("unused", &[namespace("x")])]);
    assert_eq!(status_with(&fleet, "fleetoverrides/idle", "NothingMatched")["conditions"][0]["status"], "True");
    status_with(&fleet, "fleetpolicies/unused", "NotReferenced");
    fleet.wait_for("web", 5, "Succeeded");
}

#[test]
fn each_failure_is_put_down_to_the_override_that_caused_it_and_to_no_other() {
    let fleet = Scenario::begin("blame");
    let objects = [namespace("blame"), deployment("web", "1"), config_map("old", "1")];
    fleet.hub.apply(&[
        fleet.policy("web", &objects),
        with_spec(rollout_to("web", &MEMBERS), json!({"strategy": {"settle": "1s"}})),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    let bad_quantity = json!({"mergePatch": "spec: {template: {spec: {containers: [{name: web, resources: {limits: {cpu: lots}}}]}}}"});
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"maxFailures": "100%"}}}));
    fleet.hub.apply(&[
        fleet.policy("web", &objects[..2]),
        override_of("a-negative", "Deployment", &["spoke1", "spoke2"], set("/spec/replicas", json!(-1))),
        override_of("b-missing", "Deployment", &["spoke3"], set("/spec/nope/x", json!(1))),
        override_of("c-quantity", "Deployment", &["spoke4"], bad_quantity),
        override_of("z-innocent", "Deployment", &[], set("/spec/revisionHistoryLimit", json!(3))),
    ]);
    let status =
        fleet.wait_for_status("web", |status| status["summary"]["failed"] == 4 && status["phase"] == "Succeeded");
    for (name, clusters, words) in [
        ("a-negative", json!(["spoke1", "spoke2"]), "Deployment blame/web: spec.replicas: Invalid value: -1"),
        ("b-missing", json!(["spoke3"]), "Deployment blame/web: it has no /spec/nope"),
        ("c-quantity", json!(["spoke4"]), "changes /spec/template/spec/containers/0/resources"),
    ] {
        let group = status["failures"].as_array().unwrap().iter().find(|group| group["override"] == name).unwrap();
        assert_eq!([&group["reason"], &group["clusters"]], [&json!("OverrideFailed"), &clusters]);
        says(&group["message"], words);
        assert_eq!(
            status_with(&fleet, &format!("fleetoverrides/{name}"), "SucceededWithFailures")["failures"],
            json!([group])
        );
    }
    assert!(fleet.hub.get("fleetoverrides/z-innocent")["status"]["failures"].is_null());
    assert_eq!(
        fleet.members.iter().map(|it| it.has("configmaps/old")).collect::<Vec<_>>(),
        [true, true, true, true, false, false]
    );
    assert!(fleet.tranche("describe cluster/spoke3").ok().contains("override b-missing"));
    assert!(fleet.tranche("describe fov/a-negative").ok().contains("spoke1, spoke2: OverrideFailed"));

    fleet.hub.kubectl("delete fov a-negative b-missing c-quantity");
    fleet
        .hub
        .apply(&[fleet
            .policy("web", &[namespace("blame"), with_spec(deployment("web", "1"), json!({"minReadySeconds": -1}))])]);
    let status = fleet.wait_for_status("web", |status| status["failures"][0]["count"] == 6);
    assert_eq!(
        [&status["failures"][0]["reason"], &status["failures"][0]["override"]],
        [&json!("Rejected"), &Value::Null]
    );
}

#[test]
fn variables_are_pinned_and_secret_ones_stay_secret() {
    let mut fleet = Scenario::with_members("variables", 2);
    let login = secret("login", json!({"url": "https://$(cluster.variables.token)@$(cluster.variables.domain)"}));
    fleet.hub.apply(&[secret("site", json!({"token": "hunter2", "unused": "1"}))]);
    fleet.hub.patch(
        "fcl/spoke1",
        json!({"spec": {"variables": {"domain": "eu"}, "variablesFrom": [{"secretRef": {"name": "site"}}]}}),
    );
    let plan = with_spec(rollout_to("web", &["spoke1", "spoke2"]), json!({"strategy": {"maxFailures": 1}}));
    fleet.hub.apply(&[fleet.policy("web", &[namespace("variables"), login]), plan]);
    let failure = fleet.wait_for("web", 1, "SucceededWithFailures")["failures"][0].take();
    assert_eq!([&failure["reason"], &failure["clusters"][0]], ["RenderFailed", "spoke2"]);
    says(&failure["message"], "the cluster has no variable token");
    let holds = |fleet: &Scenario, url: &str| {
        drop(fleet.spoke(1).wait_for("secrets/login", |it| it["data"]["url"] == BASE64_STANDARD.encode(url)))
    };
    holds(&fleet, "https://hunter2@eu");

    fleet.hub.patch("cgr/web", json!({"spec": {"suspend": true}}));
    fleet.hub.apply(&[secret("site", json!({"token": "hunter3"}))]);
    says(&fleet.wait_for("web", 2, "Suspended")["history"][0]["cause"], "variables of FleetCluster spoke1");
    fleet.restart_operator(&[]);
    fleet.spoke(1).kubectl("delete secret login --wait=false");
    holds(&fleet, "https://hunter2@eu");
    let planned = fleet.tranche_with("plan -f -", &[secret("site", json!({"token": "hunter4"}))]).stdout;
    assert!(planned.contains("(after)"), "{planned}");

    fleet.hub.patch("cgr/web", json!({"spec": {"suspend": false}}));
    holds(&fleet, "https://hunter3@eu");
    fleet.wait_for("web", 2, "SucceededWithFailures");
    fleet.hub.apply(&[secret("site", json!({"token": "hunter5"}))]);
    holds(&fleet, "https://hunter5@eu");
    // The value before is kept for a rollback, and the one before that is gone.
    fleet.hub.wait_for("secrets?fieldSelector=type=tranche.dev/variables", |list| {
        list["items"].as_array().unwrap().len() == 2 && !list.to_string().contains(&BASE64_STANDARD.encode("hunter2"))
    });
    let seen = planned + &fleet.hub.kubectl("get tranche,events -o yaml") + &fleet.operator.log();
    assert!(!seen.contains("hunter") && !seen.contains(&BASE64_STANDARD.encode("https://hunter")[..16]), "{seen}");
}
