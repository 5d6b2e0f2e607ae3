//! An application that is synced on request, and the status that Argo CD's tools read.

use jiff::Timestamp;

use crate::world::*;

#[track_caller]
fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn ingress(name: &str, host: &str) -> Value {
    let backend = json!({"service": {"name": name, "port": {"number": 80}}});
    let paths = json!([{"path": "/shop", "pathType": "Prefix", "backend": backend}]);
    let spec =
        json!({"tls": [{"hosts": [host], "secretName": name}], "rules": [{"host": host, "http": {"paths": paths}}]});
    object("networking.k8s.io/v1", "Ingress", name).with(json!({"spec": spec}))
}

#[test]
fn the_status_tells_each_stage_from_missing_to_healthy() {
    let w = World::new();
    let (web, entrance, settings) = (deployment("web"), ingress("web", "shop.example.com"), config_map("web", "one"));
    let commit = w.commit(files! {"web/all.yaml" => [&web, &entrance, &settings]});
    w.start();
    let app = w.app("web");
    let spec = app.live()["spec"].take();

    let missing = app.until_status(json!({
        "sync": {
            "status": "OutOfSync",
            "revision": commit,
            "comparedTo": {"source": spec["source"], "destination": spec["destination"]},
        },
        "health": {"status": "Missing"},
        "sourceType": "Directory",
        "conditions": null,
        "history": null,
        "operationState": null,
    }));
    assert_covers(
        &app.resource("Deployment", "web"),
        json!({"group": "apps", "version": "v1", "namespace": w.work.name, "status": "OutOfSync", "health": {"status": "Missing"}}),
    );
    assert!(!w.work.has(&web));

    let state = app.sync();
    let applied = json!({"name": "web", "namespace": w.work.name, "status": "Synced", "syncPhase": "Sync"});
    let results = ["ConfigMap", "Deployment", "Ingress"].map(|kind| applied.with(json!({"kind": kind})));
    assert_covers(
        &state,
        json!({
            "operation": {"initiatedBy": {"username": "tester"}},
            "syncResult": {"revision": commit, "source": spec["source"], "resources": results},
        }),
    );
    let synced = app.until_status(json!({
        "sync": {"status": "Synced"},
        "health": {"status": "Progressing"},
        "summary": {"images": ["example.invalid/app:1"], "externalURLs": ["https://shop.example.com/shop"]},
        "history": [{"revision": commit, "source": spec["source"], "initiatedBy": {"username": "tester"}}],
    }));
    // `argocd app wait` holds until `reconciledAt` has caught up.
    let entry = &synced["history"][0];
    assert!([&state["startedAt"], &state["finishedAt"], &synced["reconciledAt"]].map(time).is_sorted());
    assert!([&entry["deployStartedAt"], &entry["deployedAt"]].map(time).is_sorted());
    assert!([&missing, &synced].map(|status| time(&status["health"]["lastTransitionTime"])).is_sorted());

    let tracking_id = format!("{}:apps/Deployment:{}/web", app.name, w.work.name);
    let annotations = json!({
        "argocd.argoproj.io/tracking-id": tracking_id,
        "kubectl.kubernetes.io/last-applied-configuration": null,
    });
    let managers = json!([{"manager": "argocd-controller", "operation": "Apply"}]);
    assert_covers(&w.work.live(&web)["metadata"], json!({"annotations": annotations, "managedFields": managers}));

    w.work.make_ready(&web);
    until("the Deployment is healthy", || app.resource("Deployment", "web")["health"]["status"] == "Healthy");
    assert_eq!(app.status()["health"]["status"], "Progressing", "the Ingress has no address yet");
    w.work.make_ready(&entrance);
    app.until_health("Healthy");
    assert_covers(&app.resource("ConfigMap", "web"), json!({"status": "Synced", "health": null}));

    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    w.work.report(&web, json!({"conditions": [stuck]}));
    app.until_status(json!({"sync": {"status": "Synced"}, "health": {"status": "Degraded"}}));
    assert!(app.resource("Deployment", "web")["health"]["message"].as_str().unwrap().contains("deadline"));
    w.assert_settled();
}

#[test]
fn operations_prune_only_when_asked_and_leave_a_bounded_history() {
    let w = World::new();
    let (kept, dropped) = (config_map("kept", "one"), config_map("dropped", "one"));
    let first = w.commit(files! {"web/kept.yaml" => &kept, "web/dropped.yaml" => &dropped});
    w.start();
    let app = w.app_with("web", json!({"spec": {"revisionHistoryLimit": 3}}));

    assert_eq!(app.sync_with(json!({"dryRun": true}))["phase"], "Succeeded");
    assert!(!w.work.has(&kept) && app.status()["history"].is_null());
    app.sync();

    let second =
        w.commit(files! {"web/kept.yaml" => config_map("kept", "two"), "web/dropped.yaml" => Content::Deleted});
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": second}}));
    assert_eq!(w.work.live(&kept)["data"]["key"], "one");
    let outcome = |state: Value| {
        let mut results = state["syncResult"]["resources"].as_array().unwrap().iter();
        results.find(|result| result["name"] == "dropped").unwrap()["status"].clone()
    };
    assert_eq!(outcome(app.sync()), "PruneSkipped");
    app.until_sync("OutOfSync");
    assert_covers(&app.resource("ConfigMap", "dropped"), json!({"status": "OutOfSync", "requiresPruning": true}));
    assert!(w.work.has(&dropped));

    assert_eq!(outcome(app.sync_with(json!({"prune": true}))), "Pruned");
    app.until_status(json!({"sync": {"status": "Synced"}, "resources": [{"name": "kept"}]}));
    assert!(!w.work.has(&dropped));

    assert_eq!(app.sync_with(json!({"revision": first}))["syncResult"]["revision"], first);
    assert!(w.work.has(&dropped) && w.work.live(&kept)["data"]["key"] == "one");
    app.until_status(json!({
        "sync": {"status": "OutOfSync", "revision": second},
        "history": [{"id": 1, "revision": second}, {"id": 2, "revision": second}, {"id": 3, "revision": first}],
    }));
    w.assert_settled();
}

#[test]
fn a_refused_object_fails_the_operation_and_says_why() {
    let w = World::new();
    w.commit(files! {"web/a.yaml" => deployment("web").with(json!({"spec": {"replicas": -1}}))});
    w.start();
    let app = w.app("web");
    let state = app.sync_with(json!({}));
    assert_covers(&state, json!({"phase": "Failed", "syncResult": {"resources": [{"status": "SyncFailed"}]}}));
    assert!(state["message"].as_str().unwrap().contains("spec.replicas"), "{state}");
    let status = app.until_status(json!({"sync": {"status": "OutOfSync"}, "history": null}));
    assert!(time(&status["reconciledAt"]) >= time(&state["finishedAt"]));

    let mended = w.commit(files! {"web/a.yaml" => deployment("web")});
    app.until_status(json!({"sync": {"revision": mended}}));
    app.sync();
    app.until_clean_at(&mended);
    w.assert_settled();
}

#[test]
fn the_refresh_annotation_finds_a_commit_when_nothing_polls() {
    let w = World::new();
    w.settings(json!({"timeout.reconciliation": "0"}));
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    w.start();
    let app = w.app_with("web", json!({}).argo("other", "stays"));
    app.until_status(json!({"sync": {"revision": first}}));

    for depth in ["normal", "hard"] {
        let commit = w.commit(files! {"web/a.yaml" => config_map("a", depth)});
        // Argo CD's API server returns the status that it sees as soon as the annotation is gone.
        assert_eq!(app.refresh_as(depth)["sync"]["revision"], commit);
    }
    assert_eq!(app.live()["metadata"]["annotations"], json!({"argocd.argoproj.io/other": "stays"}));

    w.settings(json!({}));
    let polled = w.commit(files! {"web/a.yaml" => config_map("a", "polled")});
    app.until_status(json!({"sync": {"revision": polled}}));
    w.assert_settled();
}
