//! The way back to Argo CD, whose client-side apply `kubectl` stands in for.

use crate::takeover::apply_as_argo_cd;
use crate::world::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn web(variables: &[&str]) -> Value {
    deployment_with(
        "web",
        json!({"env": variables.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()}),
    )
}

#[test]
fn what_git_drops_afterwards_leaves_the_cluster_and_no_pod_restarts() {
    let w = World::new();
    let git = [web(&["KEEP", "DROP"]), secret("login", json!({"keep": "1", "drop": "hunter2"})), service("web")];
    let first = w.commit(files! {"web/a.yaml" => git.clone()});
    let app = w.auto_app("web");
    w.start();
    app.until_clean_at(&first);
    w.assert_settled();
    let before = git.each_ref().map(|manifest| w.work.live(manifest));

    assert!(w.argosy("hand-back", &["--dry-run"]).stdout.contains("Would prepare 3 objects"));
    assert_eq!(git.each_ref().map(|manifest| w.work.live(manifest)), before);
    for expected in [3, 0] {
        let printed = w.argosy("hand-back", &[&app.name, "-o", "json"]);
        let report: Value = serde_json::from_str(&printed.stdout).unwrap();
        assert_eq!((printed.code, &report[0]["restored"]), (0, &json!(expected)), "{printed:?}");
    }
    assert_eq!(w.work.live(&git[0])["spec"], before[0]["spec"]);
    assert_covers(&app.refresh(), json!({"sync": {"status": "Synced"}}));
    assert!(w.work.live(&git[0])["metadata"]["annotations"][LAST_APPLIED].is_string());

    app.edit(json!({"spec": {"syncPolicy": null}}));
    app.refresh();
    let containers = &apply_as_argo_cd(&w, "web", &web(&["KEEP"]))["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[0]["env"], json!([{"name": "KEEP", "value": "1"}]));
    assert_eq!(apply_as_argo_cd(&w, "web", &secret("login", json!({"keep": "1"})))["data"], json!({"keep": "MQ=="}));
}

#[test]
fn an_object_that_is_behind_git_is_described_as_it_was_applied() {
    let w = World::new();
    w.commit(files! {"web/a.yaml" => web(&["KEEP", "DROP"])});
    let app = w.app("web");
    w.start();
    app.sync();
    w.commit(files! {"web/a.yaml" => web(&["KEEP"])});
    app.edit(json!({"status": {"operationState": null, "history": null}}));
    assert_eq!(w.argosy("hand-back", &[]).code, 0);
    let containers = &apply_as_argo_cd(&w, "web", &web(&["KEEP"]))["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[0]["env"], json!([{"name": "KEEP", "value": "1"}]));
}

#[test]
fn obstacles_are_named_and_stop_nothing_else() {
    let w = World::new();
    let large = |name| config_map(name, &"x".repeat(300_000));
    let commit = w.commit(files! {
        "web/a.yaml" => [large("large"), large("exempt").argo("sync-options", "ServerSideApply=true"), config_map("small", "")],
        "busy/a.yaml" => job("migrate").hook("PreSync"),
        "busy/b.yaml" => config_map("later", ""),
    });
    let (app, busy) = (w.auto_app("web"), w.auto_app("busy"));
    w.start();
    app.until_clean_at(&commit);
    busy.until_operation_says("migrate");

    let printed = w.argosy("hand-back", &[]);
    assert_eq!(printed.code, 1, "{printed:?}");
    for words in ["/large is too large", "a sync is under way", "Prepared 1 object of 2 applications"] {
        assert!(printed.stdout.contains(words) && !printed.stdout.contains("exempt"), "{printed:?}");
    }
    assert_eq!(w.argosy("hand-back", &["absent"]).code, 2);
}

#[test]
fn an_application_whose_plugin_is_not_at_hand_is_not_ready() {
    let w = World::new();
    w.commit(files! {"web/main.cue" => "one"});
    w.app_with("web", json!({"status": {"sourceType": "Plugin"}}));
    let printed = w.argosy("hand-back", &[]);
    assert!(printed.code == 1 && printed.stdout.contains("--plugin-dir"), "{printed:?}");
}

#[test]
fn keys_that_others_have_added_to_a_secret_outlive_argo_cds_next_apply() {
    let w = World::new();
    let login = |value: &str| secret("login", json!({"ours": value}));
    w.commit(files! {"web/a.yaml" => login("1")});
    let app = w.app("web");
    w.start();
    app.sync();
    w.work.edit(&login("1"), json!({"data": {"theirs": "Mw=="}}));
    assert!(w.argosy("hand-back", &[]).stdout.contains("Prepared 1 object"));
    assert_eq!(apply_as_argo_cd(&w, "web", &login("2"))["data"], json!({"ours": "Mg==", "theirs": "Mw=="}));
}

#[test]
fn an_annotation_that_argosys_applies_have_left_behind_is_replaced() {
    let w = World::new();
    let map = |name: &str, data: Value| object("v1", "ConfigMap", name).with(json!({"data": data}));
    let names = ["recorded", "unrecorded"];
    for name in names {
        apply_as_argo_cd(&w, "web", &map(name, json!({"keep": "1"})));
    }
    w.work.edit(&map("unrecorded", json!({})), json!({"metadata": {"managedFields": [{}]}}));
    let commit = w.commit(files! {"web/a.yaml" => names.map(|name| map(name, json!({"keep": "1", "drop": "1"})))});
    let app = w.auto_app_with("web", json!({"syncPolicy": {"syncOptions": ["ClientSideApplyMigration=false"]}}));
    w.start();
    app.until_synced_to(&commit);
    app.edit(json!({"spec": {"syncPolicy": {"automated": null}}}));
    app.refresh();

    let printed = w.argosy("hand-back", &[]);
    assert!(printed.code == 0 && printed.stdout.contains("Prepared 2 objects"), "{printed:?}");
    for name in names {
        assert_eq!(apply_as_argo_cd(&w, "web", &map(name, json!({"keep": "1"})))["data"], json!({"keep": "1"}));
    }
}
