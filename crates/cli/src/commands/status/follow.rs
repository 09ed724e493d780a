//! Following a run: a live view on a terminal, and a line for each change in a pipe.

use std::{collections::HashMap, pin::pin, time::Duration};

use anyhow::{Result, bail};
use console::{Term, measure_text_width, truncate_str};
use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Api, Client,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use tranche_api::{ClusterGroupRollout, Phase, RolloutStatus, State};

use super::{caught_up::has_caught_up, fetch, view};
use crate::{
    connection::Transient,
    output::{Format, print, remark, say},
};

#[derive(Default)]
pub struct FollowOptions {
    pub all: bool,
    pub format: Option<Format>,
    /// Statuses of earlier revisions are passed over.
    pub from_revision: u64,
}

/// Shows the rollout until its run succeeds or stops, and returns that last status.
pub async fn until_it_ends(hub: &Client, name: &str, options: FollowOptions) -> Result<RolloutStatus> {
    let rollouts: Api<ClusterGroupRollout> = Api::default_namespaced(hub.clone());
    let mut changes = pin!(watch_object(rollouts, name).default_backoff());
    let mut screen = match options.format {
        Some(format) => Screen::Data(format),
        None if Term::stdout().is_term() => Screen::Live { height: 0 },
        None => Screen::Lines(HashMap::new()),
    };
    let (mut latest, mut is_told) = (None, false);
    loop {
        // Times move on, and an input may catch up, even when the rollout does not change.
        let has_changed = match tokio::time::timeout(Duration::from_secs(1), changes.next()).await {
            Ok(Some(Ok(Some(mut rollout)))) => {
                if rollout.status.as_ref().and_then(|status| status.revision).unwrap_or(0) < options.from_revision {
                    continue;
                }
                fetch::complete(hub, &mut rollout, options.all).await?;
                latest = Some(rollout);
                true
            }
            Ok(Some(Ok(None)) | None) => bail!("the rollout {name} has been deleted"),
            Ok(Some(Err(error))) => {
                remark(format_args!(
                    "warning: lost the hub, and trying again: {}",
                    tranche_delivery::root_cause(&error)
                ));
                continue;
            }
            Err(_) => false,
        };
        let Some(rollout) = &latest else { continue };
        let is_final =
            |status: &&RolloutStatus| status.phase.is_some_and(|phase| phase == Phase::Succeeded || phase.is_stopped());
        let Some(status) = rollout.status.as_ref().filter(is_final) else {
            if has_changed || matches!(screen, Screen::Live { .. }) {
                screen.show(rollout, false)?;
            }
            continue;
        };
        let has_caught_up = match has_caught_up(hub, rollout, status).await {
            Ok(has_caught_up) => has_caught_up,
            Err(error) if error.is::<Transient>() => {
                remark(format_args!("warning: trying again: {error}"));
                continue;
            }
            Err(error) => {
                remark(format_args!(
                    "warning: this status may be from before the last edit of a policy or an override: {error}"
                ));
                true
            }
        };
        if has_caught_up {
            screen.show(rollout, true)?;
            return Ok(status.clone());
        }
        // The last run's result is not shown: it would be taken for this one's.
        if !has_changed && !std::mem::replace(&mut is_told, true) {
            remark(format_args!("Waiting for the operator to see the latest change to the inputs of {name}."));
        }
    }
}

enum Screen {
    Data(Format),
    /// The number of lines last drawn.
    Live {
        height: usize,
    },
    /// The last line printed about each cluster, and about the rollout under the empty name.
    Lines(HashMap<String, String>),
}

impl Screen {
    fn show(&mut self, rollout: &ClusterGroupRollout, last: bool) -> Result<()> {
        match self {
            Self::Data(format) => print(rollout, *format),
            Self::Live { height } => draw(view::lines(rollout), height, last),
            Self::Lines(said) => match rollout.status.as_ref().filter(|status| status.phase.is_some()) {
                Some(status) => tell_changes(status, said, last),
                None => say(view::lines(rollout).join("\n")),
            },
        }
    }
}

/// Draws over the last frame. Only the final one may wrap or scroll, since no other has to be wiped after it.
fn draw(mut lines: Vec<String>, height: &mut usize, last: bool) -> Result<()> {
    let terminal = Term::buffered_stdout();
    let (rows, columns) = terminal.size();
    let (rows, columns) = (usize::from(rows).saturating_sub(1), usize::from(columns));
    terminal.clear_last_lines(*height)?;
    if !last {
        lines.truncate(rows);
    }
    for line in &lines {
        let fits = last || measure_text_width(line) <= columns;
        terminal.write_line(&if fits { line.into() } else { truncate_str(line, columns, "...") })?;
    }
    *height = lines.len();
    Ok(terminal.flush()?)
}

fn tell_changes(status: &RolloutStatus, said: &mut HashMap<String, String>, last: bool) -> Result<()> {
    let mut tell = |subject: &str, line: String| match said.insert(subject.to_owned(), line.clone()) {
        Some(before) if before == line => Ok(()),
        _ => say(format_args!("{} {line}", Timestamp::now().strftime("%H:%M:%SZ"))),
    };
    let mut clusters: Vec<_> = status.clusters.iter().filter(|cluster| cluster.state != State::NotApplied).collect();
    clusters.sort_by_key(|cluster| cluster.batch);
    let headline = view::headline(status);
    let message =
        status.ready().filter(|_| status.phase != Some(Phase::Progressing)).map(|ready| format!(": {}", ready.message));
    for cluster in clusters {
        let batch = cluster.batch.map(|_| format!(" (batch {})", view::batch(cluster))).unwrap_or_default();
        let message = cluster.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        tell(&cluster.name, format!("  {}{batch} {}, {}{message}", cluster.name, cluster.state, cluster.readiness))?;
    }
    tell("", format!("{headline}{}", message.unwrap_or_default()))?;
    if last { tell("", view::tally(status)) } else { Ok(()) }
}
