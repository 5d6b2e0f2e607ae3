//! `argosy preflight`. A fleet of Argosy's own, stopped afterwards, writes the statuses that Argo CD would.

use std::process::Command;

use crate::world::*;

/// Each case on a line: `TOPIC SUBJECT: MESSAGE DETAILS`, with no test id.
fn findings(w: &World, json: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(json).unwrap();
    let mut lines = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        assert_ne!(finding["advice"], "");
        for case in finding["cases"].as_array().unwrap() {
            let line = format!("{} {}: {} {}", finding["topic"], case["subject"], finding["message"], case["details"]);
            lines.push(line.replace('"', "").replace(&format!("{}-", w.id), ""));
        }
    }
    lines
}

/// Each of `expected` is the start of a line and, after `…`, a later part of it.
#[track_caller]
fn assert_finds(w: &World, arguments: &[&str], expected: &[&str]) {
    let printed = w.argosy("preflight", &[arguments, &["-o", "json"]].concat());
    let found = findings(w, &printed.stdout);
    let fits = |(line, pattern): (&String, &&str)| {
        let (start, part) = pattern.split_once('…').unwrap_or((pattern, ""));
        line.starts_with(start) && line.contains(part)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
    assert_eq!(printed.code, i32::from(expected.iter().any(|line| !line.starts_with("note"))), "{printed:?}");
    assert!(!printed.stdout.contains("hunter2"));
}

fn retire(w: &World) -> argosy_testbed::Mark {
    w.fleet.shards()[0].kill();
    w.fleet.coordinators()[0].kill();
    w.argosy_settings(json!({"clusters": "claimed", "applicationSets": "false"}));
    w.cluster.audit().mark()
}

#[test]
fn disagreements_and_writes_are_told_apart_from_a_status_at_an_older_revision() {
    let w = World::new();
    let (kept, surplus) = (config_map("kept", "one").options("Prune=false"), config_map("surplus", "one"));
    let commit = w.commit(files! {
        "auto/a.yaml" => [config_map("auto", "one"), kept, surplus],
        "manual/a.yaml" => config_map("manual", "one"),
        "remote/a.yaml" => config_map("remote", "one"),
    });
    let second = w.register("second", &w.cluster);
    w.start();
    let manual = w.app_with("manual", json!({"metadata": {"labels": {"sync": "manual"}}}));
    manual.sync();
    for app in
        [manual, w.auto_app("auto"), w.auto_app_with("remote", json!({"destination": {"server": second.server}}))]
    {
        app.until_synced_to(&commit);
    }
    let mark = retire(&w);
    assert_finds(&w, &[], &[]);

    w.commit(files! {"auto/a.yaml" => config_map("auto", "two"), "manual/a.yaml" => config_map("manual", "two")});
    let writes =
        ["write auto: Argosy would prune at once [ConfigMap work/surplus]", "write auto: …apply ConfigMap work/auto"];
    assert_finds(&w, &[], &writes);

    w.work.edit(&config_map("manual", ""), json!({"data": {"key": "hunter2"}}));
    second.link.cut();
    let disputed = "disagreement manual: Argo CD says Synced, and Argosy would say OutOfSync…data.key";
    assert_finds(&w, &[], &[writes[0], writes[1], disputed, "cannotTell remote: The cluster cannot be read"]);
    assert_finds(&w, &["-l", "sync=manual"], &[disputed]);
    assert_finds(&w, &["--cluster", "second"], &["cannotTell remote"]);
    assert_eq!(w.argosy("preflight", &["--cluster", "third"]).code, 2);
    assert!(w.requests(mark).iter().all(|request| !request.is_write()));
}

#[test]
fn a_user_who_may_only_read_is_told_what_only_a_dry_run_could_show() {
    let w = World::new();
    let commit = w.commit(files! {"web/a.yaml" => [config_map("a", "one"), config_map("b", "one")]});
    w.start();
    w.auto_app("web").until_synced_to(&commit);
    retire(&w);
    w.work.edit(&config_map("b", ""), json!({"data": {"key": "edited"}}));
    let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, &format!("{}-reader", w.id));
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    w.cluster.apply(&rbac("ClusterRole").with(json!({"rules": rules}))).unwrap();
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": format!("{}-reader", w.id)},
        "subjects": [{"kind": "User", "name": w.tenant().to_string()}],
    });
    w.cluster.apply(&rbac("ClusterRoleBinding").with(binding)).unwrap();

    let mut command = Command::new(ARGOSY);
    command.args(["preflight", "-o", "json", "-n", &w.control.name, "--kubeconfig"]);
    let output = command.arg(w.cluster.kubeconfig(w.tenant()).unwrap()).output().unwrap();
    let found = findings(&w, &String::from_utf8(output.stdout).unwrap());
    assert!(found.len() == 1 && found[0].starts_with("cannotTell web: Only a dry-run"), "{found:?}");
    assert!(found[0].ends_with("[ConfigMap work/b]") && output.status.code() == Some(1), "{found:?}");
}

#[test]
fn sets_are_held_against_their_applications() {
    let w = World::new();
    w.commit(files! {"web/README" => ""});
    let set = |names: [&str; 2], note: &str| {
        let spec = json!({
            "project": "default",
            "source": {"repoURL": w.repo.url, "path": "web"},
            "destination": {"server": IN_CLUSTER, "namespace": w.work.name},
        });
        let template = json!({"metadata": {"name": "{{name}}", "labels": {"note": note}}, "spec": spec});
        let generators = json!([{"list": {"elements": names.map(|name| json!({"name": name}))}}]);
        object(ARGO_API, "ApplicationSet", "set")
            .with(json!({"spec": {"generators": generators, "template": template}}))
    };
    w.control.apply(&set(["a", "b"], "one"));
    w.start();
    until("the Applications exist", || w.apps().len() == 2);
    w.apps().iter().for_each(|app| drop(app.until_sync("Synced")));
    retire(&w);
    assert_finds(&w, &[], &[]);

    w.control.apply(&set(["b", "c"], "two"));
    let expected = [("create", "[c]"), ("delete", "[a]"), ("update", "[b: metadata.labels.note]")]
        .map(|(verb, detail)| format!("write ApplicationSet set: Argosy would {verb}…{detail}"));
    assert_finds(&w, &[], &expected.each_ref().map(String::as_str));

    let generators = json!([{"scmProvider": {"awsCodeCommit": {}}}]);
    w.control.edit(&set(["b", "c"], ""), json!({"spec": {"generators": generators}}));
    assert_finds(&w, &[], &["unsupported ApplicationSet set…awsCodeCommit"]);
}

#[test]
fn what_argosy_lacks_is_named() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let widget = object(&format!("{group}/v1"), "Widget", "w");
    w.cluster.apply(&crd(&group, "Widget")).unwrap();
    let commit = w.commit(files! {"custom/a.yaml" => &widget, "found/README" => "", "named/README" => ""});
    w.start();
    let custom = w.auto_app("custom");
    custom.until_synced_to(&commit);
    retire(&w);
    custom.edit(json!([{"op": "add", "path": "/status/resources/0/health", "value": {"status": "Healthy"}}]));
    let status = json!({"sync": {"status": "Synced", "revision": commit}, "sourceType": "Plugin"});
    w.app_with("found", json!({"status": status}));
    w.app_with("named", json!({"status": status, "spec": {"source": {"plugin": {"name": "cue"}}}}));
    w.argo_secret(
        "repo-creds",
        "google",
        json!({"url": "https://git.example.invalid", "gcpServiceAccountKey": "hunter2"}),
    );
    let _cluster =
        w.register_with("sso", &w.cluster, json!({"config": {"execProviderConfig": {"command": "no-such-login"}}}));
    w.settings(json!({"timeout.hard.reconciliation": "1h"}));
    let containers = json!([
        {"name": "main", "image": "argocd", "args": ["/usr/local/bin/argocd-repo-server", "--allow-oob-symlinks"]},
        {"name": "cue", "image": "cue", "command": ["/var/run/argocd/argocd-cmp-server"]},
    ]);
    w.control.apply(&deployment("repo").with(json!({"spec": {"template": {"spec": {"containers": containers}}}})));

    let mut expected = vec![
        "unsupported found: Argo CD renders the source as Plugin",
        "unsupported custom: Argo CD reports a health for Widget",
        "unsupported Secret google…gcpServiceAccountKey",
        "unsupported named: The application's plugin is missing…cue",
        "unsupported Secret cluster-sso…no-such-login",
        "unsupported Deployment repo: The flag --allow-oob-symlinks",
        "unsupported Deployment repo: The plugin sidecar cue",
        "unsupported ConfigMap argocd-cm: timeout.hard.reconciliation",
    ];
    assert_finds(&w, &[], &expected);

    let scripts = tempfile::tempdir().unwrap();
    let folder = scripts.path().join(group).join("Widget");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("health.lua"), "return {status = 'Healthy'}").unwrap();
    expected.remove(1);
    assert_finds(&w, &["--health-dir", scripts.path().to_str().unwrap()], &expected);
}
