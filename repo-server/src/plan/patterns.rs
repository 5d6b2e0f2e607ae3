//! Globs over a snapshot's paths.

use std::collections::HashSet;

use argosy_model::glob::{Glob, matches_path};

use crate::failure::{Failure, Result};
use crate::tree::{Node, Snapshot, path};

/// The pattern that matches only this path.
pub(super) fn literal(path: &str) -> String {
    path.chars().flat_map(|c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Matches in the order of names, a folder's own files before those that `**` finds below it.
pub(super) fn expand(snapshot: &Snapshot, pattern: &str) -> Result<Vec<Node>> {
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
    Ok(matches)
}
