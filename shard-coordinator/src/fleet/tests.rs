use argosy_kubernetes::control::AppHeader;
use argosy_model::application::Application;
use argosy_model::cluster::Clusters;
use serde_json::{Value, json};

use super::*;

fn object(name: &str, mut manifest: Value) -> AppObject {
    manifest["metadata"]["name"] = name.into();
    manifest["metadata"]["namespace"] = "argocd".into();
    let raw = manifest.to_string();
    AppObject { header: AppHeader::parse(raw.as_bytes()).unwrap(), raw: raw.into() }
}

fn config(in_cluster_enabled: bool) -> Arc<Config> {
    let clusters = Arc::new(Clusters::new([], in_cluster_enabled));
    Arc::new(Config { namespace: "argocd".to_owned(), clusters, ..Config::default() })
}

fn fleet_of(apps: impl IntoIterator<Item = AppObject>) -> (Fleet, watch::Sender<Arc<Config>>) {
    let (fleet, (sender, config)) = (Fleet::default(), watch::channel(config(true)));
    fleet.follow(config);
    fleet.record_application(&AppEvent::Listing);
    apps.into_iter().for_each(|app| fleet.record_application(&AppEvent::Listed(app)));
    assert_eq!(read(&fleet, &Value::Null), Value::Null, "half a list is not the fleet");
    fleet.record_application(&AppEvent::ListDone);
    (fleet, sender)
}

fn read(fleet: &Fleet, previous: &Value) -> Value {
    json!(fleet.listing(&Assignment::default(), previous["cursor"].as_str().unwrap_or_default()))
}

/// The words of the only row.
fn words(listing: &Value) -> Vec<&str> {
    assert_eq!(listing["rows"].as_array().unwrap().len(), 1);
    let places = listing["rows"][0][2].as_array().unwrap().iter();
    places.map(|place| listing["words"][place.as_u64().unwrap() as usize].as_str().unwrap()).collect()
}

#[test]
fn a_row_sums_up_an_application() {
    let manifest = json!({
        "metadata": {"ownerReferences": [{"kind": "ApplicationSet", "name": "shops", "uid": "1"}]},
        "spec": {"project": "retail", "destination": {"name": "in-cluster", "namespace": "shop"}},
        "status": {
            "sync": {"status": "OutOfSync", "revisions": ["aaaaaaa", "1.2.3"]},
            "health": {"status": "Degraded"},
            "operationState": {"phase": "Error", "finishedAt": "1970-01-01T00:01:00Z"},
            "conditions": [{"type": "OrphanedResourceWarning"}, {"type": "SyncError"}],
        },
    });
    let listing = read(&fleet_of([object("web", manifest)]).0, &Value::Null);
    assert_eq!(listing["rows"][0][1], 60);
    let expected =
        "argocd|retail|shops|https://kubernetes.default.svc|shop|aaaaaaa, 1.2.3|OutOfSync|Degraded|Failed|SyncError|";
    assert_eq!(words(&listing).join("|"), expected);
}

#[test]
fn activity_is_what_happens_now_or_else_a_failure() {
    let after = |phase: &str| json!({"operationState": {"phase": phase}});
    for (manifest, expected) in [
        (json!({"status": after("Succeeded")}), ""),
        (json!({"status": after("Failed")}), "Failed"),
        (json!({"status": after("Terminating")}), "Syncing"),
        (json!({"status": after("Failed"), "operation": {}}), "Syncing"),
        (json!({"operation": {}, "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), "Deleting"),
        (json!({"status": {"sync": 7}}), ""),
    ] {
        assert_eq!(words(&read(&fleet_of([object("web", manifest)]).0, &Value::Null))[8], expected);
    }
}

#[test]
fn a_cursor_gets_only_the_news() {
    let (fleet, _config) = fleet_of(["a", "b", "c"].map(|name| object(name, json!({}))));
    let first = read(&fleet, &Value::Null);
    fleet.record_application(&AppEvent::Applied(object("a", json!({"status": {"resources": [{"name": "x"}]}}))));
    let idle = read(&fleet, &first);
    assert_eq!((&idle["cursor"], &idle["rows"], &idle["sets"]), (&first["cursor"], &json!([]), &Value::Null));

    fleet.record_application(&AppEvent::Applied(object("b", json!({"status": {"sync": {"status": "Synced"}}}))));
    fleet.record_application(&AppEvent::Deleted(object("c", json!({}))));
    let held = json!({"status": {"conditions": [{"type": "DeletionsHeld", "status": "True", "message": "12 of 20"}]}});
    fleet.record_set(&AppEvent::Applied(object("shops", held)));
    let news = read(&fleet, &idle);
    assert_eq!((words(&news)[6], &news["removed"], &news["complete"]), ("Synced", &json!(["argocd/c"]), &json!(false)));
    assert_eq!(news["sets"], json!({"argocd/shops": "DeletionsHeld: 12 of 20"}));

    fleet.record_application(&AppEvent::Listing);
    assert_eq!(read(&fleet, &news)["stale"], true);
}

#[test]
fn another_coordinator_or_other_clusters_void_a_cursor() {
    let [(fleet, sender), (other, _)] = [(); 2].map(|()| fleet_of([object("a", json!({}))]));
    let first = read(&fleet, &Value::Null);
    assert_eq!(read(&other, &first)["complete"], true);
    sender.send_replace(config(true));
    assert_eq!(read(&fleet, &first)["complete"], false);
    sender.send_replace(config(false));
    assert_eq!(read(&fleet, &first)["complete"], true);
}

#[test]
fn a_large_fleet_takes_few_bytes_for_each_application() {
    let spec =
        |number: usize| json!({"spec": {"destination": {"server": format!("https://cluster-{}", number % 500)}}});
    let (fleet, _config) = fleet_of((0..10_000).map(|number| object(&format!("app-{number}"), spec(number))));
    assert!(read(&fleet, &Value::Null).to_string().len() < 10_000 * 60);
    assert!(size_of::<Summary>() <= 64);
}

#[test]
fn details_leave_out_what_may_hold_a_password() {
    let source = json!({"repoURL": "u", "helm": {"values": "hunter2"}, "plugin": {"env": [{"value": "hunter2"}]}});
    let operation = json!({"sync": {"source": source, "manifests": ["hunter2"]}, "info": [{"value": "hunter2"}]});
    let app = Application::from_value(json!({
        "metadata": {"annotations": {"last-applied": "hunter2"}},
        "spec": {"source": source, "info": [{"value": "hunter2"}]},
        "operation": operation,
        "status": {
            "sync": {"comparedTo": {"source": source}},
            "history": [{"sources": [source]}],
            "operationState": {"operation": operation, "syncResult": {"source": source}},
        },
    }));
    let shown = details::details(&app.unwrap());
    assert_eq!(shown["history"][0]["sources"][0]["repoURL"], "u");
    assert!(!shown.to_string().contains("hunter2"), "{shown:#}");
}
