//! Parameters are nested for Go templates, and flat with dotted names for plain ones.

use std::collections::BTreeMap;

use crate::template::{Fields, Value};

/// Each scalar as text, under its dotted path.
pub(super) fn flatten(fields: &Fields) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    fields.iter().for_each(|(key, value)| flatten_into(&mut flat, key.clone(), value));
    flat
}

fn flatten_into(flat: &mut BTreeMap<String, String>, path: String, value: &Value) {
    match value {
        Value::Map(map) => {
            map.fields.borrow().iter().for_each(|(key, it)| flatten_into(flat, format!("{path}.{key}"), it))
        }
        Value::List(items) => {
            items.iter().enumerate().for_each(|(at, it)| flatten_into(flat, format!("{path}.{at}"), it))
        }
        scalar => drop(flat.insert(path, scalar.to_string())),
    }
}

/// Leaves the fields nested for Go templates.
pub(super) fn shaped(fields: Fields, go: bool) -> Fields {
    if go { fields } else { flatten(&fields).into_iter().map(|(key, text)| (key, text.into())).collect() }
}

pub(super) fn named<const N: usize>(fields: [(&str, Value); N]) -> Fields {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// `winner` over `loser`, with maps merged at every depth. Neither is changed.
pub(super) fn overlay(winner: &Fields, loser: &Fields) -> Fields {
    let mut merged = loser.clone();
    for (key, value) in winner {
        let value = match (value, merged.get(key)) {
            (Value::Map(over), Some(Value::Map(under))) => {
                under.with(overlay(&over.fields.borrow(), &under.fields.borrow()))
            }
            _ => value.clone(),
        };
        merged.insert(key.clone(), value);
    }
    merged
}

/// Both sides of a plain matrix, as text. They must agree where they overlap.
pub(super) fn combine(first: &Fields, second: &Fields) -> Result<Fields, String> {
    let mut combined = Fields::new();
    for (key, value) in first.iter().chain(second) {
        let text = if value.as_text().is_some() { value.clone() } else { value.to_string().into() };
        if combined.insert(key.clone(), text.clone()).is_some_and(|other| other != text) {
            return Err(format!(": found duplicate key {key} with different values"));
        }
    }
    Ok(combined)
}
