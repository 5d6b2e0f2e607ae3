//! `resource.customizations`, as one YAML value and as keys of the form `resource.customizations.PART.GROUP_KIND`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::reader::{ARGOCD, Pass, boolean, yaml, yaml_in_any_case};
use crate::application::IgnoreDifference;
use crate::glob;

const KEY: &str = "resource.customizations";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Customizations {
    /// By `group/Kind`, or `Kind` in the core group. Either part may be a glob.
    by_target: BTreeMap<String, Customization>,
    pub health_scripts: HealthScripts,
}

/// By target, as in [`Customizations`]. Cheap to clone and to compare.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HealthScripts(Arc<BTreeMap<String, HealthScript>>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Customization {
    health: HealthScript,
    ignore_differences: Option<IgnoreDifference>,
    known_type_fields: Vec<KnownTypeField>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HealthScript {
    pub lua: String,
    pub use_open_libs: bool,
}

/// A field of a custom resource that holds one of Kubernetes' own types, such as `core/v1/PodSpec`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default)]
pub struct KnownTypeField {
    pub field: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Combined {
    #[serde(rename = "health.lua")]
    lua: String,
    #[serde(rename = "health.lua.useOpenLibs")]
    use_open_libs: bool,
    ignore_differences: String,
    known_type_fields: Vec<KnownTypeField>,
}

impl Customizations {
    pub(super) fn read(pass: &mut Pass) -> Self {
        let mut customizations =
            Self { by_target: pass.guard(ARGOCD, KEY, combined).unwrap_or_default(), ..Self::default() };
        for key in pass.keys(ARGOCD) {
            let rest = key.strip_prefix(KEY).and_then(|rest| rest.strip_prefix('.'));
            if let Some((part, group_kind)) = rest.and_then(|rest| rest.split_once('.')) {
                customizations.read_part(pass, key, part, group_kind);
            }
        }
        let scripts = customizations
            .by_target
            .iter_mut()
            .map(|(target, entry)| (target.clone(), std::mem::take(&mut entry.health)));
        customizations.health_scripts = scripts.filter(|(_, script)| !script.lua.is_empty()).collect();
        customizations.by_target.retain(|_, customization| *customization != Customization::default());
        customizations
    }

    fn read_part(&mut self, pass: &mut Pass, key: &str, part: &str, group_kind: &str) {
        let target = if group_kind == "all" { "*/*".to_owned() } else { group_kind.replace('_', "/") };
        let entry = self.by_target.entry(target.clone()).or_default();
        match part {
            "health" => entry.health.lua = pass.text(ARGOCD, key).unwrap_or_default().to_owned(),
            "useOpenLibs" => entry.health.use_open_libs = pass.value(ARGOCD, key, boolean).unwrap_or_default(),
            "knownTypeFields" => entry.known_type_fields = pass.value(ARGOCD, key, yaml).unwrap_or_default(),
            "ignoreDifferences" => {
                if let Some(rule) = pass.guard(ARGOCD, key, |text: &str| ignore_rule(&target, text)) {
                    entry.ignore_differences = rule;
                }
            }
            // Actions are run by Argo CD's API server, and updates that change nothing never cause a refresh here.
            "actions" | "ignoreResourceUpdates" => {}
            // It may be a misspelt ignoreDifferences.
            _ => drop(pass.guard::<()>(ARGOCD, key, |_: &str| Err(format!("{part:?} is not a kind of customization")))),
        }
    }

    /// Every `ignoreDifferences` rule. Their `group` and `kind` are globs, as in an application's own rules.
    pub fn ignore_rules(&self) -> impl Iterator<Item = &IgnoreDifference> {
        self.by_target.values().filter_map(|customization| customization.ignore_differences.as_ref())
    }

    pub fn ignore_differences(&self, group: &str, kind: &str) -> impl Iterator<Item = &IgnoreDifference> {
        self.ignore_rules().filter(move |rule| glob::matches(&rule.group, group) && glob::matches(&rule.kind, kind))
    }

    pub fn known_type_fields(&self, group: &str, kind: &str) -> &[KnownTypeField] {
        self.by_target.get(&target(group, kind)).map_or(&[], |entry| &entry.known_type_fields)
    }
}

impl HealthScripts {
    /// The script for exactly this kind, or else that of the longest wildcard that matches.
    pub fn find(&self, group: &str, kind: &str) -> Option<&HealthScript> {
        let wanted = target(group, kind);
        let matching = self.0.iter().filter(|(pattern, _)| glob::matches(pattern, &wanted));
        self.0.get(&wanted).or_else(|| matching.max_by_key(|(pattern, _)| pattern.len()).map(|(_, script)| script))
    }
}

impl FromIterator<(String, HealthScript)> for HealthScripts {
    fn from_iter<I: IntoIterator<Item = (String, HealthScript)>>(scripts: I) -> Self {
        Self(Arc::new(scripts.into_iter().collect()))
    }
}

fn target(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.to_owned() } else { format!("{group}/{kind}") }
}

fn combined(text: &str) -> Result<BTreeMap<String, Customization>, String> {
    let read = |(target, entry): (String, Combined)| {
        let ignore_differences = ignore_rule(&target, &entry.ignore_differences)
            .map_err(|cause| format!("{target}.ignoreDifferences: {cause}"))?;
        let health = HealthScript { lua: entry.lua, use_open_libs: entry.use_open_libs };
        Ok((target, Customization { health, ignore_differences, known_type_fields: entry.known_type_fields }))
    };
    yaml::<BTreeMap<String, Combined>>(text)?.into_iter().map(read).collect()
}

fn ignore_rule(target: &str, text: &str) -> Result<Option<IgnoreDifference>, String> {
    let (group, kind) = target.split_once('/').unwrap_or(("", target));
    if kind.is_empty() || kind.contains('/') {
        return Err("the key must name a group and a kind, or a kind of the core group".to_owned());
    }
    let IgnoreDifference { json_pointers, jq_path_expressions, managed_fields_managers, .. } =
        yaml_in_any_case(text, &["jsonPointers", "jqPathExpressions", "managedFieldsManagers"])?;
    let rule = IgnoreDifference { json_pointers, jq_path_expressions, managed_fields_managers, ..Default::default() };
    Ok((rule != IgnoreDifference::default()).then(|| IgnoreDifference {
        group: group.into(),
        kind: kind.into(),
        ..rule
    }))
}
