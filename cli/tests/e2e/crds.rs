//! `argosy crds`, which the shared control plane has installed.

use std::process::Command;

use crate::world::*;

#[test]
fn unknown_fields_are_kept() {
    let w = World::new();
    let novel = json!({"deep": [{"er": 1}]});
    for kind in ["Application", "AppProject", "ApplicationSet"] {
        let stored =
            w.control.apply(&object(ARGO_API, kind, "a").with(json!({"spec": {"novel": novel}, "novel": novel})));
        assert_eq!([&stored["spec"]["novel"], &stored["novel"]], [&novel; 2], "{kind}");
    }
}

#[test]
fn only_sets_have_a_status_subresource() {
    let w = World::new();
    for (kind, has_subresource) in [("Application", false), ("AppProject", false), ("ApplicationSet", true)] {
        let stored = w.control.apply(&object(ARGO_API, kind, "a").with(json!({"spec": {}, "status": {"novel": 1}})));
        assert_eq!(stored["status"].is_null(), has_subresource, "{kind}");
        assert_eq!(w.cluster.patch_status(&stored, &json!({"novel": 2})).is_ok(), has_subresource, "{kind}");
    }
}

#[test]
fn kubectl_knows_the_short_names_and_columns() {
    let w = World::new();
    let status = json!({"sync": {"status": "Synced", "revision": "abc"}, "health": {"status": "Degraded"}});
    let app = w.app_with("web", json!({"status": status}));
    let get = |kinds| w.cluster.kubectl(&["get", kinds, "--output=wide", "--namespace", &w.control.name]).unwrap();
    let table = get("app").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        table,
        format!("NAME SYNC STATUS HEALTH STATUS REVISION PROJECT {} Synced Degraded abc default", app.name)
    );
    assert!(get("appproj,appset").contains("default"));
}

#[test]
fn json_is_one_array_and_an_unknown_format_is_an_error() {
    let crds = |format| Command::new(ARGOSY).args(["crds", "-o", format]).output().unwrap();
    let listed: Vec<Value> = serde_json::from_slice(&crds("json").stdout).unwrap();
    let kinds: Vec<_> = listed.iter().map(|crd| &crd["spec"]["names"]["kind"]).collect();
    assert_eq!(kinds, ["Application", "AppProject", "ApplicationSet"]);
    assert_eq!(crds("xml").status.code(), Some(2));
}
