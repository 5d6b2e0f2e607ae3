//! `argosy crds`: the CustomResourceDefinitions, for a cluster that doesn't have Argo CD's.
//!
//! Names, columns and subresources match Argo CD's, so either set serves both products. The schemas are open: the API
//! server keeps every field, and Argosy reports a bad one on the resource.

use serde_json::{Value, json};

use crate::output::Format;

const GROUP: &str = "argoproj.io";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Output format
    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: Format,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<()> {
    options.output.print_list(&[application(), project(), set()])
}

/// It has no status subresource: one write clears `operation` and stores its result.
fn application() -> Value {
    let mut version = version("Manifests in a repository, and where they are deployed.", &["operation", "status"]);
    version["additionalPrinterColumns"] = json!([
        {"name": "Sync Status", "type": "string", "jsonPath": ".status.sync.status"},
        {"name": "Health Status", "type": "string", "jsonPath": ".status.health.status"},
        {"name": "Revision", "type": "string", "jsonPath": ".status.sync.revision", "priority": 10},
        {"name": "Project", "type": "string", "jsonPath": ".spec.project", "priority": 10},
    ]);
    definition("Application", "app", &version)
}

fn project() -> Value {
    definition("AppProject", "appproj", &version("What a group of Applications may deploy, and where.", &["status"]))
}

fn set() -> Value {
    let mut version = version("Generators and a template that produce Applications.", &["status"]);
    version["subresources"] = json!({"status": {}});
    definition("ApplicationSet", "appset", &version)
}

fn version(description: &str, optional_sections: &[&str]) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut schema = open.clone();
    schema["description"] = description.into();
    schema["required"] = json!(["spec"]);
    schema["properties"] = ["spec"].iter().chain(optional_sections).map(|&section| (section, open.clone())).collect();
    json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}})
}

fn definition(kind: &str, short_name: &str, version: &Value) -> Value {
    let singular = kind.to_lowercase();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{singular}s.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": singular,
                "plural": format!("{singular}s"),
                "shortNames": [short_name, format!("{short_name}s")],
            },
            "versions": [version],
        },
    })
}
