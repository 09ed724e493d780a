//! The one etcd that every control plane shares.

use std::path::Path;

use crate::group::Group;
use crate::port::on_free_port;
use crate::server::Server;
use crate::{Error, flags};

pub(crate) struct Etcd {
    pub(crate) url: String,
    _server: Server,
}

impl Etcd {
    pub(crate) fn start(group: &Group, program: &Path) -> Result<Self, Error> {
        on_free_port(|port| {
            let url = format!("http://127.0.0.1:{port}");
            let command = flags::etcd(program, &group.dir().join(format!("etcd-{port}")), &url);
            let server = Server::start(group, "etcd".to_owned(), command, group.dir().join("etcd.log"))?;
            // Not a health check: after a lost race for the port, another sandbox's etcd would answer that.
            server.wait_until(|| server.log().contains("ready to serve client requests"))?;
            Ok(Self { url, _server: server })
        })
    }
}
