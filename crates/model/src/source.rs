//! Where an application's manifests come from, and how they are rendered.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::empty::{none_if_empty, record};

// The tools' options are boxed, since an Application holds its source many times over.
record! {
    pub struct Source {
        pub path: String,
        pub target_revision: String,
        pub tag_prefix: String,
        pub chart: String,
        /// The name by which other sources' value files refer to this one.
        #[serde(rename = "ref")]
        pub reference: String,
        pub name: String,
        #[serde(deserialize_with = "none_if_empty")]
        pub helm: Option<Box<Helm>>,
        #[serde(deserialize_with = "none_if_empty")]
        pub kustomize: Option<Box<Kustomize>>,
        #[serde(deserialize_with = "none_if_empty")]
        pub directory: Option<Box<Directory>>,
        /// Present even when empty: `plugin: {}` asks for a plugin to be discovered.
        pub plugin: Option<Box<Plugin>>,
    }
    required {
        #[serde(rename = "repoURL")]
        pub repo_url: String,
    }
}

record! {
    pub struct Helm {
        pub value_files: Vec<String>,
        pub ignore_missing_value_files: bool,
        pub values: String,
        /// Replaces `values`.
        pub values_object: Option<Value>,
        pub parameters: Vec<HelmParameter>,
        pub file_parameters: Vec<HelmFileParameter>,
        pub release_name: String,
        pub namespace: String,
        pub version: String,
        pub kube_version: String,
        pub api_versions: Vec<String>,
        pub pass_credentials: bool,
        pub skip_crds: bool,
        pub skip_tests: bool,
        pub skip_schema_validation: bool,
    }
}

record! {
    pub struct HelmParameter {
        pub name: String,
        pub value: String,
        pub force_string: bool,
    }
}

record! {
    pub struct HelmFileParameter {
        pub name: String,
        pub path: String,
    }
}

record! {
    pub struct Kustomize {
        pub name_prefix: String,
        pub name_suffix: String,
        pub namespace: String,
        pub images: Vec<String>,
        pub replicas: Vec<KustomizeReplica>,
        pub common_labels: BTreeMap<String, String>,
        pub force_common_labels: bool,
        pub label_without_selector: bool,
        pub label_include_templates: bool,
        pub common_annotations: BTreeMap<String, String>,
        pub force_common_annotations: bool,
        pub common_annotations_envsubst: bool,
        /// Entries of a kustomization's `patches`.
        pub patches: Vec<Value>,
        pub components: Vec<String>,
        pub ignore_missing_components: bool,
        pub version: String,
        pub kube_version: String,
        pub api_versions: Vec<String>,
    }
}

record! {
    pub struct KustomizeReplica {}
    required {
        pub name: String,
        /// A number, or a number as text.
        pub count: Value,
    }
}

record! {
    pub struct Directory {
        pub recurse: bool,
        pub include: String,
        pub exclude: String,
        pub jsonnet: Jsonnet,
    }
}

record! {
    pub struct Jsonnet {
        pub ext_vars: Vec<JsonnetVariable>,
        pub tlas: Vec<JsonnetVariable>,
        pub libs: Vec<String>,
    }
}

record! {
    pub struct JsonnetVariable {
        pub code: bool,
    }
    required {
        pub name: String,
        pub value: String,
    }
}

record! {
    pub struct Plugin {
        pub name: String,
        pub env: Vec<NameValue>,
        pub parameters: Vec<Value>,
    }
}

record! {
    pub struct NameValue {}
    required {
        pub name: String,
        pub value: String,
    }
}

/// Argo CD stores one source, or one revision, apart from a list of them. The list wins.
pub(crate) fn one_or_many<'a, T>(one: Option<&'a T>, many: &'a [T]) -> &'a [T] {
    match one {
        Some(one) if many.is_empty() => std::slice::from_ref(one),
        _ => many,
    }
}
