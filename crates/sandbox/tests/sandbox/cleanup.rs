//! Nothing is left, however a sandbox ends.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tranche_sandbox::{Error, Process, Programs, Sandbox, SandboxOptions};

use crate::fleet::eventually;

/// Every process of a sandbox but the group's leader has its folder on its command line. A zombie has none.
fn processes_in(dir: &Path) -> Vec<String> {
    let all =
        String::from_utf8(Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap().stdout).unwrap();
    all.lines().filter(|line| line.contains(dir.to_str().unwrap())).map(str::to_owned).collect()
}

/// The hardest case: a frozen server, and a guest that ignores SIGTERM.
fn start_stubborn_sandbox() -> (Sandbox, Process) {
    let sandbox = Sandbox::start(SandboxOptions::default()).unwrap();
    let mut guest = Command::new("sh");
    guest.args(["-c", "trap '' TERM HUP; sleep 600; exit"]).arg(sandbox.dir());
    let guest = sandbox.spawn(guest).unwrap();
    sandbox.hub().freeze().unwrap();
    assert_eq!(processes_in(sandbox.dir()).len(), 5, "etcd, two servers, the guest and the watchdog");
    (sandbox, guest)
}

/// Another process, which runs [`owner`] with its temporary files in a folder of ours.
struct Owner {
    child: Child,
    temp: TempDir,
}

impl Owner {
    fn start(assets: Option<&Path>) -> Self {
        Programs::find_or_install().unwrap();
        let temp = TempDir::new().unwrap();
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "cleanup::owner", "--ignored", "--nocapture"])
            .env("TMPDIR", temp.path())
            .envs(assets.map(|assets| ("KUBEBUILDER_ASSETS", assets)))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self { child, temp }
    }

    fn assert_nothing_is_left(mut self) {
        self.child.wait().unwrap();
        eventually("the processes to end", || processes_in(self.temp.path()).is_empty());
        assert_eq!(self.temp.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
#[ignore = "not a test: the other tests run it as the owner of a sandbox"]
fn owner() {
    let _held = start_stubborn_sandbox();
    println!("started");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn nothing_is_left_after_a_drop_inside_a_runtime() {
    let (sandbox, guest) = start_stubborn_sandbox();
    assert!(matches!(sandbox.hub().writes(), Err(Error::NoAudit(_))));
    let dir = sandbox.dir().to_owned();
    tokio::runtime::Runtime::new().unwrap().block_on(async { drop(sandbox) });
    assert!(processes_in(&dir).is_empty() && !dir.exists());
    assert!(guest.try_wait().unwrap().is_some());
}

#[test]
fn nothing_is_left_after_a_panic() {
    let thread = std::thread::spawn(|| {
        let (sandbox, _guest) = start_stubborn_sandbox();
        std::panic::panic_any(sandbox.dir().to_owned());
    });
    let dir = thread.join().unwrap_err().downcast::<PathBuf>().unwrap();
    assert!(processes_in(&dir).is_empty() && !dir.exists());
}

#[test]
fn nothing_is_left_after_the_owner_is_killed() {
    let mut owner = Owner::start(None);
    let mut output = BufReader::new(owner.child.stdout.as_mut().unwrap()).lines();
    assert!(output.any(|line| line.unwrap().ends_with("started")));
    owner.child.kill().unwrap();
    owner.assert_nothing_is_left();
}

#[test]
fn nothing_is_left_after_ctrl_c_during_the_start() {
    let owner = Owner::start(None);
    eventually("an API server", || processes_in(owner.temp.path()).iter().any(|it| it.contains("kube-apiserver")));
    kill_process_group(Pid::from_child(&owner.child), Signal::INT).unwrap();
    owner.assert_nothing_is_left();
}

#[test]
fn nothing_is_left_after_a_server_dies_at_the_start() {
    let assets = TempDir::new().unwrap();
    std::os::unix::fs::symlink(Programs::find_or_install().unwrap().kubectl(), assets.path().join("kube-apiserver"))
        .unwrap();
    let mut owner = Owner::start(Some(assets.path()));
    let errors = std::io::read_to_string(owner.child.stderr.take().unwrap()).unwrap();
    assert!(errors.contains("kube-apiserver of hub") && errors.contains("unknown flag"), "{errors}");
    owner.assert_nothing_is_left();
}
