use serde_json::json;

use super::*;
use crate::desired::LAST_APPLIED;

fn changed(changes: &Changes) -> Vec<&str> {
    let lines = changes.hunks.iter().flat_map(|hunk| &hunk.lines);
    lines.map(String::as_str).filter(|line| !line.starts_with(' ')).collect()
}

fn file(text: &str) -> Value {
    json!({"data": {"file": text}})
}

#[test]
fn a_line_of_a_file_is_a_line_of_the_diff() {
    let text: String = (1..=20).map(|n| format!("line {n} \n")).collect();
    let changes = Changes::between(Some(&file(&text)), Some(&file(&text.replace("line 10", "ten"))));
    assert_eq!(changed(&changes), ["-    line 10 ", "+    ten "]);
    assert_eq!((changes.hunks[0].old_start, changes.hunks[0].lines.len()), (9, 8));
    assert!(Changes::between(Some(&file(&text)), Some(&file(&text))).is_empty());
    assert_eq!(changed(&Changes::between(None, Some(&json!({"a": "1"})))), ["+a: \"1\""]);
    assert_eq!(changed(&Changes::between(Some(&json!({"a": 1})), None)), ["-a: 1"]);
}

#[test]
fn a_secret_shows_only_which_keys_differ() {
    let old = json!({"apiVersion": "v1", "kind": "Secret", "data": {"same": "aHVudGVyMg==", "other": "aHVudGVyMw=="},
        "metadata": {"annotations": {LAST_APPLIED: "hunter2"}}});
    let new = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"same": "hunter2", "other": "hunter4"},
        "metadata": {"annotations": {LAST_APPLIED: "hunter2"}}});
    let changes = Changes::between(Some(&old), Some(&new));
    assert_eq!(changed(&changes), ["-  other: ++++++++++++", "+  other: ++++++++"]);

    let malformed =
        [json!({"data": "hunter2"}), json!({"stringData": ["hunter2"]}), json!({"stringData": {"a": ["hunter2"]}})];
    for mut secret in malformed.into_iter().chain([old, new]) {
        secret["kind"] = "Secret".into();
        let shown = format!("{:?}", Changes::between(None, Some(&secret)));
        assert!(shown.contains("++++++++") && !shown.contains("hunter") && !shown.contains("aHVudGVy"), "{shown}");
    }
}

#[test]
fn text_cannot_steer_a_terminal() {
    for text in ["\x1b[2J", "a\n\x1b[2J\r\nb", "a\n\tb\u{9b}\u{202e}\n", "\u{202e}"] {
        let changes = Changes::between(None, Some(&json!({text: text})));
        assert!(!changed(&changes).concat().contains(|c: char| c.is_control() || steers_direction(c)), "{text:?}");
    }
}

#[test]
fn a_megabyte_stays_within_the_limits_and_hides_no_change() {
    let long = "é".repeat(1 << 19);
    let changes = Changes::between(Some(&file(&format!("{long}old"))), Some(&file(&format!("{long}new"))));
    assert!(changed(&changes)[1].ends_with("new") && changes.size() < 20_000);

    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || file(&(0..100_000).map(|_| format!("line {}\n", random.u16(..2000))).collect::<String>());
    let (old, new) = (noise(), noise());
    let changes = Changes::between(Some(&old), Some(&new));
    assert!(changed(&changes).len() <= MOST_LINES && changes.omitted_lines > 0);
    let no_room = Changes::within(0, Some(&file("a")), Some(&file("b")));
    assert_eq!((no_room.hunks.len(), no_room.omitted_lines, no_room.is_empty()), (0, 2, false));
}

#[test]
fn hunks_turn_the_old_lines_into_the_new() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let old: Vec<_> = (0..random.usize(..60)).map(|_| random.u8(..20)).collect();
        let new: Vec<_> =
            old.iter().flat_map(|&n| vec![n; [0, 2].get(random.usize(..20)).copied().unwrap_or(1)]).collect();
        let (old, new) = (json!(old), json!(new));
        let mut patched = lines(&old);
        for hunk in Changes::between(Some(&old), Some(&new)).hunks {
            let side =
                |other| hunk.lines.iter().filter(move |line| !line.starts_with(other)).map(|line| line[1..].to_owned());
            let start = hunk.new_start as usize - 1;
            assert!(lines(&old)[hunk.old_start as usize - 1..].starts_with(&side('+').collect::<Vec<_>>()));
            patched.splice(start..start + side('+').count(), side('-'));
        }
        assert_eq!(patched, lines(&new));
    }
}
