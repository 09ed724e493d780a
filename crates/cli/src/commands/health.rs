//! `tranche health`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{ObjectId, Readiness, Verdict, group_of, one_line};
use tranche_health::Checks;

use super::status::view;
use crate::{
    files::{self, BadInput, Found},
    fleet::Fleet,
    output::{Format, print, say, titled_table},
};

#[derive(clap::Args)]
pub struct HealthArguments {
    /// Files or folders with live objects, as `kubectl get -o yaml` prints them; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A FleetPolicy whose healthChecks are used
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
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
}

pub fn run(arguments: HealthArguments, format: Option<Format>) -> Result<ExitCode> {
    let checks = arguments.policy.map(checks_in).transpose()?.unwrap_or_default();
    let judged: Vec<_> =
        files::read(&arguments.files)?.iter().map(|found| judge(found, &checks)).collect::<Result<_, _>>()?;
    if judged.is_empty() {
        return Err(BadInput("the files have no objects".into()).into());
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
            it.message.clone(),
        ]
    };
    match format {
        Some(format) => print(&judged, format)?,
        None => {
            say(titled_table(&["KIND", "NAME", "READINESS", "SETTLED", "FAILED", "MESSAGE"], judged.iter().map(row))
                .join("\n"))?
        }
    }
    let all_pass = judged.iter().all(|it| it.readiness == Readiness::Ready && it.settled);
    Ok(if all_pass { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn checks_in(file: PathBuf) -> Result<Vec<Checks>, BadInput> {
    let policies = Fleet::of_files(files::read(std::slice::from_ref(&file))?)?.policies;
    if policies.is_empty() {
        return Err(BadInput(format!("{}: it has no FleetPolicy", file.display())));
    }
    let compiled = policies.iter().map(|policy| {
        Checks::compile(&policy.spec.health_checks)
            .map_err(|fault| BadInput(format!("FleetPolicy {}: {fault}", policy.name_any())))
    });
    compiled.collect()
}

fn judge(Found { place, value }: &Found, checks: &[Checks]) -> Result<Judged, BadInput> {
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
    let Verdict { readiness, settled, failed, message, .. } =
        match checks.iter().find_map(|checks| checks.for_object(&id)) {
            Some((_, check)) => check.judge(value),
            None => tranche_health::judge(&id.group, &id.kind, value),
        };
    let ObjectId { kind, namespace, name, .. } = id;
    Ok(Judged { kind, namespace, name, readiness, settled, failed, message: one_line(&message, 1024) })
}
