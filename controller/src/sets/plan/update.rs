//! What must change in an Application for it to be as its set wants it.

use std::collections::BTreeSet;

use argosy_engine::diff::remove_selected;
use argosy_generators::set::Spec;
use argosy_generators::{merge_patch, normal_spec};
use argosy_kubernetes::control::EXECUTOR_ANNOTATION;
use argosy_model::application::{Metadata, REFRESH_ANNOTATION};
use argosy_model::json::items;
use argosy_model::settings::SetSettings;
use serde_json::{Map, Value, json};

use super::brake::APPROVAL;

/// Other controllers and users talk to an Application through these.
const KEPT_ANNOTATIONS: [&str; 5] = [
    "notified.notifications.argoproj.io",
    "argocd.argoproj.io/hydrate",
    REFRESH_ANNOTATION,
    EXECUTOR_ANNOTATION,
    APPROVAL,
];
const HOOK_FINALIZERS: [&str; 2] =
    ["pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io"];

pub(in crate::sets) struct Rules<'a> {
    pub(in crate::sets) set: &'a Metadata,
    pub(in crate::sets) spec: &'a Spec,
    pub(in crate::sets) settings: &'a SetSettings,
}

impl Rules<'_> {
    fn owner(&self) -> Value {
        json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": self.set.name, "uid": self.set.uid,
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    pub(in crate::sets) fn creation(&self, mut wanted: Value) -> Value {
        (wanted["apiVersion"], wanted["kind"]) = ("argoproj.io/v1alpha1".into(), "Application".into());
        wanted["metadata"]["ownerReferences"] = json!([self.owner()]);
        wanted
    }

    /// The merge patch, if one is needed. It adopts an Application that nothing else controls.
    pub(in crate::sets) fn patch(&self, name: &str, live: &Value, wanted: &Value) -> Result<Option<Value>, String> {
        let mut target =
            json!({"metadata": self.metadata(&live["metadata"], &wanted["metadata"])?, "spec": wanted["spec"]});
        let rules =
            self.spec.ignore_application_differences.iter().filter(|rule| rule.name.is_empty() || rule.name == name);
        let pointers: Vec<_> = rules.clone().flat_map(|rule| rule.json_pointers.clone()).collect();
        let jq_paths: Vec<_> = rules.flat_map(|rule| rule.jq_path_expressions.clone()).collect();
        if !(pointers.is_empty() && jq_paths.is_empty()) {
            let compared = |app: &Value| {
                let mut app = app.clone();
                app["metadata"]["name"] = name.into();
                remove_selected(&mut app, &pointers, &jq_paths)
                    .map_err(|cause| format!("ignoreApplicationDifferences: {cause}"))?;
                app.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("name"));
                Ok::<_, String>(app)
            };
            let (owners, live_compared) = (target["metadata"]["ownerReferences"].clone(), compared(live)?);
            target = compared(&target)?;
            if tidy(&target)? == tidy(&live_compared)? && owners == live["metadata"]["ownerReferences"] {
                return Ok(None);
            }
            restore(&mut target, live, &live_compared);
            target["metadata"]["ownerReferences"] = owners;
        }
        Ok(merge_patch(live, &tidy(&target)?))
    }

    fn metadata(&self, live: &Value, wanted: &Value) -> Result<Value, String> {
        let map = |field: &str, kept: Vec<&str>| {
            let mut map = wanted[field].as_object().cloned().unwrap_or_default();
            // In a template it asks for one refresh, not for one after another.
            map.remove(REFRESH_ANNOTATION);
            map.extend(kept.into_iter().filter_map(|key| Some((key.to_owned(), live[field].get(key)?.clone()))));
            map
        };
        let (own, global) = (&self.spec.preserved_fields, self.settings);
        let annotations = own.annotations.iter().chain(&global.preserved_annotations).map(String::as_str);
        let labels = own.labels.iter().chain(&global.preserved_labels).map(String::as_str);

        let [had, mut finalizers] =
            [live, wanted].map(|it| items(&it["finalizers"]).iter().filter_map(Value::as_str).collect::<Vec<_>>());
        let is_hook = |finalizer: &&str| HOOK_FINALIZERS.iter().any(|hook| finalizer.starts_with(hook));
        let hooks: Vec<_> = had.iter().copied().filter(is_hook).filter(|hook| !finalizers.contains(hook)).collect();
        finalizers.extend(hooks);
        let is_same = BTreeSet::from_iter(&finalizers) == BTreeSet::from_iter(&had);
        Ok(json!({
            "annotations": map("annotations", annotations.chain(KEPT_ANNOTATIONS).collect()),
            "labels": map("labels", labels.collect()),
            "finalizers": if is_same { had } else { finalizers },
            "ownerReferences": self.owners(items(&live["ownerReferences"]))?,
        }))
    }

    fn owners(&self, live: &[Value]) -> Result<Vec<Value>, String> {
        let is_namesake = |owner: &Value| owner["kind"] == "ApplicationSet" && owner["name"] == self.set.name;
        match live.iter().find(|owner| owner["controller"] == true) {
            Some(owner) if owner["uid"] == self.set.uid => Ok(live.to_vec()),
            Some(owner) if !is_namesake(owner) => Err(format!(
                "it is already owned by the {} {}",
                owner["kind"].as_str().unwrap_or_default(),
                owner["name"]
            )),
            _ => Ok(live.iter().filter(|owner| !is_namesake(owner)).cloned().chain([self.owner()]).collect()),
        }
    }
}

/// As the API server would store it.
fn tidy(app: &Value) -> Result<Value, String> {
    let mut metadata = app["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|_, field| ![json!({}), json!([])].contains(field));
    Ok(json!({"metadata": metadata, "spec": normal_spec(&app["spec"])?}))
}

/// Puts into `target` what `whole` has and `compared` lacks. A merge patch replaces a list whole, and would otherwise
/// take the ignored parts of its items away.
fn restore(target: &mut Value, whole: &Value, compared: &Value) {
    match (whole, compared) {
        _ if whole == compared => {}
        (Value::Object(whole), Value::Object(compared)) => {
            if target.is_null() {
                *target = Map::new().into();
            }
            let Some(target) = target.as_object_mut() else { return };
            for (key, value) in whole.iter().filter(|(key, value)| compared.get(*key) != Some(value)) {
                match compared.get(key) {
                    Some(part) => restore(target.entry(key).or_insert(Value::Null), value, part),
                    None => drop(target.insert(key.clone(), value.clone())),
                }
            }
            target.retain(|_, value| !value.is_null());
        }
        (Value::Array(whole), Value::Array(compared)) if whole.len() == compared.len() => {
            let identity = |item: &Value| ["name", "repoURL", "chart", "ref"].map(|field| item[field].clone());
            let mut unmatched: Vec<_> = whole.iter().zip(compared).collect();
            for item in target.as_array_mut().into_iter().flatten() {
                if let Some(at) = unmatched.iter().position(|(_, compared)| identity(compared) == identity(item)) {
                    let (whole, compared) = unmatched.remove(at);
                    restore(item, whole, compared);
                }
            }
        }
        (Value::Array(whole), Value::Array(compared)) => {
            let mut all = items(target).to_vec();
            for (at, ignored) in whole.iter().enumerate().filter(|(_, item)| !compared.contains(item)) {
                all.insert(at.min(all.len()), ignored.clone());
            }
            *target = all.into();
        }
        _ => {}
    }
}

/// The first field that a merge patch sets. What it only removes does not count.
pub(in crate::sets) fn first_field_set(patch: &Value) -> Option<String> {
    match patch {
        Value::Null => None,
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().find_map(|(key, value)| Some(format!(".{key}{}", first_field_set(value)?)))
        }
        _ => Some(String::new()),
    }
}
