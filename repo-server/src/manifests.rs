//! Turns YAML into checked manifests: compact JSON objects, each followed by a newline.

use argosy_model::yaml::{self, Document};
use bytes::Bytes;
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::jsonnet::is_program;
use crate::tree::{Node, Snapshot};

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

#[derive(Clone)]
pub(crate) struct Manifests {
    pub(crate) lines: Bytes,
    pub(crate) digest: blake3::Hash,
}

impl From<Bytes> for Manifests {
    fn from(lines: Bytes) -> Self {
        Self { digest: blake3::hash(&lines), lines }
    }
}

/// `evaluated` has a line of JSON for each of the files that is Jsonnet.
pub(crate) fn from_files(snapshot: &Snapshot, files: &[Node], evaluated: &[u8], limit: usize) -> Result<Manifests> {
    let mut writer = Writer { lines: Vec::new(), limit };
    let mut evaluated = evaluated.split(|byte| *byte == b'\n');
    for file in files {
        if is_program(&file.path) {
            let objects = jsonnet_objects(evaluated.next().unwrap_or_default());
            objects
                .and_then(|objects| objects.into_iter().try_for_each(|object| writer.add(object)))
                .map_err(|failure| failure.about(&file.path))?;
            continue;
        }
        for Document { line, value } in file_documents(&file.path, &snapshot.read(file)?)? {
            writer.add(value).map_err(|failure| failure.about(format_args!("{}: line {line}", file.path)))?;
        }
    }
    Ok(writer.finish())
}

/// A program gives an object or an array of them, in which null stands for none.
fn jsonnet_objects(json: &[u8]) -> Result<Vec<Value>> {
    if json.is_empty() {
        return Err(Failure::outage("Jsonnet's output is cut short"));
    }
    let wrapped = yaml::documents(&[b"{\"result\":", json, b"}"].concat());
    let result = wrapped.map_err(|error| Failure::invalid(error.cause))?.pop().map(|mut it| it.value["result"].take());
    let mut objects = if let Some(Value::Array(objects)) = result { objects } else { Vec::from_iter(result) };
    objects.retain(|object| !object.is_null());
    Ok(objects)
}

pub(crate) fn is_skipped(content: &[u8]) -> bool {
    encoding_rs::UTF_8.decode(content).0.contains(SKIP_MARKER)
}

/// A folder may also hold files that are no manifests, such as Helm values. Argo CD tells them by their words.
fn file_documents(path: &str, content: &[u8]) -> Result<Vec<Document>> {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    if is_skipped(content) {
        return Ok(Vec::new());
    }
    match yaml::documents(content) {
        Ok(documents) => {
            let has = |document: &Document, field: &str| document.value.get(field).is_some();
            let is_object =
                |document| ["apiVersion", "kind", "metadata"].iter().filter(|it| has(document, it)).count() > 1;
            let meant = documents.iter().any(is_object)
                || documents.first().is_some_and(|first| has(first, "kind"))
                || ["apiVersion:", "kind:", "metadata:"].iter().all(|word| text.contains(word))
                || path.ends_with(".json") && text.contains("\"apiVersion\"");
            Ok(if meant { documents } else { Vec::new() })
        }
        // Stricter than Argo CD: to pass over a damaged manifest is to prune its object.
        Err(error)
            if path.ends_with(".json") || ["apiVersion", "kind:", "\0"].iter().any(|word| text.contains(word)) =>
        {
            Err(Failure::invalid(error.to_string()).about(path))
        }
        Err(_) => Ok(Vec::new()),
    }
}

pub(crate) fn from_output(tool: &str, output: &[u8], limit: usize) -> Result<Manifests> {
    let located = |line: usize, failure: Failure| {
        // Helm names each document's template in a comment.
        let text = String::from_utf8_lossy(output);
        match text.lines().take(line).filter_map(|line| line.strip_prefix("# Source: ")).last() {
            Some(template) => failure.about(template),
            None => failure.about(format_args!("the output of {tool}, line {line}")),
        }
    };
    let mut writer = Writer { lines: Vec::new(), limit };
    let documents = yaml::documents(output).map_err(|error| located(error.line, Failure::invalid(error.cause)))?;
    for Document { line, value } in documents {
        writer.add(value).map_err(|failure| located(line, failure))?;
    }
    Ok(writer.finish())
}

struct Writer {
    lines: Vec<u8>,
    limit: usize,
}

impl Writer {
    fn add(&mut self, mut object: Value) -> Result<()> {
        let has_body = object.get("spec").is_some() || object.get("status").is_some();
        match object.get_mut("items") {
            Some(Value::Array(items)) => return std::mem::take(items).into_iter().try_for_each(|item| self.add(item)),
            Some(Value::Null) if !has_body => return Ok(()),
            _ => {}
        }
        check(&mut object)?;
        serde_json::to_writer(&mut self.lines, &object).map_err(std::io::Error::from)?;
        self.lines.push(b'\n');
        if self.lines.len() > self.limit {
            return Err(Failure::invalid(format!("the manifests exceed the limit of {} bytes", self.limit)));
        }
        Ok(())
    }

    fn finish(self) -> Manifests {
        Bytes::from(self.lines.into_boxed_slice()).into()
    }
}

/// Messages name keys, never values.
fn check(object: &mut Value) -> Result<()> {
    let given = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let Some(kind) = given(&object["kind"]) else { return Err(Failure::invalid("not a manifest: it has no kind")) };
    let metadata = &object["metadata"];
    if let Some(field) =
        ["name", "namespace"].iter().find(|field| !(metadata[field].is_string() || metadata[field].is_null()))
    {
        return Err(Failure::invalid(format!("{kind}: metadata.{field} must be text; put it in quotes")));
    }
    let Some(name) = given(&metadata["name"]).or_else(|| given(&metadata["generateName"])) else {
        return Err(Failure::invalid(format!("{kind}: it has no metadata.name")));
    };
    let refuse = |fault: String| Err(Failure::invalid(format!("{kind} {name}: {fault}")));
    if given(&object["apiVersion"]).is_none() {
        return refuse("it has no apiVersion".into());
    }
    for field in ["labels", "annotations"] {
        let entries = match object["metadata"].get_mut(field) {
            None | Some(Value::Null) => continue,
            Some(Value::Object(entries)) => entries,
            Some(_) => return refuse(format!("metadata.{field} must be a mapping")),
        };
        for (key, value) in entries {
            match value {
                Value::String(_) => {}
                // As the API server stores it.
                Value::Null => *value = "".into(),
                _ => return refuse(format!("the value of {key:?} in metadata.{field} must be text; put it in quotes")),
            }
        }
    }
    Ok(())
}
