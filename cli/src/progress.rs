//! A line of progress on standard error, drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::style::harmless;

const TICK: Duration = Duration::from_millis(120);

/// The line goes when this is dropped. Drop it before printing results.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    /// For work of unknown length.
    pub(crate) fn spinner(doing: &str) -> Self {
        Self::start(ProgressBar::new_spinner(), "{spinner} {prefix} ({elapsed}) {wide_msg}", doing)
    }

    /// For `total` items, each followed by [`advance`](Self::advance).
    pub(crate) fn counting(doing: &str, total: usize) -> Self {
        Self::start(ProgressBar::new(total as u64), "{spinner} {prefix} {pos}/{len} ({elapsed}) {wide_msg}", doing)
    }

    fn start(bar: ProgressBar, template: &str, doing: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let bar = bar.with_style(style).with_prefix(harmless(doing)).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self(bar)
    }

    pub(crate) fn advance(&self) {
        self.0.inc(1);
    }

    /// What is being done or waited for just now.
    pub(crate) fn detail(&self, text: &str) {
        self.0.set_message(harmless(text));
    }

    /// A line that stays, and that is printed off a terminal too.
    pub(crate) fn note(&self, text: &str) {
        self.0.suspend(|| eprintln!("{}", harmless(text)));
    }
}
