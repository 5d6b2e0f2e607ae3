//! Two versions of an object as hunks of YAML, fit to be shown.

mod mask;
mod portrait;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use mask::mask_secrets;
pub use portrait::{Outlook, Portrait, Subject};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT_LINES: usize = 3;
/// In characters. A longer line goes on in the next, so that a change at its end is seen.
const LONGEST_LINE: usize = 1000;
const MOST_LINES: usize = 10_000;
const MOST_BYTES: usize = 2 << 20;
/// After it the hunks are still right, but no longer the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// At most 10,000 lines and 2 MiB in all.
    pub hunks: Vec<Hunk>,
    /// Added and removed lines that did not fit.
    pub omitted_lines: u32,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// The number of the first line on the old side, from 1.
    pub old_start: u32,
    pub new_start: u32,
    /// Each starts with `-`, `+` or a space, and has no control characters.
    pub lines: Vec<String>,
}

impl Changes {
    /// `None` is an object that does not exist. The values of a Secret are masked.
    pub fn between(old: Option<&Value>, new: Option<&Value>) -> Self {
        Self::within(MOST_BYTES, old, new)
    }

    /// As [`Self::between`], for one of many objects that have only `room` bytes left.
    pub fn within(room: usize, old: Option<&Value>, new: Option<&Value>) -> Self {
        let mut versions = [new.cloned(), old.cloned()];
        mask_secrets(versions.iter_mut().flatten(), &[]);
        let [new, old] = versions.map(|version| version.as_ref().map(lines).unwrap_or_default());
        let deadline = Some(Instant::now() + SEARCH_TIME);
        let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);

        let mut changes = Self::default();
        let (mut bytes, mut count) = (0, 0);
        for group in similar::group_diff_ops(edits, CONTEXT_LINES) {
            let Some((_, old_range, new_range)) = group.first().map(DiffOp::as_tag_tuple) else { continue };
            let mut lines = Vec::new();
            for (sign, line) in group.iter().flat_map(|edit| signed(edit, &old, &new)) {
                (bytes, count) = (bytes + line.len() + 1, count + 1);
                if bytes <= room.min(MOST_BYTES) && count <= MOST_LINES {
                    lines.push(format!("{sign}{line}"));
                } else if sign != ' ' {
                    changes.omitted_lines += 1;
                }
            }
            if lines.iter().any(|line| !line.starts_with(' ')) {
                let (old_start, new_start) = (old_range.start as u32 + 1, new_range.start as u32 + 1);
                changes.hunks.push(Hunk { old_start, new_start, lines });
            }
        }
        changes
    }

    /// Whether the two versions are the same.
    pub fn is_empty(&self) -> bool {
        self.hunks.is_empty() && self.omitted_lines == 0
    }

    /// The bytes of all lines.
    pub fn size(&self) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).map(String::len).sum()
    }
}

fn signed<'a>(
    edit: &DiffOp,
    old: &'a [String],
    new: &'a [String],
) -> impl Iterator<Item = (char, &'a String)> + use<'a> {
    let (tag, old_range, new_range) = edit.as_tag_tuple();
    let (sign, added) = if tag == DiffTag::Equal { (' ', &[][..]) } else { ('-', &new[new_range]) };
    old[old_range].iter().map(move |line| (sign, line)).chain(added.iter().map(|line| ('+', line)))
}

fn lines(object: &Value) -> Vec<String> {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: LONGEST_LINE };
    let yaml = serde_saphyr::to_string_with_options(object, options).unwrap_or_else(|_| format!("{object:#}"));
    let mut lines = Vec::new();
    for line in yaml.split_terminator('\n') {
        let mut piece = String::new();
        for (index, character) in line.chars().enumerate() {
            if index > 0 && index % LONGEST_LINE == 0 {
                lines.push(std::mem::take(&mut piece));
            }
            if character.is_control() || steers_direction(character) {
                piece.extend(character.escape_default());
            } else {
                piece.push(character);
            }
        }
        lines.push(piece);
    }
    lines
}

/// With these, a line can be made to read as another.
fn steers_direction(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
