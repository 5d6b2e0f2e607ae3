//! The paths at which two snapshots differ.

use std::collections::BTreeMap;

use super::{ENTRIES_IN_A_WALK, Entry, Kind, Node, PATH_BYTES, Snapshot, path};
use crate::failure::Result;

/// A commit that changes more is likely to concern everybody.
const MOST_CHANGES: usize = 4096;

/// The files that differ, and the folders that have gained or lost an entry. `None` if they are too many, or if a
/// submodule is among them, whose files are not compared.
pub(crate) fn changed_paths(old: &Snapshot, new: &Snapshot) -> Result<Option<Vec<String>>> {
    let (mut changed, mut compared) = (Vec::new(), 0);
    let mut pending = vec![(String::new(), [Some(old.root().entry), Some(new.root().entry)])];
    while let Some((folder, sides)) = pending.pop() {
        let mut entries: BTreeMap<&str, [Option<Entry>; 2]> = BTreeMap::new();
        let list = |snapshot: &Snapshot, entry: Option<Entry>| {
            entry.map(|entry| snapshot.entries(&Node { path: folder.clone(), entry })).transpose()
        };
        let listings = [list(old, sides[0])?, list(new, sides[1])?];
        for (side, listing) in listings.iter().enumerate() {
            for (name, entry) in listing.as_deref().unwrap_or_default() {
                entries.entry(name).or_default()[side] = Some(*entry);
            }
        }
        compared += entries.len();
        changed.extend(entries.values().any(|pair| pair.contains(&None)).then(|| folder.clone()));
        for (name, pair) in entries.into_iter().filter(|(_, [before, after])| before != after) {
            let path = path::child(&folder, name);
            let is_submodule = pair.iter().flatten().any(|entry| entry.kind == Kind::Submodule);
            if is_submodule || changed.len() > MOST_CHANGES || compared > ENTRIES_IN_A_WALK || path.len() > PATH_BYTES {
                return Ok(None);
            }
            let folders = pair.map(|entry| entry.filter(|entry| entry.kind == Kind::Folder));
            changed.extend((folders != pair).then(|| path.clone()));
            pending.extend((folders != [None, None]).then_some((path, folders)));
        }
    }
    Ok(Some(changed))
}
