//! A local fleet of real Kubernetes control planes, for the demo, the tests and the benchmarks.
//!
//! ```text
//! etcd ─┬─ hub:    kube-apiserver ◄── kube-controller-manager
//!       └─ member: kube-apiserver ◄── kube-controller-manager, node simulator
//! ```
//!
//! Every call blocks, and needs no runtime of the caller's. Nothing outlives the [`Sandbox`], or the process that
//! started it, however that ends.
//!
//! ```no_run
//! use tranche_sandbox::{Options, Sandbox};
//!
//! let sandbox = Sandbox::start(Options { members: vec!["edge-1".into()], ..Options::default() })?;
//! println!("export KUBECONFIG={}", sandbox.hub().kubeconfig().display());
//! # Ok::<(), tranche_sandbox::Error>(())
//! ```

mod audit;
mod background;
mod compat;
mod control_plane;
mod credentials;
mod error;
mod etcd;
mod flags;
mod group;
mod host;
mod port;
mod process;
mod programs;
mod prometheus;
mod sandbox;
mod server;
mod simulator;
mod tls;

pub use audit::AuditedWrite;
#[doc(hidden)]
pub use compat::*;
pub use control_plane::ControlPlane;
pub use error::{Error, InstallError};
pub use process::Process;
pub use programs::{Helm, Kubernetes, Programs};
pub use prometheus::Prometheus;
pub use sandbox::{Sandbox, SandboxOptions, Versions};
