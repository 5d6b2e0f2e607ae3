//! Hooks of a sync and of a deletion.

use crate::world::*;

#[test]
fn each_phase_waits_for_the_one_before_and_delete_policies_come_last() {
    let w = World::new();
    let account = object("v1", "ServiceAccount", "setup").hook("PreSync").argo("hook-delete-policy", "HookSucceeded");
    let pre = job("pre").hook("PreSync").wave(1).argo("hook-delete-policy", "HookSucceeded");
    let (web, post) = (deployment("web"), job("post").hook("PostSync"));
    let idle = [config_map("skipped", "").hook("Skip"), config_map("alarm", "").hook("SyncFail")];
    let commit = w.commit(files! {"web/a.yaml" => [&account, &pre, &web, &post], "web/b.yaml" => idle});
    w.start();
    let app = w.auto_app("web");

    app.until_operation_says("/pre");
    assert!(w.work.has(&account) && !w.work.has(&web));
    w.work.make_ready(&pre);
    app.until_operation_says("/web");
    assert!(w.work.has(&account) && !w.work.has(&post));
    w.work.make_ready(&web);
    w.work.make_ready(&post);

    let results = json!([
        {"name": "setup", "hookType": "PreSync", "hookPhase": "Succeeded"},
        {"name": "pre", "hookType": "PreSync", "hookPhase": "Succeeded"},
        {"name": "web", "hookType": null, "syncPhase": "Sync", "status": "Synced"},
        {"name": "post", "hookType": "PostSync", "hookPhase": "Succeeded"},
    ]);
    assert_covers(&app.until_clean_at(&commit)["operationState"]["syncResult"]["resources"], results);
    w.work.until_gone(&pre);
    w.work.until_gone(&account);
    assert!(w.work.live(&post)["metadata"]["finalizers"].is_null());

    // Healing runs no hook.
    w.work.edit(&web, json!({"spec": {"replicas": 3}}));
    w.work.until_matches(&web);
    app.until_status(
        json!({"sync": {"status": "Synced"}, "resources": [{"name": "skipped"}, {}, {}], "history": [{}]}),
    );
    w.assert_settled();
    assert_eq!(w.created("jobs"), ["pre", "post"]);
    assert_eq!(w.created("configmaps"), [""; 0]);
}

#[test]
fn a_failed_hook_runs_sync_fail_and_a_terminated_one_is_removed() {
    let w = World::new();
    let check = job("check").hook("PreSync").argo("hook-delete-policy", "HookFailed");
    let (a, alarm) = (config_map("a", "one"), config_map("alarm", "").hook("SyncFail"));
    w.commit(files! {"web/a.yaml" => [&check, &a, &alarm]});
    w.start();
    let app = w.app("web");

    app.start_operation(json!({}));
    app.until_operation_says("/check");
    app.edit(json!({"status": {"operationState": {"phase": "Terminating"}}}));
    assert_covers(&app.until_operation_ends(), json!({"phase": "Failed", "message": "Operation terminated"}));
    w.work.until_gone(&check);
    assert!(!w.work.has(&alarm));

    app.start_operation(json!({}));
    w.work.fail_job(&check);
    let results = json!([{"name": "check", "hookPhase": "Failed"}, {"name": "alarm", "hookPhase": "Succeeded"}]);
    assert_covers(&app.until_operation_ends(), json!({"phase": "Failed", "syncResult": {"resources": results}}));
    w.work.until_gone(&check);
    app.until_status(json!({"resources": [{"name": "a"}, {"name": "alarm"}], "history": null}));
    w.assert_settled();
    assert!(!w.work.has(&a));
}

#[test]
fn helm_hooks_go_by_weight_and_each_sync_makes_hooks_anew() {
    let w = World::new();
    let helm = |name, hook, weight| {
        job(name).with(json!({"metadata": {"annotations": {"helm.sh/hook": hook, "helm.sh/hook-weight": weight}}}))
    };
    let generated = job("").hook("PostSync").with(json!({"metadata": {"name": null, "generateName": "notify-"}}));
    let hooks = [helm("a", "pre-install,pre-upgrade", "5"), helm("b", "pre-upgrade", "-5"), helm("test", "test", "0")];
    let misspelt = job("never").hook("presync");
    w.commit(files! {"web/a.yaml" => hooks, "web/b.yaml" => [generated, misspelt, config_map("a", "one")]});
    let _ready = w.work.simulate();
    w.start();
    let app = w.app("web");
    app.sync();
    app.sync();
    assert_eq!(app.sync_with(json!({"syncStrategy": {"apply": {}}}))["phase"], "Succeeded");
    assert!(app.until_condition("UnknownOptionWarning").contains("presync"));
    w.assert_settled();

    let created = w.created("jobs");
    let stems: Vec<_> = created.iter().map(|name| name.split('-').next().unwrap()).collect();
    assert_eq!(stems, ["b", "a", "notify", "b", "a", "notify"]);
    assert_ne!(created[2], created[5]);
}

#[test]
fn a_deletion_waits_for_its_hooks_and_for_approval_and_spares_what_asks_for_it() {
    let w = World::new();
    let before = job("before").hook("PreDelete");
    let after = job("after").hook("PostDelete").argo("hook-delete-policy", "HookSucceeded");
    let (precious, kept) = (config_map("precious", "").options("Prune=confirm"), config_map("kept", ""));
    let commit = w.commit(files! {"web/a.yaml" => [&before, &after, &precious, &kept.options("Delete=false")]});
    w.start();
    let app = w.auto_app("web");
    app.edit(json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}));
    app.until_synced_to(&commit);
    app.refresh();

    app.start_deletion();
    w.work.make_ready(&before);
    app.until("is past its first hook", |app| {
        !app["metadata"]["finalizers"].to_string().contains("pre-delete-finalizer.argocd.argoproj.io\"")
    });
    app.refresh();
    assert!(w.work.live(&precious)["metadata"]["deletionTimestamp"].is_null() && w.work.has(&precious));

    app.approve_deletion();
    until("the last hook runs", || w.work.has(&after));
    assert!(!w.work.has(&precious) && app.live().is_object());
    w.work.make_ready(&after);
    app.until("is gone", Value::is_null);
    w.work.until_gone(&after);
    w.assert_settled();
    assert!(w.work.has(&kept));
    assert_eq!(w.created("jobs"), ["before", "after"]);
}
