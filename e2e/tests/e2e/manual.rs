//! The manual does what it says.

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use tranche_e2e::{Scenario, binary, manifests::*, repository};
use tranche_sandbox::{Sandbox, SandboxOptions};

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    files
}

#[test]
fn the_commands_of_getting_started_work_in_order() {
    let _alone = Scenario::exclude_all();
    let sandbox =
        Sandbox::start(SandboxOptions { members: vec!["edge-1".into(), "edge-2".into()], audit: false }).unwrap();
    let home = tempfile::tempdir().unwrap();
    for folder in ["crds", "examples"] {
        symlink(repository().join(folder), home.path().join(folder)).unwrap();
    }
    for member in sandbox.members() {
        symlink(member.kubeconfig(), home.path().join(format!("{}.yaml", member.name()))).unwrap();
    }
    let page = fs::read_to_string(repository().join("docs/getting-started.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    // The binary under test stands in for the one that would be installed.
    let script: Vec<_> = blocks.flat_map(str::lines).filter(|line| !line.starts_with("cargo install")).collect();
    let (tools, log) =
        ([binary(), sandbox.programs().kubectl()].map(|it| it.parent().unwrap().to_owned()), home.path().join("log"));
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())));
    let (mut shell, output) = (Command::new("timeout"), fs::File::create(&log).unwrap());
    shell.args(["120", "bash", "-exo", "pipefail", "-c", &script.join("\n")]).current_dir(home.path());
    shell.env("PATH", path.unwrap()).env("HOME", home.path()).env("KUBECONFIG", sandbox.hub().kubeconfig());
    shell.stdout(output.try_clone().unwrap()).stderr(output);
    let status = sandbox.spawn(shell).unwrap().wait().unwrap();
    let log = fs::read_to_string(log).unwrap();
    assert!(status.success() && log.contains("Revision 2 is on 2 of 2") && log.contains("is revoked"), "{log}");
}

#[test]
fn every_example_is_accepted_and_can_be_rolled_out() {
    let fleet = Scenario::begin("our-examples");
    fleet.operator.process.kill().unwrap();
    let labels = serde_json::json!({"metadata": {"labels": {"env": "production", "region": "eu", "canary": "true"}}});
    fleet.hub.apply(&[with(cluster("edge-1", serde_json::json!({}), serde_json::json!({"name": "spoke1"})), labels)]);
    let web = repository().join("examples/web.yaml");
    for example in [web].into_iter().chain(files_in("examples", "yaml")) {
        fleet.hub.kubectl(&format!("apply -f {}", example.display()));
        let planned = fleet.tranche(&format!("plan -o json -f {}", example.display())).ok();
        assert!(planned.contains(r#""changes": true"#), "{}: {planned}", example.display());
    }
    fleet.hub.kubectl("delete cgr --all");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    let mut broken = Vec::new();
    for page in files_in("docs", "md").into_iter().chain(files_in(".", "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !(heading.is_empty() || fs::read_to_string(&target).is_ok_and(has)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
