//! The binary as a citizen of a shell: kubectl's plugin, completions, colour and pipes.

use std::process::{Command, Stdio};

use serde_json::json;
use tranche_e2e::{Scenario, binary, manifests::*, tranche};

#[test]
fn bash_completes_commands_and_flags() {
    let script = tranche(&["completions", "bash"], "").ok();
    let complete = |words: &str| {
        let ask = format!("COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let call = r#"_clap_complete_tranche tranche "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
        let mut file = tempfile::NamedTempFile::new().unwrap();
        std::io::Write::write_all(&mut file, format!("{script}\n{ask}; {call}").as_bytes()).unwrap();
        String::from_utf8(Command::new("bash").arg(file.path()).output().unwrap().stdout).unwrap()
    };
    assert_eq!([complete("tranche rollb"), complete("tranche status --wa")], ["rollback\n", "--watch\n"]);
}

#[test]
fn a_reader_that_has_gone_is_no_error_and_no_panic() {
    for (words, code) in [("crds", 0), ("completions zsh", 0), ("--help", 0), ("render -f absent.yaml --cluster a", 2)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(binary());
        command.args(words.split(' ')).stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code), "{words}");
    }
}

#[test]
fn it_is_a_kubectl_plugin_that_heeds_no_color_and_says_what_to_do_next() {
    let fleet = Scenario::begin("plugin");
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(binary(), folder.path().join("kubectl-tranche")).unwrap();
    let plugin = |words: &str, no_color: &str| {
        let mut kubectl = Command::new(fleet.hub.sandbox.programs().kubectl());
        kubectl.env("PATH", folder.path()).env("KUBECONFIG", fleet.hub.plane.kubeconfig());
        kubectl.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).arg("tranche").args(words.split(' '));
        String::from_utf8(kubectl.output().unwrap().stdout).unwrap()
    };
    assert!(plugin("status --help", "1").contains("Usage: kubectl tranche status"));
    assert!(plugin("status web -n plugin", "").contains('\x1b'));
    let plain = plugin("status web -n plugin", "1");
    assert!(plain.contains("Succeeded") && !plain.contains('\x1b'), "{plain}");

    let kubeconfig: serde_json::Value =
        serde_saphyr::from_str(&std::fs::read_to_string(fleet.hub.plane.kubeconfig()).unwrap()).unwrap();
    fleet.hub.kubectl("create serviceaccount nobody");
    for (token, words) in
        [("wrong".into(), "sign in again"), (fleet.hub.kubectl("create token nobody"), "ask for a role")]
    {
        let (mut kubeconfig, path) = (kubeconfig.clone(), folder.path().join("kubeconfig"));
        kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
        std::fs::write(&path, kubeconfig.to_string()).unwrap();
        fleet.tranche(&format!("status web --kubeconfig {}", path.display())).fails(1, words);
    }
    fleet.stop(6);
    fleet
        .tranche(&format!("status web --kubeconfig {}", fleet.spoke(6).plane.kubeconfig().display()))
        .fails(1, "that it is up");
}
