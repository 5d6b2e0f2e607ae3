use argosy_model::settings::HealthScript;
use argosy_model::status::HealthCode::*;
use serde_json::json;

use super::*;

fn assess(group: &str, kind: &str, object: &Value) -> Option<Health> {
    super::assess(Subject { group, version: None, kind, object }, &HealthScripts::default(), None)
}

/// Each case is a spec and a status in YAML. The object's generation is 2.
fn check(group: &str, kind: &str, cases: &[(&str, &str, HealthCode)]) {
    for &(spec, status, expected) in cases {
        let yaml = format!("{{metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{{status}}}}}");
        let object = argosy_model::yaml::parse(&yaml).unwrap();
        assert_eq!(assess(group, kind, &object).unwrap().status, expected, "{kind} {yaml}");
    }
}

#[test]
fn deployments() {
    let stalled = "conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]";
    let cases = [
        ("replicas: 1", "observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1", Healthy),
        ("replicas: 1", "observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1", Progressing),
        ("replicas: 2", "observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1", Progressing),
        ("replicas: 1", "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2", Progressing),
        ("replicas: 1", "observedGeneration: 2, replicas: 1, updatedReplicas: 1", Progressing),
        ("replicas: 0", "observedGeneration: 2", Healthy),
        ("paused: true", "", Suspended),
        ("", &format!("observedGeneration: 2, {stalled}"), Degraded),
        ("", &format!("observedGeneration: 1, {stalled}"), Progressing),
    ];
    check("apps", "Deployment", &cases);
}

#[test]
fn stateful_daemon_and_replica_sets() {
    let partitioned = "replicas: 3, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}";
    let on_delete = "updateStrategy: {type: OnDelete}";
    let cases = [
        (partitioned, "observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1", Healthy),
        (partitioned, "observedGeneration: 2, readyReplicas: 3", Progressing),
        (partitioned, "observedGeneration: 2, readyReplicas: 2, updatedReplicas: 1", Progressing),
        ("", "observedGeneration: 2, currentRevision: a, updateRevision: b", Progressing),
        (on_delete, "observedGeneration: 2, currentRevision: a, updateRevision: b", Healthy),
    ];
    check("apps", "StatefulSet", &cases);
    let cases = [
        (
            "",
            "observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1",
            Healthy,
        ),
        ("", "observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1", Progressing),
        ("", "observedGeneration: 2, desiredNumberScheduled: 1, numberAvailable: 1", Progressing),
        (on_delete, "observedGeneration: 2, desiredNumberScheduled: 1", Healthy),
    ];
    check("apps", "DaemonSet", &cases);
    let cases = [
        ("replicas: 1", "observedGeneration: 2, availableReplicas: 1", Healthy),
        ("replicas: 1", "observedGeneration: 2", Progressing),
        ("replicas: 1", "observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True'}]", Degraded),
    ];
    check("apps", "ReplicaSet", &cases);
}

#[test]
fn pods() {
    let (always, never) = ("restartPolicy: Always", "restartPolicy: Never");
    let ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]";
    let pulling = "phase: Pending, containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]";
    let cases = [
        (always, ready, Healthy),
        (never, ready, Progressing),
        (always, pulling, Degraded),
        (never, pulling, Progressing),
        (always, "phase: Running", Progressing),
        (always, "phase: Running, containerStatuses: [{lastState: {terminated: {}}}]", Degraded),
        (never, "phase: Succeeded", Healthy),
        (never, "phase: Failed", Degraded),
        (never, "", Unknown),
    ];
    check("", "Pod", &cases);
}

#[test]
fn jobs() {
    let cases = [
        ("", "", Progressing),
        ("", "conditions: [{type: Complete, status: 'True'}]", Healthy),
        ("", "conditions: [{type: Failed, status: 'True'}]", Degraded),
        ("", "conditions: [{type: Suspended, status: 'True'}]", Suspended),
        ("", "conditions: [{type: Suspended, status: 'False'}]", Progressing),
    ];
    check("batch", "Job", &cases);
    let missed = "lastSuccessfulTime: '2026-01-01T00:00:00Z', lastScheduleTime: '2026-01-02T00:00:00Z'";
    let running = format!("{missed}, active: [{{}}]");
    let cases =
        [("", "", Healthy), ("", missed, Degraded), ("suspend: true", missed, Healthy), ("", &running, Healthy)];
    check("batch", "CronJob", &cases);
    check("argoproj.io", "Workflow", &[("", "", Progressing), ("", "phase: Error", Degraded)]);
}

#[test]
fn autoscalers_in_both_versions() {
    let able = "{type: AbleToScale, status: 'True'}";
    let cases = [
        ("", "", Progressing),
        ("", &*format!("conditions: [{able}]"), Healthy),
        ("", &format!("conditions: [{able}, {{type: ScalingActive, reason: InvalidSelector}}]"), Degraded),
    ];
    check("autoscaling", "HorizontalPodAutoscaler", &cases);
    let conditions = json!([{"type": "AbleToScale", "reason": "FailedGetScale"}]).to_string();
    let v1 = json!({"metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/conditions": conditions}}});
    assert_eq!(assess("autoscaling", "HorizontalPodAutoscaler", &v1).unwrap().status, Degraded);
}

#[test]
fn addresses_volumes_budgets_and_apis() {
    let (balanced, address) = ("type: LoadBalancer", "loadBalancer: {ingress: [{ip: a}]}");
    check("", "Service", &[("", "", Healthy), (balanced, "", Progressing), (balanced, address, Healthy)]);
    check("networking.k8s.io", "Ingress", &[("", "", Progressing), ("", address, Healthy)]);
    check("", "PersistentVolumeClaim", &[("", "phase: Bound", Healthy), ("", "phase: Lost", Degraded)]);
    let available = "conditions: [{type: Available, status: 'True'}]";
    check("apiregistration.k8s.io", "APIService", &[("", "", Progressing), ("", available, Healthy)]);
    let cases = [
        ("", "", Progressing),
        ("", "conditions: [{status: 'False', reason: InsufficientPods}]", Healthy),
        ("", "conditions: [{status: 'False', reason: SyncFailed}]", Degraded),
    ];
    check("policy", "PodDisruptionBudget", &cases);
    let cases = [
        ("", "conditions: null", Progressing),
        ("", "conditions: [{type: Established, status: 'False', reason: Installing}]", Progressing),
        ("", "conditions: [{type: Established, status: 'True'}]", Healthy),
        ("", "conditions: [{type: Established, status: 'True'}, {type: NamesAccepted, status: 'False'}]", Degraded),
    ];
    check("apiextensions.k8s.io", "CustomResourceDefinition", &cases);
}

#[test]
fn any_terminating_object_is_progressing_unless_held_as_a_hook() {
    let terminating = |finalizer| json!({"metadata": {"deletionTimestamp": "t", "finalizers": [finalizer]}});
    assert_eq!(assess("", "ConfigMap", &terminating("other")).unwrap().status, Progressing);
    assert_eq!(assess("", "ConfigMap", &terminating(HOOK_FINALIZER)), None);
    assert_eq!(assess("serving.knative.dev", "Service", &json!({})), None);
}

#[test]
fn custom_resources_by_their_conditions() {
    let with = |conditions: &str| format!("observedGeneration: 2, conditions: [{conditions}]");
    let (ready, unready) = ("{type: Ready, status: 'True'}", "{type: Ready, status: 'False'}");
    let cases = [
        ("", &*with(ready), Healthy),
        ("", &with(unready), Progressing),
        ("", &with("{type: Ready, status: Unknown}"), Progressing),
        ("", &with(&format!("{unready}, {{type: Stalled, status: 'True'}}")), Degraded),
        ("", &with(&format!("{ready}, {{type: Reconciling, status: 'True'}}")), Progressing),
        ("", &with(""), Healthy),
        ("", "conditions: [{type: Stalled, status: 'False'}]", Healthy),
        ("", &format!("observedGeneration: 1, conditions: [{ready}]"), Progressing),
        ("", "conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]", Progressing),
        ("", "observedGeneration: -1", Progressing),
    ];
    check("example.com", "Database", &cases);
    let status = |name| json!({"status": {"conditions": [{"type": name, "status": "False"}]}});
    assert_eq!(assess("example.com", "Database", &status("Backup")), None);
    assert_eq!(assess("", "Node", &status("Ready")), None);
}

#[test]
fn rollouts_by_their_phase() {
    let cases = [
        ("", "", Progressing),
        ("", "observedGeneration: '2', phase: Healthy", Healthy),
        ("", "observedGeneration: '1', phase: Healthy", Progressing),
        ("", "observedGeneration: '2', phase: Paused", Suspended),
        ("", "observedGeneration: '2', phase: Degraded", Degraded),
    ];
    check("argoproj.io", "Rollout", &cases);
    let annotations = json!({"rollout.argoproj.io/workload-generation": "4"});
    let status = json!({"phase": "Healthy", "workloadObservedGeneration": "3"});
    let behind = json!({"metadata": {"annotations": annotations}, "status": status});
    assert_eq!(assess("argoproj.io", "Rollout", &behind).unwrap().status, Progressing);
}

#[test]
fn the_settings_go_before_the_folder_and_names_before_wildcards() {
    let says = |message: &str| format!("return {{status = 'Healthy', message = '{message}'}}");
    let folder = tempfile::tempdir().unwrap();
    for target in ["a.io/Set", "a.io/Wide", "b.io/Own", "b.io/_", "_.c.io/_", "apps/Deployment", "Pod", "..data/Pod"] {
        std::fs::create_dir_all(folder.path().join(target)).unwrap();
        let saved = format!("\u{feff}-- Saved on Windows\r\n{}\r\n", says(&format!("folder {target}")));
        std::fs::write(folder.path().join(target).join("health.lua"), saved).unwrap();
    }
    let library = Library::load(folder.path()).unwrap();
    let script = |target: &str| (target.to_owned(), HealthScript { lua: says(target), use_open_libs: false });
    let configured = ["a.io/Set", "a.io/*"].map(script).into_iter().collect();
    let object = &json!({"status": {"observedGeneration": 1}});
    for (group, kind, expected) in [
        ("a.io", "Set", Some("a.io/Set")),
        ("a.io", "Wide", Some("a.io/*")),
        ("b.io", "Own", Some("folder b.io/Own")),
        ("b.io", "Other", Some("folder b.io/_")),
        ("x.y.c.io", "Any", Some("folder _.c.io/_")),
        ("apps", "Deployment", Some("folder apps/Deployment")),
        ("", "Pod", Some("folder Pod")),
        ("", "Service", Some("")),
        ("c.io", "Conventional", None),
        ("..data", "Pod", None),
    ] {
        let health = super::assess(Subject { group, version: None, kind, object }, &configured, Some(&library));
        assert_eq!(health.map(|health| health.message).as_deref(), expected, "{group}/{kind}");
    }
}

#[test]
fn a_folder_that_is_missing_or_has_no_script_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Library::load(folder.path()).unwrap_err().to_string().contains("holds no"));
    assert!(Library::load(&folder.path().join("absent")).unwrap_err().to_string().contains("absent"));
}
