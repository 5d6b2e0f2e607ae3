//! JSON, written as Go writes it.

use std::fmt::Write;

use serde_json::Value as Json;

use super::{Function, Outcome, Value, format_time};
use crate::template::budget::check_text;
use crate::template::print::shortest;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("toJson mustToJson", 1..=1, |a| Ok(for_html(&write(&a[0], None)?).into())),
    Function("toPrettyJson mustToPrettyJson", 1..=1, |a| Ok(for_html(&write(&a[0], Some(0))?).into())),
    Function("toRawJson mustToRawJson", 1..=1, |a| Ok(write(&a[0], None)?.into())),
    Function("fromJson", 1..=1, |a| Ok(read(a.text(0)?).unwrap_or_default())),
    Function("mustFromJson", 1..=1, |a| read(a.text(0)?)),
];

fn read(text: &str) -> Outcome {
    Ok((&serde_json::from_str::<Json>(text).map_err(|error| error.to_string())?).into())
}

fn for_html(json: &str) -> String {
    json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026")
}

fn string(text: &str) -> String {
    Json::from(text).to_string().replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029")
}

/// What a time or a version is in JSON and YAML.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::Time(time) => format_time("2006-01-02T15:04:05.999999999Z07:00", time),
        other => other.to_string(),
    }
}

/// `depth` is `None` for one line.
fn write(value: &Value, depth: Option<usize>) -> Outcome<String> {
    let inner = depth.map(|depth| depth + 1);
    let (brackets, entries): (_, Vec<_>) = match value {
        Value::Nil => return Ok("null".to_owned()),
        Value::Float(number) if !number.is_finite() => return Err("JSON has no such number".to_owned()),
        Value::Float(number) => return Ok(shortest(*number, -6..21).replace("e-0", "e-")),
        Value::Bool(_) | Value::Int(_) | Value::Long(_) => return Ok(value.to_string()),
        Value::Text(_) | Value::Time(_) | Value::Version(_) => return Ok(string(&as_text(value))),
        Value::List(items) => (['[', ']'], items.iter().map(|item| (String::new(), item.clone())).collect()),
        Value::Map(map) => {
            let colon = if depth.is_some() { ": " } else { ":" };
            (['{', '}'], map.snapshot().into_iter().map(|(key, item)| (string(&key) + colon, item)).collect())
        }
    };
    let newline = |depth: Option<usize>| depth.map_or(String::new(), |depth| format!("\n{}", "  ".repeat(depth)));
    let mut json = String::from(brackets[0]);
    for (index, (key, item)) in entries.iter().enumerate() {
        write!(json, "{}{}{key}{}", if index > 0 { "," } else { "" }, newline(inner), write(item, inner)?).ok();
        check_text(json.len())?;
    }
    Ok(format!("{json}{}{}", newline(depth.filter(|_| !entries.is_empty())), brackets[1]))
}
