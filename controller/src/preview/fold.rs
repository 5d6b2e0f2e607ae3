//! Gathers the objects that get the same change.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use argosy_engine::changes::{Changes, mask_secrets};
use argosy_engine::desired::Manifest;
use serde_json::Value;

use super::report::{Change, Diff, Place};

/// One version of an object. Manifests share their text, so a fleet's worth of them costs little.
#[derive(Clone)]
pub(super) enum Body {
    Manifest(Arc<Manifest>),
    Application(Arc<Value>),
}

impl Body {
    /// With no tracking marks, which are the same change in every application and yet never equal.
    pub(super) fn value(&self) -> Value {
        match self {
            Self::Manifest(manifest) => manifest.unmarked_body(),
            Self::Application(outline) => Value::clone(outline),
        }
    }
}

pub(super) struct Edit {
    kind: String,
    place: Place,
    versions: [Option<Body>; 2],
    /// Of the changed fields with their values.
    exact: blake3::Hash,
    /// The same, with the object's and the application's names blanked out.
    loose: blake3::Hash,
}

/// `annotations` are those that the settings call sensitive.
fn masked(versions: &[Option<Body>; 2], annotations: &[String]) -> [Option<Value>; 2] {
    let mut values = versions.each_ref().map(|version| version.as_ref().map(Body::value));
    mask_secrets(values.iter_mut().flatten(), annotations);
    values
}

impl Edit {
    /// `None` if nothing changes. `names` are those of the application, its namespace and its cluster.
    pub(super) fn new(
        kind: String,
        place: Place,
        versions: [Option<Body>; 2],
        names: &[&str],
        masked_annotations: &[String],
    ) -> Option<Self> {
        // Which objects fold must not tell which Secrets are equal.
        let mut values = masked(&versions, masked_annotations);
        for metadata in values.iter_mut().flatten().filter_map(|value| value.get_mut("metadata")?.as_object_mut()) {
            metadata.retain(|field, _| field != "name" && field != "namespace");
        }
        let [old, new] = values.map(Option::unwrap_or_default);
        let mut fields = String::new();
        describe(&mut fields, "", &old, &new);
        if fields.is_empty() {
            return None;
        }
        let mut names = [names, &[&place.name, &place.namespace]].concat();
        names.sort_by_key(|name| Reverse(name.len()));
        let hash = |text: &str| blake3::Hasher::new().update(kind.as_bytes()).update(text.as_bytes()).finalize();
        let exact = hash(&fields);
        let loose = hash(&names.iter().fold(fields, |text, name| blank(&text, name)));
        Some(Self { kind, place, versions, exact, loose })
    }

    fn change(&self) -> Change {
        match self.versions {
            [None, _] => Change::Added,
            [_, None] => Change::Removed,
            _ => Change::Changed,
        }
    }
}

/// A line for each place that differs. What stays the same has no part in it, not even by shifting an index.
fn describe(out: &mut String, path: &str, old: &Value, new: &Value) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) => {
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                match (before.get(key), after.get(key)) {
                    (Some(old), Some(new)) => describe(out, &format!("{path}.{key}"), old, new),
                    (old, new) => {
                        out.push_str(&format!("{path}.{key} {}\n", serde_json::json!([old.as_slice(), new.as_slice()])))
                    }
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => describe_lists(out, path, old, new),
        (Value::String(old), Value::String(new)) if old.contains('\n') && new.contains('\n') => {
            let [old, new] = [old, new].map(|text| text.split('\n').map(Value::from).collect::<Vec<_>>());
            describe_lists(out, path, &old, &new);
        }
        _ => out.push_str(&format!("{path} {old} {new}\n")),
    }
}

fn describe_lists(out: &mut String, path: &str, old: &[Value], new: &[Value]) {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    if old.len() != new.len() {
        return out.push_str(&format!("{path}[] {} {}\n", Value::from(old), Value::from(new)));
    }
    for (old, new) in old.iter().zip(new) {
        describe(out, &format!("{path}[{}]", old["name"].as_str().unwrap_or_default()), old, new);
    }
}

/// Replaces `name` where it is not a part of a longer word.
fn blank(text: &str, name: &str) -> String {
    let (mut blanked, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(name).take_while(|_| !name.is_empty()) {
        let (before, after) = (&text[..at], &text[at + name.len()..]);
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            blanked.extend([&text[copied..at], "\0"]);
            copied = at + name.len();
        }
    }
    blanked + &text[copied..]
}

/// Both hashes are needed: a change that is the same to the letter may hold the name of only one of its applications.
pub(super) fn fold(edits: impl IntoIterator<Item = Edit>, masked_annotations: &[String]) -> Vec<Diff> {
    let (mut diffs, mut known) = (Vec::<(blake3::Hash, Diff)>::new(), HashMap::new());
    for edit in edits {
        let index = known.get(&edit.exact).or(known.get(&edit.loose)).copied().unwrap_or(diffs.len());
        if index == diffs.len() {
            let [old, new] = masked(&edit.versions, masked_annotations);
            let (kind, changes) = (edit.kind.clone(), Changes::between(old.as_ref(), new.as_ref()));
            let diff = Diff { kind, change: edit.change(), objects: Vec::new(), names_differ: false, changes };
            diffs.push((edit.exact, diff));
        }
        for hash in [edit.exact, edit.loose] {
            known.entry(hash).or_insert(index);
        }
        let (shown, diff) = &mut diffs[index];
        diff.names_differ |= *shown != edit.exact;
        diff.objects.push(edit.place);
    }
    let mut diffs: Vec<_> = diffs.into_iter().map(|(_, diff)| diff).collect();
    diffs.sort_by_key(|diff| Reverse(diff.objects.len()));
    diffs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The applications of each diff, for one edit in each of `a` and `b`.
    fn groups(edits: [[Value; 2]; 2]) -> Vec<String> {
        let edits = ["a", "b"].into_iter().zip(edits).filter_map(|(app, versions)| {
            let versions = versions.map(|it| (!it.is_null()).then(|| Body::Application(Arc::new(it))));
            let place = Place { application: app.into(), name: format!("{app}-web"), ..Place::default() };
            Edit::new("Kind".into(), place, versions, &[app], &[])
        });
        fold(edits, &[]).iter().map(|diff| diff.objects.iter().map(|place| &*place.application).collect()).collect()
    }

    #[test]
    fn a_change_folds_whatever_surrounds_it() {
        let env = |values: &[(&str, u8)]| -> Value {
            values.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        };
        let secret = |value| json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": value}});
        for (case, a, b) in [
            ("other fields", [json!({"x": 1, "y": 1}), json!({"x": 2, "y": 1})], [json!({"x": 1}), json!({"x": 2})]),
            ("own names", [json!(null), json!({"host": "a.example"})], [json!(null), json!({"host": "b.example"})]),
            ("one's name in both", [json!("a:1"), json!("a:2")], [json!("a:1"), json!("a:2")]),
            ("other items", [env(&[("p", 1)]), env(&[("n", 1), ("p", 1)])], [env(&[]), env(&[("n", 1)])]),
            ("other lines", [json!("p\nx: 1\n"), json!("p\nx: 2\n")], [json!("x: 1\nq"), json!("x: 2\nq")]),
            ("secrets", [secret("MQ=="), secret("Mg==")], [secret("MQ=="), secret("Mw==")]),
        ] {
            assert_eq!(groups([a, b]), ["ab"], "{case}");
        }
        for (case, a, b) in [
            ("values", [json!({"x": 1}), json!({"x": 2})], [json!({"x": 1}), json!({"x": 3})]),
            ("fields", [json!({"x": 1}), json!({"x": 2})], [json!({"y": 1}), json!({"y": 2})]),
            ("items", [env(&[("p", 1)]), env(&[("p", 2)])], [env(&[("q", 1)]), env(&[("q", 2)])]),
            ("parts of words", [json!("x"), json!("xa")], [json!("x"), json!("xb")]),
            ("directions", [json!(null), json!({"x": 1})], [json!({"x": 1}), json!(null)]),
        ] {
            assert_eq!(groups([a, b]), ["a", "b"], "{case}");
        }
        assert_eq!(groups([[json!({"x": 1}), json!({"x": 1})], [json!({}), json!({"x": null})]]), ["b"]);
    }
}
