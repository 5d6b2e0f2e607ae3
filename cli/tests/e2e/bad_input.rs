//! Each fault gives a condition that names it, deletes nothing, harms no neighbour, and passes with no restart.

use crate::world::*;

/// An application that prunes and may become empty, so that a fault taken for "no manifests" would delete its object.
struct Scene {
    w: World,
    app: App,
    neighbour: App,
    precious: Value,
}

impl Scene {
    fn new() -> Self {
        let (w, manifest) = (World::new(), config_map("precious", "one"));
        let commit = w.commit(files! {"web/a.yaml" => &manifest, "neighbour/a.yaml" => config_map("neighbour", "")});
        w.start();
        let app = w.auto_app_with("web", json!({"syncPolicy": {"automated": {"allowEmpty": true}}}));
        app.until_synced_to(&commit);
        Self { neighbour: w.auto_app("neighbour"), precious: w.work.live(&manifest), app, w }
    }

    #[track_caller]
    fn assert_contained(&self, condition: &str, words: &[&str]) {
        self.app.until_unknown(condition, words);
        let change = config_map("neighbour", &words.join(" "));
        self.neighbour.until_clean_at(&self.w.commit(files! {"neighbour/a.yaml" => &change}));
        assert_eq!(self.w.work.live(&change)["data"], change["data"]);
        assert_eq!(self.w.work.live(&self.precious), self.precious);
    }

    #[track_caller]
    fn assert_recovers(&self) {
        let head = self.w.repo.git(&["rev-parse", "HEAD"]).unwrap();
        self.app.until_clean_at(&head);
        self.neighbour.until_clean_at(&head);
        self.w.assert_settled();
        assert_eq!(self.w.work.live(&self.precious), self.precious);
    }
}

#[test]
fn faults_in_git() {
    let scene = Scene::new();
    let Scene { w, app, .. } = &scene;
    let broken = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\ndata: key: value\n";
    w.commit(files! {"web/broken.yaml" => broken, "web/a.yaml" => Content::Deleted});
    scene.assert_contained("ComparisonError", &["broken.yaml", "line 5"]);

    let state = app.sync_with(json!({"prune": true}));
    assert!(state["phase"] == "Error" && state["message"].as_str().unwrap().contains("broken.yaml"), "{state}");

    w.commit(files! {"web" => Content::Deleted});
    scene.assert_contained("ComparisonError", &["web", "does not exist"]);
    w.commit(files! {"web/kustomization.yaml" => "resources: [absent.yaml]"});
    scene.assert_contained("ComparisonError", &["absent.yaml"]);

    w.commit(files! {"web" => Content::Deleted, "web/a.yaml" => config_map("precious", "one")});
    scene.assert_recovers();
}

#[test]
fn faults_in_the_application() {
    let scene = Scene::new();
    let Scene { w, app, .. } = &scene;
    let good = app.live()["spec"].take();
    let unknown_commit = "0123456789".repeat(4);
    for (change, condition, cause) in [
        (json!({"source": {"targetRevision": "no-such-branch"}}), "ComparisonError", "no-such-branch"),
        (json!({"source": {"targetRevision": unknown_commit}}), "ComparisonError", "0123456"),
        (json!({"source": {"repoURL": format!("{}-absent", w.repo.url)}}), "ComparisonError", "-absent"),
        (json!({"destination": {"server": null, "name": "atlantis"}}), "InvalidSpecError", "atlantis"),
        (json!({"destination": {"server": "https://atlantis.invalid"}}), "InvalidSpecError", "atlantis.invalid"),
        (json!({"source": {"path": ""}}), "InvalidSpecError", "needs a path"),
        (json!({"project": "no-such-project"}), "InvalidSpecError", "no-such-project"),
    ] {
        app.edit(json!([{"op": "replace", "path": "/spec", "value": good.with(change)}]));
        scene.assert_contained(condition, &[cause]);
    }
    app.edit(json!([{"op": "replace", "path": "/spec", "value": good}]));
    scene.assert_recovers();
}

#[test]
fn what_an_application_lacks_may_come_later() {
    let w = World::new();
    let commit = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    w.start();
    let spec = json!({
        "project": "late",
        "destination": {"server": null, "name": "late"},
        "source": {"targetRevision": "late"},
    });
    w.git.require_password("reader", "hunter2");
    let app = w.auto_app_with("web", spec);
    app.until_unknown("InvalidSpecError", &["project", "late"]);
    w.project("late", json!({}));
    app.until_unknown("InvalidSpecError", &["cluster", "late"]);
    let _cluster = w.register("late", &w.cluster);
    app.until_unknown("ComparisonError", &[&w.repo.url]);
    w.argo_secret("repository", "login", json!({"url": w.repo.url, "username": "reader", "password": "hunter2"}));
    app.until_unknown("ComparisonError", &["late"]);
    w.repo.git(&["tag", "late"]).unwrap();
    app.until_clean_at(&commit);
    w.assert_settled();
}
