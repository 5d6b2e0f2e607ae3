//! Objects that others need: Namespaces and CustomResourceDefinitions.

use argosy_testbed::Request;

use crate::world::*;

#[test]
fn a_namespace_and_definitions_come_before_what_needs_them_in_one_attempt() {
    let w = World::new();
    let (group, home) = (format!("{}.example.com", w.id), format!("{}-new", w.id));
    let api_version = format!("{group}/v1");
    let widget = object(&api_version, "Widget", "small").inside(&home).with(json!({"spec": {"size": 1}}));
    let planet = object(&api_version, "Planet", "mars");
    let definitions = [crd(&group, "Widget"), crd(&group, "Planet").with(json!({"spec": {"scope": "Cluster"}}))];
    let commit = w.commit(files! {
        "all/1.yaml" => [&widget, &planet, &config_map("a", "one").inside(&home)],
        "all/2.yaml" => definitions,
        "all/3.yaml" => object("v1", "Namespace", &home),
    });
    w.start();
    let app = w.auto_app("all");
    let status = app.until_clean_at(&commit);
    assert_covers(&status["operationState"], json!({"phase": "Succeeded", "retryCount": null}));
    assert_covers(&app.resource("Planet", "mars"), json!({"status": "Synced", "namespace": null}));
    app.until_health("Healthy");

    let is_ours = |write: &Request| write.is_write() && write.namespace != w.control.name;
    let written: Vec<_> = w.requests(w.started).into_iter().filter(is_ours).collect();
    assert!(written[0].resource == "namespaces" && written.iter().all(|write| write.code < 300), "{written:#?}");

    w.work.edit(&widget, json!({"spec": {"size": 2}}));
    w.work.until_matches(&widget);
    app.until_clean_at(&commit);
    w.assert_settled();
}

#[test]
fn a_kind_that_is_installed_later_is_synced_with_no_restart() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let widget = object(&format!("{group}/v1"), "Widget", "early");
    let commit = w.commit(files! {"web/a.yaml" => &widget});
    w.start();
    let app = w.app("web");
    let state = app.sync_with(json!({}));
    assert!(state["phase"] == "Failed" && state["message"].as_str().unwrap().contains("Widget"), "{state}");

    w.work.apply(&crd(&group, "Widget"));
    w.work.apply(&object(&format!("{group}/v1"), "Widget", "foreign"));
    app.sync();
    assert_covers(&app.until_clean_at(&commit), json!({"resources": [{"name": "early"}]}));
    w.assert_settled();
}
