//! Reading and reshaping JSON.

use argosy_model::application::Application;
pub use argosy_model::json::apply_patch;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Reads `value`, taking null fields as absent. An error names the field, from `path` on.
pub(crate) fn read<T: DeserializeOwned>(mut value: Value, path: &str) -> Result<T, String> {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        None => format!("{path}: {}", error.inner()),
        Some(_) => format!("{path}.{}: {}", error.path(), error.inner()),
    })
}

/// An Application's spec with what is empty left out, so that equal meanings are equal values.
pub fn normal_spec(spec: &Value) -> Result<Value, String> {
    let app = Application::from_value(json!({"metadata": {}, "spec": spec})).map_err(|error| error.to_string())?;
    let mut spec = app.malformed.map_or(Ok(app.spec), Err)?;
    spec.project = spec.project_name().to_owned();
    let kustomizations = spec.source.iter_mut().chain(&mut spec.sources).filter_map(|source| source.kustomize.as_mut());
    kustomizations.flat_map(|kustomize| &mut kustomize.patches).for_each(drop_empty_text);
    Ok(json!(spec))
}

fn drop_empty_text(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| field != "");
        fields.values_mut().for_each(drop_empty_text);
    }
}

/// The RFC 7386 patch that turns `old` into `new`, or `None` if they are the same. A null field counts as absent.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let change = |key: &String| Some((key.clone(), merge_patch(&old[key], &new[key])?));
    let removed = old_fields.keys().filter(|key| !new_fields.contains_key(*key));
    let patch: Map<_, _> = new_fields.keys().chain(removed).filter_map(change).collect();
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => random.u8(..3).into(),
            1 => json!([random.bool()]),
            _ => (0..random.u8(..4)).map(|_| (random.char('a'..='c'), random_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn a_patch_turns_any_value_into_any_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut old, new) = (random_value(&mut random, 3), random_value(&mut random, 3));
            let patch = merge_patch(&old, &new);
            assert_eq!(patch.is_none(), old == new);
            patch.into_iter().for_each(|patch| apply_patch(&mut old, patch));
            assert_eq!(old, new);
        }
    }
}
