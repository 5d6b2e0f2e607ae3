//! The operators and functions that take values and give values.

use std::cmp::Ordering;

use jaq_core::ops::{Cmp, Math};
use serde_json::Value::{self, Array, Bool, Null, Number, Object, String as Text};

use super::item::{Flow, Stop, unsupported};
use super::meter::{Meter, weight};
use super::regexes;

/// Most functions give one value; `range` and `match` give any number.
pub(super) fn call(name: &str, input: &Value, arguments: &[&Value], meter: &mut Meter) -> Flow<Vec<Value>> {
    // These look only at the surface, and are what a search calls on each part of an object.
    if !matches!(name, "type" | "has" | "range" | "length" | "keys") || input.is_string() {
        meter.spend(weight(input))?;
    }
    meter.spend(arguments.iter().copied().map(weight).sum())?;
    let value = match (name, arguments) {
        ("error", [] | [_]) => return Err(Stop::Error),
        ("type", []) => type_name(input).into(),
        ("length", []) => length(input)?,
        ("keys", []) => match input {
            Object(fields) => fields.keys().map(String::as_str).collect(),
            _ => (0..list(input)?.len()).collect(),
        },
        ("has", [key]) => match (input, key) {
            (Object(fields), Text(name)) => fields.contains_key(name).into(),
            (Array(items), Number(_)) => (0.0..items.len() as f64).contains(&float(key)?).into(),
            (Null, _) => false.into(),
            _ => return Err(Stop::Error),
        },
        ("contains", [part]) if type_name(input) == type_name(part) => {
            meter.spend(weight(input).saturating_mul(weight(part)))?;
            contains(input, part).into()
        }
        ("contains", [_]) => return Err(Stop::Error),
        ("indices", [part]) => indices(input, part, meter)?,
        ("startswith", [part]) => text(input)?.starts_with(text(part)?).into(),
        ("endswith", [part]) => text(input)?.ends_with(text(part)?).into(),
        ("ltrimstr", [part]) => text(input)?.strip_prefix(text(part)?).unwrap_or(text(input)?).into(),
        ("rtrimstr", [part]) => text(input)?.strip_suffix(text(part)?).unwrap_or(text(input)?).into(),
        ("ascii_downcase", []) => text(input)?.to_ascii_lowercase().into(),
        ("ascii_upcase", []) => text(input)?.to_ascii_uppercase().into(),
        ("split", [glue]) => split(text(input)?, text(glue)?, meter)?,
        ("tostring", []) if input.is_string() => input.clone(),
        ("tostring" | "tojson", []) => input.to_string().into(),
        ("tonumber", []) if input.is_number() => input.clone(),
        ("tonumber", []) => number(text(input)?.parse().map_err(|_| Stop::Error)?)?,
        ("fromjson", []) => {
            meter.spend(text(input)?.len())?;
            serde_json::from_str(text(input)?).map_err(|_| Stop::Error)?
        }
        ("floor", []) => number(float(input)?.floor())?,
        ("reverse", []) => list(input)?.iter().rev().cloned().collect(),
        ("sort" | "unique", []) => {
            let mut items = list(input)?.to_vec();
            items.sort_by(order);
            items.dedup_by(|a, b| name == "unique" && order(a, b).is_eq());
            items.into()
        }
        ("test", [pattern, flags]) => regexes::test(text(input)?, text(pattern)?, flags, meter)?,
        ("match", [pattern, flags]) => {
            return Ok(regexes::find(text(input)?, text(pattern)?, flags, meter)?.into_iter().collect());
        }
        ("range", [from, to]) => {
            let (from, count) = (float(from)?, (float(to)? - float(from)?).ceil() as usize);
            meter.spend(count.saturating_mul(4))?;
            return (0..count).map(|offset| number(from + offset as f64)).collect();
        }
        _ => return Err(unsupported(&format!("{name}/{}", arguments.len()))),
    };
    meter.spend(weight(&value))?;
    Ok(vec![value])
}

pub(super) fn compare(operator: Cmp, a: &Value, b: &Value, meter: &mut Meter) -> Flow<Value> {
    if rank(a) == rank(b) {
        meter.spend(weight(a) + weight(b))?;
    }
    Ok(operator.run(&order(a, b), &Ordering::Equal).into())
}

pub(super) fn calculate(operator: Math, a: &Value, b: &Value, meter: &mut Meter) -> Flow<Value> {
    meter.spend(weight(a) + weight(b))?;
    Ok(match (operator, a, b) {
        (Math::Add, Null, other) | (Math::Add, other, Null) => other.clone(),
        (Math::Add, Text(a), Text(b)) => format!("{a}{b}").into(),
        (Math::Add, Array(a), Array(b)) => a.iter().chain(b).cloned().collect(),
        (Math::Add, Object(a), Object(b)) => a.clone().into_iter().chain(b.clone()).collect(),
        (Math::Sub, Array(all), Array(unwanted)) => {
            meter.spend(weight(a).saturating_mul(unwanted.len()))?;
            all.iter().filter(|item| !unwanted.iter().any(|other| order(item, other).is_eq())).cloned().collect()
        }
        (Math::Div, Text(whole), Text(glue)) => split(whole, glue, meter)?,
        (Math::Mul, Text(_) | Object(_), _) | (Math::Mul, _, Text(_)) => {
            return Err(unsupported("* on other than numbers"));
        }
        (Math::Rem, ..) => (float(a)? as i64).checked_rem(float(b)? as i64).ok_or(Stop::Error)?.into(),
        _ => number(operator.run(float(a)?, float(b)?))?,
    })
}

pub(super) fn number(value: f64) -> Flow<Value> {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Ok((value as i64).into());
    }
    serde_json::Number::from_f64(value).map(Number).ok_or(Stop::Error)
}

pub(super) fn float(value: &Value) -> Flow<f64> {
    value.as_f64().ok_or(Stop::Error)
}

pub(super) fn text(value: &Value) -> Flow<&str> {
    value.as_str().ok_or(Stop::Error)
}

fn list(value: &Value) -> Flow<&[Value]> {
    value.as_array().map(Vec::as_slice).ok_or(Stop::Error)
}

fn rank(value: &Value) -> usize {
    match value {
        Null => 0,
        Bool(_) => 1,
        Number(_) => 2,
        Text(_) => 3,
        Array(_) => 4,
        Object(_) => 5,
    }
}

fn type_name(value: &Value) -> &'static str {
    ["null", "boolean", "number", "string", "array", "object"][rank(value)]
}

fn order(a: &Value, b: &Value) -> Ordering {
    fn pairwise<'v>(a: impl Iterator<Item = &'v Value>, b: impl Iterator<Item = &'v Value>) -> Option<Ordering> {
        a.zip(b).map(|(a, b)| order(a, b)).find(|order| order.is_ne())
    }
    match (a, b) {
        (Bool(a), Bool(b)) => a.cmp(b),
        (Number(a), Number(b)) => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
        (Text(a), Text(b)) => a.cmp(b),
        (Array(a), Array(b)) => pairwise(a.iter(), b.iter()).unwrap_or(a.len().cmp(&b.len())),
        (Object(a), Object(b)) => {
            a.keys().cmp(b.keys()).then_with(|| pairwise(a.values(), b.values()).unwrap_or(Ordering::Equal))
        }
        _ => rank(a).cmp(&rank(b)),
    }
}

fn length(value: &Value) -> Flow<Value> {
    Ok(match value {
        Null => 0.into(),
        Text(text) => text.chars().count().into(),
        Array(items) => items.len().into(),
        Object(fields) => fields.len().into(),
        _ => number(float(value)?.abs())?,
    })
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Text(whole), Text(part)) => whole.contains(part),
        (Array(whole), Array(parts)) => parts.iter().all(|part| whole.iter().any(|item| contains(item, part))),
        (Object(whole), Object(parts)) => {
            parts.iter().all(|(name, part)| whole.get(name).is_some_and(|value| contains(value, part)))
        }
        _ => order(whole, part).is_eq(),
    }
}

fn indices(whole: &Value, part: &Value, meter: &mut Meter) -> Flow<Value> {
    Ok(match (whole, part) {
        (Null, _) => Null,
        (Text(whole), Text(sought)) => {
            meter.spend(whole.len().saturating_mul(weight(part)))?;
            let starts = whole.char_indices().map(|(byte, _)| !sought.is_empty() && whole[byte..].starts_with(sought));
            starts.enumerate().filter_map(|(index, found)| found.then_some(index)).collect()
        }
        _ => {
            let (whole, run) = (list(whole)?, list(part).unwrap_or(std::slice::from_ref(part)));
            meter.spend(whole.len().saturating_mul(weight(part)))?;
            let is_at = |index: &usize| {
                let here = whole.get(*index..index + run.len()).filter(|here| !here.is_empty());
                here.is_some_and(|here| here.iter().zip(run).all(|(a, b)| order(a, b).is_eq()))
            };
            (0..whole.len()).filter(is_at).collect()
        }
    })
}

fn split(whole: &str, glue: &str, meter: &mut Meter) -> Flow<Value> {
    meter.spend(2 * whole.matches(glue).count())?;
    Ok(whole.split(glue).filter(|piece| !(glue.is_empty() && piece.is_empty())).collect())
}
