//! A real Prometheus, for trying gates and alerts.

use std::process::Command;

use rustix::process::Signal;

use crate::error::{Error, cannot};
use crate::group::Group;
use crate::port::on_free_port;
use crate::programs::find_or_install_prometheus;
use crate::server::Server;

/// A running Prometheus. It is killed when this is dropped.
pub struct Prometheus {
    url: String,
    server: Server,
}

impl Prometheus {
    pub(crate) fn start(group: &Group, configuration: &str) -> Result<Self, Error> {
        let prometheus = find_or_install_prometheus()?;
        on_free_port(|port| {
            let file = |ending: &str| group.dir().join(format!("prometheus-{port}.{ending}"));
            std::fs::write(file("yaml"), configuration).map_err(cannot("write Prometheus' configuration"))?;
            let mut command = Command::new(&prometheus);
            command.env_clear().arg(format!("--web.listen-address=127.0.0.1:{port}"));
            command.arg("--config.file").arg(file("yaml")).arg("--storage.tsdb.path").arg(file("data"));
            let server = Server::start(group, "prometheus".to_owned(), command, file("log"))?;
            server.wait_until(|| server.log().contains("ready to receive web requests"))?;
            Ok(Self { url: format!("http://127.0.0.1:{port}"), server })
        })
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Makes it take connections and answer none, or answer again.
    pub fn set_frozen(&self, frozen: bool) -> Result<(), Error> {
        self.server.process.signal(if frozen { Signal::STOP } else { Signal::CONT })
    }
}
