//! Sync options, on the application and on the object, and the forms that an operation can take.

use crate::world::*;

fn with_options(options: &[&str]) -> Value {
    json!({"spec": {"syncPolicy": {"syncOptions": options}}})
}

#[test]
fn pruning_is_refused_confirmed_or_leaves_orphans_as_asked() {
    let w = World::new();
    let kept = config_map("kept", "").argo("compare-options", "IgnoreExtraneous");
    let (asks, owner) =
        (config_map("asks", "").options("Prune=confirm"), config_map("owner", "").options("Prune=true"));
    w.commit(files! {"web/a.yaml" => config_map("a", ""), "web/b.yaml" => [&kept, &asks, &owner]});
    w.start();
    let app = w.app_with("web", with_options(&["Prune=false", "PrunePropagationPolicy=orphan"]));
    app.sync();
    let reference = object("v1", "ConfigMap", "")
        .with(json!({"metadata": null, "name": "owner", "uid": w.work.live(&owner)["metadata"]["uid"]}));
    let child = w.work.apply(&config_map("child", "").with(json!({"metadata": {"ownerReferences": [reference]}})));

    let commit = w.commit(files! {"web/b.yaml" => Content::Deleted});
    app.start_operation(json!({"sync": {"prune": true}}));
    app.until_operation_says("confirmation");
    assert!(w.work.has(&asks) && app.resource("ConfigMap", "asks")["requiresDeletionConfirmation"] == true);
    app.approve_deletion();
    let resources = json!([{"name": "a"}, {"name": "kept", "requiresPruning": true}]);
    app.until_status(json!({"sync": {"status": "Synced", "revision": commit}, "resources": resources}));
    w.assert_settled();
    assert_covers(&w.work.live(&child), json!({"metadata": {"name": "child", "ownerReferences": null}}));
}

#[test]
fn what_cannot_be_changed_is_made_anew_only_with_force_or_as_a_binding() {
    let w = World::new();
    let rbac = "rbac.authorization.k8s.io";
    let frozen = |value| config_map("frozen", value).with(json!({"immutable": true}));
    let binding = |role| {
        let role = json!({"apiGroup": rbac, "kind": "ClusterRole", "name": role});
        object(&format!("{rbac}/v1"), "RoleBinding", "access").with(json!({"roleRef": role}))
    };
    let (task, whole) = (job("task").options("Force=true,Replace=true"), config_map("whole", "one"));
    w.commit(files! {"web/a.yaml" => [frozen("one"), binding("view")], "web/b.yaml" => [&task, &whole]});
    w.start();
    let app = w.app("web");
    app.sync();

    let before = w.work.edit(&whole, json!({"data": {"foreign": "x"}}).options("Replace=true"));
    w.commit(files! {"web/a.yaml" => [frozen("two"), binding("edit")]});
    app.sync_fails("immutable");
    w.work.until_matches(&binding("edit"));
    assert_covers(
        &w.work.live(&whole),
        json!({"metadata": {"uid": before["metadata"]["uid"]}, "data": {"foreign": null}}),
    );

    let commit = w.commit(files! {"web/a.yaml" => [frozen("two").options("Force=true"), binding("edit")]});
    app.sync();
    app.until_clean_at(&commit);
    w.assert_settled();
    assert_eq!(w.created("jobs"), ["task"; 3]);
    assert_eq!(w.created("configmaps").len(), 3);
}

#[test]
fn selective_dry_and_pinned_syncs_write_only_what_they_should() {
    let w = World::new();
    let git =
        |value| [config_map("a", value), config_map("b", value).options("Validate=false").with(json!({"date": {}}))];
    let first = w.commit(files! {"web/a.yaml" => git("one")});
    let second = w.commit(files! {"web/a.yaml" => git("two")});
    w.start();
    let app = w.app_with("web", with_options(&["ApplyOutOfSyncOnly=true"]));
    let sync = |sync: Value| {
        let state = app.sync_with(sync);
        assert_eq!(state["phase"], "Succeeded", "{state:#}");
        git("").map(|manifest| w.work.live(&manifest)["data"]["key"].take())
    };
    assert_eq!(sync(json!({"dryRun": true})), [Value::Null, Value::Null]);
    assert_eq!(sync(json!({"revision": first})), ["one", "one"]);
    assert_eq!(sync(json!({"resources": [{"kind": "ConfigMap", "name": "b"}]})), ["one", "two"]);
    assert_eq!(sync(json!({})), ["two", "two"]);
    assert_eq!(app.sync_with(json!({"manifests": [config_map("inline", "").to_string()]}))["phase"], "Error");
    assert_covers(&app.until_clean_at(&second), json!({"history": [{"revision": first}, {"revision": second}]}));
    w.assert_settled();
    assert_eq!(w.writes(w.started, "configmaps").iter().filter(|write| *write == "patch a").count(), 2);
    assert!(app.sync_with(json!({"syncOptions": ["Prune=never"]}))["message"].to_string().contains("Prune=never"));
    w.assert_settled();
}

#[test]
fn a_created_namespace_follows_its_metadata_and_is_never_pruned() {
    let w = World::new();
    let home = object("v1", "Namespace", &format!("{}-home", w.id));
    let name = home["metadata"]["name"].as_str().unwrap();
    let metadata = |metadata: Value| json!({"syncPolicy": {"managedNamespaceMetadata": metadata}});
    let commit = w.commit(files! {"web/a.yaml" => [config_map("a", ""), config_map("hook", "").hook("PreSync")]});
    w.start();
    let spec = json!({"destination": {"namespace": name}, "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}});
    let app = w.auto_app_with("web", spec.with(metadata(json!({"labels": {"old": "1"}}))));
    app.until_clean_at(&commit);
    w.work.edit(&home, json!({"metadata": {"labels": {"foreign": "1"}}}));

    let id = json!({"argocd.argoproj.io/tracking-id": format!("{}:/Namespace:/{name}", app.name)});
    app.edit(json!({"spec": metadata(json!({"labels": {"old": null, "new": "1"}, "annotations": id}))}));
    w.work.until_matches(&home.with(json!({"metadata": {"labels": {"new": "1", "foreign": "1"}}})));
    app.until_status(
        json!({"sync": {"status": "Synced"}, "resources": [{}, {}, {"kind": "Namespace", "status": "Synced"}]}),
    );
    w.assert_settled();
    assert_covers(&w.work.live(&home), json!({"metadata": {"labels": {"old": null}, "deletionTimestamp": null}}));
}

#[test]
fn metadata_for_a_namespace_of_another_application_leaves_that_ones_fields() {
    let w = World::new();
    let labelled = |key: &str| json!({"labels": {key: "1"}});
    let home = object("v1", "Namespace", &w.work.name).with(json!({"metadata": labelled("host")}));
    let commit = w.commit(files! {"host/a.yaml" => &home, "guest/a.yaml" => config_map("a", "")});
    w.start();
    let host = w.app("host");
    host.sync();
    let policy = json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": labelled("guest")});
    w.auto_app_with("guest", json!({"syncPolicy": policy})).until_clean_at(&commit);
    assert_eq!(host.refresh()["sync"]["status"], "Synced");
    host.sync();
    assert_covers(&w.work.live(&home), home.with(json!({"metadata": labelled("guest")})));
    w.assert_settled();
}

#[test]
fn a_shared_object_fails_the_sync_on_request_and_is_pruned_only_by_its_last_writer() {
    let w = World::new();
    let shared = config_map("shared", "");
    w.commit(files! {"one/a.yaml" => &shared, "one/b.yaml" => config_map("b", ""), "two/a.yaml" => &shared});
    w.start();
    let (one, two) = (w.app("one"), w.app_with("two", with_options(&["FailOnSharedResource=true"])));
    one.sync();
    two.sync_fails(&one.name);
    assert!(two.until_condition("SharedResourceWarning").contains(&one.name));

    two.edit(with_options(&[]));
    two.sync();
    let commit = w.commit(files! {"one/a.yaml" => Content::Deleted});
    one.sync_with(json!({"prune": true}));
    one.until_clean_at(&commit);
    two.until_clean_at(&commit);
    w.assert_settled();
    assert!(w.work.has(&shared));
}
