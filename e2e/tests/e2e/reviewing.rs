//! `plan` as the check on a pull request: two trees, and no hub.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use tranche_e2e::{Ran, binary, repository};
use tranche_sandbox::Programs;

/// Two copies of the example's folder: `base`, and `fleet` to be edited.
struct PullRequest(TempDir);

impl PullRequest {
    fn new() -> Self {
        Programs::find_or_install_renderers().unwrap();
        let folder = tempfile::tempdir().unwrap();
        for copy in ["base", "fleet"] {
            Ran::from(
                Command::new("cp")
                    .arg("-r")
                    .arg(repository().join("examples/fleet/fleet"))
                    .arg(folder.path().join(copy)),
                b"",
            )
            .ok();
        }
        Self(folder)
    }

    fn file(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join("fleet").join(name)
    }

    fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = fs::read_to_string(self.file(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        fs::write(self.file(name), text.replace(from, to)).unwrap();
        self
    }

    fn run(&self, words: &str) -> Ran {
        Ran::from(
            Command::new(binary())
                .args(words.split_whitespace())
                .current_dir(self.0.path())
                .env("KUBECONFIG", "/dev/null"),
            b"",
        )
    }

    fn plan(&self, flags: &str) -> Ran {
        self.run(&format!("plan --base base -R -f fleet {flags}"))
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.plan("-o json").ok()).unwrap()
    }
}

#[test]
fn a_tree_that_is_the_same_changes_nothing_and_one_that_was_not_read_is_an_error() {
    let change = PullRequest::new();
    assert_eq!(change.plan("--fail-on change,warning,removal").ok(), "No cluster would change.\n");
    change
        .run("plan --base base -f fleet")
        .fails(2, "no manifests. -R would also read fleet/addons, fleet/apps, fleet/clusters");
    change.run("plan --base bsae -R -f fleet").fails(2, "bsae: No such file");
    change.run("plan --offline").fails(2, "give the manifests with -f");
    let chart = format!("--chart agent={}", repository().join("examples/fleet/charts/agent").display());
    assert_eq!(change.plan(&chart).ok(), "No cluster would change.\n", "run examples/fleet/package-chart");
    let rendered = change.run("render -R -f fleet --cluster edge-2");
    assert!(rendered.stderr.contains("no Secret edge-2-secrets, so its variables are placeholders"), "{rendered:?}");
    rendered.ok();
}

#[test]
fn clusters_share_a_diff_whatever_is_around_it_and_an_approval_is_looked_for() {
    let change = PullRequest::new();
    change.edit("apps/pos.yaml", "LOG_LEVEL: info", "LOG_LEVEL: debug");
    let planned = change.json()["rollouts"].take();
    assert_eq!(
        (planned.as_array().unwrap().len(), &planned[0]["diffs"][0]["clusters"]),
        (1, &json!(["edge-1", "edge-2", "edge-3"]))
    );
    assert_eq!(planned[0]["approvals"], json!([{"stage": "production", "approval": null}]));
    assert!(
        !change.plan("--summary").ok().contains("debug")
            && change.plan("-o markdown").ok().contains("```diff\n--- ConfigMap pos/pos")
    );

    let approve = |digest: &Value| {
        let spec = json!({"rollout": "pos", "stage": "production", "digest": digest});
        fs::write(change.file("go.json"), tranche_e2e::manifests::resource("RolloutApproval", "go", spec).to_string())
            .unwrap();
    };
    approve(&json!("0123456789ab"));
    assert!(change.plan("").ok().contains("approval go matches nothing"));
    change.plan("--fail-on warning").fails(1, "--fail-on has found: warning");
    approve(&planned[0]["digest"]);
    assert!(change.plan("--fail-on warning").ok().contains("The approval of production exists: go"));
}

#[test]
fn each_slip_is_warned_of() {
    for (file, from, to, words) in [
        ("apps/pos.yaml", "{env: production}", "{env: prod}", "the stage production selects no cluster"),
        (
            "apps/pos.yaml",
            "{env: production}",
            "{env: prod}",
            "the approval of stage production no longer guards edge-2, edge-3",
        ),
        (
            "apps/pos.yaml",
            "cluster.variables.store",
            "cluster.vars.store",
            "policy pos: $(cluster.vars.store) is no placeholder",
        ),
        ("apps/pos.yaml", "replicas: 2", "replica: 2", "its kind has no field /spec/replica"),
        ("addons/logs.yaml", "  policies:", "  deletionPolicy: Delete\n  policies:", "deletionPolicy is Delete"),
    ] {
        let planned = PullRequest::new().edit(file, from, to).plan("--fail-on warning");
        assert!(planned.code == Some(1) && planned.stdout.contains(words), "{words}: {planned:#?}");
    }
    let change = PullRequest::new();
    change.edit("apps/pos.yaml", "  restartOnChange: true\n", "");
    fs::copy(change.file("apps/pos.yaml"), change.0.path().join("base/apps/pos.yaml")).unwrap();
    let planned = change.edit("apps/pos.yaml", "LOG_LEVEL: info", "LOG_LEVEL: debug").plan("").ok();
    assert!(planned.contains("its pods do not restart, so no canary tries the change to ConfigMap pos"), "{planned}");
}

#[test]
fn what_only_the_base_has_is_deleted_and_a_secret_that_is_not_in_git_is_left_out() {
    let change = PullRequest::new();
    ["addons/logs.yaml", "clusters/edge-1.yaml"].iter().for_each(|name| fs::remove_file(change.file(name)).unwrap());
    change.edit("clusters/edge-3.yaml", "  labels: {env: production}\n", "");
    let planned = change.plan("--fail-on removal");
    for words in [
        "Rollout logs would be deleted",
        "Deployment pos/pos: deleted",
        "The approval of removal does not exist",
        "tranche unjoin",
    ] {
        assert!(planned.code == Some(1) && planned.stdout.contains(words), "{words}: {planned:#?}");
    }
    let change = PullRequest::new();
    change
        .edit("addons/logs.yaml", "  manifests:", "  manifestsFrom: [{secretRef: {name: sealed}}]\n  manifests:")
        .edit("addons/logs.yaml", "3.2.0", "3.3.0");
    let planned = change.json()["rollouts"][0].take();
    assert!(planned["digest"].is_null() && planned["diffs"][0]["diff"].to_string().contains("3.3.0"), "{planned}");
}

#[test]
fn kustomize_builds_both_trees() {
    let change = PullRequest::new();
    let kustomize = |folder: &Path| {
        let resources = json!({"resources": ["addons/logs.yaml", "clusters/edge-1.yaml"]});
        fs::write(folder.join("kustomization.yaml"), resources.to_string()).unwrap();
    };
    ["base", "fleet"].iter().for_each(|tree| kustomize(&change.0.path().join(tree)));
    assert!(
        change.edit("addons/logs.yaml", "3.2.0", "3.3.0").run("plan --base base -k fleet").ok().contains("logs:3.3.0")
    );
    assert!(change.run("render -k fleet --cluster edge-1").ok().contains("logs:3.3.0"));
    change.plan("").fails(2, "it is a kustomization. Give its folder with -k");
}
