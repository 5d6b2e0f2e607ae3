//! Regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::{Call, Function, Outcome, Value};
use crate::template::budget::check_text;

const MOST_KEPT: usize = 64;
/// In units of the budget.
const COST_OF_COMPILING: usize = 128 << 10;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("regexMatch", 2..=2, |a| {
        let (_, text) = (a.text(0)?, a.text(1)?);
        Ok(pattern(a).is_ok_and(|pattern| pattern.is_match(text)).into())
    }),
    Function("mustRegexMatch", 2..=2, |a| Ok(pattern(a)?.is_match(a.text(1)?).into())),
    Function("regexFind mustRegexFind", 2..=2, |a| {
        Ok(pattern(a)?.find(a.text(1)?).map_or("", |found| found.as_str()).into())
    }),
    Function("regexFindAll mustRegexFindAll", 3..=3, |a| {
        Ok(Value::list(pattern(a)?.find_iter(a.text(1)?).take(a.int(2)? as usize).map(|found| found.as_str())))
    }),
    Function("regexReplaceAll mustRegexReplaceAll", 3..=3, |a| replace(a, true)),
    Function("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |a| replace(a, false)),
    Function("regexSplit mustRegexSplit", 3..=3, split),
    Function("regexQuoteMeta", 1..=1, |a| {
        let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(a.text(0)?.chars().flat_map(escaped).collect::<String>().into())
    }),
];

/// Those compiled so far, since each Application of a set uses the same.
#[derive(Default)]
pub(in crate::template) struct Patterns(RefCell<HashMap<String, Rc<Regex>>>);

fn pattern(call: &mut Call) -> Outcome<Rc<Regex>> {
    let source = call.text(0)?;
    call.session.budget.spend(source.len().saturating_mul(call.text(1)?.len()))?;
    let mut kept = call.session.patterns.0.borrow_mut();
    if let Some(known) = kept.get(source) {
        return Ok(known.clone());
    }
    call.session.budget.spend(COST_OF_COMPILING)?;
    let compiled = Rc::new(regex(source)?);
    if kept.len() == MOST_KEPT {
        kept.clear();
    }
    kept.insert(source.to_owned(), compiled.clone());
    Ok(compiled)
}

/// Compiles Go's dialect, where the short classes are ASCII only, classes do not nest, and a lone brace is text.
pub(crate) fn regex(source: &str) -> Outcome<Regex> {
    let (mut translated, mut rest, mut in_class) = (String::new(), source, false);
    while let Some(c) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let (length, replacement) = match (c, rest[c.len_utf8()..].chars().next()) {
            ('\\', Some('Q')) => (through(r"\E"), Some(regex::escape(rest[2..through(r"\E")].trim_end_matches(r"\E")))),
            ('\\', Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => (through("}"), None),
            ('\\', Some(escaped)) => (1 + escaped.len_utf8(), ascii_escape(escaped).map(str::to_owned)),
            ('[', Some(':')) if in_class => (through(":]"), None),
            ('[' | '&' | '~', _) if in_class => (1, Some(format!("\\{c}"))),
            ('[', _) => {
                in_class = true;
                (["[^]", "[]", "["].into_iter().find(|start| rest.starts_with(start)).map_or(1, str::len), None)
            }
            ('{', next) if !in_class && !next.is_some_and(|next| next.is_ascii_digit()) => (1, Some(r"\{".to_owned())),
            _ => {
                in_class &= c != ']';
                (c.len_utf8(), None)
            }
        };
        translated.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    RegexBuilder::new(&translated).size_limit(1 << 20).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{source:?} is not a regular expression: {cause}")
    })
}

fn ascii_escape(escaped: char) -> Option<&'static str> {
    Some(match escaped {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'b' => r"(?-u:\b)",
        '<' => "<",
        '>' => ">",
        _ => return None,
    })
}

fn replace(call: &mut Call, expand: bool) -> Outcome {
    let (pattern, text, replacement) = (pattern(call)?, call.text(1)?, call.text(2)?);
    let references = if expand { replacement.matches('$').count() } else { 0 };
    let (mut output, mut end) = (String::new(), 0);
    for captures in pattern.captures_iter(text) {
        let found = captures.get_match();
        call.session.budget.spend(replacement.len())?;
        check_text(output.len() + references * found.len())?;
        output.push_str(&text[end..found.start()]);
        if expand {
            captures.expand(replacement, &mut output)
        } else {
            output.push_str(replacement)
        }
        end = found.end();
    }
    Ok((output + &text[end..]).into())
}

/// An empty match at either end of the text makes no empty part.
fn split(call: &mut Call) -> Outcome {
    let (pattern, text, most) = (pattern(call)?, call.text(1)?, call.int(2)? as usize);
    let cuts = pattern.find_iter(text).filter(|found| found.end() > 0 && found.start() < text.len());
    let (mut parts, mut end) = (Vec::new(), 0);
    for found in cuts.take(most.saturating_sub(1)) {
        parts.push(&text[end..found.start()]);
        end = found.end();
    }
    Ok(Value::list(parts.into_iter().chain([&text[end..]]).take(most)))
}
