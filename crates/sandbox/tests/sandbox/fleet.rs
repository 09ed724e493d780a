//! The sandbox that the tests share, and the verbs that they use on it.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tranche_sandbox::{ControlPlane, Sandbox, SandboxOptions};

/// Never dropped: the watchdog clears it away when the tests end.
pub static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::start(SandboxOptions { members: vec!["edge".into()], audit: true }).unwrap());

static MEMBER_IN_USE: RwLock<()> = RwLock::new(());

pub fn member() -> &'static ControlPlane {
    SANDBOX.member("edge").unwrap()
}

/// For a test that stays inside its namespace.
pub fn share_member() -> RwLockReadGuard<'static, ()> {
    MEMBER_IN_USE.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// For a test that disturbs the whole member.
pub fn take_member() -> RwLockWriteGuard<'static, ()> {
    MEMBER_IN_USE.write().unwrap_or_else(|poisoned| poisoned.into_inner())
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub struct Kubectl {
    kubeconfig: &'static std::path::Path,
    namespace: &'static str,
}

impl Kubectl {
    pub fn new(kubeconfig: &'static std::path::Path) -> Self {
        Self { kubeconfig, namespace: "default" }
    }

    pub fn in_new_namespace(namespace: &'static str) -> Self {
        let kubectl = Self { kubeconfig: member().kubeconfig(), namespace };
        kubectl.run(&format!("create namespace {namespace}"));
        kubectl.wait("serviceaccount default", "{.metadata.name}", "default");
        kubectl
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.try_run(arguments).unwrap()
    }

    pub fn try_run(&self, arguments: &str) -> Result<String, String> {
        self.call(arguments.split(' '), "")
    }

    #[track_caller]
    pub fn create(&self, api_version: &str, kind: &str, name: &str, mut object: Value) {
        object["apiVersion"] = json!(api_version);
        object["kind"] = json!(kind);
        object["metadata"]["name"] = json!(name);
        self.call(["create", "--validate=false", "--filename=-"], &object.to_string()).unwrap();
    }

    /// Waits until `kubectl get` prints `expected` for this JSONPath.
    #[track_caller]
    pub fn wait(&self, what: &str, path: &str, expected: &str) {
        let output = format!("--output=jsonpath={path}");
        eventually(&format!("{path} of {what} to be {expected:?}"), || {
            let seen = self.call(["get", "--ignore-not-found", &output].into_iter().chain(what.split(' ')), "");
            println!("{what}: {seen:?}");
            seen.is_ok_and(|seen| seen == expected)
        });
    }

    #[track_caller]
    pub fn wait_gone(&self, what: &str) {
        self.wait(what, "{..uid}", "");
    }

    fn call<'a>(&self, arguments: impl IntoIterator<Item = &'a str>, input: &str) -> Result<String, String> {
        let mut child = Command::new(SANDBOX.programs().kubectl())
            .env("KUBECONFIG", self.kubeconfig)
            .env("KUBECACHEDIR", SANDBOX.dir().join("kubectl"))
            .args(["--namespace", self.namespace])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}
