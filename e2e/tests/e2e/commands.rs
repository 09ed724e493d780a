//! `join`, `unjoin`, `pack` and `status`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, tranche};

#[test]
fn join_gives_a_member_an_account_of_its_own_and_unjoin_takes_it_away() {
    let fleet = Scenario::begin("join");
    let join = |spoke: usize, more: &str| {
        fleet.tranche(&format!(
            "join edge --member-kubeconfig {} {more}",
            fleet.spoke(spoke).plane.kubeconfig().display()
        ))
    };
    join(3, "--label region=eu").ok();
    join(3, "--label size=small").ok();
    let twin = format!("join twin --member-kubeconfig {}", fleet.spoke(3).plane.kubeconfig().display());
    fleet.tranche(&twin).fails(1, "already joined this fleet, as edge");
    join(4, "").fails(1, "edge is already another cluster");
    assert_eq!(fleet.hub.get("fleetclusters/edge")["metadata"]["labels"], json!({"region": "eu", "size": "small"}));
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["edge"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let writes = fleet.spoke(3).plane.writes().unwrap();
    let writer = writes.iter().find(|write| write.namespace == "join" && write.resource == "deployments").unwrap();
    assert_eq!(writer.user, "system:serviceaccount:tranche-system:tranche.join.edge");

    let unjoined = fleet.tranche("unjoin edge");
    assert!(unjoined.stderr.contains("the rollout web names edge"), "{unjoined:?}");
    unjoined.ok();
    assert!(
        !fleet.hub.has("fleetclusters/edge")
            && !fleet.hub.has("secrets/edge-kubeconfig")
            && fleet.spoke(3).has("deployments/web")
    );
    fleet.spoke(3).kubectl("wait -n tranche-system --for=delete serviceaccount/tranche.join.edge --timeout=60s");
    fleet.tranche("unjoin edge").fails(1, "there is no FleetCluster edge");
}

#[test]
fn pack_takes_large_manifests_and_secrets_through_kubectl_unchanged() {
    let fleet = Scenario::begin("pack");
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect();
    let odd = [
        "yes",
        "on",
        "n",
        "~",
        "null",
        "0644",
        "1e3",
        "1_000",
        "0x1f",
        "1:30",
        "2026-01-01",
        "=",
        "<<",
        " a ",
        "a\n b\n\n",
        "#",
        "",
    ];
    let data: Value =
        odd.iter().enumerate().map(|(n, text)| (format!("k{n}"), *text)).chain([("on".into(), "y")]).collect();
    let small = [
        namespace("pack"),
        with(config_map("odd", ""), json!({"data": data})),
        secret("login", json!({"password": "hunter2"})),
    ];
    let large = [config_map("large-1", &noise), config_map("large-2", &noise.chars().rev().collect::<String>())];

    fleet.hub.apply(&[rollout_to("web", &["spoke1"])]);
    for (revision, objects) in [(1, small.to_vec()), (2, [&small[..], &large].concat())] {
        let input = json!({"kind": "List", "items": objects}).to_string();
        let packed = tranche(&["pack", "web", "--target-namespace", "pack", "-f", "-"], input).ok();
        assert!(!packed.contains("hunter2") && !packed.contains(&BASE64_STANDARD.encode("hunter2")));
        fleet.hub.try_apply(packed).ok();
        fleet.wait_for("web", revision, "Succeeded");
        for object in objects.iter().filter(|object| object["kind"] == "ConfigMap") {
            let live = fleet.spoke(1).get(&format!("configmaps/{}", object["metadata"]["name"].as_str().unwrap()));
            assert!(live["data"] == object["data"], "{:.900}", live["data"].to_string());
        }
    }
    assert_eq!(fleet.spoke(1).get("secrets/login")["data"]["password"], BASE64_STANDARD.encode("hunter2"));
    assert!(fleet.hub.has("secrets/tranche.web.r2-1"), "the revision is too small to be split");
}

#[test]
fn unreadable_input_and_wrong_usage_exit_2() {
    let pack = |input: &str| tranche(&["pack", "web", "-f", "-"], input);
    pack("").fails(2, "the input has no manifests");
    pack("a: b\n---\nc: [").fails(2, "standard input: line 3");
    pack("apiVersion: v1\nmetadata: {name: a}").fails(2, "standard input: line 1: it has no kind");
    pack(&format!("{0}\n{0}", namespace("a"))).fails(2, "line 2: Namespace a is listed twice");
    tranche(&["pack", "web", "-f", "no-such-file"], "").fails(2, "no-such-file: No such file");
    tranche(&["pack", "Web", "-f", "-"], "").fails(2, "lower-case");
    tranche(&["status", "web"], "").fails(2, "no usable kubeconfig");
}

#[test]
fn status_watch_exits_by_how_the_run_ends() {
    let fleet = Scenario::begin("status");
    fleet.tranche("status web").fails(1, "there is no rollout web in the namespace status");
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    let lines = fleet.tranche("status web --watch").ok();
    assert!(lines.contains("spoke1 (batch 1) compliant, Ready") && !lines.contains('\u{1b}'), "{lines}");

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "3s"}}}));
    fleet.hub.apply(&[fleet.web("broken")]);
    let watched = fleet.tranche("status web --watch");
    assert!(watched.code == Some(1) && watched.stdout.contains("Halted (TooManyFailures), revision 2"), "{watched:?}");
    let table = fleet.tranche("status web").ok();
    assert!(table.contains("spoke1: NotReady in policy web") && table.contains("1      spoke1   timedOut"), "{table}");
}

#[test]
fn status_all_lists_the_clusters_that_the_status_has_no_room_for() {
    let fleet = Scenario::begin("many");
    let unreached =
        (1..=120).map(|number| cluster(&format!("z-{number}"), json!({"du": "true"}), json!({"name": "absent"})));
    fleet.hub.apply(&unreached.collect::<Vec<_>>());
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace("many")]),
        rollout("web", json!({"strategy": {"maxConcurrency": 6}})),
    ]);
    fleet.wait_for_status("web", |status| status["summary"]["failed"] == 6);
    let read = |flags: &str| {
        serde_json::from_str::<Value>(&fleet.tranche(&format!("status web -o json {flags}")).ok()).unwrap()["status"]
            .take()
    };
    let (some, all) = (read(""), read("--all"));
    assert_eq!((&some["clustersOmitted"], &some["clusters"][0]["name"]), (&json!(26), &json!("z-1")));
    assert_eq!([&all["clusters"][125]["name"], &all["clusters"][125]["batch"]], [&json!("z-120"), &json!(21)]);
    assert!(some["clusters"].as_array().unwrap().iter().all(|it| all["clusters"].as_array().unwrap().contains(it)));
}
