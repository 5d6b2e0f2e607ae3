//! Set operations on `fieldsV1` trees. A node is a member if it is empty or has the child `.`.

use serde_json::{Map, Value, json};

use crate::fields::items;
use crate::json::fields;

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

pub(super) fn add(set: &mut Value, other: &Value) {
    let Some(children) = set.as_object_mut() else { return };
    for (name, theirs) in fields(other) {
        match children.get_mut(name) {
            Some(ours) => add(ours, theirs),
            None => drop(children.insert(name.clone(), theirs.clone())),
        }
    }
}

/// The members of `set` that `other` also has, or that it lacks. `None` if there are none.
pub(super) fn filter(set: &Value, other: &Value, shared: bool) -> Option<Value> {
    let keep = |(name, child): (&String, &Value)| {
        let kept = match other.get(name) {
            None => (!shared).then(|| child.clone()),
            Some(theirs) if is_leaf(child) => (is_leaf(theirs) == shared).then(|| child.clone()),
            Some(theirs) => filter(child, theirs, shared),
        };
        Some((name.clone(), kept?))
    };
    let kept: Map<_, _> = fields(set).filter_map(keep).collect();
    (!kept.is_empty()).then_some(Value::Object(kept))
}

/// The members of `set` that are present in `object`.
pub(super) fn present_in(set: &Value, object: &Value) -> Value {
    let keep = |(name, child): (&String, &Value)| {
        let value = match name.split_once(':') {
            Some(("f", field)) => object.get(field)?,
            Some((_, identity)) => {
                let identity: Value = serde_json::from_str(identity).ok()?;
                let has_key =
                    |item: &Value| fields(&identity).all(|(key, value)| item.get(key).is_none_or(|own| own == value));
                items(object)
                    .iter()
                    .find(|item| if identity.is_object() { has_key(item) } else { **item == identity })?
            }
            None => object,
        };
        let kept = present_in(child, value);
        (is_leaf(child) || !is_leaf(&kept)).then(|| (name.clone(), kept))
    };
    Value::Object(fields(set).filter_map(keep).collect())
}

/// The set whose one member is at `path`.
pub(super) fn single(path: &[String]) -> Value {
    path.iter().rev().fold(json!({}), |below, name| json!({name: below}))
}

/// Removes the node at `path` with all below it, and the ancestors that only led to it.
pub(super) fn cut(set: &mut Value, path: &[String]) {
    let (Some((name, rest)), Some(children)) = (path.split_first(), set.as_object_mut()) else { return };
    let Some(child) = children.get_mut(name).filter(|child| rest.is_empty() || !is_leaf(child)) else { return };
    cut(child, rest);
    if rest.is_empty() || is_leaf(child) {
        children.remove(name);
    }
}
