//! `tranche health`.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{ObjectId, Readiness, Verdict, group_of, one_line};
use tranche_health::Checks;
use tranche_render::Object;

use super::status::view;
use crate::{
    artifacts::LocalCharts,
    files::{BadInput, Files, Found},
    fleet::Fleet,
    offline::OfflineRender,
    output::{Format, print, say, titled_table},
};

#[derive(clap::Args)]
pub struct HealthArguments {
    #[command(flatten)]
    files: Files,
    /// A FleetPolicy whose healthChecks are used. May be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Judge just the objects that the policy or its chart gives this FleetCluster, which is among the --policy files. One that
    /// is missing is not ready
    #[arg(long, value_name = "NAME", requires = "policy")]
    cluster: Option<String>,
    #[command(flatten)]
    charts: LocalCharts,
}

#[derive(Serialize)]
struct Judged {
    kind: String,
    namespace: String,
    name: String,
    readiness: Readiness,
    settled: bool,
    failed: bool,
    message: String,
    /// Which rule judged the object.
    rule: String,
}

pub async fn run(arguments: HealthArguments, format: Option<Format>) -> Result<ExitCode> {
    let fleet =
        Fleet::of_files(Files { paths: arguments.policy.clone(), kustomize: None, ..arguments.files }.gather()?.0)?;
    if let Some(file) = arguments.policy.first().filter(|_| fleet.policies.is_empty()) {
        return Err(BadInput(format!("{}: it has no FleetPolicy", file.display())).into());
    }
    let checks = checks_of(&fleet)?;
    let mut judged: Vec<_> =
        arguments.files.read()?.iter().map(|found| judge(found, &checks)).collect::<Result<_, _>>()?;
    if let Some(cluster) = &arguments.cluster {
        judged = wanted_among(judged, &OfflineRender::new(fleet, cluster, &arguments.charts).await?);
    }
    let row = |it: &Judged| {
        let name = [&*it.namespace, &it.name].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        let answer = |yes| if yes { "yes".to_owned() } else { "no".into() };
        let readiness = view::readiness(it.readiness).to_string();
        vec![
            one_line(&it.kind, 64),
            one_line(&name, 320),
            readiness,
            answer(it.settled),
            answer(it.failed),
            one_line(&it.rule, 320),
            it.message.clone(),
        ]
    };
    match format {
        Some(format) => print(&judged, format)?,
        None => {
            let titles = ["KIND", "NAME", "READINESS", "SETTLED", "FAILED", "RULE", "MESSAGE"];
            say(titled_table(&titles, judged.iter().map(row)).join("\n"))?
        }
    }
    let all_pass = judged.iter().all(|it| it.readiness == Readiness::Ready && it.settled);
    Ok(if all_pass { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The verdict on each of a cluster's objects. A hook may well be gone.
fn wanted_among(mut judged: Vec<Judged>, OfflineRender { content, objects, .. }: &OfflineRender) -> Vec<Judged> {
    let verdict = |object: &Arc<Object>| {
        let ObjectId { kind, namespace, name, .. } = content.shown(&object.id);
        let is_it = |it: &Judged| {
            (&it.kind, &it.name) == (&kind, &name) && (it.namespace == namespace || it.namespace.is_empty())
        };
        let found = judged.iter().position(is_it).map(|index| judged.swap_remove(index));
        let (readiness, message) = (Readiness::NotReady, "it is not among the live objects".into());
        let missing =
            Judged { kind, namespace, name, readiness, settled: false, failed: false, message, rule: "missing".into() };
        found.or(object.hook().is_none().then_some(missing))
    };
    objects.iter().filter_map(verdict).collect()
}

/// Each policy's name and health checks.
fn checks_of(Fleet { policies, .. }: &Fleet) -> Result<Vec<(String, Checks)>, BadInput> {
    let compiled = policies.iter().map(|policy| {
        Checks::compile(&policy.spec.health_checks)
            .map(|checks| (policy.name_any(), checks))
            .map_err(|fault| BadInput(format!("FleetPolicy {}: {fault}", policy.name_any())))
    });
    compiled.collect()
}

fn judge(Found { place, value }: &Found, checks: &[(String, Checks)]) -> Result<Judged, BadInput> {
    let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
    let (api_version, kind) = (text(&value["apiVersion"]), text(&value["kind"]));
    if api_version.is_empty() || kind.is_empty() {
        return Err(BadInput(format!("{place}: it is not a Kubernetes object with an apiVersion and a kind")));
    }
    let group = group_of(&api_version).to_owned();
    let id = ObjectId {
        group,
        kind,
        namespace: text(&value["metadata"]["namespace"]),
        name: text(&value["metadata"]["name"]),
    };
    let own = checks.iter().find_map(|(policy, checks)| Some((policy.as_str(), &checks.for_object(&id)?.1)));
    let rule = tranche_health::rule_name(&id.group, &id.kind, value, own.map(|(policy, _)| policy));
    let Verdict { readiness, settled, failed, message, .. } = match own {
        Some((_, check)) => check.judge(value),
        None => tranche_health::judge(&id.group, &id.kind, value),
    };
    let ObjectId { kind, namespace, name, .. } = id;
    Ok(Judged { kind, namespace, name, readiness, settled, failed, message: one_line(&message, 1024), rule })
}
