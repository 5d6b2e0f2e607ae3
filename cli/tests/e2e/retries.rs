//! When an automated sync starts, tries again and gives up.

use crate::world::*;

fn retrying(retry: Value) -> Value {
    json!({"syncPolicy": {"retry": retry.with(json!({"backoff": {"duration": "100ms", "maxDuration": "1s"}}))}})
}

fn broken() -> Value {
    deployment("web").with(json!({"spec": {"replicas": -1}}))
}

#[test]
fn retries_end_at_their_limit_or_move_on_to_a_new_commit() {
    let w = World::new();
    w.commit(files! {"limited/a.yaml" => broken(), "endless/a.yaml" => broken()});
    w.start();
    let limited = w.auto_app_with("limited", retrying(json!({"limit": 2})));
    let endless = w.auto_app_with("endless", retrying(json!({"limit": -1, "refresh": true})));
    limited.until_status(json!({"operationState": {"phase": "Failed", "retryCount": 2}}));
    assert!(limited.until_condition("SyncError").contains("replicas"));
    let started = endless.until_operation_says("Retrying")["startedAt"].take();

    let mended = w.commit(files! {"limited/a.yaml" => config_map("a", ""), "endless/a.yaml" => config_map("b", "")});
    assert_covers(
        &limited.until_clean_at(&mended)["operationState"],
        json!({"phase": "Succeeded", "retryCount": null}),
    );
    assert_covers(
        &endless.until_clean_at(&mended)["operationState"],
        json!({"phase": "Succeeded", "startedAt": started}),
    );
    w.assert_settled();
}

#[test]
fn automation_can_be_switched_off_or_paused() {
    let w = World::new();
    let a = config_map("a", "one");
    let first = w.commit(files! {"web/a.yaml" => &a, "paused/a.yaml" => config_map("b", "")});
    let paused = w.app_with("paused", json!({"operation": {"sync": {}}}).argo("skip-reconcile", "true"));
    w.start();
    let enabled = |enabled| json!({"spec": {"syncPolicy": {"automated": {"enabled": enabled}}}});
    let app = w.app_with("web", enabled(false));
    assert!(app.until_sync("OutOfSync")["operationState"].is_null());
    app.edit(enabled(true));
    app.until_clean_at(&first);

    assert!(paused.status().is_null());
    paused.edit(json!({}).argo("skip-reconcile", "false"));
    paused.until_clean_at(&first);
    w.assert_settled();
}

#[test]
fn an_application_of_applications_leaves_their_status_alone_and_prunes_them_with_their_objects() {
    let w = World::new();
    let leaf = config_map("leaf", "");
    let child = |limit: u8| {
        object(ARGO_API, "Application", &format!("{}-child", w.id)).inside(&w.control.name).with(json!({
            "metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {
                "project": "default",
                "source": {"repoURL": w.repo.url, "path": "child"},
                "destination": {"server": IN_CLUSTER, "namespace": w.work.name},
                "syncPolicy": {"automated": {}},
                "revisionHistoryLimit": limit,
            },
        }))
    };
    w.commit(files! {"root/a.yaml" => child(3), "root/b.yaml" => config_map("b", ""), "child/a.yaml" => &leaf});
    w.start();
    let root = w.auto_app("root");
    w.control.until_matches(&child(3).with(json!({"status": {"history": [{}]}})));

    root.until_clean_at(&w.commit(files! {"root/a.yaml" => child(4)}));
    assert_covers(&w.control.live(&child(4)), child(4).with(json!({"status": {"history": [{}]}})));

    let pruned = w.commit(files! {"root/a.yaml" => Content::Deleted});
    w.work.until_gone(&leaf);
    root.until_clean_at(&pruned);
    w.assert_settled();
}

#[test]
fn a_sync_that_takes_too_long_is_terminated_and_not_retried() {
    let w = World::new();
    let timeout = json!({"data": {"controller.sync.timeout.seconds": "2"}});
    w.control.apply(&object("v1", "ConfigMap", "argocd-cmd-params-cm").with(timeout));
    let endless = job("endless").hook("PreSync");
    w.commit(files! {"web/a.yaml" => [&endless, &config_map("a", "")]});
    w.start();
    let app = w.auto_app("web");
    assert!(app.until_condition("SyncError").contains("timeout"));
    w.work.until_gone(&endless);
    app.until_status(json!({"operationState": {"phase": "Failed", "retryCount": null}, "resources": [{"name": "a"}]}));
    w.assert_settled();
}
