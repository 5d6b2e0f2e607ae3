//! The three services as an operator sees them: probes, metrics, logs, stops and restarts.

use argosy_testbed::{Request, Service};

use crate::world::*;

/// The sum of a metric's samples that have these labels.
fn total(service: &Service, metric: &str, labels: &[(&str, &str)]) -> f64 {
    let mut samples = service.samples(metric).unwrap();
    samples.retain(|sample| labels.iter().all(|(name, value)| sample.labels.get(*name).is_some_and(|it| it == value)));
    samples.iter().map(|sample| sample.value).sum()
}

#[test]
fn each_application_has_one_owner_which_exports_argo_cds_metrics() {
    let w = World::new();
    let names = ["a", "b", "c", "d"];
    let commit = w.commit(names.map(|name| (format!("{name}/a.yaml"), config_map(name, "one").into())).into());
    let _clusters = names.map(|name| w.register(name, &w.cluster));
    w.fleet.start(2).unwrap();
    let apps = names.map(|name| w.auto_app_with(name, json!({"destination": {"server": null, "name": name}})));
    let shards = w.fleet.shards();
    let fleet_total = |metric, labels: &[_]| shards.iter().map(|shard| total(shard, metric, labels)).sum::<f64>();

    for app in &apps {
        app.until_synced_to(&commit);
        let info = [
            ("name", &*app.name),
            ("namespace", &w.control.name),
            ("project", "default"),
            ("dest_namespace", &w.work.name),
            ("sync_status", "Synced"),
            ("health_status", "Healthy"),
        ];
        until("one shard reports it as synced", || fleet_total("argocd_app_info", &info) == 1.0);
        until("one sync is counted", || {
            fleet_total("argocd_app_sync_total", &[info[0], ("phase", "Succeeded")]) == 1.0
        });
    }
    until("each shard has a share", || shards.iter().all(|shard| total(shard, "argocd_app_info", &[]) > 0.0));
    until("each cluster is connected", || fleet_total("argocd_cluster_connection_status", &[]) == 4.0);
    assert!(fleet_total("argocd_app_reconcile_count", &[]) >= 4.0);
    assert!(total(&w.fleet.repo_servers()[0], "argocd_git_request_total", &[("request_type", "fetch")]) >= 1.0);
    assert_eq!(w.writes(w.started, "configmaps").len(), apps.len());

    apps[0].delete();
    until("its series is gone", || fleet_total("argocd_app_info", &[]) == 3.0);
    w.assert_settled();
}

#[test]
fn all_stop_cleanly_and_a_restart_writes_nothing_to_the_destination() {
    let mut w = World::new();
    w.fleet.environment.push(("ARGOSY_LOG_FORMAT".into(), "json".into()));
    let first = w.commit(files! {"web/a.yaml" => [config_map("a", "one"), deployment("a")]});
    w.start();
    let app = w.auto_app("web");
    let before = app.until_synced_to(&first);

    for service in w.fleet.services().iter().rev() {
        assert!(service.get("/healthz").unwrap().status().is_success());
        assert_eq!(service.terminate().unwrap().code(), Some(0), "{}", service.name());
        for line in service.log().lines() {
            assert_ne!(serde_json::from_str::<Value>(line).unwrap()["level"], "ERROR", "{line}");
        }
    }
    until("no watch is open", || !w.requests(w.started).iter().any(Request::is_open_watch));
    let leases = w.cluster.list("coordination.k8s.io/v1", "Lease", Some(&w.control.name)).unwrap();
    assert!(
        leases.iter().all(|lease| lease["spec"]["holderIdentity"].as_str().is_none_or(str::is_empty)),
        "{leases:?}"
    );

    let mark = w.cluster.audit().mark();
    for service in w.fleet.services() {
        service.restart().unwrap();
        service.wait_ready().unwrap();
    }
    assert_eq!(app.refresh().with(json!({"reconciledAt": null})), before.with(json!({"reconciledAt": null})));
    w.assert_settled();
    assert_eq!([w.writes(mark, "configmaps"), w.writes(mark, "deployments")].concat(), [""; 0]);
}
