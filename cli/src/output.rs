//! Prints a command's data in the format that `-o` asks for.

use std::io::{self, Write};

use anyhow::Context;
use comfy_table::{Table, presets};
use serde::Serialize;

use crate::style::{self, paint};

/// Of a commit id, as git abbreviates it.
const SHORT_COMMIT: usize = 7;
/// The columns whose words are coloured.
const STATE_COLUMNS: [&str; 5] = ["SYNC", "HEALTH", "OPERATION", "RESULT", "STATE"];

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
    pub(crate) fn print(self, item: &impl Serialize) -> anyhow::Result<()> {
        match self {
            Self::Yaml => print(&serde_saphyr::to_string(item)?),
            Self::Json => print_json(item),
        }
    }

    pub(crate) fn print_list<T: Serialize>(self, items: &[T]) -> anyhow::Result<()> {
        match self {
            Self::Yaml => print(&serde_saphyr::to_string_multiple(items)?),
            Self::Json => print_json(&items),
        }
    }
}

/// The `-o` of a command that reports on something.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum View {
    #[default]
    Table,
    Yaml,
    Json,
}

impl View {
    /// `None` for a table.
    pub(crate) fn format(self) -> Option<Format> {
        match self {
            Self::Table => None,
            Self::Yaml => Some(Format::Yaml),
            Self::Json => Some(Format::Json),
        }
    }
}

/// Aligned columns with one line for each row, or nothing if there are no rows.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // A cell comes from a cluster, and must not steer the terminal. An empty one would shift the columns for `awk`.
    let cell = |text: String| if text.is_empty() { "-".to_owned() } else { text.replace(char::is_control, " ") };
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(cell)).collect();
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(&rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let mut lines = table.lines();
    let heading = lines.next().map(|line| paint(style::HEADING, line.trim_end()));
    let body = lines.zip(&rows).map(|(line, row)| with_colours(line.trim_end(), &header, row));
    heading.into_iter().chain(body).map(|line| line + "\n").collect()
}

/// After the layout, which would count escapes as text.
fn with_colours(mut line: &str, header: &[&str], row: &[String]) -> String {
    let mut coloured = String::new();
    for (column, cell) in header.iter().zip(row) {
        let cell = cell.trim();
        let Some((gap, rest)) = line.split_once(cell) else { break };
        let style = if STATE_COLUMNS.contains(column) { style::of_state(cell) } else { anstyle::Style::new() };
        coloured.extend([gap, &paint(style, cell)]);
        line = rest;
    }
    coloured + line
}

/// For a cell. A chart's version stays whole.
pub(crate) fn abbreviated(revisions: &[String]) -> String {
    let is_commit = |revision: &str| revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    let short = revisions.iter().map(|each| if is_commit(each) { &each[..SHORT_COMMIT] } else { each });
    short.collect::<Vec<_>>().join(",")
}

fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// A reader that has seen enough, such as `head`, is no error.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Tests may run on a terminal.
#[cfg(test)]
pub(crate) fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_one_line_with_no_gaps_and_no_escapes() {
        let rows = [["", "two\nlines"], ["long", "\x1b[2J"]].map(|row| row.map(String::from));
        assert_eq!(plain(&table(["A", "B"], rows)), "A     B\n-     two lines\nlong   [2J\n");
        assert_eq!(table(["A"], []), "");
    }
}
