//! Which files of a plain directory are read.

use argosy_model::glob::Glob;
use argosy_model::source::Directory;

use super::{Context, Plan, jsonnet};
use crate::failure::{Failure, Result};
use crate::jsonnet::is_program;
use crate::recipe::Recipe;
use crate::tree::{Kind, Node};

pub(super) fn plan(context: &Context, directory: &Directory) -> Result<Plan> {
    let glob = |field: &str, pattern: &str| {
        let glob = (!pattern.is_empty()).then(|| Glob::new(pattern)).transpose();
        glob.map_err(|error| Failure::invalid(error.to_string()).about(field))
    };
    let include = glob("directory.include", &directory.include)?;
    let exclude = glob("directory.exclude", &directory.exclude)?;
    let mut files = Vec::new();
    let below = |path: &str| path[context.folder.path.len()..].trim_start_matches('/').to_owned();
    let excluded = |name: &str| exclude.as_ref().is_some_and(|glob| glob.matches(name));
    // Only a pattern that ends in a star is sure to exclude all that a folder holds.
    let is_skipped = |folder: &str| directory.exclude.ends_with('*') && excluded(&format!("{}/", below(folder)));
    for node in context.snapshot.walk_into(&context.folder, |folder| directory.recurse && !is_skipped(folder))? {
        let name = &below(&node.path);
        if node.entry.kind == Kind::Submodule {
            continue;
        }
        if node.is_folder() || excluded(name) || include.as_ref().is_some_and(|glob| !glob.matches(name)) {
            continue;
        }
        match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("yaml" | "yml" | "json") => {}
            Some("jsonnet") if context.is_enabled("jsonnet") => {}
            _ => continue,
        }
        let file = match node.entry.kind {
            // Argo CD passes over a symlink that leads to no file.
            Kind::Link => context.snapshot.find_file(&node.path)?.map(|target| Node { entry: target.entry, ..node }),
            _ => Some(node),
        };
        match file {
            Some(file) if is_program(&file.path) && jsonnet::scan(context.snapshot, &file)?.is_skipped => {}
            file => files.extend(file),
        }
    }
    let programs: Vec<_> = files.iter().map(|file| &file.path).filter(|path| is_program(path)).cloned().collect();
    let jsonnet = (!programs.is_empty()).then(|| jsonnet::script(context, &directory.jsonnet, programs)).transpose()?;
    let (snapshot, folder) = (context.snapshot.clone(), context.folder.path.clone());
    Ok(Plan { recipe: Recipe::Files { snapshot, folder, files, jsonnet }, uses_capabilities: false })
}
