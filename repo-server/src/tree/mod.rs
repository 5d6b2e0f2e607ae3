//! The files of one revision. Every path is resolved here, so none can leave the repository.

mod changes;
mod inputs;
pub(crate) mod path;
mod working;

use std::sync::{Arc, LazyLock};

use gix::ObjectId;

pub(crate) use self::changes::changed_paths;
pub(crate) use self::inputs::Inputs;
pub(crate) use self::working::working_tree;
use crate::failure::{Failure, Result};
use crate::memo::Memo;

pub(crate) const FILE_BYTES: u64 = 100 << 20;
const PICTURES: [&str; 7] = ["gif", "ico", "jpeg", "jpg", "png", "svg", "webp"];
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const PATH_BYTES: usize = 2048;
const LINKS_IN_A_PATH: usize = 40;
/// Bounds a walk, since a few git objects can describe billions of files.
const ENTRIES_IN_A_WALK: usize = 500_000;

static FOLDERS: LazyLock<Memo<Entries>> = LazyLock::new(|| Memo::new(32 << 20));

/// Sorted by name.
pub(crate) type Entries = Arc<[(String, Entry)]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Folder,
    File,
    Executable,
    Link,
    Submodule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) id: ObjectId,
}

/// An entry with the path at which it really is: no part of that is a symlink.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) path: String,
    pub(crate) entry: Entry,
}

impl Node {
    pub(crate) fn is_folder(&self) -> bool {
        self.entry.kind == Kind::Folder
    }
}

/// Where a snapshot's content comes from. An id must always stand for the same content.
pub(crate) trait Objects: Send + Sync {
    fn entries(&self, id: ObjectId) -> Result<Vec<(String, Entry)>>;
    fn size(&self, id: ObjectId) -> Result<u64>;
    fn content(&self, id: ObjectId) -> Result<Vec<u8>>;

    /// The root of a submodule, whose objects can be read here from then on. `None` if it stays empty.
    fn submodule(&self, _path: &str, _commit: ObjectId) -> Result<Option<ObjectId>> {
        Ok(None)
    }

    /// The content of a file that is a Git LFS pointer. `None` if LFS is off.
    fn large_file(&self, _id: ObjectId, _pointer: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// Reading blocks, and may have to fetch a submodule or a large file.
#[derive(Clone)]
pub(crate) struct Snapshot {
    objects: Arc<dyn Objects>,
    root: ObjectId,
}

impl Snapshot {
    pub(crate) fn new(objects: impl Objects + 'static, root: ObjectId) -> Self {
        Self { objects: Arc::new(objects), root }
    }

    pub(crate) fn root(&self) -> Node {
        Node { path: String::new(), entry: Entry { kind: Kind::Folder, id: self.root } }
    }

    pub(crate) fn entries(&self, folder: &Node) -> Result<Entries> {
        if folder.entry.id.is_empty_tree() {
            return Ok(Entries::default());
        }
        FOLDERS.get(folder.entry.id, || {
            let mut entries = self.objects.entries(folder.entry.id)?;
            entries.sort_by(|(one, _), (other, _)| one.cmp(other));
            // Git transfers such trees, though it would not check them out.
            let forged = entries.iter().any(|(name, _)| matches!(&**name, "" | "." | "..") || name.contains('/'))
                || entries.windows(2).any(|pair| pair[0].0 == pair[1].0);
            if forged {
                return Err(Failure::invalid(format!("{}/ holds an invalid or repeated file name", folder.path)));
            }
            let bytes = entries.iter().map(|entry| size_of_val(entry) + entry.0.len()).sum();
            Ok((entries.into(), bytes))
        })
    }

    /// A file's bytes, be they a Git LFS pointer.
    fn stored(&self, file: &Node) -> Result<Vec<u8>> {
        if self.objects.size(file.entry.id)? > FILE_BYTES {
            return Err(Failure::invalid(format!("{} is larger than the limit of {FILE_BYTES} bytes", file.path)));
        }
        self.objects.content(file.entry.id)
    }

    pub(crate) fn read(&self, file: &Node) -> Result<Vec<u8>> {
        let content = self.read_or_pointer(file)?;
        // A chart's icon is among its inputs, though no template reads it.
        let is_picture = file.path.rsplit_once('.').is_some_and(|(_, ending)| PICTURES.contains(&ending));
        if content.starts_with(LFS_POINTER) && !is_picture {
            return Err(
                Failure::invalid("a file in Git LFS needs enableLfs in the repository's Secret").about(&file.path)
            );
        }
        Ok(content)
    }

    /// What a clone would hold: with LFS off, that is the pointer.
    fn read_or_pointer(&self, file: &Node) -> Result<Vec<u8>> {
        let stored = self.stored(file)?;
        if !stored.starts_with(LFS_POINTER) {
            return Ok(stored);
        }
        Ok(self
            .objects
            .large_file(file.entry.id, &stored)
            .map_err(|failure| failure.about(&file.path))?
            .unwrap_or(stored))
    }

    /// The file or folder at a path, after following symlinks.
    pub(crate) fn find(&self, path: &str) -> Result<Option<Node>> {
        self.follow(self.root(), path, &mut 0)
    }

    pub(crate) fn find_file(&self, path: &str) -> Result<Option<Node>> {
        Ok(self.find(path)?.filter(|node| !node.is_folder()))
    }

    /// Resolves as the kernel would. Only a symlink's target brings dots here.
    fn follow(&self, mut node: Node, relative: &str, links: &mut usize) -> Result<Option<Node>> {
        for name in relative.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if !node.is_folder() {
                return Ok(None);
            }
            let next = match name {
                ".." if node.path.is_empty() => return Err(leaves_the_repository()),
                ".." => self.find(path::parent(&node.path))?,
                name => self.step(node, name, links)?,
            };
            let Some(next) = next else { return Ok(None) };
            node = next;
        }
        Ok(Some(node))
    }

    fn step(&self, folder: Node, name: &str, links: &mut usize) -> Result<Option<Node>> {
        let entries = self.entries(&folder)?;
        let Ok(index) = entries.binary_search_by(|(other, _)| other.as_str().cmp(name)) else { return Ok(None) };
        let node = Node { path: path::child(&folder.path, name), entry: entries[index].1 };
        match node.entry.kind {
            Kind::Submodule => self.enter(node).map(Some),
            Kind::Link => {
                *links += 1;
                let first = *links == 1;
                let target = String::from_utf8_lossy(&self.stored(&node)?).into_owned();
                let followed = if *links > LINKS_IN_A_PATH || target.len() > PATH_BYTES {
                    Err(Failure::invalid("too many levels of symlinks"))
                } else if target.starts_with('/') {
                    Err(leaves_the_repository())
                } else {
                    self.follow(folder, &target, links)
                };
                followed.map_err(|failure| if first { failure.about(node.path) } else { failure })
            }
            _ => Ok(Some(node)),
        }
    }

    /// A submodule as a folder.
    fn enter(&self, Node { path, entry }: Node) -> Result<Node> {
        let root = self.objects.submodule(&path, entry.id);
        let root = root.map_err(|failure| failure.about(format_args!("the submodule {path}")))?;
        Ok(Node {
            path,
            entry: Entry { kind: Kind::Folder, id: root.unwrap_or(ObjectId::empty_tree(entry.id.kind())) },
        })
    }

    /// What a folder holds, each folder before its content, in the order of names. Symlinks are not followed.
    pub(crate) fn walk(&self, folder: &Node, recurse: bool) -> Result<Vec<Node>> {
        self.walk_into(folder, |_| recurse)
    }

    /// As [`Self::walk`], into the folders and submodules whose paths are wanted. Other submodules are not fetched.
    pub(crate) fn walk_into(&self, folder: &Node, wanted: impl Fn(&str) -> bool) -> Result<Vec<Node>> {
        let mut found = Vec::new();
        let mut open = vec![(folder.path.clone(), self.entries(folder)?, 0)];
        while let Some((parent, entries, next)) = open.last_mut() {
            let Some((name, entry)) = entries.get(*next) else {
                open.pop();
                continue;
            };
            *next += 1;
            let mut node = Node { path: path::child(parent, name), entry: *entry };
            if found.len() == ENTRIES_IN_A_WALK || node.path.len() > PATH_BYTES {
                let limits = format!("{ENTRIES_IN_A_WALK} files, or a path longer than {PATH_BYTES} bytes");
                return Err(Failure::invalid(format!("{}/ holds more than {limits}", folder.path)));
            }
            if matches!(node.entry.kind, Kind::Folder | Kind::Submodule) && wanted(&node.path) {
                node = if node.is_folder() { node } else { self.enter(node)? };
                open.push((node.path.clone(), self.entries(&node)?, 0));
            }
            found.push(node);
        }
        Ok(found)
    }
}

fn leaves_the_repository() -> Failure {
    Failure::invalid("the symlink points outside the repository")
}
