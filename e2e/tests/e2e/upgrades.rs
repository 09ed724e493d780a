//! Upgrades of OpenShift and of its operators, on real API servers, with stand-ins for their controllers.

pub mod openshift;

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*, repository};

use self::openshift::OpenShift;
use crate::{each, outside, says};

fn read(member: &Cluster, words: &str) -> Value {
    serde_json::from_str(&member.kubectl(&format!("get {words} -o json"))).unwrap()
}

fn asked(member: &Cluster) -> Value {
    read(member, "clusterversion/version")["spec"]["desiredUpdate"]["version"].take()
}

pub fn cluster_version(version: &str) -> Value {
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"},
        "spec": {"desiredUpdate": {"version": version}}})
}

#[test]
fn the_example_upgrades_a_platform_an_operator_and_a_configuration_through_a_reboot() {
    let mut fleet = Scenario::begin("upgrade-example");
    let sites = [1, 2].map(|number| OpenShift::install(fleet.spoke(number), "4.18.3"));
    sites[0].hold_at(64);
    fleet.hub.kubectl("label fcl spoke1 spoke2 env=production");
    fleet.hub.kubectl("label fcl spoke1 canary=true");
    let example = std::fs::read_to_string(repository().join("examples/platform-upgrade.yaml")).unwrap();
    let at_any_hour =
        example.replace("0 22 * * *", "0 * * * *").replace("  strategy:\n", "  strategy:\n    settle: 0s\n");
    fleet.hub.try_apply(at_any_hour).ok();

    let status = fleet.wait_for_status("upgrade", |status| status["clusters"][0]["upgrade"]["percent"] == 64);
    let message = "Working towards 4.19.1: 512 of 800 done (64% complete)";
    let upgrade = json!({"from": "4.18.3", "to": "4.19.1", "percent": 64, "message": message});
    assert_eq!(status["clusters"][0]["upgrade"], upgrade);
    assert_eq!(status["clusters"][0]["backup"], json!({"state": "compliant", "message": "2 objects saved"}));
    assert_eq!(each(&status, "state"), ["inProgress", "notApplied"]);
    assert!(fleet.tranche("status upgrade").ok().contains("2 objects saved  4.18.3 → 4.19.1 64%"));
    let described = fleet.tranche("describe cluster/spoke1").ok();
    assert!(described.contains(message) && described.contains("Backup: compliant, 2 objects saved"), "{described}");
    assert_eq!(read(fleet.spoke(1), "subscriptions -A")["items"], json!([]));

    fleet.stop(1);
    fleet.restart_operator(&[]);
    let away = fleet.wait_for_message("upgrade", "It may be restarting, and is waited for until its timeout");
    assert_eq!([&away["state"], &away["upgrade"]], [&json!("inProgress"), &upgrade]);
    fleet.heal_members();
    sites[0].hold_at(100);

    let status = fleet.wait_for("upgrade", 1, "Succeeded");
    for (cluster, member) in status["clusters"].as_array().unwrap().iter().zip(&fleet.members) {
        assert_eq!([&cluster["upgrade"]["percent"], &cluster["upgrade"]["from"]], [&json!(100), &json!("4.18.3")]);
        let update = json!({"version": "4.19.1", "image": "", "force": false});
        let spec = json!({"clusterID": "own", "channel": "stable-4.19", "desiredUpdate": update});
        assert_eq!(read(member, "clusterversion/version")["spec"], spec);
        assert_eq!(read(member, "machineconfigpool/worker")["status"]["updatedMachineCount"], 3);
        assert_eq!(read(member, "-n openshift-ptp subscription/ptp")["status"]["installedCSV"], "ptp-operator.v4.19");
        assert_eq!(read(member, "-n openshift-ptp configmap/clock")["data"]["site"], cluster["name"]);
    }
    let restored = fleet.tranche("restore upgrade --cluster spoke1 --yes").ok();
    assert!(restored.matches("is left as it is").count() == 2 && restored.contains("Nothing to restore"), "{restored}");
    assert_eq!(asked(fleet.spoke(1)), "4.19.1");
}

#[test]
fn a_platform_is_not_taken_back_by_a_rollback_a_revert_or_a_repair_and_is_never_deleted() {
    let fleet = Scenario::with_members("upgrade-final", 1);
    let (member, _site) = (fleet.spoke(1), OpenShift::install(fleet.spoke(1), "4.18.3"));
    let release = |platform: Value, value: &str| {
        let platform = with_spec(fleet.policy("platform", &[platform]), json!({"existing": "Adopt"}));
        let both = json!({"policies": ["platform", "web"], "deletionPolicy": "Delete", "strategy": {"settle": "1s"}});
        let web = fleet.policy("web", &[namespace(fleet.name), config_map("settings", value)]);
        fleet.hub.apply(&[platform, web, with_spec(rollout_to("web", &["spoke1"]), both)]);
    };
    let succeeds = |after: u64| {
        let status =
            fleet.wait_for_status("web", |it| it["phase"] == "Succeeded" && it["revision"].as_u64() > Some(after));
        status["revision"].as_u64().unwrap()
    };
    release(cluster_version("4.18.3"), "1");
    let first = succeeds(0);
    release(cluster_version("4.19.1"), "2");
    member.wait_for("configmaps/settings", |it| it["data"]["value"] == "2");
    succeeds(first);
    fleet.tranche(&format!("rollback web --to {first}")).ok();
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");
    assert_eq!([asked(member), member.get("configmaps/settings")["data"]["value"].take()], ["4.19.1", "1"]);

    release(cluster_version("4.18.9"), "2");
    let refused = fleet.wait_for_message("web", "has gone on to 4.19.1, and is never taken back to 4.18.9");
    assert_eq!([&refused["state"], &refused["reason"], &asked(member)], ["failed", "Rejected", "4.19.1"]);

    release(cluster_version("4.19.2"), "2");
    fleet.wait_for_status("web", |it| it["phase"] == "Succeeded" && it["clusters"][0]["upgrade"]["to"] == "4.19.2");
    member.patch("clusterversion/version", json!({"spec": {"desiredUpdate": {"version": "4.20.0"}}}));
    let kept = |it: &Value| it["status"]["drift"][0]["outcome"] == "Reported";
    says(&fleet.hub.wait_for("rollouttargets/web.spoke1", kept)["status"]["drift"][0]["message"], "never taken back");

    assert_eq!(asked(member), "4.20.0");
    fleet.hub.kubectl("delete cgr web --timeout=60s");
    assert_eq!((asked(member), member.has("configmaps/settings")), (json!("4.20.0"), false));
}

#[test]
fn only_the_named_version_of_an_operator_is_approved() {
    let fleet = Scenario::with_members("upgrade-olm", 1);
    let (member, _site) = (fleet.spoke(1), OpenShift::install(fleet.spoke(1), "4.18.3"));
    let subscription = |name: &str, channel: &str, approved: &str| {
        let object = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": {"name": name},
            "spec": {"name": name, "channel": channel, "installPlanApproval": "Manual"}});
        annotated(object, "tranche.dev/approve-csv", &format!("{name}.v{approved}"))
    };
    let release = |subscriptions: &[Value]| {
        let objects = [&[namespace(fleet.name)], subscriptions].concat();
        fleet.hub.apply(&[fleet.policy("olm", &objects), rollout_to("olm", &["spoke1"])]);
    };
    let installed = |name: &str| read(member, &format!("subscription/{name}"))["status"]["installedCSV"].take();
    let is_approved = |plan: &str| read(member, &format!("installplan/{plan}"))["spec"]["approved"] == true;
    release(&[subscription("a", "1", "1"), subscription("b", "1", "1")]);
    fleet.wait_for("olm", 1, "Succeeded");

    release(&[subscription("a", "1", "1"), subscription("b", "3", "2")]);
    fleet.wait_for_message("olm", "b.v2 is not installed yet: OLM offers b.v3 instead, which is not approved");
    release(&[subscription("a", "2", "2"), subscription("b", "3", "2")]);
    fleet.wait_for_message("olm", "it would also install b.v3");
    assert!(!is_approved("install-b.v3") && !is_approved("install-a.v2-b.v3"));
    assert_eq!([installed("a"), installed("b")], ["a.v1", "b.v1"]);

    release(&[subscription("a", "2", "2"), subscription("b", "3", "3")]);
    fleet.wait_for("olm", 4, "Succeeded");
    assert_eq!(
        ([installed("a"), installed("b")], is_approved("install-b.v3")),
        ([json!("a.v2"), json!("b.v3")], false)
    );

    // One that is not this rollout's.
    member.apply(&[subscription("c", "2", "1")]);
    release(&[subscription("a", "3", "3"), subscription("b", "3", "3")]);
    fleet.wait_for_message("olm", "it would also install c.v2");
}

/// Converts some of TALM's samples, and lets the rollouts go.
fn convert(fleet: &Scenario, samples: &[&str], rollouts: &[&str]) -> String {
    let files: Vec<_> = samples.iter().map(|name| outside(&format!("cases/import/talm/{name}.yaml"))).collect();
    let ran = fleet.tranche(&format!("import -f {}", files.join(" ")));
    let notes = ran.stderr.clone();
    fleet.hub.try_apply(ran.ok()).ok();
    for name in rollouts {
        fleet.hub.patch(&format!("cgr/{name}"), json!({"spec": {"suspend": false, "strategy": {"settle": "0s"}}}));
    }
    notes
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn talms_upgrade_sample_runs() {
    let fleet = Scenario::begin("talm-upgrade");
    let _site = OpenShift::install(fleet.spoke(1), "4.9.0");
    fleet.hub.apply(&[cluster("sno", json!({"name": "sno"}), json!({"name": "spoke1"}))]);
    convert(&fleet, &["clustergroupupgrade1", "upgrade-policy"], &["test"]);
    let upgrade = fleet.wait_for("test", 1, "Succeeded")["clusters"][0]["upgrade"].take();
    assert_eq!(
        [&upgrade["from"], &upgrade["to"], &upgrade["percent"]],
        [&json!("4.9.0"), &json!("4.9.4"), &json!(100)]
    );
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn talms_precaching_sample_runs() {
    let fleet = Scenario::begin("talm-precache");
    let (member, _site) = (fleet.spoke(1), OpenShift::install(fleet.spoke(1), "4.9.0"));
    member.apply(&["openshift-marketplace", "openshift-logging"].map(namespace));
    fleet.hub.apply(&[cluster("my-cluster", json!({}), json!({"name": "spoke1"}))]);
    let samples = ["cgu-precache", "cluster-version-parent-policy", "operator-parent-policy", "catsrc-parent-policy"];
    assert!(convert(&fleet, &samples, &["test"]).contains("ClusterVersion PlatformUpgrade is renamed to version"));
    let cluster = fleet.wait_for("test", 1, "Succeeded")["clusters"][0].take();
    assert_eq!([&cluster["preCache"]["state"], &cluster["upgrade"]["to"]], ["compliant", "4.9.11"]);
    assert!(read(member, "-n openshift-logging subscription/cluster-logging")["status"]["installedCSV"].is_string());
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn talms_blocking_samples_run_one_after_another() {
    let fleet = Scenario::begin("talm-blocking");
    let sites: Vec<_> = fleet.members.iter().map(|member| OpenShift::install(member, "4.9.0")).collect();
    sites[5].hold_at(50);
    let samples = [
        "blocking-mechanisms",
        "policy1-common-cluster-version-policy",
        "policy2-common-pao-sub-policy",
        "policy3-common-ptp-sub-policy",
        "policy4-common-sriov-sub-policy",
    ];
    convert(&fleet, &samples, &["cgu-a", "cgu-b", "cgu-c"]);
    fleet.wait_for_status("cgu-c", |status| status["clusters"][0]["upgrade"]["percent"] == 50);
    ["cgu-a", "cgu-b"].iter().for_each(|name| drop(fleet.wait_for(name, 1, "WaitingForDependency")));
    assert!(fleet.members[..5].iter().all(|member| asked(member) == "4.9.0"));
    sites[5].hold_at(100);
    let [a, b] = ["cgu-a", "cgu-b"].map(|name| fleet.wait_for(name, 1, "Succeeded"));
    assert!(each(&b, "startedAt").iter().min() >= each(&a, "completedAt").iter().max());
    assert!(fleet.members.iter().all(|member| asked(member) == "4.9.8"));
}
