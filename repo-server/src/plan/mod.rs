//! Decides what a render reads and runs. Nothing here starts a process or writes a file.

mod capabilities;
mod chart;
mod directory;
mod environment;
mod helm;
mod kustomization;
mod kustomize;
mod source;
mod value_files;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use argosy_model::yaml;
use argosy_proto::repo::{Application, RenderRequest};
use serde_json::Value;

use self::environment::Environment;
use self::source::SourceType;
use crate::failure::{Failure, Result};
use crate::memo::Memo;
use crate::recipe::Recipe;
use crate::tree::{Node, Snapshot, path};

pub(crate) struct Plan {
    pub(crate) recipe: Recipe,
    /// The recipe is right only if the request had the destination's capabilities.
    pub(crate) uses_capabilities: bool,
}

/// What planning knows about one request.
struct Context<'a> {
    request: &'a RenderRequest,
    application: &'a Application,
    snapshot: &'a Snapshot,
    /// By name. A source that cannot be read matters only to those who refer to it.
    refs: &'a HashMap<String, Result<Snapshot>>,
    /// The source's path.
    folder: Node,
    environment: Environment,
}

pub(crate) fn plan(
    request: &RenderRequest,
    snapshot: &Snapshot,
    refs: &HashMap<String, Result<Snapshot>>,
) -> Result<Plan> {
    let source = source::parse(&request.source)?;
    let application = request.application.as_ref().ok_or_else(|| Failure::invalid("the request has no application"))?;
    let environment = Environment::new(application, &source, &request.revision);
    let folder = match snapshot.find(&path::join("", &source.path)?)? {
        Some(folder) if folder.is_folder() => folder,
        Some(_) => return Err(Failure::invalid("app path is not a directory").about(&source.path)),
        None => return Err(Failure::invalid("app path does not exist").about(&source.path)),
    };
    let context = Context { request, application, snapshot, refs, folder, environment };
    let source = source::with_overrides(&context, source)?;
    match source::detect(&context, &source)? {
        SourceType::Directory => directory::plan(&context, &source.directory.unwrap_or_default()),
        SourceType::Helm => helm::plan(&context, &source.helm.unwrap_or_default()),
        SourceType::Kustomize => kustomize::plan(&context, &source.kustomize.unwrap_or_default()),
    }
}

impl Context<'_> {
    fn setting(&self, key: &str) -> &str {
        self.request.settings.get(key).map_or("", |value| value.trim())
    }

    fn is_enabled(&self, tool: &str) -> bool {
        matches!(self.setting(&format!("{tool}.enable")), "" | "true")
    }
}

/// The YAML documents of a file that steers a render, parsed once for all commits that have it.
fn documents(snapshot: &Snapshot, file: &Node) -> Result<Arc<[Value]>> {
    type Parsed = Result<Arc<[Value]>, yaml::Error>;
    /// A rough ratio of a parsed document's size to its text's.
    const GROWTH: usize = 16;
    static PARSED: LazyLock<Memo<Parsed>> = LazyLock::new(|| Memo::new(32 << 20));
    let parsed = PARSED.get(file.entry.id, || {
        let content = snapshot.read(file)?;
        let parsed = yaml::documents(&content).map(|all| all.into_iter().map(|document| document.value).collect());
        Ok((parsed, content.len() * GROWTH))
    })?;
    parsed.map_err(|error| Failure::invalid(error.to_string()).about(&file.path))
}

/// A field as Helm and Kustomize find it, in any case of letters, or null. A path that we overlooked would be unchecked.
fn field<'a>(object: &'a Value, name: &str) -> Result<&'a Value> {
    let same = |key: &str| key.chars().flat_map(char::to_uppercase).eq(name.chars().flat_map(char::to_uppercase));
    let mut found = object.as_object().into_iter().flatten().filter(|(key, _)| same(key));
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(Failure::invalid(format!("the field {name} is given in two spellings"))),
        (first, None) => Ok(first.map_or(&Value::Null, |(_, value)| value)),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
