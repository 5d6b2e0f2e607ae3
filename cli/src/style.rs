//! Colour on standard output: only on a terminal, and as `NO_COLOR` and `CLICOLOR_FORCE` say.

use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

/// Also for added lines.
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
/// Also for removed lines.
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const NOTE: Style = AnsiColor::Cyan.on_default();
pub(crate) const HEADING: Style = Style::new().bold();

static IS_ON: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&std::io::stdout()) != ColorChoice::Never);

/// One line of text for standard output. It may come from a cluster or from git: it is made [`harmless`].
pub(crate) fn paint(style: Style, text: &str) -> String {
    let text = harmless(text);
    if *IS_ON { format!("{style}{text}{style:#}") } else { text }
}

/// One line that cannot steer a terminal.
pub(crate) fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', " ")
}

/// For the words of sync, health, operations and shards.
pub(crate) fn of_state(word: &str) -> Style {
    match word {
        "Synced" | "Healthy" | "Succeeded" | "Pruned" | "Ready" => GOOD,
        "Degraded" | "Failed" | "Error" | "SyncFailed" | "Gone" | "TimedOut" | "Refused" => BAD,
        "OutOfSync" | "Missing" | "Unknown" | "PruneSkipped" | "Terminating" => WARNING,
        "Progressing" | "Suspended" | "Running" | "Requested" | "TakingOver" => NOTE,
        _ => Style::new(),
    }
}
