//! The words for what is wrong with a rollout's spec or inputs. Each message names the field, and says how to fix it.

use std::fmt;

use tranche_api::{Duration, one_line, some_names};

use crate::{
    limits::MESSAGE_BYTES,
    rollout::model::spec_error::{SpecError, SpecFault, StrategyField, WindowFault},
};

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason(), message(self))
    }
}

impl SpecError {
    /// What is wrong, without the reason.
    pub fn message(&self) -> String {
        message(self)
    }
}

pub fn message(SpecError(fault): &SpecError) -> String {
    let message = match fault {
        SpecFault::Invalid(message) | SpecFault::Source(_, message) => message.clone(),
        SpecFault::TooLarge(message) => format!("{message}. Split them between rollouts"),
        SpecFault::InputsNotRead => "the policies have not been read".into(),
        SpecFault::PoliciesNotFound(names) => {
            format!("FleetPolicy {} is not found. Create it, or take it out of spec.policies", some_names(names))
        }
        SpecFault::ClustersNotFound { names, field } => {
            format!("FleetCluster {} is not found. Create it, or take it out of {field}", some_names(names))
        }
        SpecFault::CanaryNotSelected(names) => format!(
            "the canary {} is not selected by clusters or clusterSelector. Select it, or take it out of strategy.canaries",
            some_names(names)
        ),
        SpecFault::EmptyFleet => "there is no FleetCluster in this namespace. Add one with: tranche join".into(),
        SpecFault::NoClusterMatches(selector) => format!("no FleetCluster matches the selector {selector}"),
        SpecFault::NoPolicyMatches => "no policy's clusterSelector matches any of the rollout's clusters".into(),
        // A cycle is of no use to anyone with a part cut off.
        SpecFault::DependencyCycle(rollouts) => {
            return format!(
                "dependsOn or promoteFrom leads round in a circle: {}. Take one of them out",
                rollouts.join(" -> ")
            );
        }
        SpecFault::BadAmount(field, amount) => {
            format!("{}: {amount} is neither a count nor a share such as \"25%\"", field_name(*field))
        }
        SpecFault::BadDuration(field, duration) => format!("{}: {}", field_name(*field), bad_duration(duration)),
        SpecFault::UnknownPrometheus { gate, name, known } => {
            let known = if known.is_empty() { "none".into() } else { some_names(known) };
            format!(
                "gate {gate}: the operator knows no Prometheus named {name} (it has: {known}). Start it with \
                 --prometheus {name}=URL"
            )
        }
        SpecFault::UnknownWebhook { gate, name, known } => {
            let known = if known.is_empty() { "none".into() } else { some_names(known) };
            format!(
                "gate {gate}: the operator knows no webhook named {name} (it has: {known}). Start it with --webhook {name}=URL"
            )
        }
        SpecFault::TestsOfNoPolicy { gate, policy } => {
            format!("gate {gate}: helmTests names the policy {policy}, which is not one of the rollout's")
        }
        SpecFault::ServiceOutOfReach { gate, clusters } => format!(
            "gate {gate}: a service cannot be queried through Open Cluster Management, which is how {} is reached. Use a job, or \
             one of the operator's endpoints",
            some_names(clusters)
        ),
        SpecFault::BadWindow(index, fault) => format!("windows[{index}]: {}", bad_window(fault)),
        SpecFault::BadClusterTimeZone { cluster, zone } => format!("FleetCluster {cluster}: {}", bad_time_zone(zone)),
        SpecFault::WindowsTooShort(turn) => {
            format!("no window is longer than a cluster's batchTimeout of {turn:#}. Lengthen one, or shorten that")
        }
        SpecFault::BadLabel { key, value } => format!("clusterLabels: \"{key}: {value}\" is not a valid label"),
        SpecFault::LabelSelectsTheRollout(key) => {
            format!("clusterLabels: the rollout selects by the key {key}. Use another")
        }
        SpecFault::LabelChangesTheRender { keys, cluster } => format!(
            "clusterLabels: a policy or an override selects by {}, or uses it, so it would change what {cluster} holds. \
             Use another key",
            some_names(keys)
        ),
        SpecFault::HoldLost { revision } => format!(
            "the Secret of revision {revision} is gone, and it kept a change that was rolled back from the clusters. \
             Restore it, or edit a policy to roll out the inputs"
        ),
        SpecFault::ForcedUnreadable { revision } => format!("revision {revision} cannot be read. Name another"),
        SpecFault::RenderChanged { revision, clusters } => format!(
            "this operator renders revision {revision} for {} otherwise than the one that pinned it. Go back to that \
             operator, or edit a policy to roll out what this one renders",
            some_names(clusters)
        ),
    };
    one_line(&message, MESSAGE_BYTES)
}

fn field_name(field: StrategyField) -> String {
    match field {
        StrategyField::Top(name) => format!("strategy.{name}"),
        StrategyField::OfStage(name) => format!("a stage's {name}"),
        StrategyField::OfGate(name) => format!("a gate's {name}"),
    }
}

fn bad_window(fault: &WindowFault) -> String {
    match fault {
        WindowFault::NotFiveFields(schedule) => {
            format!("the schedule \"{schedule}\" must have five fields: minute, hour, day, month and weekday")
        }
        WindowFault::NotCron { schedule, cause } => format!("the schedule \"{schedule}\" is not a cron line: {cause}"),
        WindowFault::NeverOpens(schedule) => format!("the schedule \"{schedule}\" never comes round"),
        WindowFault::BadDuration(duration) => bad_duration(duration),
        WindowFault::BadTimeZone(zone) => bad_time_zone(zone),
    }
}

fn bad_duration(duration: &Duration) -> String {
    format!("{duration} is not a duration such as 90s or 1h30m")
}

fn bad_time_zone(zone: &str) -> String {
    format!("{zone} is not a time zone. Give an IANA name, such as Europe/Paris")
}
