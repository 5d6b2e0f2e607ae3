//! Maps.

use std::rc::Rc;

use super::{ANY, Call, Function, Map, Outcome, Value};
use crate::template::Fields;
use crate::template::budget::check_depth;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("dict", 0..=ANY, |a| {
        let entry = |pair: &[Value]| (pair[0].to_string(), pair.get(1).cloned().unwrap_or_else(|| "".into()));
        Ok(a.chunks(2).map(entry).collect::<Fields>().into())
    }),
    Function("get", 2..=2, |a| Ok(a.map(0)?.get(a.text(1)?).unwrap_or_else(|| "".into()))),
    Function("hasKey", 2..=2, |a| Ok(a.map(0)?.get(a.text(1)?).is_some().into())),
    Function("set", 3..=3, |a| {
        let Value::Map(map) = a[0].clone() else { return Err(a.wrong(0, "map")) };
        a.will_change(&map);
        map.fields.borrow_mut().insert(a.text(1)?.to_owned(), a[2].clone());
        Ok(Value::Map(map))
    }),
    Function("unset", 2..=2, |a| {
        let map = a.map(0)?;
        map.fields.borrow_mut().remove(a.text(1)?);
        Ok(Value::Map(map))
    }),
    Function("keys", 0..=ANY, |a| Ok(Value::list(maps(a, 0)?.iter().flat_map(|map| map.snapshot().into_keys())))),
    Function("values", 1..=1, |a| Ok(Value::list(a.map(0)?.snapshot().into_values()))),
    Function("pluck", 1..=ANY, |a| {
        let key = a.text(0)?;
        Ok(Value::list(maps(a, 1)?.iter().filter_map(|map| map.get(key))))
    }),
    Function("pick", 1..=ANY, |a| filter(a, true)),
    Function("omit", 1..=ANY, |a| filter(a, false)),
    Function("dig", 3..=ANY, dig),
    Function("merge mustMerge", 1..=ANY, |a| merge_all(a, false)),
    Function("mergeOverwrite mustMergeOverwrite", 1..=ANY, |a| merge_all(a, true)),
];

fn maps(call: &Call, from: usize) -> Outcome<Vec<Rc<Map>>> {
    (from..call.len()).map(|index| call.map(index)).collect()
}

fn filter(call: &Call, keep_named: bool) -> Outcome {
    let named = (1..call.len()).map(|index| call.text(index)).collect::<Outcome<std::collections::HashSet<_>>>()?;
    let mut fields = call.map(0)?.snapshot();
    fields.retain(|key, _| named.contains(key.as_str()) == keep_named);
    Ok(fields.into())
}

fn dig(call: &mut Call) -> Outcome {
    let fallback = call.len() - 2;
    let mut current = call[fallback + 1].clone();
    for index in 0..fallback {
        let Value::Map(map) = current else { return Err(format!("cannot look into a {}", current.type_name())) };
        match map.get(call.text(index)?) {
            Some(next) => current = next,
            None => return Ok(call[fallback].clone()),
        }
    }
    Ok(current)
}

fn merge_all(call: &mut Call, overwrite: bool) -> Outcome {
    let target = call.map(0)?;
    maps(call, 1)?.iter().try_for_each(|source| merge(call, &target, source, overwrite, 0))?;
    Ok(Value::Map(target))
}

/// Without `overwrite`, only what is absent or empty in `target` is filled.
fn merge(call: &mut Call, target: &Rc<Map>, source: &Map, overwrite: bool, depth: usize) -> Outcome<()> {
    check_depth(depth)?;
    call.will_change(target);
    for (key, new) in source.snapshot() {
        call.session.budget.step()?;
        match (target.get(&key), &new) {
            (Some(Value::Map(old)), Value::Map(new)) => merge(call, &old, new, overwrite, depth + 1)?,
            (_, Value::Nil) if !overwrite => {}
            (Some(old), _) if old.is_true() && !overwrite => {}
            _ => drop(target.fields.borrow_mut().insert(key, new)),
        }
    }
    Ok(())
}
