//! `tranche completions`.

use std::process::ExitCode;

use clap_complete::Shell;

use crate::output::say;

#[derive(clap::Args)]
pub struct CompletionsArguments {
    /// The shell to write for
    shell: Shell,
}

pub fn run(
    CompletionsArguments { shell }: CompletionsArguments,
    mut program: clap::Command,
) -> anyhow::Result<ExitCode> {
    // The generator panics if its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "tranche", &mut script);
    say(String::from_utf8_lossy(&script).trim_end())?;
    Ok(ExitCode::SUCCESS)
}
