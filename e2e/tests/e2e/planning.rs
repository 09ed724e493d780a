//! `tranche plan`.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

#[test]
fn plan_foretells_the_digest_batches_diffs_and_removals_and_writes_nothing() {
    let fleet = Scenario::begin("plan");
    let policy = |password: &str, extra: &[Value]| {
        fleet.policy(
            "web",
            &[&[namespace("plan"), deployment("web", "1"), secret("login", json!({"password": password}))], extra]
                .concat(),
        )
    };
    let strategy = json!({"canaries": ["spoke1"], "maxConcurrency": 3, "settle": "3s"});
    fleet.hub.apply(&[policy("hunter2", &[config_map("old", "1")]), rollout("web", json!({"strategy": strategy}))]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(
        fleet.tranche_with("plan -f -", &[policy("hunter2", &[config_map("old", "1")])]).ok(),
        "No cluster would change.\n"
    );

    let files = [
        with_spec(policy("hunter3", &[]), json!({"clusterSelector": null})),
        override_of("small", "Deployment", &["spoke5", "spoke6"], set("/spec/replicas", json!(1.0))),
        override_of(
            "mirror",
            "Deployment",
            &[],
            json!({"imageMirror": [{"from": "ghcr.io", "to": "mirror.example.com"}]}),
        ),
        override_of("idle", "Pod", &[], set("/a", json!(1))),
    ];
    let by_admin = || fleet.hub.plane.writes().unwrap().iter().filter(|write| write.user == "admin").count();
    let before = (by_admin(), fleet.member_writes());
    let (text, json) =
        (fleet.tranche_with("plan -f -", &files).ok(), fleet.tranche_with("plan -o json -f -", &files).ok());
    assert_eq!((by_admin(), fleet.member_writes()), before);
    for words in [
        "Batch 1 (canary): spoke1",
        "On 4 clusters (spoke1, spoke2, spoke3, spoke4)",
        "-  replicas: 2\n+  replicas: 1\n",
        "*** (after)",
        "ConfigMap plan/old: deleted",
        "it misses the image registry.example.com/web:1",
        "override idle matches nothing",
    ] {
        assert!(text.contains(words), "no {words:?} in\n{text}");
    }
    assert!(!(text + &json).contains("hunter") && !json.contains("aHVudGVy"));

    let planned = serde_json::from_str::<Value>(&json).unwrap()["rollouts"][0].take();
    fleet.hub.apply(&files);
    let status = fleet.wait_for("web", 2, "Succeeded");
    assert_eq!([&status["digest"], &status["revision"]], [&planned["digest"], &planned["revision"]]);
    for batch in planned["batches"].as_array().unwrap() {
        let members = status["clusters"].as_array().unwrap().iter().filter(|it| it["batch"] == batch["batch"]);
        assert_eq!(members.map(|it| it["name"].clone()).collect::<Value>(), batch["clusters"]);
    }
    assert!(
        fleet
            .tranche("plan --delete override/small")
            .ok()
            .contains("Batch 1 (canary): spoke5\n  Batch 2: spoke6\n  Unaffected: 4 clusters")
    );
    let failing =
        fleet.tranche_with("plan -f -", &[override_of("bad", "Deployment", &["spoke2"], set("/no/x", json!(1)))]);
    assert!(
        failing.code == Some(1) && failing.stdout.contains("override bad: Deployment plan/web: it has no /no"),
        "{failing:?}"
    );
    assert!(
        fleet.tranche_with("plan -f -", &[rollout_to("web", &["spoke1"])]).ok().contains("Needs a RolloutApproval")
    );
}
