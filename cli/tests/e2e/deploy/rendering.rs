//! What the chart renders, and the files that are made from other files.

use std::{fs, process::Command};

use argosy_testbed::output_of;

use super::{file, helm_with_chart, text_of};
use crate::world::*;

fn template(values: Value) -> anyhow::Result<Vec<Value>> {
    let mut helm = Command::new("helm");
    helm.args(["--kube-version", "1.34.0"]);
    let text = helm_with_chart(helm, "template", &values)?;
    Ok(text.split("\n---\n").map(|document| argosy_model::yaml::parse(document).unwrap()).collect())
}

fn pod_of(objects: &[Value], component: &str) -> Value {
    let named = objects.iter().filter(|object| object["metadata"]["name"] == format!("argosy-{component}"));
    named.map(|object| object["spec"]["template"]["spec"].clone()).find(Value::is_object).unwrap()
}

#[test]
fn the_plain_manifests_are_current_and_hold_no_key() {
    let crds: Value =
        serde_json::from_str(&output_of(Command::new(ARGOSY).args(["crds", "-o=json"])).unwrap()).unwrap();
    let stored: Value = serde_json::from_str(&text_of("deploy/chart/files/crds.json")).unwrap();
    assert_eq!(stored, crds, "run: argosy crds -o json > deploy/chart/files/crds.json");
    let chart: Value = argosy_model::yaml::parse(&text_of("deploy/chart/Chart.yaml")).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));

    let fresh = tempfile::tempdir().unwrap();
    output_of(Command::new(file("scripts/render-manifests")).arg(fresh.path())).unwrap();
    assert_eq!(fs::read_dir(&fresh).unwrap().count(), fs::read_dir(file("deploy/manifests")).unwrap().count());
    for name in fs::read_dir(&fresh).unwrap().map(|entry| entry.unwrap().file_name()) {
        let stored = text_of(&format!("deploy/manifests/{}", name.display()));
        assert!(stored == fs::read_to_string(fresh.path().join(&name)).unwrap(), "run: make manifests");
        assert!(!stored.contains("\ndata:"), "{name:?} has a Secret's data");
    }
}

#[test]
fn every_extra_reaches_its_pod_in_a_form_that_the_api_server_accepts() {
    let w = World::new();
    let extras = json!({
        "serviceAccountAnnotations": {"eks.amazonaws.com/role-arn": "role"},
        "extraArgs": ["--log-level=debug"],
        "extraEnv": [{"name": "TOKIO_WORKER_THREADS", "value": "8"}],
        "extraEnvFrom": [{"secretRef": {"name": "more"}}],
        "extraVolumes": [{"name": "more", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
        "extraContainers": [{"name": "beside", "image": "example.invalid/beside"}],
        "initContainers": [{"name": "before", "image": "example.invalid/before"}],
        "maxUnavailable": "50%",
    });
    let mounts = json!([{"name": "var-files", "mountPath": "/var/run/argocd"}, {"name": "plugins", "mountPath": "/p"}]);
    let sidecar = json!({"name": "plugin", "image": "example.invalid/plugin", "volumeMounts": mounts});
    let plugins = json!({"pluginSidecars": [sidecar], "pluginNames": ["cue", "tanka"]});
    let argocd_redis = json!({"urlFrom": {"name": "redis", "key": "url"}, "podLabels": {"app": "redis"}});
    let objects = template(json!({
        "ipv6": true,
        "keys": "job",
        "tls": {"existingSecret": "mine"},
        "otlpEndpoint": "http://collector:4317",
        "applicationNamespaces": ["team-*"],
        "common": {"nodeSelector": {"pool": "system"}, "tolerations": [{"operator": "Exists"}]},
        "redis": {"enabled": true},
        "monitoring": {"podMonitor": true, "rules": true, "dashboard": true},
        "coordinator": extras,
        "controller": extras.with(json!({"healthDir": "/more", "argocdRedis": argocd_redis})),
        "repoServer": extras.with(json!({"pluginDir": "/more", "diskMiB": 2_000_000})).with(plugins),
    }))
    .unwrap();
    let is_built_in = |object: &&Value| !object["apiVersion"].as_str().unwrap().starts_with("monitoring.");
    objects.iter().filter(is_built_in).for_each(|object| drop(w.cluster.dry_run(object).unwrap()));
    assert_eq!(json!(objects).to_string().matches("role-arn").count(), 3);
    assert!(!objects.iter().any(|object| object["metadata"]["name"] == "argosy-tls"));

    for (component, expected) in [
        ("coordinator", &["--application-namespaces=team-*", "--advertise=[$(POD_IP)]:7420"][..]),
        ("controller", &["--health-dir=/more", "ARGOSY_ARGOCD_REDIS_URL"]),
        ("repo-server", &["cue,tanka"]),
        ("repo-server", &["--plugin-dir=/more", "ARGOSY_PLUGIN_SOCKET_DIR", "--disk-mib=2000000", "cmp-server"]),
    ] {
        let pod = pod_of(&objects, component).to_string();
        let shared = ["debug", "secretRef", "beside", "before", "\"mine\"", "collector:4317", "pool", "\"/more\""];
        expected.iter().chain(&shared).for_each(|text| assert!(pod.contains(text), "{component} lacks {text}"));
    }
}

#[test]
fn values_that_are_misspelt_or_contradict_each_other_are_refused() {
    let from = json!({"name": "redis", "key": "auth"});
    for (values, complaint) in [
        (json!({"controller": {"replica": 3}}), "replica"),
        (json!({"settings": {"clusters": "some"}}), "clusters"),
        (json!({"redis": {"urlFrom": {"name": "redis"}}}), "key"),
        (json!({"redis": {"enabled": true, "url": "redis://mine"}}), "either"),
        (json!({"namespaceOnly": true, "applicationNamespaces": ["*"]}), "all namespaces"),
        (json!({"destinationNamespaces": ["shop"]}), "namespaceOnly"),
        (json!({"controller": {"replicas": 0}}), "autoscaling.enabled"),
        (json!({"repoServer": {"pluginSidecars": [{"name": "cue"}]}}), "the plugin of each"),
        (json!({"repoServer": {"pluginNames": ["cue"]}}), "without pluginSidecars"),
        (json!({"redis": {"url": "redis://mine", "urlFrom": from}}), "either url or urlFrom"),
        (json!({"controller": {"argocdRedis": {"podLabels": {"app": "redis"}}}}), "needs url"),
        (json!({"controller": {"argocdRedis": {"url": "redis://theirs", "passwordFrom": from}}}), "REDIS_PASSWORD"),
    ] {
        let error = template(values).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
