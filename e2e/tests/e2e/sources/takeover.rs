//! Taking over a release that Helm has installed.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, charts, manifests::*};
use tranche_sandbox::Helm;

use super::{all_at_once, from_config_map};

const EXTRAS: &str = r#"
apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  password: {{ randAlphaNum 16 | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports:
    - {name: http, port: 80}
    {{- if .Values.debug }}
    - {name: debug, port: 6060}
    {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "registry.example.com/migrate:1"}]
"#;

#[test]
fn a_release_of_either_helm_is_taken_over_as_plan_live_shows_with_no_pod_restarted() {
    let fleet = Scenario::with_members("chart-takeover", 2);
    let (chart, file) =
        (charts::web_with("1.0.0", &[("extras.yaml", EXTRAS)]), fleet.hub.sandbox.dir().join("takeover.tgz"));
    std::fs::write(&file, &chart).unwrap();
    for (member, version) in fleet.members.iter().zip([Helm::V3, Helm::V4]) {
        member.helm_of(version, &format!("install web {} --create-namespace --set debug=true", file.display())).ok();
        member.kubectl("rollout status deployment/web");
    }
    let state = || -> Vec<_> {
        let of = |member: &tranche_e2e::Cluster| {
            (member.kubectl("get pods -l app=web -o name"), member.get("secrets/web")["data"].clone())
        };
        fleet.members.iter().map(of).collect()
    };
    let before = state();

    let [chart, policy] = from_config_map(&fleet, &chart, json!({"generated": "PerCluster"}));
    let inputs = [chart, with_spec(policy, json!({"existing": "Adopt", "createNamespace": false})), all_at_once("web")];
    let planned: Value = serde_json::from_str(&fleet.tranche_with("plan --live -f - -o json", &inputs).ok()).unwrap();
    let groups = planned["rollouts"][0]["liveDiffs"].as_array().unwrap();
    assert_eq!(groups.iter().map(|group| group["clusters"].as_array().unwrap().len()).sum::<usize>(), 2, "{planned:#}");
    for diff in groups.iter().map(|group| group["diff"].as_str().unwrap()) {
        let changed: Vec<_> =
            diff.lines().filter(|line| line.starts_with(['+', '-']) && !line[1..].starts_with(['+', '-'])).collect();
        let is_expected = |line: &&str| {
            ["annotations:", "labels:", "helm", "debug", "6060", "TCP"]
                .iter()
                .any(|word| line.to_lowercase().contains(&word.to_lowercase()))
        };
        assert!(
            diff.contains("6060")
                && changed
                    .iter()
                    .all(|line| line.starts_with('-') && (is_expected(line) || line.contains("managed-by"))),
            "{diff}"
        );
    }
    assert_eq!(fleet.member_writes(), [0, 0]);

    fleet.hub.apply(&inputs);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(state(), before);
    for member in &fleet.members {
        assert!(member.has("jobs/migrate"));
        assert_eq!(member.get("services/web")["spec"]["ports"].as_array().unwrap().len(), 1);
        member.helm("uninstall web").fails(1, "not found");
    }
}

#[test]
fn a_release_of_another_name_is_left_alone_and_plan_live_says_what_is_amiss() {
    let fleet = Scenario::with_members("chart-misnamed", 2);
    let nulls = "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed, labels: {tier: null}}, data: {unset: null}}";
    let (chart, file) =
        (charts::web_with("1.0.0", &[("fixed.yaml", nulls)]), fleet.hub.sandbox.dir().join("misnamed.tgz"));
    std::fs::write(&file, &chart).unwrap();
    let member = &fleet.members[0];
    member.helm(&format!("install legacy {} --create-namespace", file.display())).ok();
    let by_helm = member.get("configmaps/fixed");
    let inputs = |helm: Value| {
        let [chart, policy] = from_config_map(&fleet, &chart, helm);
        [chart, with_spec(policy, json!({"existing": "Adopt", "createNamespace": false})), all_at_once("web")]
    };
    let plan = |helm: Value| fleet.tranche_with("plan --live -f -", &inputs(helm));

    let (misnamed, words) = (plan(json!({})), "belongs to the Helm release legacy, and the policy takes over web");
    assert!(misnamed.code == Some(1) && misnamed.stdout.contains(words), "{misnamed:#?}");
    assert!(misnamed.stdout.contains("there is no namespace") && !misnamed.stdout.contains("restart"), "{misnamed:#?}");
    let other = plan(json!({"releaseName": "legacy", "values": {"tag": "2"}}));
    assert!(other.ok().contains("so its pods restart"));

    fleet.hub.apply(&inputs(json!({})));
    fleet.wait_for_status("web", |status| status.to_string().contains(words));
    assert_eq!(fleet.member_writes()[0], 0);

    fleet.hub.apply(&inputs(json!({"releaseName": "legacy"})));
    member.wait_for("deployments/legacy", |object| {
        object["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null()
    });
    member.wait_for("configmaps/fixed", |object| {
        object["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null()
    });
    let ours = member.get("configmaps/fixed");
    assert_eq!((&ours["data"], &ours["metadata"]["labels"]["tier"]), (&by_helm["data"], &json!("")));
    assert_eq!(ours["data"], json!({"unset": ""}));
}
