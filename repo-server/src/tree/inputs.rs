//! The part of a snapshot that a tool may read. It is both the cache key and the checkout, so the two cannot differ.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{Entry, Kind, Node, Snapshot, path};
use crate::failure::{Cause, Failure, Result};

const CHECKOUT_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub(crate) struct Inputs {
    snapshot: Snapshot,
    /// By real path, so nothing is ever written through a symlink.
    items: BTreeMap<String, Item>,
    /// The root stands for the items, which are listed only for a checkout.
    whole: bool,
}

#[derive(Clone)]
enum Item {
    Folder,
    File(Entry),
    /// With the real path of what it finally leads to.
    Link(String),
}

impl Inputs {
    pub(crate) fn new(snapshot: &Snapshot) -> Self {
        Self { snapshot: snapshot.clone(), items: BTreeMap::new(), whole: false }
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Widens the inputs to all of the snapshot, so that any commit changes the key.
    pub(crate) fn take_whole_tree(&mut self) {
        self.items.clear();
        self.whole = true;
    }

    /// Adds the file or the bare folder at a path, with the symlinks on the way to it.
    pub(crate) fn add(&mut self, wanted: &str) -> Result<Option<Node>> {
        let mut node = self.snapshot.root();
        let mut links = 0;
        for name in wanted.split('/').filter(|name| !name.is_empty()) {
            let named = path::child(&node.path, name);
            let Some(next) = self.snapshot.follow(node, name, &mut links)? else { return Ok(None) };
            if next.path != named {
                self.items.insert(named, Item::Link(next.path.clone()));
                self.insert(&next);
            }
            node = next;
        }
        self.insert(&node);
        Ok(Some(node))
    }

    /// Adds all that a folder holds or links to, and returns the files.
    pub(crate) fn add_content(&mut self, folder: &Node) -> Result<Vec<Node>> {
        let mut files = Vec::new();
        let mut seen = HashSet::from([folder.path.clone()]);
        let mut pending = vec![folder.clone()];
        while let Some(folder) = pending.pop() {
            for node in self.snapshot.walk(&folder, true)? {
                if node.entry.kind != Kind::Link {
                    self.insert(&node);
                    files.extend((!node.is_folder()).then_some(node));
                    continue;
                }
                match self.add(&node.path)? {
                    None => return Err(Failure::invalid("the symlink's target does not exist").about(node.path)),
                    Some(file) if !file.is_folder() => files.push(file),
                    Some(folder) => pending.extend(seen.insert(folder.path.clone()).then_some(folder)),
                }
            }
        }
        Ok(files)
    }

    /// The files that have a name, or that a symlink of that name leads to.
    pub(crate) fn named(&self, name: &str) -> Result<Vec<Node>> {
        let paths = self.items.keys().filter(|path| path.rsplit('/').next() == Some(name));
        paths.filter_map(|path| self.snapshot.find_file(path).transpose()).collect()
    }

    /// `None` for the whole tree.
    pub(crate) fn paths(&self) -> Option<impl Iterator<Item = &str>> {
        (!self.whole).then(|| self.items.keys().map(String::as_str))
    }

    fn insert(&mut self, node: &Node) {
        self.items.insert(node.path.clone(), if node.is_folder() { Item::Folder } else { Item::File(node.entry) });
    }

    /// Feeds a description of every item to `field`.
    pub(crate) fn describe(&self, mut field: impl FnMut(&[u8])) {
        field(if self.whole { self.snapshot.root.as_bytes() } else { b"" });
        field(&self.items.len().to_le_bytes());
        for (path, item) in &self.items {
            let (kind, content): (&[u8], &[u8]) = match item {
                Item::Folder => (b"folder", b""),
                Item::File(Entry { kind: Kind::Executable, id }) => (b"executable", id.as_bytes()),
                Item::File(Entry { id, .. }) => (b"file", id.as_bytes()),
                Item::Link(target) => (b"link", target.as_bytes()),
            };
            [path.as_bytes(), kind, content].into_iter().for_each(&mut field);
        }
    }

    pub(crate) fn check_out(&self, root: &Path) -> Result<()> {
        if !self.whole {
            return self.write(root);
        }
        // Most of this is never read, so a bad symlink is left out instead of failing the render.
        let mut all = self.clone();
        for node in self.snapshot.walk(&self.snapshot.root(), true)? {
            match node.entry.kind {
                Kind::Link => match all.add(&node.path) {
                    Err(failure) if failure.cause == Cause::Outage => return Err(failure),
                    _ => {}
                },
                _ => all.insert(&node),
            }
        }
        all.write(root)
    }

    fn write(&self, root: &Path) -> Result<()> {
        let mut bytes = 0;
        for (path, item) in &self.items {
            std::fs::create_dir_all(root.join(if matches!(item, Item::Folder) { path } else { path::parent(path) }))?;
            let Item::File(entry) = item else { continue };
            let node = Node { path: path.clone(), entry: *entry };
            let content = if self.whole { self.snapshot.read_or_pointer(&node) } else { self.snapshot.read(&node) }?;
            bytes += content.len();
            if bytes > CHECKOUT_BYTES {
                return Err(Failure::invalid(format!("the render's files exceed the limit of {CHECKOUT_BYTES} bytes")));
            }
            let mode = if entry.kind == Kind::Executable { 0o700 } else { 0o600 };
            std::fs::File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(root.join(path))?
                .write_all(&content)?;
        }
        // Last, for file systems that take two spellings for one name.
        for (path, item) in &self.items {
            if let Item::Link(target) = item {
                std::os::unix::fs::symlink(
                    format!("./{}{target}", path::up_from(path::parent(path))),
                    root.join(path),
                )?;
            }
        }
        Ok(())
    }
}
