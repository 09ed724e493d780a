//! The image, from its build to the end of a rollout.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpStream},
    process::Command,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Container, Ran, Registry, SmallFleet, charts, eventually, manifests::*};
use tranche_sandbox::{Helm, Kubernetes, Process, Versions};

use super::versions::{install, roll_out};

const ROOT_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// A loopback address that no other test run has, so that fixed ports are free on it. A resolver can ask only port 53.
fn own_address() -> Ipv4Addr {
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    Ipv4Addr::new(127, high + 1, middle, low)
}

/// dnsmasq stands in for the cluster's DNS. It knows one name, and asks no other server.
fn serve_dns(hub: &Cluster, address: Ipv4Addr, name: &str) -> Process {
    let log = hub.sandbox.dir().join("dnsmasq.log");
    let mut dnsmasq = Command::new("dnsmasq");
    dnsmasq.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"]);
    dnsmasq.args([
        "--bind-interfaces",
        &format!("--listen-address={address}"),
        &format!("--host-record={name},127.0.0.1"),
    ]);
    dnsmasq.stderr(File::create(&log).unwrap());
    let server = hub.sandbox.spawn(dnsmasq).unwrap();
    eventually(|| TcpStream::connect((address, 53)).map_err(|_| fs::read_to_string(&log).unwrap()));
    server
}

/// Joins the member by a host name and with no CA, so that only DNS and the system's roots lead to it. Returns the CA.
fn join_by_name(fleet: &SmallFleet, host: &str) -> String {
    let plane = fleet.member.plane;
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(plane.operator_kubeconfig()).unwrap()).unwrap();
    let by_name = json!({"server": plane.url().replace("127.0.0.1", host), "tls-server-name": "localhost"});
    let original = std::mem::replace(&mut kubeconfig["clusters"][0]["cluster"], by_name);
    fleet.hub.apply(&[
        secret("edge-1", json!({"kubeconfig": kubeconfig.to_string()})),
        cluster("edge-1", json!({}), json!({"name": "edge-1"})),
    ]);
    String::from_utf8(BASE64_STANDARD.decode(original["certificate-authority-data"].as_str().unwrap()).unwrap())
        .unwrap()
}

fn wait_for_probes(container: &Container, spec: &Value, address: Ipv4Addr) {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    for probe in ["livenessProbe", "readinessProbe"] {
        let request = &spec[probe]["httpGet"];
        let port = spec["ports"].as_array().unwrap().iter().find(|port| port["name"] == request["port"]).unwrap();
        let url = format!("http://{address}:{}{}", port["containerPort"], request["path"].as_str().unwrap());
        eventually(|| {
            assert_eq!(container.process.try_wait().unwrap(), None, "the container has ended");
            agent.get(&url).call().map_err(|error| format!("{url}: {error}"))
        });
    }
}

#[track_caller]
fn is_restricted(container: &Container) {
    let status = container.proc_file("status");
    for line in ["Uid:\t65532\t65532", "Gid:\t65532\t65532", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "no {line:?} in {status}");
    }
    let mounts = container.proc_file("mountinfo");
    assert!(mounts.contains(" / ro,"), "the root is writable: {mounts}");
}

#[test]
#[ignore = "needs root, buildah, runc, docker-registry and dnsmasq"]
fn container_from_the_image_completes_a_rollout_on_the_oldest_hub() {
    let fleet = SmallFleet::start(Versions { hub: Kubernetes::OLDEST, members: Kubernetes::OLDEST });
    let address = own_address();
    let registry = Registry::start(fleet.hub.sandbox, address);
    registry.build_and_push(env!("CARGO_PKG_VERSION"));

    let values = format!("--set image.repository={} --set metrics.host={address}", registry.repository);
    let system = install(&fleet, Helm::V4, &values);
    let pod = system.get("deployments/tranche")["spec"]["template"]["spec"].take();
    let image = registry.pull(pod["containers"][0]["image"].as_str().unwrap());

    // The name is a short one, as a Service's is, so it is found only through the search list.
    let _dns = serve_dns(&fleet.hub, address, "edge-1.members.svc.cluster.local");
    let resolver = format!("search svc.cluster.local cluster.local\nnameserver {address}\noptions ndots:5\n");
    // No public CA can sign for the member, so its CA is added to the image's own, as a user adds a private one.
    let roots = fs::read_to_string(image.rootfs.join(&ROOT_CERTIFICATES[1..])).unwrap();
    assert!(roots.matches("BEGIN CERTIFICATE").count() > 50, "the image lacks the public root certificates");
    let roots = roots + &join_by_name(&fleet, "edge-1.members");

    let container =
        Container::run(&system, &pod, &image, &[("/etc/resolv.conf", resolver), (ROOT_CERTIFICATES, roots)]);
    wait_for_probes(&container, &pod["containers"][0], address);
    is_restricted(&container);
    roll_out(&fleet);
    let chart = charts::policy("packed", "default", json!({"chart": {"configMapRef": {"name": "chart"}}}));
    fleet.hub.apply(&[charts::in_config_map("chart", &charts::web("1.0.0")), chart, rollout_to("packed", &["edge-1"])]);
    fleet.hub.wait_for("clustergrouprollouts/packed", |it| it["status"]["phase"] == "Succeeded");
    let mut kustomize = Command::new("chroot");
    Ran::from(kustomize.arg(&image.rootfs).args(["/usr/local/bin/kustomize", "version"]), b"").ok();

    // The kernel drops a signal to a container's first process unless that process handles it.
    container.process.terminate().unwrap();
    let ended = eventually(|| container.process.try_wait().unwrap().ok_or("it runs on after SIGTERM".to_owned()));
    assert_eq!(ended.code(), Some(0));
}
