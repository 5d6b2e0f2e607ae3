//! One Application from the template.

use std::collections::BTreeMap;

use argosy_model::yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::json::{apply_patch, normal_spec, read};
use crate::set::Spec;
use crate::template::Scope;

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Metadata {
    name: String,
    /// An Application is always in its set's namespace.
    #[serde(rename = "namespace", skip_serializing)]
    _namespace: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finalizers: Vec<String>,
}

/// The set's template, overridden by whatever is not empty in the generator's own.
pub(super) fn template(own: &Json, base: &Json) -> Json {
    let is_empty = [Json::Null, json!(""), json!([]), json!(false)].contains(own);
    match (own, base) {
        (Json::Object(own_fields), Json::Object(base_fields)) => {
            let field = |key: &String| match (key.as_str(), &own[key]) {
                ("valuesObject", values @ Json::Object(_)) => (key.clone(), values.clone()),
                (_, own) => (key.clone(), template(own, &base[key])),
            };
            own_fields.keys().chain(base_fields.keys()).map(field).collect()
        }
        _ if is_empty && !base.is_null() => base.clone(),
        _ => own.clone(),
    }
}

pub(super) fn render(template: &Json, spec: &Spec, scope: &mut Scope) -> Result<Json, String> {
    // As a patch on nothing, it loses its nulls.
    let mut app = json!({"metadata": {}, "spec": {}});
    apply_patch(&mut app, scope.json(template, "template")?);
    if !app["metadata"].is_object() || !app["spec"].is_object() {
        return Err("template: expected metadata and spec".to_owned());
    }
    let has_finalizers = app["metadata"]["finalizers"].as_array().is_some_and(|all| !all.is_empty());
    if !has_finalizers && !spec.sync_policy.preserve_resources_on_deletion {
        app["metadata"]["finalizers"] = json!([CASCADE]);
    }
    // A patch may not move an Application to another project.
    let project = app["spec"]["project"].clone();
    if let Some(patch) = &spec.template_patch {
        let text = scope.text(patch).map_err(|error| format!("templatePatch: {error}"))?;
        let patch: Option<serde_json::Map<_, _>> =
            yaml::parse(&text).map_err(|error| format!("templatePatch: {error}"))?;
        apply_patch(&mut app, patch.unwrap_or_default().into());
    }
    app["spec"].as_object_mut().ok_or("templatePatch: spec is not a map")?.insert("project".to_owned(), project);
    let mut fields = app.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(other) = fields.find(|key| !["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str())) {
        return Err(format!("a template cannot set {other}"));
    }
    let metadata: Metadata = read(app["metadata"].take(), "metadata")?;
    Ok(json!({"metadata": metadata, "spec": normal_spec(&app["spec"])?}))
}

/// A DNS subdomain.
pub(super) fn is_valid_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_plain = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        is_plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
