//! The plain template language: `{{name}}` stands for the parameter of that name.

use super::budget::check_text;
use super::value::{Fields, Value};

/// A tag that names no text parameter stays as it is.
pub(super) fn render(template: &str, parameters: &Fields) -> Result<String, String> {
    let has_tag = |line: &str| line.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
    if !template.lines().any(has_tag) {
        return Ok(template.to_owned());
    }
    let (mut output, mut rest) = (String::new(), template);
    while let Some((before, opened)) = rest.split_once("{{") {
        let (tag, after) = opened.split_once("}}").ok_or("a {{ has no }}")?;
        output.push_str(before);
        match parameters.get(tag.trim()).and_then(Value::as_text).filter(|_| !tag.trim().is_empty()) {
            Some(text) => output.push_str(text),
            None => output.extend(["{{", tag, "}}"]),
        }
        check_text(output.len())?;
        rest = after;
    }
    Ok(output + rest)
}
