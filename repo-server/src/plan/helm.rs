//! The `helm template` of a chart.

use std::collections::BTreeMap;

use argosy_model::source::Helm;
use serde_json::Value;

use super::capabilities::{self, Overrides};
use super::chart::{self, Reach};
use super::value_files::{self, Located};
use super::{Context, Plan, dependencies};
use crate::failure::{Failure, Result};
use crate::recipe::{Content, Recipe, Script, Tool};

pub(super) fn plan(context: &Context, helm: &Helm) -> Result<Plan> {
    if !["", "v3", "v4"].contains(&helm.version.as_str()) {
        return Err(Failure::unsupported(format_args!("helm.version {:?}", helm.version)));
    }
    let mut script = Script::new(Tool::Helm, context.snapshot, &context.folder);
    let mut reach = chart::add(&mut script.inputs, &context.folder)?;
    reach |= dependencies::add(context, &mut script, helm.pass_credentials)?;
    if !helm.skip_schema_validation {
        reach.check_confined()?;
    }

    let mut template = Template { script, reach, arguments: vec!["template".into(), ".".into()] };
    template.add_release(context, helm);
    template.add_values(context, helm)?;
    template.add_parameters(context, helm)?;
    let Template { mut script, reach, mut arguments } = template;
    let overrides = Overrides { kube_version: &helm.kube_version, api_versions: &helm.api_versions };
    let uses_capabilities = capabilities::add_flags(context, &overrides, reach, "", &mut arguments)?;
    if script.runs_plugins {
        // Helm takes the name for a template, which could print the plugins' variables.
        if helm.release_name.contains("{{") {
            return Err(Failure::invalid("helm.releaseName cannot be a template beside a value file for a plugin"));
        }
        context.prepare_for_plugins(&mut script);
    }
    script.run("helm", arguments);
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
            let value = context.environment.substitute(value);
            self.script.parameters.push((name.clone(), value.clone()));
            let value = escape_commas(&value);
            self.add_text(if force_string { "--set-string" } else { "--set" }, &format!("{name}={value}"));
        }
        for parameter in &helm.file_parameters {
            // Helm would read what follows an equals sign as a path.
            if parameter.name.contains('=') || parameter.name.ends_with('\\') {
                return Err(Failure::invalid(format!("{:?} is not a file parameter's name", parameter.name)));
            }
            if let Some(file) = value_files::one(context, &parameter.path)? {
                let copy = self.copy(file)?;
                self.arguments.push(format!("--set-file={}={copy}", parameter.name));
            }
        }
        Ok(())
    }

    fn add_text(&mut self, flag: &str, value: &str) {
        self.reach |= Reach::of_text(value.as_bytes());
        self.arguments.push(format!("{flag}={value}"));
    }

    /// Returns what Helm is to call the file.
    fn copy(&mut self, located: Located) -> Result<String> {
        match located {
            Located::File { snapshot, file, .. } => {
                self.reach |= chart::scan(snapshot, &file)?.reach;
                Ok(self.script.attach(&file.path.clone(), Content::File(snapshot.clone(), file)))
            }
            Located::ForPlugin(url) => {
                self.script.runs_plugins = true;
                Ok(url)
            }
        }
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
