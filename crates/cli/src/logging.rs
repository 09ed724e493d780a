//! The log of the operator and of the agent.

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, fmt::MakeWriter, prelude::*};

/// How log lines are written.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

#[derive(clap::Args)]
pub struct LogArguments {
    /// How log lines are written, to standard error
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    log_format: LogFormat,
    /// The least severe lines to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl LogArguments {
    pub fn start(&self) {
        start(self.log_format, self.log_level, std::io::stderr);
    }
}

/// Starts logging. Only tranche's own lines are let through, at any level: kube and hyper log the bodies of requests
/// and answers, which may be Secrets.
pub fn start(format: LogFormat, level: Level, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let lines = fmt::layer().with_writer(writer).with_target(false).with_ansi(false);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("tranche", level)).init();
}
