//! `tranche crds`.

use std::process::ExitCode;

use crate::output::{Format, print_objects};

pub fn run(format: Option<Format>) -> anyhow::Result<ExitCode> {
    print_objects(&tranche_api::crds(), format)?;
    Ok(ExitCode::SUCCESS)
}
