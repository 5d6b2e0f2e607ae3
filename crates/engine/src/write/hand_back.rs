//! The annotation from which Argo CD's client-side diff and apply learn that git has dropped a field.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::desired::{LAST_APPLIED, Manifest};
use crate::diff::last_applied;
use crate::diff::owners::{Owners, UNRECORDED, entries, is_our_apply};
use crate::fields::text;
use crate::json::fields;
use crate::tracking::{INSTALLATION_ID, TRACKING_ID};

/// What the API server allows all annotations of an object together.
const ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq)]
pub enum Restoration {
    NotNeeded,
    /// A merge patch, for this very version of the object.
    Patch(Value),
    TooLarge,
}

/// Whether we wrote the object last, and Argo CD would apply it client-side.
pub fn is_due(manifest: &Manifest, live: &Value) -> bool {
    manifest.is_compared()
        && manifest.options().server_side != Some(true)
        && entries(live).iter().any(is_our_apply)
        && (last_applied(live, &manifest.key).is_none() || has_unrecorded_annotation(live))
}

/// Such an annotation is older than our first apply, and stays where migration is turned off.
fn has_unrecorded_annotation(live: &Value) -> bool {
    let unrecorded = Owners::of(entries(live).iter().filter(|entry| entry["manager"] == UNRECORDED));
    !unrecorded.field("metadata").field("annotations").field(LAST_APPLIED).is_empty()
}

/// `is_current` says that `live` is what `manifest` makes it. Otherwise git may have dropped fields since they were
/// applied, and only `managedFields` still knows them. That is second best, as it cannot tell what we wrote from the
/// defaults that the server put inside an atomic value.
pub fn restoration(manifest: &Manifest, live: &Value, is_current: bool) -> Restoration {
    let mut applied = if is_current { manifest.body() } else { as_applied(live) };
    if let Some(Value::Object(metadata)) = applied.get_mut("metadata") {
        drop_unwanted_marks(manifest, metadata);
    }
    if manifest.key.is_secret() && manifest.parse()["data"].is_null() {
        spare_foreign_keys(&mut applied, live);
    }
    let annotation = format!("{applied}\n");
    let annotations = &live["metadata"]["annotations"];
    let others = fields(annotations).filter(|(name, _)| *name != LAST_APPLIED);
    let taken: usize = others.map(|(name, value)| name.len() + text(value).len()).sum();
    if annotations[LAST_APPLIED] == *annotation {
        Restoration::NotNeeded
    } else if taken + LAST_APPLIED.len() + annotation.len() <= ANNOTATION_BYTES {
        let version = &live["metadata"]["resourceVersion"];
        Restoration::Patch(json!({"metadata": {"resourceVersion": version, "annotations": {LAST_APPLIED: annotation}}}))
    } else if manifest.options().replace == Some(true) {
        Restoration::NotNeeded
    } else {
        Restoration::TooLarge
    }
}

/// Argo CD marks no CRD, and would take our marks for fields that git has dropped.
fn drop_unwanted_marks(manifest: &Manifest, metadata: &mut Map<String, Value>) {
    let mut unwanted = vec![("annotations", LAST_APPLIED)];
    if manifest.key.is_crd() {
        unwanted.extend([("annotations", TRACKING_ID), ("annotations", INSTALLATION_ID)]);
        let label = manifest.setting.tracking.instance_label_key.as_str();
        let is_mark = metadata.get("labels").is_some_and(|labels| labels[label] == *manifest.setting.instance);
        unwanted.extend(is_mark.then_some(("labels", label)));
    }
    for (map, name) in unwanted {
        metadata.get_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(name));
    }
    metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
}

/// Where git has only `stringData`, a client-side apply would take `data` for dropped, and delete all its keys.
fn spare_foreign_keys(secret: &mut Value, live: &Value) {
    if fields(&live["data"]).any(|(name, _)| secret["data"].get(name).is_none())
        && let Some(data) = secret.as_object_mut().and_then(|object| object.remove("data"))
    {
        let plain = fields(&data).map(|(name, value)| {
            let bytes = BASE64_STANDARD.decode(text(value)).unwrap_or_default();
            (name.clone(), Value::String(String::from_utf8_lossy(&bytes).into_owned()))
        });
        secret["stringData"] = Value::Object(plain.collect());
    }
}

fn as_applied(live: &Value) -> Value {
    let mut applied = owned(live, &Owners::of(entries(live)));
    for field in ["apiVersion", "kind"] {
        applied[field] = live[field].clone();
    }
    for field in ["name", "namespace"].into_iter().filter(|field| live["metadata"][field].is_string()) {
        applied["metadata"][field] = live["metadata"][field].clone();
    }
    applied
}

fn owned(live: &Value, owners: &Owners) -> Value {
    match live {
        Value::Object(present) if owners.merge_fields() => {
            let field = |name: &str| Some((name.to_owned(), owned(present.get(name)?, &owners.field(name))));
            Value::Object(owners.our_fields().filter_map(field).collect())
        }
        Value::Array(items) if let Some(list) = owners.list() => {
            list.relevant(items, &[]).iter().map(|item| owned(item.live, &item.owners)).collect()
        }
        whole => whole.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_applied_is_what_we_own() {
        let container = json!({".": {}, "f:name": {}, "f:args": {}});
        let ours = json!({
            "f:metadata": {"f:labels": {"f:dropped": {}}},
            "f:spec": {"f:nodeSelector": {}, "f:containers": {r#"k:{"name":"web"}"#: container}},
        });
        let theirs = json!({"f:spec": {"f:containers": {r#"k:{"name":"injected"}"#: {"f:name": {}}}}});
        let managed = json!([
            {"manager": "argocd-controller", "operation": "Apply", "fieldsV1": ours},
            {"manager": "mesh", "operation": "Update", "fieldsV1": theirs},
        ]);
        let containers = json!([{"name": "injected"}, {"name": "web", "args": ["a"], "imagePullPolicy": "Always"}]);
        let live = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "p", "uid": "1", "labels": {"dropped": "x", "foreign": "y"}, "managedFields": managed},
            "spec": {"nodeSelector": {"zone": "a"}, "dnsPolicy": "Default", "containers": containers},
            "status": {"phase": "Running"},
        });
        let expected = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "p", "labels": {"dropped": "x"}},
            "spec": {"nodeSelector": {"zone": "a"}, "containers": [{"name": "web", "args": ["a"]}]},
        });
        assert_eq!(as_applied(&live), expected);
    }
}
