//! The `kustomize build` of a source, after the edits that its fields ask for.

use std::collections::BTreeMap;

use argosy_model::source::{Kustomize, KustomizeReplica};
use serde_json::Value;

use super::capabilities::{self, Overrides};
use super::kustomization::{self, FILE_NAMES};
use super::{Context, Plan, documents, items};
use crate::failure::{Failure, Result};
use crate::recipe::{Content, Recipe, Script, Tool};
use crate::tree::{Node, path};

pub(super) fn plan(context: &Context, kustomize: &Kustomize) -> Result<Plan> {
    let (program, options) = version(context, &kustomize.version)?;
    let (name, file) = find_kustomization(context)?;
    let mut kustomization = documents(context.snapshot, &file)?.into_iter().next().unwrap_or_default();
    let additions = [("patches", kustomize.patches.clone()), ("components", components(context, kustomize)?)];
    let rewritten = append(&mut kustomization, additions).map_err(|failure| failure.about(&file.path))?;
    let mut script = Script::new(Tool::Kustomize, context.snapshot, &context.folder);
    if rewritten {
        script.replace(name, Content::Text(kustomization.to_string()));
    }
    let trace = kustomization::trace(context, &mut script, &kustomization, options)?;
    trace.reach.check_confined()?;
    if trace.runs_plugins && options.contains("--enable-alpha-plugins") {
        context.prepare_for_plugins(&mut script);
    }
    edits(context, kustomize)?.into_iter().for_each(|edit| script.run(program, edit));
    let mut build: Vec<_> = ["build", "."].into_iter().chain(options.split_whitespace()).map(String::from).collect();
    let overrides = Overrides { kube_version: &kustomize.kube_version, api_versions: &kustomize.api_versions };
    let uses_capabilities = options.contains("--enable-helm")
        && capabilities::add_flags(context, &overrides, trace.reach, "helm-", &mut build)?;
    script.run(program, build);
    script.owner = trace.reach.randomness.then(|| context.application.instance_name.clone());
    Ok(Plan { recipe: Recipe::Script(script), uses_capabilities })
}

/// The program and the build options of a named version, or of the default one.
fn version<'a>(context: &'a Context, name: &str) -> Result<(&'a str, &'a str)> {
    let options = context.setting("kustomize.buildOptions");
    if name.is_empty() {
        return Ok(("kustomize", options));
    }
    let setting =
        |prefix: &str| context.request.settings.get(&format!("kustomize.{prefix}.{name}")).map(|it| it.trim());
    match setting("path").or_else(|| setting("version")) {
        // A relative path would name a file of the repository.
        Some(path) if path.starts_with('/') || !path.contains('/') => {
            Ok((path, setting("buildOptions").unwrap_or(options)))
        }
        Some(_) => Err(Failure::invalid(format!("kustomize.path.{name} must be an absolute path"))),
        None => Err(Failure::invalid(format!("kustomize version {name} is not registered: set kustomize.path.{name}"))),
    }
}

fn find_kustomization(context: &Context) -> Result<(&'static str, Node)> {
    for name in FILE_NAMES {
        if let Some(file) = context.snapshot.find_file(&path::child(&context.folder.path, name))? {
            return Ok((name, file));
        }
    }
    Err(Failure::invalid(format!("{}/ has no kustomization.yaml", context.folder.path)))
}

fn components(context: &Context, kustomize: &Kustomize) -> Result<Vec<Value>> {
    let mut kept = Vec::new();
    for component in &kustomize.components {
        if !kustomize.ignore_missing_components
            || context.snapshot.find(&path::join(&context.folder.path, component)?)?.is_some()
        {
            kept.push(component.as_str().into());
        }
    }
    Ok(kept)
}

/// Tells whether there was anything to append.
fn append(kustomization: &mut Value, additions: [(&str, Vec<Value>); 2]) -> Result<bool> {
    let mut changed = false;
    for (name, added) in additions.into_iter().filter(|(_, added)| !added.is_empty()) {
        let list = &kustomization[name];
        if !(kustomization.is_object() || kustomization.is_null()) || !(list.is_array() || list.is_null()) {
            return Err(Failure::invalid(format!("expected a mapping in which {name} is a list")));
        }
        let mut list = items(list).to_vec();
        for entry in added {
            // A patch may be meant to apply twice; a component cannot.
            if name == "patches" || !list.contains(&entry) {
                list.push(entry);
            }
        }
        kustomization[name] = list.into();
        changed = true;
    }
    Ok(changed)
}

/// The `kustomize edit` commands. Kustomize's own rules for images and labels differ between its versions.
fn edits(context: &Context, kustomize: &Kustomize) -> Result<Vec<Vec<String>>> {
    let substitute = |text: &str| context.environment.substitute(text);
    let pairs = |pairs: &BTreeMap<String, String>, substituted: bool| -> Vec<String> {
        let value = |value: &str| if substituted { substitute(value) } else { value.to_owned() };
        pairs.iter().map(|(name, text)| format!("{name}:{}", value(text))).collect()
    };
    let given = |value: &str| Vec::from_iter((!value.is_empty()).then(|| value.to_owned()));
    let label_switches = [
        ("--force", kustomize.force_common_labels),
        ("--without-selector", kustomize.label_without_selector),
        ("--include-templates", kustomize.label_include_templates),
    ];
    let edits: [(_, _, &[_], _); 7] = [
        ("set", "nameprefix", &[], given(&kustomize.name_prefix)),
        ("set", "namesuffix", &[], given(&kustomize.name_suffix)),
        ("set", "image", &[], kustomize.images.iter().map(|image| substitute(image)).collect()),
        ("set", "replicas", &[], kustomize.replicas.iter().map(replica).collect::<Result<_>>()?),
        ("add", "label", &label_switches, pairs(&kustomize.common_labels, true)),
        (
            "add",
            "annotation",
            &[("--force", kustomize.force_common_annotations)],
            pairs(&kustomize.common_annotations, kustomize.common_annotations_envsubst),
        ),
        ("set", "namespace", &[], given(&kustomize.namespace)),
    ];
    let commands = edits.into_iter().filter(|(.., values)| !values.is_empty()).map(|(verb, noun, switches, values)| {
        let switches = switches.iter().filter(|(_, on)| *on).map(|(flag, _)| *flag);
        ["edit", verb, noun].into_iter().chain(switches).chain(["--"]).map(String::from).chain(values).collect()
    });
    Ok(commands.collect())
}

fn replica(KustomizeReplica { name, count, .. }: &KustomizeReplica) -> Result<String> {
    let count = count.as_i64().or_else(|| count.as_str()?.parse().ok());
    let count =
        count.ok_or_else(|| Failure::invalid(format!("kustomize.replicas: the count of {name} is no integer")))?;
    Ok(format!("{name}={count}"))
}
