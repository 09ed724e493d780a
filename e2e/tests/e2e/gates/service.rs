//! A query to a member's own Prometheus, through its real API server. A tunnel stands in for the pod network: the API server
//! is told to reach pods through it, and it leads every connection to a real Prometheus on loopback.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::TcpStream,
    os::unix::net::UnixListener,
    path::Path,
};

use serde_json::json;
use tranche_e2e::{Monitoring, Scenario, manifests::*};

use crate::{message, says};

/// From a range that is kept for documentation. Nothing dials it.
const POD_IP: &str = "192.0.2.7";

/// Returns the API server's flag.
fn pod_network(folder: &Path, prometheus: &str) -> String {
    let (socket, file) = (folder.join("pods.sock"), folder.join("egress.json"));
    let (listener, address) =
        (UnixListener::bind(&socket).unwrap(), prometheus.trim_start_matches("http://").to_owned());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let Ok(mut server) = TcpStream::connect(&address) else { continue };
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            let (mut from, mut to) = (server.try_clone().unwrap(), stream.try_clone().unwrap());
            std::thread::spawn(move || io::copy(&mut stream, &mut server));
            std::thread::spawn(move || io::copy(&mut from, &mut to));
        }
    });
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
    let selections = json!([{"name": "cluster", "connection": connection}]);
    let configuration = json!({"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration", "egressSelections": selections});
    std::fs::write(&file, configuration.to_string()).unwrap();
    format!("--egress-selector-config-file={}", file.display())
}

#[test]
fn a_query_reaches_the_members_own_prometheus_and_silence_is_inconclusive() {
    let fleet = Scenario::with_members("own-prometheus", 1);
    let (monitoring, folder, member) = (Monitoring::start(&fleet), tempfile::tempdir().unwrap(), fleet.spoke(1));
    // So that the end of the scenario starts it again as it was.
    fleet.stop(1);
    member.plane.restart_with(&[&pod_network(folder.path(), monitoring.prometheus.url())]).unwrap();
    let named = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "prometheus"}});
    let service = with_spec(named("v1", "Service"), json!({"ports": [{"port": 9090}]}));
    member.apply(&[namespace(fleet.name), service]);
    monitoring.publish("errors 0.5");
    let service = json!({"namespace": fleet.name, "name": "prometheus", "port": 9090});
    let gate = json!({"name": "errors", "query": "errors < bool 0.1", "service": service, "interval": "200ms"});
    let spec = json!({"gates": [gate], "strategy": {"maxFailures": "100%"}});
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "1")]), rollout("web", spec)]);
    says(
        message(&fleet.wait_for("web", 1, "GateInconclusive")),
        "gate errors could not run: the member cannot reach the service",
    );

    let pod = json!({"kind": "Pod", "namespace": fleet.name, "name": "prometheus"});
    member.wait_for("serviceaccounts/default", |it| it.is_object());
    member.apply(&[with_spec(
        named("v1", "Pod"),
        json!({"nodeName": "far", "containers": [{"name": "it", "image": "prometheus"}]}),
    )]);
    member
        .try_call("MERGE", "pods/prometheus/status", &json!({"status": {"podIP": POD_IP, "podIPs": [{"ip": POD_IP}]}}))
        .unwrap();
    let subsets = json!([{"addresses": [{"ip": POD_IP, "targetRef": pod}], "ports": [{"port": 9090}]}]);
    // Kubernetes has moved from the one to the other.
    let slice = json!({"metadata": {"labels": {"kubernetes.io/service-name": "prometheus"}}, "addressType": "IPv4",
        "endpoints": [{"addresses": [POD_IP], "targetRef": pod}], "ports": [{"name": "", "port": 9090}]});
    member.apply(&[
        with(named("v1", "Endpoints"), json!({"subsets": subsets})),
        with(named("discovery.k8s.io/v1", "EndpointSlice"), slice),
    ]);
    fleet.wait_for_message("web", "gate errors: the query gives 0");
    monitoring.publish("errors 0");
    fleet.wait_for("web", 1, "Succeeded");
}
