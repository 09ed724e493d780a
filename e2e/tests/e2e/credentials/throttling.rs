//! A server that answers 429, with `Retry-After`. A gateway stands in for its flow control.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Method, header::RETRY_AFTER};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Operator, Scenario, binary, manifests::*};

use super::{
    gateway::{Gateway, refusal},
    kubeconfig_secret, kubeconfig_with, wait_for_cluster, write_file,
};

/// Turns away the first request of one kind, and notes when each of that kind comes.
struct Busy {
    gateway: Gateway,
    seconds: u64,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Busy {
    fn start(upstream: &Cluster, method: Method, path_ends: &'static str, seconds: u64) -> Self {
        let arrivals = Arc::<Mutex<Vec<_>>>::default();
        let noted = arrivals.clone();
        let gateway = Gateway::intercepting(upstream, move |request| {
            if request.method != method || !request.uri.path().ends_with(path_ends) {
                return None;
            }
            let mut arrivals = noted.lock();
            arrivals.push(Instant::now());
            (arrivals.len() == 1).then(|| {
                let mut answer = refusal(429);
                answer.headers_mut().insert(RETRY_AFTER, seconds.into());
                answer
            })
        });
        Self { gateway, seconds, arrivals }
    }

    fn kubeconfig(&self, upstream: &Cluster) -> Value {
        kubeconfig_with(upstream, self.gateway.cluster.clone(), json!({}))
    }

    #[track_caller]
    fn was_waited_for(&self) {
        let arrivals = self.arrivals.lock();
        let waited = arrivals[1] - arrivals[0];
        assert!(waited >= Duration::from_secs(self.seconds), "asked for {} s, and got {waited:?}", self.seconds);
    }
}

#[test]
fn a_busy_member_is_asked_again_no_sooner_than_it_says() {
    let fleet = Scenario::dialled("busy-member", 6);
    // The first wait is sat out within a call. The others outlast the call, and the last one the session too.
    let busy =
        [(Method::PATCH, "/configmaps/web", 2), (Method::PATCH, "/configmaps/web", 5), (Method::GET, "/version", 5)];
    let busy: Vec<_> = (busy.into_iter().zip(&fleet.members))
        .map(|((method, path, seconds), member)| Busy::start(member, method, path, seconds))
        .collect();
    let names = ["busy1", "busy2", "busy3"];
    for ((name, busy), member) in names.iter().zip(&busy).zip(&fleet.members) {
        fleet.hub.apply(&[
            kubeconfig_secret(name, &busy.kubeconfig(member)),
            cluster(name, json!({}), json!({"name": name})),
        ]);
    }
    assert_eq!(wait_for_cluster(&fleet, "busy3", "429"), "Unreachable");
    fleet
        .hub
        .apply(&[fleet.policy("web", &[namespace(fleet.name), config_map("web", "1")]), rollout_to("web", &names)]);
    fleet.wait_for("web", 1, "Succeeded");
    busy.iter().for_each(Busy::was_waited_for);
    assert!(!fleet.hub.kubectl("get events").contains("Halted"));
}

#[test]
fn a_busy_hub_is_asked_again_no_sooner_than_it_says() {
    let fleet = Scenario::dialled("busy-hub", 1);
    fleet.operator.process.kill().unwrap();
    let busy = Busy::start(&fleet.hub, Method::POST, "/rollouttargets", 2);
    let kubeconfig = write_file(&fleet, "operator", busy.kubeconfig(&fleet.hub).to_string());
    let operator = Operator::start_as(fleet.hub.sandbox, (binary(), &kubeconfig), fleet.name, &[]);
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    operator.process.kill().unwrap();
    busy.was_waited_for();

    let busy = Busy::start(&fleet.hub, Method::PATCH, "/web", 1);
    let kubeconfig = write_file(&fleet, "user", busy.kubeconfig(&fleet.hub).to_string());
    fleet.tranche(&format!("pause web --kubeconfig {}", kubeconfig.display())).ok();
    busy.was_waited_for();
}
