//! Changes as a unified diff.

use anstyle::Style;
use argosy_engine::changes::{Changes, Hunk};

use crate::style::{self, paint};

/// For standard output, in colour on a terminal.
pub(crate) fn coloured(changes: &Changes) -> String {
    let style = |line: &str| match line.as_bytes().first() {
        Some(b'+') => style::GOOD,
        Some(b'-') => style::BAD,
        Some(b' ') => Style::new(),
        _ => style::NOTE,
    };
    lines(changes).map(|line| paint(style(&line), &line) + "\n").collect()
}

/// With no colour and no line ends.
pub(crate) fn lines(changes: &Changes) -> impl Iterator<Item = String> {
    let omitted = changes.omitted_lines;
    let hunks = changes.hunks.iter().flat_map(|hunk| [heading(hunk)].into_iter().chain(hunk.lines.iter().cloned()));
    hunks.chain((omitted > 0).then(|| format!("\\ {omitted} more changed lines are not shown")))
}

fn heading(hunk: &Hunk) -> String {
    let range = |start: u32, other_side| match hunk.lines.iter().filter(|line| !line.starts_with(other_side)).count() {
        0 => format!("{},0", start.saturating_sub(1)),
        count => format!("{start},{count}"),
    };
    format!("@@ -{} +{} @@", range(hunk.old_start, '+'), range(hunk.new_start, '-'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn headings_count_as_diff_does_and_omissions_are_told() {
        let (old, new) = (json!({"a": 1, "b": 2}), json!({"a": 1}));
        let shown = |changes| lines(&changes).collect::<Vec<_>>();
        assert_eq!(shown(Changes::between(Some(&old), Some(&new))), ["@@ -1,2 +1,1 @@", " a: 1", "-b: 2"]);
        assert_eq!(shown(Changes::between(None, Some(&new))), ["@@ -0,0 +1,1 @@", "+a: 1"]);
        assert_eq!(shown(Changes::within(0, None, Some(&old))), ["\\ 2 more changed lines are not shown"]);
    }
}
