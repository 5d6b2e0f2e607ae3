//! An entry of an application's managed resources: Argo CD's `ResourceDiff`.

use argosy_model::status::ResourceStatus;
use serde_json::{Map, Value, json};

use crate::changes::{Outlook, Portrait};
use crate::desired::LAST_APPLIED;
use crate::fields::items;
use crate::json::{counterpart, map_mut};

pub fn managed_resource(status: &ResourceStatus, portrait: Portrait) -> Value {
    let Portrait { outlook, live, manifest, mut before, mut after, .. } = portrait;
    // `argocd app diff` compares by itself, and sees a removed field only if this annotation has it.
    if let (Some(old), Some(new), Some(manifest)) = (&mut before, &mut after, &manifest)
        && removes(old, new)
    {
        let annotation = Value::from(from_git(old, new, manifest).to_string());
        for side in [old, new].into_iter().filter_map(Value::as_object_mut) {
            map_mut(map_mut(side, "metadata"), "annotations").insert(LAST_APPLIED.into(), annotation.clone());
        }
    }
    let text = |state: Option<Value>| state.unwrap_or_default().to_string();
    json!({
        "group": status.group,
        "kind": status.kind,
        "namespace": status.namespace,
        "name": status.name,
        "hook": status.status.is_none(),
        "modified": matches!(outlook, Outlook::Create | Outlook::Change | Outlook::Prune),
        "resourceVersion": live.as_ref().and_then(|live| live["metadata"]["resourceVersion"].as_str()).unwrap_or(""),
        "liveState": text(live),
        "targetState": text(manifest),
        "normalizedLiveState": text(before),
        "predictedLiveState": text(after),
    })
}

fn removes(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().any(|(name, old)| new.get(name).is_none_or(|new| removes(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            (0..old.len()).any(|index| counterpart(old, index, new).is_none_or(|at| removes(&old[index], &new[at])))
        }
        _ => false,
    }
}

/// The parts of `old` that the manifest has or that a sync removes: all but defaults and the fields of others.
fn from_git(old: &Value, new: &Value, manifest: &Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let part = |(name, old): (&String, &Value)| match (new.get(name), manifest.get(name)) {
                (Some(new), None) if !removes(old, new) => None,
                (new, _) => Some((name.clone(), from_git(old, new.unwrap_or(&Value::Null), &manifest[name]))),
            };
            old.iter().filter_map(part).collect::<Map<_, _>>().into()
        }
        (Value::Array(old), Value::Array(new)) => {
            let wanted = items(manifest);
            let part = |index| match counterpart(old, index, new) {
                Some(at) => Some(from_git(&old[index], &new[at], &wanted[counterpart(new, at, wanted)?])),
                None => Some(old[index].clone()),
            };
            (0..old.len()).filter_map(part).collect()
        }
        _ => old.clone(),
    }
}
