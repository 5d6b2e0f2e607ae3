//! Prints a command's data in the format that `-o` asks for.

use std::io::{self, Write};

use anyhow::Context;
use serde::Serialize;

/// The `-o` of a command that prints manifests.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum Format {
    /// One document for each item
    #[default]
    Yaml,
    /// A list is one array
    Json,
}

impl Format {
    pub(crate) fn print_list<T: Serialize>(self, items: &[T]) -> anyhow::Result<()> {
        match self {
            Self::Yaml => print(&serde_saphyr::to_string_multiple(items)?),
            Self::Json => print_json(&items),
        }
    }
}

fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
