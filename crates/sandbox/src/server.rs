//! A child process that writes a log and takes a while to become ready.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::Process;
use crate::error::{Error, cannot};
use crate::group::Group;

/// Ten times what seven control planes need on two cores: it should only ever end a start that is stuck.
const PATIENCE: Duration = Duration::from_secs(120);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
const QUOTED_LINES: usize = 15;

pub(crate) struct Server {
    title: String,
    log: PathBuf,
    pub(crate) process: Process,
}

impl Server {
    /// Starts `command` with its output in a fresh `log`. `title` names it in errors.
    pub(crate) fn start(group: &Group, title: String, mut command: Command, log: PathBuf) -> Result<Self, Error> {
        log_to(&mut command, &log).map_err(cannot(format_args!("create {}", log.display())))?;
        Ok(Self { title, log, process: group.spawn(command)? })
    }

    /// Asks `ready` until it says yes, the program ends, or patience runs out.
    pub(crate) fn wait_until(&self, mut ready: impl FnMut() -> bool) -> Result<(), Error> {
        let deadline = Instant::now() + PATIENCE;
        while !ready() {
            if let Some(status) = self.process.try_wait()? {
                return Err(Error::Died { program: self.title.clone(), status, log: self.end_of_log() });
            }
            if Instant::now() > deadline {
                let (program, seconds) = (self.title.clone(), PATIENCE.as_secs());
                return Err(Error::NotReady { program, seconds, log: self.end_of_log() });
            }
            std::thread::sleep(PROBE_INTERVAL);
        }
        Ok(())
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn end_of_log(&self) -> String {
        let log = self.log();
        let lines: Vec<_> =
            log.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("  {line}")).collect();
        match lines.len() {
            0 => "  (empty)".to_owned(),
            count => lines[count.saturating_sub(QUOTED_LINES)..].join("\n"),
        }
    }
}

fn log_to(command: &mut Command, path: &Path) -> std::io::Result<()> {
    let file = File::create(path)?;
    command.stdout(file.try_clone()?).stderr(file);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_dies_at_start_has_the_end_of_its_log_quoted() {
        let group = Group::new(&std::env::temp_dir(), "tranche-test-").unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "echo first; seq 40; echo unknown flag >&2; exit 3"]);
        let server = Server::start(&group, "etcd".into(), command, group.dir().join("log")).unwrap();
        let message = server.wait_until(|| false).unwrap_err().to_string();
        assert!(message.starts_with("etcd ended before it was ready (exit status: 3)"), "{message}");
        assert!(message.ends_with("  40\n  unknown flag") && !message.contains("first"), "{message}");
    }
}
