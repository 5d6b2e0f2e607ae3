//! Reads fields of live objects, where an absent field means its zero value.

pub(crate) use argosy_model::json::{items, text};
use serde_json::Value;

pub(crate) fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

/// Of a status or a condition. Argo Rollouts writes it as text.
pub(crate) fn observed_generation(holder: &Value) -> Option<i64> {
    let value = &holder["observedGeneration"];
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
