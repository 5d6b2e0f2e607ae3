//! Small manifests. They carry no namespace: the destination supplies it.

use serde_json::{Value, json};

pub(crate) const ARGO_API: &str = "argoproj.io/v1alpha1";

pub(crate) trait Manifest {
    /// A copy with `change` laid over it as a merge patch: `null` removes a key.
    fn with(&self, change: Value) -> Value;

    /// A copy with the annotation `argocd.argoproj.io/KEY`.
    fn argo(&self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {format!("argocd.argoproj.io/{key}"): value}}}))
    }

    fn wave(&self, wave: i32) -> Value {
        self.argo("sync-wave", &wave.to_string())
    }

    fn hook(&self, phases: &str) -> Value {
        self.argo("hook", phases)
    }

    fn options(&self, options: &str) -> Value {
        self.argo("sync-options", options)
    }

    fn inside(&self, namespace: &str) -> Value {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }
}

impl Manifest for Value {
    fn with(&self, change: Value) -> Value {
        let Value::Object(changes) = change else { return change };
        let mut merged = self.as_object().cloned().unwrap_or_default();
        for (key, change) in changes {
            let old = merged.remove(&key).unwrap_or_default();
            if !change.is_null() {
                merged.insert(key, old.with(change));
            }
        }
        merged.into()
    }
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// Its data is `key: VALUE`.
pub(crate) fn config_map(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name).with(json!({"data": {"key": value}}))
}

pub(crate) fn secret(name: &str, values: Value) -> Value {
    object("v1", "Secret", name).with(json!({"stringData": values}))
}

pub(crate) fn service(name: &str) -> Value {
    object("v1", "Service", name).with(json!({"spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}))
}

/// A Deployment, StatefulSet, DaemonSet or ReplicaSet.
pub(crate) fn workload(kind: &str, name: &str, image: &str) -> Value {
    object("apps/v1", kind, name).with(json!({"spec": {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(image)},
    }}))
}

pub(crate) fn deployment(name: &str) -> Value {
    workload("Deployment", name, "example.invalid/app:1").with(json!({"spec": {"replicas": 1}}))
}

/// A Deployment with `fields` laid over its container.
pub(crate) fn deployment_with(name: &str, fields: Value) -> Value {
    let container = pod_spec("example.invalid/app:1")["containers"][0].with(fields);
    deployment(name).with(json!({"spec": {"template": {"spec": {"containers": [container]}}}}))
}

pub(crate) fn job(name: &str) -> Value {
    let pod = pod_spec("example.invalid/task:1").with(json!({"restartPolicy": "Never"}));
    object("batch/v1", "Job", name).with(json!({"spec": {"template": {"spec": pod}}}))
}

pub(crate) fn pod_spec(image: &str) -> Value {
    json!({"containers": [{"name": "main", "image": image}]})
}

/// A namespaced kind at `GROUP/v1`, with an open schema and a status subresource.
pub(crate) fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}")).with(json!({"spec": {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema}],
    }}))
}
