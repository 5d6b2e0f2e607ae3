//! Text. Positions count bytes, as in Go.

use super::{ANY, Call, Function, Outcome, Value};
use crate::template::budget::check_text;
use crate::template::print::{print, printf, quote};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("print", 0..=ANY, |a| Ok(print(a).into())),
    Function("println", 0..=ANY, |a| Ok((a.iter().map(Value::to_string).collect::<Vec<_>>().join(" ") + "\n").into())),
    Function("printf", 1..=ANY, |a| Ok(printf(a.text(0)?, &a[1..])?.into())),
    Function("toString", 1..=1, |a| Ok(a[0].to_string().into())),
    Function("hello", 0..=0, |_| Ok("Hello!".into())),
    Function("cat", 0..=ANY, |a| spaced(a, |text| text)),
    Function("quote", 0..=ANY, |a| spaced(a, |text| quote(&text))),
    Function("squote", 0..=ANY, |a| spaced(a, |text| format!("'{text}'"))),
    Function("trim", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    Function("trimAll trimall", 2..=2, |a| {
        let unwanted: std::collections::HashSet<_> = a.text(0)?.chars().collect();
        Ok(a.text(1)?.trim_matches(|c| unwanted.contains(&c)).into())
    }),
    Function("trimPrefix", 2..=2, |a| Ok(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    Function("trimSuffix", 2..=2, |a| Ok(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    Function("nospace", 1..=1, |a| Ok(a.text(0)?.replace(char::is_whitespace, "").into())),
    Function("contains", 2..=2, |a| Ok(a.text(1)?.contains(a.text(0)?).into())),
    Function("hasPrefix", 2..=2, |a| Ok(a.text(1)?.starts_with(a.text(0)?).into())),
    Function("hasSuffix", 2..=2, |a| Ok(a.text(1)?.ends_with(a.text(0)?).into())),
    Function("replace", 3..=3, |a| Ok(replace(a.text(2)?, a.text(0)?, a.text(1)?)?.into())),
    Function("repeat", 2..=2, |a| Ok(repeat(a.text(1)?, a.count(0)?)?.into())),
    Function("indent", 2..=2, |a| Ok(indent(a)?.into())),
    Function("nindent", 2..=2, |a| Ok(format!("\n{}", indent(a)?).into())),
    Function("plural", 3..=3, |a| Ok(if a.int(2)? == 1 { a.text(0)? } else { a.text(1)? }.into())),
    Function("trunc", 2..=2, |a| {
        let (count, text) = (a.int(0)?, a.text(1)?);
        let kept = text.len().min(count.unsigned_abs() as usize);
        Ok(if count < 0 { cut(text, text.len() - kept, text.len())? } else { cut(text, 0, kept)? }.into())
    }),
    Function("substr", 3..=3, |a| {
        let (start, end, text) = (a.int(0)?, a.int(1)? as usize, a.text(2)?);
        Ok(if start < 0 { cut(text, 0, end)? } else { cut(text, start as usize, end.min(text.len()))? }.into())
    }),
    Function("abbrev", 2..=2, |a| Ok(abbreviate(a.text(1)?, 0, a.int(0)?)?.into())),
    Function("abbrevboth", 3..=3, |a| Ok(abbreviate(a.text(2)?, a.int(0)?, a.int(1)?)?.into())),
    Function("wrap", 2..=2, |a| wrap(a.text(1)?, a.int(0)?, "", false)),
    Function("wrapWith", 3..=3, |a| wrap(a.text(2)?, a.int(0)?, a.text(1)?, true)),
    Function("splitList", 2..=2, |a| Ok(Value::list(split(a.text(1)?, a.text(0)?, usize::MAX)))),
    Function("split", 2..=2, |a| Ok(numbered(split(a.text(1)?, a.text(0)?, usize::MAX)))),
    Function("splitn", 3..=3, |a| Ok(numbered(split(a.text(2)?, a.text(0)?, a.int(1)? as usize)))),
];

fn spaced(call: &Call, show: fn(String) -> String) -> Outcome {
    let shown = call.iter().filter(|value| **value != Value::Nil).map(|value| show(value.to_string()));
    Ok(shown.collect::<Vec<_>>().join(" ").into())
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    check_text(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn repeat(text: &str, times: usize) -> Outcome<String> {
    check_text(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

fn indent(call: &Call) -> Outcome<String> {
    let margin = repeat(" ", call.count(0)?)?;
    Ok(format!("{margin}{}", replace(call.text(1)?, "\n", &format!("\n{margin}"))?))
}

/// Each byte of a character that was cut becomes U+FFFD, as it does when Go writes the text as JSON.
fn cut(text: &str, start: usize, end: usize) -> Outcome<String> {
    let mut part = String::new();
    for chunk in text.as_bytes().get(start..end).ok_or("bounds out of range")?.utf8_chunks() {
        part.push_str(chunk.valid());
        part.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Ok(part)
}

/// At most `width` bytes around `offset`, with dots for what is left out.
fn abbreviate(text: &str, offset: i64, width: i64) -> Outcome<String> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() <= width as usize {
        return Ok(text.to_owned());
    }
    let room = width as usize - 3;
    let offset = (offset.max(0) as usize).min(text.len() - room);
    if offset <= 4 {
        Ok(cut(text, 0, room)? + "...")
    } else if offset + room < text.len() {
        Ok(format!("...{}...", cut(text, offset, offset + room - 3)?))
    } else {
        Ok(format!("...{}", cut(text, offset, text.len())?))
    }
}

fn wrap(text: &str, width: i64, newline: &str, split_words: bool) -> Outcome {
    let (width, newline) = (width.max(1) as usize, if newline.is_empty() { "\n" } else { newline });
    let (bytes, mut start, mut output) = (text.as_bytes(), 0, String::new());
    while bytes.len() - start > width {
        if bytes[start] == b' ' {
            start += 1;
            continue;
        }
        let limit = start + width;
        let (end, next) = match bytes[start..=limit].iter().rposition(|byte| *byte == b' ') {
            Some(space) => (start + space, start + space + 1),
            None if split_words => (limit, limit),
            None => match bytes[limit..].iter().position(|byte| *byte == b' ') {
                Some(space) => (limit + space, limit + space + 1),
                None => break,
            },
        };
        output.extend([&cut(text, start, end)?, newline]);
        check_text(output.len())?;
        start = next;
    }
    Ok((output + &cut(text, start, text.len())?).into())
}

fn split<'a>(text: &'a str, separator: &str, most: usize) -> Vec<&'a str> {
    if !separator.is_empty() {
        return text.splitn(most, separator).collect();
    }
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).take(most).chain([text.len()]).collect();
    starts.windows(2).map(|bounds| &text[bounds[0]..bounds[1]]).collect()
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::text_map(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part)))
}
