//! A chart's dependencies. Those from repositories are downloaded beforehand and handed to Helm as folders, so Helm
//! needs neither network nor credentials.

use serde_json::Value;

use super::chart::{self, Reach};
use super::{Context, Need, documents, field, items, scalar, set_field, text};
use crate::download::constraint;
use crate::failure::{Failure, Result};
use crate::recipe::{Content, Script};
use crate::tree::{Inputs, Node, Snapshot, path};

/// Each file that can declare dependencies, with its lock. The first wins.
const DECLARATIONS: [[&str; 2]; 2] = [["requirements.yaml", "requirements.lock"], ["Chart.yaml", "Chart.lock"]];

/// Has Helm package the dependencies, unless all are vendored under `charts/`.
pub(super) fn add(context: &Context, script: &mut Script, pass_credentials: bool) -> Result<Reach> {
    let Context { snapshot, folder, .. } = context;
    let mut reach = Reach::default();
    let Some(([file, lock], mut declaration)) = declaration(snapshot, folder)? else { return Ok(reach) };
    let mut dependencies = items(field(&declaration, "dependencies")?).to_vec();
    let vendored = vendored(snapshot, folder)?;
    if dependencies.iter().all(|dependency| vendored.iter().any(|name| dependency["name"] == **name)) {
        return Ok(reach);
    }
    let locked = metadata(snapshot, folder, lock)?;
    for dependency in &mut dependencies {
        let repository = text(field(dependency, "repository")?).to_owned();
        if let Some(relative) = repository.strip_prefix("file://") {
            let found = script.inputs.add(&path::join(&folder.path, relative)?)?.filter(Node::is_folder);
            let found = found.ok_or_else(|| Failure::invalid(format!("the dependency {relative} does not exist")))?;
            reach |= chart::add(&mut script.inputs, &found)?;
        } else if !repository.is_empty() {
            let name = text(field(dependency, "name")?).to_owned();
            let version =
                version(dependency, &locked).map_err(|failure| failure.about(path::child(&folder.path, lock)))?;
            let need = Need::Chart { repository, name: name.clone(), version, pass_credentials };
            let Some(chart) = context.supply(need)? else { continue };
            let (place, mut inputs) = (script.reserve(&name, chart), Inputs::new(chart));
            reach |= chart::add(&mut inputs, &chart.root())?;
            set_field(dependency, "repository", format!("file://{}", script.way_to(&place)).into());
            // It was applied when the chart was packaged. Applied again, it would also hit the subcharts' files.
            script.write(format!("{place}/.helmignore"), Content::Absent);
            script.mount(place, inputs);
        } else {
            // Helm reads requirements.yaml over Chart.yaml, whose repository would otherwise stay in force unchecked.
            set_field(dependency, "repository", "".into());
        }
    }
    set_field(&mut declaration, "dependencies", dependencies.into());
    script.replace(file, Content::Text(declaration.to_string()));
    // Helm would take repositories from a lock, and hold it against the rewritten declaration.
    DECLARATIONS.iter().for_each(|[_, lock]| script.replace(lock, Content::Absent));
    script.run("helm", ["dependency", "build", "--skip-refresh"].map(String::from).into());
    Ok(reach)
}

fn declaration(snapshot: &Snapshot, chart: &Node) -> Result<Option<([&'static str; 2], Value)>> {
    for names in DECLARATIONS {
        let document = metadata(snapshot, chart, names[0])?;
        if !field(&document, "dependencies")?.is_null() {
            return Ok(Some((names, document)));
        }
    }
    Ok(None)
}

/// The locked version, or with no lock the declared one, which may be a range.
fn version(dependency: &Value, lock: &Value) -> Result<String> {
    let (name, declared) = (text(field(dependency, "name")?), scalar(field(dependency, "version")?));
    if lock.is_null() {
        return Ok(declared);
    }
    let locked = items(field(lock, "dependencies")?).iter().filter(|locked| locked["name"] == name);
    let locked: Vec<_> = locked.map(|locked| scalar(&locked["version"])).collect();
    let fitting = constraint(&declared).and_then(|range| range.highest(locked.iter().map(String::as_str)));
    let stale =
        || Failure::invalid(format!("it has no version of {name} that fits {declared:?}; run helm dependency update"));
    fitting.map(str::to_owned).ok_or_else(stale)
}

/// The names of the charts under `charts/`.
fn vendored(snapshot: &Snapshot, chart: &Node) -> Result<Vec<String>> {
    let Some(charts) = snapshot.find(&path::child(&chart.path, "charts"))?.filter(Node::is_folder) else {
        return Ok(Vec::new());
    };
    let mut names = Vec::new();
    for (name, _) in snapshot.entries(&charts)?.iter() {
        match snapshot.find(&path::child(&charts.path, name))? {
            Some(folder) if folder.is_folder() => {
                names.push(text(&metadata(snapshot, &folder, "Chart.yaml")?["name"]).to_owned());
            }
            Some(file) => names.extend(chart::scan(snapshot, &file)?.packaged.as_deref().map(str::to_owned)),
            None => {}
        }
    }
    Ok(names)
}

/// A chart's file about itself, or null.
fn metadata(snapshot: &Snapshot, chart: &Node, name: &str) -> Result<Value> {
    let Some(file) = snapshot.find_file(&path::child(&chart.path, name))? else { return Ok(Value::Null) };
    Ok(documents(snapshot, &file)?.into_iter().next().unwrap_or_default())
}
