//! The reasons for which a kubeconfig is refused.

/// Why a kubeconfig is not used. No variant holds a parser's words, which quote the input.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KubeconfigError {
    /// It does not parse.
    #[error("it cannot be parsed as a kubeconfig")]
    Unparsable,
    /// It lacks a part.
    #[error("the kubeconfig has no {0}")]
    Lacks(&'static str),
    /// It names a file.
    #[error(
        "the kubeconfig's {0} is a file path, which is refused. Put the data inline: kubectl config view --flatten"
    )]
    FilePath(&'static str),
    /// It uses an auth provider, which can run programs and read files.
    #[error("the kubeconfig's auth-provider is refused. Use a token, a client certificate or exec")]
    AuthProvider,
    /// It runs a program that is not allowed.
    #[error("the kubeconfig's exec runs {0}, which is refused unless the operator has the flag --allow-exec {0}")]
    Exec(String),
    /// It gives an allowed program a variable that is not.
    #[error("the kubeconfig's exec sets the variable {0}, which is refused. Set it on the operator instead")]
    ExecVariable(String),
    /// A value is malformed.
    #[error("the kubeconfig's server, proxy-url or certificate-authority-data is malformed")]
    Malformed,
}
