//! Follows a kustomization's references to all that Kustomize will read.
//!
//! This also confines Kustomize, which itself would take a base from anywhere on the disk.

mod address;
mod remote;

use std::collections::{HashMap, HashSet};

use argosy_model::yaml;
use serde_json::Value;

use self::address::RemoteBase;
use super::chart::{self, Reach};
use super::{Context, Need, check_line_breaks, documents, field, items, scalar, text};
use crate::failure::{Failure, Result};
use crate::recipe::{CHECKOUT, Script};
use crate::tree::{Inputs, Node, path};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default)]
pub(super) struct Findings {
    pub(super) reach: Reach,
    /// A generator or transformer that is not built in may read anything.
    pub(super) runs_plugins: bool,
    /// Where each remote base is in the render's folder, by its URL as written.
    bases: HashMap<String, String>,
}

/// Adds all inputs to the script. `root` stands in for the source's own kustomization file.
pub(super) fn trace(context: &Context, script: &mut Script, root: &Value, options: &str) -> Result<Findings> {
    let mut findings = Findings::default();
    let trace = Trace {
        context,
        options,
        script,
        findings: &mut findings,
        place: CHECKOUT.into(),
        inputs: Inputs::new(context.snapshot),
        seen: HashSet::new(),
        pending: Vec::new(),
        rewrites: HashMap::new(),
    };
    script.inputs = trace.run(context.folder.clone(), Some(root))?;
    Ok(findings)
}

/// The walk through one repository.
struct Trace<'a> {
    context: &'a Context<'a>,
    options: &'a str,
    script: &'a mut Script,
    findings: &'a mut Findings,
    /// Where the repository is in the render's folder.
    place: String,
    inputs: Inputs,
    seen: HashSet<String>,
    pending: Vec<Node>,
    /// The paths that replace URLs in the kustomization at hand.
    rewrites: HashMap<String, String>,
}

impl Trace<'_> {
    fn run(mut self, start: Node, mut stand_in: Option<&Value>) -> Result<Inputs> {
        self.seen.insert(start.path.clone());
        self.pending.push(start);
        while let Some(folder) = self.pending.pop() {
            for (name, file) in self.kustomization_files(&folder)? {
                let documents = documents(self.inputs.snapshot(), &file)?;
                let Some(document) = stand_in.or(documents.first()) else { continue };
                self.kustomization(&folder.path, document).map_err(|failure| failure.about(&file.path))?;
                self.rewrite(&path::child(&folder.path, name), document);
            }
            stand_in = None;
        }
        Ok(self.inputs)
    }

    /// All of them, since Kustomize refuses a folder that has several.
    fn kustomization_files(&mut self, folder: &Node) -> Result<Vec<(&'static str, Node)>> {
        let mut files = Vec::new();
        for name in FILE_NAMES {
            files.extend(
                self.inputs
                    .add(&path::child(&folder.path, name))?
                    .filter(|node| !node.is_folder())
                    .map(|file| (name, file)),
            );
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
                self.plugins(folder, text(entry), name == "generators")?;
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
    fn plugins(&mut self, folder: &str, entry: &str, generates: bool) -> Result<()> {
        check_line_breaks(entry)?;
        let may_run_helm = generates && self.options.contains("--enable-helm");
        let configurations = match self.inline(folder, entry)? {
            Some(configurations) => configurations,
            None => match self.path(folder, entry)? {
                Some(file) if !file.is_folder() => documents(self.inputs.snapshot(), &file)?,
                // The paths in a built configuration are not known beforehand, and nothing else would confine them.
                Some(_) if self.is_unrestricted() => {
                    return Err(Failure::unsupported("a folder of plugin configurations with LoadRestrictionsNone"));
                }
                None if self.rewrites.contains_key(entry) && self.is_unrestricted() => {
                    return Err(Failure::unsupported("remote plugin configurations with LoadRestrictionsNone"));
                }
                // Kustomize never confines the folder of a chart.
                found if may_run_helm && (found.is_some() || self.rewrites.contains_key(entry)) => {
                    return Err(Failure::unsupported("a folder or URL among generators with --enable-helm"));
                }
                _ => return Ok(()),
            },
        };
        let before = std::mem::take(&mut self.rewrites);
        configurations.iter().try_for_each(|configuration| self.plugin(folder, configuration))?;
        if !std::mem::replace(&mut self.rewrites, before).is_empty() {
            return Err(Failure::unsupported("a URL in the configuration of a generator or transformer"));
        }
        Ok(())
    }

    /// Kustomize is allowed to read files outside a kustomization's folder.
    fn is_unrestricted(&self) -> bool {
        self.options.contains("LoadRestrictionsNone") || self.options.contains("none")
    }

    fn plugin(&mut self, folder: &str, configuration: &Value) -> Result<()> {
        if text(&configuration["kind"]).ends_with("List") {
            return items(&configuration["items"]).iter().try_for_each(|item| self.plugin(folder, item));
        }
        if configuration["apiVersion"] != "builtin" {
            self.findings.runs_plugins = true;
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
        // Kustomize hands both to Helm as they are, and Helm splits a path at commas.
        if text(field(chart, "releaseName")?).starts_with('-') {
            return Err(Failure::invalid("a chart's releaseName cannot start with a dash"));
        }
        let has_comma = |entry: &Value| folder.contains(',') || text(entry).contains(',');
        if items(field(chart, "additionalValuesFiles")?).iter().any(has_comma) {
            return Err(Failure::invalid("the path of a chart's additionalValuesFiles cannot hold a comma"));
        }
        let [name, version, repository] = ["name", "version", "repo"].map(|name| field(chart, name).map(scalar));
        let (name, version, repository) = (name?, version?, repository?);
        let home = Some(text(field(globals, "chartHome")?)).filter(|home| !home.is_empty()).unwrap_or("charts");
        let pulled = if repository.is_empty() || version.is_empty() { "." } else { &format!("{name}-{version}") };
        let home = path::join(folder, &format!("{home}/{pulled}/{name}"))?;
        match self.inputs.add(&home)? {
            Some(found) if found.is_folder() => self.findings.reach |= chart::add(&mut self.inputs, &found)?,
            _ if repository.is_empty() || !self.options.contains("--enable-helm") => {}
            // Kustomize pulls no chart that is where it would put it.
            _ => {
                let version = if version.is_empty() { "*".into() } else { version };
                if let Some(pulled) =
                    self.context.supply(Need::Chart { repository, name, version, pass_credentials: false })?
                {
                    let mut inputs = Inputs::new(pulled);
                    self.findings.reach |= chart::add(&mut inputs, &pulled.root())?;
                    self.script.mount(path::child(&self.place, &home), inputs);
                }
            }
        }
        self.findings.reach |= Reach::of_text(chart.to_string().as_bytes());
        for entry in items(field(chart, "additionalValuesFiles")?).iter().chain([field(chart, "valuesFile")?]) {
            if let Some(file) = self.path(folder, text(entry))?.filter(|node| !node.is_folder()) {
                self.findings.reach |= chart::scan(self.inputs.snapshot(), &file)?.reach;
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
        let found = if written.contains("://") { None } else { self.inputs.add(&path::join(folder, written)?)? };
        match &found {
            Some(node) if node.is_folder() && self.seen.insert(node.path.clone()) => self.pending.push(node.clone()),
            Some(_) => {}
            None => {
                if let Some(base) = RemoteBase::parse(written) {
                    let local = self.remote(folder, written, base)?;
                    self.rewrites.insert(written.to_owned(), local.unwrap_or_default());
                }
            }
        }
        Ok(found)
    }
}
