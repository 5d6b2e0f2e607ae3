//! Clusters and repositories that go away, and come back.

use argosy_testbed::{Link, Request};

use crate::world::*;

const APPS: usize = 5;

fn apps(w: &World, spec: Value) -> (Vec<App>, String) {
    let commit = w.commit(
        (0..APPS).flat_map(|n| files! {format!("app-{n}/a.yaml") => config_map(&format!("a-{n}"), "git")}).collect(),
    );
    let apps: Vec<_> = (0..APPS).map(|n| w.auto_app_with(&format!("app-{n}"), spec.clone())).collect();
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));
    (apps, commit)
}

fn application_writes(w: &World, since: argosy_testbed::Mark) -> usize {
    w.requests(since).iter().filter(|it| it.is_write() && it.resource == "applications").count()
}

#[test]
fn a_cluster_is_reported_once_and_only_after_its_grace() {
    let w = World::new();
    let edge = w.register("edge", &w.cluster);
    w.start();
    let (apps, commit) = apps(&w, json!({"destination": {"server": edge.server}}));
    w.assert_settled();
    let until_connected =
        |value| until("the metric shows it", || w.fleet.shards()[0].total("argocd_cluster_connection_status") == value);

    let mark = w.cluster.audit().mark();
    for _ in 0..2 {
        edge.link.cut();
        until_connected(0.0);
        edge.link.restore();
        until_connected(1.0);
    }
    assert_eq!(application_writes(&w, mark), 0);

    edge.link.cut();
    until_connected(0.0);
    assert_eq!(apps[0].refresh()["sync"]["status"], "Unknown");
    w.argosy_settings(json!({"outageGrace": "1s"}));
    apps.iter().for_each(|app| app.until_unknown("ComparisonError", &[]));
    let refreshes = || w.fleet.shards()[0].total("argosy_refreshes_total");
    let before = refreshes();
    until("they have tried again", || refreshes() >= before + 2.0 * APPS as f64);
    assert_eq!((application_writes(&w, mark), w.events("cluster-edge").len()), (APPS, 1));

    let shard = &w.fleet.shards()[0];
    shard.terminate().unwrap();
    shard.restart().unwrap();
    shard.wait_ready().unwrap();
    until("a new owner has tried for longer than the grace", || refreshes() >= 5.0 * APPS as f64);
    assert_eq!(application_writes(&w, mark), APPS);

    w.work.edit(&config_map("a-1", ""), json!({"data": {"key": "edited meanwhile"}}));
    edge.link.restore();
    w.work.until_matches(&config_map("a-1", "git"));
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));
    assert_eq!(w.events(&apps[2].name).len(), 2);
    w.assert_settled();
}

#[test]
fn a_repository_that_is_away_stops_no_healing_within_its_grace() {
    let w = World::new();
    let link = Link::to(w.git.port()).unwrap();
    let url = w.repo.url.replace(&w.git.port().to_string(), &link.port().to_string());
    w.start();
    let (apps, commit) = apps(&w, json!({"source": {"repoURL": url}}));

    link.cut();
    w.work.edit(&config_map("a-0", ""), json!({"data": {"key": "edited"}}));
    w.work.until_matches(&config_map("a-0", "git"));
    apps[0].until_clean_at(&commit);
    w.argosy_settings(json!({"outageGrace": "1s"}));
    apps.iter().for_each(|app| app.until_unknown("ComparisonError", &[]));
    until("the project has the Event", || w.events("default").len() == 1);
    assert_covers(
        &apps[1].status(),
        json!({"health": {"status": "Healthy"}, "resources": [{"requiresPruning": null}]}),
    );

    link.restore();
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));
    w.assert_settled();
}

#[test]
fn a_cluster_that_hangs_delays_no_other_and_its_sync_is_taken_up_again() {
    let w = World::new();
    let edge = w.register("edge", &w.cluster);
    w.start();
    let (apps, _) = apps(&w, json!({"destination": {"server": edge.server}}));
    edge.link.freeze();
    let commit = w.commit(files! {"app-0/a.yaml" => config_map("a-0", "new"), "well/a.yaml" => config_map("well", "")});
    w.auto_app("well").until_clean_at(&commit);

    edge.link.cut();
    edge.link.restore();
    assert_covers(
        &apps[0].until_clean_at(&commit),
        json!({"operationState": {"phase": "Succeeded", "retryCount": null}}),
    );
    w.assert_settled();
}

#[test]
fn after_an_outage_of_the_control_cluster_all_resumes_as_it_was() {
    let mut w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    w.fleet.kubeconfig = w.cluster.kubeconfig_through(link.port(), w.user).unwrap();
    let edge = w.register("edge", &w.cluster);
    w.fleet.start(2).unwrap();
    let (apps, _) = apps(&w, json!({"destination": {"server": edge.server}}));
    let coordinator = &w.fleet.coordinators()[0];
    let moves = coordinator.total("argosy_slot_moves_total");

    link.cut();
    until("the coordinator's Lease has run out, and so have the shards'", || {
        coordinator.total("argosy_coordinator_leader") == 0.0
    });
    let mark = w.cluster.audit().mark();
    let commit = w.commit(files! {"app-0/a.yaml" => config_map("a-0", "new")});
    until("a write is held back", || {
        w.fleet.shards().iter().any(|shard| shard.total("argosy_shard_fenced_writes_total") > 0.0)
    });
    assert!(!w.requests(mark).iter().any(Request::is_write));

    link.restore();
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));
    assert_eq!(coordinator.total("argosy_slot_moves_total"), moves);
    w.assert_settled();
}

#[test]
fn a_changed_spec_is_told_of_its_own_outage() {
    let w = World::new();
    let link = Link::to(w.git.port()).unwrap();
    link.cut();
    let source = |name| json!({"source": {"repoURL": format!("http://127.0.0.1:{}/{name}.git", link.port())}});
    w.start();
    let app = w.auto_app_with("web", source("first"));
    app.until_unknown("ComparisonError", &["first.git"]);
    app.edit(json!({"spec": source("second")}));
    until("the new repository is named", || app.until_condition("ComparisonError").contains("second.git"));
    w.assert_settled();
}
