//! Finds a Helm source's value files, in its own repository or in another source's.

use std::collections::HashSet;

use argosy_model::glob::{Glob, matches_path};
use argosy_model::source::Helm;

use super::Context;
use crate::failure::{Failure, Result};
use crate::tree::{Node, Snapshot, path};

pub(super) struct Located<'a> {
    /// The name of the source that has it, or nothing for the chart's own.
    origin: &'a str,
    pub(super) snapshot: &'a Snapshot,
    pub(super) file: Node,
}

struct Place<'a> {
    origin: &'a str,
    snapshot: &'a Snapshot,
    path: String,
}

/// In the order in which Helm merges them.
pub(super) fn all<'a>(context: &Context<'a>, helm: &'a Helm) -> Result<Vec<Located<'a>>> {
    let mut found = Vec::new();
    for written in &helm.value_files {
        let Place { origin, snapshot, path } = place(context, written)?;
        let is_pattern = path.contains(['*', '?', '[']);
        let files = if is_pattern { expand(snapshot, &path)? } else { Vec::from_iter(snapshot.find_file(&path)?) };
        if files.is_empty() && !helm.ignore_missing_value_files {
            let fault = if is_pattern { "matched no files" } else { "does not exist" };
            return Err(Failure::invalid(format!("the values file {written} {fault}")));
        }
        found.extend(files.into_iter().map(|file| (is_pattern, Located { origin, snapshot, file })));
    }
    // A file counts once: where it is named, or else where a pattern first matches it.
    let identity = |located: &Located<'a>| (located.origin, located.file.path.clone());
    let named: HashSet<_> = found.iter().filter(|(matched, _)| !matched).map(|(_, file)| identity(file)).collect();
    let mut seen = HashSet::new();
    found.retain(|(matched, file)| !(*matched && named.contains(&identity(file))) && seen.insert(identity(file)));
    Ok(found.into_iter().map(|(_, file)| file).collect())
}

pub(super) fn one<'a>(context: &Context<'a>, written: &'a str) -> Result<Located<'a>> {
    let Place { origin, snapshot, path } = place(context, written)?;
    let file =
        snapshot.find_file(&path)?.ok_or_else(|| Failure::invalid(format!("the file {written} does not exist")))?;
    Ok(Located { origin, snapshot, file })
}

fn place<'a>(context: &Context<'a>, written: &'a str) -> Result<Place<'a>> {
    if let Some((origin, rest)) = written.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        if let Some(snapshot) = context.refs.get(origin) {
            let snapshot = snapshot.as_ref().map_err(|failure| failure.clone().about(format_args!("${origin}")))?;
            let path = path::join("", context.environment.substitute(rest).trim_start_matches('/'))?;
            return Ok(Place { origin, snapshot, path });
        }
        // Substituted, a mistyped name would vanish and leave a path in the chart's own repository.
        if !origin.trim_start_matches('{').starts_with("ARGOCD_") && !origin.starts_with('$') {
            return Err(Failure::invalid(format!("{written}: no source has the ref {origin:?}")));
        }
    }
    let name = context.environment.substitute(written);
    if let Some((scheme, _)) = name.split_once("://") {
        // The rest of a URL may hold a password.
        return Err(Failure::unsupported(format_args!("a values file from a URL ({scheme}://)")));
    }
    let folder = if name.starts_with('/') { "" } else { &context.folder.path };
    Ok(Place { origin: "", snapshot: context.snapshot, path: path::join(folder, name.trim_start_matches('/'))? })
}

/// Matches in the order of names, a folder's own files before those that `**` finds below it.
fn expand(snapshot: &Snapshot, pattern: &str) -> Result<Vec<Node>> {
    let mut matches = vec![snapshot.root()];
    let pattern = if pattern.ends_with("/**") || pattern == "**" { format!("{pattern}/*") } else { pattern.to_owned() };
    for part in pattern.replace("[^", "[!").split('/') {
        Glob::new(part).map_err(|error| Failure::invalid(error.to_string()))?;
        let mut next = Vec::new();
        for folder in matches.into_iter().filter(Node::is_folder) {
            if part == "**" {
                let below = snapshot.walk(&folder, true)?;
                next.push(folder);
                next.extend(below.into_iter().filter(Node::is_folder));
                continue;
            }
            for (name, _) in snapshot.entries(&folder)?.iter().filter(|(name, _)| matches_path(part, name)) {
                next.extend(snapshot.find(&path::child(&folder.path, name))?);
            }
        }
        let mut seen = HashSet::new();
        next.retain(|node| seen.insert(node.path.clone()));
        matches = next;
    }
    matches.retain(|node| !node.is_folder());
    Ok(matches)
}
