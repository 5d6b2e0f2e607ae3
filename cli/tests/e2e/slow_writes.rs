//! A control cluster that is slow to store what a shard writes to Applications.

use std::net::TcpListener;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;

use crate::mock::{Mock, ok};
use crate::world::*;

/// Has a webhook look at the fleet's writes to Applications for which `condition` holds, and waits until it does.
fn intercept(w: &World, client_config: Value, condition: &str, probe: &App) {
    let webhook = |name: &str, client_config: Value, condition: String| {
        json!({
            "name": format!("{name}.example.com"),
            "clientConfig": client_config,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": w.control.name}},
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
    let configuration = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &w.id);
    w.work.apply(&configuration.with(json!({"webhooks": webhooks})));
    let probe = object(ARGO_API, "Application", &probe.name).inside(&w.control.name);
    let probe = probe.with(json!({"spec": w.control.live(&probe)["spec"]}));
    let is_refused = |error: anyhow::Error| format!("{error:#}").contains("down.example.com");
    until("the webhook is in force", || w.cluster.dry_run(&probe).is_err_and(is_refused));
}

#[test]
fn a_requested_refresh_gets_past_a_crowd_whose_writes_hang() {
    const APPS: usize = 200;
    let w = World::new();
    let first = w.commit(files! {"empty/README.md" => "One"});
    let named = |number| json!({"metadata": {"name": format!("{}-{number}", w.id)}});
    let apps: Vec<_> = (0..APPS).map(|number| w.app_with("empty", named(number))).collect();
    w.start();
    apps.iter().for_each(|app| drop(app.until_clean_at(&first)));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let unrequested = "!('argocd.argoproj.io/refresh' in oldObject.metadata.?annotations.orValue({}))";
    intercept(&w, json!({"url": format!("https://{}", silent.local_addr().unwrap())}), unrequested, &apps[0]);
    let lookups = || {
        let samples = w.fleet.repo_servers()[0].samples("argosy_render_cache_lookups_total").unwrap();
        samples.iter().map(|sample| sample.value).sum::<f64>()
    };
    let before = lookups();
    let second = w.commit(files! {"README.md" => "Two"});
    until("all have their manifests, and only the write is left", || lookups() - before >= APPS as f64);

    let chosen = || apps.iter().step_by(5);
    chosen().for_each(|app| app.edit(json!({}).argo("refresh", "normal")));
    chosen().for_each(|app| drop(app.until_clean_at(&second)));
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

    let opening = Timestamp::now().as_second() / 60 * 60;
    let length = Timestamp::now().as_second() - opening + 5;
    let opening = Timestamp::from_second(opening).unwrap();
    closing.set(opening + Duration::from_secs(length.unsigned_abs())).unwrap();
    let schedule = opening.strftime("%-M %-H * * *").to_string();
    let window =
        json!({"kind": "allow", "schedule": schedule, "duration": format!("{length}s"), "applications": ["*"]});
    w.project("default", json!({"syncWindows": [window]}));
    app.refresh();
    app.start_operation(json!({}));
    app.until_operation_says("sync window");
    assert!(!w.work.has(&config_map("a", "")));

    w.project("default", json!({}));
    app.until_clean_at(&commit);
}
