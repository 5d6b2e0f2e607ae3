//! A control cluster that is slow to store what a shard writes to Applications.

use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;

use crate::admission::{ADMISSION, only_in};
use crate::mock::{Mock, ok};
use crate::world::*;

/// Has a webhook look at the fleet's writes to Applications for which `condition` holds, and waits until it does.
fn intercept(w: &World, client_config: Value, condition: &str, probe: &App) {
    let webhook = |name: &str, client_config: Value, condition: String| {
        json!({
            "name": format!("{name}.example.com"),
            "clientConfig": client_config,
            "namespaceSelector": only_in(&w.control),
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["applications"]}],
            "matchConditions": [{"name": "chosen", "expression": condition}],
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        })
    };
    // The second refuses every dry-run at once, and so shows that the first is in force.
    let down = argosy_testbed::Port::reserve().unwrap();
    let webhooks = [
        webhook("slow", client_config, format!("request.userInfo.username == '{}' && ({condition})", w.user)),
        webhook("down", json!({"url": format!("https://{down}")}), "request.dryRun".to_owned()),
    ];
    let configuration = object(ADMISSION, "ValidatingWebhookConfiguration", &w.id);
    w.work.apply(&configuration.with(json!({"webhooks": webhooks})));
    let probe = object(ARGO_API, "Application", &probe.name).inside(&w.control.name);
    let probe = probe.with(json!({"spec": w.control.live(&probe)["spec"]}));
    let is_refused = |error: anyhow::Error| format!("{error:#}").contains("down.example.com");
    until("the webhook is in force", || w.cluster.dry_run(&probe).is_err_and(is_refused));
}

/// Enough applications for the last to wait outside of their passes.
fn crowd(w: &World) -> Vec<App> {
    (0..200).map(|number| w.app_with("empty", json!({"metadata": {"name": format!("{}-{number}", w.id)}}))).collect()
}

/// Commits something that no application reads, and has their writes hang unless a person or a sync is behind them.
fn jam(w: &World, crowd: &[App]) -> (String, TcpListener) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let routine = "!('argocd.argoproj.io/refresh' in oldObject.metadata.?annotations.orValue({}))
        && !has(object.operation) && !has(oldObject.operation)";
    intercept(w, json!({"url": format!("https://{}", silent.local_addr().unwrap())}), routine, &crowd[0]);
    (rendered_for(w, crowd.len(), || w.commit(files! {"README.md" => "Two"})), silent)
}

fn rendered_for(w: &World, apps: usize, commit: impl FnOnce() -> String) -> String {
    let lookups = || {
        let samples = w.fleet.repo_servers()[0].samples("argosy_render_cache_lookups_total").unwrap();
        samples.iter().map(|sample| sample.value).sum::<f64>()
    };
    let expected = lookups() + apps as f64;
    let commit = commit();
    until("all have their manifests, and only the write is left", || lookups() >= expected);
    commit
}

/// A sync window that is in force now and ends `seconds` from now, with its end.
fn brief_window(kind: &str, seconds: i64) -> (Value, Timestamp) {
    let now = Timestamp::now().as_second();
    let schedule = Timestamp::from_second(now).unwrap().strftime("%-M %-H * * *").to_string();
    let duration = format!("{}s", now % 60 + seconds);
    let window = json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]});
    (json!({"syncWindows": [window]}), Timestamp::from_second(now + seconds).unwrap())
}

#[test]
fn a_requested_refresh_gets_past_a_crowd_whose_writes_hang() {
    let w = World::new();
    let first = w.commit(files! {"empty/README.md" => "One"});
    let apps = crowd(&w);
    w.start();
    apps.iter().for_each(|app| drop(app.until_clean_at(&first)));
    let (second, _silent) = jam(&w, &apps);

    let chosen = || apps.iter().step_by(5);
    chosen().for_each(|app| app.edit(json!({}).argo("refresh", "normal")));
    chosen().for_each(|app| drop(app.until_clean_at(&second)));
    assert_eq!(apps[1].status()["sync"]["revision"], first);
}

#[test]
fn a_changed_project_and_the_end_of_its_window_reach_an_application_in_a_crowd() {
    let w = World::new();
    let first = w.commit(files! {"empty/README.md" => "One", "web/a.yaml" => config_map("a", "")});
    w.project("guarded", brief_window("deny", 3600).0);
    let apps = crowd(&w);
    let branch = w.repo.branch("web").unwrap();
    let web = w.auto_app_with("web", json!({"project": "guarded", "source": {"targetRevision": "web"}}));
    w.start();
    apps.iter().for_each(|app| drop(app.until_clean_at(&first)));
    web.until_sync("OutOfSync");
    let _jam = jam(&w, &apps);
    // Only now, so that it is the last in line.
    rendered_for(&w, 1, || branch.commit(files! {"README.md" => "Two"}).unwrap());

    w.project("guarded", brief_window("deny", 5).0);
    until("it has synced", || w.work.has(&config_map("a", "")));
    assert_eq!(apps[1].status()["sync"]["revision"], first);
}

#[test]
fn a_window_that_closes_while_the_start_of_a_sync_is_stored_holds_it() {
    let w = World::new();
    let commit = w.commit(files! {"web/a.yaml" => config_map("a", "")});
    w.start();
    let app = w.app("web");
    app.until_sync("OutOfSync");

    let closing = std::sync::Arc::new(std::sync::OnceLock::<Timestamp>::new());
    let (certificate, awaited) = (w.fleet.folder().join("webhook.pem"), closing.clone());
    let mock = Mock::with_tls(&certificate, move |call| {
        until("the window has closed", || Timestamp::now() > *awaited.wait());
        let response = json!({"uid": call.body["request"]["uid"], "allowed": true});
        ok(call.body.clone().with(json!({"request": null, "response": response})))
    });
    let bundle = BASE64_STANDARD.encode(std::fs::read(certificate).unwrap());
    intercept(&w, json!({"url": mock.url, "caBundle": bundle}), "has(object.operation)", &app);

    let (project, end) = brief_window("allow", 15);
    closing.set(end).unwrap();
    w.project("default", project);
    app.refresh();
    app.start_operation(json!({}));
    app.until_operation_says("sync window");
    assert!(!w.work.has(&config_map("a", "")));
    let start = &mock.calls()[0].body["request"]["object"]["status"]["operationState"];
    assert!(start["phase"] == "Running" && !start.to_string().contains("sync window"), "{start}");

    w.project("default", json!({}));
    app.until_clean_at(&commit);
}
