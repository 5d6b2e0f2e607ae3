//! Remote bases and files. They are fetched beforehand and the references to them are rewritten, so Kustomize needs
//! neither network nor credentials.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Trace;
use super::address::RemoteBase;
use crate::download::FILE_NAME;
use crate::failure::{Cause, Failure, Result};
use crate::plan::{Need, chart};
use crate::recipe::Content;
use crate::tree::{Inputs, Node, Snapshot, path};

const REMOTE_BASES: usize = 100;

impl Trace<'_> {
    /// Writes a kustomization anew, if it had URLs.
    pub(super) fn rewrite(&mut self, file: &str, document: &Value) {
        if !self.rewrites.is_empty() {
            let mut document = document.clone();
            replace_references(&mut document, &std::mem::take(&mut self.rewrites), false);
            self.script.write(path::child(&self.place, file), Content::Text(document.to_string()));
        }
    }

    /// The path that stands for a URL, once it is fetched.
    pub(super) fn remote(&mut self, folder: &str, written: &str, base: RemoteBase) -> Result<Option<String>> {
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
