use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::desired::LAST_APPLIED;
use crate::live::Change;
use crate::sandbox::Sandbox;
use crate::sandbox::objects::*;
use crate::write::Write;

fn pod(spec: Value) -> Value {
    object("v1", "Pod", "a").with(json!({"spec": spec}))
}

fn manifest(spec: Value, rule: Value) -> Arc<Manifest> {
    let rules = json!({"ignoreDifferences": [rule.with(json!({"kind": "Pod"}))]});
    Sandbox::new([pod(spec)]).with_spec(rules).desired().manifests.remove(0)
}

/// `ours` and `theirs` are the field sets below `spec`.
fn live(spec: Value, ours: Value, theirs: Value) -> Value {
    let entry = |manager, operation, set| json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": {"f:spec": set}});
    let entries = [entry(FIELD_MANAGER, "Apply", ours), entry("scaler", "Update", theirs)];
    let entries: Vec<_> = entries.into_iter().filter(|entry| entry["fieldsV1"]["f:spec"] != json!({})).collect();
    manifest(spec, json!({})).body().with(json!({"metadata": {"managedFields": entries}}))
}

fn doubt(manifest: &Manifest, live: &Value) -> Option<String> {
    match judge(manifest, live, None).1 {
        Verdict::Same => None,
        Verdict::InDoubt(drift) | Verdict::Differs(drift) => Some(drift.to_string()),
        Verdict::Error(message) => panic!("{message}"),
    }
}

#[test]
fn what_the_proof_accepts_and_where_it_doubts() {
    let (x, none) = (|| json!({"f:x": {}}), || json!({}));
    let env = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
    let owned = |names: &[&str]| {
        let item = |name| (format!("k:{}", json!({"name": name})), json!({".": {}, "f:name": {}}));
        json!({"f:env": names.iter().map(item).collect::<Value>()})
    };
    let cpu = |amount| json!({"limits": {"cpu": amount}});
    for (wanted, found, ours, theirs, expected) in [
        (json!({"x": 1}), json!({"x": 1, "default": 2}), x(), none(), None),
        (json!({"x": 1}), json!({"x": 2}), none(), x(), Some("spec.x, set by scaler")),
        (none(), json!({"x": 1}), x(), none(), Some("spec.x")),
        (json!({"x": {"a": 1}}), json!({"x": {"a": 1, "b": 2}}), x(), none(), Some("spec.x")),
        (json!({"x": false}), none(), x(), none(), None),
        (json!({"x": false}), none(), json!({"f:y": {}}), none(), Some("spec.x")),
        (cpu("1000m"), cpu("1"), json!({"f:limits": {"f:cpu": {}}}), none(), None),
        (env(&["A", "B"]), env(&["A", "C", "B"]), owned(&["A", "B"]), owned(&["C"]), None),
        (env(&["B", "A"]), env(&["A", "B"]), owned(&["A", "B"]), none(), Some("spec.env")),
        (env(&["A"]), env(&["A", "B"]), owned(&["A", "B"]), none(), Some("spec.env")),
    ] {
        let case = format!("{wanted} {found}");
        assert_eq!(doubt(&manifest(wanted, none()), &live(found, ours, theirs)).as_deref(), expected, "{case}");
    }
}

#[test]
fn ignored_fields_are_not_compared_and_can_keep_their_live_values() {
    let scaled = live(json!({"x": 6, "y": 1}), json!({"f:y": {}}), json!({"f:x": {}}));
    for rule in [
        json!({"jsonPointers": ["/spec/x"]}),
        json!({"jqPathExpressions": [".spec | select(.x > 0).x"]}),
        json!({"managedFieldsManagers": ["scaler"]}),
    ] {
        assert_eq!(doubt(&manifest(json!({"x": 1, "y": 1}), rule.clone()), &scaled), None);
        let next = manifest(json!({"x": 1, "y": 2}), rule);
        assert_eq!(doubt(&next, &scaled).as_deref(), Some("spec.y"));
        let record = Sandbox::new([]).record(&next.key, &scaled, Some(&next));
        let body = Write::probe(next, Some(Arc::new(record))).body(Some(&scaled)).unwrap();
        assert_eq!(body["spec"], json!({"x": 6, "y": 2}));
    }
}

#[test]
fn a_bad_jq_path_is_an_error_and_never_a_verdict() {
    let rule = |path| json!({"jqPathExpressions": [path]});
    let found = live(json!({"x": 1}), json!({"f:x": {}}), json!({}));
    let verdict = judge(&manifest(json!({"x": 1}), rule("def f: 1 + f; f")), &found, None).1;
    assert!(matches!(verdict, Verdict::Error(cause) if cause.contains("def f")));
    let invalid = Sandbox::new([]).with_spec(json!({"ignoreDifferences": [rule(".a[")]})).place();
    assert!(invalid.unwrap_err().message.contains("`.a[` is not valid"));
}

#[test]
fn pointers_and_jq_paths_are_removed_together() {
    let mut value = json!({"a/b": 1, "list": [0, 1, 2, 3], "kept": true});
    remove_selected(&mut value, &["/a~1b".into(), "/list/0".into(), "/absent".into()], &[".list[2:]".into()]).unwrap();
    assert_eq!(value, json!({"list": [1], "kept": true}));
}

#[test]
fn only_a_relevant_event_is_a_change() {
    let manifest = manifest(json!({"x": 1}), json!({}));
    let record = |change| {
        let object = live(json!({"x": 1}), json!({"f:x": {}}), json!({})).with(change);
        Sandbox::new([]).record(&manifest.key, &object, Some(&manifest))
    };
    for (change, expected) in [
        (json!({"metadata": {"resourceVersion": "9", "annotations": {"beat": "1"}}, "spec": {"y": 1}}), None),
        (json!({"status": {"heartbeat": 1}}), None),
        (json!({"status": {"phase": "Succeeded"}}), Some(Change::Health)),
        (json!({"spec": {"x": 2}}), Some(Change::Fields)),
        (json!({"metadata": {"uid": "new"}}), Some(Change::Created)),
    ] {
        assert_eq!(Change::between(Some(&record(json!({}))), Some(&record(change.clone()))), expected, "{change}");
    }
}

#[test]
fn a_verdict_on_a_client_side_field_ends_with_that_field() {
    let (manifest, old) = (manifest(json!({"x": 1}), json!({})), json!({"x": 1, "y": 1}));
    let annotation = json!({"metadata": {"annotations": {LAST_APPLIED: pod(old.clone()).to_string()}}});
    let (projection, verdict) =
        judge(&manifest, &live(old, json!({}), json!({"f:x": {}, "f:y": {}})).with(annotation), None);
    assert!(matches!(verdict, Verdict::Differs(_)));
    let synced = live(json!({"x": 1}), json!({"f:x": {}}), json!({}));
    assert_eq!(judge(&manifest, &synced, Some((projection, &verdict))).1, Verdict::Same);
}

#[test]
fn an_earlier_instance_label_stands_for_the_tracking_id() {
    let manifest = manifest(json!({"x": 1}), json!({}));
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}});
    let applied = live(json!({"x": 1}), json!({"f:x": {}}), json!({}));
    let unmarked = applied.clone().with(json!({"metadata": {"annotations": null}}));
    assert!(doubt(&manifest, &unmarked).is_some() && !is_confirmed(&manifest, &unmarked, &applied));
    let labelled = unmarked.with(label.clone());
    assert!(doubt(&manifest, &labelled).is_none() && is_confirmed(&manifest, &labelled, &applied.with(label)));
}
