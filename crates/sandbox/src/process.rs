//! One child process.

use std::process::{Child, ExitStatus};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::error::{Error, cannot};

/// A program that runs in a sandbox. It is killed when this is dropped, or when the sandbox ends.
#[derive(Debug)]
pub struct Process {
    id: u32,
    pid: Pid,
    /// Signalling and reaping both hold this lock, so no signal goes to an id that has been given to another process.
    child: Arc<Mutex<Child>>,
}

impl Process {
    pub(crate) fn new(child: Child) -> Self {
        Self { id: child.id(), pid: Pid::from_child(&child), child: Arc::new(Mutex::new(child)) }
    }

    /// The operating system's process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Sends SIGTERM, unless the program has ended, and does not wait.
    pub fn terminate(&self) -> Result<(), Error> {
        self.signal(Signal::TERM)
    }

    /// Sends SIGKILL, unless the program has ended, and waits until it is gone.
    pub fn kill(&self) -> Result<(), Error> {
        self.signal(Signal::KILL)?;
        self.wait().map(drop)
    }

    /// Waits for the program to end.
    pub fn wait(&self) -> Result<ExitStatus, Error> {
        if let Some(status) = self.try_wait()? {
            return Ok(status);
        }
        // Block without the lock and without reaping, so that another thread can still send a signal. This fails only
        // if another thread has reaped the child meanwhile, and then `Child` remembers the status.
        let _ = retry_on_intr(|| waitid(WaitId::Pid(self.pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        self.child.lock().wait().map_err(cannot(format_args!("wait for process {}", self.id)))
    }

    /// How the program ended, or `None` while it runs.
    pub fn try_wait(&self) -> Result<Option<ExitStatus>, Error> {
        self.child.lock().try_wait().map_err(cannot(format_args!("wait for process {}", self.id)))
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<(), Error> {
        let mut child = self.child.lock();
        if let Ok(Some(_)) = child.try_wait() {
            return Ok(());
        }
        kill_process(self.pid, signal).map_err(cannot(format_args!("signal process {}", self.id)))
    }

    /// Lets the group reap a process whose handle outlives it.
    pub(crate) fn child(&self) -> Weak<Mutex<Child>> {
        Arc::downgrade(&self.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
