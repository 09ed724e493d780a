//! `restartOnChange`: a change of configuration is tried by the canary.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*};

fn using(name: &str, pod: Value) -> Value {
    with(deployment(name, "1"), json!({"spec": {"template": {"spec": pod}}}))
}

fn checksum(member: &Cluster, name: &str) -> Value {
    member.get(&format!("deployments/{name}"))["spec"]["template"]["metadata"]["annotations"]["tranche.dev/config-checksum"].take()
}

#[test]
fn pods_roll_in_their_clusters_turn_and_only_for_what_they_use() {
    let mut fleet = Scenario::with_members("restarts", 2);
    let name = fleet.name;
    let inputs = |level: &str, token: &str, restarts: bool| {
        let projected = json!([{"name": "token", "projected": {"sources": [{"secret": {"name": "token"}}]}}]);
        let workloads = [
            using("web", json!({"volumes": [{"name": "a", "configMap": {"name": "settings"}}]})),
            using("api", json!({"volumes": projected})),
        ];
        let base = [namespace(name), config_map("settings", level), secret("token", json!({"token": token}))];
        let policy = |policy: &str, manifests: &[Value]| {
            resource("FleetPolicy", policy, json!({"targetNamespace": name, "manifests": manifests}))
        };
        [policy("base", &base), with_spec(policy("web", &workloads), json!({"restartOnChange": restarts}))]
    };
    let spec = json!({"policies": ["base", "web"], "strategy": {"batchTimeout": "1m"}});
    fleet.hub.apply(&[&inputs("info", "a", true)[..], &[rollout("web", spec.clone())]].concat());
    fleet.wait_for("web", 1, "Succeeded");
    let sums = |fleet: &Scenario| [1, 2].map(|number| ["web", "api"].map(|name| checksum(fleet.spoke(number), name)));
    let first = sums(&fleet);
    assert!(first[0][0].is_string() && first[0] == first[1], "{first:?}");

    let planned = fleet.tranche_with("plan -f -", &inputs("debug", "a", true)).ok();
    assert!(
        planned.contains("web: its pods restart, since ConfigMap settings changes") && !planned.contains("/api"),
        "{planned}"
    );
    fleet.cordon(1);
    fleet.hub.apply(&inputs("debug", "a", true));
    fleet.wait_for_message("web", "Unschedulable");
    let described = fleet.tranche("describe spoke1").ok();
    assert!(described.contains("Deployment restarts/web") && !described.contains("is Ready:"), "{described}");
    let during = sums(&fleet);
    assert!(during[0][0] != first[0][0] && during[0][1] == first[0][1] && during[1] == first[1], "{during:?}");
    fleet.heal_members();
    fleet.wait_for("web", 2, "Succeeded");
    fleet.hub.apply(&inputs("debug", "b", true));
    fleet.wait_for("web", 3, "Succeeded");
    assert_ne!(sums(&fleet)[1][1], first[1][1]);

    fleet.restart_operator(&[]);
    fleet.tranche("rollback web --to 1 --wait --yes").ok();
    assert_eq!(sums(&fleet), first);

    // The same content gives another rollout another checksum, so that the content cannot be guessed from it.
    fleet.hub.patch("cgr/web", json!({"spec": {"deletionPolicy": "Delete"}}));
    fleet.hub.kubectl("delete cgr web");
    fleet.hub.apply(&[&inputs("info", "a", true)[..], &[rollout("web", spec)]].concat());
    fleet.wait_for("web", 1, "Succeeded");
    assert_ne!(sums(&fleet)[0][1], first[0][1]);
}
