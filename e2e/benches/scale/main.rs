//! What fleets of different shapes cost: a release build and a real hub, with simulated members or one real one.
//!
//! `cargo bench --workspace --bench scale -- [--quick] [--shapes one,many,...]`. `docs/performance.md` has the other flags.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a failure here is a failed benchmark")]

mod agents;
mod charts;
mod flags;
mod fleet;
mod floor;
mod gauges;
mod holds;
mod hub_shapes;
mod many_rollouts;
mod member_shapes;
mod one_rollout;
mod workload;

use std::time::Duration;

use self::gauges::Cost;

const SHAPES: &str =
    "one,agents,many,budget,hundred,chart,overrides,secrets,long-life,round-trips,flapping,thin-link,idle-agent,large";

#[tokio::main]
async fn main() {
    fleet::allow_every_file();
    if let [first, count, delay] = flags::numbers(fleet::SERVE, "0", "0")[..] {
        return fleet::serve(first..first + count, Duration::from_millis(delay.into())).await;
    }
    if let Some(file) = flags::text(agents::SERVE) {
        return agents::serve(&file).await;
    }
    for shape in flags::text("--shapes").as_deref().unwrap_or(SHAPES).split(',') {
        println!("\n== {shape}\n{}", Cost::TITLES);
        match shape {
            "one" => one_rollout::measure_each_size().await,
            "agents" => agents::beside_dialled().await,
            "idle-agent" => agents::idle().await,
            "many" => many_rollouts::measure().await,
            "hundred" => many_rollouts::first_install().await,
            "budget" => holds::measure().await,
            "chart" => charts::measure().await,
            "overrides" => hub_shapes::overrides().await,
            "secrets" => hub_shapes::unrelated_secrets().await,
            "long-life" => hub_shapes::long_life().await,
            "round-trips" => member_shapes::round_trips().await,
            "flapping" => member_shapes::flapping().await,
            "thin-link" => member_shapes::thin_link().await,
            "large" => member_shapes::large_policy().await,
            _ => panic!("there is no shape {shape}. The shapes are {SHAPES}"),
        }
    }
}
