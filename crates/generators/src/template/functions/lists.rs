//! Lists.

use std::collections::HashSet;

use super::numbers::to_integer;
use super::{ANY, Call, Function, Outcome, Value};
use crate::template::budget::{check_items, check_text};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("list tuple", 0..=ANY, |a| copy(a.iter())),
    Function("len", 1..=1, length),
    Function("index", 1..=ANY, |a| a[1..].iter().try_fold(a[0].clone(), index)),
    Function("first mustFirst", 1..=1, |a| Ok(a.list(0)?.first().cloned().unwrap_or_default())),
    Function("last mustLast", 1..=1, |a| Ok(a.list(0)?.last().cloned().unwrap_or_default())),
    Function("rest mustRest", 1..=1, |a| copy(a.list(0)?.iter().skip(1))),
    Function("initial mustInitial", 1..=1, |a| copy(a.list(0)?.split_last().map_or(&[][..], |(_, rest)| rest))),
    Function("append push mustAppend mustPush", 2..=2, |a| copy(a.list(0)?.iter().chain(&a[1..]))),
    Function("prepend mustPrepend", 2..=2, |a| copy(a[1..].iter().chain(a.list(0)?))),
    Function("concat", 0..=ANY, |a| {
        copy((0..a.len()).map(|n| a.list(n)).collect::<Outcome<Vec<_>>>()?.into_iter().flatten())
    }),
    Function("reverse mustReverse", 1..=1, |a| copy(a.list(0)?.iter().rev())),
    Function("compact mustCompact", 1..=1, |a| copy(a.list(0)?.iter().filter(|item| item.is_true()))),
    Function("uniq mustUniq", 1..=1, |a| {
        let mut seen = HashSet::new();
        copy(a.list(0)?.iter().filter(|item| seen.insert(format!("{item:?}"))))
    }),
    Function("without mustWithout", 1..=ANY, |a| {
        let unwanted: HashSet<_> = a[1..].iter().map(|item| format!("{item:?}")).collect();
        copy(a.list(0)?.iter().filter(|item| !unwanted.contains(&format!("{item:?}"))))
    }),
    Function("has mustHas", 2..=2, |a| Ok((a[1] != Value::Nil && a.list(1)?.contains(&a[0])).into())),
    Function("slice mustSlice", 1..=ANY, slice),
    Function("chunk mustChunk", 2..=2, |a| match a.count(0)? {
        0 => Err("the size is zero".to_owned()),
        size => Ok(Value::list(a.list(1)?.chunks(size).map(|chunk| Value::List(chunk.into())))),
    }),
    Function("toStrings", 1..=1, |a| Ok(Value::list(texts(&a[0])))),
    Function("sortAlpha", 1..=1, |a| {
        let mut texts = if a[0] == Value::Nil { vec![a[0].to_string()] } else { texts(&a[0]) };
        texts.sort();
        Ok(Value::list(texts))
    }),
    Function("join", 2..=2, |a| {
        let (separator, texts) = (a.text(0)?, texts(&a[1]));
        check_text(separator.len().saturating_mul(texts.len()))?;
        Ok(texts.join(separator).into())
    }),
    Function("until", 1..=1, |a| Ok(integers(steps(0, a.int(0)?, a.int(0)?.signum())?))),
    Function("untilStep", 3..=3, |a| Ok(integers(steps(a.int(0)?, a.int(1)?, a.int(2)?)?))),
    Function("seq", 0..=ANY, sequence),
];

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>) -> Outcome {
    Ok(Value::list(items.into_iter().cloned()))
}

fn texts(value: &Value) -> Vec<String> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| **item != Value::Nil).map(Value::to_string).collect()
}

fn length(call: &mut Call) -> Outcome {
    let length = match &call[0] {
        Value::Text(text) => text.len(),
        Value::List(items) => items.len(),
        Value::Map(map) => map.fields.borrow().len(),
        other => return Err(format!("a {} has no length", other.type_name())),
    };
    Ok(Value::Int(length as i64))
}

fn index(subject: Value, key: &Value) -> Outcome {
    let found = match (&subject, key) {
        (Value::Map(map), Value::Text(key)) => Some(map.get(key).unwrap_or_else(|| map.zero())),
        (Value::List(items), Value::Int(at) | Value::Long(at)) => items.get(*at as usize).cloned(),
        (Value::Text(text), Value::Int(at) | Value::Long(at)) => {
            text.as_bytes().get(*at as usize).map(|byte| Value::Int((*byte).into()))
        }
        _ => return Err(format!("cannot index a {} with a {}", subject.type_name(), key.type_name())),
    };
    found.ok_or_else(|| "index out of range".to_owned())
}

fn slice(call: &mut Call) -> Outcome {
    let items = call.list(0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index: usize, otherwise| call.get(index).map_or(otherwise, |bound| to_integer(bound) as usize);
    copy(items.get(bound(1, 0)..bound(2, items.len())).ok_or("bounds out of range")?)
}

fn integers(numbers: Vec<i64>) -> Value {
    Value::list(numbers.into_iter().map(Value::Int))
}

/// From `start` up to but not including `stop`; empty if `step` leads away from it.
fn steps(start: i64, stop: i64, step: i64) -> Outcome<Vec<i64>> {
    if step == 0 || (stop < start) != (step < 0) {
        return Ok(Vec::new());
    }
    let count = stop.abs_diff(start).div_ceil(step.unsigned_abs());
    check_items(count as usize)?;
    Ok((0..count as i64).map(|n| start.wrapping_add(n.wrapping_mul(step))).collect())
}

fn sequence(call: &mut Call) -> Outcome {
    let (start, step, end) = match (0..call.len()).map(|n| call.int(n)).collect::<Outcome<Vec<_>>>()?[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    Ok(numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" ").into())
}
