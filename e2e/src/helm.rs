//! Runs Helm from the repository's root, and names what a release of the chart makes.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;
use tranche_sandbox::{Programs, Sandbox};

use crate::{Ran, repository};

/// The chart, as words for helm, with the one value that it requires.
pub const CHART: &str = "charts/tranche --set image.repository=registry.example.com/tranche";
/// The ServiceAccount of every release, and the operator's user on the members.
pub(crate) const ACCOUNT: &str = "tranche";

/// The helm of the tests that need no particular version.
pub(crate) static HELM: LazyLock<PathBuf> = LazyLock::new(|| Programs::find_or_install_helm().unwrap());

pub(crate) fn command(program: &Path, words: &str) -> Command {
    let mut helm = Command::new(program);
    helm.current_dir(repository()).args(words.split_whitespace());
    helm
}

/// Runs helm with no cluster, from the repository's root, with these values.
pub fn helm(words: &str, values: &Value) -> Ran {
    Ran::from(
        command(&HELM, words).env("KUBECONFIG", "/dev/null").args(["--values", "-"]),
        values.to_string().as_bytes(),
    )
}

pub(crate) fn shared_kubeconfig(sandbox: &Sandbox) -> PathBuf {
    sandbox.dir().join("operator.kubeconfig")
}

/// Whether an operator goes by this user name: the sandbox's `tranche` on a member, or a release's ServiceAccount.
pub(crate) fn is_operator(user: &str) -> bool {
    user.rsplit(':').next() == Some(ACCOUNT)
}
