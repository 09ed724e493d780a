//! The command line of each server.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::{audit, credentials};

/// Enough for owner references and namespace deletion to work. Nothing runs on the hub.
pub(crate) const HUB_CONTROLLERS: &[&str] = &["garbage-collector", "namespace", "serviceaccount"];

/// The node lifecycle controller is left out on purpose: it would taint a Node that sends no heartbeat.
pub(crate) const MEMBER_CONTROLLERS: &[&str] = &[
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "disruption",
    "garbage-collector",
    "horizontal-pod-autoscaler",
    "job",
    "namespace",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "serviceaccount-token",
    "statefulset",
    "ttl-after-finished",
];

pub(crate) fn etcd(program: &Path, data: &Path, url: &str) -> Command {
    // etcd insists on a peer listener, although it has no peers.
    let peer = "http://127.0.0.1:0";
    let mut command = isolated(program);
    command.arg(path_flag("--data-dir", data)).args([
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
    ]);
    command.args(["--unsafe-no-fsync", "--enable-grpc-gateway=false"]);
    if cfg!(target_arch = "aarch64") {
        // etcd 3.4 refuses to start on Arm without it.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
}

pub(crate) fn api_server(program: &Path, dir: &Path, name: &str, port: u16, etcd_url: &str, audit: bool) -> Command {
    let mut command = isolated(program);
    command
        .args([format!("--secure-port={port}"), format!("--etcd-servers={etcd_url}"), format!("--etcd-prefix=/{name}")])
        .args([
            path_flag("--tls-cert-file", &dir.join(credentials::SERVING_CERTIFICATE)),
            path_flag("--tls-private-key-file", &dir.join(credentials::SERVING_KEY)),
            path_flag("--token-auth-file", &dir.join(credentials::TOKENS)),
            path_flag("--service-account-key-file", &dir.join(credentials::SIGNING_PUBLIC_KEY)),
            path_flag("--service-account-signing-key-file", &dir.join(credentials::SIGNING_KEY)),
        ])
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
            // A webhook's Service is then looked up among the endpoints, of which there are none, and its address is never dialled.
            "--enable-aggregator-routing=true",
            "--allow-privileged=true",
            // It taints a new Node, and only the node lifecycle controller would take the taint off.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--profiling=false",
        ]);
    if audit {
        command.args([
            path_flag("--audit-policy-file", &dir.join(audit::POLICY_FILE)),
            path_flag("--audit-log-path", &dir.join(audit::LOG_FILE)),
        ]);
        // In megabytes. A log that rotated would hide its older writes.
        command.args(["--audit-log-mode=blocking", "--audit-log-maxsize=1000000"]);
    }
    command
}

pub(crate) fn controllers(program: &Path, dir: &Path, kubeconfig: &Path, controllers: &[&str]) -> Command {
    let controllers: Vec<_> = controllers.iter().map(|name| format!("{name}-controller")).collect();
    let mut command = isolated(program);
    command
        .arg(format!("--controllers={}", controllers.join(",")))
        .args([
            path_flag("--kubeconfig", kubeconfig),
            path_flag("--root-ca-file", &dir.join(credentials::AUTHORITY)),
            path_flag("--service-account-private-key-file", &dir.join(credentials::SIGNING_KEY)),
        ])
        // The default of 20 requests a second makes the garbage collector the slowest part of a large test.
        .args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"]);
    command
}

/// The user's `ETCD_*`, `KUBE*` and proxy variables are meant for other clusters. `PATH` stays, for wrapper scripts.
fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

fn path_flag(name: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(path);
    flag
}
