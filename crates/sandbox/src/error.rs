//! What can go wrong with a sandbox.

use std::fmt::Display;
use std::process::ExitStatus;

use crate::InstallError;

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
