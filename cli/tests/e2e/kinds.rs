//! Kinds that are polled, forbidden, excluded, broken, changed or removed.

use crate::world::*;

#[test]
fn with_no_watch_waves_advance_and_drift_and_health_are_seen() {
    let w = World::new();
    w.argosy_settings(json!({"watchLimits": {"perCluster": 0, "pollInterval": "1s"}}));
    let (web, late) = (deployment("web"), config_map("late", "git").argo("sync-wave", "1"));
    let commit = w.commit(files! {"web/all.yaml" => [&web, &late]});
    w.start();
    let app = w.auto_app("web");
    app.until("waits for the first wave", |app| {
        app["status"]["operationState"]["message"].to_string().contains("waiting")
    });
    assert!(!w.work.has(&late));
    w.work.make_ready(&web);
    app.until_status(json!({"sync": {"status": "Synced", "revision": commit}, "health": {"status": "Healthy"}}));
    w.work.delete(&late);
    w.work.until_matches(&late);
    app.until_clean_at(&commit);
    assert!(!w.requests(w.started).iter().any(|it| it.verb == "watch" && it.namespace != w.control.name));
    w.assert_settled();
}

#[test]
fn rights_in_one_namespace_are_enough_and_a_forbidden_kind_harms_only_its_users() {
    let w = World::new();
    let grant = |resources: &[&str]| {
        let rules = json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": ["*"]}]});
        w.work.apply(&object("rbac.authorization.k8s.io/v1", "Role", "tenant").with(rules));
    };
    grant(&["configmaps"]);
    w.work.apply(&object("rbac.authorization.k8s.io/v1", "RoleBinding", "tenant").with(json!({
        "subjects": [{"kind": "User", "name": w.tenant().to_string()}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "tenant"},
    })));
    let edge = w.register_with(
        "edge",
        &w.cluster,
        json!({"namespaces": w.work.name, "config": w.cluster.token_config(w.tenant())}),
    );
    let commit = w.commit(files! {
        "plain/a.yaml" => config_map("a", ""),
        "denied/a.yaml" => service("a"),
        "outside/a.yaml" => config_map("a", "").inside("default"),
    });
    w.start();
    let [plain, denied, outside] = ["plain", "denied", "outside"]
        .map(|folder| w.auto_app_with(folder, json!({"destination": {"server": edge.server}})));
    plain.until_clean_at(&commit);
    denied.until_unknown("ComparisonError", &["services", "forbidden"]);
    outside.until_unknown("ComparisonError", &["namespaces"]);
    grant(&["configmaps", "services"]);
    denied.until_clean_at(&commit);
    w.assert_settled();
}

#[test]
fn a_kind_may_change_go_and_come_back_and_an_excluded_one_is_left_alone() {
    let w = World::new();
    w.argosy_settings(json!({"watchLimits": {"pollInterval": "1s"}}));
    let group = format!("{}.example.com", w.id);
    let definition = crd(&group, "Widget");
    w.cluster.apply(&definition).unwrap();
    let widget = object(&format!("{group}/v1"), "Widget", "one").with(json!({"spec": {"size": 1}}));
    let commit = w.commit(files! {"web/all.yaml" => [&widget, &config_map("a", "")]});
    w.start();
    let app = w.app("web");
    app.refresh();
    until("the kind is served", || app.sync_with(json!({}))["phase"] == "Succeeded");

    let schema = "/spec/versions/0/schema/openAPIV3Schema/description";
    w.cluster.patch(&definition, &json!([{"op": "add", "path": schema, "value": "This ends every watch."}])).unwrap();
    w.work.edit(&widget, json!({"spec": {"size": 2}}));
    app.until_sync("OutOfSync");
    app.sync();

    w.cluster.delete(&definition).unwrap();
    until("the definition is gone", || w.cluster.get(&definition).unwrap().is_none());
    app.until("misses the Widget", |_| app.resource("Widget", "one")["health"]["status"] == "Missing");
    app.until_status(json!({"sync": {"status": "OutOfSync"}, "conditions": null}));
    w.cluster.apply(&definition).unwrap();
    until("the kind is served again", || app.sync_with(json!({}))["phase"] == "Succeeded");
    app.until_clean_at(&commit);

    w.settings(json!({"resource.exclusions": [{"apiGroups": [group]}]}));
    assert!(app.until_condition("ExcludedResourceWarning").contains("Widget"));
    assert_eq!(app.sync_with(json!({"prune": true}))["phase"], "Succeeded");
    assert!(w.work.has(&widget));
    until("its watch is closed", || !w.requests(w.started).iter().any(|it| it.is_open_watch() && it.group == group));
    w.assert_settled();
}

#[test]
fn a_broken_aggregated_api_harms_only_its_own_kinds() {
    let w = World::new();
    let far = w.second_cluster(&[]);
    far.cluster
        .apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.broken.example.com").with(json!({"spec": {
            "group": "broken.example.com",
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": "default", "name": "absent"},
            "insecureSkipTLSVerify": true,
        }})))
        .unwrap();
    let edge = w.register("far", &far.cluster);
    let commit = w.commit(
        files! {"plain/a.yaml" => config_map("a", ""), "user/a.yaml" => object("broken.example.com/v1", "Thing", "a")},
    );
    w.start();
    let destination = json!({"destination": {"server": edge.server}});
    w.auto_app_with("plain", destination.clone()).until_clean_at(&commit);
    w.app_with("user", json!({"spec": destination})).until_unknown("ComparisonError", &["broken.example.com"]);
    w.assert_settled();
}

#[test]
fn a_watch_closes_when_the_last_object_of_its_kind_is_pruned() {
    let w = World::new();
    w.commit(files! {"web/all.yaml" => [&config_map("a", ""), &service("a")]});
    w.start();
    let app = w.auto_app("web");
    let is_watched = || w.requests(w.started).iter().any(|it| it.is_open_watch() && it.resource == "services");
    until("Services are watched", is_watched);
    app.until_clean_at(&w.commit(files! {"web/all.yaml" => config_map("a", "")}));
    until("the watch is closed", || !is_watched());
    w.assert_settled();
}

#[test]
fn a_shorter_poll_interval_ends_the_longer_one() {
    let w = World::new();
    w.argosy_settings(json!({"watchLimits": {"perCluster": 0, "pollInterval": "1h"}}));
    let map = config_map("a", "git");
    let commit = w.commit(files! {"web/a.yaml" => &map});
    w.start();
    let app = w.auto_app("web");
    app.until_clean_at(&commit);
    w.work.delete(&map);
    w.argosy_settings(json!({"watchLimits": {"perCluster": 0, "pollInterval": "1s"}}));
    w.work.until_matches(&map);
    app.until_clean_at(&commit);
    w.assert_settled();
}
