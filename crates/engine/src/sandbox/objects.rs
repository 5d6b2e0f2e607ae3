//! Small manifests.

use serde_json::{Value, json};

/// A merge patch.
pub(crate) fn merged(base: Value, change: Value) -> Value {
    let Value::Object(changes) = change else { return change };
    let mut fields = if let Value::Object(fields) = base { fields } else { Default::default() };
    for (name, change) in changes {
        let old = fields.remove(&name).unwrap_or_default();
        if !change.is_null() {
            fields.insert(name, merged(old, change));
        }
    }
    fields.into()
}

pub(crate) trait Build {
    fn with(self, change: Value) -> Value;
    fn argo(self, annotation: &str, value: &str) -> Value;
    fn wave(self, wave: i64) -> Value;
    fn options(self, options: &str) -> Value;
    fn hook(self, phases: &str, delete_policy: &str) -> Value;
}

impl Build for Value {
    fn with(self, change: Value) -> Value {
        merged(self, change)
    }

    fn argo(self, annotation: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {format!("argocd.argoproj.io/{annotation}"): value}}}))
    }

    fn wave(self, wave: i64) -> Value {
        self.argo("sync-wave", &wave.to_string())
    }

    fn options(self, options: &str) -> Value {
        self.argo("sync-options", options)
    }

    fn hook(self, phases: &str, delete_policy: &str) -> Value {
        self.argo("hook", phases).argo("hook-delete-policy", delete_policy)
    }
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// Has no health.
pub(crate) fn map(name: &str) -> Value {
    object("v1", "ConfigMap", name).with(json!({"data": {"key": "1"}}))
}

pub(crate) fn changed(name: &str) -> Value {
    map(name).with(json!({"data": {"key": "2"}}))
}

/// Takes time to become healthy.
pub(crate) fn claim(name: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name)
}

pub(crate) fn job(name: &str) -> Value {
    object("batch/v1", "Job", name)
}

pub(crate) fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

pub(crate) fn widget(name: &str) -> Value {
    object("example.com/v1", "Widget", name)
}

pub(crate) fn widget_crd() -> Value {
    let spec = json!({"group": "example.com", "names": {"kind": "Widget"}, "scope": "Namespaced"});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets").with(json!({"spec": spec}))
}
