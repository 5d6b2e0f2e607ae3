//! Keeps a Secret's values out of a refusal. Admission rules word their own, and may quote anything.

use std::cmp::Reverse;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::fields::text;
use crate::json::fields;

const MASK: &str = "(withheld)";
/// A shorter value is masked only as a whole word, or little would be left of the message.
const TELLING_LENGTH: usize = 4;

/// `message` without the values of these Secrets and of their annotations, in any spelling.
pub fn withhold<'a>(message: &str, secrets: impl IntoIterator<Item = &'a Value>) -> String {
    let mut spellings: Vec<_> = secrets.into_iter().flat_map(values).flat_map(|value| spellings(&value)).collect();
    spellings.retain(|spelling| !spelling.is_empty() && message.contains(spelling.as_str()));
    spellings.sort_unstable_by_key(|spelling| Reverse(spelling.len()));

    let (mut masked, mut rest) = (String::new(), message);
    while let Some(next) = rest.chars().next() {
        let is_here = |spelling: &&String| {
            rest.strip_prefix(spelling.as_str()).is_some_and(|after| {
                spelling.len() >= TELLING_LENGTH
                    || !masked.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
            })
        };
        let found = spellings.iter().find(is_here).map(String::len);
        masked.push_str(if found.is_some() { MASK } else { &rest[..next.len_utf8()] });
        rest = &rest[found.unwrap_or(next.len_utf8())..];
    }
    masked
}

/// Some tools keep tokens in annotations. Argo CD's own hold none, nor is a part of the Secret's name one.
fn values(secret: &Value) -> impl Iterator<Item = String> {
    let data = fields(&secret["data"]).flat_map(|(_, value)| {
        let decoded = BASE64_STANDARD.decode(text(value).replace(['\r', '\n'], "")).unwrap_or_default();
        [text(value).to_owned(), String::from_utf8_lossy(&decoded).into_owned()]
    });
    let metadata = &secret["metadata"];
    let is_public = |value: &str| text(&metadata["name"]).contains(value) || text(&metadata["namespace"]) == value;
    let annotations = fields(&metadata["annotations"])
        .filter(move |(name, value)| !name.starts_with("argocd.argoproj.io/") && !is_public(text(value)));
    data.chain(annotations.map(|(_, value)| text(value).to_owned()))
}

/// Line by line, since a quotation escapes the breaks and may be cut short.
fn spellings(value: &str) -> Vec<String> {
    let escaped = |line: &str| line.replace('\\', "\\\\").replace('"', "\\\"").replace('\t', "\\t");
    value.lines().map(str::trim).flat_map(|line| [line.to_owned(), escaped(line)]).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_goes_and_the_reason_stays() {
        for (value, message, expected) in [
            ("hunter2", "xhunter2 (aHVudGVyMg==) is weak", "x(withheld) ((withheld)) is weak"),
            ("one \"1\"\nline two", r#"bad: "one \"1\"\nline two""#, r#"bad: "(withheld)\n(withheld)""#),
            ("e", "the key e is weak", "the key (withheld) is weak"),
            ("", "é is weak", "é is weak"),
        ] {
            assert_eq!(withhold(message, [&json!({"data": {"key": BASE64_STANDARD.encode(value)}})]), expected);
        }
    }

    #[test]
    fn annotations_go_too_but_for_argo_cds_and_those_that_name_the_secret() {
        let annotations =
            json!({"token": "hunter2", "argocd.argoproj.io/sync-wave": "1", "app": "shop", "env": "prod"});
        let secret = json!({"metadata": {"name": "shop-tls", "namespace": "prod", "annotations": annotations}});
        assert_eq!(withhold("1 error in prod/shop-tls: hunter2", [&secret]), "1 error in prod/shop-tls: (withheld)");
    }
}
