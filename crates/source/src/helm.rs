//! Rendering a chart with `helm template`.

use std::{collections::BTreeMap, ffi::OsString, path::Path, sync::Arc};

use serde_json::Value;
use tranche_api::some_names;
use tranche_render::{ChartJob, ChartOutput, ChartRender, ChartRenders};

use crate::{
    built_in_apis::built_in_apis,
    chart::ARCHIVE,
    program::{self, RenderPrograms, RunError, blocking},
};

/// The most renders that one policy may need at a time. Each takes two runs of helm, and is kept in memory and on the hub.
const MAX_RENDERS: usize = 2000;

/// The refusal, with advice, if a policy has more than the limit among these jobs.
pub fn too_many_renders<'a>(jobs: impl Iterator<Item = &'a Arc<ChartJob>>) -> Option<String> {
    let mut counts = BTreeMap::new();
    jobs.filter(|job| !job.is_probe).for_each(|job| *counts.entry(&job.policy).or_insert(0) += 1);
    let (policy, renders) = counts.into_iter().find(|(_, renders)| *renders > MAX_RENDERS)?;
    Some(format!(
        "FleetPolicy {policy}: its chart needs {renders} distinct renders, and the limit is {MAX_RENDERS}. Take what differs on every \
         cluster out of the values, and set it on the objects with a FleetOverride; or split the clusters between policies"
    ))
}

/// Why a job has no answer. Neither is one cluster's fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    /// The chart renders differently each time, and the policy does not allow for that.
    #[error("{0}")]
    Unstable(String),
    /// Helm could not be run, or has hit a limit. Another try may succeed.
    #[error("{0}")]
    Aborted(String),
}

/// `1.33` of an API server's version, such as `v1.33.4-eks-1`.
pub fn minor_version(version: &str) -> Option<String> {
    let mut numbers = version.trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(str::parse::<u16>);
    Some(format!("{}.{}", numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The answer to a job for this version of Kubernetes. A chart that refuses the values is an answer too. It shares its objects
/// with `renders`, and is yet to be added to them.
pub async fn render_chart(
    programs: &RenderPrograms,
    job: &ChartJob,
    kube_version: &str,
    renders: &ChartRenders,
) -> Result<Arc<ChartRender>, RenderError> {
    let about = |cause| {
        format!(
            "FleetPolicy {}: chart {} {}: {cause}",
            job.policy, job.artifact.source.name, job.artifact.source.version
        )
    };
    let made = render(programs, job, kube_version).await;
    made.and_then(|render| renders.share(render).map_err(RenderError::Aborted)).map_err(|error| match error {
        RenderError::Unstable(cause) => RenderError::Unstable(about(cause)),
        RenderError::Aborted(cause) => RenderError::Aborted(about(cause)),
    })
}

async fn render(programs: &RenderPrograms, job: &ChartJob, kube_version: &str) -> Result<ChartRender, RenderError> {
    let scratch = program::scratch().map_err(RenderError::Aborted)?;
    let archive = job.artifact.files.get(ARCHIVE).map_or(&[][..], |bytes| &bytes.0);
    let written = std::fs::write(scratch.path().join(ARCHIVE), archive);
    written.map_err(|error| RenderError::Aborted(format!("cannot write the chart to a file: {error}")))?;
    let run = |values| template(programs, job, kube_version, values, scratch.path());
    let both = async {
        let first = run(&job.values).await?;
        if job.is_probe { Ok(None) } else { Ok(Some([first, run(&job.values).await?])) }
    };
    let outputs = match both.await {
        Ok(Some(outputs)) => outputs,
        Ok(None) => return Ok(ChartRender::default()),
        Err(RunError::Refused(message)) => return Ok(ChartRender::failed(&message)),
        Err(RunError::Aborted(message)) => return Err(RenderError::Aborted(message)),
    };
    let decoy = match job.decoy.as_ref().filter(|decoy| !decoy.is_null()) {
        Some(decoy) => run(decoy).await.ok(),
        None => None,
    };
    let job = job.clone();
    blocking(move || ChartRender::new(&job, outputs, decoy)).await.map_err(RenderError::Unstable)
}

async fn template(
    programs: &RenderPrograms,
    job: &ChartJob,
    kube_version: &str,
    values: &Value,
    folder: &Path,
) -> Result<ChartOutput, RunError> {
    // A chart may read the version with a parser that needs all three numbers.
    let patch = if kube_version.matches('.').count() < 2 { ".0" } else { "" };
    let arguments = [
        "template".to_owned(),
        "--include-crds".into(),
        "--values=-".into(),
        format!("--namespace={}", job.namespace),
        format!("--kube-version=v{}{patch}", kube_version.trim_start_matches('v')),
        format!(
            "--api-versions={}",
            built_in_apis().chain(job.api_versions.iter().cloned()).collect::<Vec<_>>().join(",")
        ),
        "--".into(),
        job.release.clone(),
        format!("./{ARCHIVE}"),
    ];
    let printed =
        match programs.run(&programs.helm, &arguments.map(OsString::from), folder, as_yaml(values).as_bytes()).await {
            Err(RunError::Refused(message)) if job.decoy.is_some() => {
                return Err(RunError::Refused(without_values(&message)));
            }
            printed => printed?,
        };
    let namespace = job.namespace.clone();
    blocking(move || ChartOutput::read(&printed, &namespace)).await.map_err(RunError::Refused)
}

/// JSON is YAML, but for some characters that a YAML reader refuses or takes for line breaks.
fn as_yaml(values: &Value) -> String {
    let mut text = String::new();
    for c in values.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(c))
            }
            _ => text.push(c),
        }
    }
    text
}

/// Of helm's message, only where the fault is: it may quote any value.
fn without_values(message: &str) -> String {
    let withheld =
        "Helm's words are withheld, since some values are secret. To see them, run helm template with the same values";
    if message.starts_with("values don't meet the specifications") {
        let paths = message.split("- at '").skip(1).filter_map(|rest| Some(rest.split_once("': ")?.0));
        let paths = some_names(paths.filter(|path| path.starts_with('/')));
        return format!(
            "the values do not fit its schema{}{paths}. {withheld}",
            if paths.is_empty() { "" } else { " at " }
        );
    }
    // The place comes before anything that is quoted.
    match message.split([' ', '(', ')']).take(5).find(|word| word.contains("/templates/")) {
        Some(place) => format!("it fails at {}. {withheld}", place.trim_end_matches(':')),
        None => format!("it fails. {withheld}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distributions_version_gives_its_minor_one() {
        let found = ["v1.33.4-eks-1", "v1.32.0+k3s1", "unknown"].map(minor_version);
        assert_eq!(found, [Some("1.33".into()), Some("1.32".into()), None]);
    }

    #[test]
    fn a_withheld_message_keeps_only_the_place() {
        for (message, kept) in [
            ("execution error at (web/templates/a.yaml:3:4): hunter2 is bad", "it fails at web/templates/a.yaml:3:4."),
            ("YAML parse error on web/templates/a.yaml: hunter2", "it fails at web/templates/a.yaml."),
            (
                "values don't meet the specifications of the schema(s): web: - at '/pin': 'hunter2' is bad",
                "schema at /pin.",
            ),
            ("hunter2", "it fails."),
        ] {
            let shown = without_values(message);
            assert!(shown.contains(kept) && !shown.contains("hunter2"), "{shown}");
        }
    }
}
