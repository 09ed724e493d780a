//! A process group and a folder that cannot outlive us.
//!
//! `Drop` does not run after Ctrl-C, an abort or `kill -9`, nor for a value in a static. What does always happen is
//! that the kernel closes our end of a pipe, so a shell waits at the other end and cleans up:
//!
//! ```text
//! this process ──pipe──► watchdog ──pipe──► leader, in one group with every child
//! ```

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Weak;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::Process;
use crate::error::{Error, cannot};

/// A killed process can finish creating a file while `rm` runs, hence the second try.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
read -r _
kill -s KILL -- "-$1"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }
"#;

/// A group's id is free for reuse once it is empty. The leader does nothing but keep it ours.
const LEADER: &str = "trap '' HUP INT TERM; read -r _";

pub(crate) struct Group {
    leader: Child,
    watchdog: Child,
    children: Mutex<Vec<Weak<Mutex<Child>>>>,
    dir: TempDir,
}

impl Group {
    /// Starts an empty group, with a new private folder in `parent`.
    pub(crate) fn new(parent: &Path, prefix: &str) -> Result<Self, Error> {
        let dir = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(cannot(format_args!("create a folder in {}", parent.display())))?;
        let (leader, watchdog) =
            start_shells(dir.path()).map_err(cannot("start /bin/sh to watch over the clean-up"))?;
        Ok(Self { leader, watchdog, children: Mutex::default(), dir })
    }

    pub(crate) fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn spawn(&self, mut command: Command) -> Result<Process, Error> {
        // The group is in the terminal's background, where one read from the terminal would stop all of it.
        command.stdin(Stdio::null()).process_group(self.id().as_raw_pid());
        let child = command.spawn().map_err(cannot(format_args!("run {}", command.get_program().display())))?;
        let process = Process::new(child);
        let mut children = self.children.lock();
        children.retain(|child| child.strong_count() > 0);
        children.push(process.child());
        Ok(process)
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id(), Signal::KILL);
        for child in self.children.get_mut().iter().filter_map(Weak::upgrade) {
            let mut child = child.lock();
            // It may have moved itself to another group.
            let _ = child.kill();
            let _ = child.wait();
        }
        // Waiting closes the pipe. The leader is reaped last, so that the id is still ours when the watchdog uses it.
        let _ = self.watchdog.wait();
        let _ = self.leader.wait();
    }
}

/// Each shell gets a group of its own, out of reach of the terminal's Ctrl-C.
fn start_shells(dir: &Path) -> io::Result<(Child, Child)> {
    let shell = |script, name| {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, name]).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let (reader, writer) = io::pipe()?;
    let mut leader = shell(LEADER, "tranche-leader").stdin(reader).spawn()?;
    let watchdog = shell(WATCHDOG, "tranche-watchdog")
        .arg(leader.id().to_string())
        .arg(dir)
        .stdin(Stdio::piped())
        .stdout(writer)
        .spawn();
    match watchdog {
        Ok(watchdog) => Ok((leader, watchdog)),
        Err(error) => {
            let _ = leader.wait();
            Err(error)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn group() -> Group {
        Group::new(&std::env::temp_dir(), "tranche test ").unwrap()
    }

    fn sleeper() -> Command {
        let mut command = Command::new("sleep");
        command.arg("600");
        command
    }

    #[test]
    fn a_process_ends_with_its_group_even_if_its_handle_lives_on() {
        let group = group();
        let (process, dir) = (group.spawn(sleeper()).unwrap(), group.dir().to_owned());
        assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(group);
        assert_eq!(process.try_wait().unwrap().unwrap().signal(), Some(9));
        assert!(!dir.exists());
    }

    #[test]
    fn the_watchdog_alone_ends_a_frozen_process_and_removes_the_folder() {
        let mut group = group();
        let process = group.spawn(sleeper()).unwrap();
        process.signal(Signal::STOP).unwrap();
        group.watchdog.wait().unwrap();
        assert_eq!(process.wait().unwrap().signal(), Some(9));
        assert!(!group.dir().exists());
    }

    #[test]
    fn a_process_can_be_terminated_while_another_thread_waits_for_it() {
        let group = group();
        let process = group.spawn(sleeper()).unwrap();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| process.wait().unwrap());
            process.terminate().unwrap();
            assert_eq!(waiter.join().unwrap().signal(), Some(15));
        });
        process.kill().unwrap();
    }

    #[test]
    fn a_missing_program_is_named() {
        let error = group().spawn(Command::new("/no/such/program")).unwrap_err();
        assert!(error.to_string().starts_with("cannot run /no/such/program: "), "{error}");
    }
}
