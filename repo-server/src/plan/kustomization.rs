//! Follows a kustomization's references to all that Kustomize will read.
//!
//! This also confines Kustomize, which itself would take a base from anywhere on the disk. What is remote is fetched
//! beforehand, and the reference to it is rewritten, so Kustomize needs neither network nor credentials.

use std::collections::{HashMap, HashSet};

use argosy_model::yaml;
use serde_json::Value;

use super::chart::{self, Reach};
use super::remote_base::RemoteBase;
use super::{Context, Need, documents, field, items, scalar, text};
use crate::download::FILE_NAME;
use crate::failure::{Cause, Failure, Result};
use crate::recipe::{CHECKOUT, Content, Script};
use crate::tree::{Inputs, Node, Snapshot, path};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const REMOTE_BASES: usize = 100;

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

    fn rewrite(&mut self, file: &str, document: &Value) {
        if !self.rewrites.is_empty() {
            let mut document = document.clone();
            replace_references(&mut document, &std::mem::take(&mut self.rewrites), false);
            self.script.write(path::child(&self.place, file), Content::Text(document.to_string()));
        }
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
                Some(_) if self.is_unrestricted() => {
                    return Err(Failure::unsupported("a folder of plugin configurations with LoadRestrictionsNone"));
                }
                None if self.rewrites.contains_key(entry) && self.is_unrestricted() => {
                    return Err(Failure::unsupported("remote plugin configurations with LoadRestrictionsNone"));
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

    /// The path that stands for a URL, once it is fetched.
    fn remote(&mut self, folder: &str, written: &str, base: RemoteBase) -> Result<Option<String>> {
        let mut failure_as_file = None;
        if base.may_be_file {
            match self.context.supply(Need::File { url: written.to_owned() }) {
                Ok(None) => return Ok(None),
                Ok(Some(download)) => {
                    if let Some(name) = self.remote_file(folder, written, download)? {
                        return Ok(Some(name));
                    }
                }
                Err(failure)
                    if failure.cause == Cause::Outage || base.path.contains('.') && base.revision.is_empty() =>
                {
                    return Err(failure);
                }
                Err(failure) => failure_as_file = Some(failure.message),
            }
        }
        let place = self.remote_base(written, base).map_err(|failure| match failure_as_file {
            Some(message) => failure.about(format_args!("{message}; as a repository")),
            None => failure,
        })?;
        Ok(place.map(|place| format!("{}{place}", path::up_from(&path::child(&self.place, folder)))))
    }

    /// It goes beside the kustomization, since Kustomize loads no file from further up. `None` for a web page.
    fn remote_file(&mut self, folder: &str, url: &str, download: &Snapshot) -> Result<Option<String>> {
        let Some(file) = download.find_file(FILE_NAME)? else { return Ok(None) };
        let scan = chart::scan(download, &file)?;
        if scan.is_web_page {
            return Ok(None);
        }
        self.findings.reach |= scan.reach;
        // A generator takes a file's name for its key.
        let name = url.split(['?', '#']).next().unwrap_or(url).rsplit('/').next().unwrap_or_default();
        let name =
            Some(name).filter(|name| !name.trim_matches('.').is_empty() && name.len() < 200).unwrap_or(FILE_NAME);
        let name = format!(".remote-{}/{name}", file.entry.id.to_hex_with_len(12));
        let path = path::child(&self.place, &path::child(folder, &name));
        self.script.write(path, Content::File(download.clone(), file));
        Ok(Some(name))
    }

    /// Where the base is in the render's folder. It is confined to its own repository.
    fn remote_base(
        &mut self,
        written: &str,
        RemoteBase { url, revision, path, .. }: RemoteBase,
    ) -> Result<Option<String>> {
        if let Some(place) = self.findings.bases.get(written) {
            return Ok(Some(place.clone()));
        }
        let name = url.rsplit(['/', ':', '@']).next().unwrap_or_default().to_owned();
        let Some(snapshot) = self.context.supply(Need::Base { url, revision })? else { return Ok(None) };
        let about = |failure: Failure| failure.about(format_args!("the remote base in {name}"));
        let start = snapshot.find(&path::join("", &path)?).map_err(about)?.filter(Node::is_folder);
        let start = start.ok_or_else(|| about(Failure::invalid(format!("{path} is not a folder"))))?;
        if self.findings.bases.len() == REMOTE_BASES {
            return Err(Failure::invalid(format!("more than the limit of {REMOTE_BASES} remote bases")));
        }
        let place = self.script.reserve(&name, snapshot);
        let target = path::join(&place, &start.path)?;
        self.findings.bases.insert(written.to_owned(), target.clone());
        let mut inputs = Inputs::new(snapshot);
        inputs.add(&start.path)?;
        let trace = Trace {
            script: self.script,
            findings: self.findings,
            place: place.clone(),
            inputs,
            seen: HashSet::new(),
            pending: Vec::new(),
            rewrites: HashMap::new(),
            ..*self
        };
        let inputs = trace.run(start, None).map_err(about)?;
        self.script.mount(place, inputs);
        Ok(Some(target))
    }
}

/// Only in the fields that hold references: an annotation or a literal may hold the same URL.
fn replace_references(value: &mut Value, rewrites: &HashMap<String, String>, is_reference: bool) {
    const REFERENCES: &str = "resources bases components crds configurations patchesstrategicmerge generators \
        transformers validators path env envs files valuesfile additionalvaluesfiles";
    const HOLDERS: &str = "openapi patches patchesjson6902 replacements configmapgenerator secretgenerator helmcharts";
    match value {
        Value::String(written) if is_reference => {
            let keyed = || written.split_once('=').and_then(|(key, url)| Some(format!("{key}={}", rewrites.get(url)?)));
            if let Some(local) = rewrites.get(written).cloned().or_else(keyed) {
                *written = local;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_references(item, rewrites, is_reference)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_among = |names: &str| names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name));
                if is_among(REFERENCES) || is_among(HOLDERS) {
                    replace_references(field, rewrites, is_among(REFERENCES));
                }
            }
        }
        _ => {}
    }
}
