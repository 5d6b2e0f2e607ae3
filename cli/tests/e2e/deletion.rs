//! What is deleted, and above all what is not.

use crate::world::*;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

fn finalizers(names: &[&str]) -> Value {
    json!({"metadata": {"finalizers": names}})
}

/// A dependent of `owner` that the garbage collector cannot finish off until the test lets it.
fn stubborn_dependent(w: &World, owner: &Value) -> Value {
    let metadata = w.work.live(owner)["metadata"].take();
    let reference = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": true,
    });
    let dependent = config_map(&format!("of-{}", metadata["name"].as_str().unwrap()), "");
    w.work.apply(
        &dependent.with(finalizers(&["example.com/hold"])).with(json!({"metadata": {"ownerReferences": [reference]}})),
    )
}

#[test]
fn the_finalizers_form_decides_whether_dependents_are_awaited() {
    let w = World::new();
    w.start();
    for (folder, suffix, waits) in [("plain", "", true), ("front", "/foreground", true), ("back", "/background", false)]
    {
        let owner = config_map(folder, "one");
        let commit = w.commit(files! {format!("{folder}/a.yaml") => &owner});
        let app = w.auto_app(folder);
        app.edit(finalizers(&[&format!("{FINALIZER}{suffix}")]));
        app.until_synced_to(&commit);
        let dependent = stubborn_dependent(&w, &owner);

        app.start_deletion();
        until("the dependent is being deleted", || {
            w.work.live(&dependent)["metadata"]["deletionTimestamp"].is_string()
        });
        if waits {
            assert_eq!(w.work.live(&owner)["metadata"]["finalizers"], json!(["foregroundDeletion"]));
            assert!(app.live().is_object(), "{folder} did not wait");
            w.work.edit(&dependent, finalizers(&[]));
        }
        app.until("is gone", Value::is_null);
        assert!(!w.work.has(&owner));
    }
    w.assert_settled();
}

#[test]
fn a_cascade_needs_its_finalizer_but_no_repository_and_spares_other_finalizers() {
    let w = World::new();
    let [orphan, doomed] = ["orphan", "doomed"].map(|name| config_map(name, "one"));
    let commit = w.commit(files! {"orphan/a.yaml" => &orphan, "doomed/a.yaml" => [&doomed, &deployment("doomed")]});
    w.start();
    let [plain, cascading] = ["orphan", "doomed"].map(|folder| w.auto_app(folder));
    plain.until_synced_to(&commit);
    cascading.until_synced_to(&commit);
    plain.delete();

    w.commit(files! {"doomed" => Content::Deleted});
    cascading.until_sync("Unknown");
    cascading.edit(finalizers(&[FINALIZER, "example.com/hold"]));
    cascading.start_deletion();
    cascading.until("has only the other finalizer", |app| app["metadata"]["finalizers"] == json!(["example.com/hold"]));
    assert!(!w.work.has(&doomed) && !w.work.has(&deployment("doomed")));
    cascading.edit(finalizers(&[]));
    w.assert_settled();
    assert!(w.work.has(&orphan));
}

#[test]
fn neither_a_forged_status_nor_a_copied_annotation_gets_an_object_deleted() {
    let w = World::new();
    let [own, neighbours] = ["own", "neighbours"].map(|name| config_map(name, "one"));
    let commit = w.commit(files! {"web/a.yaml" => &own, "neighbour/a.yaml" => &neighbours});
    w.start();
    let [app, neighbour] = ["web", "neighbour"].map(|folder| w.auto_app(folder));
    app.edit(finalizers(&[FINALIZER]));
    app.until_synced_to(&commit);
    neighbour.until_synced_to(&commit);

    // Tools that copy an object copy its tracking id, which then names another object.
    let annotations = w.work.live(&own)["metadata"]["annotations"].take();
    let copy = config_map("copy", "one").with(json!({"metadata": {"annotations": annotations}}));
    let bystanders = [w.work.apply(&copy), w.work.apply(&secret("untracked", json!({}))), w.work.live(&neighbours)];
    let forge = || {
        let claims = bystanders.iter().map(|live| {
            let (kind, name) = (&live["kind"], &live["metadata"]["name"]);
            let key = json!({"version": "v1", "kind": kind, "namespace": w.work.name, "name": name});
            key.with(json!({"status": "OutOfSync", "requiresPruning": true}))
        });
        let resources: Value = claims.chain([app.resource("ConfigMap", "own")]).collect();
        app.edit(json!({"status": {"sync": {"status": "OutOfSync"}, "resources": resources}}));
    };

    forge();
    assert_eq!(app.sync_with(json!({"prune": true}))["phase"], "Succeeded");
    app.until_status(json!({"sync": {"status": "Synced"}, "resources": [{"name": "own"}]}));
    forge();
    app.delete();
    assert!(!w.work.has(&own));
    w.assert_settled();
    bystanders.iter().for_each(|before| assert_eq!(&w.work.live(before), before));
}

#[test]
fn a_kind_that_left_git_while_no_shard_ran_is_still_pruned() {
    let w = World::new();
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one"), "web/b.yaml" => service("b")});
    w.start();
    let app = w.auto_app("web");
    app.until_synced_to(&first);

    let shard = &w.fleet.shards()[0];
    shard.terminate().unwrap();
    let second = w.commit(files! {"web/b.yaml" => Content::Deleted});
    shard.restart().unwrap();
    app.until_clean_at(&second);
    assert!(!w.work.has(&service("b")));
    w.assert_settled();
}
