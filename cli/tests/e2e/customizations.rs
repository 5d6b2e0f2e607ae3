//! What users teach Argosy about their kinds: health scripts, ignored fields and known types.

use crate::world::*;

#[test]
fn health_comes_from_the_folder_until_the_settings_have_a_script() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let database = object(&format!("{group}/v1"), "Database", "main");
    w.work.apply(&crd(&group, "Database"));
    w.commit(files! {"db/a.yaml" => &database, "web/a.yaml" => config_map("a", "one")});
    let folder = tempfile::tempdir().unwrap();
    let scripts = folder.path().join("_.example.com/Database");
    std::fs::create_dir_all(&scripts).unwrap();
    let script = "if obj.status then return {status = 'Healthy', message = obj.status.role} end
        return {status = 'Progressing'}";
    std::fs::write(scripts.join("health.lua"), script).unwrap();
    w.fleet.start(0).unwrap();
    w.fleet.add_shard(&["--health-dir", folder.path().to_str().unwrap()]).unwrap();

    let app = w.auto_app("db");
    app.until_health("Progressing");
    w.work.report(&database, json!({"role": "primary"}));
    app.until_health("Healthy");
    assert_eq!(app.resource("Database", "main")["health"]["message"], "primary");

    w.settings(json!({format!("resource.customizations.health.{group}_Database"): "while true do end"}));
    app.until_health("Unknown");
    assert_eq!(app.resource("Database", "main")["health"]["message"], "The health script ran out of time");
    w.auto_app("web").until_health("Healthy");

    w.settings(json!({format!("resource.customizations.health.{group}_Database"): ""}));
    app.until_health("Healthy");
    w.assert_settled();
}

#[test]
fn a_shard_does_not_start_without_its_health_folder() {
    let printed = World::new().argosy("controller", &["--shard-id", "a", "--health-dir", "no-such-folder"]);
    assert!(printed.code == 2 && printed.stderr.contains("no-such-folder"), "{}", printed.stderr);
}

#[test]
fn a_jq_path_hides_a_field_and_a_runaway_one_harms_only_its_application() {
    let w = World::new();
    let map = config_map("a", "one").with(json!({"data": {"tuned": "1"}}));
    let commit = w.commit(files! {"good/a.yaml" => &map, "bad/a.yaml" => config_map("b", "one")});
    w.work.apply(&config_map("b", "one"));
    w.start();
    let ignoring = |path| json!({"ignoreDifferences": [{"kind": "ConfigMap", "jqPathExpressions": [path]}]});
    let bad = w.auto_app_with("bad", ignoring("def f: 1 + f; f"));
    assert!(bad.until_condition("ComparisonError").contains("def f"));
    let good = w.auto_app_with("good", ignoring(r#".data | .[keys[] | select(test("^tun"))]"#));
    good.until_clean_at(&commit);

    w.work.edit(&map, json!({"data": {"tuned": "2"}}));
    assert_eq!(good.refresh()["sync"]["status"], "Synced");
    assert_eq!(w.work.live(&map)["data"]["tuned"], "2");
    bad.edit(json!({"spec": ignoring(".data.absent")}));
    bad.until_clean_at(&commit);
    w.assert_settled();
}

#[test]
fn a_known_type_may_be_respelled_but_not_changed() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let spec = |cpu: Value, every: &str| json!({"spec": {"every": every, "pod": {"containers": [{"name": "a", "resources": {"requests": {"cpu": cpu}}}]}}});
    let worker = object(&format!("{group}/v1"), "Worker", "a").with(spec(json!(0.1), "90m"));
    let known =
        json!([{"field": "spec.pod", "type": "core/v1/PodSpec"}, {"field": "spec.every", "type": "meta/v1/Duration"}]);
    w.settings(json!({format!("resource.customizations.knownTypeFields.{group}_Worker"): known}));
    w.work.apply(&crd(&group, "Worker"));
    w.commit(files! {"work/a.yaml" => &worker});
    w.start();
    let app = w.app("work");
    app.sync();
    for (cpu, every, verdict) in
        [("100m", "1h30m0s", "Synced"), ("200m", "90m", "OutOfSync"), ("100m", "1h30m0s", "Synced")]
    {
        w.work.edit(&worker, spec(json!(cpu), every));
        assert_eq!(app.refresh()["sync"]["status"], verdict, "{cpu} {every}");
    }
}
