//! `tranche join`.

mod account;
mod account_names;
mod agent;
mod agent_manifests;
mod arguments;
mod identity;
mod registration;
mod verify;

use std::process::ExitCode;

use anyhow::Result;

pub use self::{
    account::{is_ours, join},
    account_names::{KUBECONFIG_KEY, account, kubeconfig_secret},
    arguments::JoinArguments,
};
use crate::{
    connection::Connection,
    output::{Format, print, remark, say},
};

pub async fn run(arguments: JoinArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let hub = connection.client().await?;
    let fleet = hub.default_namespace();
    let (mut cluster, how) = if arguments.agent {
        return agent::join(arguments, &hub, format).await.map(|()| ExitCode::SUCCESS);
    } else if let Some(hints) = &arguments.identity {
        let (cluster, trust) = identity::join(&arguments, hints, &hub).await?;
        format.inspect(|_| remark(format_args!("{trust}")));
        (cluster, format!("with no stored credential. It is Ready once these are done:\n{trust}"))
    } else {
        let (cluster, role) = join(arguments, &hub).await?;
        let account = account(fleet, cluster.name());
        (cluster, format!("as the ServiceAccount {}/{account} with {role}.", account_names::ACCOUNTS_NAMESPACE))
    };
    cluster.metadata.managed_fields = None;
    match format {
        Some(format) => print(&cluster, format)?,
        None => say(format_args!("{} has joined the fleet {fleet}, {how}", cluster.name()))?,
    }
    Ok(ExitCode::SUCCESS)
}
