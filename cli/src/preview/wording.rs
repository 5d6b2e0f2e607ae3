//! The sentences that a preview's text and its Markdown share.

use std::collections::BTreeSet;

use argosy_controller::preview::{Change, Diff, Place, Preview, Remark, Revision};

use crate::wording::counted;

/// In the order in which they are shown.
pub(super) const CHANGES: [Change; 4] = [Change::Failed, Change::Removed, Change::Added, Change::Changed];

pub(super) fn verb(change: Change) -> &'static str {
    match change {
        Change::Added => "added",
        Change::Removed => "removed",
        Change::Changed => "changed",
        Change::Failed => "failed",
    }
}

pub(super) fn revision(Revision { name, commit }: &Revision) -> String {
    let short = commit.get(..8).unwrap_or(commit);
    if commit.starts_with(name) { short.to_owned() } else { format!("{name} ({short})") }
}

pub(super) fn applications(preview: &Preview, change: Change) -> Vec<&str> {
    preview.applications.iter().filter(|app| app.change == change).map(|app| app.name.as_str()).collect()
}

/// Holds no user's text.
pub(super) fn summary(preview: &Preview) -> String {
    let counts = CHANGES.map(|change| (applications(preview, change).len(), verb(change)));
    let counts: Vec<_> = counts.iter().filter(|(count, _)| *count > 0).map(|(n, verb)| format!("{n} {verb}")).collect();
    let examined = counted(preview.examined, "application");
    match counts.is_empty() {
        false => format!("Of {examined} examined: {}.", counts.join(", ")),
        true if !preview.failures.is_empty() || !preview.unknown.is_empty() => {
            format!("No change was found in {examined}, but not everything could be previewed.")
        }
        true if preview.examined == 0 => "Nothing would change: no chosen application follows the base.".to_owned(),
        true => format!("Nothing would change in {examined}."),
    }
}

pub(super) fn remarks(preview: &Preview) -> [(&'static str, &[Remark]); 3] {
    [
        ("Fails at this revision", &preview.failures),
        ("Cannot tell: fails at the base too", &preview.unknown),
        ("Note", &preview.notes),
    ]
}

/// The kind, with the name if all objects have the same.
pub(super) fn title(diff: &Diff) -> String {
    match Vec::from_iter(diff.objects.iter().map(|place| &place.name).collect::<BTreeSet<_>>()).as_slice() {
        [name] if !name.is_empty() => format!("{} {name}", diff.kind),
        _ => diff.kind.clone(),
    }
}

/// Holds no user's text.
pub(super) fn reach(diff: &Diff) -> String {
    let count = |part: fn(&Place) -> &String| diff.objects.iter().map(part).collect::<BTreeSet<_>>().len();
    let applications = counted(count(|place| &place.application), "application");
    let clusters = counted(count(|place| &place.cluster), "cluster");
    match (diff.objects.len(), diff.names_differ) {
        (1, _) => verb(diff.change).to_owned(),
        (_, false) => format!("{}: this diff on {clusters}, in {applications}", verb(diff.change)),
        (_, true) => {
            format!("{}: this diff on {clusters}, in {applications}, each with its own names", verb(diff.change))
        }
    }
}

pub(super) fn place(Place { application, cluster, namespace, name }: &Place) -> String {
    let slash = if namespace.is_empty() { "" } else { "/" };
    format!("{namespace}{slash}{name} of {application} on {cluster}")
}
