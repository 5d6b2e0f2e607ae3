//! A Helm repository's `index.yaml`. It can be tens of megabytes, so it is read as events and little of it is kept.

use std::collections::HashMap;

use argosy_model::versions::Range;
use granit_parser::{Event, Parser};

use crate::failure::{Failure, Result};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Index(HashMap<String, Vec<Release>>);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Release {
    pub(super) version: String,
    /// May be relative to the repository.
    pub(super) url: String,
}

/// Where the reader is in an open collection.
enum Position {
    Key,
    Value(String),
    Item,
}

impl Index {
    pub(super) fn parse(content: &[u8]) -> Result<Self> {
        use Position::{Item, Key, Value};
        let (text, ..) = encoding_rs::UTF_8.decode(content);
        let (mut index, mut is_index) = (Self::default(), false);
        let (mut path, mut release, mut anchors) = (Vec::new(), Release::default(), HashMap::new());
        for event in Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false }) {
            let (event, _) = event.map_err(|error| {
                Failure::invalid(format!(
                    "not a Helm repository's index: broken YAML in line {}",
                    error.marker().line()
                ))
            })?;
            let anchor = event.anchor_id();
            let scalar = match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    path.push(if matches!(event, Event::MappingStart { .. }) { Key } else { Item });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    path.pop();
                    if let [Value(root), Value(chart), Item] = &path[..]
                        && root == "entries"
                    {
                        index.0.entry(chart.clone()).or_default().push(std::mem::take(&mut release));
                    }
                    String::new()
                }
                Event::Scalar { value, .. } => {
                    // No version or URL is longer, and aliases could copy a long text many times.
                    anchors.extend(anchor.filter(|_| value.len() <= 256).map(|anchor| (anchor, value.to_string())));
                    value.into_owned()
                }
                Event::Alias { anchor_id, .. } => anchors.get(&anchor_id).cloned().unwrap_or_default(),
                _ => continue,
            };
            match &path[..] {
                [Key] => is_index |= scalar == "entries",
                [Value(root), Value(_), Item, Value(field), rest @ ..] if root == "entries" => {
                    match (field.as_str(), rest) {
                        ("version", []) => release.version.clone_from(&scalar),
                        ("urls", [Item]) if release.url.is_empty() => release.url.clone_from(&scalar),
                        _ => {}
                    }
                }
                _ => {}
            }
            match path.last_mut() {
                Some(position @ Key) => *position = Value(scalar),
                Some(position @ Value(_)) => *position = Key,
                Some(Item) | None => {}
            }
        }
        if is_index { Ok(index) } else { Err(Failure::invalid("not a Helm repository's index: it has no entries")) }
    }

    /// As Helm chooses: the version that is spelled so, or else the highest that fits.
    pub(super) fn find(&self, chart: &str, wanted: &str) -> Result<&Release> {
        let releases = self.0.get(chart);
        let releases = releases.ok_or_else(|| Failure::invalid(format!("the repository has no chart {chart:?}")))?;
        let usable = || releases.iter().filter(|release| !release.url.is_empty());
        let spelled = |version: &str| usable().find(|release| release.version == version);
        spelled(wanted)
            .or_else(|| spelled(constraint(wanted)?.highest(usable().map(|release| release.version.as_str()))?))
            .ok_or_else(|| no_version(chart, wanted))
    }
}

/// To Helm one version is a range too: `1.2` admits 1.2.5, and `1.2.0` admits v1.2.0.
pub(crate) fn constraint(wanted: &str) -> Option<Range> {
    Range::parse(wanted).or_else(|| Range::parse(&format!("={wanted}")))
}

pub(super) fn no_version(chart: &str, wanted: &str) -> Failure {
    Failure::invalid(format!("no version of {chart} matches {wanted:?}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn versions_are_chosen_as_helm_chooses_them() {
        let index = Index::parse(
            b"\xef\xbb\xbfentries:\r\n  shop:\r\n  - {version: &v 1.10, urls: [a, b]}\r\n  - {version: v1.2.0, urls: [c]}\r\n  \
              - {version: 1.2.5, urls: [d]}\r\n  - {version: 3.0.0}\r\n  other: [{version: *v, urls: [e]}]\r\n",
        )
        .unwrap();
        for (chart, wanted, expected) in [
            ("shop", "1.10", Some("a")),
            ("shop", "*", Some("a")),
            ("shop", "1.2.0", Some("c")),
            ("shop", "1.2", Some("d")),
            ("shop", "3.0.0", None),
            ("other", "1.10", Some("e")),
            ("absent", "*", None),
        ] {
            assert_eq!(index.find(chart, wanted).ok().map(|release| release.url.as_str()), expected, "{wanted}");
        }
        assert!(Index::parse(b"<html>Sign in</html>").is_err());
    }

    /// Nested values that use the index's own keys.
    fn noise(random: &mut fastrand::Rng, depth: usize) -> Value {
        let key = ["entries", "version", "urls"][random.usize(..3)];
        match random.usize(..depth + 1) {
            0 => key.into(),
            1 => json!([noise(random, depth - 1), noise(random, depth - 1)]),
            _ => json!({key: noise(random, depth - 1)}),
        }
    }

    #[test]
    fn nothing_else_in_an_index_is_taken_for_a_release_and_damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (mut entries, mut expected) = (json!({}), Index::default());
            for chart in ["entries", "version", "shop"] {
                let mut listed = Vec::new();
                for _ in 0..random.usize(1..3) {
                    let (version, url) = (format!("1.{}", random.u8(..)), format!("{}.tgz", random.u8(..)));
                    let (before, after) = (noise(&mut random, 5), noise(&mut random, 5));
                    listed.push(json!({"a": before, "version": version, "urls": [url, "mirror"], "z": after}));
                    expected.0.entry(chart.into()).or_default().push(Release { version, url });
                }
                entries[chart] = listed.into();
            }
            let whole = json!({"a": noise(&mut random, 6), "entries": entries, "z": noise(&mut random, 6)});
            let mut text = whole.to_string().into_bytes();
            assert_eq!(Index::parse(&text).unwrap(), expected);
            assert!(Index::parse(&text[..random.usize(..text.len())]).is_err());
            let at = random.usize(..text.len());
            text[at] = random.u8(..);
            drop(Index::parse(&text));
        }
    }
}
