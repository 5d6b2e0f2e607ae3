//! `argosy preview`.

use crate::world::*;

/// The exit status and the report for the branch `proposal`.
fn preview(w: &World, arguments: &[&str]) -> (i32, Value) {
    let base = ["--repo-url", &w.repo.url, "--revision", "proposal", "-o", "json"];
    let printed = w.argosy("preview", &[&base, arguments].concat());
    (printed.code, serde_json::from_str(&printed.stdout).unwrap_or_else(|_| panic!("{printed:?}")))
}

/// As in `added:a changed:b`, with no test id in the names.
fn changes(w: &World, report: &Value) -> String {
    let word = |app: &Value| format!("{}:{}", app["change"].as_str().unwrap(), app["name"].as_str().unwrap());
    let words: Vec<_> = report["applications"].as_array().unwrap().iter().map(word).collect();
    words.join(" ").replace(&format!("{}-", w.id), "")
}

fn spec(w: &World, path: &str) -> Value {
    json!({
        "project": "default",
        "source": {"repoURL": w.repo.url, "path": path},
        "destination": {"server": IN_CLUSTER, "namespace": w.work.name},
    })
}

fn set(w: &World, generator: Value) -> Value {
    let template = json!({"metadata": {"name": "{{path.basename}}", "labels": {"is": "{{path.basename}}"}}, "spec": spec(w, "{{path}}")});
    object(ARGO_API, "ApplicationSet", "set").with(json!({"spec": {"generators": [generator], "template": template}}))
}

fn folders(w: &World, pattern: &str) -> Value {
    json!({"git": {"repoURL": w.repo.url, "revision": "HEAD", "directories": [{"path": pattern}]}})
}

/// Has the fleet make the Applications, and then leave everything alone.
fn establish(w: &World, applications: usize) {
    w.start();
    until("the Applications exist", || w.apps().len() == applications);
    w.fleet.shards()[0].kill();
    w.fleet.coordinators()[0].kill();
}

#[test]
fn a_set_is_followed_down_to_manifests_with_its_policy_and_a_failure_is_no_removal() {
    let w = World::new();
    w.settings(json!({"resource.sensitive.mask.annotations": "token"}));
    let password =
        |text: &str| secret("s", json!({"password": text})).with(json!({"metadata": {"annotations": {"token": text}}}));
    w.commit(files! {
        "apps/edited/a.yaml" => password("hunter2"),
        "apps/gone/a.yaml" => config_map("gone", "one"),
        "apps/same/a.yaml" => config_map("same", "one"),
    });
    let live = w.control.apply(&set(&w, folders(&w, "apps/*")));
    establish(&w, 3);
    let (mark, proposal) = (w.cluster.audit().mark(), w.repo.branch("proposal").unwrap());
    assert_eq!(preview(&w, &[]).0, 0);

    let edits = files! {
        "apps/edited/a.yaml" => password("hunter3"),
        "apps/gone" => Content::Deleted,
        "apps/new/a.yaml" => config_map("new", "fresh"),
    };
    proposal.commit(edits).unwrap();
    let (code, report) = preview(&w, &[]);
    assert_eq!((code, &*changes(&w, &report)), (1, "changed:edited removed:gone added:new"));
    for format in ["text", "markdown", "json"] {
        let text = w.argosy("preview", &["--repo-url", &w.repo.url, "--revision", "proposal", "-o", format]).stdout;
        assert!(["+  key: fresh", "-  key: one", "+  password: "].iter().all(|part| text.contains(part)), "{text}");
        assert!(!["same", "hunter", "aHVudGVy", "tracking-id"].iter().any(|part| text.contains(part)), "{text}");
    }
    assert_eq!(changes(&w, &preview(&w, &["-l", "is in (new,same)"]).1), "added:new");

    proposal.commit(files! {"apps/edited/a.yaml" => "kind: ["}).unwrap();
    let (code, report) = preview(&w, &["-l", "is=edited"]);
    assert_covers(&report, json!({"diffs": [], "failures": [{"subjects": ["edited"]}]}));
    assert_eq!((code, &*changes(&w, &report)), (2, "failed:edited"));

    w.control.edit(&live, json!({"spec": {"syncPolicy": {"applicationsSync": "create-update"}}}));
    let report = preview(&w, &[]).1;
    assert_eq!(changes(&w, &report), "failed:edited failed:gone added:new");
    assert_covers(&report["notes"], json!([{"message": "Its policy does not let it delete gone"}]));
    assert!(w.requests(mark).iter().all(|request| !request.is_write()));
}

#[test]
fn only_sources_that_follow_the_base_move_and_equal_changes_fold() {
    let w = World::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{.Release.Name}}'}, data: {key: '{{.Values.key}}', url: '{{.Values.key}}.{{.Release.Namespace}}'}}";
    let charts = w.git.create("charts").unwrap();
    charts
        .commit(
            files! {"c/Chart.yaml" => "{apiVersion: v2, name: c, version: 1.0.0}", "c/templates/a.yaml" => template},
        )
        .unwrap();
    let commit = w.commit(files! {"values.yaml" => "key: old"});
    w.repo.git(&["tag", "v1"]).unwrap();
    w.repo.git(&["branch", "staging"]).unwrap();
    let (second, dead) = (w.register("second", &w.cluster), w.register("dead", &w.cluster));
    dead.link.cut();
    for (name, revision, server) in [
        ("head", "HEAD", IN_CLUSTER),
        ("named", "main", &second.server),
        ("away", "main", &dead.server),
        ("tagged", "v1", IN_CLUSTER),
        ("pinned", &commit, IN_CLUSTER),
        ("staged", "staging", IN_CLUSTER),
    ] {
        let sources = json!([
            {"repoURL": charts.url, "path": "c", "helm": {"valueFiles": ["$config/values.yaml"]}},
            {"repoURL": w.repo.url, "targetRevision": revision, "ref": "config"},
        ]);
        let destination = json!({"server": server, "namespace": format!("for-{name}")});
        w.app_with(name, json!({"spec": {"source": null, "sources": sources, "destination": destination}}));
    }
    let proposed = w.repo.branch("proposal").unwrap().commit(files! {"values.yaml" => "key: new"}).unwrap();

    let (code, report) = preview(&w, &[]);
    assert_eq!((code, &*changes(&w, &report)), (1, "failed:away changed:head changed:named"));
    let folded = json!([{"objects": [{"cluster": "in-cluster"}, {"cluster": "second"}], "namesDiffer": true}]);
    assert_covers(&report, json!({"diffs": folded, "failures": [], "unknown": [{}], "base": {"name": "main"}}));
    assert_eq!(changes(&w, &preview(&w, &["--base", "staging"]).1), "changed:staged");
    let service = w.fleet.add_repo_server(&[]).unwrap();
    service.wait_ready().unwrap();
    assert_eq!(preview(&w, &["--repo-server", &service.grpc.to_string()]).1["diffs"], report["diffs"]);
    assert!(service.total("argocd_git_request_total") > 0.0);

    w.repo.git(&["update-ref", "refs/pull/7/merge", &proposed]).unwrap();
    w.repo.git(&["update-ref", "-d", "refs/heads/proposal"]).unwrap();
    let respelt = format!("{}/", w.repo.url.trim_end_matches(".git").to_uppercase());
    let run = |revision| w.argosy("preview", &["--repo-url", &respelt, "--revision", revision]);
    assert!(run("refs/pull/7/merge").stdout.contains("this diff on 2 clusters"));
    let missing = run("proposal");
    assert!(missing.code == 2 && missing.stdout.is_empty() && missing.stderr.contains("--revision"), "{missing:?}");
}

#[test]
fn applications_and_sets_that_are_in_git_are_followed_but_get_no_token() {
    let w = World::new();
    let child = |path: &str| object(ARGO_API, "Application", "child").with(json!({"spec": spec(&w, path)}));
    w.commit(files! {
        "root/a.yaml" => [child("one"), set(&w, folders(&w, "few/*"))],
        "one/a.yaml" => config_map("c", "one"),
        "two/a.yaml" => config_map("c", "two"),
        "few/a/a.yaml" => config_map("a", "one"),
        "more/b/a.yaml" => config_map("b", "one"),
    });
    w.auto_app_with("root", json!({"destination": {"namespace": w.control.name}}));
    establish(&w, 3);
    let proposal = w.repo.branch("proposal").unwrap();
    proposal.commit(files! {"root/a.yaml" => [child("two"), set(&w, folders(&w, "more/*"))]}).unwrap();
    let report = preview(&w, &[]).1;
    assert_eq!(changes(&w, &report), "removed:a added:b changed:child changed:root");
    assert!(report.to_string().contains("+  key: two"));

    let misspelt =
        [child("one"), set(&w, folders(&w, "few/*"))].map(|it| it.with(json!({"metadata": {"finalizers": 1}})));
    proposal.commit(files! {"root/a.yaml" => misspelt}).unwrap();
    let (code, report) = preview(&w, &[]);
    assert!(code == 2 && !changes(&w, &report).contains("removed"), "{report:#}");

    w.control.apply(&secret("token", json!({"token": "hunter2"})));
    let gitea =
        json!({"api": w.repo.url, "owner": "o", "repo": "r", "tokenRef": {"secretName": "token", "key": "token"}});
    proposal
        .commit(files! {"root/a.yaml" => [child("one"), set(&w, json!({"pullRequest": {"gitea": gitea}}))]})
        .unwrap();
    let (code, report) = preview(&w, &[]);
    assert_eq!((code, &*changes(&w, &report)), (2, "changed:root"));
    assert!(report["failures"][0]["message"].as_str().unwrap().contains("not run before it is merged"));
}

#[test]
fn a_source_whose_plugin_is_not_at_hand_is_not_taken_for_a_directory() {
    let w = World::new();
    w.commit(files! {"web/main.cue" => "one"});
    w.app_with("web", json!({"status": {"sourceType": "Plugin"}}));
    w.repo.branch("proposal").unwrap().commit(files! {"web/main.cue" => "two"}).unwrap();
    let (code, report) = preview(&w, &[]);
    assert_eq!((code, &*changes(&w, &report)), (1, "failed:web"));
    assert!(report["unknown"][0]["message"].as_str().unwrap().contains("--plugin-dir"), "{report:#}");
}
