//! Reaching a cluster as kubectl would.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, Client, Config, config::Kubeconfig};
use tranche_delivery::{Endpoint, Peer, context_config, root_cause};

use crate::{files::BadInput, output::remark};

const CALL_DEADLINE: Duration = Duration::from_secs(30);
const CHECK_ADDRESS: &str = ". Check that the kubeconfig's context names the right cluster, and that it is up";

/// Which hub, and which fleet on it.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub struct Connection {
    /// The hub's kubeconfig [default: as kubectl finds it]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The fleet's namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
}

impl Connection {
    pub fn to(kubeconfig: &Path, context: Option<String>) -> Self {
        Self { kubeconfig: Some(kubeconfig.to_owned()), context, namespace: None }
    }

    pub async fn config(&self) -> Result<Config> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Ok(read(path)?),
            None => Kubeconfig::read(),
        };
        let loaded = kubeconfig.and_then(|kubeconfig| context_config(kubeconfig, self.context.as_deref()));
        let in_cluster = || Config::incluster().ok().filter(|_| self.kubeconfig.is_none() && self.context.is_none());
        let mut config = loaded.or_else(|error| in_cluster().ok_or_else(|| unusable(&error)))?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    /// A client whose default namespace is the fleet's.
    pub async fn client(&self) -> Result<Client> {
        let config = self.config().await?;
        let namespace = config.default_namespace.clone();
        let endpoint = Endpoint::new(Peer::Hub, config).map_err(cannot_be_used)?;
        // Outside any call's deadline, since a plugin may have someone sign in with a browser.
        endpoint.sign_in().await.map_err(cannot_be_used)?;
        Ok(endpoint.client(namespace))
    }
}

pub fn client(config: Config) -> Result<Client> {
    Ok(tranche_delivery::client(config).map_err(|error| cannot_be_used(root_cause(&*error)))?)
}

fn cannot_be_used(cause: impl std::fmt::Display) -> BadInput {
    BadInput(format!("the kubeconfig cannot be used: {cause}"))
}

pub fn read(path: &Path) -> Result<Kubeconfig, BadInput> {
    Kubeconfig::read_from(path).map_err(|error| BadInput(format!("{}: {}", path.display(), unusable(&error))))
}

fn unusable(error: &kube::config::KubeconfigError) -> BadInput {
    BadInput(match error {
        // The parser would quote the file, with its credentials.
        kube::config::KubeconfigError::Parse(_) => "the kubeconfig cannot be parsed".into(),
        _ => format!("no usable kubeconfig: {error}. Set KUBECONFIG, or give --kubeconfig"),
    })
}

/// Makes a call with a deadline. `what` follows "cannot" in its error.
pub async fn call<T>(what: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(CALL_DEADLINE, call).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status)))
            if status.code == 404 && status.details.as_ref().is_none_or(|it| it.kind.is_empty()) =>
        {
            Err(anyhow!(
                "cannot {what}: the hub does not have tranche's CRDs. Install the chart, or run: tranche crds | kubectl apply -f -"
            ))
        }
        Ok(Err(error)) => {
            let message = format!("cannot {what}: {}{}", root_cause(&error), next_step(&error));
            Err(if is_transient(&error) { Transient(message).into() } else { anyhow!(message) })
        }
        Err(_) => Err(Transient(format!("cannot {what}: the server does not answer{CHECK_ADDRESS}")).into()),
    }
}

/// The name that the hub knows the user by, for the record. What is to be signed goes ahead without it.
pub async fn own_name(hub: &Client) -> Option<String> {
    let reviews = Api::<SelfSubjectReview>::all(hub.clone());
    let review = call("ask the hub who you are", reviews.create(&Default::default(), &Default::default())).await;
    let review =
        review.inspect_err(|error| remark(format_args!("warning: the record will not have your name: {error}")));
    review.ok()?.status?.user_info?.username
}

/// A failed call that may succeed if it is made again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Transient(String);

fn is_transient(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 401 | 408 | 410 | 429 | 500..),
        kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::Auth(_) => true,
        _ => false,
    }
}

fn next_step(error: &kube::Error) -> &'static str {
    match error {
        kube::Error::Api(status) if status.code == 401 => ". The credentials have expired or are wrong: sign in again",
        kube::Error::Api(status) if status.code == 403 && status.message.contains(" cannot ") => {
            ". Check the namespace (-n), or ask for a role that allows it"
        }
        kube::Error::Service(_) | kube::Error::HyperError(_) => CHECK_ADDRESS,
        _ => "",
    }
}
