//! One cluster of the sandbox, seen from a scenario's namespace.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use jiff::Timestamp;
use kube::Client;
use serde_json::Value;
use tokio::runtime::Runtime;
use tranche_sandbox::{AuditedWrite, ControlPlane, Helm, Programs, Sandbox};

use crate::{
    Ran, eventually,
    helm::{self, is_operator},
};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The hub or a member.
#[derive(Clone)]
pub struct Cluster {
    /// Its control plane.
    pub plane: &'static ControlPlane,
    /// The sandbox that it is in.
    pub sandbox: &'static Sandbox,
    pub(crate) namespace: String,
    pub(crate) client: Client,
    /// Earlier writes are those of other scenarios.
    began: Timestamp,
}

impl Cluster {
    /// A control plane of the sandbox, seen from this namespace.
    pub fn new(sandbox: &'static Sandbox, plane: &'static ControlPlane, namespace: &str) -> Self {
        let client = RUNTIME.block_on(async { Client::try_from(plane.config()) }).unwrap();
        Self { plane, sandbox, namespace: namespace.to_owned(), client, began: Timestamp::now() }
    }

    /// The same cluster, seen from another namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// Runs kubectl in the namespace, with this standard input.
    pub fn kubectl_with(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::from(self.command().args(arguments), input.as_ref())
    }

    fn command(&self) -> Command {
        let mut kubectl = Command::new(self.sandbox.programs().kubectl());
        kubectl
            .arg("--kubeconfig")
            .arg(self.plane.kubeconfig())
            .arg("--cache-dir")
            .arg(self.sandbox.dir().join("kubectl"));
        // It ends before it would need the memory back, and starts sooner without collecting.
        kubectl.args(["-n", &self.namespace]).env("GOGC", "off").env("GOMEMLIMIT", "512MiB");
        kubectl
    }

    /// Runs helm in the namespace, from the repository's root.
    pub fn helm(&self, words: &str) -> Ran {
        self.helm_with(words, "")
    }

    /// The same, with this standard input, which `--values -` reads.
    pub fn helm_with(&self, words: &str, input: impl ToString) -> Ran {
        self.run_helm(&helm::HELM, words, &input.to_string())
    }

    /// Runs this version of helm in the namespace, from the repository's root.
    pub fn helm_of(&self, version: Helm, words: &str) -> Ran {
        self.run_helm(&Programs::install_helm(version).unwrap(), words, "")
    }

    fn run_helm(&self, program: &Path, words: &str, input: &str) -> Ran {
        let mut helm = helm::command(program, words);
        helm.env("KUBECONFIG", self.plane.kubeconfig()).env("KUBECACHEDIR", self.sandbox.dir().join("kubectl"));
        Ran::from(helm.args(["-n", &self.namespace]), input.as_bytes())
    }

    /// Writes a kubeconfig whose only credential is a token of this ServiceAccount of the namespace.
    pub fn kubeconfig_of(&self, account: &str) -> PathBuf {
        let file = self.sandbox.dir().join(format!("{}.{}.{account}.kubeconfig", self.plane.name(), self.namespace));
        self.write_kubeconfig(account, &file);
        file
    }

    pub(crate) fn write_kubeconfig(&self, account: &str, file: &Path) {
        let token = self.kubectl(&format!("create token {account} --duration=24h"));
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(self.plane.kubeconfig()).unwrap()).unwrap();
        kubeconfig["users"][0]["user"] = serde_json::json!({"token": token.trim()});
        fs::write(file, kubeconfig.to_string()).unwrap();
    }

    /// `kubectl edit`, with this sed script as the editor.
    #[track_caller]
    pub fn edit(&self, object: &str, script: &str) {
        Ran::from(self.command().env("KUBE_EDITOR", format!("sed -i '{script}'")).args(["edit", object]), b"").ok();
    }

    /// Creates FleetClusters, faster than kubectl does.
    pub fn create_all(&self, clusters: impl Iterator<Item = Value>) {
        for cluster in clusters {
            RUNTIME.block_on(self.send("POST", "fleetclusters", &cluster)).unwrap();
        }
    }

    /// Runs kubectl with these words, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        self.kubectl_with(&words.split_whitespace().collect::<Vec<_>>(), "").ok()
    }

    /// `kubectl apply`, which may fail.
    pub fn try_apply(&self, manifests: impl ToString) -> Ran {
        self.kubectl_with(&["apply", "-f", "-"], manifests.to_string())
    }

    /// `kubectl apply` of these objects, which must succeed.
    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        if objects.is_empty() {
            return;
        }
        self.try_apply(serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects})).ok();
    }

    /// `kubectl patch` with a merge patch.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        self.kubectl_with(&["patch", object, "--type=merge", "-p", &patch.to_string()], "").ok();
    }

    /// The runtime that its client runs on.
    pub fn runtime() -> &'static Runtime {
        &RUNTIME
    }

    /// Its administrator's client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The path of `PLURAL` or `PLURAL/NAME` in the namespace.
    pub fn path(&self, what: &str) -> String {
        let group = match what.split(['/', '?']).next().unwrap() {
            "namespaces" => return format!("/api/v1/{what}"),
            "deployments" | "statefulsets" | "daemonsets" => "apis/apps/v1",
            "jobs" => "apis/batch/v1",
            "manifestworks" => "apis/work.open-cluster-management.io/v1",
            "workloads" => "apis/example.com/v1",
            ours if ours.contains("rollout") || ours.starts_with("fleet") => "apis/tranche.dev/v1alpha1",
            _ => "api/v1",
        };
        format!("/{group}/namespaces/{}/{what}", self.namespace)
    }

    /// One request, without kubectl. `verb` is a method, `APPLY`, `MERGE`, or `PATCH` for a JSON patch.
    pub async fn send(&self, verb: &str, what: &str, body: &Value) -> kube::Result<Value> {
        self.request(verb, &self.path(what), body).await
    }

    /// The same, to a whole path.
    pub(crate) async fn request(&self, verb: &str, path: &str, body: &Value) -> kube::Result<Value> {
        let (method, content_type) = match verb {
            "APPLY" => ("PATCH", "application/apply-patch+yaml"),
            "MERGE" => ("PATCH", "application/merge-patch+json"),
            "PATCH" => (verb, "application/json-patch+json"),
            _ => (verb, "application/json"),
        };
        let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.client.request(request.body(body).unwrap()).await
    }

    /// The answer to a request; null if the object is not there.
    pub fn try_call(&self, verb: &str, what: &str, body: &Value) -> Result<Value, String> {
        match RUNTIME.block_on(self.send(verb, what, body)) {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
            answer => answer.map_err(|error| format!("{verb} {what}: {error}")),
        }
    }

    /// An object or a list in the namespace, as `PLURAL` or `PLURAL/NAME`; null if it is not there.
    pub fn get(&self, what: &str) -> Value {
        self.try_call("GET", what, &Value::Null).unwrap()
    }

    /// Whether the namespace has this object.
    pub fn has(&self, what: &str) -> bool {
        !self.get(what).is_null()
    }

    /// Waits until an object passes a check, and returns it.
    #[track_caller]
    pub fn wait_for(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let found = self.get(what);
            if check(&found) { Ok(found) } else { Err(format!("{what} is {found:#}")) }
        })
    }

    /// Every write that any operator has asked this cluster for in this scenario, from its audit log.
    pub fn operator_writes(&self) -> Vec<AuditedWrite> {
        let writes = self.plane.writes().unwrap().into_iter().filter(|write| write.received >= self.began);
        // An agent's own Secrets are not the operator's writes.
        let writes = writes.filter(|write| !write.namespace.starts_with("tranche-agent-"));
        writes.filter(|write| is_operator(&write.user) && !write.dry_run).collect()
    }
}
