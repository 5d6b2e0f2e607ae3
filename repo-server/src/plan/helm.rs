//! The `helm template` of a chart in git.

use std::collections::{BTreeMap, BTreeSet};

use argosy_model::source::Helm;
use serde_json::Value;

use super::capabilities::{self, Overrides};
use super::chart::{self, Reach};
use super::value_files::{self, Located};
use super::{Context, Plan, documents, field, items, text};
use crate::failure::{Failure, Result};
use crate::recipe::{Content, Recipe, Script, Tool};
use crate::tree::{Inputs, Node, Snapshot, path};

pub(super) fn plan(context: &Context, helm: &Helm) -> Result<Plan> {
    if !["", "v3", "v4"].contains(&helm.version.as_str()) {
        return Err(Failure::unsupported(format_args!("helm.version {:?}", helm.version)));
    }
    let mut script = Script::new(Tool::Helm, Inputs::new(context.snapshot), &context.folder);
    let mut reach = chart::add(&mut script.inputs, &context.folder)?;
    for dependency in dependencies_to_package(context)? {
        let found = script.inputs.add(&dependency)?.filter(Node::is_folder);
        let folder = found.ok_or_else(|| Failure::invalid(format!("the dependency {dependency} does not exist")))?;
        reach |= chart::add(&mut script.inputs, &folder)?;
        script.commands = vec![["dependency", "build", "--skip-refresh"].map(String::from).into()];
    }

    let mut template = Template { script, reach, arguments: vec!["template".into(), ".".into()] };
    template.add_release(context, helm);
    template.add_values(context, helm)?;
    template.add_parameters(context, helm)?;
    let Template { mut script, reach, mut arguments } = template;
    let overrides = Overrides { kube_version: &helm.kube_version, api_versions: &helm.api_versions };
    let uses_capabilities = capabilities::add_flags(context, &overrides, reach, "", &mut arguments)?;
    script.commands.push(arguments);
    script.owner = reach.randomness.then(|| context.application.instance_name.clone());
    Ok(Plan { recipe: Recipe::Script(script), uses_capabilities })
}

/// Each argument is one `--flag=value`, so no value can become a flag.
struct Template {
    script: Script,
    reach: Reach,
    arguments: Vec<String>,
}

impl Template {
    fn add_release(&mut self, context: &Context, helm: &Helm) {
        let application = context.application;
        let name = if helm.release_name.is_empty() { &application.name } else { &helm.release_name };
        let namespace = if helm.namespace.is_empty() { &application.destination_namespace } else { &helm.namespace };
        self.add_text("--name-template", name);
        if !namespace.is_empty() {
            self.add_text("--namespace", namespace);
        }
        let switches = [
            ("--include-crds", !helm.skip_crds),
            ("--skip-schema-validation", helm.skip_schema_validation),
            ("--skip-tests", helm.skip_tests),
        ];
        self.arguments.extend(switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned()));
    }

    fn add_values(&mut self, context: &Context, helm: &Helm) -> Result<()> {
        for file in value_files::all(context, helm)? {
            let copy = self.copy(file)?;
            self.arguments.push(format!("--values={copy}"));
        }
        let inline = helm.values_object.as_ref().map_or_else(|| helm.values.clone(), Value::to_string);
        if !inline.is_empty() {
            self.reach |= Reach::of_text(inline.as_bytes());
            let copy = self.script.attach("spec.source.helm.values", Content::Text(inline));
            self.arguments.push(format!("--values={copy}"));
        }
        Ok(())
    }

    fn add_parameters(&mut self, context: &Context, helm: &Helm) -> Result<()> {
        // The last of a name wins. Sorted, a map's key is set before the keys below it.
        let parameters: BTreeMap<_, _> =
            helm.parameters.iter().map(|each| ((each.force_string, &each.name), &each.value)).collect();
        for ((force_string, name), value) in parameters {
            let value = escape_commas(&context.environment.substitute(value));
            self.add_text(if force_string { "--set-string" } else { "--set" }, &format!("{name}={value}"));
        }
        for parameter in &helm.file_parameters {
            // Helm would read what follows an equals sign as a path.
            if parameter.name.contains('=') || parameter.name.ends_with('\\') {
                return Err(Failure::invalid(format!("{:?} is not a file parameter's name", parameter.name)));
            }
            let copy = self.copy(value_files::one(context, &parameter.path)?)?;
            self.arguments.push(format!("--set-file={}={copy}", parameter.name));
        }
        Ok(())
    }

    fn add_text(&mut self, flag: &str, value: &str) {
        self.reach |= Reach::of_text(value.as_bytes());
        self.arguments.push(format!("{flag}={value}"));
    }

    fn copy(&mut self, Located { snapshot, file, .. }: Located) -> Result<String> {
        self.reach |= chart::scan(snapshot, &file)?.reach;
        Ok(self.script.attach(&file.path.clone(), Content::File(snapshot.clone(), file)))
    }
}

/// To Helm a comma starts the next parameter, except in a `{list}`.
fn escape_commas(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        value.to_owned()
    } else {
        value.replace("\\,", ",").replace(',', "\\,")
    }
}

/// The folders of the chart's `file://` dependencies, unless all dependencies are vendored.
fn dependencies_to_package(context: &Context) -> Result<BTreeSet<String>> {
    let Context { snapshot, folder, .. } = context;
    let chart = metadata(snapshot, folder, "Chart.yaml")?;
    let requirements = metadata(snapshot, folder, "requirements.yaml")?;
    let declared = items(if field(&requirements, "dependencies")?.is_null() {
        field(&chart, "dependencies")?
    } else {
        field(&requirements, "dependencies")?
    });
    if declared.is_empty() {
        return Ok(BTreeSet::new());
    }
    let vendored = vendored(snapshot, folder)?;
    if declared.iter().all(|dependency| vendored.iter().any(|name| dependency["name"] == **name)) {
        return Ok(BTreeSet::new());
    }
    let mut folders = BTreeSet::new();
    // Helm takes the repositories from the lock file, if there is one.
    let locks = [metadata(snapshot, folder, "Chart.lock")?, metadata(snapshot, folder, "requirements.lock")?];
    let locked = [items(field(&locks[0], "dependencies")?), items(field(&locks[1], "dependencies")?)];
    for dependency in declared.iter().chain(locked.into_iter().flatten()) {
        match text(field(dependency, "repository")?) {
            "" => {}
            repository if let Some(relative) = repository.strip_prefix("file://") => {
                folders.insert(path::join(&folder.path, relative)?);
            }
            _ => {
                let name = text(&dependency["name"]);
                return Err(Failure::unsupported(format_args!("downloading the chart's dependency {name:?}")));
            }
        }
    }
    Ok(folders)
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
    Ok(documents(snapshot, &file)?.first().cloned().unwrap_or_default())
}
