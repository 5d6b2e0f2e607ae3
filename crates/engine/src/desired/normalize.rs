//! Rewrites a manifest into the form in which server-side apply does what its author means.

use std::collections::HashSet;

use argosy_model::resource::ResourceKey;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use crate::fields::{items, text};
use crate::json::map_mut;
use crate::kinds::is_built_in;

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An exported object carries these; the server refuses them when stale.
const SET_BY_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(crate) fn normalize(manifest: &mut Value, key: &ResourceKey) {
    if is_built_in(&key.group) && !key.is_crd() {
        tidy(manifest);
    }
    let Some(object) = manifest.as_object_mut() else { return };
    object.remove("status");
    if key.is_secret() {
        fold_string_data(object);
    }
    // Applying them would wipe what the aggregation has gathered.
    if key.is("rbac.authorization.k8s.io", "ClusterRole") && object.contains_key("aggregationRule") {
        object.remove("rules");
    }

    let metadata = map_mut(object, "metadata");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(LAST_APPLIED);
    }
    // An empty collection here makes the server write a custom resource at every apply.
    metadata.retain(|name, value| {
        tidy(value);
        let is_empty = match value {
            Value::Object(fields) => fields.is_empty(),
            Value::Array(items) => items.is_empty(),
            other => other.is_null(),
        };
        !is_empty && !SET_BY_SERVER.contains(&name.as_str())
    });
    metadata.insert("name".into(), key.name.as_str().into());
    match key.namespace.as_str() {
        "" => metadata.remove("namespace"),
        namespace => metadata.insert("namespace".into(), namespace.into()),
    };
}

/// Drops nulls, and the duplicates that only client-side apply accepts.
pub(crate) fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            tidy(field);
            match (name.as_str(), &mut *field) {
                ("env" | "imagePullSecrets" | "secrets", Value::Array(items)) => keep_last(items, "name"),
                ("volumeMounts", Value::Array(items)) => keep_last(items, "mountPath"),
                ("ports", Value::Array(items)) => keep_last(items, "containerPort"),
                ("hostAliases", Value::Array(items)) => join_aliases(items),
                _ => {}
            }
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}

fn keep_last(items: &mut Vec<Value>, key: &str) {
    let mut seen = HashSet::new();
    items.reverse();
    items.retain(|item| {
        let protocol = item["protocol"].as_str().unwrap_or("TCP").to_owned();
        item.get(key).is_none_or(|key| seen.insert((key.to_string(), protocol)))
    });
    items.reverse();
}

/// Each entry for an address adds names, so none may be dropped.
fn join_aliases(aliases: &mut Vec<Value>) {
    for alias in std::mem::take(aliases) {
        let same = aliases.iter_mut().find(|earlier| earlier["ip"] == alias["ip"]);
        match same.and_then(|earlier| earlier.get_mut("hostnames")?.as_array_mut()) {
            Some(names) => names.extend_from_slice(items(&alias["hostnames"])),
            None => aliases.push(alias),
        }
    }
}

/// The server never stores `stringData`, so owning it would hide both tampering and removed keys.
pub(crate) fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(Value::Object(plain)) = secret.remove("stringData") else { return };
    for (name, value) in plain {
        map_mut(secret, "data").insert(name, BASE64_STANDARD.encode(text(&value)).into());
    }
}

/// The server would quote such a value in its refusal.
pub(crate) fn check_secret(secret: &Value) -> Result<(), String> {
    for part in ["data", "stringData"] {
        match &secret[part] {
            Value::Null => {}
            Value::Object(values) => {
                if let Some((name, _)) = values.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
                    return Err(format!("{part}.{name} is not text; put its value in quotes"));
                }
            }
            _ => return Err(format!("{part} is not a map")),
        }
    }
    Ok(())
}
