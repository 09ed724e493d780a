//! Status conditions.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of a resource's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect.
    #[serde(rename = "type")]
    pub type_: ConditionType,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
    /// The generation of the resource that this answers.
    pub observed_generation: i64,
    /// When `status` last changed.
    pub last_transition_time: Time,
}

/// The aspects that conditions report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionType {
    /// The resource has done its job and is well.
    Ready,
    /// Work is under way. Present only while true.
    Reconciling,
    /// Work has stopped. Present only while true.
    Stalled,
    /// No cluster has an object that has drifted.
    InSync,
    /// Every cluster has gone back. Present only while a rollback holds.
    RollbackComplete,
    /// The last try to fetch each of its charts and artifacts succeeded.
    SourcesReady,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It does.
    True,
    /// It does not.
    False,
    /// It is too early to say.
    Unknown,
}

impl Condition {
    /// `Ready`, and beside it `Reconciling` while that is unknown or `Stalled` if work has `stopped`. Each keeps its
    /// transition time from `before` for as long as its status is the same.
    pub fn all(
        ready: ConditionStatus,
        stopped: bool,
        (reason, message): (&str, &str),
        generation: i64,
        before: &[Self],
        now: Timestamp,
    ) -> Vec<Self> {
        let other = match ready {
            ConditionStatus::Unknown => Some(ConditionType::Reconciling),
            _ => stopped.then_some(ConditionType::Stalled),
        };
        let condition = |which| Self::new(which, (reason, message), generation, before, now);
        [(ConditionType::Ready, ready)]
            .into_iter()
            .chain(other.map(|type_| (type_, ConditionStatus::True)))
            .map(condition)
            .collect()
    }

    /// A condition by itself. It keeps its transition time from `before` for as long as its status is the same.
    pub fn new(
        (type_, status): (ConditionType, ConditionStatus),
        (reason, message): (&str, &str),
        generation: i64,
        before: &[Self],
        now: Timestamp,
    ) -> Self {
        let same = Self::find(before, type_).filter(|old| old.status == status);
        Self {
            type_,
            status,
            reason: reason.to_owned(),
            message: crate::one_line(message, 1024),
            observed_generation: generation,
            last_transition_time: same.map_or(seconds(now), |old| old.last_transition_time.clone()),
        }
    }

    /// The condition of this type among `conditions`.
    pub fn find(conditions: &[Self], type_: ConditionType) -> Option<&Self> {
        conditions.iter().find(|condition| condition.type_ == type_)
    }
}

/// A time as a status stores it, in whole seconds, so that it compares equal to what is read back.
pub fn seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// The same, for a time that is stored in microseconds.
pub fn microseconds(time: Timestamp) -> MicroTime {
    MicroTime(Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time))
}
