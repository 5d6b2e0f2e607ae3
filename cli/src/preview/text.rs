//! A preview for a terminal.

use anstyle::Style;
use argosy_controller::preview::{Change, Preview};

use super::wording::{self, CHANGES};
use crate::hunks;
use crate::style::{self, harmless, paint};
use crate::wording::first_of;

const MOST_NAMES: usize = 50;
const MOST_PLACES: usize = 5;

fn colour(change: Change) -> Style {
    match change {
        Change::Added => style::GOOD,
        Change::Changed => style::WARNING,
        Change::Removed | Change::Failed => style::BAD,
    }
}

fn names(names: &[impl AsRef<str>]) -> String {
    first_of(MOST_NAMES, names.iter().map(|name| harmless(name.as_ref()))).join(", ")
}

pub(super) fn write(preview: &Preview) -> String {
    let (revision, base) = (wording::revision(&preview.revision), wording::revision(&preview.base));
    let mut lines = vec![paint(style::HEADING, &format!("{revision} against {base} in {}", preview.repository))];
    lines.push(wording::summary(preview));
    for change in CHANGES {
        let apps = wording::applications(preview, change);
        let verb = paint(colour(change), &format!("{:8}", wording::verb(change)));
        lines.extend((!apps.is_empty()).then(|| format!("  {verb} {}", names(&apps))));
    }
    for diff in &preview.diffs {
        let heading = format!("{} {}", wording::title(diff), wording::reach(diff));
        lines.extend([String::new(), paint(colour(diff.change).bold(), &heading)]);
        let places = first_of(MOST_PLACES, diff.objects.iter().map(wording::place));
        lines.extend(places.iter().map(|place| format!("  {}", harmless(place))));
        lines.extend(hunks::coloured(&diff.changes).lines().map(str::to_owned));
    }
    // Last, where a terminal still shows them.
    let styles = [style::BAD, style::WARNING, style::NOTE];
    for ((heading, remarks), style) in wording::remarks(preview).into_iter().zip(styles).rev() {
        for remark in remarks {
            let subjects =
                if remark.subjects.is_empty() { String::new() } else { format!(" ({})", names(&remark.subjects)) };
            lines.extend([String::new(), paint(style.bold(), heading) + &subjects]);
            lines.extend(remark.message.lines().map(|line| format!("  {}", harmless(line))));
        }
    }
    lines.join("\n") + "\n"
}
