//! Hides a Secret's values, and leaves visible only which of them differ.

use std::collections::HashMap;

use serde_json::Value;

use crate::desired::{LAST_APPLIED, fold_string_data};
use crate::fields::text;

/// Masks those of an object's `versions` that are Secrets: their data, their last-applied annotation, and these
/// `annotations`. A key's first value becomes 8 plus signs and each other value 4 more, which is valid base64.
pub fn mask_secrets<'a>(versions: impl IntoIterator<Item = &'a mut Value>, annotations: &[String]) {
    let mut seen = HashMap::<String, Vec<Value>>::new();
    let mut mask = |place: String, value: &mut Value| {
        let earlier = seen.entry(place).or_default();
        let rank = earlier.iter().position(|other| other == value).unwrap_or(earlier.len());
        let hidden = std::mem::replace(value, "++++".repeat(2 + rank).into());
        if rank == earlier.len() {
            earlier.push(hidden);
        }
    };
    let is_secret = |object: &Value| object["kind"] == "Secret" && !text(&object["apiVersion"]).contains('/');
    for secret in versions.into_iter().filter(|object| is_secret(object)).filter_map(Value::as_object_mut) {
        if secret.get("stringData").and_then(Value::as_object).is_some_and(|plain| plain.values().all(Value::is_string))
        {
            fold_string_data(secret);
        }
        for part in ["data", "stringData"] {
            match secret.get_mut(part) {
                None | Some(Value::Null) => {}
                Some(Value::Object(values)) => {
                    values.iter_mut().for_each(|(key, value)| mask(format!("{part}.{key}"), value));
                }
                Some(malformed) => mask(part.to_owned(), malformed),
            }
        }
        let present = secret.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations")?.as_object_mut());
        for (name, value) in present.into_iter().flatten() {
            if name == LAST_APPLIED || annotations.contains(name) {
                mask(format!("annotations.{name}"), value);
            }
        }
    }
}
