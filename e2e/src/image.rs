//! Building the image, and taking it through a registry. It needs root, buildah and docker-registry.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tranche_sandbox::{Process, Programs, Sandbox};

use crate::{Ran, binary, eventually, repository};

/// A real registry, over plain HTTP, until it is dropped.
pub struct Registry {
    /// The name of tranche's image in it, without a tag.
    pub repository: String,
    folder: PathBuf,
    _server: Process,
}

/// An image that has been pulled and unpacked.
pub struct Image {
    /// Its root file system.
    pub rootfs: PathBuf,
    /// The `config` of its OCI configuration: `User`, `Entrypoint`, `Env` and so on.
    pub config: Value,
}

impl Registry {
    /// Starts one on port 5000 of this loopback address.
    pub fn start(sandbox: &Sandbox, host: Ipv4Addr) -> Self {
        let (folder, address) = (sandbox.dir().join("registry"), format!("{host}:5000"));
        fs::create_dir(&folder).unwrap();
        let storage = json!({"filesystem": {"rootdirectory": folder.join("blobs")}});
        let (config, log) = (folder.join("config.json"), folder.join("log"));
        fs::write(&config, json!({"version": "0.1", "storage": storage, "http": {"addr": address}}).to_string())
            .unwrap();
        let (mut command, output) = (Command::new("docker-registry"), File::create(&log).unwrap());
        command.arg("serve").arg(config).stdout(output.try_clone().unwrap()).stderr(output);
        let server = sandbox.spawn(command).unwrap();
        eventually(|| TcpStream::connect(&address).map_err(|_| fs::read_to_string(&log).unwrap()));
        Self { repository: format!("{address}/tranche"), folder, _server: server }
    }

    /// Builds the image as a user does, but from the binary under test, and pushes it.
    pub fn build_and_push(&self, tag: &str) {
        Programs::find_or_install_renderers().unwrap();
        let name = format!("{}:{tag}", self.repository);
        let mut build = self.command("builder", &repository().join("scripts/build-image"));
        Ran::from(build.args(["--builder", "buildah", "--binary"]).arg(binary()).arg(&name), b"").ok();
        self.buildah("builder", &["push", "--tls-verify=false", &name]);
    }

    /// Pulls an image of this registry into a store that has never seen it.
    pub fn pull(&self, name: &str) -> Image {
        assert!(name.starts_with(&self.repository), "{name} is in another registry");
        let container = self.buildah("node", &["from", "--tls-verify=false", name]);
        let details: Value = serde_json::from_str(&self.buildah("node", &["inspect", &container])).unwrap();
        Image {
            rootfs: self.buildah("node", &["mount", &container]).into(),
            config: details["OCIv1"]["config"].clone(),
        }
    }

    fn buildah(&self, store: &str, arguments: &[&str]) -> String {
        Ran::from(self.command(store, Path::new("buildah")).args(arguments), b"").ok().trim().to_owned()
    }

    /// A command whose buildah keeps its images in the sandbox. The driver `vfs` leaves no mount behind.
    fn command(&self, store: &str, program: &Path) -> Command {
        let store = self.folder.join(store);
        let (config, images, state) = (store.with_extension("conf"), store.join("images"), store.join("run"));
        fs::write(&config, format!("[storage]\ndriver = \"vfs\"\ngraphroot = {images:?}\nrunroot = {state:?}\n"))
            .unwrap();
        let mut command = Command::new(program);
        command.env("CONTAINERS_STORAGE_CONF", config);
        command
    }
}
