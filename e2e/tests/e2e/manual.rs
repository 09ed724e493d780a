//! The manual does what it says.

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use serde_json::json;
use tranche_e2e::{Scenario, Turn, binary, repository};
use tranche_sandbox::{Sandbox, SandboxOptions};

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    files
}

#[test]
fn the_commands_of_getting_started_work_in_order() {
    let _turn = Turn::wait();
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
fn every_example_rolls_out_and_gives_the_members_what_it_says() {
    let fleet = Scenario::with_members("our-examples", 3);
    fleet.hub.kubectl("label fcl spoke1 canary=true");
    fleet.hub.kubectl("label fcl spoke2 region=eu");
    // The one that is left out needs OpenShift, and has a test of its own.
    let mut left = files_in("examples", "yaml");
    left.retain(|file| !file.ends_with("platform-upgrade.yaml"));
    let mut apply = |name: &str| {
        let example = left.remove(left.iter().position(|file| file.ends_with(name)).unwrap());
        fleet.hub.kubectl(&format!("apply -f {}", example.display()));
    };
    let on_each = |namespace: &str, words: &str| -> Vec<_> {
        fleet.members.iter().map(|member| member.in_namespace(namespace).kubectl(words).trim().to_owned()).collect()
    };

    apply("web.yaml");
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(on_each("web", "get deployment web -o jsonpath={.status.readyReplicas}"), ["2"; 3]);

    apply("layers.yaml");
    fleet.wait_for("telemetry", 1, "Succeeded");
    assert_eq!(on_each("telemetry", "get daemonset agent -o jsonpath={.status.numberReady}"), ["1"; 3]);
    assert_eq!(
        on_each("telemetry", "get configmap residency --ignore-not-found -o name"),
        ["", "configmap/residency", ""]
    );
    fleet.hub.kubectl("delete cgr telemetry --timeout=120s");
    assert_eq!(on_each("telemetry", "get daemonset agent --ignore-not-found -o name"), [""; 3]);

    apply("stages.yaml");
    fleet.hub.patch("cgr/web", json!({"spec": {"suspend": true, "strategy": {"soak": "1s"}}}));
    apply("overrides.yaml");
    fleet.wait_for_status("web", |status| status["inputs"].as_array().is_some_and(|inputs| inputs.len() == 3));
    fleet.tranche("resume web").ok();
    fleet.wait_for_status("web", |status| status["awaitedApproval"] == "everywhere" && status["phase"] == "Paused");
    let overridden = "get deployment web -o jsonpath={.spec.replicas}/{.spec.template.spec.containers[0].env[0].value}";
    assert_eq!(on_each("web", overridden)[1..], ["3/spoke2", "2/"]);
    fleet.tranche("approve web --stage everywhere").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "Succeeded");
    assert_eq!(on_each("web", overridden), ["2/spoke1", "3/spoke2", "2/spoke3"]);

    apply("fleet-safety.yaml");
    fleet.wait_for("prices", 1, "Succeeded");
    assert_eq!(on_each("prices", "get configmap prices -o jsonpath={.data.currency}"), ["EUR"; 3]);

    assert!(left.is_empty(), "these examples have no test: {left:?}");
    fleet.hub.patch("cgr/web", json!({"spec": {"deletionPolicy": "Delete"}}));
    fleet.hub.kubectl("delete cgr web --timeout=120s");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    let mut broken = Vec::new();
    for page in ["docs", "docs/guides", "examples/fleet", "."].into_iter().flat_map(|folder| files_in(folder, "md")) {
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
