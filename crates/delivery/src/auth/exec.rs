//! Runs a kubeconfig's `exec` plugin, and keeps its credential until that expires or is refused.
//!
//! kube's runner is not used: it runs the program twice for each connection, never ends one that hangs, and panics on a
//! token with a line break. What a plugin prints may be a credential, so no error repeats it.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecConfig, ExecInteractiveMode};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, process::Command, sync::Semaphore, time::timeout};

use super::credentials::{Credential, Credentials};
use crate::{
    error::cause::CredentialError,
    transport::{login::bearer, requests::Peer, tls},
};

/// Enough for a cloud's slow token service, and less than a call's deadline, so that it is the program that is named.
const DEADLINE: Duration = Duration::from_secs(30);
/// Many times a certificate chain.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// A start connects to every member at once, and each run of a cloud's command line takes tens of MiB.
const MAX_RUNS_OF_A_PROGRAM: usize = 32;
/// A credential is renewed this long before it expires, so that it does not expire on its way.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);
/// The requests that queued behind one run share its outcome, even a failure.
const MIN_INTERVAL: SignedDuration = SignedDuration::from_millis(200);

/// Why a plugin gave no credential.
#[derive(Clone, Debug, thiserror::Error)]
enum ExecFault {
    #[error("is not found. Install it where tranche runs, on its PATH")]
    NotFound,
    #[error("cannot be started: {0}")]
    NotStarted(io::ErrorKind),
    #[error("failed ({0}). Run it by hand, with the same arguments and identity, to see why")]
    Failed(ExitStatus),
    #[error("does not finish in {} s", DEADLINE.as_secs())]
    Hung,
    #[error("gave no usable credential: {0}")]
    Unusable(&'static str),
}

pub(crate) struct Plugin {
    program: String,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    /// Whether it may ask the person at the terminal, who has no deadline.
    is_interactive: bool,
    shows_errors: bool,
    /// The hub's plugin has no such limit: the Lease must never wait for members.
    runs: Option<Arc<Semaphore>>,
    /// Held while the program runs.
    running: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<PluginState>,
}

#[derive(Default)]
struct PluginState {
    /// With the time at which it expires.
    issued: Option<(Credential, Timestamp)>,
    failure: Option<ExecFault>,
    /// The program is not run before this.
    next_run: Timestamp,
}

impl Plugin {
    pub fn new(peer: Peer, exec: &ExecConfig) -> Result<Self, &'static str> {
        let program = exec.command.clone().ok_or("its exec has no command")?;
        let may_ask = exec.interactive_mode != Some(ExecInteractiveMode::Never);
        let is_interactive = may_ask && io::stdin().is_terminal();
        let mut spec = json!({"interactive": is_interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = json!(exec.cluster);
        }
        let request = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = (exec.env.iter().flatten())
            .filter_map(|variable| Some((variable.get("name")?.clone(), variable.get("value")?.clone())))
            .chain([("KUBERNETES_EXEC_INFO".into(), request.to_string())]);
        Ok(Self {
            arguments: exec.args.clone().unwrap_or_default(),
            variables: variables.collect(),
            is_interactive,
            shows_errors: may_ask,
            runs: matches!(peer, Peer::Member).then(|| runs_of(&program)),
            running: Arc::default(),
            state: Mutex::default(),
            program,
        })
    }

    async fn credential(self: &Arc<Self>) -> Result<Credential, CredentialError> {
        let outcome = match self.known() {
            Some(outcome) => outcome,
            None => self.renew().await,
        };
        outcome.map_err(|fault| {
            CredentialError::Program(format!("the kubeconfig's exec program {} {fault}", self.program))
        })
    }

    /// Has the program run again for the next request, unless it has given another credential since this one.
    fn forget(&self, refused: &Credential) {
        let mut state = self.state.lock();
        let is_it = |(known, _): &mut (Credential, Timestamp)| {
            known.authorization == refused.authorization && known.has_identity(refused.identity.as_ref())
        };
        if state.issued.take_if(is_it).is_some() {
            state.next_run = Timestamp::MIN;
        }
    }

    /// `None` if it is time to run the program.
    fn known(&self) -> Option<Result<Credential, ExecFault>> {
        let state = self.state.lock();
        if Timestamp::now() >= state.next_run {
            return None;
        }
        state.issued.as_ref().map(|(credential, _)| Ok(credential.clone())).or_else(|| state.failure.clone().map(Err))
    }

    async fn renew(self: &Arc<Self>) -> Result<Credential, ExecFault> {
        let running = self.running.clone().lock_owned().await;
        if let Some(outcome) = self.known() {
            return outcome;
        }
        // In a task, so that a program which is slower than one request's deadline still serves the next request.
        let plugin = self.clone();
        let task = tokio::spawn(async move {
            let outcome = plugin.run().await;
            let outcome = plugin.state.lock().record(outcome, Timestamp::now());
            drop(running);
            outcome
        });
        task.await.unwrap_or(Err(ExecFault::NotStarted(io::ErrorKind::Interrupted)))
    }

    async fn run(&self) -> Result<(Credential, Timestamp), ExecFault> {
        let _permit = match &self.runs {
            Some(runs) => runs.acquire().await.ok(),
            None => None,
        };
        let output = if self.is_interactive {
            self.output().await
        } else {
            timeout(DEADLINE, self.output()).await.unwrap_or(Err(ExecFault::Hung))
        };
        parse(&output?).map_err(ExecFault::Unusable)
    }

    async fn output(&self) -> Result<Vec<u8>, ExecFault> {
        let inherited_if = |wanted| if wanted { Stdio::inherit() } else { Stdio::null() };
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(self.variables.iter().cloned()).kill_on_drop(true);
        command.stdin(inherited_if(self.is_interactive)).stdout(Stdio::piped()).stderr(inherited_if(self.shows_errors));
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ExecFault::NotFound,
            kind => ExecFault::NotStarted(kind),
        })?;
        let (mut output, unreadable) = (Vec::new(), |_| ExecFault::Unusable("its output cannot be read"));
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.map_err(unreadable)?;
        }
        if output.len() as u64 == MAX_OUTPUT_BYTES {
            return Err(ExecFault::Unusable("its output is too long"));
        }
        match child.wait().await.map_err(unreadable)? {
            status if status.success() => Ok(output),
            status => Err(ExecFault::Failed(status)),
        }
    }
}

impl Credentials for Arc<Plugin> {
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        self.credential().boxed()
    }

    fn discard(&self, refused: &Credential) -> bool {
        self.forget(refused);
        true
    }
}

impl PluginState {
    /// Takes in the outcome of a run, and returns what to use. A renewal that fails leaves a valid credential in use.
    fn record(
        &mut self,
        outcome: Result<(Credential, Timestamp), ExecFault>,
        now: Timestamp,
    ) -> Result<Credential, ExecFault> {
        self.next_run = now.checked_add(MIN_INTERVAL).unwrap_or(now);
        match outcome {
            Ok((credential, expiry)) => {
                self.next_run = self.next_run.max(expiry.checked_sub(EXPIRY_MARGIN).unwrap_or(expiry));
                (self.issued, self.failure) = (Some((credential.clone(), expiry)), None);
                Ok(credential)
            }
            Err(fault) => {
                self.issued.take_if(|(_, expiry)| *expiry <= now);
                self.failure = Some(fault.clone());
                self.issued.as_ref().map(|(credential, _)| credential.clone()).ok_or(fault)
            }
        }
    }
}

/// Each program has a limit of its own, so that one cloud's outage holds up no other's members.
fn runs_of(program: &str) -> Arc<Semaphore> {
    static LIMITS: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    LIMITS.lock().entry(program.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(MAX_RUNS_OF_A_PROGRAM))).clone()
}

fn parse(output: &[u8]) -> Result<(Credential, Timestamp), &'static str> {
    #[derive(Deserialize)]
    struct ExecCredential {
        status: Status,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        token: Option<String>,
        client_certificate_data: Option<String>,
        client_key_data: Option<String>,
        expiration_timestamp: Option<Timestamp>,
    }
    // Plugins print JSON, and client-go takes any YAML.
    let ExecCredential { status } =
        serde_saphyr::from_slice(output).or(Err("its output is no ExecCredential with a status"))?;
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    let authorization = given(status.token).map(|token| bearer(&token)).transpose()?;
    let identity = (given(status.client_certificate_data).zip(given(status.client_key_data)))
        .map(|(certificate, key)| tls::identity(certificate.as_bytes(), key.as_bytes()))
        .transpose()?;
    if authorization.is_none() && identity.is_none() {
        return Err("it has neither a token nor a client certificate with its key");
    }
    Ok((Credential { authorization, identity }, status.expiration_timestamp.unwrap_or(Timestamp::MAX)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A shell script stands in for the plugin.
    fn script(text: &str) -> Arc<Plugin> {
        let exec = json!({"command": "sh", "args": ["-c", text], "interactiveMode": "Never"});
        Arc::new(Plugin::new(Peer::Member, &serde_json::from_value(exec).unwrap()).unwrap())
    }

    #[tokio::test]
    async fn a_credential_is_kept_until_it_is_refused() {
        let plugin = script("echo \"status: {token: process-$$}\"");
        let (first, again) = tokio::try_join!(plugin.credential(), plugin.credential()).unwrap();
        assert_eq!(first.authorization, again.authorization);
        plugin.forget(&first);
        let second = plugin.credential().await.unwrap();
        assert_ne!(second.authorization, first.authorization);
        plugin.forget(&first);
        assert_eq!(plugin.credential().await.unwrap().authorization, second.authorization);
    }

    #[tokio::test]
    async fn each_fault_is_named_and_no_output_is_repeated() {
        for (text, words) in [
            ("echo hunter2; echo hunter2 >&2; exit 3", "failed (exit status: 3)"),
            ("echo hunter2", "is no ExecCredential"),
            ("echo 'status: {}'", "neither a token"),
            (r#"printf %s '{"status": {"token": "hunter2\n"}}'"#, "line break"),
            ("exec yes hunter2", "too long"),
        ] {
            let message = script(text).credential().await.err().unwrap().to_string();
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_failed_renewal_leaves_the_credential_in_use_until_it_expires() {
        let (mut state, at) = (PluginState::default(), |second| Timestamp::from_second(second).unwrap());
        assert!(state.record(Ok((Credential::default(), at(100))), at(0)).is_ok());
        assert_eq!(state.next_run, at(90));
        assert!(state.record(Err(ExecFault::Hung), at(95)).is_ok());
        assert!(state.record(Err(ExecFault::Hung), at(100)).is_err());
    }
}
