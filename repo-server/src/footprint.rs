//! Short marks for the paths that a render reads and that a commit changes. Where they meet, a shard asks for the
//! render sooner. Nothing else depends on them, so a miss or a collision costs only time.

use crate::recipe::Recipe;
use crate::tree::path;

/// Among the marks of every change, for the renders that may read anything.
const ANY_PATH: u32 = 0;
const MOST_MARKS: usize = 1024;

pub(crate) fn of_render(recipe: &Recipe) -> Vec<u32> {
    let paths = recipe.paths().filter(|paths| paths.len() <= MOST_MARKS);
    paths.map_or_else(|| vec![ANY_PATH], |paths| paths.into_iter().map(mark).collect())
}

pub(crate) fn of_changes(paths: &[String]) -> Vec<u32> {
    // Overrides steer the plan of their folder's source, and are in no recipe.
    let is_override = |path: &str| path.rsplit('/').next().is_some_and(|name| name.starts_with(".argocd-source"));
    let paths = paths.iter().map(|path| if is_override(path) { path::parent(path) } else { path });
    paths.map(mark).chain([ANY_PATH]).collect()
}

fn mark(path: &str) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(path.as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}
