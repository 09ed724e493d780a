//! `tranche describe`.

use std::{fmt::Debug, process::ExitCode};

use anyhow::{Context, Result};
use console::style;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::{Serialize, de::DeserializeOwned};
use tranche_api::{
    ClusterGroupRollout, Condition, ConditionStatus, ConditionType, FetchedSource, FleetBudget, FleetCluster,
    FleetFreeze, FleetNotifier, FleetOverride, FleetPolicy, InputStatus, Labels, Readiness, RolloutTarget, count,
    marks, some_names,
};
use tranche_plan::rollout::selects;

use super::{
    notify,
    status::{fetch, view},
};
use crate::{
    connection::{Connection, call},
    holds, hub,
    names::{self, Kind},
    output::{Format, print, remark, say, titled_table},
};

#[derive(clap::Args)]
pub struct DescribeArguments {
    /// NAME, KIND/NAME or KIND NAME. The kinds are rollout, cluster, policy, override, freeze, budget and notifier, and kubectl's names for those
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
}

pub async fn run(
    DescribeArguments { name }: DescribeArguments,
    connection: &Connection,
    format: Option<Format>,
) -> Result<ExitCode> {
    let ((kind, name), hub) = (names::named(&name)?, connection.client().await?);
    let kind = match kind {
        Some(kind) => kind,
        None => kind_of(&hub, &name).await?,
    };
    match kind {
        Kind::Rollout => show(&hub, &name, format, async |it| Ok(rollout(it))).await?,
        Kind::Cluster => show(&hub, &name, format, async |it| cluster(&hub, it).await).await?,
        Kind::Freeze => {
            show(&hub, &name, format, async |it: &FleetFreeze| {
                let status = it.status.clone().unwrap_or_default();
                Ok([heading(it, status.observed_generation, &status.conditions), holds::freeze(it)].concat())
            })
            .await?
        }
        Kind::Budget => {
            show(&hub, &name, format, async |it: &FleetBudget| {
                let status = it.status.clone().unwrap_or_default();
                Ok([heading(it, status.observed_generation, &status.conditions), holds::budget(it)].concat())
            })
            .await?
        }
        Kind::Notifier => {
            show(&hub, &name, format, async |it: &FleetNotifier| {
                let status = it.status.clone().unwrap_or_default();
                Ok([heading(it, status.observed_generation, &status.conditions), notify::describe(it)].concat())
            })
            .await?
        }
        Kind::Policy => {
            show(&hub, &name, format, async |it: &FleetPolicy| Ok(input(it, &it.status.clone().unwrap_or_default())))
                .await?
        }
        Kind::Override => {
            let describe = async |it: &FleetOverride| {
                let status = it.status.clone().unwrap_or_default();
                let mut lines = input(it, &status.progress);
                if let Some(matched) = status.matched.filter(|matched| matched.clusters > 0) {
                    let (objects, clusters) =
                        (count(matched.objects as usize, "object"), count(matched.clusters as usize, "cluster"));
                    lines.insert(2.min(lines.len()), format!("It applies to {objects}, on {clusters}."));
                }
                Ok(lines)
            };
            show(&hub, &name, format, describe).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A policy often has its rollout's name, so the first kind that has this name is taken.
async fn kind_of(hub: &Client, name: &str) -> Result<Kind> {
    let mut found = Vec::new();
    for kind in [Kind::Rollout, Kind::Cluster, Kind::Policy, Kind::Override] {
        found.extend(hub::names(hub, kind).await?.iter().any(|other| other == name).then_some(kind));
    }
    // A role from before there were these must not keep the other kinds from being found.
    for kind in [Kind::Freeze, Kind::Budget, Kind::Notifier] {
        found
            .extend(hub::names(hub, kind).await.is_ok_and(|all| all.iter().any(|other| other == name)).then_some(kind));
    }
    found.iter().skip(1).for_each(|other| remark(format_args!("There is also {}/{name}.", other.word())));
    let namespace = hub.default_namespace();
    found.first().copied().with_context(|| {
        format!("no rollout, cluster, policy or override in the namespace {namespace} is named {name}")
    })
}

async fn show<K>(
    hub: &Client,
    name: &str,
    format: Option<Format>,
    describe: impl AsyncFn(&K) -> Result<Vec<String>>,
) -> Result<()>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned + Serialize,
{
    let (kind, api) = (K::kind(&()), Api::<K>::default_namespaced(hub.clone()));
    let found = call(&format!("read the {kind}"), api.get_opt(name)).await?;
    let mut found =
        found.with_context(|| format!("there is no {kind} {name} in the namespace {}", hub.default_namespace()))?;
    // kubectl's copy of a policy would repeat any Secret in it.
    found.meta_mut().managed_fields = None;
    found.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
    match format {
        Some(format) => print(&without_secrets(serde_json::to_value(found)?), format),
        None => say(describe(&found).await?.join("\n")),
    }
}

fn without_secrets(mut resource: serde_json::Value) -> serde_json::Value {
    // What is asked for is how far it has got. `kubectl get` has the spec of a policy or an override.
    if matches!(resource["kind"].as_str(), Some("FleetPolicy" | "FleetOverride")) {
        resource.as_object_mut().map(|fields| fields.remove("spec"));
    }
    resource
}

fn section(lines: &mut Vec<String>, body: Vec<String>) {
    if body.len() > 1 {
        lines.push(String::new());
        lines.extend(body);
    }
}

fn heading<K: Resource<DynamicType = ()>>(resource: &K, observed: i64, conditions: &[Condition]) -> Vec<String> {
    let name =
        style(format!("{} {}/{}", K::kind(&()), resource.namespace().unwrap_or_default(), resource.name_any())).bold();
    let Some(ready) = conditions.first() else {
        return vec![format!("{name}: the operator has not seen it yet. Is it running?")];
    };
    let mut lines =
        vec![format!("{name}  {}", view::coloured(ready.reason.clone(), Some(ready))), ready.message.clone()];
    lines.extend((Some(observed) < resource.meta().generation).then(|| view::OUTDATED.to_owned()));
    lines
}

fn rollout(rollout: &ClusterGroupRollout) -> Vec<String> {
    let (mut lines, status) = (view::lines(rollout), rollout.status.clone().unwrap_or_default());
    let inputs = status.inputs.iter().map(|input| {
        let policy = status.policies.iter().find(|policy| input.kind == "FleetPolicy" && policy.name == input.name);
        let progress = policy.map(|policy| view::counts(policy.summary.counts())).unwrap_or_default();
        vec![format!("{} {}", input.kind, input.name), input.generation.to_string(), progress]
    });
    section(&mut lines, titled_table(&["INPUT", "GENERATION", "CLUSTERS"], inputs));
    section(&mut lines, sources(status.inputs.iter().flat_map(|input| &input.sources)));
    section(&mut lines, revisions(&status));
    lines.extend(status.digest.map(|digest| format!("\nDigest: {digest}")));
    lines
}

fn revisions(status: &tranche_api::RolloutStatus) -> Vec<String> {
    let rows = status.history.iter().map(|entry| {
        let stable = if status.stable_revision == Some(entry.revision) { " (stable)" } else { "" };
        vec![
            format!("{}{stable}", entry.revision),
            entry.phase.clone(),
            entry.started_at.0.to_string(),
            entry.completed_at.as_ref().map_or("-".into(), |time| time.0.to_string()),
            entry.source.clone().unwrap_or("-".into()),
            entry.cause.clone(),
        ]
    });
    titled_table(&["REVISION", "PHASE", "STARTED", "COMPLETED", "SOURCE", "CAUSE"], rows)
}

fn input<K: Resource<DynamicType = ()>>(resource: &K, status: &InputStatus) -> Vec<String> {
    let mut lines = heading(resource, status.observed_generation, &status.conditions);
    let unfetched = Condition::find(&status.conditions, ConditionType::SourcesReady)
        .filter(|it| it.status == ConditionStatus::False);
    let is_told = |it: &Condition| status.conditions.first().is_some_and(|ready| ready.reason == it.reason);
    lines.extend(
        unfetched.filter(|it| !is_told(it)).map(|it| format!("{}: {}", style(&it.reason).yellow(), it.message)),
    );
    section(&mut lines, sources(&status.sources));
    section(&mut lines, view::failures(&status.failures));
    let rollouts =
        status.rollouts.iter().map(|it| vec![it.name.clone(), it.phase.to_string(), view::counts(it.summary.counts())]);
    section(&mut lines, titled_table(&["ROLLOUT", "PHASE", "CLUSTERS"], rollouts));
    let objects = status.objects.iter().map(|it| {
        vec![
            object(&it.kind, &it.namespace, &it.name),
            format!("{}/{}", it.applied, it.total),
            format!("{}/{}", it.ready, it.total),
        ]
    });
    section(&mut lines, titled_table(&["OBJECT", "APPLIED", "READY"], objects));
    lines
}

fn sources<'a>(sources: impl IntoIterator<Item = &'a FetchedSource>) -> Vec<String> {
    let row = |it: &FetchedSource| {
        vec![it.name.clone(), it.version.clone(), if it.verified { "yes" } else { "no" }.into(), it.digest.clone()]
    };
    titled_table(&["SOURCE", "VERSION", "VERIFIED", "DIGEST"], sources.into_iter().map(row))
}

fn object(kind: &str, namespace: &str, name: &str) -> String {
    format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
}

async fn cluster(hub: &Client, cluster: &FleetCluster) -> Result<Vec<String>> {
    let (observed, conditions) =
        cluster.status.as_ref().map_or((-1, &[][..]), |it| (it.observed_generation, &it.conditions));
    let mut lines = heading(cluster, observed, conditions);
    let pairs = |map: &Labels| map.iter().map(|(key, value)| format!("{key}={value:?}")).collect::<Vec<_>>().join(", ");
    lines.extend(cluster.spec.open_cluster_management.as_ref().map(|managed| {
        format!(
            "It is the ManagedCluster {0}. To see what it has been sent: kubectl -n {0} get manifestworks",
            managed.cluster_name
        )
    }));
    lines.extend(cluster.spec.server.as_ref().zip(cluster.spec.identity.as_ref()).map(|(server, identity)| {
        let (account, audience) = (&identity.service_account_name, identity.audience(server));
        format!(
            "It is at {}, and is signed in to with tokens of the ServiceAccount {account} for {audience}.",
            server.url
        )
    }));
    lines.extend(cluster.status.as_ref().and_then(|status| status.agent.as_ref()).map(|agent| {
        let state = agent
            .connected_since
            .as_ref()
            .map_or("is away".into(), |since| format!("has been connected since {}", since.0));
        format!(
            "Its agent, version {}, {state}. Its certificate expires at {}.",
            agent.version, agent.certificate_expires.0
        )
    }));
    lines.extend(cluster.spec.suspend.then(|| "It is suspended: nothing is written to it.".to_owned()));
    lines.extend((!cluster.labels().is_empty()).then(|| format!("Labels: {}", pairs(cluster.labels()))));
    lines
        .extend((!cluster.spec.variables.is_empty()).then(|| format!("Variables: {}", pairs(&cluster.spec.variables))));

    let own = format!("{}={}", marks::CLUSTER, cluster.name());
    let (mut rollouts, targets) =
        tokio::try_join!(hub::list::<ClusterGroupRollout>(hub, ""), hub::list_cached::<RolloutTarget>(hub, &own))?;
    for rollout in &mut rollouts {
        let target = targets.iter().find(|target| target.spec.rollout == rollout.name_any());
        if target.is_some() || selects(&rollout.spec, cluster) {
            // No target knows of pre-caching.
            let is_listed = rollout.status.iter().flat_map(|it| &it.clusters).any(|it| it.name == cluster.name());
            fetch::complete(hub, rollout, rollout.spec.pre_cache.is_some() && !is_listed).await?;
            section(&mut lines, in_rollout(rollout, cluster.name(), target));
        }
    }
    Ok(lines)
}

fn in_rollout(rollout: &ClusterGroupRollout, cluster: &str, target: Option<&RolloutTarget>) -> Vec<String> {
    let status = rollout.status.clone().unwrap_or_default();
    let mut lines =
        vec![format!("{}  {}", style(format!("Rollout {}", rollout.name_any())).bold(), view::headline(&status))];
    let own = target.and_then(|target| target.status.clone()).unwrap_or_default();
    // A large rollout's status may have no room for this cluster. Its target then speaks of its last turn.
    let listed = status.clusters.iter().find(|listed| listed.name == cluster).cloned();
    let stored =
        || target.iter().flat_map(|target| &target.spec.pin.gates).map(|record| record.answer.clone()).collect();
    let gates = listed.as_ref().map_or_else(stored, |listed| listed.gates.clone());
    let (state, readiness, message, policies, steps) = match listed {
        Some(it) => (it.state, it.readiness, it.message, it.policies, [it.pre_cache, it.backup]),
        None => {
            let (state, readiness) = (own.state.unwrap_or_default(), own.readiness.unwrap_or_default());
            (state, readiness, own.message, own.policies, [None, own.backup])
        }
    };
    let holds = own.revision.map_or("nothing yet".into(), |number| format!("revision {number}"));
    lines.push(format!("  Here: {state}, {readiness}. It has been given {holds}."));
    lines.extend(
        message
            .or_else(|| Some(status.ready()?.message.clone()).filter(|_| state == Default::default()))
            .map(|it| format!("  {it}")),
    );
    for (title, step) in ["Pre-cache", "Backup"].into_iter().zip(steps) {
        let detail = |message: Option<String>| message.map(|message| format!(", {message}")).unwrap_or_default();
        lines.extend(step.map(|step| format!("  {title}: {}{}", step.state, detail(step.message))));
    }
    lines.extend(gates.iter().map(|gate| format!("  Gate {}: {}", gate.name, view::gate_answer(gate))));
    lines.extend(own.upgrade.map(|it| format!("  Upgrade: {}, {}", view::upgrade(&it), it.message)));
    lines.extend((!policies.is_empty()).then(|| {
        format!("  Policies: {}", some_names(policies.iter().map(|it| format!("{} {}", view::policy(it), it.state))))
    }));
    lines.extend(own.objects.iter().map(|it| {
        // Its old pods may serve in full while its new ones fail.
        let state = if it.readiness == Readiness::Ready {
            "has not finished updating".into()
        } else {
            format!("is {}", it.readiness)
        };
        format!("  {} {state}: {}", object(&it.kind, &it.namespace, &it.name), it.message)
    }));
    lines.extend(own.drift.iter().filter(|it| it.is_open()).map(|it| format!("  Drift ({}): {it}", it.outcome)));
    lines
}
