//! What a user of kubectl expects of any command.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::{Ran, Scenario, binary, manifests::*, tranche};

#[test]
fn names_lists_timeouts_and_completion_work_as_in_kubectl() {
    let fleet = Scenario::with_members("habits", 1);
    let paused = rollout("api", json!({"suspend": true, "policies": ["missing"]}));
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({})), with(paused, json!({"metadata": {"name": "zoo"}}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.wait_for("zoo", 0, "PolicyNotFound");
    for command in ["status", "describe", "drift", "history", "diff", "versions", "resume", "restore --list"] {
        let printed = ["web", "cgr/web", "rollout web"].map(|name| fleet.tranche(&format!("{command} {name}")).ok());
        assert!(printed[0] == printed[1] && printed[1] == printed[2], "{printed:#?}");
    }
    fleet.tranche("status fcl/spoke1").fails(2, "tranche describe cluster/spoke1");
    fleet.tranche("status web -o csv").fails(2, "only versions has -o csv");
    let listed = fleet.tranche("status -A").ok();
    assert_eq!(
        Vec::from_iter(listed.split_whitespace().filter(|word| word.starts_with("habits/"))),
        ["habits/zoo", "habits/web"]
    );
    assert!(fleet.tranche("status web -o wide").ok().contains("web 1"));
    assert!(fleet.tranche("version").ok().contains("(tranche-system/tranche)"));
    fleet.tranche("approve web --emergency --reason WHY").fails(2, "only an example");

    assert!(
        fleet
            .tranche("plan --delete cgr/web --delete rollout/zoo")
            .ok()
            .contains("left in place, and no longer managed")
    );
    let pruned = fleet.tranche_with("plan --prune -f -", &[fleet.web("1"), rollout("web", json!({}))]).ok();
    assert!(pruned.contains("Rollout zoo would be deleted") && !pruned.contains("FleetCluster"), "{pruned}");
    fleet.tranche("pause web").ok();
    fleet.hub.apply(&[fleet.web("2")]);
    fleet.tranche("status web --watch --timeout 1s").fails(1, "the run has not ended");

    let script = "source <(tranche completions bash); COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); \
                  $(complete -p tranche | grep -o '_clap[a-z_]*') tranche \"${COMP_WORDS[-1]}\"; echo \"${COMPREPLY[@]}\"";
    let complete = |line: &str| {
        let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-c", script, "bash", "tranche"]).args(line.split(' ')).env("PATH", path);
        Ran::from(shell.env("KUBECONFIG", fleet.hub.plane.kubeconfig()), b"").ok()
    };
    assert_eq!(complete("-n habits status w"), "web\n");
    assert_eq!(complete("describe -n habits cl"), "cluster/spoke1\n");
    assert_eq!(complete("drift web -n habits --cluster s"), "spoke1\n");
}

#[test]
fn join_keeps_its_variables_and_deleting_its_cluster_says_that_the_account_stays() {
    let fleet = Scenario::with_members("join-variables", 1);
    fleet.hub.kubectl("delete fcl spoke1");
    let join = format!("join cluster/shop --member-kubeconfig {}", fleet.spoke(1).plane.kubeconfig().display());
    let first = fleet.tranche(&format!("{join} --variable zones=a,b --variables-from tokens"));
    assert!(first.stderr.contains("no Secret tokens yet"), "{first:?}");
    fleet.tranche(&format!("{join} --variable store=7")).ok();
    let spec = fleet.hub.get("fleetclusters/shop")["spec"].take();
    assert_eq!(
        json!([spec["variables"], spec["variablesFrom"]]),
        json!([{"store": "7", "zones": "a,b"}, [{"secretRef": {"name": "tokens"}}]])
    );
    let deleted = fleet.hub.kubectl_with(&["delete", "fcl/shop"], "");
    assert!(deleted.stderr.contains("stays until you run: tranche unjoin shop -n join-variables"), "{deleted:?}");
    fleet.tranche("unjoin fcl shop").ok();
}

#[test]
fn pack_takes_the_policys_settings_and_warns_of_a_secret() {
    let words = "pack policy/web -f - -o json --target-namespace shop --create-namespace --existing adopt --drift Report -l env=eu --source abc";
    let packed = tranche(&Vec::from_iter(words.split(' ')), secret("token", json!({"a": "b"})).to_string());
    assert!(packed.stderr.contains("a Secret with the values of token"), "{packed:?}");
    let mut policy = serde_json::from_str::<Value>(&packed.ok()).unwrap()["items"][1].take();
    policy["spec"].as_object_mut().unwrap().remove("manifestsFrom");
    let wanted = json!({"targetNamespace": "shop", "createNamespace": true, "existing": "Adopt", "drift": {"mode": "Report"},
        "clusterSelector": {"matchLabels": {"env": "eu"}}, "restartOnChange": true});
    assert_eq!((&policy["spec"], &policy["metadata"]["annotations"]), (&wanted, &json!({"tranche.dev/source": "abc"})));
    let plain = tranche(&["pack", "web", "--restart-on-change=false", "-f", "-"], config_map("a", "b").to_string());
    assert!(plain.stderr.is_empty() && !plain.ok().contains("restartOnChange"));
}
