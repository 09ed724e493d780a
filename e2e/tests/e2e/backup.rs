//! `backup`, and `tranche restore`.

use std::{io::Write, process::Stdio};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, eventually, manifests::*};

use crate::says;

fn backed_up(keep: u32) -> Value {
    with_spec(rollout_to("web", &["spoke1"]), json!({"backup": {"keep": keep}}))
}

fn revisions(fleet: &Scenario) -> Vec<u64> {
    let listed: Vec<Value> = serde_json::from_str(&fleet.tranche("restore web --list -o json").ok()).unwrap();
    listed.iter().map(|backup| backup["revision"].as_u64().unwrap()).collect()
}

#[test]
fn what_a_revision_changed_or_deleted_is_put_back_and_stays_until_it_is_resumed() {
    let mut fleet = Scenario::begin("backup-restore");
    let member = fleet.spoke(1).clone();
    member.apply(&[namespace(fleet.name), config_map("theirs", "by hand"), config_map("legacy", "old")]);
    let key = |password: &str| secret("key", json!({"password": password}));
    let settings = with(config_map("settings", "1"), json!({"data": {"dropped": "later"}}));
    let first = [settings, key("hunter1"), config_map("only-1", "1"), config_map("same", "1"), deployment("web", "1")];
    fleet.hub.apply(&[fleet.policy("web", &first), backed_up(2)]);
    says(&fleet.wait_for("web", 1, "Succeeded")["clusters"][0]["backup"]["message"], "nothing to save");

    let second = [
        config_map("settings", "2"),
        key("hunter2"),
        config_map("theirs", "ours"),
        config_map("only-2", "2"),
        config_map("same", "1"),
        deployment("web", "2"),
    ];
    let absent = json!({"absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"}]});
    fleet.hub.apply(&[with_spec(fleet.policy("web", &second), absent)]);
    let backup = fleet.wait_for("web", 2, "Succeeded")["clusters"][0]["backup"].take();
    assert_eq!(backup, json!({"state": "compliant", "message": "6 objects saved"}));
    let values = || {
        let names = ["settings", "theirs", "only-1", "legacy", "only-2"];
        json!(names.map(|name| member.get(&format!("configmaps/{name}"))["data"]["value"].take()))
    };
    let changed = json!(["2", "ours", null, null, "2"]);

    let diff = fleet.tranche("restore web --cluster spoke1 --dry-run").ok();
    for words in ["-  value: ours", "+  value: by hand", "*** (after)", "not there before", "backup-restore/only-2"] {
        assert!(diff.contains(words), "{diff}");
    }
    assert!(!diff.contains("hunter") && !diff.contains(&BASE64_STANDARD.encode("hunter")), "{diff}");
    fleet.tranche("restore web --cluster spoke1").fails(2, "Give --yes");
    fleet.tranche("restore web --cluster spoke1 --revision 7").fails(1, "only from before: 1");
    fleet.tranche("restore web --cluster spoke2").fails(1, "has no backup of spoke2");
    assert_eq!(values(), changed);

    assert!(fleet.tranche("restore web --cluster spoke1 --yes").ok().contains("Restored 6 of 6 objects"));
    let before = fleet.member_writes();
    fleet.restart_operator(&[]);
    // A repair of another object shows that the operator has looked at them all.
    member.patch("configmap/same", json!({"data": {"value": "edited"}}));
    member.wait_for("configmaps/same", |it| it["data"]["value"] == "1");
    fleet.wait_for_status("web", |it| it["conditions"].to_string().contains("RepairPaused"));
    assert_eq!((values(), &*fleet.tags()[0]), (json!(["1", "by hand", "1", "old", "2"]), "1"));
    assert_eq!(member.get("secrets/key")["data"]["password"], BASE64_STANDARD.encode("hunter1"));
    let writes = member.operator_writes().split_off(before[0]);
    assert_eq!(writes.iter().filter(|write| write.resource != "events").count(), 1, "{writes:?}");

    assert!(fleet.tranche("restore web --cluster spoke1 --resume").ok().contains("pause off 6 objects"));
    let resumed = json!(["2", "ours", "1", null, "2"]);
    eventually(|| if values() == resumed { Ok(()) } else { Err(values().to_string()) });
    assert_eq!(member.get("configmaps/settings")["data"], json!({"value": "2"}));

    fleet.hub.apply(&[fleet.policy("web", &[config_map("settings", "3")])]);
    fleet.wait_for("web", 3, "Succeeded");
    assert_eq!(revisions(&fleet), [2, 3]);
    fleet.tranche("rollback web").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");
    assert_eq!(revisions(&fleet), [2, 3]);

    member.patch("configmap/settings", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    member.kubectl("delete configmap settings --wait=false");
    fleet
        .tranche("restore web --cluster spoke1 --dry-run")
        .fails(1, "settings cannot be restored: it is being deleted");
    member.patch("configmap/settings", json!({"metadata": {"finalizers": null}}));
    fleet.hub.kubectl("delete cgr web --timeout=60s");
    assert_eq!(fleet.hub.get("secrets?labelSelector=tranche.dev/backup")["items"], json!([]));
}

#[test]
fn a_backup_that_the_hub_refuses_leaves_the_cluster_unchanged() {
    let fleet = Scenario::begin("backup-refused");
    fleet.hub.apply(&[fleet.web("1"), backed_up(3)]);
    fleet.wait_for("web", 1, "Succeeded");
    let metadata = json!({"name": fleet.name});
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]});
    let refusal =
        json!({"expression": "!object.metadata.name.contains('.b.')", "reason": "Forbidden", "message": "no room"});
    let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.name}}});
    fleet.hub.apply(&[
        admission(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}),
        ),
        admission(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": fleet.name, "validationActions": ["Deny"], "matchResources": here}),
        ),
    ]);
    eventually(|| {
        fleet.hub.try_call("POST", "secrets?dryRun=All", &secret("a.b.c", json!({}))).err().ok_or("allowed".into())
    });

    let before = fleet.member_writes();
    fleet.hub.apply(&[fleet.web("2")]);
    let cluster = fleet.wait_for("web", 2, "TooManyFailures")["clusters"][0].take();
    assert_eq!(
        [&cluster["state"], &cluster["reason"], &cluster["backup"]["state"]],
        ["failed", "BackupFailed", "failed"]
    );
    says(&cluster["message"], "the ValidatingAdmissionPolicy backup-refused denied it");
    assert_eq!(fleet.writes_since(&before), [0; 6]);

    fleet.hub.kubectl("delete validatingadmissionpolicybinding backup-refused");
    says(&fleet.wait_for("web", 2, "Succeeded")["clusters"][0]["backup"]["message"], "1 object saved");

    // As the manual reads one with kubectl.
    let stored = fleet.hub.get("secrets?labelSelector=tranche.dev/backup,tranche.dev/revision=2");
    let packed = BASE64_STANDARD.decode(stored["items"][0]["data"]["backup"].as_str().unwrap()).unwrap();
    let mut gunzip = std::process::Command::new("gunzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    gunzip.stdin.take().unwrap().write_all(&packed).unwrap();
    let list = gunzip.wait_with_output().unwrap().stdout;
    assert!(
        fleet.spoke(1).kubectl_with(&["replace", "--dry-run=server", "-f", "-"], list).ok().contains("web replaced")
    );

    fleet.hub.patch("cgr/web", json!({"spec": {"clusters": ["spoke2"]}}));
    fleet.hub.wait_for("rollouttargets/web.spoke1", |it| {
        it.is_null()
            || it["spec"]["pin"]["action"] == "Remove"
                && it["status"]["turn"] == it["spec"]["pin"]["turn"]
                && it["status"]["state"] == "compliant"
    });
    assert!(
        fleet.tranche("restore web --cluster spoke1 --yes").ok().contains("Restored 2 of 2") && fleet.tags()[0] == "2"
    );
    fleet.hub.kubectl("delete fcl spoke1");
    fleet.hub.wait_for("secrets?labelSelector=tranche.dev/backup,tranche.dev/cluster=spoke1", |list| {
        list["items"] == json!([])
    });
}
