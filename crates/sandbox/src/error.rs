//! What can go wrong with a sandbox.

use std::{fmt::Display, path::PathBuf, process::ExitStatus};

/// Why a sandbox could not start, or could not do what was asked. Each message is whole: it includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A member's name is not usable.
    #[error("cannot name a member {name:?}: {rule}")]
    MemberName {
        /// The name that was asked for.
        name: String,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// Some programs were not found, and could not be installed.
    #[error(
        "cannot install {missing}: {cause}\nInstall the programs yourself, in PATH or in the folder that \
         KUBEBUILDER_ASSETS names, or fix the cause and try again."
    )]
    Install {
        /// The programs' names.
        missing: String,
        /// What stopped the installation.
        cause: InstallError,
    },
    /// A program exited before it was ready.
    #[error("{program} ended before it was ready ({status}). The end of its log:\n{log}")]
    Died {
        /// The program, and the control plane that it serves.
        program: String,
        /// How it ended.
        status: ExitStatus,
        /// The last lines that it wrote.
        log: String,
    },
    /// A program ran, but did not become ready in time.
    #[error(
        "{program} was not ready after {seconds} s. If the machine is busy, try fewer members. \
         The end of its log:\n{log}"
    )]
    NotReady {
        /// The program, and the control plane that it serves.
        program: String,
        /// How long it was given.
        seconds: u64,
        /// The last lines that it wrote.
        log: String,
    },
    /// A stopped API server was asked to freeze or thaw.
    #[error("the API server of {0} is stopped: restart it first")]
    Stopped(String),
    /// Writes were asked of a sandbox that does not record them.
    #[error("{0} keeps no audit log: start the sandbox with `audit: true`")]
    NoAudit(String),
    /// The operating system, a library or an API server refused a step.
    #[error("cannot {step}: {cause}")]
    Step {
        /// What was being done.
        step: String,
        /// Why it failed.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
}

/// For `map_err`: names the step that failed, in words that follow "cannot".
pub(crate) fn cannot<E>(step: impl Display) -> impl FnOnce(E) -> Error
where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    move |cause| Error::Step { step: step.to_string(), cause: cause.into() }
}

/// Why programs could not be installed.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// There is nowhere to install to.
    #[error("neither XDG_CACHE_HOME nor HOME names a folder for the cache")]
    NoCache,
    /// The cache does not keep a file's permission to execute.
    #[error("files in {} cannot be made executable; set XDG_CACHE_HOME to another file system", .0.display())]
    NotExecutable(PathBuf),
    /// The official releases do not cover this machine.
    #[error("Kubernetes publishes no servers for {0}, only for Linux on x86-64, Arm64, POWER and IBM Z")]
    Platform(String),
    /// The conda tool did not deliver.
    #[error("{tool} failed: {cause}")]
    Conda {
        /// The tool's name.
        tool: &'static str,
        /// The error, or the end of the tool's output.
        cause: String,
    },
    /// A file could not be fetched whole, or does not hold what it should.
    #[error("cannot download {url}: {cause}")]
    Download {
        /// The file's address.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// A file is not the one that was published.
    #[error("{url} has the SHA-256 checksum {actual}, but {published} is published, so it was discarded")]
    Checksum {
        /// The file's address.
        url: String,
        /// The checksum that it should have.
        published: String,
        /// The checksum that it has.
        actual: String,
    },
    /// conda-forge failed, and then so did the official releases.
    #[error("{0}\nThe official releases failed too: {1}")]
    Both(Box<InstallError>, Box<InstallError>),
}
