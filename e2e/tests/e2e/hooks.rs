//! Helm's hooks run when Helm would run them.

use serde_json::json;
use tranche_e2e::{Scenario, manifests::*};

#[test]
fn install_hooks_run_at_the_install_upgrade_hooks_at_each_upgrade_and_neither_in_a_rollback() {
    let fleet = Scenario::with_members("helm-hooks", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let hook = |object, when| annotated(object, "helm.sh/hook", when);
    let chart = |version: &str| {
        [
            hook(secret("password", json!({"value": format!("random-{version}")})), "pre-install"),
            hook(job("seed", version), "post-install"),
            hook(job("migrate", "1"), "pre-upgrade"),
            hook(job("both", "1"), "pre-install,post-upgrade"),
            deployment("web", version),
        ]
    };
    let mut seen = member.operator_writes().len();
    let mut applied = || {
        let writes = member.operator_writes().split_off(seen);
        seen += writes.len();
        writes.into_iter().filter(|write| write.verb == "patch").map(|write| write.name).collect::<Vec<_>>()
    };
    fleet.release(&chart("1"), json!({}), (1, "Succeeded"));
    assert_eq!(applied(), ["password", "both", "web", "seed"]);
    for revision in [2, 3] {
        fleet.release(&chart(&revision.to_string()), json!({}), (revision, "Succeeded"));
        assert_eq!(applied(), ["migrate", "web", "both"]);
    }
    fleet.tranche("rollback web --wait").ok();
    assert_eq!(applied(), ["web"]);
    assert_eq!(member.get("secrets/password")["data"]["value"], "cmFuZG9tLTE=");
}

#[test]
fn an_object_that_happens_to_be_there_makes_no_upgrade_of_an_install_and_a_takeover_gets_what_it_lacks() {
    let fleet = Scenario::with_members("helm-takeover", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let service = crate::yaml("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}");
    member.apply(&[service.clone(), deployment("old", "1")]);
    let chart = |name: &str| {
        let hook = |object, when| annotated(object, "helm.sh/hook", when);
        vec![hook(secret(name, json!({})), "pre-install"), hook(job(name, "1"), "pre-upgrade"), deployment(name, "1")]
    };
    fleet.hub.apply(&[fleet.policy("old", &chart("old")), rollout_to("old", &["spoke1"])]);
    fleet.release(&[chart("web"), vec![service]].concat(), json!({}), (1, "Succeeded"));
    fleet.wait_for("old", 1, "Succeeded");
    assert_eq!(
        ["secrets/web", "jobs/web", "secrets/old", "jobs/old"].map(|it| member.has(it)),
        [true, false, true, true]
    );
}
