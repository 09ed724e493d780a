//! The messages about one cluster in a rollout's status: why it is not compliant, and how far it has pulled its images.

use tranche_api::{Action, FailureGroup, Readiness, Reason, State, StepStatus, one_line};

use super::fleet;
use crate::{
    limits::MESSAGE_BYTES,
    precache::tally,
    rollout::clusters::{
        row::{ClusterRow, PullState, RowPhase},
        table::ClusterTable,
    },
};

/// A cause of a rollback that was in the rendering is not repeated once it has been fixed.
pub fn as_it_stands(group: FailureGroup, table: &ClusterTable) -> FailureGroup {
    let is_fixed = |name: &String| {
        table.rows.iter().find(|row| row.cluster.name() == name).is_some_and(|row| {
            let undone = row.target.and_then(|target| target.spec.pin.rolls_back.as_ref());
            row.rendered.trouble.is_none() && undone.is_some_and(|undone| undone.digest != row.rendered.digest)
        })
    };
    match matches!(group.reason, Reason::RenderFailed | Reason::OverrideFailed) && group.clusters.iter().all(is_fixed) {
        true => {
            FailureGroup { message: "its labels or variables would not do, and have changed since".into(), ..group }
        }
        false => group,
    }
}

/// Why a cluster is not compliant, or not ready.
pub fn explanation<'r>(row: &'r ClusterRow) -> Option<&'r str> {
    if row.phase == RowPhase::Suspended { Some("the FleetCluster is suspended") } else { row.cause().message }
}

pub fn reason_and_message(row: &ClusterRow) -> (Option<Reason>, Option<String>) {
    let (message, is_returning) = (explanation(row), row.phase == RowPhase::Returning);
    if let Some(cause) =
        row.frozen_by.filter(|_| row.phase != RowPhase::Refused && row.readiness() != Readiness::NotReady)
    {
        (Some(Reason::Frozen), Some(fleet::frozen_by(cause)))
    } else if row.action == Action::Remove
        && !is_returning
        && matches!(row.state(), State::NotApplied | State::InProgress)
    {
        let own = if row.phase == RowPhase::Started { message } else { None };
        (None, Some(own.unwrap_or("its objects are to be removed").to_owned()))
    } else if is_returning && message.is_none() {
        let to = row.target.map_or(0, |target| target.spec.pin.revision);
        let verb = if row.state() == State::InProgress { "rolling" } else { "rolled" };
        (None, Some(format!("{verb} back to revision {to}")))
    } else {
        (row.cause().reason, message.map(|message| one_line(message, MESSAGE_BYTES)))
    }
}

/// Between a pull's failure and the progress of its next try.
pub const AGAIN: &str = ". Trying again: ";
/// For a cluster whose own message a restart has lost, since the status had no room to list it.
pub const PULLED: &str = "it has its images";
pub const NOT_PULLED: &str = "it cannot pull an image";

pub fn pull(state: &PullState) -> StepStatus {
    let message = match state {
        PullState::Unsupported => Some("nothing is pulled ahead through Open Cluster Management".into()),
        PullState::Offline => Some("it did not answer".into()),
        PullState::Queued(images) | PullState::Starting(images) => images.map(|images| tally(0, images)),
        PullState::Pulling(progress) => Some(one_line(progress, MESSAGE_BYTES)),
        PullState::Done(progress) => Some(progress.clone()),
        PullState::Failed { cause, next_try: None } => Some(cause.clone()),
        PullState::Failed { cause, next_try: Some(progress) } => {
            Some(one_line(&format!("{cause}{AGAIN}{progress}"), 2 * MESSAGE_BYTES))
        }
    };
    StepStatus { state: state.state(), message }
}
