//! Automated sync: `prune`, `selfHeal` and `allowEmpty`, and what each leaves alone.

use crate::world::*;

fn automated(policy: Value) -> Value {
    json!({"spec": {"syncPolicy": {"automated": policy}}})
}

#[test]
fn commits_are_followed_and_drift_is_healed_only_with_self_heal() {
    let w = World::new();
    let (a, b) = (config_map("a", "one"), config_map("b", "one"));
    let first = w.commit(files! {"web/a.yaml" => &a, "web/b.yaml" => &b});
    w.start();
    let app = w.app_with("web", automated(json!({})));
    let status = app.until_synced_to(&first);
    assert_covers(&status["operationState"], json!({"operation": {"initiatedBy": {"automated": true}}}));

    w.work.edit(&a, json!({"data": {"key": "drifted"}}));
    app.until_sync("OutOfSync");
    let idle = w.commit(files! {"README.md" => "No manifest changes."});
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": idle}}));
    w.assert_settled();
    assert_eq!(w.work.live(&a)["data"]["key"], "drifted");

    let a = config_map("a", "two");
    let second = w.commit(files! {"web/a.yaml" => &a, "web/b.yaml" => Content::Deleted});
    w.work.until_matches(&a);
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": second}, "history": [{}, {}]}));
    w.assert_settled();
    assert!(w.work.has(&b));

    app.edit(automated(json!({"prune": true, "selfHeal": true})));
    w.work.until_gone(&b);
    app.until_synced_to(&second);
    w.work.edit(&a, json!({"data": {"key": "drifted", "foreign": "stays"}}));
    assert_eq!(w.work.until_matches(&a)["data"]["foreign"], "stays");
    app.until_clean_at(&second);
    w.assert_settled();
}

#[test]
fn self_heal_restores_deleted_objects_and_secrets_and_ignores_what_git_lacks() {
    let w = World::new();
    let (web, login) = (deployment("web"), secret("login", json!({"password": "hunter2"})));
    let limits = json!({"name": "main", "image": "example.invalid/app:1", "resources": {"limits": {"cpu": "1000m"}}});
    let web = web.with(json!({"spec": {"template": {"spec": {"containers": [limits]}}}}));
    let commit = w.commit(files! {"web/all.yaml" => [&web, &login, &service("web")]});
    w.start();
    let app = w.auto_app("web");
    app.until_synced_to(&commit);

    let mark = w.cluster.audit().mark();
    w.work.edit(&web, json!({"metadata": {"annotations": {"seen-by": "another controller"}}}));
    let unrelated = w.commit(files! {"README.md" => "No manifest changes."});
    app.until_status(json!({"sync": {"status": "Synced", "revision": unrelated}, "history": [{"revision": commit}]}));

    w.work.delete(&service("web"));
    w.work.until_matches(&service("web"));
    let stored = w.work.live(&login)["data"].take();
    w.work.edit(&login, json!({"stringData": {"password": "tampered"}}));
    until("the Secret is restored", || w.work.live(&login)["data"] == stored);
    app.until_clean_at(&unrelated);
    w.assert_settled();
    assert_eq!(w.writes(mark, "deployments"), [""; 0]);

    let told = w.fleet.services().iter().map(|service| service.log()).collect::<String>() + &app.live().to_string();
    assert!(!told.contains("hunter2") && !told.contains(stored["password"].as_str().unwrap()));
}

#[test]
fn an_empty_folder_prunes_everything_only_with_allow_empty() {
    let w = World::new();
    let a = config_map("a", "one");
    let first = w.commit(files! {"web/a.yaml" => &a, "web/README.md" => "Keeps the folder."});
    w.start();
    let app = w.auto_app("web");
    app.until_synced_to(&first);

    let emptied = w.commit(files! {"web/a.yaml" => Content::Deleted});
    assert!(app.until_condition("SyncError").contains("allowEmpty"));
    w.assert_settled();
    assert!(w.work.has(&a));

    app.edit(automated(json!({"allowEmpty": true})));
    assert_covers(&app.until_clean_at(&emptied), json!({"resources": null, "health": {"status": "Healthy"}}));
    assert!(!w.work.has(&a));
    w.assert_settled();
}

#[test]
fn of_a_repeated_object_the_last_counts_with_a_warning() {
    let w = World::new();
    // One names the destination's namespace, and the other gets it by default.
    let last = config_map("twice", "last").inside(&w.work.name);
    let commit = w.commit(files! {"web/1.yaml" => config_map("twice", "first"), "web/2.yaml" => &last});
    w.start();
    let app = w.auto_app("web");
    assert_covers(&app.until_synced_to(&commit), json!({"resources": [{"name": "twice"}]}));
    assert!(app.until_condition("RepeatedResourceWarning").contains("twice"));
    assert_eq!(w.work.live(&last)["data"]["key"], "last");
    w.assert_settled();

    app.until_clean_at(&w.commit(files! {"web/1.yaml" => Content::Deleted}));
    w.assert_settled();
}
