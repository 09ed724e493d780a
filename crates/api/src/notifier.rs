//! `FleetNotifier`: where people are told what happens to the rollouts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, ClusterGroupRollout, Condition, Notification, NotifierEvent, SecretName, Selector};

/// Who is told, and of what.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetNotifier",
    doc = "Tells a chat, a pager, a Git host or a webhook what happens to the fleet's rollouts: one message for each thing that \
           happens, however many clusters there are.",
    shortname = "fno",
    category = "tranche",
    namespaced,
    status = "NotifierStatus",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Pending", type_ = "integer", json_path = ".status.pending"),
    printcolumn(name = "Last sent", type_ = "date", json_path = ".status.lastSent.time"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NotifierSpec {
    /// The kind of receiver.
    #[serde(rename = "type")]
    pub type_: NotifierType,
    /// The Secret with its keys `url`, `token`, `ca.crt` and `secret`, as far as the type needs them.
    pub secret_ref: SecretName,
    /// The rollouts that it tells of, by their labels. If absent, every rollout of the fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_selector: Option<Selector>,
    /// What it tells of.
    #[serde(default = "default_events")]
    #[schemars(length(min = 1, max = 32))]
    pub events: Vec<NotifierEvent>,
    /// Where `tranche ui` is served. Each message then links to its rollout's page.
    #[serde(rename = "pageURL", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), pattern(r"^https?://[-A-Za-z0-9._~:/%]+$"))]
    pub page_url: Option<String>,
}

impl NotifierSpec {
    /// Whether it tells of a rollout.
    pub fn selects(&self, rollout: &ClusterGroupRollout) -> bool {
        self.rollout_selector.as_ref().is_none_or(|selector| selector.matches(rollout.labels()))
    }

    /// Whether it tells of an event. A pager is opened only for trouble, and must always hear when that is over.
    pub fn wants(&self, event: NotifierEvent) -> bool {
        match self.type_ {
            NotifierType::PagerDuty => event.is_all_clear() || (event.is_trouble() && self.events.contains(&event)),
            _ => self.events.contains(&event),
        }
    }
}

fn default_events() -> Vec<NotifierEvent> {
    use NotifierEvent::*;
    vec![WaitingForApproval, Halted, TimedOut, RolledBack, Succeeded, Unhealthy, Recovered]
}

/// The kinds of receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NotifierType {
    /// An incoming webhook of Slack.
    Slack,
    /// A workflow of Microsoft Teams that takes webhook requests.
    Teams,
    /// PagerDuty's Events API v2.
    PagerDuty,
    /// A commit status on GitHub.
    GitHub,
    /// A commit status on GitLab.
    GitLab,
    /// CloudEvents, signed as Standard Webhooks.
    Webhook,
}

/// What has been sent, and what waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NotifierStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// The last message that the receiver took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sent: Option<LastSent>,
    /// How many messages wait to be sent.
    #[serde(default)]
    pub pending: u32,
    /// How many messages have been given up on, after a day or for want of room.
    #[serde(default)]
    pub dropped: u32,
    /// What became of the last trial message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_test: Option<LastTest>,
    /// `Ready` is false while its Secret cannot be used, or its receiver does not take messages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// With PagerDuty, the rollouts that have an open incident.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<String>,
    /// Internal: the messages that wait, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<AnyValue>")]
    pub queue: Vec<Notification>,
    /// Internal: the ids of the messages that it has taken, and that may still be in a rollout's status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<String>,
}

/// A message that has been delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastSent {
    /// Its id.
    pub id: String,
    /// What it told of.
    pub event: NotifierEvent,
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// When the receiver took it.
    pub time: Time,
}

/// The answer to a trial message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LastTest {
    /// The value of the annotation `tranche.dev/test` that asked for it.
    pub id: String,
    /// Whether the receiver took it.
    pub delivered: bool,
    /// What the receiver answered.
    pub message: String,
}
