//! The alerts, the Grafana dashboard and `docs/metrics.md`, against promtool and a running fleet.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use argosy_testbed::{Port, Process, output_of};
use regex::Regex;

use super::{file, text_of};
use crate::world::*;

const ALERTS: &str = "deploy/chart/files/alerts.yaml";
const DASHBOARD: &str = "deploy/chart/files/dashboard.json";

/// The type and the labels of each metric.
type Families = BTreeMap<String, (String, BTreeSet<String>)>;

/// The first group of each match.
fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}

fn documented() -> Families {
    let mut families = Families::new();
    for row in text_of("docs/metrics.md").lines() {
        if let [_, names, kind @ ("counter" | "gauge" | "histogram"), labels, ..] =
            row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        {
            let family = (kind.to_owned(), found(r"`(\w+)`", labels));
            families.extend(found(r"`(\w+)`", names).into_iter().map(|name| (name, family.clone())));
        }
    }
    families
}

fn exported(w: &World) -> Families {
    let mut families = Families::new();
    for page in w.fleet.services().iter().map(|service| service.get("/metrics").unwrap().into_body()) {
        for family in page.split("# TYPE ").skip(1) {
            let mut lines = family.lines();
            let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
            let mut labels = found(r#"[{,](\w+)=""#, lines.next().unwrap());
            labels.remove("le");
            families.insert(name.to_owned(), (kind.to_owned(), labels));
        }
    }
    families
}

#[test]
fn each_alert_has_a_passing_test_and_a_runbook_entry() {
    output_of(Command::new("promtool").args(["test", "rules"]).arg(file("deploy/alerts.test.yaml"))).unwrap();
    let alerts = found(r"- alert: (\w+)", &text_of(ALERTS));
    assert_eq!(found(r"- alertname: (\w+)", &text_of("deploy/alerts.test.yaml")), alerts);
    assert_eq!(found(r"(?m)^\| `(Argosy\w+)` \|", &text_of("docs/operations.md")), alerts);
}

#[test]
fn the_dashboards_queries_are_valid() {
    let dashboard: Value = serde_json::from_str(&text_of(DASHBOARD).replace("$__rate_interval", "5m")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let rules: Vec<_> = targets.flatten().map(|target| json!({"record": "panel", "expr": target["expr"]})).collect();
    let rule_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&rule_file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string()).unwrap();
    output_of(Command::new("promtool").args(["check", "rules", "--lint=none"]).arg(rule_file.path())).unwrap();
}

#[test]
fn alerts_dashboard_and_manual_name_only_documented_metrics() {
    let documented = documented();
    for path in [ALERTS, DASHBOARD, "docs/metrics.md", "docs/operations.md"] {
        for name in found(r"\b((?:argocd|argosy|process)_\w+)", &text_of(path)) {
            let histogram = name.strip_suffix("_bucket").and_then(|name| documented.get(name));
            let is_bucket = histogram.is_some_and(|(kind, _)| kind == "histogram");
            assert!(is_bucket || documented.contains_key(&name), "{path} names {name}");
        }
    }
}

#[test]
fn a_busy_fleet_exports_exactly_the_documented_metrics() {
    let mut w = World::new();
    let (redis_port, mut redis) = (Port::reserve().unwrap(), Command::new("redis-server"));
    redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &redis_port.number().to_string()]);
    let _redis = Process::start(redis, w.fleet.folder().join("redis.log")).unwrap();
    w.fleet.environment.extend([
        ("ARGOSY_REDIS_URL".into(), format!("redis://{redis_port}").into()),
        ("ARGOSY_CACHE_KEY".into(), "sixteen characters".into()),
        // The manual calls its label `label_NAME`.
        ("ARGOSY_METRICS_APPLICATION_LABELS".into(), "NAME".into()),
        ("ARGOSY_METRICS_APPLICATION_CONDITIONS".into(), "ComparisonError".into()),
    ]);
    w.project("default", json!({"orphanedResources": {}}));
    let chart = "{apiVersion: v2, name: chart, version: 1.0.0}";
    w.commit(files! {"web/a.yaml" => config_map("a", "one"), "chart/Chart.yaml" => chart});
    w.start();

    let download = json!({"helm": {"valueFiles": [format!("{}/values.yaml", w.repo.url)]}});
    w.app_with("chart", json!({"spec": {"source": download}}));
    let generator = json!({"git": {"repoURL": w.repo.url, "revision": "HEAD", "directories": [{"path": "none/*"}]}});
    let template = json!({"metadata": {"name": "{{path}}"}, "spec": {"project": "default"}});
    let spec = json!({"spec": {"generators": [generator], "template": template}});
    w.control.apply(&object(ARGO_API, "ApplicationSet", "set").with(spec));
    w.fleet.coordinators()[0].send(http::Request::post("/api/webhook").body(String::new()).unwrap()).unwrap();
    let app = w.app("web");
    until("an Event is dropped", || {
        app.sync();
        w.fleet.shards()[0].total("argosy_events_dropped_total") > 0.0
    });

    let documented = documented();
    for name in documented.keys() {
        until(&format!("{name} is exported"), || exported(&w).contains_key(name));
    }
    for (name, family) in exported(&w) {
        assert_eq!(documented.get(&name), Some(&family), "{name} in docs/metrics.md");
    }
}
