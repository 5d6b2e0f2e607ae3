//! A sync that loses its shard, its cluster or its destination half-way.

use crate::world::*;

fn generated(prefix: &str) -> Value {
    job("").with(json!({"metadata": {"name": null, "generateName": prefix}}))
}

#[test]
fn a_sync_outlives_a_stopped_and_a_killed_shard() {
    let w = World::new();
    let pre = job("pre").hook("PreSync").argo("hook-delete-policy", "HookSucceeded");
    let task = job("task").options("Force=true,Replace=true");
    let commit = w.commit(files! {"web/a.yaml" => [&pre, &task, &generated("post-").hook("PostSync")]});
    w.start();
    let app = w.auto_app("web");
    let started = app.until_operation_says("/pre")["startedAt"].take();

    // The hook ends, and its controller clears it away, while nobody watches.
    w.fleet.shards()[0].terminate().unwrap();
    w.work.make_ready(&pre);
    w.work.delete(&pre);
    let second = w.fleet.add_shard(&[]).unwrap();
    w.work.make_ready(&task);
    app.until_operation_says("/post-");

    second.kill();
    w.fleet.add_shard(&[]).unwrap();
    let _ready = w.work.simulate();
    let status = app.until_clean_at(&commit);
    assert_covers(&status, json!({"operationState": {"phase": "Succeeded", "startedAt": started, "retryCount": null}}));
    w.work.until_gone(&pre);
    w.assert_settled();
    assert_eq!(w.created("jobs").len(), 3, "{:?}", w.created("jobs"));
}

#[test]
fn a_sync_outlives_an_outage_and_another_way_to_the_same_cluster() {
    let w = World::new();
    let (old, _new) = (w.register("old", &w.cluster), w.register("new", &w.cluster));
    let (first, second) = (job("first").hook("PreSync"), job("second").hook("PreSync").wave(1));
    let commit = w.commit(files! {"web/a.yaml" => [&first, &second, &config_map("a", "")]});
    w.fleet.start(2).unwrap();
    let app = w.app_with(
        "web",
        json!({"spec": {"destination": {"server": null, "name": "old"}, "syncPolicy": {"automated": {}}}}),
    );
    app.until_operation_says("/first");

    old.link.cut();
    w.work.make_ready(&first);
    old.link.restore();
    app.until_operation_says("/second");

    app.edit(json!({"spec": {"destination": {"name": "new"}}}));
    app.until("is compared with the new destination", |app| {
        app["status"]["sync"]["comparedTo"]["destination"]["name"] == "new"
    });
    w.work.make_ready(&second);
    assert_covers(&app.until_clean_at(&commit), json!({"operationState": {"retryCount": null}, "history": [{}]}));
    w.assert_settled();
    assert_eq!(w.created("jobs"), ["first", "second"]);
}

#[test]
fn a_sync_that_moves_to_another_cluster_starts_over_there_and_stops_here() {
    let w = World::new();
    let far = w.second_cluster(&[]);
    let _registration = w.register("far", &far.cluster);
    let (pre, a) = (job("pre").hook("PreSync"), config_map("a", ""));
    let commit = w.commit(files! {"web/a.yaml" => [&pre, &a]});
    w.fleet.start(2).unwrap();
    let app = w.auto_app("web");
    app.until_operation_says("/pre");

    app.edit(json!({"spec": {"destination": {"server": null, "name": "far"}}}));
    until("the hook runs in the new cluster", || far.has(&pre));
    w.work.make_ready(&pre);
    app.refresh();
    assert!(!far.has(&a));
    far.make_ready(&pre);
    app.until_clean_at(&commit);
    w.assert_settled();
    assert!(far.has(&a) && !w.work.has(&a));
    assert_eq!(w.created("jobs"), ["pre"]);
}
