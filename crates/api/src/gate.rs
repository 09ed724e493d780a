//! Gates: the checks of a team's own that each cluster must pass, and their answers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Duration, Failure, Reason, compact::is_zero, digest};

/// One dropped connection or evicted pod must not stop a fleet, and a gate that never answers must not hang it.
pub const MAX_GATE_MISSES: u32 = 3;

/// A check that each cluster must pass. It has one of `query`, `job`, `helmTests` and `webhook`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.query), has(self.job), has(self.helmTests), has(self.webhook)].exists_one(given, given)",
        "message": "give one of query, job, helmTests and webhook",
    },
    {"rule": "!has(self.service) || has(self.query)", "message": "service is for a query"},
    {
        "rule": "!has(self.helmTests) || !has(self.when) || self.when == 'Soak'",
        "message": "helmTests cannot run BeforeTurn, since the cluster does not have the chart yet",
    },
]))]
pub struct Gate {
    /// Its name, for messages.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Which of the operator's `--prometheus` endpoints a query is sent to, unless it has a `service`.
    #[serde(default = "default_prometheus")]
    #[schemars(length(min = 1, max = 63))]
    pub prometheus: String,
    /// PromQL. It passes only if it gives series, all non-zero. `$(cluster.name)`, `$(cluster.labels.KEY)` and
    /// `$(cluster.variables.KEY)` are filled in, escaped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1, max = 8192))]
    pub query: String,
    /// The member's own Prometheus. The query is sent to it through the member's API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<GateService>,
    /// A Job that runs on the member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<GateJob>,
    /// The test hooks of a policy's chart, run on the member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_tests: Option<HelmTests>,
    /// A service that answers `Pass`, `Wait` or `Fail`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<GateWebhook>,
    /// `Soak` asks it once the cluster is compliant. `BeforeTurn` asks it when the cluster has its place, before any write.
    #[serde(default)]
    pub when: GateTime,
    /// How often a query is asked, and how soon a gate is asked again after `Wait` or an inconclusive answer.
    #[serde(default = "half_a_minute")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub interval: Duration,
    /// How long a Job or a chart's tests may run, and how long a webhook may say `Wait`.
    #[serde(default = "ten_minutes")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub timeout: Duration,
}

impl Gate {
    /// Whether it is asked all through the soak. Any other gate answers once, and the cluster's pin keeps that answer.
    pub fn is_periodic(&self) -> bool {
        !self.query.is_empty() && self.when == GateTime::Soak
    }

    /// Whether it creates objects on the member.
    pub fn runs_on_the_member(&self) -> bool {
        self.job.is_some() || self.helm_tests.is_some()
    }

    /// What an answer is for. An edit of the gate changes it.
    pub fn digest(&self) -> String {
        digest(self).chars().take(12).collect()
    }
}

/// When a gate is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GateTime {
    /// From when the cluster is compliant.
    #[default]
    Soak,
    /// When the cluster has its place, before any write.
    BeforeTurn,
}

/// A Service on each member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateService {
    /// Its namespace.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Its port, which serves plain HTTP.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u32,
    /// What comes before `/api/v1/query`, such as `/prometheus`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 253), pattern(r"^(/[-A-Za-z0-9_]+)*$"))]
    pub path: String,
}

/// A Job that passes if it completes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateJob {
    /// Its namespace on the member.
    #[schemars(length(min = 1, max = 253))]
    pub namespace: String,
    /// A JobSpec, which may have variables. `backoffLimit` is 0 unless it is given, and `restartPolicy` is always `Never`.
    #[schemars(extend("type" = "object"))]
    pub spec: AnyValue,
}

/// The tests that `helm test` would run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HelmTests {
    /// One of the rollout's FleetPolicies, which has a chart.
    #[schemars(length(min = 1, max = 63))]
    pub policy: String,
}

/// A webhook that the operator knows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateWebhook {
    /// The name in one of the operator's `--webhook NAME=URL`.
    #[schemars(length(min = 1, max = 63))]
    pub endpoint: String,
}

/// A gate's last answer for one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateStatus {
    /// The gate's name.
    pub name: String,
    /// Its answer. `Wait` is also shown while its Job runs.
    pub result: GateOutcome,
    /// The query's value, the Job's exit code, or the webhook's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl GateStatus {
    /// An answer. An empty message is none.
    pub fn new(name: &str, result: GateOutcome, message: &str) -> Self {
        Self { name: name.to_owned(), result, message: (!message.is_empty()).then(|| message.to_owned()) }
    }

    /// The gate and what it said, for a message.
    pub fn complaint(&self) -> String {
        let verb = match self.result {
            GateOutcome::Inconclusive => " could not run",
            GateOutcome::Wait => " waits",
            GateOutcome::Pass | GateOutcome::Fail => "",
        };
        format!("gate {}{verb}: {}", self.name, self.message.as_deref().unwrap_or("it gives no reason"))
    }
}

/// What a gate can answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GateOutcome {
    /// The cluster may go on.
    Pass,
    /// The cluster counts as a failure.
    Fail,
    /// The check could not run, which says nothing of the change.
    Inconclusive,
    /// It has not decided yet.
    #[default]
    Wait,
}

/// A gate's last answer as a pin keeps it, so that a restart asks nothing twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GateRecord {
    /// The answer.
    pub answer: GateStatus,
    /// The digest of the gate that gave it.
    pub gate: String,
    /// Counts the questions of this turn from 0. A retry, or an edit of the gate, asks a new one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub question: u32,
    /// How many answers in a row have been inconclusive.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub misses: u32,
    /// When the last of those came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_at: Option<MicroTime>,
    /// When the question was first answered with `Wait`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<MicroTime>,
    /// How many times the run had been retried then.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries: u32,
}

impl GateRecord {
    /// Why it stops the cluster until a retry, if it does.
    pub fn failure(&self) -> Option<Failure> {
        match self.answer.result {
            GateOutcome::Fail => Some(Failure::permanent(Reason::GateFailed, self.answer.complaint())),
            GateOutcome::Inconclusive if self.misses >= MAX_GATE_MISSES => {
                Some(Failure::permanent(Reason::GateInconclusive, self.answer.complaint()).blameless())
            }
            GateOutcome::Inconclusive | GateOutcome::Pass | GateOutcome::Wait => None,
        }
    }
}

fn default_prometheus() -> String {
    "default".into()
}

fn half_a_minute() -> Duration {
    "30s".into()
}

fn ten_minutes() -> Duration {
    "10m".into()
}
