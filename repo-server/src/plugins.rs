//! The ConfigManagementPlugins of `--plugin-dir`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use argosy_model::yaml;
use serde::Deserialize;

/// By the names that applications use, which is also the order of discovery.
pub(crate) type Plugins = BTreeMap<String, Plugin>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Plugin {
    version: String,
    pub(crate) init: Command,
    pub(crate) generate: Command,
    pub(crate) discover: Discover,
    pub(crate) provide_git_creds: bool,
    /// They are announcements for Argo CD's web UI. Not even their defaults reach a plugin.
    #[serde(rename = "parameters")]
    _parameters: serde::de::IgnoredAny,
    /// Files always keep their executable bit.
    #[serde(rename = "preserveFileMode")]
    _preserve_file_mode: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Command {
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
}

/// The first that is given counts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Discover {
    pub(crate) file_name: String,
    pub(crate) find: Find,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Find {
    pub(crate) glob: String,
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
}

/// Reads each `NAME/plugin.yaml` of a folder.
pub(crate) fn load(folder: &Path) -> anyhow::Result<Plugins> {
    let mut plugins = Plugins::new();
    for entry in
        std::fs::read_dir(folder).with_context(|| format!("cannot read {} (--plugin-dir)", folder.display()))?
    {
        let entry = entry?;
        let file = entry.path().join("plugin.yaml");
        // A mounted ConfigMap has each file once more, in a hidden folder.
        if file.is_file() && !entry.file_name().to_string_lossy().starts_with('.') {
            let (name, plugin) = read(&file).with_context(|| file.display().to_string())?;
            ensure!(plugins.insert(name.clone(), plugin).is_none(), "two plugins are called {name}");
        }
    }
    Ok(plugins)
}

fn read(file: &Path) -> anyhow::Result<(String, Plugin)> {
    let documents = yaml::documents(&std::fs::read(file)?)?;
    let [document] = &documents[..] else { anyhow::bail!("expected one document, found {}", documents.len()) };
    ensure!(document.value["kind"] == "ConfigManagementPlugin", "kind must be ConfigManagementPlugin");
    let name = document.value["metadata"]["name"].as_str().context("metadata.name is missing")?;
    let mut spec = document.value["spec"].clone();
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
        fields.entry("version").and_modify(|it| *it = it.as_str().map_or_else(|| it.to_string(), Into::into).into());
    }
    let plugin: Plugin = yaml::parse(&spec.to_string()).map_err(|error| anyhow::anyhow!("spec: {}", error.cause))?;
    ensure!(!plugin.generate.command.is_empty(), "spec.generate.command is missing");
    Ok((if plugin.version.is_empty() { name.to_owned() } else { format!("{name}-{}", plugin.version) }, plugin))
}
