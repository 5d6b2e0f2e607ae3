//! `docs/compatibility.md` against the fields of Argo CD's three resources.

use std::collections::BTreeSet;

const KINDS: [&str; 3] = ["Application", "AppProject", "ApplicationSet"];

fn recorded() -> BTreeSet<String> {
    let lines = include_str!("compatibility/fields.txt").lines().filter(|line| !line.starts_with('#'));
    let objects = lines.filter_map(|line| line.split_once(": "));
    objects.flat_map(|(path, fields)| fields.split(' ').map(move |field| format!("{path}.{field}"))).collect()
}

/// The paths that a row names. `a.{b, c}` names `a`, `a.b` and `a.c`.
fn named(kind: &str, row: &str) -> Vec<String> {
    let [_, under, fields, status, note, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
        panic!("not four columns: {row}")
    };
    let is_explained = ["Different", "Refused"].contains(&status) && !note.is_empty();
    assert!(status == "Supported" || is_explained, "no status, or no reason for it: {row}");
    let parent = format!("{kind}.{}", under.trim_matches('`'));
    let mut paths = Vec::new();
    for field in fields.split('`').skip(1).step_by(2) {
        let (way, last) = field.rsplit_once('.').unwrap_or(("", field));
        let mut path = parent.trim_end_matches('.').to_owned();
        for step in way.split_terminator('.') {
            path = format!("{path}.{step}");
            paths.push(path.clone());
        }
        paths.extend(last.trim_matches(['{', '}']).split(", ").map(|name| format!("{path}.{name}")));
    }
    paths
}

#[test]
fn every_field_has_a_status_and_none_is_made_up() {
    let sections = include_str!("../../../docs/compatibility.md").split("\n## ").filter_map(|it| it.split_once('\n'));
    let mut documented = BTreeSet::new();
    for (kind, section) in sections.filter(|(title, _)| KINDS.contains(title)) {
        let rows = section.lines().filter(|line| line.starts_with('|')).skip(2);
        documented.extend(rows.flat_map(|row| named(kind, row)));
    }
    let recorded = recorded();
    assert!(KINDS.iter().all(|kind| recorded.contains(&format!("{kind}.spec"))));
    assert_eq!(recorded.difference(&documented).collect::<Vec<_>>(), [""; 0], "left out");
    assert_eq!(documented.difference(&recorded).collect::<Vec<_>>(), [""; 0], "not in Argo CD");
}
