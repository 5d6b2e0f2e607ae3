//! What Argo CD leaves behind when its controllers are scaled to zero.

use crate::world::*;

/// Applies as Argo CD does: client-side, marked before a hook has its generated name, and with no strict validation.
pub(crate) fn apply_as_argo_cd(w: &World, folder: &str, manifest: &Value) -> Value {
    let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let group = text("/apiVersion").split_once('/').unwrap_or_default().0;
    let name = if text("/metadata/generateName").is_empty() { text("/metadata/name") } else { "" };
    let id = format!("{}-{folder}:{group}/{}:{}/{name}", w.id, text("/kind"), w.work.name);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest.argo("tracking-id", &id).to_string()).unwrap();
    let (from, into) = (format!("--filename={}", file.path().display()), format!("--namespace={}", w.work.name));
    w.cluster.kubectl(&["apply", "--field-manager=argocd-controller", "--validate=false", &from, &into]).unwrap();
    w.work.live(manifest)
}

#[test]
fn nothing_is_written_until_git_changes_and_then_what_it_drops_goes() {
    let w = World::new();
    let variables = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()});
    let git = [
        deployment_with("web", variables(&["KEEP", "DROP"]).with(json!({"resources": {"limits": {"cpu": "1000m"}}}))),
        deployment_with("repeats", variables(&["A", "B", "A"])),
        deployment_with("misplaced", json!({"replicas": 1})),
        secret("login", json!({"keep": "1", "drop": "1"})),
        service("web"),
        config_map("pruned", ""),
    ];
    let before = git.each_ref().map(|manifest| apply_as_argo_cd(&w, "web", manifest));
    let first = w.commit(files! {"web/a.yaml" => git.clone()});
    let app = w.auto_app("web");
    w.start();
    assert!(app.until_clean_at(&first)["operationState"].is_null());
    app.sync();
    w.assert_settled();
    assert_eq!(git.each_ref().map(|manifest| w.work.live(manifest)), before);

    let (web, login) = (deployment_with("web", variables(&["KEEP"])), secret("login", json!({"keep": "1"})));
    app.until_clean_at(&w.commit(files! {"web/a.yaml" => [&web, &git[1], &git[2], &login, &git[4]]}));
    let container = json!([{"env": [{"name": "KEEP"}], "resources": {"limits": null}}]);
    assert_covers(&w.work.live(&web)["spec"]["template"]["spec"]["containers"], container);
    assert_eq!(w.work.live(&login)["data"], json!({"keep": "MQ=="}));
    w.assert_settled();
    assert!(!w.work.has(&git[5]) && w.work.live(&git[1]) == before[1]);
}

#[test]
fn an_operation_left_running_goes_on_at_its_revision_with_no_hook_run_twice() {
    let w = World::new();
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &w.id).hook("PreSync").wave(-1);
    let migrate = job("").hook("PreSync").with(json!({"metadata": {"name": null, "generateName": "migrate-"}}));
    let commit = w.commit(files! {"web/a.yaml" => [&role, &migrate], "web/b.yaml" => config_map("a", "one")});
    w.commit(files! {"web/b.yaml" => config_map("a", "two")});

    let started: jiff::Timestamp = "2026-01-02T03:04:05Z".parse().unwrap();
    let name = format!("migrate-{}-presync-{}", &commit[..7], started.as_second());
    let held = json!({"metadata": {"finalizers": ["argocd.argoproj.io/hook-finalizer"]}});
    let migrate = migrate.with(json!({"metadata": {"name": name}}));
    let hooks = [&role, &migrate].map(|hook| apply_as_argo_cd(&w, "web", &hook.with(held.clone())));
    let result = |group, kind, name: &str, phase| {
        json!({
            "group": group, "version": "v1", "kind": kind, "namespace": w.work.name, "name": name,
            "status": "Synced", "hookType": "PreSync", "syncPhase": "PreSync", "hookPhase": phase,
        })
    };
    let results = [
        result("rbac.authorization.k8s.io", "ClusterRole", &w.id, "Succeeded"),
        result("batch", "Job", &name, "Running"),
    ];
    let operation = json!({"initiatedBy": {"username": "admin"}, "retry": {}, "sync": {"syncStrategy": {"hook": {}}}});
    let app = w.app("web");
    let state = json!({
        "operation": operation, "phase": "Running", "startedAt": started,
        "syncResult": {"revision": commit, "source": app.live()["spec"]["source"], "resources": results},
    });
    app.edit(json!({"operation": operation, "status": {"operationState": state}}));

    w.start();
    app.until_operation_says(&name);
    w.work.make_ready(&migrate);
    assert_covers(&app.until_operation_ends(), json!({"phase": "Succeeded", "startedAt": started}));
    assert_eq!(w.work.live(&config_map("a", ""))["data"]["key"], "one");
    w.assert_settled();
    assert_eq!(w.created("jobs"), [""; 0]);
    for hook in hooks {
        assert_covers(&w.work.live(&hook), json!({"metadata": {"uid": hook["metadata"]["uid"], "finalizers": null}}));
    }
}
