//! Turns a chain of errors into the one sentence that says what went wrong, and holds no credential.

use kube::{client::AuthError, runtime::watcher};

use super::withheld::Withheld;

/// What went wrong with a call, without the layers around it and without a credential plugin's output.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let mut cause = error;
    loop {
        match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => return status.message.clone(),
            Some(kube::Error::Auth(AuthError::AuthExecStart(error)))
                if error.get_ref().is_some_and(|error| error.is::<CredentialError>()) =>
            {
                return error.to_string();
            }
            Some(kube::Error::Auth(_)) => return "the kubeconfig's auth-provider does not work".into(),
            Some(kube::Error::SerdeError(_)) => return "the server's answer cannot be understood".into(),
            _ => {}
        }
        // It comes inside a watch that was granted, and nothing says which kind that is of.
        if let Some(watcher::Error::WatchError(status)) = cause.downcast_ref() {
            return Withheld::new(status).message("the server");
        }
        match cause.source() {
            Some(source) => cause = source,
            None => return cause.to_string(),
        }
    }
}

/// Why no credential can be had. Its words are tranche's own, so they may be shown.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialError {
    #[error("{0}")]
    Program(String),
    #[error("{0}")]
    TokenService(String),
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn the_words_that_end_a_watch_are_not_repeated() {
        let status = Status::failure("cannot decode hunter2", "InternalError").with_code(500);
        let message = root_cause(&watcher::Error::WatchError(status.boxed()));
        assert!(message.contains("500") && !message.contains("hunter2"), "{message}");
    }
}
