//! A source's final form and its type.

use argosy_model::json::apply_patch;
use argosy_model::source::Source;
use argosy_model::yaml;

use super::kustomization::FILE_NAMES;
use super::{Context, documents};
use crate::failure::{Failure, Result};
use crate::tree::{Kind, path};

#[derive(Clone, Copy)]
pub(super) enum SourceType {
    Directory,
    Helm,
    Kustomize,
}

/// Reads a source's JSON, and refuses what cannot be rendered.
pub(crate) fn parse(json: &[u8]) -> Result<Source> {
    // The YAML reader takes JSON too, and its errors quote no values.
    let source: Source = yaml::parse(&String::from_utf8_lossy(json))
        .map_err(|error| Failure::invalid(error.cause).about("the source is not valid"))?;
    if let Some(field) = unknown_field(&source) {
        return Err(Failure::unsupported(format_args!("the source's field {field}")));
    }
    Ok(source)
}

fn unknown_field(source: &Source) -> Option<String> {
    let mut parts = vec![("", &source.unknown)];
    if let Some(helm) = &source.helm {
        parts.push(("helm.", &helm.unknown));
        parts.extend(helm.parameters.iter().map(|each| ("helm.parameters[].", &each.unknown)));
        parts.extend(helm.file_parameters.iter().map(|each| ("helm.fileParameters[].", &each.unknown)));
    }
    if let Some(kustomize) = &source.kustomize {
        parts.push(("kustomize.", &kustomize.unknown));
        parts.extend(kustomize.replicas.iter().map(|each| ("kustomize.replicas[].", &each.unknown)));
    }
    if let Some(directory) = &source.directory {
        parts.extend([("directory.", &directory.unknown), ("directory.jsonnet.", &directory.jsonnet.unknown)]);
        let variables = directory.jsonnet.ext_vars.iter().chain(&directory.jsonnet.tlas);
        parts.extend(variables.map(|each| ("directory.jsonnet.*[].", &each.unknown)));
    }
    if let Some(plugin) = &source.plugin {
        parts.push(("plugin.", &plugin.unknown));
        parts.extend(plugin.env.iter().map(|each| ("plugin.env[].", &each.unknown)));
    }
    parts.into_iter().find_map(|(prefix, fields)| Some(format!("{prefix}{}", fields.keys().next()?)))
}

/// Applies `.argocd-source.yaml`, then the application's own such file, as merge patches.
/// They change how a source is rendered. Where it is has been settled before.
pub(super) fn with_overrides(context: &Context, mut source: Source) -> Result<Source> {
    for name in [".argocd-source.yaml", &format!(".argocd-source-{}.yaml", context.application.instance_name)] {
        let Some(file) = context.snapshot.find_file(&path::join(&context.folder.path, name)?)? else { continue };
        let documents = documents(context.snapshot, &file)?;
        let Some(patch) = documents.first() else { continue };
        let mut merged = serde_json::to_value(&source).unwrap_or_default();
        apply_patch(&mut merged, patch.clone());
        source = parse(merged.to_string().as_bytes()).map_err(|failure| failure.about(&file.path))?;
    }
    Ok(source)
}

/// `None` if it is for a plugin or for the files to tell.
pub(super) fn explicit_type(context: &Context, source: &Source) -> Result<Option<SourceType>> {
    let fields = [
        ("Kustomize", source.kustomize.is_some()),
        ("Helm", source.helm.is_some()),
        ("Directory", source.directory.is_some()),
        ("Plugin", source.plugin.is_some()),
    ];
    let names: Vec<_> = fields.into_iter().filter_map(|(name, given)| given.then_some(name)).collect();
    match names[..] {
        [] | ["Plugin"] => Ok(None),
        ["Kustomize"] if context.is_enabled("kustomize") => Ok(Some(SourceType::Kustomize)),
        ["Helm"] if context.is_enabled("helm") => Ok(Some(SourceType::Helm)),
        [_] => Ok(Some(SourceType::Directory)),
        _ => Err(Failure::invalid(format!("multiple application sources defined: {}", names.join(",")))),
    }
}

pub(super) fn detect(context: &Context) -> Result<SourceType> {
    let (helm, kustomize) = (context.is_enabled("helm"), context.is_enabled("kustomize"));
    // In Argo CD the last name in the folder decides, so a kustomization wins over a chart beside it.
    let entries = context.snapshot.entries(&context.folder)?;
    let found = entries.iter().rev().filter(|(_, entry)| entry.kind != Kind::Folder).find_map(|(name, _)| {
        if kustomize && FILE_NAMES.contains(&name.as_str()) {
            Some(SourceType::Kustomize)
        } else {
            (helm && name.ends_with("Chart.yaml")).then_some(SourceType::Helm)
        }
    });
    Ok(found.unwrap_or(SourceType::Directory))
}
