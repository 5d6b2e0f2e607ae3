//! An entry of an application's managed resources: Argo CD's `ResourceDiff`.

use serde_json::{Map, Value, json};

use crate::changes::{Outlook, Portrait, Subject};
use crate::desired::LAST_APPLIED;
use crate::diff::prediction::unselected;
use crate::fields::items;
use crate::json::{counterpart, map_mut};

pub fn managed_resource(subject: &Subject, portrait: Portrait) -> Value {
    let Portrait { outlook, live, manifest, mut before, mut after, .. } = portrait;
    let Subject { status, object } = subject;
    // `argocd app diff` compares the manifest with `before` by itself. Of what is not compared, it can find only what
    // pointers and jq paths select, and would show the rest as added.
    if let (Some(old), Some(new), Some(body), Some(rules)) = (&mut before, &mut after, &manifest, &object.manifest) {
        fill(old, new, &unselected(rules, body.clone()));
    }
    // It sees a removed field only if this annotation has it.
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

/// Gives both sides the fields of `wanted` that neither has.
fn fill(old: &mut Value, new: &mut Value, wanted: &Value) {
    match (old, new, wanted) {
        (Value::Object(old), Value::Object(new), Value::Object(wanted)) => {
            for (name, value) in wanted.iter().filter(|(_, value)| !value.is_null()) {
                if !old.contains_key(name) && !new.contains_key(name) {
                    old.insert(name.clone(), value.clone());
                    new.insert(name.clone(), value.clone());
                } else if let (Some(old), Some(new)) = (old.get_mut(name), new.get_mut(name)) {
                    fill(old, new, value);
                }
            }
        }
        (Value::Array(old), Value::Array(new), Value::Array(wanted)) => {
            for (index, item) in wanted.iter().enumerate() {
                let places = counterpart(wanted, index, old).zip(counterpart(wanted, index, new));
                if let Some((in_old, in_new)) = places {
                    fill(&mut old[in_old], &mut new[in_new], item);
                }
            }
        }
        _ => {}
    }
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
