//! What is in Git stays as Git has it.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

#[test]
fn a_run_with_a_rollback_changes_nothing_that_git_holds() {
    let fleet = Scenario::dialled("unchanged", 6);
    let kubectl = |verb: &str, objects: &[Value]| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        fleet.hub.kubectl_with(&[verb, "--server-side", "--field-manager=git", "-f", "-"], list).ok()
    };
    let stages = json!([{"name": "production", "clusterSelector": {}, "approval": "Required"}]);
    let labels =
        json!({"onStart": {"add": {"busy": "true"}}, "onCompliant": {"add": {"done": "true"}, "remove": ["busy"]}});
    let strategy = json!({"canaries": ["spoke1"], "stages": stages, "onFailure": "Rollback"});
    let plan =
        with_spec(rollout_to("web", &["spoke1", "spoke2"]), json!({"strategy": strategy, "clusterLabels": labels}));
    let mut git = vec![
        fleet.web("1"),
        override_of("web", "Deployment", &["spoke2"], set("/spec/replicas", json!(1))),
        annotated(plan, "argocd.argoproj.io/tracking-id", "fleet:tranche.dev/ClusterGroupRollout:unchanged/web"),
        cluster("spoke1", json!({"du": "true"}), json!({"name": "spoke1"})),
    ];
    kubectl("apply", &git);
    let digest = fleet.wait_for("web", 1, "WaitingForApproval")["digest"].take();
    git.push(resource("RolloutApproval", "web", json!({"rollout": "web", "digest": digest, "stage": "production"})));
    kubectl("apply", &git);
    fleet.wait_for("web", 1, "Succeeded");

    let refused = [config_map("Not a name", "1")];
    git[0] = fleet.policy("web", &[&[namespace(fleet.name), deployment("web", "2")], &refused[..]].concat());
    kubectl("apply", &git);
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");

    assert_eq!(kubectl("diff", &git), "");
    for (what, generation) in [
        ("fleetpolicies/web", 2),
        ("fleetoverrides/web", 1),
        ("clustergrouprollouts/web", 1),
        ("fleetclusters/spoke1", 1),
        ("rolloutapprovals/web", 1),
    ] {
        let metadata = fleet.hub.get(what)["metadata"].take();
        assert_eq!(metadata["generation"], generation, "{what}");
        let managers = metadata["managedFields"].as_array().unwrap();
        let ours: Vec<_> = managers.iter().filter(|entry| entry["manager"] == "tranche").collect();
        assert!(
            !ours.is_empty() && ours.iter().all(|entry| entry["fieldsV1"]["f:spec"].is_null()),
            "{what}: {ours:#?}"
        );
    }
    // Argo CD would take what carries its tracking marks for its own, and prune it.
    let made = fleet.hub.kubectl("get rollouttargets,secrets -l tranche.dev/rollout=web -o json");
    assert!(made.contains("web.spoke1") && !made.contains("argocd") && !made.contains("ownerReferences"), "{made}");
}
