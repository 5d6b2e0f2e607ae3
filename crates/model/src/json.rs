//! Reading and patching JSON that has no type of its own.

use serde_json::{Map, Value};

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but an array.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// RFC 7386.
pub fn apply_patch(target: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else { return *target = patch };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (key, change) in changes {
        match change {
            Value::Null => drop(fields.remove(&key)),
            change => apply_patch(fields.entry(key).or_insert(Value::Null), change),
        }
    }
    *target = fields.into();
}
