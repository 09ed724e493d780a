//! The fleet as a whole.

use std::{fmt, path::Path, process::Command, sync::Arc, thread};

use crate::{
    ControlPlane, Error, Process, Programs, Prometheus,
    background::Background,
    etcd::Etcd,
    group::Group,
    host::{Host, Role},
    programs::Kubernetes,
};

const HUB: &str = "hub";
/// An API server gives up if its own start-up steps are starved for long, so a large fleet starts in waves.
const STARTS_PER_CORE: usize = 4;

/// What to start.
#[derive(Clone, Debug, Default)]
pub struct SandboxOptions {
    /// The members' names: distinct DNS labels other than `hub`. There may be none.
    pub members: Vec<String>,
    /// Whether to record the log that [`ControlPlane::writes`] reads.
    pub audit: bool,
}

/// Which version of Kubernetes each cluster runs.
#[derive(Clone, Copy, Debug)]
pub struct Versions {
    /// The hub's version.
    pub hub: Kubernetes,
    /// Every member's version.
    pub members: Kubernetes,
}

/// A running hub and its members. Dropping it kills them and removes their files.
pub struct Sandbox {
    hub: ControlPlane,
    members: Vec<ControlPlane>,
    host: Arc<Host>,
}

impl Sandbox {
    /// Finds or installs the programs, starts everything, and returns once every member can run pods.
    pub fn start(options: SandboxOptions) -> Result<Self, Error> {
        Self::launch(options, None)
    }

    /// The same, on these versions. Their servers come from the user's cache alone, since any version could be in `PATH`.
    pub fn start_versions(options: SandboxOptions, versions: Versions) -> Result<Self, Error> {
        Self::launch(options, Some(versions))
    }

    fn launch(options: SandboxOptions, versions: Option<Versions>) -> Result<Self, Error> {
        check_names(&options.members)?;
        crate::tls::choose_provider();
        let programs = Programs::find_or_install()?;
        let (hub_programs, member_programs) = match versions {
            Some(versions) => (programs.with_servers_of(versions.hub)?, programs.with_servers_of(versions.members)?),
            None => (programs.clone(), programs.clone()),
        };
        let group = Group::new(&std::env::temp_dir(), "tranche-sandbox-")?;
        let etcd = Etcd::start(&group, &programs.etcd)?;
        let background = Background::start()?;
        let host = Arc::new(Host { hub_programs, member_programs, audit: options.audit, background, etcd, group });
        let (hub, members) = thread::scope(|scope| {
            let hub = scope.spawn(|| ControlPlane::start(&host, HUB, Role::Hub));
            let members = start_members(&host, &options.members);
            (join(hub), members)
        });
        Ok(Self { hub: hub?, members: members?, host })
    }

    /// The hub.
    pub fn hub(&self) -> &ControlPlane {
        &self.hub
    }

    /// The members, in the order of [`SandboxOptions::members`].
    pub fn members(&self) -> &[ControlPlane] {
        &self.members
    }

    /// The member with this name.
    pub fn member(&self, name: &str) -> Option<&ControlPlane> {
        self.members.iter().find(|member| member.name() == name)
    }

    /// A private folder that is removed at the end. The sandbox uses the names `clusters`, `etcd*` and `prometheus-*` in it.
    pub fn dir(&self) -> &Path {
        self.host.group.dir()
    }

    /// The programs in use.
    pub fn programs(&self) -> &Programs {
        self.host.programs(Role::Hub)
    }

    /// Starts a Prometheus with this configuration, installing it first if need be.
    pub fn prometheus(&self, configuration: &str) -> Result<Prometheus, Error> {
        Prometheus::start(&self.host.group, configuration)
    }

    /// Runs another program, which like the servers cannot outlive the sandbox, and does not see the terminal's Ctrl-C.
    ///
    /// Its standard input is empty. Its output goes where `command` says: give it a file, as nothing reads a pipe.
    pub fn spawn(&self, command: Command) -> Result<Process, Error> {
        self.host.group.spawn(command)
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("hub", &self.hub).field("members", &self.members).finish_non_exhaustive()
    }
}

fn start_members(host: &Arc<Host>, names: &[String]) -> Result<Vec<ControlPlane>, Error> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut members = Vec::new();
    for wave in names.chunks(cores * STARTS_PER_CORE) {
        let started: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> =
                wave.iter().map(|name| scope.spawn(|| ControlPlane::start(host, name, Role::Member))).collect();
            threads.into_iter().map(join).collect()
        });
        for member in started {
            members.push(member?);
        }
    }
    Ok(members)
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A name becomes a folder and an etcd prefix, so two control planes must not be able to share one.
fn check_names(names: &[String]) -> Result<(), Error> {
    for (index, name) in names.iter().enumerate() {
        let rule = if !is_dns_label(name) {
            "use 1 to 63 lower-case letters, digits and inner hyphens"
        } else if name == HUB {
            "that is the hub's name"
        } else if names[..index].contains(name) {
            "another member has that name"
        } else {
            continue;
        };
        return Err(Error::MemberName { name: name.clone(), rule });
    }
    Ok(())
}

fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.trim_matches('-') == name
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_name_is_refused_before_anything_starts() {
        for name in ["", "hub", "edge-1", "../edge", "Edge", "edge-", &"e".repeat(64)] {
            let outcome = Sandbox::start(SandboxOptions { members: vec!["edge-1".into(), name.into()], audit: false });
            assert!(matches!(outcome, Err(Error::MemberName { name: refused, .. }) if refused == name), "{name}");
        }
    }

    #[test]
    fn a_sandbox_can_be_shared_between_threads() {
        fn shareable<T: Send + Sync>() {}
        shareable::<(Sandbox, Process, Error)>();
    }
}
