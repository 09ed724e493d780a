//! One cluster: an API server, its controllers and, on a member, the node simulator.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::Signal;

use crate::{
    AuditedWrite, Error, audit,
    credentials::SandboxCredentials,
    error::cannot,
    flags,
    host::{Host, Role},
    port::on_free_port,
    server::Server,
    simulator,
};

/// The hub, or a member.
pub struct ControlPlane {
    url: String,
    port: u16,
    kubeconfig: PathBuf,
    operator_kubeconfig: PathBuf,
    controllers_kubeconfig: PathBuf,
    config: kube::Config,
    /// `None` while stopped.
    servers: Mutex<Option<Servers>>,
    launcher: Launcher,
    audit_log: Mutex<audit::AuditLog>,
}

struct Servers {
    controllers: Server,
    api: Server,
}

/// What it takes to start this control plane's programs, the first time and again.
struct Launcher {
    name: String,
    role: Role,
    dir: PathBuf,
    credentials: SandboxCredentials,
    host: Arc<Host>,
}

impl ControlPlane {
    pub(crate) fn start(host: &Arc<Host>, name: &str, role: Role) -> Result<Self, Error> {
        let launcher = Launcher::prepare(host, name, role)?;
        let (port, api) = on_free_port(|port| Ok((port, launcher.api_server(port, &[])?)))?;

        let (url, credentials) = (url(port), &launcher.credentials);
        let kubeconfig = |file, user| credentials.write_kubeconfig(file, name, &url, user);
        let controllers_kubeconfig = kubeconfig("controllers.kubeconfig", &credentials.controllers)?;
        let servers = Servers { controllers: launcher.controllers(&controllers_kubeconfig)?, api };

        let client = host.background.client(credentials.config(&url, &credentials.simulator)?)?;
        if role == Role::Member {
            servers.api.wait_until(|| host.background.succeeds(simulator::register_node(client.clone())))?;
            host.background.spawn(simulator::run(client.clone()));
        }
        // No pod is admitted before this account exists, and the controllers all start before any of them acts.
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        servers.controllers.wait_until(|| host.background.can_get(&client, account))?;

        Ok(Self {
            kubeconfig: kubeconfig("admin.kubeconfig", &credentials.admin)?,
            operator_kubeconfig: kubeconfig("tranche.kubeconfig", &credentials.operator)?,
            config: credentials.config(&url, &credentials.admin)?,
            servers: Mutex::new(Some(servers)),
            audit_log: Mutex::default(),
            controllers_kubeconfig,
            url,
            port,
            launcher,
        })
    }

    /// `hub`, or the member's name.
    pub fn name(&self) -> &str {
        &self.launcher.name
    }

    /// The API server's address: `https://127.0.0.1:<port>`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A self-contained kubeconfig file for the cluster administrator `admin`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The same for a second administrator, `tranche`, so that the operator's requests can be told apart.
    pub fn operator_kubeconfig(&self) -> &Path {
        &self.operator_kubeconfig
    }

    /// Client settings for `admin`. They never use a proxy.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// Hangs the API server: connections are accepted, and nothing is answered until [`thaw`](Self::thaw).
    pub fn freeze(&self) -> Result<(), Error> {
        self.signal(Signal::STOP)
    }

    /// Lets a frozen API server carry on.
    pub fn thaw(&self) -> Result<(), Error> {
        self.signal(Signal::CONT)
    }

    /// Kills the API server: connections are refused until [`restart`](Self::restart). Its data stays in etcd.
    pub fn stop(&self) -> Result<(), Error> {
        self.servers.lock().take().map_or(Ok(()), |servers| servers.api.process.kill())
    }

    /// Starts the API server again on the same port, stopping it first if need be, and returns once it is ready.
    pub fn restart(&self) -> Result<(), Error> {
        self.restart_with(&[])
    }

    /// The same, with no watch cache. Watches are then served from etcd, so one from before the restart can be resumed
    /// where it stopped. A new cache would answer it with 410.
    pub fn restart_uncached(&self) -> Result<(), Error> {
        self.restart_with(&["--watch-cache=false"])
    }

    /// The same, with these flags added until the next restart.
    pub fn restart_with(&self, flags: &[&str]) -> Result<(), Error> {
        let mut servers = self.servers.lock();
        *servers = None;
        let api = self.launcher.api_server(self.port, flags)?;
        // Controllers that had lived through the outage would back off for up to a minute. New ones start at once.
        *servers = Some(Servers { controllers: self.launcher.controllers(&self.controllers_kubeconfig)?, api });
        Ok(())
    }

    /// Every write that the API server has answered, in the order of the answers. Needs [`SandboxOptions::audit`].
    ///
    /// [`SandboxOptions::audit`]: crate::Options::audit
    pub fn writes(&self) -> Result<Vec<AuditedWrite>, Error> {
        if !self.launcher.host.audit {
            return Err(Error::NoAudit(self.name().to_owned()));
        }
        self.audit_log.lock().read(&self.launcher.dir)
    }

    fn signal(&self, signal: Signal) -> Result<(), Error> {
        match &*self.servers.lock() {
            Some(servers) => servers.api.process.signal(signal),
            None => Err(Error::Stopped(self.name().to_owned())),
        }
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane").field("name", &self.name()).field("url", &self.url).finish_non_exhaustive()
    }
}

impl Launcher {
    fn prepare(host: &Arc<Host>, name: &str, role: Role) -> Result<Self, Error> {
        let dir = host.group.dir().join("clusters").join(name);
        std::fs::create_dir_all(&dir).map_err(cannot(format_args!("create {}", dir.display())))?;
        if host.audit {
            audit::write_policy(&dir)?;
        }
        Ok(Self {
            name: name.to_owned(),
            role,
            credentials: SandboxCredentials::create(&dir)?,
            dir,
            host: host.clone(),
        })
    }

    /// Returns once the server is ready. Whoever else might hold the port cannot pass for it, lacking its certificate.
    fn api_server(&self, port: u16, more_flags: &[&str]) -> Result<Server, Error> {
        let Host { etcd, audit, background, .. } = &*self.host;
        let programs = self.host.programs(self.role);
        let mut command = flags::api_server(&programs.api_server, &self.dir, &self.name, port, &etcd.url, *audit);
        // A member can trust the hub's issuer only if its own is another.
        let domain = if self.role == Role::Member { ".cluster.local" } else { "" };
        command.arg(format!("--service-account-issuer=https://kubernetes.default.svc{domain}")).args(more_flags);
        if self.role == Role::Member {
            // Collecting less often starts a tenth sooner, for some 70 MiB. A hub's heap can be too large for that.
            command.env("GOGC", "300");
        }
        let server = self.server("kube-apiserver", command)?;
        let client = background.client(self.credentials.config(&url(port), &self.credentials.admin)?)?;
        server.wait_until(|| background.can_get(&client, "/readyz"))?;
        Ok(server)
    }

    fn controllers(&self, kubeconfig: &Path) -> Result<Server, Error> {
        let controllers = match self.role {
            Role::Hub => flags::HUB_CONTROLLERS,
            Role::Member => flags::MEMBER_CONTROLLERS,
        };
        let command =
            flags::controllers(&self.host.programs(self.role).controllers, &self.dir, kubeconfig, controllers);
        self.server("kube-controller-manager", command)
    }

    fn server(&self, program: &str, command: std::process::Command) -> Result<Server, Error> {
        let log = self.dir.join(format!("{program}.log"));
        Server::start(&self.host.group, format!("{program} of {}", self.name), command, log)
    }
}

fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}
