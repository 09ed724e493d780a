//! A stand-in for the kubelet: it runs a Deployment's container under the real runc, which needs root.
//!
//! The container has the machine's network, since the sandbox listens on loopback, and no seccomp profile.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tranche_sandbox::Process;

use crate::{Cluster, Image};

/// Where the kubelet puts a pod's credentials.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A running container. It is killed when this is dropped.
pub struct Container {
    /// runc, which passes signals on to the container, and ends with the container's exit status.
    pub process: Process,
    bundle: PathBuf,
}

impl Container {
    /// Runs the first container of a pod's spec, with its ServiceAccount's token and these further files, each given as
    /// a path and its text.
    pub fn run(cluster: &Cluster, pod: &Value, image: &Image, files: &[(&str, String)]) -> Self {
        let bundle = cluster.sandbox.dir().join("container");
        fs::create_dir(&bundle).unwrap();
        let mut mounts = vec![
            json!({"destination": "/proc", "type": "proc", "source": "proc"}),
            json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]}),
        ];
        let credentials = credentials(cluster, pod["serviceAccountName"].as_str().unwrap());
        let credentials = credentials.iter().map(|(path, text)| (path.as_str(), text));
        for (path, text) in credentials.chain(files.iter().map(|(path, text)| (*path, text))) {
            let source = bundle.join(path.replace('/', "_"));
            fs::write(&source, text).unwrap();
            fs::set_permissions(&source, fs::Permissions::from_mode(0o644)).unwrap();
            mounts.push(json!({"destination": path, "type": "bind", "source": source, "options": ["bind", "ro"]}));
        }
        let container = &pod["containers"][0];
        for mount in container["volumeMounts"].as_array().into_iter().flatten() {
            let volume =
                pod["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            assert!(volume["emptyDir"].is_object(), "{volume}");
            mounts.push(
                json!({"destination": mount["mountPath"], "type": "tmpfs", "source": "tmpfs", "options": ["mode=777"]}),
            );
        }
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": image.rootfs, "readonly": container["securityContext"]["readOnlyRootFilesystem"]},
            "process": process(cluster, container, image),
            "mounts": mounts,
            "linux": {"namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}]},
        });
        fs::write(bundle.join("config.json"), config.to_string()).unwrap();
        let (mut command, log) = (runc(&bundle, "run"), File::create(bundle.join("log")).unwrap());
        command.args(["--pid-file", "pid", &name()]).stdout(log.try_clone().unwrap()).stderr(log);
        Self { process: cluster.sandbox.spawn(command).unwrap(), bundle }
    }

    /// A file of its first process under `/proc`, such as `status`.
    pub fn proc_file(&self, file: &str) -> String {
        let pid = fs::read_to_string(self.bundle.join("pid")).unwrap();
        fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap()
    }

    /// All that it and runc have written.
    pub fn log(&self) -> String {
        fs::read_to_string(self.bundle.join("log")).unwrap()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The container's log:\n{}", self.log());
        }
        // The container has a session of its own, so it would outlive runc.
        let _ = runc(&self.bundle, "delete").args(["--force", &name()]).output();
    }
}

/// runc names a cgroup after the container, so two test runs need different names.
fn name() -> String {
    format!("tranche-test-{}", std::process::id())
}

fn runc(bundle: &Path, verb: &str) -> Command {
    let mut runc = Command::new("runc");
    runc.current_dir(bundle).arg("--root").arg(bundle.join("state")).arg(verb);
    runc
}

fn credentials(cluster: &Cluster, account: &str) -> [(String, String); 3] {
    let kubeconfig: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig_of(account)).unwrap()).unwrap();
    let authority = kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"].as_str().unwrap();
    [
        ("token", kubeconfig["users"][0]["user"]["token"].as_str().unwrap().to_owned()),
        ("ca.crt", String::from_utf8(BASE64_STANDARD.decode(authority).unwrap()).unwrap()),
        ("namespace", cluster.namespace.clone()),
    ]
    .map(|(file, text)| (format!("{SERVICE_ACCOUNT}/{file}"), text))
}

/// The `process` of runc's configuration. It has no capabilities.
fn process(cluster: &Cluster, container: &Value, image: &Image) -> Value {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let (user, group) = image.config["User"].as_str().unwrap().split_once(':').unwrap();
    let number = |id: &str| id.parse::<u32>().expect("the kubelet cannot verify runAsNonRoot for a user's name");
    let (host, port) = cluster.plane.url().trim_start_matches("https://").split_once(':').unwrap();
    let mut environment = list(&image.config["Env"]);
    environment.push(format!("KUBERNETES_SERVICE_HOST={host}").into());
    environment.push(format!("KUBERNETES_SERVICE_PORT={port}").into());
    let text = |variable: &Value, field: &str| variable[field].as_str().unwrap().to_owned();
    environment
        .extend(list(&container["env"]).iter().map(|it| format!("{}={}", text(it, "name"), text(it, "value")).into()));
    let arguments = [list(&image.config["Entrypoint"]), list(&container["args"])].concat();
    json!({
        "args": arguments,
        "env": environment,
        "cwd": image.config["WorkingDir"],
        "user": {"uid": number(user), "gid": number(group)},
        "capabilities": {},
        "noNewPrivileges": container["securityContext"]["allowPrivilegeEscalation"] == false,
    })
}
