//! Delivery as ManifestWork. The work agent is a stand-in, unless the variables in CONTRIBUTING.md name the real one.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, ManagedCluster, Operator, Release, Scenario, eventually, manifests::*};

use crate::{each, says};

/// A fleet that takes in the ManagedClusters of its set, run by a release of the chart.
fn begin(name: &'static str) -> (Scenario, Release) {
    let mut fleet = Scenario::begin(name);
    fleet.operator.process.kill().unwrap();
    ManagedCluster::install(&fleet.hub);
    let source = json!({"kind": "open-cluster-management", "clusterSet": name, "fleet": name});
    let release = Release::install(&fleet.hub, json!({"clustersFrom": [source], "log": {"level": "debug"}}));
    restart(&mut fleet);
    (fleet, release)
}

/// With the release's token, and without its Lease, which a killed operator would keep for a while.
fn restart(fleet: &mut Scenario) {
    fleet.operator.process.kill().unwrap();
    let program = (tranche_e2e::binary(), &*fleet.hub.kubeconfig_of("tranche"));
    let source = format!("--clusters-from=open-cluster-management:{0}={0}", fleet.name);
    fleet.operator = Operator::start_as(fleet.hub.sandbox, program, fleet.name, &[&source]);
}

fn join(fleet: &Scenario, number: usize) -> ManagedCluster {
    let managed = ManagedCluster::join(fleet, number, json!({"site": "far"}));
    reason(fleet, &managed.name, "Connected");
    managed
}

#[track_caller]
fn reason(fleet: &Scenario, cluster: &str, reason: &str) -> Value {
    fleet.hub.wait_for(&format!("fleetclusters/{cluster}"), |it| it["status"]["conditions"][0]["reason"] == reason)
}

fn mark(member: &Cluster, object: &str, key: &str) -> Value {
    member.get(object)["metadata"]["annotations"][format!("tranche.dev/{key}")].clone()
}

#[test]
fn a_mixed_fleet_rolls_out_halts_and_is_removed() {
    let (mut fleet, _release) = begin("ocm-mixed");
    let (first, second) = (join(&fleet, 1), join(&fleet, 2));
    let cluster = fleet.hub.get("fleetclusters/ocm-mixed-1");
    assert_eq!([&cluster["metadata"]["labels"]["site"], &cluster["status"]["kubernetesVersion"]], ["far", "v1.34.0"]);
    let strategy = json!({"canaries": [first.name], "maxConcurrency": 2});
    let plan = rollout(
        "web",
        json!({"clusterSelector": {"matchLabels": {"du": null, "site": "far"}}, "clusters": ["spoke3"],
        "strategy": strategy, "deletionPolicy": "Delete", "preCache": {}}),
    );
    fleet.hub.apply(&[fleet.web("1"), plan]);
    let status = fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(each(&status, "readiness"), ["Ready"; 3]);
    let pulled: Vec<_> = each(&status, "preCache").iter().map(|it| it.contains("skipped")).collect();
    assert_eq!(pulled, [true, true, false]);
    assert_eq!(fleet.tags(), ["1", "1", "1", "-", "-", "-"]);
    assert_eq!(fleet.spoke(2).get("deployments/web")["status"]["availableReplicas"], 2);
    first.wait_for_works(2);

    // Revision 1 is ready on the canary all the while, and that must not count for revision 2.
    fleet.cordon(1);
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "4s"}}}));
    fleet.hub.apply(&[fleet.web("2")]);
    says(&fleet.wait_for("web", 2, "CanaryFailed")["clusters"][0]["message"], "Deployment ocm-mixed/web: ");
    fleet.wait_for_message("web", "1 of 2 pods are updated");
    assert_eq!(fleet.tags(), ["2", "1", "1", "-", "-", "-"]);
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "5m"}}}));
    let generations = || second.works().iter().map(|it| it["metadata"]["generation"].as_u64().unwrap()).sum::<u64>();
    let before = generations();
    restart(&mut fleet);
    fleet.heal_members();
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!((fleet.tags(), generations()), (["2", "2", "2", "-", "-", "-"].map(String::from).to_vec(), before + 1));

    // A deletion is seen and put right. A work that is deleted takes nothing along, and is made again.
    fleet.spoke(2).kubectl("delete deployment web");
    let target =
        fleet.hub.wait_for("rollouttargets/web.ocm-mixed-2", |it| it["status"]["drift"][0]["outcome"] == "Repaired");
    assert_eq!(target["status"]["drift"][0]["change"], "Deleted");
    let uid = fleet.spoke(1).get("deployments/web")["metadata"]["uid"].take();
    first.hub.kubectl("delete manifestworks --all --wait=false");
    first.hub.wait_for("manifestworks", |list| {
        let applies =
            |it: &&Value| it["metadata"]["deletionTimestamp"].is_null() && it.to_string().contains("ServerSideApply");
        list["items"].as_array().unwrap().iter().filter(applies).count() == 2
    });
    assert_eq!(fleet.spoke(1).get("deployments/web")["metadata"]["uid"], uid);
    assert!(fleet.tranche("drift web").ok().contains("Open Cluster Management: ocm-mixed-1, ocm-mixed-2"));
    assert!(fleet.tranche("describe fcl/ocm-mixed-1").ok().contains("ManagedCluster ocm-mixed-1"));

    first.set_available(false);
    reason(&fleet, &first.name, "Unreachable");
    fleet.wait_for_status("web", |status| status["readiness"]["unknown"] == 1);
    first.set_available(true);
    fleet.wait_for_status("web", |status| status["readiness"]["ready"] == 3);

    fleet.hub.kubectl("delete cgr web --wait=false");
    fleet.hub.wait_for("clustergrouprollouts/web", Value::is_null);
    assert_eq!(fleet.tags(), ["-"; 6]);
    let namespace = fleet.spoke(1).get("namespaces/ocm-mixed");
    assert_eq!(
        (&namespace["status"]["phase"], mark(fleet.spoke(1), "namespaces/ocm-mixed", "owner")),
        (&json!("Active"), Value::Null)
    );
    [first, second].iter().for_each(|managed| managed.wait_for_works(0));
}

#[test]
fn only_what_tranche_made_is_deleted_and_an_object_has_one_owner() {
    let (fleet, _release) = begin("ocm-owner");
    let (mut managed, member) = (join(&fleet, 1), fleet.spoke(1));
    member.apply(&[namespace(fleet.name), config_map("theirs", "0")]);
    let (to, large) = (|name| rollout_to(name, &["ocm-owner-1"]), "x".repeat(300 << 10));
    let put = |name: &str, objects: &[Value]| {
        fleet.hub.kubectl_with(&["apply", "--server-side", "-f", "-"], fleet.policy(name, objects).to_string()).ok();
    };
    let patch = |name| annotated(config_map(name, "1"), "tranche.dev/ownership", "patch");
    let later = |object| annotated(object, "tranche.dev/wave", "1");
    let kept = annotated(config_map("kept", "1"), "tranche.dev/prune", "false");
    let objects =
        [config_map("theirs", "1"), kept, config_map("a", &large), config_map("b", &large), config_map("moves", "1")];
    put("old", &[&objects[..], &[patch("patched"), later(config_map("later", "1"))]].concat());
    fleet.hub.apply(&[to("old")]);
    fleet.wait_for_message("old", "it does not exist, and with tranche.dev/ownership: patch it is not created");
    assert!(!member.has("configmaps/patched") && !member.has("configmaps/later"));
    member.apply(&[config_map("patched", "0")]);
    let work_of = |managed: &ManagedCluster, name: &str| {
        managed
            .works()
            .into_iter()
            .find(|it| it["spec"]["workload"]["manifests"][0]["metadata"]["name"] == name)
            .unwrap_or_default()
    };
    fleet.wait_for("old", 1, "Succeeded");
    assert!(managed.works().iter().all(|work| work["spec"]["workload"].to_string().len() < 500 << 10));

    // Someone makes an object after the agent has found it absent, and before the agent applies it.
    put("race", &[patch("gate"), later(config_map("contested", "1"))]);
    fleet.hub.apply(&[to("race")]);
    fleet.wait_for_message("race", "it is not created");
    managed.stop_agent();
    put("race", &[config_map("contested", "1")]);
    eventually(|| {
        Some(work_of(&managed, "contested")).filter(|it| it["metadata"]["generation"] == 2).ok_or("not sent".into())
    });
    member.apply(&[config_map("contested", "0")]);
    managed.start_agent();
    fleet.wait_for("race", 2, "Succeeded");
    assert_eq!(
        [mark(member, "configmaps/contested", "created"), mark(member, "configmaps/later", "created")],
        [Value::Null, json!("true")]
    );

    let uid = member.get("configmaps/moves")["metadata"]["uid"].take();
    put("race", &[config_map("moves", "2")]);
    assert_eq!(fleet.wait_for_message("race", "it belongs to the rollout ocm-owner/old")["reason"], "Conflict");
    put("old", &[job("once", "1")]);
    fleet.wait_for("old", 2, "Succeeded");
    fleet.wait_for("race", 3, "Succeeded");
    let moved = member.get("configmaps/moves");
    assert_eq!([&moved["metadata"]["uid"], &moved["data"]["value"]], [&uid, &json!("2")]);
    assert_eq!(["a", "b", "later"].map(|name| member.has(&format!("configmaps/{name}"))), [false; 3]);
    for left in ["theirs", "kept", "patched", "contested"].map(|name| member.get(&format!("configmaps/{name}"))) {
        assert_eq!(left["data"]["value"], "1", "{left}");
        assert!(
            !left["metadata"].to_string().contains("tranche.dev/owner\"")
                && left["metadata"]["ownerReferences"].is_null(),
            "{left}"
        );
    }

    // The agent would run a finished Job again once it was cleaned up. A changed one is made anew.
    eventually(|| {
        work_of(&managed, "once").to_string().contains("ReadOnly").then_some(()).ok_or("it is still applied".into())
    });
    put("old", &[job("once", "2")]);
    fleet.wait_for("old", 3, "Succeeded");
    says(&member.get("jobs/once")["spec"]["template"]["spec"]["containers"][0]["image"], "once:2");

    // A cluster that leaves the set keeps its objects, and loses its works.
    fleet.hub.kubectl("label managedcluster ocm-owner-1 cluster.open-cluster-management.io/clusterset-");
    reason(&fleet, &managed.name, "Unauthorized");
    fleet.hub.kubectl("delete fcl ocm-owner-1");
    managed.wait_for_works(0);
    assert!(member.has("configmaps/moves") && member.has("jobs/once"));
}

#[test]
fn an_agent_left_to_itself_takes_nobodys_object_and_lands_no_revision_that_was_rolled_back() {
    let (fleet, _release) = begin("ocm-alone");
    let (mut managed, member) = (join(&fleet, 1), fleet.spoke(1));
    member.apply(&[namespace(fleet.name)]);
    let release = |objects: &[Value]| fleet.hub.apply(&[fleet.policy("web", objects)]);
    let typed = |type_: &str| with(secret("login", json!({})), json!({"type": type_}));
    release(&[config_map("late", "1"), typed("Opaque")]);
    fleet.hub.apply(&[rollout_to("web", &[&managed.name])]);
    fleet.wait_for("web", 1, "Succeeded");

    release(&[config_map("late", "1"), typed("example.com/refused")]);
    fleet.wait_for_message("web", "To have it made anew");
    fleet.tranche("rollback web").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");
    assert!(!json!(managed.works()).to_string().contains(r#""type":"example.com/refused""#));

    release(&[config_map("late", "1"), typed("Opaque"), with(config_map("never", "1"), json!({"typo": 1}))]);
    fleet.wait_for("web", 3, "TooManyFailures");
    assert_eq!(fleet.tranche("drift web -o json").ok().trim(), "[]");

    managed.stop_agent();
    member.kubectl("delete configmap late");
    member.apply(&[config_map("late", "mine")]);
    release(&[config_map("late", "2"), typed("Opaque")]);
    managed.hub.wait_for("manifestworks", |list| list.to_string().contains(r#""value":"2""#));
    managed.start_agent();
    fleet.wait_for("web", 4, "Succeeded");
    member.wait_for("configmaps/late", |it| it["metadata"]["annotations"]["tranche.dev/created"].is_null());
    release(&[typed("Opaque")]);
    fleet.wait_for("web", 5, "Succeeded");
    assert_eq!(member.get("configmaps/late")["data"]["value"], "2");
}

#[test]
fn what_cannot_be_done_is_refused_before_any_write_and_no_secret_shows() {
    let (mut fleet, _release) = begin("ocm-refuse");
    let (managed, member) = (join(&fleet, 1), fleet.spoke(1).clone());
    member.apply(&[namespace(fleet.name)]);
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "ready": "true"});
    let subscription =
        json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": {"name": "a"}});
    let large =
        [fleet.policy("large", &[config_map("a", &"x".repeat(500 << 10))]), rollout_to("large", &[&managed.name])];
    let planned = fleet.tranche_with("plan -f -", &large);
    assert!(planned.stdout.contains("an object of more than 498 KiB"), "{planned:?}");
    let cases = [
        ("inform", json!({"remediation": "Inform"}), "remediation: Inform"),
        ("adopt", json!({"existing": "Adopt"}), "existing: Adopt"),
        ("report", json!({"drift": {"mode": "Report"}}), "drift.mode"),
        ("retain", json!({"drift": {"retain": [{"kind": "ConfigMap", "paths": ["/data/value"]}]}}), "drift.retain"),
        ("absent", json!({"absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "old"}]}), "absent"),
        ("check", json!({"healthChecks": [check]}), "a health check"),
        (
            "brief",
            json!({"manifests": [with_spec(job("brief", "1"), json!({"ttlSecondsAfterFinished": 0}))]}),
            "under 60",
        ),
        ("approve", json!({"manifests": [annotated(subscription, "tranche.dev/approve-csv", "a.v1")]}), "approve-csv"),
        ("account", json!({}), "serviceAccount"),
    ];
    let files = cases.iter().flat_map(|(name, spec, _)| {
        let account = (*name == "account").then(|| json!({"namespace": "a", "name": "b"}));
        let plan = with_spec(rollout_to(name, &[&managed.name]), json!({"serviceAccount": account}));
        [with_spec(fleet.policy(name, &[config_map(name, "1")]), spec.clone()), plan]
    });
    let files: Vec<_> = files.collect();
    let planned = fleet.tranche_with("plan -f -", &files);
    fleet.hub.apply(&files);
    for (name, _, words) in cases {
        assert!(planned.code == Some(1) && planned.stdout.contains(words), "{planned:?}");
        let cluster = fleet.wait_for_message(name, words);
        assert_eq!([&cluster["state"], &cluster["reason"]], ["failed", "Rejected"]);
    }
    assert_eq!(managed.works(), [] as [Value; 0]);
    let saved = with_spec(rollout_to("saved", &[&managed.name]), json!({"backup": {}}));
    fleet.hub.apply(&[fleet.policy("saved", &[config_map("saved", "1")]), saved]);
    assert_eq!(fleet.wait_for_message("saved", "Open Cluster Management")["reason"], "BackupFailed");
    assert!(!member.has("configmaps/saved"));

    let typed = |value: Value| with(secret("login", json!({"password": "hunter2"})), json!({"type": value}));
    fleet.hub.apply(&[fleet.policy("login", &[typed(json!("Opaque"))]), rollout_to("login", &[&managed.name])]);
    fleet.wait_for("login", 1, "Succeeded");
    fleet.hub.apply(&[fleet.policy("login", &[typed(json!("example.com/hunter2"))])]);
    assert_eq!(fleet.wait_for_message("login", "the member refused type")["reason"], "Rejected");
    let told = fleet.hub.kubectl("get cgr,rollouttargets,events -o json") + &fleet.operator.log();
    assert!(!told.contains("hunter2") && !told.contains("aHVudGVyMg"), "{told}");
    fleet.hub.apply(&[
        fleet.policy("login", &[annotated(typed(json!("example.com/other")), "tranche.dev/replace", "true")])
    ]);
    fleet.wait_for("login", 3, "Succeeded");
    assert_eq!(member.get("secrets/login")["type"], "example.com/other");

    // A FleetCluster gives no more than the operator's flags do, and the chart's default roles are enough for the rest.
    let foreign = ManagedCluster::join(&fleet, 2, json!({"cluster.open-cluster-management.io/clusterset": "other"}));
    let by_hand = resource("FleetCluster", "foreign", json!({"openClusterManagement": {"clusterName": foreign.name}}));
    fleet.hub.apply(&[by_hand, fleet.web("1"), rollout_to("web", &["foreign"])]);
    assert_eq!(fleet.wait_for_message("web", "--allow-cluster-set")["reason"], "Forbidden");
    assert!(foreign.works().is_empty() && !fleet.hub.has("fleetclusters/ocm-refuse-2"));
    fleet.restart_operator(&[]);
    reason(&fleet, &managed.name, "Unauthorized");
    fleet.restart_operator(&["--allow-cluster-set=global=ocm-refuse"]);
    fleet.hub.apply(&[fleet.policy("direct", &[namespace(fleet.name)]), rollout_to("direct", &["spoke3"])]);
    fleet.wait_for("direct", 1, "Succeeded");
}

/// No OpenShift or OLM runs: the test writes the statuses, under CRDs with no schema.
#[test]
fn an_upgrade_and_an_operator_are_waited_for_through_feedback() {
    let (fleet, _release) = begin("ocm-upgrade");
    let (managed, member) = (join(&fleet, 5), fleet.spoke(5));
    let (openshift, olm) = ("config.openshift.io/v1", "operators.coreos.com/v1alpha1");
    let object = |api: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let report = |what: &str, status: Value| {
        member
            .kubectl_with(
                &["patch", what, "--subresource=status", "--type=merge", "-p", &json!({"status": status}).to_string()],
                "",
            )
            .ok()
    };
    let completed = |version: &str| json!({"state": "Completed", "version": version});
    member.apply(&[namespace(fleet.name), schemaless_crd(openshift, "ClusterVersion", "Cluster")]);
    member.kubectl("wait --for=condition=Established crd --all");
    member.apply(&[object(openshift, "ClusterVersion", "version", json!({"channel": "stable"}))]);
    report("clusterversion/version", json!({"observedGeneration": 1, "history": [completed("4.18.3")]}));

    let version = object(openshift, "ClusterVersion", "version", json!({"desiredUpdate": {"version": "4.19.1"}}));
    let platform = fleet.policy("platform", &[annotated(version, "tranche.dev/ownership", "patch")]);
    let operators = fleet.policy("operators", &[object(olm, "Subscription", "ptp", json!({"name": "ptp"}))]);
    // Only the member knows this kind's plural and scope, and only once its CRD is there.
    let crd = json!({"metadata": {"name": "mice.ocm.example.com"}, "spec": {"names": {"plural": "mice"}}});
    let crd =
        annotated(with(schemaless_crd("ocm.example.com/v1", "Mouse", "Cluster"), crd), "tranche.dev/prune", "true");
    let mouse = object("ocm.example.com/v1", "Mouse", "grey", json!({}));
    let rest =
        fleet.policy("rest", &[mouse, crd, workload("StatefulSet", "db", "1"), workload("DaemonSet", "logs", "1")]);
    let plan = json!({"policies": ["platform", "operators", "rest"], "deletionPolicy": "Delete"});
    fleet.hub.apply(&[platform, operators, rest, with_spec(rollout_to("up", &[&managed.name]), plan)]);
    fleet.wait_for_message("up", "its controller has not seen the change yet");
    let progressing = json!({"type": "Progressing", "status": "True", "message": "64% complete"});
    let history = json!([{"state": "Partial", "version": "4.19.1"}, completed("4.18.3")]);
    report("clusterversion/version", json!({"observedGeneration": 2, "history": history, "conditions": [progressing]}));
    let upgrade = fleet.wait_for_message("up", "64% complete")["upgrade"].take();
    assert_eq!(upgrade, json!({"from": "4.18.3", "to": "4.19.1", "percent": 64, "message": "64% complete"}));
    // An agent that went on applying it would undo a later upgrade by hand.
    managed.hub.wait_for("manifestworks", |list| !list.to_string().contains("ServerSideApply"));

    // The upgrade brings kinds that the agent has said are not served.
    member.apply(&["Subscription", "ClusterServiceVersion"].map(|kind| schemaless_crd(olm, kind, "Namespaced")));
    member.kubectl("wait --for=condition=Established crd --all");
    report("clusterversion/version", json!({"history": [completed("4.19.1"), completed("4.18.3")], "conditions": []}));
    assert_eq!(fleet.wait_for_message("up", "its operator is not installed yet")["state"], "inProgress");
    member.apply(&[object(olm, "ClusterServiceVersion", "ptp.v1", json!({}))]);
    report("clusterserviceversion/ptp.v1", json!({"phase": "Installing"}));
    report("subscription/ptp", json!({"installedCSV": "ptp.v1", "currentCSV": "ptp.v1"}));
    fleet.wait_for_message("up", "ptp.v1: its phase is Installing");
    report("clusterserviceversion/ptp.v1", json!({"phase": "Succeeded"}));
    eventually(|| {
        member.kubectl_with(&["get", "mice", "grey"], "").code.filter(|code| *code == 0).ok_or("no Mouse".into())
    });
    report("mice/grey", json!({"conditions": [{"type": "Ready", "status": "False", "message": "asleep"}]}));
    fleet.wait_for_message("up", "Mouse grey: asleep");
    report("mice/grey", json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    fleet.wait_for("up", 1, "Succeeded");

    assert_eq!(member.get("statefulsets/db")["status"]["availableReplicas"], 1);
    assert_eq!(member.get("daemonsets/logs")["status"]["numberAvailable"], 1);

    fleet.hub.kubectl("delete cgr up --timeout=90s");
    managed.wait_for_works(0);
    let spec = member.kubectl("get clusterversion version -o jsonpath={.spec}");
    assert_eq!(spec, r#"{"channel":"stable","desiredUpdate":{"force":false,"image":"","version":"4.19.1"}}"#);
    assert_eq!(
        member.kubectl("get subscriptions,clusterserviceversions -o jsonpath={.items[*].metadata.name}"),
        "ptp.v1"
    );
    member.kubectl("delete crd clusterversions.config.openshift.io subscriptions.operators.coreos.com clusterserviceversions.operators.coreos.com");
}

#[test]
fn a_gates_job_runs_through_the_agent_and_a_service_is_refused() {
    use crate::gates::jobs::{smoke, wait_for_count};
    let (fleet, _release) = begin("ocm-gates");
    let managed = join(&fleet, 1);
    let gated = |gate: Value| with_spec(rollout_to("web", &[&managed.name]), json!({"gates": [gate]}));
    let query = json!({"name": "up", "query": "up", "service": {"namespace": "a", "name": "b", "port": 9090}});
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), gated(query)]);
    says(crate::message(&fleet.wait_for("web", 0, "InvalidSpec")), "cannot be queried through Open Cluster Management");
    fleet.hub.apply(&[gated(smoke(fleet.name, "smoke:crash"))]);
    says(crate::message(&fleet.wait_for("web", 1, "TooManyFailures")), "gate smoke: its Job has failed");
    wait_for_count(fleet.spoke(1), "jobs", 1);
    fleet.hub.apply(&[gated(smoke(fleet.name, "smoke:1"))]);
    fleet.wait_for("web", 1, "Succeeded");
    wait_for_count(fleet.spoke(1), "jobs", 0);
    managed.wait_for_works(1);
}
