//! What holds across rollouts, on real API servers.

mod budgets;
mod freezes;
mod promotion;

use serde_json::Value;
use tranche_e2e::{Scenario, manifests::*};

/// A policy of one Deployment of the same name, in a namespace that is there already.
fn app(fleet: &Scenario, name: &str, tag: &str) -> Value {
    fleet.policy(name, &[deployment(name, tag)])
}

fn begin(name: &'static str, members: usize) -> Scenario {
    let fleet = Scenario::with_members(name, members);
    fleet.members.iter().for_each(|member| member.apply(&[namespace(name)]));
    fleet
}

fn message(status: &Value) -> &str {
    status["conditions"][0]["message"].as_str().unwrap()
}
