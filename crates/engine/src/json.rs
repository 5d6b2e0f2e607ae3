//! Places in an object, and edits at them.

use serde_json::{Map, Value};

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Step {
    Field(String),
    Index(usize),
}

pub(crate) type Path = Vec<Step>;

pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The map at `name`, made if something else is there.
pub(crate) fn map_mut<'a>(parent: &'a mut Map<String, Value>, name: &str) -> &'a mut Map<String, Value> {
    let slot = parent.entry(name).or_insert(Value::Null);
    if !slot.is_object() {
        *slot = Value::Object(Map::new());
    }
    slot.as_object_mut().expect("it was just made an object")
}

pub(crate) fn get<'a>(root: &'a Value, path: &[Step]) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, step| match step {
        Step::Field(name) => value.get(name),
        Step::Index(index) => value.get(index),
    })
}

pub(crate) fn get_mut<'a>(root: &'a mut Value, path: &[Step]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, step| match step {
        Step::Field(name) => value.get_mut(name),
        Step::Index(index) => value.get_mut(index),
    })
}

/// Removes from the back, so that no removal shifts the index of another.
pub(crate) fn remove_all(root: &mut Value, mut paths: Vec<Path>) {
    paths.sort_unstable();
    paths.dedup();
    for (last, parent) in paths.iter().rev().filter_map(|path| path.split_last()) {
        match (get_mut(root, parent), last) {
            (Some(Value::Object(fields)), Step::Field(name)) => drop(fields.remove(name)),
            (Some(Value::Array(items)), Step::Index(index)) if *index < items.len() => drop(items.remove(*index)),
            _ => {}
        }
    }
}

/// Where `list[index]` is in `other`, another version of the list: by `name` where that tells items apart.
pub(crate) fn counterpart(list: &[Value], index: usize, other: &[Value]) -> Option<usize> {
    let named = |name| move |item: &Value| item.get("name") == Some(name);
    match list.get(index)?.get("name") {
        Some(name) if other.get(index).is_some_and(named(name)) => Some(index),
        Some(name) => other.iter().position(named(name)),
        None => (index < other.len()).then_some(index),
    }
}
