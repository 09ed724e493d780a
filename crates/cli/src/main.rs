//! The `tranche` binary: the operator, and the commands that people use with it. One file a command.

mod artifacts;
mod charts;
mod commands;
mod connection;
mod diff;
mod endpoints;
mod files;
mod fleet;
mod forecast;
mod help;
mod holds;
mod hub;
mod logging;
mod member;
mod names;
mod objects;
mod offline;
mod output;
mod runs;
mod schema;
mod selector;
mod signals;
mod times;

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tranche_api::RequestAction;

use crate::{
    commands::{
        agent, approve, completions, crds, demo, describe, diff as diff_command, drift, freeze, health, history,
        import, join, notify, operator, pack, pause, plan, render, request, restore, rollback, sandbox, status, ui,
        unjoin, version, versions,
    },
    connection::Connection,
    files::BadInput,
    output::OutputFlag,
};

/// Rolls a change across a fleet of Kubernetes clusters without breaking the fleet.
#[derive(Parser)]
#[command(version, after_help = "New here? `tranche demo` shows a rollout on a local fleet.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
    /// How to print
    #[arg(short, long, global = true, value_name = "FORMAT", help_heading = "Global options")]
    output: Option<OutputFlag>,
}

#[derive(Subcommand)]
enum Command {
    /// Show a good change, a broken one that is rolled back, its fix and an override, on a local fleet of real API servers
    Demo(demo::DemoArguments),
    /// Run a local fleet of real API servers to rehearse on, until Ctrl-C
    Sandbox(sandbox::SandboxArguments),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Run the controllers against the hub
    Operator(Box<operator::OperatorArguments>),
    /// Run on a member that the hub cannot dial: connect to the hub, and carry its requests
    Agent(agent::AgentArguments),
    /// Register a member cluster: with a ServiceAccount of its own, with an identity in its cloud, or with an agent
    Join(Box<join::JoinArguments>),
    /// Unregister a member cluster and revoke its ServiceAccount. Its workloads stay
    Unjoin(unjoin::UnjoinArguments),
    /// Wrap plain manifests in a FleetPolicy that `kubectl apply` accepts
    Pack(pack::PackArguments),
    /// Convert TALM, ACM, Karmada and Flux resources, and list what has no equivalent. It needs no hub
    Import(import::ImportArguments),
    /// Serve a live, read-only page of the fleet, on this machine only
    Ui(ui::UiArguments),
    /// Show a rollout's batches, clusters and causes; or list the rollouts, those that need someone first
    Status(status::StatusArguments),
    /// Show which version of each policy runs where, and which clusters are behind
    Versions(versions::VersionsArguments),
    /// Show where a rollout, policy, override, cluster, freeze, budget or notifier has got to, and why not further
    Describe(describe::DescribeArguments),
    /// Show what was changed on the members, by which program, and what was done about it
    Drift(drift::DriftArguments),
    /// Show what has changed across the fleet, who approved it, and how long it took
    History(history::HistoryArguments),
    /// Show what a revision changed on the clusters
    Diff(diff_command::DiffArguments),
    /// Show what applying some files would do: the batches, and the diffs of the clusters that share one
    Plan(plan::PlanArguments),
    /// Print the objects that one cluster gets from the policies and overrides in some files. It needs no hub
    Render(render::RenderArguments),
    /// Judge the readiness of the objects in some files. It needs no hub
    Health(health::HealthArguments),
    /// Let no further cluster start. Those under way finish
    Pause(pause::PauseArguments),
    /// Let a paused rollout go on
    Resume(pause::PauseArguments),
    /// Let no rollout start on any cluster, or on some. Turns under way finish, and a rollback passes
    Freeze(freeze::FreezeArguments),
    /// Delete a freeze
    Unfreeze(freeze::UnfreezeArguments),
    /// Let the current revision into a stage; or, in an emergency, past its windows, soaks, dependencies and budgets
    Approve(approve::ApproveArguments),
    /// Start a stopped run's clock again, and give the clusters that failed or were rolled back a new turn
    Retry(request::RequestArguments),
    /// Make a run give way to the change that is queued behind it
    Supersede(request::RequestArguments),
    /// Return the clusters to their last stable revision, or to the one named
    Rollback(rollback::RollbackArguments),
    /// Put a cluster's objects back as a backup has them, and keep the rollout from undoing that
    Restore(restore::RestoreArguments),
    /// Have the operator send a trial message through a notifier, and print the receiver's answer
    Notify(notify::NotifyArguments),
    /// Print a script that completes commands, flags and names in a shell
    Completions(completions::CompletionsArguments),
    /// Print the version of this program, and of the operator on the hub
    Version(version::VersionArguments),
}

async fn run(Arguments { command, connection, output }: Arguments) -> anyhow::Result<ExitCode> {
    let is_wide = output == Some(OutputFlag::Wide);
    let own_format = match command {
        Command::Plan(_) => Some(OutputFlag::Markdown),
        Command::Versions(_) => Some(OutputFlag::Csv),
        _ => None,
    };
    let has_own_format = output.is_some() && output == own_format;
    let output = output
        .filter(|_| !has_own_format)
        .map_or(Ok(None), OutputFlag::format)
        .map_err(|fault| BadInput(fault.into()))?;
    match command {
        Command::Demo(arguments) => demo::run(arguments).await,
        Command::Sandbox(arguments) => sandbox::run(arguments).await,
        Command::Completions(arguments) => completions::run(arguments),
        Command::Crds => crds::run(output),
        Command::Operator(arguments) => operator::run(*arguments, &connection).await,
        Command::Join(arguments) => join::run(*arguments, &connection, output).await,
        Command::Agent(arguments) => agent::run(arguments, &connection).await,
        Command::Unjoin(arguments) => unjoin::run(arguments, &connection).await,
        Command::Pack(arguments) => pack::run(arguments, &connection, output),
        Command::Import(arguments) => import::run(arguments, &connection, output),
        Command::Ui(arguments) => ui::run(arguments, &connection).await,
        Command::Describe(arguments) => describe::run(arguments, &connection, output).await,
        Command::Drift(arguments) => drift::run(arguments, &connection, output, is_wide).await,
        Command::History(arguments) => history::run(arguments, &connection, output, is_wide).await,
        Command::Plan(arguments) => plan::run(arguments, &connection, output, has_own_format).await,
        Command::Versions(arguments) => {
            versions::run(arguments, &connection, output, versions::Layout::new(is_wide, has_own_format)).await
        }
        Command::Version(arguments) => version::run(arguments, &connection, output).await,
        Command::Diff(arguments) => diff_command::run(arguments, &connection, output).await,
        Command::Render(arguments) => render::run(arguments, output).await,
        Command::Health(arguments) => health::run(arguments, output).await,
        Command::Pause(arguments) => pause::run(arguments, true, &connection).await,
        Command::Resume(arguments) => pause::run(arguments, false, &connection).await,
        Command::Approve(arguments) => approve::run(arguments, &connection, output).await,
        Command::Freeze(arguments) => freeze::freeze(arguments, &connection, output, is_wide).await,
        Command::Unfreeze(arguments) => freeze::unfreeze(arguments, &connection).await,
        Command::Notify(arguments) => notify::run(arguments, &connection, output).await,
        Command::Retry(arguments) => request::run(arguments, RequestAction::Retry, &connection).await,
        Command::Supersede(arguments) => request::run(arguments, RequestAction::Supersede, &connection).await,
        Command::Rollback(arguments) => rollback::run(arguments, &connection).await,
        Command::Restore(arguments) => restore::run(arguments, &connection, output).await,
        Command::Status(arguments) => status::run(arguments, &connection, output, is_wide).await,
    }
}

fn main() -> ExitCode {
    completions::answer(Arguments::command);
    let matches = help::complete(Arguments::command()).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(arguments));
        // A member's credential plugin may hang, and must not keep us from exiting.
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        output::remark(format_args!("error: {error:#}"));
        ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
    })
}
