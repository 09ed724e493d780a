//! A sandbox made into a fleet: the CRDs installed, the members joined and the operator running.

use std::{fs::File, net::Ipv4Addr, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    runtime::{conditions::is_crd_established, wait::await_condition},
};
use tranche_sandbox::{Programs, Sandbox, SandboxOptions};

use super::join;
use crate::{
    artifacts,
    connection::{self, Connection, call},
    logging::{self, LogFormat},
    output::say,
};

pub struct LocalFleet {
    pub sandbox: Sandbox,
    pub hub: Client,
}

impl LocalFleet {
    /// Members `edge-1` and up, in the namespace `default`, in the regions `eu` and `us` by turns.
    pub async fn start(members: u16) -> Result<Self> {
        say(format_args!("Starting a hub and {members} members on loopback, each a real kube-apiserver..."))?;
        tokio::task::block_in_place(Programs::find_or_install_renderers).map_err(|error| anyhow!("{error}"))?;
        let members = (1..=members).map(|number| format!("edge-{number}")).collect();
        let sandbox =
            tokio::task::block_in_place(|| Sandbox::start(SandboxOptions { members, ..SandboxOptions::default() }))
                .map_err(|error| anyhow!("{error}"))?;
        let hub = connection::client(sandbox.hub().config())?;
        install_crds(&hub).await?;
        let joins = sandbox.members().iter().zip(["eu", "us"].into_iter().cycle()).map(|(member, region)| {
            let arguments = join::JoinArguments {
                name: vec![member.name().to_owned()],
                member_kubeconfig: Some(member.kubeconfig().to_owned()),
                labels: vec![("region".into(), region.into())],
                ..Default::default()
            };
            join::join(arguments, &hub)
        });
        try_join_all(joins).await?;
        Ok(Self { sandbox, hub })
    }

    /// Runs the operator beside `work`, and returns when that does.
    pub async fn operate<T>(
        &self,
        mut installation: tranche_operator::Installation,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let log = File::create(self.sandbox.dir().join("operator.log")).context("cannot create the operator's log")?;
        logging::start(LogFormat::Text, tracing::Level::INFO, Mutex::new(log));
        let config = Connection::to(self.sandbox.hub().operator_kubeconfig(), None).config().await?;
        let metrics_addr = (Ipv4Addr::LOCALHOST, 0).into();
        let options = tranche_operator::Options {
            metrics_addr,
            allow_exec: Vec::new(),
            namespaces: Vec::new(),
            prometheus: Vec::new(),
        };
        installation.fetcher.programs = artifacts::programs();
        let operator = tokio::spawn(tranche_operator::run_in(installation, config, options, std::future::pending()));
        tokio::select! {
            outcome = work => outcome,
            ended = tokio_util::task::AbortOnDropHandle::new(operator) => {
                ended??;
                Err(anyhow!("the operator stopped"))
            }
        }
    }

    /// Says how to use the fleet from another terminal.
    pub fn explain(&self, things_to_try: &[&str]) -> Result<()> {
        let program = std::env::current_exe()?;
        let [helm, _] = Programs::find_renderers();
        let folders = [program.parent(), self.sandbox.programs().kubectl().parent(), helm.parent()];
        let mut path: Vec<_> = folders.into_iter().flatten().map(|folder| folder.display().to_string()).collect();
        path.dedup();
        say("\nThe fleet stays up until Ctrl-C. In another terminal:\n")?;
        say(format_args!("  export KUBECONFIG={}", self.sandbox.hub().kubeconfig().display()))?;
        say(format_args!("  export PATH=\"$PATH:{}\"", path.join(":")))?;
        say(format_args!("  export MEMBERS={}", self.sandbox.dir().join("clusters").display()))?;
        things_to_try.iter().try_for_each(|command| say(format_args!("  {command}")))?;
        if let Some(member) = self.sandbox.members().first() {
            say(format_args!("  kubectl --kubeconfig {} get pods -A", member.kubeconfig().display()))?;
        }
        say(format_args!("\nThe operator's log is {}", self.sandbox.dir().join("operator.log").display()))
    }
}

async fn install_crds(hub: &Client) -> Result<()> {
    let api: Api<CustomResourceDefinition> = Api::all(hub.clone());
    for crd in tranche_api::crds() {
        let crd = call("install the CRDs", api.create(&Default::default(), &serde_json::from_value(crd)?)).await?;
        let name = crd.metadata.name.unwrap_or_default();
        let established = await_condition(api.clone(), &name, is_crd_established());
        tokio::time::timeout(Duration::from_secs(30), established).await.context("the CRDs are not served")??;
    }
    Ok(())
}
