//! `argosy diff`, from the command through the coordinator to the shard.

use crate::world::*;

/// The added and removed lines without their indentation, after the heading of each object.
fn changes(printed: &Printed) -> Vec<String> {
    let shown = printed.stdout.lines().filter(|line| line.starts_with(['=', '+', '-']));
    shown.map(|line| format!("{}{}", &line[..1], line[1..].trim_start())).collect()
}

#[test]
fn only_what_a_sync_would_change_is_shown() {
    let w = World::new();
    let web = |variables: Value, replicas: u8| {
        deployment_with("web", json!({"env": variables, "resources": {"limits": {"cpu": "1000m"}}}))
            .with(json!({"spec": {"replicas": replicas}}))
    };
    let (kept, dropped) = (json!({"name": "KEPT"}), json!({"name": "DROPPED"}));
    let login = |password| secret("login", json!({"user": "hunter1", "password": password}));
    let same = [service("web"), job("migrate").hook("PostDelete")];
    w.commit(files! {
        "web/a.yaml" => [web(json!([kept, dropped]), 1), login("hunter2"), config_map("old", "1")],
        "web/same.yaml" => same,
    });
    let ignored = json!([{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]);
    let app = w.app_with("web", json!({"spec": {"ignoreDifferences": ignored}}));
    w.start();
    app.sync();
    w.work.edit(&deployment("web"), json!({"metadata": {"labels": {"foreign": "1"}}, "spec": {"replicas": 5}}));
    app.until_sync("Synced");
    w.assert_settled();
    let mark = w.cluster.audit().mark();
    let printed = w.ask("diff", &[&app.name]);
    assert_eq!((printed.code, printed.stdout.as_str()), (0, ""), "{}", printed.stderr);
    assert!(w.requests(mark).iter().all(|request| request.namespace != w.work.name));

    let commit = w.commit(files! {"web/a.yaml" => [web(json!([kept]), 2), login("hunter3"), config_map("new", "1")]});
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": commit}}));
    let printed = w.ask("diff", &[&app.name]);
    assert_eq!(printed.code, 1, "{}", printed.stderr);
    assert!(!printed.stdout.contains("hunter") && !printed.stdout.contains("aHVudGVy"), "{}", printed.stdout);
    let heading = |kind: &str, name: &str| format!("=== {kind} {}/{name}", w.work.name);
    let expected = [
        &heading("Secret", "login (change)"),
        "-password: ++++++++++++",
        "+password: ++++++++",
        &heading("Deployment.apps", "web (change)"),
        "-- name: DROPPED",
    ];
    assert!(changes(&printed).ends_with(&expected.map(String::from)), "{}", printed.stdout);

    let verdicts = [("new", "create"), ("old", "prune"), ("login", "change"), ("web", "equal"), ("web", "change")];
    let objects = verdicts.map(|(name, verdict)| json!({"name": name, "verdict": verdict}));
    let json = serde_json::from_str(&w.ask("diff", &[&app.name, "-o", "json"]).stdout).unwrap();
    assert_covers(&json, json!({"revisions": [commit], "objects": objects}));
    assert!(w.writes(mark, "deployments").is_empty());
}

#[test]
fn a_change_that_the_server_refuses_is_shown_with_the_refusal() {
    let w = World::new();
    let frozen = |value| config_map("a", value).with(json!({"immutable": true}));
    w.commit(files! {"web/a.yaml" => frozen("one").with(json!({"data": {"dropped": "x"}}))});
    let app = w.app_with("web", json!({"metadata": {"labels": {"team": "a"}}}));
    w.start();
    app.sync();
    app.until_status(json!({"sync": {"revision": w.commit(files! {"web/a.yaml" => frozen("two")})}}));
    let printed = w.ask("diff", &["-l", "team=a"]);
    assert_eq!(changes(&printed)[1..], ["-dropped: x", "-key: one", "+key: two"], "{printed:?}");
    assert!(printed.code == 1 && printed.stdout.contains("is immutable") && printed.stdout.contains(&app.name));
}

#[test]
fn unknown_is_an_error() {
    let w = World::new();
    w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    let remote = w.register("remote", &w.cluster);
    let app = w.auto_app_with("web", json!({"destination": {"server": remote.server}}));
    w.start();
    app.until_sync("Synced");
    let fails = |name: &str, words: &str| {
        let printed = w.ask("diff", &[name]);
        printed.code == 2 && printed.stdout.is_empty() && printed.stderr.contains(words)
    };
    assert!(fails("absent", "no shard owns"));

    w.commit(files! {"web/b.yaml" => "apiVersion: v1\nkind: ConfigMap\nmetadata: ["});
    app.until_sync("Unknown");
    assert!(fails(&app.name, "b.yaml"));
    app.until_synced_to(&w.commit(files! {"web/b.yaml" => config_map("b", "one")}));

    drop(remote);
    until("the outage shows, though the status waits out its grace", || fails(&app.name, "Cannot list"));
}
