//! Objects far over the 262,144 bytes that a last-applied annotation could hold.

use crate::world::*;

/// About 500 KB.
fn big_crd(group: &str, revision: &str) -> Value {
    let field = json!({"type": "string", "description": revision.repeat(1000 / revision.len())});
    let fields: Value = (0..500).map(|number| (format!("field{number}"), field.clone())).collect();
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    crd(group, "Giant").with(json!({"spec": {"versions": [version]}}))
}

#[test]
fn they_are_created_updated_and_pruned_under_each_option() {
    let w = World::new();
    let options = [("plain", None), ("replace", Some("Replace=true")), ("apply", Some("ServerSideApply=true"))];
    let giants = |folder: &str, revision: &str| {
        [config_map(folder, &revision.repeat(300_000)), big_crd(&format!("{folder}.{}.example.com", w.id), revision)]
    };
    let commit = |content: &dyn Fn(&str) -> Content| {
        w.commit(options.map(|(folder, _)| (format!("{folder}/big.json"), content(folder))).into())
    };
    let as_list = |items| Content::from(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    // Something must remain, or pruning would need `allowEmpty`.
    w.commit(options.map(|(name, _)| (format!("{name}/a.yaml"), config_map(&format!("{name}-a"), "").into())).into());
    let mut apps = Vec::new();
    w.start();

    for revision in ["one", "two"] {
        let commit = commit(&|folder| as_list(giants(folder, revision)));
        for (folder, option) in options.iter().skip(apps.len()) {
            apps.push(w.auto_app_with(folder, json!({"syncPolicy": {"syncOptions": option.as_slice()}})));
        }
        for (app, (folder, _)) in apps.iter().zip(options) {
            app.until_clean_at(&commit);
            let [map, definition] = giants(folder, revision);
            // Not `assert_eq`, which would print them.
            assert!(w.work.live(&map)["data"] == map["data"], "{folder}");
            assert!(w.work.live(&definition)["spec"]["versions"] == definition["spec"]["versions"], "{folder}");
        }
    }
    w.assert_settled();

    let pruned = commit(&|_| Content::Deleted);
    for (app, (folder, _)) in apps.iter().zip(options) {
        giants(folder, "two").iter().for_each(|giant| w.work.until_gone(giant));
        app.until_clean_at(&pruned);
    }
    w.assert_settled();
}

#[test]
fn a_definition_is_not_pruned_while_it_has_objects_of_others() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let definition = big_crd(&group, "one");
    let [ours, theirs] = ["ours", "theirs"].map(|name| object(&format!("{group}/v1"), "Giant", name));
    w.commit(files! {"web/a.yaml" => config_map("a", "one"), "web/big.yaml" => [&definition, &ours]});
    w.start();
    let app = w.app("web");
    app.sync();
    w.work.apply(&theirs);

    let commit = w.commit(files! {"web/big.yaml" => Content::Deleted});
    app.until_status(json!({"sync": {"revision": commit}}));
    app.sync_with(json!({"prune": true}));
    w.work.until_gone(&ours);
    assert_covers(&w.work.live(&definition), json!({"metadata": {"deletionTimestamp": null}}));
    assert!(w.work.has(&theirs));

    w.work.delete(&theirs);
    assert_eq!(app.sync_with(json!({"prune": true}))["phase"], "Succeeded");
    w.work.until_gone(&definition);
    app.until_clean_at(&commit);
    w.assert_settled();
}
