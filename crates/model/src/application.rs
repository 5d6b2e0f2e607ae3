//! The Application resource.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::empty::{drop_nulls, record};
use crate::operation::{Operation, Retry};
use crate::source::{NameValue, Source, one_or_many};
use crate::status::Status;

pub const REFRESH_ANNOTATION: &str = "argocd.argoproj.io/refresh";

#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct AppKey {
    pub namespace: String,
    pub name: String,
}

impl AppKey {
    /// The name in tracking ids: bare in the control namespace, `namespace_name` elsewhere.
    pub fn instance_name(&self, control_namespace: &str) -> String {
        if self.namespace == control_namespace || self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}_{}", self.namespace, self.name)
        }
    }
}

impl fmt::Display for AppKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Application {
    pub metadata: Metadata,
    pub spec: Spec,
    pub operation: Option<Operation>,
    pub status: Status,
    /// Why a part could not be read. That part is then empty, and nothing may be done on its word.
    pub malformed: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<Timestamp>,
}

impl Application {
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Parts<'a> {
            #[serde(borrow)]
            metadata: BTreeMap<String, &'a RawValue>,
            spec: Value,
            operation: Value,
            status: Value,
        }
        let Parts { mut metadata, spec, operation, status } = serde_json::from_slice(json)?;
        // They are half of the object, and not worth decoding.
        metadata.remove("managedFields");
        let metadata = serde_json::to_value(metadata)?;
        let parts = [("metadata", metadata), ("spec", spec), ("operation", operation), ("status", status)];
        Self::from_value(parts.into_iter().collect())
    }

    /// Fails only on bad metadata, so that any other fault can be reported on the application itself.
    pub fn from_value(mut object: Value) -> Result<Self, serde_json::Error> {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        drop_nulls(&mut object);
        let mut malformed = None;
        Ok(Self {
            metadata: Metadata::deserialize(&object["metadata"])?,
            spec: part(&object, "spec", &mut malformed),
            operation: part(&object, "operation", &mut malformed),
            status: part(&object, "status", &mut malformed),
            malformed,
        })
    }

    pub fn key(&self) -> AppKey {
        AppKey { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }
}

fn part<T: DeserializeOwned + Default>(object: &Value, name: &str, malformed: &mut Option<String>) -> T {
    let Some(value) = object.get(name) else { return T::default() };
    serde_path_to_error::deserialize(value).unwrap_or_else(|error| {
        // Serde's own message quotes the value, which may be a password in Helm parameters.
        malformed.get_or_insert(format!("{name}.{} has a value of the wrong type", error.path()));
        T::default()
    })
}

record! {
    pub struct Spec {
        pub source: Option<Source>,
        pub sources: Vec<Source>,
        pub source_hydrator: Option<Value>,
        pub sync_policy: SyncPolicy,
        pub ignore_differences: Vec<IgnoreDifference>,
        pub revision_history_limit: Option<i64>,
        pub info: Vec<NameValue>,
    }
    required {
        pub project: String,
        pub destination: Destination,
    }
}

impl Spec {
    pub fn project_name(&self) -> &str {
        if self.project.is_empty() { "default" } else { &self.project }
    }

    /// `sources`, or else `source`.
    pub fn all_sources(&self) -> &[Source] {
        one_or_many(self.source.as_ref(), &self.sources)
    }

    /// The automated policy, unless it is switched off.
    pub fn automated(&self) -> Option<&Automated> {
        self.sync_policy.automated.as_ref().filter(|automated| automated.enabled != Some(false))
    }

    /// The paths of fields outside the sources that this version does not know.
    pub fn unknown_fields(&self) -> Vec<String> {
        let policy = &self.sync_policy;
        let retry = policy.retry.as_ref();
        let parts = [
            ("spec", Some(&self.unknown)),
            ("spec.syncPolicy", Some(&policy.unknown)),
            ("spec.syncPolicy.automated", policy.automated.as_ref().map(|part| &part.unknown)),
            ("spec.syncPolicy.retry", retry.map(|part| &part.unknown)),
            ("spec.syncPolicy.retry.backoff", retry.map(|part| &part.backoff.unknown)),
            (
                "spec.syncPolicy.managedNamespaceMetadata",
                policy.managed_namespace_metadata.as_ref().map(|part| &part.unknown),
            ),
            ("spec.destination", Some(&self.destination.unknown)),
        ];
        let rules = self.ignore_differences.iter().map(|rule| ("spec.ignoreDifferences[]", Some(&rule.unknown)));
        (parts.into_iter().chain(rules))
            .flat_map(|(path, fields)| fields.into_iter().flatten().map(move |(name, _)| format!("{path}.{name}")))
            .collect()
    }
}

record! {
    pub struct Destination {
        pub server: String,
        pub name: String,
        pub namespace: String,
    }
}

record! {
    pub struct SyncPolicy {
        pub automated: Option<Automated>,
        pub sync_options: Vec<String>,
        pub retry: Option<Retry>,
        pub managed_namespace_metadata: Option<NamespaceMetadata>,
    }
}

record! {
    pub struct Automated {
        pub enabled: Option<bool>,
        pub prune: bool,
        pub self_heal: bool,
        pub allow_empty: bool,
    }
}

record! {
    pub struct NamespaceMetadata {
        pub labels: BTreeMap<String, String>,
        pub annotations: BTreeMap<String, String>,
    }
}

record! {
    pub struct IgnoreDifference {
        pub group: String,
        pub name: String,
        pub namespace: String,
        pub json_pointers: Vec<String>,
        pub jq_path_expressions: Vec<String>,
        pub managed_fields_managers: Vec<String>,
    }
    required {
        pub kind: String,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_spec(spec: Value) -> Application {
        Application::from_value(json!({"metadata": {"name": "a", "annotations": null}, "spec": spec})).unwrap()
    }

    #[test]
    fn absent_null_and_empty_are_one_value() {
        let plain = with_spec(json!({"source": {"repoURL": "u", "plugin": {}}}));
        let padded = with_spec(json!({
            "source": {"repoURL": "u", "path": "", "helm": {"parameters": []}, "directory": {"jsonnet": {}}, "plugin": {"env": []}},
            "sources": null,
            "syncPolicy": {"syncOptions": [], "automated": null},
            "ignoreDifferences": [],
        }));
        assert_eq!(plain, padded);
        assert!(plain.spec.all_sources()[0].plugin.is_some());
    }

    #[test]
    fn nulls_in_helm_values_survive() {
        let source = json!({"repoURL": "u", "helm": {"valuesObject": {"a": null}}});
        assert_eq!(json!(with_spec(json!({"source": source})).spec.source), source);
    }

    #[test]
    fn a_wrong_type_is_named_but_not_quoted() {
        let app = with_spec(json!({"syncPolicy": {"automated": {"prune": "hunter2"}}}));
        assert_eq!(app.malformed.as_deref(), Some("spec.syncPolicy.automated.prune has a value of the wrong type"));
        assert_eq!(app.spec, Spec::default());
    }

    #[test]
    fn misspelt_fields_are_listed() {
        let app = with_spec(json!({"syncPolicy": {"automated": {"selfheal": true}}, "destination": {"ns": "a"}}));
        assert_eq!(app.spec.unknown_fields(), ["spec.syncPolicy.automated.selfheal", "spec.destination.ns"]);
    }
}
