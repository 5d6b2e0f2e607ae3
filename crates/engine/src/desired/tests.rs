use serde_json::json;

use super::*;
use crate::sandbox::Sandbox;
use crate::sandbox::objects::*;

/// Without the namespace and the tracking id.
fn body(manifest: Value) -> Value {
    let body = Sandbox::new([manifest]).desired().manifests[0].body();
    assert_eq!(body["metadata"]["annotations"].as_object().unwrap().len(), 1);
    body.with(json!({"metadata": {"namespace": null, "annotations": null}}))
}

#[test]
fn manifests_are_rewritten_for_server_side_apply() {
    let exported = json!({"status": {}, "metadata": {"uid": "1", "labels": {}, "annotations": {LAST_APPLIED: "{}"}}});
    let secret = |fields| object("v1", "Secret", "a").with(fields);
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "a").with(json!({"aggregationRule": {}}));
    let pod = |container| object("v1", "Pod", "a").with(json!({"spec": {"containers": [container]}}));
    let (tcp, udp) = (json!({"containerPort": 1}), json!({"containerPort": 1, "protocol": "UDP"}));
    let mut nulls = widget("a");
    nulls["spec"] = json!({"kept": null, "selector": {}});
    for (manifest, expected) in [
        (map("a").with(exported), map("a")),
        (
            secret(json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "1"}})),
            secret(json!({"data": {"a": "MQ==", "b": "eA=="}})),
        ),
        (role.clone().with(json!({"rules": []})), role),
        (
            pod(json!({"args": null, "env": [{"name": "A", "value": "1"}, {"name": "A"}], "ports": [tcp, udp, tcp]})),
            pod(json!({"env": [{"name": "A"}], "ports": [udp, tcp]})),
        ),
        (nulls.clone(), nulls),
    ] {
        assert_eq!(body(manifest), expected);
    }
}

#[test]
fn each_object_gets_the_namespace_that_its_kind_allows() {
    let inside = |manifest: Value| manifest.with(json!({"metadata": {"namespace": "own"}}));
    let cluster_wide = widget_crd().with(json!({"spec": {"scope": "Cluster"}}));
    for (git, expected) in [
        (vec![map("a")], "work"),
        (vec![inside(map("a"))], "own"),
        (vec![inside(namespace("a"))], ""),
        (vec![widget("a"), widget_crd()], "work"),
        (vec![widget("a"), cluster_wide], ""),
    ] {
        let desired = Sandbox::new(git).desired();
        assert_eq!(desired.manifests.iter().find(|each| each.key.name == "a").unwrap().key.namespace, expected);
    }
}

#[test]
fn bad_manifests_are_named_and_secret_values_are_not() {
    let confined = |git| {
        let mut sandbox = Sandbox::new([git]);
        sandbox.cluster.namespaces = vec!["other".into()];
        sandbox
    };
    for (sandbox, expected) in [
        (Sandbox::new([map("a").with(json!({"kind": null}))]), "needs both apiVersion and kind"),
        (Sandbox::new([map("").with(json!({"metadata": {"generateName": "a"}}))]), "only hooks"),
        (Sandbox::new([object("v1", "Secret", "a").with(json!({"stringData": {"pin": 4711}}))]), "stringData.pin"),
        (Sandbox::new([map("a")]).with_spec(json!({"destination": null})), "has no namespace"),
        (confined(map("a")), "`namespaces`"),
        (confined(namespace("a")), "`clusterResources`"),
    ] {
        let message = sandbox.place().unwrap_err().message;
        assert!(message.contains(expected) && !message.contains("4711"), "{message}");
    }
}

#[test]
fn the_last_of_repeated_objects_counts_and_unknown_options_warn() {
    let desired = Sandbox::new([map("a"), changed("a").options("Purge=true")]).desired();
    assert_eq!((desired.manifests.len(), &desired.manifests[0].body()["data"]["key"]), (1, &json!("2")));
    let kinds: Vec<_> = desired.warnings.iter().map(|warning| warning.kind).collect();
    assert_eq!(kinds, [ProblemKind::RepeatedResourceWarning, ProblemKind::UnknownOptionWarning]);
}

#[test]
fn a_manifests_digest_also_covers_the_spec() {
    let plain = Sandbox::new([map("a")]);
    for change in [json!({"destination": {"namespace": "b"}}), json!({"ignoreDifferences": [{"kind": "ConfigMap"}]})] {
        let (before, after) = (plain.desired(), plain.clone().with_spec(change).desired());
        assert_eq!(before.digest, after.digest);
        assert_ne!(before.manifests[0].digest, after.manifests[0].digest);
    }
}
