//! What the benchmark's shapes cost, as far as that can be counted: passes, reads, writes and bytes.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Link, Scenario, eventually, manifests::*, members};

use crate::says;

fn join(fleet: &Scenario, name: &str, kubeconfig: &Value) {
    let secret = secret(name, json!({"kubeconfig": kubeconfig.to_string()}));
    fleet.hub.apply(&[secret, cluster(name, json!({"du": "true"}), json!({"name": name}))]);
}

/// A fleet of one simulated member, which counts its requests.
fn with_simulated_member(name: &'static str, number: u32, delay: Duration) -> (Scenario, Arc<members::Network>) {
    let (fleet, network) = (Scenario::with_members(name, 0), members::Network::new(delay));
    join(&fleet, "edge", &Cluster::runtime().block_on(members::start(number, &network)));
    (fleet, network)
}

fn config_maps(count: usize, value: &str) -> Vec<Value> {
    (0..count).map(|number| config_map(&format!("map-{number:03}"), value)).collect()
}

fn wait_until_checked(fleet: &Scenario, rollouts: usize) {
    eventually(|| {
        let checked = fleet.operator.log().matches("each of its clusters has been looked at").count();
        if checked >= rollouts { Ok(()) } else { Err(format!("{checked} rollouts have been checked")) }
    });
}

#[test]
fn settled_rollouts_add_no_reads_to_a_restart_and_no_passes_to_an_edit() {
    let (mut fleet, network) = with_simulated_member("neighbours", 1, Duration::from_millis(50));
    let policy =
        |fleet: &Scenario, name: &str, tag| fleet.policy(name, &[config_map(name, tag), deployment(name, tag)]);
    let names: Vec<_> = (0..30).map(|number| format!("app-{number}")).collect();
    fleet
        .hub
        .apply(&Vec::from_iter(names.iter().flat_map(|name| [policy(&fleet, name, "1"), rollout(name, json!({}))])));
    names.iter().for_each(|name| drop(fleet.wait_for(name, 1, "Succeeded")));

    let before = network.reads();
    fleet.restart_operator(&[]);
    wait_until_checked(&fleet, names.len());
    // The version; and for each kind its discovery, its list and its watch. A busy machine may add a probe or two.
    let reads = network.reads() - before;
    assert!(reads <= 11, "{reads} reads");

    let passes = || {
        let metrics = fleet.operator.get("/metrics").unwrap();
        let line = metrics.split(r#"tranche_reconcile_duration_seconds_count{controller="target"} "#).nth(1).unwrap();
        line.lines().next().unwrap().parse::<u32>().unwrap()
    };
    // The first edit lets the passes that the restart began come to an end.
    let edit = |revision: u64, tag| {
        let before = passes();
        fleet.hub.apply(&[policy(&fleet, "app-0", tag)]);
        fleet.wait_for("app-0", revision, "Succeeded");
        passes() - before
    };
    let (_, passes) = (edit(2, "2"), edit(3, "3"));
    assert!(passes < 10, "{passes} passes");
}

#[test]
fn an_idle_member_is_asked_one_short_question_at_a_time() {
    let (fleet, network) = with_simulated_member("idle-probes", 3, Duration::ZERO);
    fleet.hub.apply(&[fleet.policy("web", &config_maps(3, "1")), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = network.reads();
    eventually(|| if network.probes() > 0 { Ok(()) } else { Err("it has not been probed".into()) });
    assert_eq!(network.reads() - before, 1);
}

#[test]
fn objects_that_cannot_need_each_other_are_applied_side_by_side_within_a_bound() {
    let (fleet, network) = with_simulated_member("side-by-side", 2, Duration::from_millis(200));
    fleet.hub.apply(&[fleet.policy("web", &config_maps(100, "1")), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let most = network.most_writes_in_flight();
    assert!((5..=20).contains(&most), "{most} writes were in flight");
}

#[test]
fn nothing_more_starts_after_a_refusal_among_writes_in_flight() {
    let fleet = Scenario::with_members("refused-beside", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let mut objects = config_maps(200, "1");
    objects[0]["data"] = json!({"not a key": "1"});
    objects.push(deployment("web", "1"));
    says(&fleet.release(&objects, json!({}), (1, "TooManyFailures"))["clusters"][0]["message"], "map-000");
    // Those that were started before the refusal came back have landed.
    assert!(!member.has("configmaps/map-199") && !member.has("deployments/web"));

    objects[0] = config_map("map-000", "1");
    fleet.release(&objects, json!({}), (2, "Succeeded"));
    let writes = member.operator_writes();
    let of = |resource: &'static str| writes.iter().filter(move |write| write.resource == resource);
    assert!(of("configmaps").map(|write| write.received).max() < of("deployments").map(|write| write.received).min());
}

#[test]
fn a_refusal_that_takes_no_call_stops_the_writes_that_were_queued_beside_it() {
    let fleet = Scenario::with_members("refused-at-once", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let service = |name: &str, address: &str| {
        let spec = json!({"clusterIP": address, "ports": [{"port": 80}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    };
    fleet.release(&[service("first", "None")], json!({}), (1, "Succeeded"));
    let status = fleet.release(&[service("first", ""), service("second", "")], json!({}), (2, "TooManyFailures"));
    says(&status["clusters"][0]["message"], "the Service is headless");
    assert!(!member.has("services/second"));
}

#[test]
fn editing_one_override_writes_no_other_overrides_status() {
    let fleet = Scenario::with_members("many-overrides", 1);
    fleet.roll_out_to_one(json!({}));
    let one = |number: usize, value: &str| {
        let name = format!("map-{number:03}");
        let selectors = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name}]);
        with_spec(
            override_of(&name, "ConfigMap", &[], set("/data/value", json!(value))),
            json!({"resourceSelectors": selectors}),
        )
    };
    let all_are_out = |list: &Value| {
        let is_out = |it: &Value| {
            it["status"]["conditions"][0]["reason"] == "Succeeded"
                && it["status"]["observedGeneration"] == it["metadata"]["generation"]
        };
        list["items"].as_array().unwrap().iter().all(is_out)
    };
    fleet.hub.apply(&Vec::from_iter((0..20).map(|number| one(number, "a"))));
    fleet.release(&config_maps(20, "1"), json!({}), (1, "Succeeded"));
    let before = fleet.hub.wait_for("fleetoverrides", all_are_out);

    fleet.hub.apply(&[one(0, "b")]);
    fleet.wait_for("web", 2, "Succeeded");
    let after = fleet.hub.wait_for("fleetoverrides", all_are_out);
    assert_eq!(after["items"].as_array().unwrap()[1..], before["items"].as_array().unwrap()[1..]);
}

#[test]
fn a_workload_that_flaps_is_reported_as_unready_with_about_a_write_a_second() {
    let fleet = Scenario::with_members("flapping", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let widget = json!({"apiVersion": "flapping.example.com/v1", "kind": "Flapper", "metadata": {"name": "web"}});
    let policy = fleet.policy("web", &[schemaless_crd("flapping.example.com/v1", "Flapper", "Namespaced"), widget]);
    let path = "/apis/flapping.example.com/v1/namespaces/flapping/flappers/web/status";
    let wire = Cluster::runtime().block_on(tranche_e2e::Wire::open(&kubeconfig(member.plane.kubeconfig())));
    let set_ready = |status: &str| {
        let patch = json!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": status}]}});
        let (code, _) = Cluster::runtime().block_on(wire.try_call("MERGE", path, patch));
        if code == 200 { Ok(()) } else { Err(format!("status {code}")) }
    };
    fleet.hub.apply(&[policy]);
    eventually(|| set_ready("True"));
    fleet.wait_for("web", 1, "Succeeded");

    let writes =
        || fleet.hub.operator_writes().iter().filter(|write| write.resource == "rollouttargets").count() as u64;
    let (before, began) = (writes(), std::time::Instant::now());
    for status in ["True", "False"].repeat(100) {
        set_ready(status).unwrap();
    }
    fleet.wait_for_status("web", |status| status["readiness"]["state"] != "Ready");
    let (written, seconds) = (writes() - before, began.elapsed().as_secs());
    assert!(written <= 2 * seconds + 3, "{written} writes in {seconds} s");
    set_ready("True").unwrap();
    fleet.wait_for_status("web", |status| status["readiness"]["state"] == "Ready");
}

fn kubeconfig(file: &std::path::Path) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

#[test]
fn a_large_crd_is_applied_and_repaired_whole_and_is_listed_gzipped() {
    let mut fleet = Scenario::dialled("large-crd", 0);
    let member = Cluster::new(fleet.hub.sandbox, &fleet.hub.sandbox.members()[0], fleet.name);
    let link = Cluster::runtime().block_on(Link::start(kubeconfig(member.plane.operator_kubeconfig())));
    join(&fleet, "edge", link.kubeconfig());
    let (mut crd, description) =
        (schemaless_crd("large.example.com/v1", "Manual", "Cluster"), "Read it. ".repeat(80_000));
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = json!(description);
    fleet.hub.try_apply(tranche_e2e::tranche(&["pack", "web", "-f", "-"], crd.to_string()).ok()).ok();
    fleet.hub.apply(&[rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");

    let patch =
        json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "gone"}]);
    member.kubectl_with(&["patch", "crd/manuals.large.example.com", "--type=json", "-p", &patch.to_string()], "").ok();
    eventually(|| {
        let found = member.kubectl("get crd/manuals.large.example.com -o jsonpath={..openAPIV3Schema.description}");
        if found == description { Ok(()) } else { Err(format!("the description has {} bytes", found.len())) }
    });

    fleet.operator.process.kill().unwrap();
    // A new link, so that nothing of the old operator's is counted.
    let link = Cluster::runtime().block_on(Link::start(kubeconfig(member.plane.operator_kubeconfig())));
    join(&fleet, "edge", link.kubeconfig());
    fleet.restart_operator(&[]);
    wait_until_checked(&fleet, 1);
    // The list has the CRDs that other scenarios have left on this member too.
    assert!(link.bytes() < description.len() as u64 / 2, "{} bytes", link.bytes());
    member.kubectl("delete crd/manuals.large.example.com --wait=false");
}
