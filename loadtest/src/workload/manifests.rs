//! The shapes of the objects.

use serde_json::{Map, Value, json};

use super::{DEPLOYMENT, LABEL, SETTINGS};

/// Every kind that an application has, by API version.
pub(crate) const KINDS: [(&str, &str); 4] =
    [("v1", "ConfigMap"), ("apps/v1", "Deployment"), ("v1", "Service"), ("batch/v1", "Job")];

const SERVICE: usize = 2;
const CRDS_IN_A_GROUP: usize = 10;
const FIELDS_IN_A_CRD: usize = 20;

/// What differs between applications and commits: values, or a template's expressions.
pub(super) struct Blanks<'a> {
    pub(super) run: &'a str,
    pub(super) prefix: String,
    pub(super) app: String,
    pub(super) version: String,
    pub(super) image: String,
    pub(super) replicas: u32,
}

impl Blanks<'_> {
    pub(super) fn object(&self, number: usize) -> Value {
        let (metadata, labels) = (self.metadata(&format!("part-{number}")), json!({"app": self.app}));
        match number {
            DEPLOYMENT => {
                let container = json!({
                    "name": "web",
                    "image": self.image,
                    "ports": [{"name": "http", "containerPort": 8080}],
                    "env": [{"name": "LOG_LEVEL", "value": "info"}],
                    "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
                });
                let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
                let spec =
                    json!({"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": template});
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
            }
            SERVICE => {
                // With an address it would bring an IPAddress object, which every cluster of the proxy would show.
                let spec = json!({"clusterIP": "None", "selector": labels, "ports": [{"name": "http", "port": 8080}]});
                json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
            }
            _ => {
                let data = if number == SETTINGS { json!({"version": self.version}) } else { json!({"size": "small"}) };
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
            }
        }
    }

    pub(super) fn hook(&self) -> Value {
        let mut metadata = self.metadata("migrate");
        metadata["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": self.image}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": format!("{}{name}", self.prefix), "labels": {LABEL: self.run, "app": self.app}})
    }
}

pub(crate) fn unused_crd(number: usize) -> Value {
    let (group, plural) = (format!("group{}.example.com", number / CRDS_IN_A_GROUP), format!("unused{number}s"));
    let field =
        |field| (format!("field{field}"), json!({"type": "string", "description": "A setting that nobody uses."}));
    let spec = json!({"type": "object", "properties": (0..FIELDS_IN_A_CRD).map(field).collect::<Map<_, _>>()});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": format!("Unused{number}"), "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// Whether `live` has all of `wanted`. It may have more fields, but not more items.
pub(crate) fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(wanted)) => wanted.iter().all(|(key, value)| contains(&live[key], value)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| contains(live, wanted))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_allowed_and_differences_are_not() {
        let wanted = json!({"list": [{"a": 1}]});
        assert!(contains(&json!({"list": [{"a": 1, "b": 2}], "c": 3}), &wanted));
        for live in [json!({"list": [{"a": 2}]}), json!({"list": [{"a": 1}, {}]}), json!({"list": []}), json!({})] {
            assert!(!contains(&live, &wanted), "{live}");
        }
    }
}
