//! Follows a kustomization's references to all that Kustomize will read.
//!
//! This also confines Kustomize, which itself would take a base from anywhere on the disk.

use std::collections::HashSet;

use argosy_model::yaml;
use serde_json::Value;

use super::chart::{self, Reach};
use super::{documents, field, items, text};
use crate::failure::{Failure, Result};
use crate::tree::{Inputs, Node, Snapshot, path};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) struct Trace {
    pub(super) inputs: Inputs,
    pub(super) reach: Reach,
    /// A generator or transformer that is not built in may read anything.
    pub(super) runs_plugins: bool,
    /// Kustomize is allowed to read files outside a kustomization's folder.
    unrestricted: bool,
    seen: HashSet<String>,
    pending: Vec<Node>,
}

impl Trace {
    /// `root` stands in for the kustomization file of `folder`.
    pub(super) fn run(snapshot: &Snapshot, folder: &Node, root: &Value, unrestricted: bool) -> Result<Self> {
        let mut trace = Self {
            inputs: Inputs::new(snapshot),
            reach: Reach::default(),
            runs_plugins: false,
            unrestricted,
            seen: HashSet::from([folder.path.clone()]),
            pending: Vec::new(),
        };
        for file in trace.kustomization_files(folder)? {
            trace.kustomization(&folder.path, root).map_err(|failure| failure.about(&file.path))?;
        }
        while let Some(folder) = trace.pending.pop() {
            for file in trace.kustomization_files(&folder)? {
                for document in documents(snapshot, &file)?.iter().take(1) {
                    trace.kustomization(&folder.path, document).map_err(|failure| failure.about(&file.path))?;
                }
            }
        }
        Ok(trace)
    }

    /// All of them, since Kustomize refuses a folder that has several.
    fn kustomization_files(&mut self, folder: &Node) -> Result<Vec<Node>> {
        let mut files = Vec::new();
        for name in FILE_NAMES {
            files.extend(self.inputs.add(&path::child(&folder.path, name))?.filter(|node| !node.is_folder()));
        }
        Ok(files)
    }

    fn kustomization(&mut self, folder: &str, document: &Value) -> Result<()> {
        for name in ["resources", "bases", "components", "crds", "configurations"] {
            self.paths(folder, field(document, name)?)?;
        }
        self.patches(folder, field(document, "patchesStrategicMerge")?)?;
        self.path(folder, text(field(field(document, "openapi")?, "path")?))?;
        for name in ["patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator"] {
            for entry in items(field(document, name)?) {
                self.sources(folder, entry)?;
            }
        }
        for name in ["generators", "transformers", "validators"] {
            for entry in items(field(document, name)?) {
                self.plugins(folder, text(entry))?;
            }
        }
        if !field(document, "helmChartInflationGenerator")?.is_null() {
            return Err(Failure::unsupported("helmChartInflationGenerator"));
        }
        let globals = field(document, "helmGlobals")?;
        items(field(document, "helmCharts")?).iter().try_for_each(|chart| self.chart(folder, globals, chart))
    }

    /// The files that a patch, a replacement or a generator names.
    fn sources(&mut self, folder: &str, entry: &Value) -> Result<()> {
        for name in ["path", "env", "targetFilePath"] {
            self.path(folder, text(field(entry, name)?))?;
        }
        for file in items(field(entry, "files")?).iter().map(text) {
            self.path(folder, file.split_once('=').map_or(file, |(_, path)| path))?;
        }
        self.paths(folder, field(entry, "envs")?)
    }

    /// An entry is the plugins' configuration itself, a file of it, or a kustomization that builds it.
    fn plugins(&mut self, folder: &str, entry: &str) -> Result<()> {
        let configurations = match self.inline(folder, entry)? {
            Some(configurations) => configurations.into(),
            None => match self.path(folder, entry)? {
                Some(file) if !file.is_folder() => documents(self.inputs.snapshot(), &file)?,
                // The paths in a built configuration are not known beforehand, and nothing else would confine them.
                Some(_) if self.unrestricted => {
                    return Err(Failure::unsupported("a folder of plugin configurations with LoadRestrictionsNone"));
                }
                _ => return Ok(()),
            },
        };
        configurations.iter().try_for_each(|configuration| self.plugin(folder, configuration))
    }

    fn plugin(&mut self, folder: &str, configuration: &Value) -> Result<()> {
        if text(&configuration["kind"]).ends_with("List") {
            return items(&configuration["items"]).iter().try_for_each(|item| self.plugin(folder, item));
        }
        if configuration["apiVersion"] != "builtin" {
            self.runs_plugins = true;
            // Another API version can name a built-in plugin too.
            if text(&configuration["apiVersion"]).rsplit('/').next() != Some("builtin") {
                return Ok(());
            }
        }
        if configuration["kind"] == "HelmChartInflationGenerator" {
            return self.chart(folder, configuration, configuration);
        }
        self.sources(folder, configuration)?;
        self.patches(folder, field(configuration, "paths")?)?;
        items(field(configuration, "replacements")?).iter().try_for_each(|entry| self.sources(folder, entry))
    }

    fn chart(&mut self, folder: &str, globals: &Value, chart: &Value) -> Result<()> {
        if !field(globals, "configHome")?.is_null() {
            return Err(Failure::unsupported("helmGlobals.configHome"));
        }
        let [name, version, repository] = ["name", "version", "repo"].map(|name| field(chart, name).map(text));
        let (name, version, repository) = (name?, version?, repository?);
        let home = Some(text(field(globals, "chartHome")?)).filter(|home| !home.is_empty()).unwrap_or("charts");
        let pulled = if repository.is_empty() || version.is_empty() { "." } else { &format!("{name}-{version}") };
        match self.inputs.add(&path::join(folder, &format!("{home}/{pulled}/{name}"))?)? {
            Some(found) if found.is_folder() => self.reach |= chart::add(&mut self.inputs, &found)?,
            _ if repository.is_empty() => {}
            _ => return Err(Failure::unsupported(format_args!("downloading the chart {name:?}"))),
        }
        self.reach |= Reach::of_text(chart.to_string().as_bytes());
        for entry in items(field(chart, "additionalValuesFiles")?).iter().chain([field(chart, "valuesFile")?]) {
            if let Some(file) = self.path(folder, text(entry))?.filter(|node| !node.is_folder()) {
                self.reach |= chart::scan(self.inputs.snapshot(), &file)?.reach;
            }
        }
        Ok(())
    }

    fn patches(&mut self, folder: &str, list: &Value) -> Result<()> {
        for entry in items(list).iter().map(text) {
            if self.inline(folder, entry)?.is_none() {
                self.path(folder, entry)?;
            }
        }
        Ok(())
    }

    /// The objects of an entry that holds them itself, where a path could stand.
    fn inline(&self, folder: &str, entry: &str) -> Result<Option<Vec<Value>>> {
        let documents = entry.contains("kind").then(|| yaml::documents(entry.as_bytes()).ok()).flatten();
        let objects: Vec<_> = documents.into_iter().flatten().map(|document| document.value).collect();
        let is_object = |object: &Value| object["kind"].is_string() && object["metadata"].is_object();
        if objects.is_empty() || !objects.iter().all(is_object) {
            return Ok(None);
        }
        // What Kustomize cannot use as objects it tries as a path, so the text must be harmless as one.
        Ok(self.inputs.snapshot().find(&path::join(folder, entry)?)?.is_none().then_some(objects))
    }

    fn paths(&mut self, folder: &str, list: &Value) -> Result<()> {
        items(list).iter().try_for_each(|entry| self.path(folder, text(entry)).map(drop))
    }

    /// A path that leads nowhere is left for Kustomize to report.
    fn path(&mut self, folder: &str, written: &str) -> Result<Option<Node>> {
        if written.is_empty() {
            return Ok(None);
        }
        // A URL may hold a password, so it is not quoted.
        let remote = || Failure::unsupported("a remote base or file");
        if written.contains("://") {
            return Err(remote());
        }
        match self.inputs.add(&path::join(folder, written)?)? {
            None if written.starts_with("github.com") || written.contains('@') && written.contains(':') => {
                Err(remote())
            }
            Some(node) if node.is_folder() && self.seen.insert(node.path.clone()) => {
                self.pending.push(node.clone());
                Ok(Some(node))
            }
            found => Ok(found),
        }
    }
}
