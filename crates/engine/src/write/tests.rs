use super::ownership::{displacement, migration, needs_migration};
use super::*;
use crate::sandbox::Sandbox;
use crate::sandbox::objects::{Build, object};

/// Entries of manager and field set. `us` is our apply; the others are updates.
fn owned(entries: &Value) -> Value {
    let entry = |(manager, set): (&String, &Value)| match manager.as_str() {
        "us" => json!({"manager": "argocd-controller", "operation": "Apply", "fieldsV1": set}),
        _ => json!({"manager": manager, "operation": "Update", "fieldsV1": set}),
    };
    let entries: Value = crate::json::fields(entries).map(entry).collect();
    object("v1", "Pod", "a").with(json!({"metadata": {"resourceVersion": "7", "managedFields": entries}}))
}

fn owners_after(patch: &Value) -> Value {
    assert_eq!(patch[0]["value"], "7");
    let name = |entry: &Value| {
        if entry["operation"] == "Apply" { "us".into() } else { entry["manager"].as_str().unwrap().to_owned() }
    };
    items(&patch[1]["value"]).iter().map(|entry| (name(entry), entry["fieldsV1"].clone())).collect()
}

#[test]
fn migration_takes_client_side_fields_and_never_status() {
    let (a, b, both) = (json!({"f:a": {}}), json!({"f:b": {}}), json!({"f:a": {}, "f:b": {}}));
    let status = json!({"f:status": {"f:phase": {}}});
    for (before, after) in [
        (json!({"argocd-controller": a, "kubectl-client-side-apply": b}), Some(json!({"us": both}))),
        (
            json!({"argocd-controller": a.clone().with(status.clone())}),
            Some(json!({"us": a, "argocd-controller": status})),
        ),
        (json!({"us": a, "argocd-controller": status}), None),
        (json!({"us": a, "kubectl-edit": both}), Some(json!({"us": a, "kubectl-edit": b}))),
        (json!({"us": a, "kubectl-edit": b}), None),
        (json!({"us": a, "operator": both}), None),
    ] {
        let live = owned(&before);
        assert_eq!(needs_migration(&live), after.is_some(), "{before}");
        assert_eq!(migration(&live, None).as_ref().map(owners_after), after, "{before}");
    }
    assert_eq!(owners_after(&migration(&owned(&json!({"helm": a})), Some("helm")).unwrap()), json!({"us": a}));
}

#[test]
fn displacement_takes_only_what_clashes_and_only_in_built_in_kinds() {
    let set = |fields| json!({"f:livenessProbe": fields});
    let probe = |fields| json!({"livenessProbe": fields});
    let live = owned(&json!({"other": set(json!({"f:exec": {}, "f:periodSeconds": {}}))}))
        .with(probe(json!({"exec": {}, "periodSeconds": 1})));
    let [pod, custom] = ["", "example.com"].map(|group| ResourceKey::new(group, "Pod", "work", "a"));
    let expected = json!({"us": set(json!({"f:exec": {}})), "other": set(json!({"f:periodSeconds": {}}))});
    assert_eq!(owners_after(&displacement(&pod, &probe(json!({"grpc": {}})), &live).unwrap()), expected);
    assert_eq!(displacement(&pod, &probe(json!({"periodSeconds": 2})), &live), None);
    assert_eq!(displacement(&custom, &probe(json!({"grpc": {}})), &live), None);
}

#[test]
fn a_release_leaves_other_finalizers() {
    let live = json!({"metadata": {"resourceVersion": "7", "finalizers": [HOOK_FINALIZER, "theirs"]}});
    assert_eq!(release(&live), json!({"metadata": {"resourceVersion": "7", "finalizers": ["theirs"]}}));
}

#[test]
fn a_created_namespace_has_its_metadata_and_no_mark() {
    let policy = json!({"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "blue"}}}});
    let metadata = &namespace(&Sandbox::new([]).with_spec(policy).app.spec)["metadata"];
    assert_eq!(*metadata, json!({"name": "work", "labels": {"team": "blue"}}));
}
