//! Charts and archives that cannot be used. Each gives its cause on the policy, deletes nothing, and holds up no other rollout.

use serde_json::json;
use tranche_e2e::{Scenario, charts, eventually, manifests::*};

use super::{all_at_once, from_config_map, policy_says};
use crate::{each, says};

const LOOP: &str =
    "{{ $all := until 10000 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}";

#[test]
fn a_chart_that_loops_holds_up_neither_a_rollback_nor_another_chart() {
    let mut fleet = Scenario::with_members("chart-loops", 2);
    fleet.hub.apply(&[all_at_once("web")]);
    for (revision, version) in [(1, "1.0.0"), (2, "1.1.0")] {
        fleet.hub.apply(&from_config_map(&fleet, &charts::web(version), json!({})));
        fleet.wait_for("web", revision, "Succeeded");
    }
    // A job for each cluster, so that it takes every slot that it can.
    let looping = charts::web_with("1.2.0", &[("loop.yaml", LOOP)]);
    fleet.hub.apply(&from_config_map(&fleet, &looping, json!({"values": {"tag": "$(cluster.name)"}})));
    fleet.wait_for("web", 2, "Rendering");
    let other = charts::policy("other", fleet.name, json!({"chart": {"configMapRef": {"name": "other"}}}));
    fleet.hub.apply(&[
        charts::in_config_map("other", &charts::web("1.0.0")),
        with_spec(other, json!({"createNamespace": false})),
        all_at_once("other"),
    ]);
    fleet.wait_for("other", 1, "Succeeded");
    fleet.tranche("rollback web --wait").ok();
    assert_eq!(fleet.tags(), ["1.0.0"; 2]);
    fleet.wait_for("web", 2, "Rendering");

    fleet.restart_operator(&["--render-timeout", "1s"]);
    policy_says(&fleet, "Ready", "RenderFailed", "chart web 1.2.0: helm did not finish in 1 s");
}

#[test]
fn each_bad_chart_gives_its_cause_and_writes_nothing() {
    let fleet = Scenario::with_members("bad-charts", 1);
    fleet.hub.apply(&[&from_config_map(&fleet, &charts::web("1.0.0"), json!({}))[..], &[all_at_once("web")]].concat());
    fleet.wait_for("web", 1, "Succeeded");
    let (before, good) = (fleet.member_writes(), charts::web("1.0.1"));
    let printing =
        |count: u64| charts::web_with("1.0.2", &[("big.yaml", &format!(r#"# {{{{ repeat {count} "x" }}}}"#))]);
    let zeros = charts::archive(&[("web/Chart.yaml", vec![0; 129 << 20])]);
    let empty = charts::archive(&[("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.3}")]);
    for (chart, reason, words) in [
        (good[..good.len() / 2].to_vec(), "SourceUnavailable", "it is not a tar archive, or is damaged"),
        (zeros, "SourceUnavailable", "it unpacks to more than 128 MiB"),
        (charts::archive(&[("notes.txt", "")]), "SourceUnavailable", "its top folder has no Chart.yaml"),
        (printing(34_000_000), "RenderFailed", "helm prints more than 32 MiB"),
        (printing(5_000_000_000), "RenderFailed", "helm needs more than 1024 MiB of memory"),
        (empty, "TooManyFailures", "chart web 1.0.3: it renders no object"),
        (
            charts::web_with("1.0.4", &[("odd.yaml", "kind: Pod")]),
            "TooManyFailures",
            "web/templates/odd.yaml: it has no apiVersion",
        ),
    ] {
        let [chart, policy] = from_config_map(&fleet, &chart, json!({}));
        fleet.hub.kubectl_with(&["create", "-f", "-"], chart.to_string()).ok();
        fleet.hub.apply(&[policy]);
        policy_says(&fleet, "Ready", reason, words);
    }
    assert_eq!(fleet.writes_since(&before), [0]);
}

#[test]
fn values_that_a_chart_refuses_fail_their_cluster_and_blame_their_override() {
    let fleet = Scenario::with_members("chart-schema", 3);
    fleet.hub.patch("fcl/spoke3", json!({"spec": {"variables": {"replicas": "hunter2"}}}));
    let values = json!({"values": {"replicas": "$(cluster.variables.replicas|default:1|int)"}});
    fleet.hub.apply(&from_config_map(&fleet, &charts::web("1.0.0"), values));
    fleet.hub.apply(&[
        charts::override_on("a-none", &["spoke2"], json!({"values": {"replicas": 0}})),
        charts::override_on("b-red", &[], json!({"values": {"settings": {"colour": "red"}}})),
        rollout("web", json!({"strategy": {"maxConcurrency": "100%", "maxFailures": 2}})),
    ]);
    let status = fleet.wait_for("web", 1, "SucceededWithFailures");
    assert_eq!(each(&status, "state"), ["compliant", "failed", "failed"]);
    let failure =
        |cluster: &str| status["failures"].as_array().unwrap().iter().find(|it| it["clusters"][0] == cluster).unwrap();
    assert_eq!(
        (&failure("spoke2")["reason"], &failure("spoke2")["override"]),
        (&json!("RenderFailed"), &json!("a-none"))
    );
    says(&failure("spoke2")["message"], "values don't meet the specifications of the schema");
    assert_eq!(failure("spoke3")["message"], "helm.values: the variable replicas is not a whole number");
    fleet.hub.wait_for("fleetoverrides/a-none", |it| it["status"]["failures"][0]["clusters"] == json!(["spoke2"]));

    let packs = || {
        fleet.hub.operator_writes().iter().filter(|write| write.resource == "secrets" && write.verb == "create").count()
    };
    let before = packs();
    fleet.tranche("retry web").ok();
    eventually(|| if packs() > before { Ok(()) } else { Err("a retry has rendered nothing anew".into()) });
}
