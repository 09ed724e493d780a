//! `tranche demo`. Each of its claims is checked on the members themselves.

use std::{pin::pin, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use console::style;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tranche_api::{ClusterGroupRollout, FleetOverride, FleetPolicy, Phase, RolloutStatus};
use tranche_source::pack_chart;

use super::{local_fleet::LocalFleet, status::follow};
use crate::{
    connection::{self, call},
    output::say,
    signals,
};

const NAME: &str = "web";
const MEMBERS: u16 = 6;
const CANARY: &str = "edge-1";
const US: [&str; 3] = ["edge-2", "edge-4", "edge-6"];
/// Far longer than an act takes, so that a demo that goes wrong still ends.
const ACT_DEADLINE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct DemoArguments {
    /// Leave the fleet up afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

pub async fn run(arguments: DemoArguments) -> Result<ExitCode> {
    let fleet = LocalFleet::start(MEMBERS).await?;
    let mut stop = pin!(signals::stop()?);
    let demo = async {
        tokio::select! {
            shown = show(&fleet) => shown?,
            () = &mut stop => bail!("the demo was interrupted"),
        }
        if arguments.keep {
            fleet.explain(&[
                "kubectl get cgr,rt",
                "tranche describe override/us-mirror",
                "tranche plan --delete override/us-mirror",
                "kubectl edit fleetpolicy web    # try the image tags `broken` and `crash`",
                "tranche status web --watch",
            ])?;
            stop.await;
        }
        Ok(ExitCode::SUCCESS)
    };
    fleet.operate(Default::default(), demo).await
}

async fn show(fleet: &LocalFleet) -> Result<()> {
    say("Their nodes are simulated: no container runs, and an image tagged `broken` is never pulled.")?;

    act("1. A good change: a Helm chart with web:1.0 goes to the canary, then to two clusters at a time.")?;
    let rollouts: Api<ClusterGroupRollout> = Api::default_namespaced(fleet.hub.clone());
    call("create the rollout", rollouts.create(&Default::default(), &serde_json::from_value(rollout())?)).await?;
    let status = release(fleet, "1.0", 1).await?;
    expect_reason(&status, "Succeeded")?;
    let batches: Vec<_> = status.clusters.iter().filter_map(|cluster| cluster.batch).collect();
    ensure!(batches == [1, 2, 2, 3, 3, 4], "the clusters went in the batches {batches:?}");
    expect_serving(fleet, &image("1.0"), |_| true).await?;

    act("2. A broken change: web:broken cannot be pulled, so the canary runs out of time and is rolled back.")?;
    let status = release(fleet, "broken", 2).await?;
    expect_reason(&status, "CanaryFailed")?;
    let named =
        status.failures.iter().any(|group| group.clusters == [CANARY] && group.message.contains("ImagePullBackOff"));
    ensure!(named, "the status does not give the canary's cause");
    ensure!(status.phase == Some(Phase::RolledBack), "the broken change was not rolled back");
    let others = status.clusters.iter().filter(|cluster| cluster.name != CANARY && cluster.message.is_some());
    ensure!(others.count() == 0, "the broken change reached another cluster than the canary");
    expect_serving(fleet, &image("1.0"), |_| true).await?;

    act("3. The fix: web:1.1 starts again from the canary.")?;
    expect_reason(&release(fleet, "1.1", 3).await?, "Succeeded")?;
    expect_serving(fleet, &image("1.1"), |_| true).await?;

    act("4. An override: the clusters in the US pull from a mirror. The others are left alone.")?;
    let overrides: Api<FleetOverride> = Api::default_namespaced(fleet.hub.clone());
    call("create the override", overrides.create(&Default::default(), &serde_json::from_value(mirror())?)).await?;
    let status = follow_revision(fleet, 4).await?;
    expect_reason(&status, "Succeeded")?;
    let turns: Vec<_> = status.clusters.iter().filter(|it| it.batch.is_some()).map(|it| &*it.name).collect();
    ensure!(turns == US, "the override took a turn on {turns:?}");
    expect_serving(fleet, "mirror.example.com/web:1.1", |name| US.contains(&name)).await?;
    expect_serving(fleet, &image("1.1"), |name| !US.contains(&name)).await?;

    act(
        "The broken change reached one cluster of six and came back out. The fix reached all, and the override its three.",
    )
}

fn act(title: &str) -> Result<()> {
    say(format_args!("\n{}", style(title).bold()))
}

/// Gives the policy a new version of the chart, and follows the revision that this makes until it ends or stops.
async fn release(fleet: &LocalFleet, tag: &str, revision: u64) -> Result<RolloutStatus> {
    let (charts, version) = (Api::<ConfigMap>::default_namespaced(fleet.hub.clone()), format!("0.{revision}.0"));
    call("store the chart", charts.create(&Default::default(), &chart(&version)?)).await?;
    let policies: Api<FleetPolicy> = Api::default_namespaced(fleet.hub.clone());
    call("apply the policy", policies.patch(NAME, &PatchParams::apply("demo"), &Patch::Apply(policy(&version, tag))))
        .await?;
    follow_revision(fleet, revision).await
}

async fn follow_revision(fleet: &LocalFleet, revision: u64) -> Result<RolloutStatus> {
    let followed = follow::until_it_ends(
        &fleet.hub,
        NAME,
        follow::FollowOptions { from_revision: revision, ..Default::default() },
    );
    tokio::time::timeout(ACT_DEADLINE, followed).await.with_context(|| format!("revision {revision} did not end"))?
}

fn expect_reason(status: &RolloutStatus, reason: &str) -> Result<()> {
    let found = status.ready().map(|ready| ready.reason.as_str()).unwrap_or_default();
    ensure!(found == reason, "the run ended as {found}, and should have ended as {reason}");
    Ok(())
}

/// Asks each of these members whether it runs this image at full strength.
async fn expect_serving(fleet: &LocalFleet, image: &str, asked: impl Fn(&str) -> bool) -> Result<()> {
    let mut serving = Vec::new();
    for member in fleet.sandbox.members().iter().filter(|member| asked(member.name())) {
        let deployments: Api<Deployment> = Api::namespaced(connection::client(member.config())?, NAME);
        let web = json!(call("read a member's Deployment", deployments.get(NAME)).await?);
        let (found, available) =
            (&web["spec"]["template"]["spec"]["containers"][0]["image"], &web["status"]["availableReplicas"]);
        ensure!(found == image && *available == 2, "{} has {available} pods of {found}", member.name());
        serving.push(member.name());
    }
    say(format_args!("Checked on the members: {} serve {image}.", serving.join(", ")))
}

fn image(tag: &str) -> String {
    format!("registry.example.com/web:{tag}")
}

/// A chart with one Deployment. It is kept in a ConfigMap, since the demo has no registry.
fn chart(version: &str) -> Result<ConfigMap> {
    let metadata = format!("{{apiVersion: v2, name: {NAME}, version: {version}}}");
    let files = [("Chart.yaml", &*metadata), ("templates/deployment.yaml", include_str!("demo-deployment.yaml"))];
    let archive = BASE64_STANDARD.encode(pack_chart(NAME, &files)?);
    Ok(serde_json::from_value(
        json!({"metadata": {"name": format!("{NAME}-{version}")}, "binaryData": {"chart.tgz": archive}}),
    )?)
}

fn policy(version: &str, tag: &str) -> Value {
    let values = json!({"image": image(tag), "replicas": "$(cluster.variables.replicas|default:2|int)"});
    json!({
        "apiVersion": "tranche.dev/v1alpha1", "kind": "FleetPolicy", "metadata": {"name": NAME},
        "spec": {
            "targetNamespace": NAME, "createNamespace": true,
            "helm": {"chart": {"configMapRef": {"name": format!("{NAME}-{version}")}}, "values": values},
        },
    })
}

fn mirror() -> Value {
    json!({
        "apiVersion": "tranche.dev/v1alpha1", "kind": "FleetOverride", "metadata": {"name": "us-mirror"},
        "spec": {"overrideRules": [{
            "targetCluster": {"labelSelector": {"matchLabels": {"region": "us"}}},
            "overriders": {"imageMirror": [{"from": "registry.example.com", "to": "mirror.example.com"}]},
        }]},
    })
}

fn rollout() -> Value {
    json!({
           "apiVersion": "tranche.dev/v1alpha1", "kind": "ClusterGroupRollout", "metadata": {"name": NAME},
           "spec": {
               "clusterSelector": {}, "policies": [NAME],
               "strategy": {"canaries": [CANARY], "maxConcurrency": 2, "batchTimeout": "12s", "settle": "1s",
    "onFailure": "Rollback"},
           },
       })
}
