//! Reads fields of live objects, where an absent field means its zero value.

use serde_json::Value;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Of a status or a condition. Argo Rollouts writes it as text.
pub(crate) fn observed_generation(holder: &Value) -> Option<i64> {
    let value = &holder["observedGeneration"];
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
