//! What does not change an application costs it nothing, and what does can be explained.

use argosy_testbed::Mark;

use crate::world::*;

/// All but watches and the signs of life of the fleet.
fn noise(w: &World, since: Mark) -> Vec<String> {
    let requests = w.requests(since).into_iter().filter(|it| it.verb != "watch" && it.resource != "leases");
    requests.map(|it| format!("{} {} {}", it.verb, it.resource, it.name)).collect()
}

fn refreshes(w: &World) -> f64 {
    w.fleet.shards()[0].total("argosy_refreshes_total")
}

#[test]
fn foreign_fields_and_status_cause_nothing_and_an_idle_commit_one_write() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    w.cluster.apply(&crd(&group, "Scaler")).unwrap();
    let scaler = object(&format!("{group}/v1"), "Scaler", "web").with(json!({"spec": {"max": 3}}));
    let (a, lock) = (config_map("a", "one"), w.work.apply(&config_map("lock", "")));
    let commit = w.commit(files! {"web/all.yaml" => [&a, &scaler]});
    w.start();
    let app =
        w.auto_app_with("web", json!({"ignoreDifferences": [], "source": {"directory": {"jsonnet": {"extVars": []}}}}));
    app.until_synced_to(&commit);
    until("the sync is told of", || w.events(&app.name).len() == 2);
    assert_eq!(
        w.events(&app.name).iter().map(|it| it["reason"].as_str().unwrap()).collect::<Vec<_>>(),
        ["OperationCompleted", "OperationStarted"]
    );
    w.assert_settled();

    let shard = &w.fleet.shards()[0];
    let (mark, before, seen) = (w.cluster.audit().mark(), refreshes(&w), shard.total("argocd_cluster_events_total"));
    for beat in (0..20).map(|beat| beat.to_string()) {
        w.work.report(&scaler, json!({"lastActiveTime": beat}));
        w.work.edit(&a, json!({"metadata": {"annotations": {"beat": beat}}}));
        w.work.edit(&lock, json!({"data": {"key": beat}}));
        app.edit(json!({"metadata": {"annotations": {"notified": beat}}}));
    }
    until("the shard has seen it all", || shard.total("argocd_cluster_events_total") >= seen + 60.0);
    let idle = w.commit(files! {"README.md" => "No manifest changes."});
    app.until_status(json!({"sync": {"revision": idle}, "history": [{"revision": commit}]}));
    until("the commit is counted", || refreshes(&w) > before);
    assert_eq!(refreshes(&w), before + 1.0);
    until("the write is in the audit log", || !noise(&w, mark).is_empty());
    assert_eq!(noise(&w, mark), [format!("patch applications {}", app.name)]);
    w.assert_settled();
}

#[test]
fn orphans_are_counted_with_no_watch_and_no_refresh() {
    let w = World::new();
    w.argosy_settings(json!({"watchLimits": {"pollInterval": "1s"}}));
    // Other tests' kinds would only make each round longer.
    w.settings(
        json!({"resource.inclusions": [{"apiGroups": [""], "kinds": ["ConfigMap", "Secret", "ServiceAccount"]}]}),
    );
    w.project(
        "default",
        json!({"orphanedResources": {"warn": true, "ignore": [{"kind": "Secret", "name": "known-*"}]}}),
    );
    let commit = w.commit(files! {"web/a.yaml" => config_map("a", ""), "other/b.yaml" => config_map("b", "")});
    w.work.apply(&secret("known-key", json!({})));
    w.start();
    let (app, other) = (w.auto_app("web"), w.auto_app("other"));
    let shard = &w.fleet.shards()[0];
    other.until_clean_at(&commit);
    app.until_clean_at(&commit);
    until("both are counted", || shard.samples("argocd_app_orphaned_resources_count").unwrap().len() == 2);

    let (before, stray) = (refreshes(&w), w.work.apply(&secret("stray", json!({}))));
    assert_eq!(app.until_condition("OrphanedResourceWarning"), "Application has 1 orphaned resources");
    until("the metric agrees", || shard.total("argocd_app_orphaned_resources_count") == 2.0);
    w.work.delete(&stray);
    app.until_clean_at(&commit);
    assert_eq!(refreshes(&w), before);
    assert!(
        !w.requests(w.started)
            .iter()
            .any(|it| it.verb == "watch" && it.resource == "secrets" && it.namespace != w.control.name)
    );

    other.delete();
    assert_eq!(app.until_condition("OrphanedResourceWarning"), "Application has 1 orphaned resources");
    w.project("default", json!({"orphanedResources": {"warn": false}}));
    app.until_clean_at(&commit);
    w.assert_settled();
}

#[test]
fn a_fight_is_named_and_its_events_are_folded() {
    let w = World::new();
    let contested = config_map("contested", "git").inside(&w.work.name);
    let commit = w.commit(files! {"web/a.yaml" => &contested, "calm/a.yaml" => config_map("calm", "")});
    w.start();
    let app = w.auto_app("web");
    w.auto_app("calm").until_synced_to(&commit);
    app.until_synced_to(&commit);
    let rival = w.cluster.as_manager("rival-operator");
    for _ in 0..4 {
        w.work.until_matches(&contested);
        app.until_sync("Synced");
        rival.patch(&contested, &json!({"data": {"key": "rival"}})).unwrap();
    }
    let warning = app.until_condition("SelfHealLoopWarning");
    let why = w.ask("why", &[&app.name]).stdout;
    for text in [&warning, &why] {
        assert!(["contested", "data.key", "rival-operator"].iter().all(|word| text.contains(word)), "{text}");
    }
    until("the three heals are one Event", || w.events(&app.name).iter().any(|event| event["count"] == 3));

    let ranking: Value = serde_json::from_str(&w.ask("why", &["-o", "json"]).stdout).unwrap();
    assert_eq!(ranking["applications"][0]["application"], format!("{}/{}", w.control.name, app.name));
    assert!(ranking["objects"][0]["object"].as_str().unwrap().contains("contested"));
    let unknown = w.ask("why", &["nobody"]);
    assert!(unknown.code == 2 && unknown.stderr.contains("no shard owns"), "{unknown:?}");
    app.until_synced_to(&commit);
    w.assert_settled();
}

#[test]
fn a_new_owner_leaves_drift_alone_that_the_last_one_did() {
    let w = World::new();
    let map = config_map("a", "git");
    let commit = w.commit(files! {"web/a.yaml" => &map});
    w.start();
    let app = w.app_with("web", json!({"spec": {"syncPolicy": {"automated": {}}}}));
    app.until_synced_to(&commit);
    app.until_synced_to(&w.commit(files! {"README.md" => "No manifest changes."}));
    w.work.edit(&map, json!({"data": {"key": "hotfix"}}));
    app.until_sync("OutOfSync");

    let (shard, before) = (&w.fleet.shards()[0], app.live());
    shard.terminate().unwrap();
    shard.restart().unwrap();
    shard.wait_ready().unwrap();
    until("it has looked", || refreshes(&w) > 0.0);
    assert_eq!(app.live(), before);
    w.assert_settled();
}
