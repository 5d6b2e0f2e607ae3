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

/// `message` without the values of these Secrets, in any spelling.
pub fn withhold<'a>(message: &str, secrets: impl IntoIterator<Item = &'a Value>) -> String {
    let values = secrets.into_iter().flat_map(|secret| fields(&secret["data"]));
    let mut spellings: Vec<_> = values.flat_map(|(_, value)| spellings(text(value))).collect();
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

/// Line by line, since a quotation escapes the breaks and may be cut short.
fn spellings(encoded: &str) -> Vec<String> {
    let decoded = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).unwrap_or_default();
    let plain = String::from_utf8_lossy(&decoded);
    let escaped = |line: &str| line.replace('\\', "\\\\").replace('"', "\\\"").replace('\t', "\\t");
    encoded.lines().chain(plain.lines()).map(str::trim).flat_map(|line| [line.to_owned(), escaped(line)]).collect()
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
}
