//! Decides what a render reads and runs. Nothing here starts a process or writes a file.

mod capabilities;
mod chart;
mod dependencies;
mod directory;
mod environment;
mod helm;
mod jsonnet;
mod kustomization;
mod kustomize;
mod needs;
mod patterns;
mod plugin;
mod schema;
mod source;
mod value_files;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use argosy_model::json::{items, text};
use argosy_model::source::Source;
use argosy_model::yaml;
use argosy_proto::repo::{Application, RenderRequest};
use serde_json::Value;

use self::environment::Environment;
pub(crate) use self::needs::{Need, Supplies};
use self::source::SourceType;
pub(crate) use self::source::parse as parse_source;
use crate::failure::{Failure, Result};
use crate::memo::Memo;
use crate::plugins::Plugins;
use crate::recipe::{Recipe, Script};
use crate::tree::{Node, Snapshot, path};

pub(crate) struct Plan {
    pub(crate) recipe: Recipe,
    /// The recipe is right only if the request had the destination's capabilities.
    pub(crate) uses_capabilities: bool,
}

pub(crate) enum Planned {
    Ready(Plan),
    /// Plan again with these among the supplies.
    Needs(BTreeSet<Need>),
    /// Plan again with the plugin's claim: whether this recipe makes anything.
    Discovery {
        plugin: String,
        recipe: Recipe,
    },
    /// Plan again with what the sidecar of this name says of itself.
    Introduction(String),
}

/// The revisions that a request names.
#[derive(Clone)]
pub(crate) struct Snapshots {
    pub(crate) source: Snapshot,
    /// By name. A source that cannot be read matters only to those who refer to it.
    pub(crate) refs: HashMap<String, Result<Snapshot>>,
}

/// What planning knows about one request.
#[derive(Clone)]
struct Context<'a> {
    request: &'a RenderRequest,
    application: &'a Application,
    snapshot: &'a Snapshot,
    refs: &'a HashMap<String, Result<Snapshot>>,
    plugins: &'a Plugins,
    supplies: &'a Supplies,
    needs: &'a RefCell<BTreeSet<Need>>,
    /// The source's path.
    folder: Node,
    environment: Environment,
}

pub(crate) fn plan(
    request: &RenderRequest,
    Snapshots { source: snapshot, refs }: &Snapshots,
    plugins: &Plugins,
    supplies: &Supplies,
) -> Result<Planned> {
    let source = source::parse(&request.source)?;
    let application = request.application.as_ref().ok_or_else(|| Failure::invalid("the request has no application"))?;
    let environment = Environment::new(application, &source, &request.revision);
    let written = if source.chart.is_empty() || source.repo_url.starts_with("oci://") { &source.path } else { "" };
    let folder = match snapshot.find(&path::join("", written)?)? {
        Some(folder) if folder.is_folder() => folder,
        Some(_) => return Err(Failure::invalid("app path is not a directory").about(written)),
        None => return Err(Failure::invalid("app path does not exist").about(written)),
    };
    let needs = RefCell::default();
    let context =
        Context { request, application, snapshot, refs, plugins, supplies, needs: &needs, folder, environment };
    let planned = plan_source(&context, source::with_overrides(&context, source)?);
    // Whatever came of a plan with gaps, even a failure, may be due to them.
    let needs = needs.into_inner();
    if needs.is_empty() { planned } else { Ok(Planned::Needs(needs)) }
}

fn plan_source(context: &Context, source: Source) -> Result<Planned> {
    let explicit = source::explicit_type(context, &source)?;
    if explicit.is_none()
        && let Some(planned) = plugin::plan(context, source.plugin.as_deref())?
    {
        return Ok(planned);
    }
    let plan = match explicit.map_or_else(|| source::detect(context), Ok)? {
        SourceType::Directory => directory::plan(context, &source.directory.unwrap_or_default()),
        SourceType::Helm => helm::plan(context, &source.helm.unwrap_or_default()),
        SourceType::Kustomize => kustomize::plan(context, &source.kustomize.unwrap_or_default()),
    };
    plan.map(Planned::Ready)
}

impl<'a> Context<'a> {
    /// `None` if it is yet to be fetched. Planning goes on, to find the other needs.
    fn supply(&self, need: Need) -> Result<Option<&'a Snapshot>> {
        let fetched = self.supplies.fetched.get(&need);
        self.needs.borrow_mut().extend(fetched.is_none().then_some(need));
        fetched.map(|fetched| fetched.as_ref().map_err(Failure::clone)).transpose()
    }

    /// Plugins may read any file and any variable, so their result holds for one application at one revision.
    fn prepare_for_plugins(&self, script: &mut Script) {
        script.take_whole_trees();
        script.variables.clone_from(&self.environment.0);
        script.runs_plugins = true;
    }

    fn setting(&self, key: &str) -> &str {
        self.request.settings.get(key).map_or("", |value| value.trim())
    }

    fn is_enabled(&self, tool: &str) -> bool {
        matches!(self.setting(&format!("{tool}.enable")), "" | "true")
    }
}

/// The YAML documents of a file that steers a render, parsed once for all commits that have it.
fn documents(snapshot: &Snapshot, file: &Node) -> Result<Vec<Value>> {
    /// JSON is quick to read again, and a tenth of the size of its values.
    static AS_JSON: LazyLock<Memo<Result<Arc<str>, yaml::Error>>> = LazyLock::new(|| Memo::new(32 << 20));
    let json = AS_JSON.get(file.entry.id, || {
        let content = snapshot.read(file)?;
        check_line_breaks(&encoding_rs::UTF_8.decode(&content).0).map_err(|failure| failure.about(&file.path))?;
        let values = yaml::documents(&content).map(|all| Value::from_iter(all.into_iter().map(|each| each.value)));
        let json = values.map(|values| Arc::<str>::from(values.to_string()));
        let size = json.as_ref().map_or_else(|error| error.to_string().len(), |json| json.len());
        Ok((json, size))
    })?;
    let unreadable = |error: &dyn Display| Failure::invalid(error.to_string()).about(&file.path);
    serde_json::from_str(&json.map_err(|error| unreadable(&error))?).map_err(|error| unreadable(&error))
}

/// Helm and Kustomize end a line at these characters and our reader does not, so a comment could hide a path.
fn check_line_breaks(yaml: &str) -> Result<()> {
    if yaml.contains(['\u{85}', '\u{2028}', '\u{2029}']) {
        return Err(Failure::invalid("it holds U+0085, U+2028 or U+2029; use a plain line break or an escape"));
    }
    Ok(())
}

/// A field as Helm and Kustomize find it, in any case of letters, or null. A path that we overlooked would be unchecked.
fn field<'a>(object: &'a Value, name: &str) -> Result<&'a Value> {
    let mut found = object.as_object().into_iter().flatten().filter(|(key, _)| is_same_name(key, name));
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(Failure::invalid(format!("the field {name} is given in two spellings"))),
        (first, None) => Ok(first.map_or(&Value::Null, |(_, value)| value)),
    }
}

fn set_field(object: &mut Value, name: &str, value: Value) {
    if let Value::Object(fields) = object {
        fields.retain(|key, _| !is_same_name(key, name));
        fields.insert(name.to_owned(), value);
    }
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_uppercase).eq(other.chars().flat_map(char::to_uppercase))
}

/// Text, which YAML may have read as a number.
fn scalar(value: &Value) -> String {
    if value.is_number() || value.is_boolean() { value.to_string() } else { text(value).to_owned() }
}
