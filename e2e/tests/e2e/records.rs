//! What runs where, what has changed, and who allowed it.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::{Ran, Scenario, binary, manifests::*};

use crate::says;

/// Runs `tranche` as a new ServiceAccount that has one of the chart's roles, and has its name.
pub fn as_role(fleet: &Scenario, role: &str) -> impl Fn(&str) -> Ran + use<> {
    fleet.hub.kubectl(&format!("create serviceaccount {role}"));
    fleet.hub.kubectl(&format!(
        "create rolebinding {role} --clusterrole=tranche-{role} --serviceaccount={}:{role}",
        fleet.name
    ));
    let (kubeconfig, namespace) = (fleet.hub.kubeconfig_of(role), fleet.name);
    move |words| {
        Ran::from(
            Command::new(binary()).env("KUBECONFIG", &kubeconfig).args(["-n", namespace]).args(words.split(' ')),
            b"",
        )
    }
}

#[track_caller]
fn ended(fleet: &Scenario, number: u32) -> Value {
    fleet.hub.wait_for(&format!("rolloutrecords/web.{number}"), |record| record["status"]["completedAt"].is_string())
}

fn outline(record: &Value) -> Value {
    json!([
        record["spec"]["action"],
        record["spec"]["revision"],
        record["status"]["outcome"],
        record["status"]["changes"]
    ])
}

fn change(from: &str, to: &str) -> Value {
    json!([{"policy": "web", "from": from, "to": to}])
}

#[test]
fn a_viewer_learns_what_runs_where_what_changed_and_who_approved() {
    let fleet = Scenario::with_members("recorded", 3);
    let (viewer, approver) = (as_role(&fleet, "viewer"), as_role(&fleet, "approver"));
    fleet.hub.kubectl("label fcl spoke2 spoke3 env=production");
    let production = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "production"}}, "approval": "Required"});
    let stages = json!([{"name": "staging", "clusterSelector": {"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}}, production]);
    fleet.hub.apply(&[fleet.web("1.0"), rollout("web", json!({"strategy": {"stages": stages, "maxConcurrency": 2}}))]);
    let waiting = fleet.wait_for("web", 1, "WaitingForApproval");
    assert_eq!(waiting["readiness"]["state"], "Ready", "clusters that have had nothing yet are not degraded");
    let from_git = json!({"rollout": "web", "digest": waiting["digest"], "stage": "production"});
    fleet.hub.apply(&[annotated(resource("RolloutApproval", "first", from_git), "tranche.dev/source", "commit-1")]);
    ended(&fleet, 1);

    fleet.hub.apply(&[annotated(fleet.web("1.1"), "tranche.dev/source", "commit-2")]);
    fleet.wait_for("web", 2, "WaitingForApproval");
    let found: Value = serde_json::from_str(&viewer("versions -o json").ok()).unwrap();
    let groups =
        json!([{"version": "1.0", "clusters": ["spoke2", "spoke3"]}, {"version": "1.1", "clusters": ["spoke1"]}]);
    assert_eq!(found[0]["versions"], groups);
    assert!(
        viewer("versions")
            .ok()
            .contains("web is 1.0 on spoke2, spoke3: the rollout waits for an approval of production")
    );
    assert_eq!(
        viewer("versions -l !env -o csv").ok().lines().skip(1).collect::<Vec<_>>(),
        ["recorded,web,web,spoke1,1.1,false,compliant,"]
    );
    assert!(viewer("status").ok().contains("Paused (WaitingForApproval)"));
    assert!(viewer("history --since 1s").ok().contains("Paused"), "a run that is open is under way");
    assert!(viewer("history --until 2020-01-01").ok().starts_with("Nothing was rolled out"));
    approver("approve web --reason tested").ok();

    let record = ended(&fleet, 2);
    assert_eq!(outline(&record), json!(["Release", 2, "Succeeded", change("1.0", "1.1")]));
    let stages =
        record["status"]["stages"].as_array().unwrap().iter().map(|stage| json!([stage["name"], stage["clusters"]]));
    assert_eq!(Value::from_iter(stages), json!([["staging", 1], ["production", 2]]));
    assert!(record["metadata"]["generation"].as_u64() <= Some(7), "{record}");
    let history = viewer("history --since 7d").ok();
    let by = "production approved by system:serviceaccount:recorded:approver (tested)";
    for words in ["web 1.0 to 1.1", "from commit-2", by, "production approved with no name, from commit-1"] {
        assert!(history.contains(words), "{history}");
    }
    assert!(viewer("history --since 2999-01-01").ok().starts_with("Nothing has been rolled out since"));
    let listed: Value = serde_json::from_str(&viewer("history cgr/web -o json").ok()).unwrap();
    assert_eq!(
        json!([listed[0]["revision"], listed[0]["phase"], listed[0]["records"][0]["spec"]]),
        json!([2, "Succeeded", record["spec"]])
    );

    let diff = fleet.tranche("diff rollout web").ok();
    assert!(diff.contains("On 3 clusters") && diff.contains("-      - image: registry.example.com/web:1.0"), "{diff}");
    assert!(fleet.tranche("diff web 2 1").ok().contains("+      - image: registry.example.com/web:1.0"));
    assert!(fleet.tranche("history web --revision 1").ok().contains("web:1.0"));
    fleet.tranche("diff web 9").fails(1, "no revision 9 of web");
    for patch in [r#"{"status":{"outcome":"Halted"}}"#, r#"{"spec":{"cause":"other"}}"#, r#"{"status":null}"#] {
        fleet.hub.kubectl_with(&["patch", "rr/web.2", "--type=merge", "-p", patch], "").fails(1, "cannot");
    }
}

#[test]
fn each_rollback_retry_catch_up_and_removal_has_a_record_that_outlives_the_rollout() {
    let mut fleet = Scenario::with_members("each-record", 2);
    let editor = as_role(&fleet, "editor");
    let strategy = json!({"batchTimeout": "4s", "onFailure": "Rollback", "maxRemovals": 1});
    fleet.hub.kubectl("label fcl spoke2 du-");
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"settle": "0s"}}))]);
    ended(&fleet, 1);
    let history = fleet.wait_for("web", 1, "Succeeded")["history"].take();
    fleet.hub.kubectl("label fcl spoke2 du=true");
    let joined = ended(&fleet, 2);
    assert_eq!([&joined["spec"]["action"], &joined["spec"]["cause"]], ["CatchUp", "joined, or came back: spoke2"]);
    assert_eq!(fleet.wait_for("web", 1, "Succeeded")["history"], history);

    fleet.hub.apply(&[fleet.web("2")]);
    ended(&fleet, 3);
    editor("rollback web --wait --yes").ok();
    let rollback = ended(&fleet, 4);
    assert_eq!(outline(&rollback), json!(["Rollback", 2, "Succeeded", change("2", "1")]));
    assert_eq!(rollback["spec"]["requestedBy"], "system:serviceaccount:each-record:editor");
    fleet.restart_operator(&[]);
    editor("retry web").ok();
    assert_eq!(outline(&ended(&fleet, 5)), json!(["Retry", 2, "Succeeded", change("1", "2")]));

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": strategy}}));
    fleet.hub.apply(&[fleet.web("broken")]);
    let (failed, undone) = (ended(&fleet, 6), ended(&fleet, 7));
    assert_eq!(outline(&failed), json!(["Release", 3, "RolledBack", change("2", "broken")]));
    says(&failed["status"]["failures"][0]["message"], "cannot pull");
    assert_eq!(
        (outline(&undone), &undone["spec"]["requestedBy"]),
        (json!(["Rollback", 3, "Succeeded", change("broken", "2")]), &Value::Null)
    );

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "1m"}}}));
    fleet.hub.apply(&[fleet.web("2")]);
    ended(&fleet, 8);
    fleet.hub.kubectl("label fcl spoke2 du-");
    assert_eq!(outline(&ended(&fleet, 9)), json!(["Removal", 4, "Succeeded", null]));
    fleet.wait_for_event("LeftInPlace", "spoke2: left in place, and no longer managed: Namespace each-record");
    fleet.hub.kubectl("delete cgr web");
    says(&ended(&fleet, 10)["spec"]["cause"], "the rollout was deleted");
    assert_eq!(fleet.tranche("history web").ok().lines().filter(|line| line.contains(" web ")).count(), 10);
    assert_eq!(fleet.hub.get("rolloutrecords/web.2"), joined);

    fleet.restart_operator(&["--keep-records=1s"]);
    fleet.hub.wait_for("rolloutrecords", |list| list["items"] == json!([]));
}

#[test]
fn nobody_can_sign_with_another_name() {
    let fleet = Scenario::with_members("signatures", 0);
    fleet.operator.process.kill().unwrap();
    let own = fleet.hub.kubectl("auth whoami -o jsonpath={.status.userInfo.username}");
    let approval = |by: &str| {
        resource("RolloutApproval", "a", json!({"rollout": "web", "digest": "0123456789ab", "stage": "live", "by": by}))
    };
    fleet.hub.try_apply(approval("someone")).fails(1, "be your own name");
    fleet.hub.apply(&[approval(&own), rollout("web", json!({}))]);

    let as_other =
        |words: &[&str]| fleet.hub.kubectl_with(&[words, &["--as=other", "--as-group=system:masters"]].concat(), "");
    as_other(&["label", "rolloutapproval/a", "seen=true"]).ok();
    as_other(&["patch", "rolloutapproval/a", "--type=merge", "-p", r#"{"spec":{"stage":"other"}}"#])
        .fails(1, "be your own name");

    let request =
        |id: &str, action: &str| format!("tranche.dev/request={}", json!({"id": id, "action": action, "revision": 1}));
    let (annotate, signature) = (["annotate", "--overwrite", "cgr/web"], format!("tranche.dev/requested-by=1 {own}"));
    as_other(&[&annotate[..], &[&request("1", "Retry"), &signature]].concat()).fails(1, "must have your own name");
    fleet.hub.kubectl_with(&[&annotate[..], &[&request("1", "Retry"), &signature]].concat(), "").ok();
    as_other(&[&annotate[..], &[&request("1", "Rollback")]].concat()).fails(1, "must have your own name");
    // Argo CD's actions leave the last name where it is.
    as_other(&[&annotate[..], &[&request("2", "Rollback")]].concat()).ok();
    as_other(&[&annotate[..], &[&request("1", "Rollback")]].concat()).fails(1, "must have your own name");
}

#[test]
fn a_rollout_goes_on_when_the_hub_refuses_its_record() {
    let fleet = Scenario::with_members("unrecorded", 1);
    let hard = json!({"count/rolloutrecords.tranche.dev": "0"});
    fleet.hub.apply(&[
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": hard}}),
    ]);
    let status = json!({"status": {"hard": hard, "used": hard}}).to_string();
    fleet
        .hub
        .kubectl_with(&["patch", "resourcequota/none", "--subresource=status", "--type=merge", "-p", &status], "")
        .ok();
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.wait_for_event("RecordFailed", "quota");
    assert!(fleet.tranche("history").ok().contains("first revision"));
}

#[test]
fn a_change_on_one_cluster_or_of_no_version_shows_and_a_rollback_borrows_no_approval() {
    let fleet = Scenario::with_members("minorities", 3);
    let stages = json!([{"name": "live", "clusterSelector": {}, "approval": "Required"}]);
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({}))]);
    ended(&fleet, 1);
    let tag = json!({"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "fix"}]});
    fleet.hub.apply(&[override_of("fix", "Deployment", &["spoke3"], tag)]);
    ended(&fleet, 2);
    fleet.hub.kubectl("delete fleetoverride fix");
    assert_eq!(ended(&fleet, 3)["status"]["changes"], change("fix", "1"));

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"stages": stages, "soak": "1h"}}}));
    fleet.hub.apply(&[override_of("more", "Deployment", &["spoke1", "spoke2"], set("/spec/replicas", json!(1)))]);
    fleet.wait_for("web", 4, "WaitingForApproval");
    assert!(
        fleet
            .tranche("versions policy/web")
            .ok()
            .contains("web is 1 on spoke1, spoke2: the rollout waits for an approval")
    );
    fleet.tranche("approve web").ok();
    fleet.wait_for("web", 4, "Soaking");
    fleet.tranche("rollback web --wait --yes").ok();
    assert_eq!(ended(&fleet, 5)["status"]["approvals"], Value::Null);
}
