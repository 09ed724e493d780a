//! Shapes in which the hub holds a lot, or has seen a lot come and go.

use futures::{StreamExt, stream};
use serde_json::json;
use tranche_e2e::manifests::*;

use crate::{
    flags,
    fleet::{self, Fleet, OURS},
    workload,
};

/// An override for each cluster, and one of them edited.
pub async fn overrides() {
    let (count, web) = (flags::number("--overrides", 500, 100), workload::web());
    let mut fleet = Fleet::start(count, 0).await;
    fleet.start_operator("connected", count as usize).await;
    let own = |number, replicas: u32| {
        let cluster = fleet::name(number);
        override_of(&cluster, "Deployment", &[&cluster], set("/spec/replicas", json!(replicas)))
    };
    fleet.apply(&Vec::from_iter((1..=count).map(|number| own(number, 3)))).await;
    fleet.roll_out(1, &[web.policy(1), web.rollout()]).await;
    fleet.settle().await;
    let edit = async {
        fleet.roll_out(2, &[own(1, 4)]).await;
        fleet.settle().await;
    };
    fleet.cost_of(edit).await.print(&format!("one of {count} edited, until quiet"));
}

/// Secrets and ConfigMaps that no rollout uses, each with the 8 KiB annotation that `kubectl apply` would leave.
pub async fn unrelated_secrets() {
    let count = flags::number("--secrets", 5000, 1000);
    let mut fleet = Fleet::start(1, 0).await;
    fleet.start_operator("connected", 1).await.print("start, with none");
    let (hub, text) = (&fleet.gauges.hub, "x".repeat(8 << 10));
    let create = async |number: u32| {
        let name = format!("other-{number}");
        let (plural, object) = match number % 2 {
            0 => ("secrets", secret(&name, json!({"value": text}))),
            _ => ("configmaps", config_map(&name, &text)),
        };
        let object = annotated(object, "kubectl.kubernetes.io/last-applied-configuration", &text);
        hub.call("POST", &format!("/api/v1/namespaces/default/{plural}"), object).await;
    };
    stream::iter(0..count).for_each_concurrent(fleet::HUB_CALLS, create).await;
    fleet.start_operator("connected", 1).await.print(&format!("restart, with {count}"));
}

/// Clusters, each with a rollout of its own, are made, rolled out to and deleted, twenty at a time. All are one real member.
pub async fn long_life() {
    const AT_ONCE: u32 = 20;
    let (count, (mut fleet, _link)) = (flags::number("--lives", 2000, 200), Fleet::with_real_member().await);
    fleet.start_operator("connected", 1).await;
    for round in 1..=count / AT_ONCE {
        let (mut names, mut resources) = (Vec::new(), Vec::new());
        for member in 1..=AT_ONCE {
            let name = format!("life-{round}-{member}");
            let rollout = with_spec(rollout_to(&name, &[&name]), json!({"deletionPolicy": "Delete"}));
            let cluster = cluster(&name, json!({}), json!({"name": fleet::name(1)}));
            let policy = resource("FleetPolicy", &name, json!({"manifests": [config_map(&name, "1")]}));
            resources.extend([cluster, policy, rollout]);
            names.push(name);
        }
        fleet.roll_out_each(&Vec::from_iter(names.iter().map(String::as_str)), 1, &resources).await;
        let hub = &fleet.gauges.hub;
        for plural in ["clustergrouprollouts", "fleetpolicies", "fleetclusters"] {
            for name in &names {
                hub.call("DELETE", &format!("{OURS}/{plural}/{name}"), "").await;
            }
            while plural == "clustergrouprollouts" && hub.get(&format!("{OURS}/{plural}")).await["items"] != json!([]) {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        }
        if (round * AT_ONCE * 10).is_multiple_of(count) {
            println!("After {} lives: {:.1} MiB", round * AT_ONCE, fleet.memory());
        }
    }
}
