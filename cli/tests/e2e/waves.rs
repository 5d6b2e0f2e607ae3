//! Waves, and the checks that come before the first.

use crate::world::*;

#[test]
fn a_wave_waits_for_the_generation_just_applied() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    w.work.apply(&crd(&group, "Database"));
    let database = |size| object(&format!("{group}/v1"), "Database", "main").with(json!({"spec": {"size": size}}));
    let report = |generation, ready| {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        w.work.report(&database(0), json!({"observedGeneration": generation, "conditions": conditions}));
    };
    let late = |value| config_map("late", value).wave(1);
    w.work.apply(&database(1));
    report(1, "False");
    let first = w.commit(files! {"web/a.yaml" => [database(1), late("one")]});
    w.start();
    let app = w.auto_app("web");
    app.until_operation_says("/main");
    assert!(!w.work.has(&late("")));
    report(1, "True");
    app.until_clean_at(&first);

    let second = w.commit(files! {"web/a.yaml" => [database(2), late("two")]});
    app.until_operation_says("/main");
    app.refresh();
    assert_eq!(w.work.live(&late(""))["data"]["key"], "one");
    report(2, "True");
    app.until_clean_at(&second);
    w.assert_settled();
}

#[test]
fn pruning_mirrors_the_waves_and_a_degraded_wave_ends_the_sync() {
    let w = World::new();
    let old = [
        config_map("first", "").wave(0),
        config_map("second", "").wave(1),
        config_map("last", "").options("PruneLast=true"),
    ];
    w.commit(files! {"web/a.yaml" => old.clone()});
    w.start();
    let app = w.app("web");
    app.sync();

    let task = job("task");
    let commit = w.commit(files! {"web/a.yaml" => &task});
    app.start_operation(json!({"sync": {"prune": true}}));
    w.work.until_gone(&old[1]);
    app.until_operation_says("/task");
    w.work.fail_job(&task);
    assert_eq!(app.until_operation_ends()["phase"], "Failed");
    assert_eq!(w.writes(w.started, "configmaps")[3..], ["delete second"]);

    w.work.delete(&task);
    app.start_operation(json!({"sync": {"prune": true}}));
    w.work.make_ready(&task);
    app.until_clean_at(&commit);
    w.assert_settled();
    assert_eq!(w.writes(w.started, "configmaps")[4..], ["delete first", "delete last"]);
}

#[test]
fn a_malformed_object_in_a_late_wave_stops_the_sync_before_any_change() {
    let w = World::new();
    w.start();
    let app = w.app("web");
    for (culprit, words) in [
        (deployment("text").with(json!({"spec": {"replicas": "2"}})), "replicas"),
        (deployment("negative").with(json!({"spec": {"replicas": -1}})), "replicas"),
        (deployment_with("number", json!({"env": [{"name": "A", "value": 1}]})), "value"),
        (config_map("typo", "").with(json!({"date": {}})), "date"),
        (config_map("huge", &"x".repeat(1_100_000)), "huge"),
        (object("absent.example.com/v1", "Widget", "unserved"), "Widget"),
    ] {
        w.commit(
            files! {"web/a.yaml" => [config_map("hook", "").hook("PreSync"), config_map("a", ""), culprit.wave(1)]},
        );
        assert_eq!(app.sync_fails(words)["phase"], "Failed");
    }
    w.assert_settled();
    assert_eq!(w.created("configmaps"), [""; 0]);
}

#[test]
fn nothing_is_refused_for_what_an_earlier_wave_provides() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let with_fields = |properties: Value| {
        let mut definition = crd(&group, "Gadget");
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
        definition
    };
    let gadget = object(&format!("{group}/v1"), "Gadget", "a");
    w.work.apply(&with_fields(json!({})));
    w.work.apply(&gadget);

    let upgrade = job("upgrade").hook("PreSync");
    let novel = object(&format!("{group}/v1"), "Novelty", "a").options("SkipDryRunOnMissingResource=true");
    let coloured = gadget.with(json!({"spec": {"colour": "red"}}));
    let commit = w.commit(files! {"web/a.yaml" => [&upgrade, &coloured, &novel]});
    w.start();
    let app = w.app("web");
    app.start_operation(json!({}));
    app.until_operation_says("/upgrade");
    w.work.apply(&with_fields(json!({"colour": {"type": "string"}})));
    w.work.apply(&crd(&group, "Novelty"));
    until("the new field is known", || w.cluster.dry_run(&coloured.inside(&w.work.name)).is_ok());
    w.work.make_ready(&upgrade);
    assert_eq!(app.until_clean_at(&commit)["operationState"]["phase"], "Succeeded");
    w.assert_settled();
}
