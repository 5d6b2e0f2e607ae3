//! A preview for a review comment. Text from git or a cluster stands only in code spans and fenced blocks, where no
//! HTML, link, mention or quick action takes effect.

use argosy_controller::preview::{Diff, Preview, Remark};

use super::wording::{self, CHANGES};
use crate::hunks;
use crate::style::harmless;
use crate::wording::{counted, first_of};

const MOST_NAMES: usize = 30;
const MOST_PLACES: usize = 10;
const LONGEST_SPAN: usize = 300;
/// Kept free for the line that says what was left out.
const LAST_LINE: usize = 200;
/// However many diffs compete for the room, each that is shown gets this much.
const SMALLEST_SHARE: usize = 1500;
const MESSAGE_BYTES: usize = 1500;

/// At most `limit` bytes. Failures come first, and then the most widespread changes.
pub(super) fn write(preview: &Preview, limit: usize) -> String {
    let (revision, base) = (span(&wording::revision(&preview.revision)), span(&wording::revision(&preview.base)));
    let heading =
        format!("### {revision} against {base} in {}\n\n{}\n", span(&preview.repository), wording::summary(preview));
    let mut page = Page { text: heading, room: limit.saturating_sub(LAST_LINE), left_out: 0 };
    for change in CHANGES {
        let apps = wording::applications(preview, change);
        if !apps.is_empty() {
            page.add(&format!("\n**Applications {}:** {}\n", wording::verb(change), names(&apps)));
        }
    }
    // Many different failures must not push every diff out.
    let whole = std::mem::replace(
        &mut page.room,
        limit.saturating_sub(LAST_LINE) / if preview.diffs.is_empty() { 1 } else { 2 },
    );
    for (heading, remarks) in wording::remarks(preview) {
        remarks.iter().for_each(|each| page.add(&remark(heading, each)));
    }
    page.room = whole;

    let sizes: Vec<_> = preview.diffs.iter().map(|each| diff(each, usize::MAX).len()).collect();
    let share = share(sizes, page.room.saturating_sub(page.text.len()));
    preview.diffs.iter().for_each(|each| page.add(&diff(each, share)));
    if page.left_out > 0 {
        page.text +=
            &format!("\n_Left out for lack of room: {}. `-o json` has all._\n", counted(page.left_out, "section"));
    }
    page.text
}

struct Page {
    text: String,
    room: usize,
    left_out: usize,
}

impl Page {
    fn add(&mut self, section: &str) {
        if self.text.len() + section.len() <= self.room {
            self.text += section;
        } else {
            self.left_out += 1;
        }
    }
}

/// The size to which the largest must be cut for all to fit.
fn share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let even = room / (sizes.len() - index);
        if *size > even {
            return even.max(SMALLEST_SHARE);
        }
        room -= size;
    }
    usize::MAX
}

fn remark(heading: &str, Remark { message, subjects }: &Remark) -> String {
    let message = block("text", message.lines().map(harmless).collect(), MESSAGE_BYTES);
    format!("\n**{heading}** {}\n\n{message}", names(subjects))
}

fn diff(diff: &Diff, bytes: usize) -> String {
    let places = first_of(MOST_PLACES, diff.objects.iter().map(|place| span(&wording::place(place))));
    let (title, reach, places) = (span(&wording::title(diff)), wording::reach(diff), places.join(", "));
    let start = format!("\n#### {title} {reach}\n\n{places}\n\n");
    let room = bytes.saturating_sub(start.len());
    start + &block("diff", hunks::lines(&diff.changes).collect(), room)
}

fn names(names: &[impl AsRef<str>]) -> String {
    first_of(MOST_NAMES, names.iter().map(|name| span(name.as_ref()))).join(", ")
}

/// A run of backticks that the text does not have.
fn fence(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(shortest.max(longest + 1))
}

fn span(text: &str) -> String {
    let text = harmless(&text[..text.floor_char_boundary(LONGEST_SPAN)]);
    let (fence, gap) = (fence(&text, 1), if text.contains('`') || text.trim().is_empty() { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// Lines that do not fit into about `bytes` are counted.
fn block(language: &str, lines: Vec<String>, bytes: usize) -> String {
    let (mut body, fence) = (String::new(), fence(&lines.join("\n"), 3));
    let frame = 2 * fence.len() + language.len() + 2;
    let is_whole = frame + lines.iter().map(|line| line.len() + 1).sum::<usize>() <= bytes;
    let room = if is_whole { usize::MAX } else { bytes.saturating_sub(frame + 50) };
    for (index, line) in lines.iter().enumerate() {
        let left = room.saturating_sub(body.len());
        if line.len() >= left {
            let start = &line[..line.floor_char_boundary(left.saturating_sub(1))];
            body += &format!("{start}…\n\\ {} cut or left out\n", counted(lines.len() - index, "line"));
            break;
        }
        body.extend([line, "\n"]);
    }
    format!("{fence}{language}\n{body}{fence}\n")
}

#[cfg(test)]
mod tests {
    use argosy_controller::preview::{AppChange, Change, Place};
    use argosy_engine::changes::Changes;
    use serde_json::json;

    use super::*;

    /// What a CommonMark reader would not take for code.
    fn prose(markdown: &str) -> String {
        let (mut prose, mut open) = (String::new(), None);
        for line in markdown.lines() {
            let ticks = line.trim_start().chars().take_while(|c| *c == '`').count();
            match open {
                Some(length) if ticks >= length && line.trim().len() == ticks => open = None,
                Some(_) => {}
                None if ticks >= 3 && !line[ticks..].contains('`') => open = Some(ticks),
                None => {
                    let mut span = None;
                    for run in line.as_bytes().chunk_by(|a, b| (*a == b'`') == (*b == b'`')) {
                        match (span, run[0] == b'`') {
                            (None, true) => span = Some(run.len()),
                            (None, false) => prose += &String::from_utf8_lossy(run),
                            (Some(length), true) if length == run.len() => span = None,
                            _ => {}
                        }
                    }
                    assert_eq!(span, None, "{line}");
                }
            }
        }
        assert_eq!(open, None);
        prose
    }

    #[test]
    fn users_text_stays_code_and_the_page_fits_whatever_they_write() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..100 {
            let mut text = |most: usize| -> String {
                let pieces = ["`", "```", "\n", "\r", " ", "|", "<b>", "@team", "~~~", "é", "/close", "\\"];
                (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let mut preview = Preview { repository: text(200), ..Preview::default() };
            (preview.revision.name, preview.base.name) = (text(200), text(200));
            for _ in 0..round % 12 {
                preview.applications.push(AppChange { name: text(9), cluster: text(9), change: Change::Added });
                preview.failures.push(Remark { message: text(900), subjects: vec![text(9)] });
                let place = Place { application: text(9), cluster: text(9), namespace: text(9), name: text(9) };
                let changes = Changes::between(None, Some(&json!({"key": text(3000)})));
                let (kind, objects) = (text(9), vec![place; 2]);
                preview.diffs.push(Diff { kind, change: Change::Added, objects, names_differ: false, changes });
            }
            let limit = [4_000, 20_000, 65_000][round / 12 % 3];
            let page = write(&preview, limit);
            assert!(page.len() <= limit, "{} bytes", page.len());
            assert!(!prose(&page).contains(['<', '@', '|', '~', '/', '\\']), "{page}");
        }
    }

    #[test]
    fn a_huge_diff_is_cut_so_that_the_others_are_shown() {
        let diff = |kind: &str, keys: usize| {
            let changes = Changes::between(None, Some(&(0..keys).map(|n| (n.to_string(), n)).collect()));
            Diff { kind: kind.into(), change: Change::Added, objects: Vec::new(), names_differ: false, changes }
        };
        let page = write(&Preview { diffs: vec![diff("Huge", 5000), diff("Small", 3)], ..Preview::default() }, 4000);
        assert!(
            page.contains("`Huge`") && page.contains("lines cut or left out") && page.contains("`Small`"),
            "{page}"
        );
        assert!(page.len() > 3500 && !page.contains("Left out"));
    }
}
