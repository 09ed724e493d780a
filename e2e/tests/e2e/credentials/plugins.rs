//! `exec` plugins, and credentials that fail for a while. A shell script stands in for each plugin.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tranche_e2e::{Release, Scenario, manifests::*};

use super::{kubeconfig_secret, kubeconfig_with, token_of, wait_for_cluster, write_file};
use crate::{each, says};

const API_VERSION: &str = "client.authentication.k8s.io/v1beta1";
/// It fails while there is a file with its name and `.down`, and says a secret as it does.
const FAILS_WHILE_DOWN: &str = r#"[ -e "$0.down" ] && echo hunter2 && echo hunter2 >&2 && exit 3"#;

/// A program that runs `script` and then gives this status, and the kubeconfig's user that runs it.
pub fn plugin(fleet: &Scenario, name: &str, script: &str, status: Value) -> (String, Value) {
    let credential = json!({"apiVersion": API_VERSION, "kind": "ExecCredential", "status": status});
    let path = write_file(fleet, name, format!("#!/bin/sh\n{script}\nprintf %s '{credential}'\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    let program = path.to_str().unwrap().to_owned();
    (program.clone(), user_running(&program))
}

fn user_running(program: &str) -> Value {
    json!({"token": null, "exec": {"apiVersion": API_VERSION, "command": program}})
}

fn set_user(fleet: &Scenario, spoke: usize, user: Value) {
    fleet
        .hub
        .apply(&[kubeconfig_secret(&format!("spoke{spoke}"), &kubeconfig_with(fleet.spoke(spoke), json!({}), user))]);
}

#[test]
fn clusters_without_a_working_credential_are_skipped_and_catch_up() {
    let mut fleet = Scenario::dialled("no-credential", 6);
    let (failing, user) = plugin(&fleet, "failing", FAILS_WHILE_DOWN, json!({"token": token_of(fleet.spoke(1))}));
    let (down, missing) = (write_file(&fleet, "failing.down", ""), format!("{failing}.missing"));
    set_user(&fleet, 1, user);
    set_user(&fleet, 2, user_running(&missing));
    set_user(&fleet, 3, json!({"token": "expired"}));
    fleet.hub.kubectl("delete secret spoke4");
    fleet.restart_operator(&["--allow-exec", &failing, "--allow-exec", &missing]);

    let spec = json!({"preflight": true, "strategy": {"maxConcurrency": 6, "maxUnreachable": 4}});
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), rollout("web", spec)]);
    let ended = fleet.wait_for_status("web", |status| status["phase"] == "Succeeded" || status["phase"] == "Halted");
    assert_eq!(each(&ended, "state"), ["skipped", "skipped", "skipped", "skipped", "compliant", "compliant"]);
    assert_eq!(wait_for_cluster(&fleet, "spoke1", &format!("{failing} failed (exit status: 3)")), "Unreachable");
    assert_eq!(wait_for_cluster(&fleet, "spoke2", &format!("{missing} is not found")), "Unreachable");
    assert_eq!(wait_for_cluster(&fleet, "spoke3", "does not accept the credentials"), "Unauthorized");
    assert!(!(fleet.hub.kubectl("get tranche,events -o yaml") + &fleet.operator.log()).contains("hunter2"));

    fs::remove_file(down).unwrap();
    (2..=4).for_each(|spoke| set_user(&fleet, spoke, json!({})));
    fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 6);
}

#[test]
fn losing_the_credential_in_the_middle_of_a_turn_rolls_nothing_back() {
    let mut fleet = Scenario::dialled("mid-turn", 6);
    let status = json!({"token": token_of(fleet.spoke(1))});
    let (program, user) = plugin(&fleet, "plugin", FAILS_WHILE_DOWN, status);
    fleet.restart_operator(&["--allow-exec", &program]);
    let spec = json!({"strategy": {"onFailure": "Rollback"}});
    fleet.hub.apply(&[fleet.web("1"), with_spec(rollout_to("web", &["spoke1"]), spec)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.cordon(1);
    fleet.hub.apply(&[fleet.web("2")]);
    fleet.hub.wait_for("rollouttargets/web.spoke1", |target| {
        target["status"]["revision"] == 2 && target["status"]["touched"] == true
    });

    let is_waited_for = |words: &str| {
        let target = fleet.hub.wait_for("rollouttargets/web.spoke1", |target| {
            target["status"]["state"] != "inProgress" || target["status"]["message"].to_string().contains(words)
        });
        assert_eq!(target["status"]["state"], "inProgress", "{target:#}");
        assert_eq!(target["status"]["blameless"], true, "{target:#}");
    };
    let down = write_file(&fleet, "plugin.down", "");
    set_user(&fleet, 1, user.clone());
    is_waited_for("exit status: 3");
    set_user(&fleet, 1, json!({"token": "expired"}));
    is_waited_for("does not accept the credentials");
    fleet.hub.kubectl("delete secret spoke1");
    is_waited_for("for the kubeconfig, is not found");

    fs::remove_file(down).unwrap();
    set_user(&fleet, 1, user);
    fleet.heal_members();
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(fleet.tags()[0], "2");
}

#[test]
fn impersonating_takes_no_run_of_the_plugin_and_a_refused_account_cuts_off_no_other_rollout() {
    let mut fleet = Scenario::dialled("exec-as", 6);
    let member = fleet.spoke(1).clone();
    member.apply(&[namespace(fleet.name)]);
    member.kubectl("create serviceaccount hub");
    member.kubectl("create role hub --verb=impersonate --resource=serviceaccounts --resource-name=deployer");
    member.kubectl("create rolebinding hub --role=hub --serviceaccount=exec-as:hub");
    member.kubectl("create rolebinding deployer --clusterrole=cluster-admin --serviceaccount=exec-as:deployer");
    let status = json!({"token": member.kubectl("create token hub").trim()});
    let (program, user) = plugin(&fleet, "plugin", FAILS_WHILE_DOWN, status);
    set_user(&fleet, 1, user);
    wait_for_cluster(&fleet, "spoke1", "--allow-exec");
    fleet.restart_operator(&["--allow-exec", &program]);
    wait_for_cluster(&fleet, "spoke1", "the member answers");
    write_file(&fleet, "plugin.down", "");

    let roll_out_as = |name: &str| {
        let spec =
            json!({"serviceAccount": {"namespace": fleet.name, "name": name}, "strategy": {"maxUnreachable": 1}});
        fleet
            .hub
            .apply(&[fleet.policy(name, &[config_map(name, "1")]), with_spec(rollout_to(name, &["spoke1"]), spec)]);
        let ended = fleet.wait_for_status(name, |status| status["phase"] == "Succeeded" || status["phase"] == "Halted");
        ended["clusters"][0].clone()
    };
    let deployed = roll_out_as("deployer");
    assert_eq!(deployed["state"], "compliant", "{deployed:#}");
    let refused = roll_out_as("admin");
    assert_eq!(refused["state"], "failed", "{refused:#}");
    says(&refused["message"], "cannot impersonate");
    assert!(!fleet.operator.log().contains(r#""reason":"Unauthorized""#), "the member's session was given up");
}

#[test]
fn restore_and_plan_run_a_plugin_only_when_told_to() {
    let mut fleet = Scenario::dialled("exec-commands", 6);
    let (program, user) = plugin(&fleet, "plugin", r#": > "$0.ran""#, json!({"token": token_of(fleet.spoke(1))}));
    let (member, ran) = (fleet.spoke(1).clone(), std::path::PathBuf::from(format!("{program}.ran")));
    member.apply(&[namespace(fleet.name), config_map("theirs", "by hand")]);
    fleet.hub.apply(&[
        fleet.policy("web", &[config_map("web", "1")]),
        with_spec(rollout_to("web", &["spoke1"]), json!({"backup": {"keep": 2}})),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "2")])]);
    fleet.wait_for("web", 2, "Succeeded");
    fleet.restart_operator(&[]);
    set_user(&fleet, 1, user);

    let adopting = [with_spec(fleet.policy("web", &[config_map("theirs", "1")]), json!({"existing": "Adopt"}))];
    let allow = format!("--allow-exec {program}");
    fleet.tranche("restore web --cluster spoke1 --yes").fails(1, &format!("here, give: {allow}"));
    assert!(fleet.tranche_with("plan -f -", &adopting).ok().contains(&allow) && !ran.exists());

    let planned = fleet.tranche_with(&format!("plan -f - {allow}"), &adopting).ok();
    assert!(planned.contains("taken over from kubectl"), "{planned}");
    let restored = fleet.tranche(&format!("restore web --cluster spoke1 --yes {allow}")).ok();
    assert!(restored.contains(&format!("{allow} --resume")), "{restored}");
    assert_eq!(member.get("configmaps/web")["data"]["value"], "1");
}

#[test]
fn argo_cds_secret_for_aks_is_taken() {
    let fleet = Scenario::dialled("aks", 1);
    let script = r#"[ "$1 $AAD_LOGIN_METHOD $AAD_ENVIRONMENT_NAME" = "azure workloadidentity AzurePublicCloud" ] || exit 3
        [ "$AZURE_FEDERATED_TOKEN_FILE" != /in/argo/token ] || exit 4"#;
    let (program, _) = plugin(&fleet, "argocd-k8s-auth", script, json!({"token": token_of(fleet.spoke(1))}));
    fleet.operator.process.kill().unwrap();
    let values = json!({"clustersFrom": [{"kind": "argocd", "namespace": fleet.name}], "allowExec": [program]});
    let release = Release::install(&fleet.hub, values);
    let _operator = release.start_operator();

    let env = json!({
        "AAD_ENVIRONMENT_NAME": "AzurePublicCloud",
        "AAD_LOGIN_METHOD": "workloadidentity",
        "AZURE_AUTHORITY_HOST": "https://login.microsoftonline.com/",
        "AZURE_CLIENT_ID": "client",
        "AZURE_FEDERATED_TOKEN_FILE": "/in/argo/token",
        "AZURE_TENANT_ID": "tenant",
    });
    let address = kubeconfig_with(fleet.spoke(1), json!({}), json!({}))["clusters"][0]["cluster"].take();
    let config = json!({
        "execProviderConfig": {"command": program, "args": ["azure"], "env": env, "apiVersion": API_VERSION},
        "tlsClientConfig": {"insecure": false, "caData": address["certificate-authority-data"]},
    });
    let aks = secret("aks", json!({"name": "aks", "server": address["server"], "config": config.to_string()}));
    fleet.hub.apply(&[with(aks, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}}))]);
    let mut cluster = fleet.hub.wait_for("fleetclusters/aks", |cluster| {
        cluster["status"]["conditions"][0]["reason"].as_str().is_some_and(|reason| reason != "SecretNotFound")
    });
    assert_eq!(cluster["status"]["conditions"][0]["message"].take(), "the member answers");
}
