//! Joins a member through an agent. It needs only the hub, which keeps a digest of the join token and never the token.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use kube::{Api, Client, runtime::wait::await_condition};
use serde_json::json;
use tranche_agent::AgentSettings;
use tranche_api::{AgentInvitation, FleetCluster, JoinToken, marks, sha256};

use super::{
    agent_manifests::manifests,
    arguments::JoinArguments,
    registration::{apply, fleet_cluster, joined},
};
use crate::{
    names::Kind,
    output::{Format, print_objects, remark},
};

const VALID_FOR: Duration = Duration::from_secs(24 * 3600);
/// Longer than a failover.
const OPERATOR_DEADLINE: Duration = Duration::from_secs(30);

pub async fn join(arguments: JoinArguments, hub: &Client, format: Option<Format>) -> Result<()> {
    let (name, fleet) = (Kind::Cluster.name(&arguments.name)?, hub.default_namespace());
    let (clusters, before) = (Api::<FleetCluster>::default_namespaced(hub.clone()), joined(hub, &name).await?);
    if before.as_ref().is_some_and(|cluster| cluster.spec.agent.is_none()) {
        bail!(
            "the hub has a FleetCluster {name} that is reached in another way. Choose another name. To move that cluster to an \
             agent, first edit its spec to have `agent: {{}}` in place of that way"
        );
    }
    let secret: [u8; 32] =
        ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| anyhow!("no random bytes"))?.expose();
    let token = BASE64_URL_SAFE_NO_PAD.encode(secret);
    let expires =
        Timestamp::now().checked_add(arguments.valid_for.unwrap_or(VALID_FOR)).context("--valid-for is too long")?;
    let mut fields = fleet_cluster(hub, &arguments, before.as_ref(), json!({"agent": {}})).await?;
    fields["metadata"]["annotations"] =
        json!({marks::JOIN_TOKEN: JoinToken { digest: sha256(&token), expires }.to_string()});
    apply(&clusters, fields, false).await?;

    let AgentInvitation { url, authority, image } = invitation(clusters, &name).await?;
    let image = arguments.image.clone().or(image).unwrap_or_else(|| {
        let image = concat!("tranche:", env!("CARGO_PKG_VERSION"));
        remark(format_args!("warning: the agent's image is {image}. Give --image, or give the operator --agent-image"));
        image.into()
    });
    let settings = AgentSettings { url, authority, fleet: fleet.into(), cluster: name.clone(), token };
    print_objects(&manifests(settings, &image, &arguments), format)?;
    remark(format_args!(
        "Apply these manifests on {name} before {expires:.0}. They hold a token that works once: keep them secret."
    ));
    if arguments.host_network && arguments.server.is_none() {
        remark(
            "warning: the agent reaches its API server through a Service, which a broken kube-proxy takes away. Give --server",
        );
    }
    if before.is_some_and(|cluster| cluster.agent_key().is_some()) {
        remark(format_args!("{name} has an agent already. That agent works until the token is used."));
    }
    Ok(())
}

/// Only the operator knows its address for agents.
async fn invitation(clusters: Api<FleetCluster>, name: &str) -> Result<AgentInvitation> {
    let answer = |cluster: Option<&FleetCluster>| {
        let status = cluster?.status.as_ref()?;
        let refusal = status.conditions.iter().find(|it| it.reason == "AgentsNotAccepted").map(|it| it.message.clone());
        status.invitation.clone().map(Ok).or(refusal.map(Err))
    };
    let answered = await_condition(clusters, name, |cluster: Option<&FleetCluster>| answer(cluster).is_some());
    let answered = tokio::time::timeout(OPERATOR_DEADLINE, answered).await.ok().and_then(Result::ok).flatten();
    let answer = answer(answered.as_ref())
        .unwrap_or(Err("the operator does not answer. Check that it runs, and watches this fleet".into()));
    answer.map_err(|cause| anyhow!("{cause}. Then run this command again"))
}
