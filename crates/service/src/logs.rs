//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args, Clone, Debug)]
pub struct LogOptions {
    /// One of error, warn, info, debug and trace
    #[arg(long, env = "ARGOSY_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,

    /// How log lines are written
    #[arg(long, env = "ARGOSY_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { log_level: LevelFilter::INFO, log_format: LogFormat::Text }
    }
}

impl LogOptions {
    /// Sets up logging for the process. The first call wins.
    pub fn init(&self) {
        // Libraries stay at errors: below that they log for each connection, and may quote what they carry.
        let filter =
            Targets::new().with_default(self.log_level.min(LevelFilter::ERROR)).with_target("argosy", self.log_level);
        let lines = fmt::layer().with_writer(stderr).log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).try_init().ok();
    }
}
