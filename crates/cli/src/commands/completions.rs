//! `tranche completions`. Its script calls this program back for each completion, so that names come from the hub.

use std::{io, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell, env::Shells};

use crate::{connection::Connection, hub, names::Kind};

/// The variable by which the script asks.
const ASKING: &str = "TRANCHE_COMPLETE";
/// A hub that is down must not hang the shell.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct CompletionsArguments {
    /// The shell to write for
    shell: Shell,
}

pub fn run(CompletionsArguments { shell }: CompletionsArguments) -> Result<ExitCode> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string()).context("that shell is not known")?;
    // By its bare name if that is how it was called, so that a saved script outlasts an upgrade that moves it.
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let program = if called.components().count() > 1 { std::path::absolute(called)? } else { called };
    completer.write_registration(ASKING, "tranche", "tranche", &program.to_string_lossy(), &mut io::stdout())?;
    Ok(ExitCode::SUCCESS)
}

/// If the script is asking, answers it and exits.
pub fn answer(program: fn() -> Command) {
    let with_names = move || {
        program().mut_subcommands(|command| {
            let named: &[Kind] = match command.get_name() {
                "describe" => &[
                    Kind::Rollout,
                    Kind::Cluster,
                    Kind::Policy,
                    Kind::Override,
                    Kind::Freeze,
                    Kind::Budget,
                    Kind::Notifier,
                ],
                "notify" => &[Kind::Notifier],
                "unfreeze" => &[Kind::Freeze],
                "join" | "unjoin" => &[Kind::Cluster],
                "pack" => &[Kind::Policy],
                _ => &[Kind::Rollout],
            };
            let has_hub = !matches!(command.get_name(), "render" | "health");
            command.mut_args(|argument| {
                let kinds: &[Kind] = match argument.get_id().as_str() {
                    "name" => named,
                    "cluster" if has_hub => &[Kind::Cluster],
                    "policy" if has_hub => &[Kind::Policy],
                    _ => return argument,
                };
                argument.add(ArgValueCandidates::new(move || candidates(program(), kinds).unwrap_or_default()))
            })
        })
    };
    CompleteEnv::with_factory(with_names).var(ASKING).complete();
}

/// The names on the hub that the line so far points at.
fn candidates(program: Command, kinds: &[Kind]) -> Option<Vec<CompletionCandidate>> {
    let line = std::env::args_os().skip_while(|word| word != "--").skip(1);
    let given = program.ignore_errors(true).try_get_matches_from(line).ok()?;
    let text = |id| given.get_one::<String>(id).cloned();
    let kubeconfig = given.get_one::<PathBuf>("kubeconfig").cloned();
    let connection = Connection { kubeconfig, context: text("context"), namespace: text("namespace") };
    let read = async {
        let (client, mut found) = (connection.client().await.ok()?, Vec::new());
        for kind in kinds {
            let prefix = if kinds.len() > 1 { format!("{}/", kind.word()) } else { String::new() };
            found.extend(
                hub::names(&client, *kind)
                    .await
                    .ok()?
                    .iter()
                    .map(|name| CompletionCandidate::new(prefix.clone() + name)),
            );
        }
        Some(found)
    };
    let runtime = tokio::runtime::Runtime::new().ok()?;
    let found = runtime.block_on(async { tokio::time::timeout(PATIENCE, read).await });
    runtime.shutdown_background();
    found.ok()?
}
