//! The objects of one commit. Its submodules and large files are fetched when they are first read, so one that is
//! broken or huge concerns only the applications that use it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::listing::unknown;
use super::mirror::Mirror;
use super::remote::Remote;
use super::steering::{self, Pointer};
use crate::failure::{Failure, Result};
use crate::memo::Memo;
use crate::tree::{Entry, FILE_BYTES, Kind, Objects, Snapshot};

/// That one render may read, nested ones included.
const SUBMODULES: usize = 256;

pub(super) struct Commit {
    remote: Arc<Remote>,
    mirror: Arc<Mirror>,
    repository: Mutex<gix::Repository>,
    root: ObjectId,
    steering: Steering,
    /// With submodules or LFS, an id stands for more than the mirror holds, and other credentials might not reach
    /// that. So ids are given out under a mask, and nothing that is cached by them is shared with those.
    mask: [u8; 32],
    /// Counts the submodules of the outermost commit.
    opened: Arc<AtomicUsize>,
    /// By path.
    submodules: Mutex<HashMap<String, Arc<Commit>>>,
    runtime: Handle,
}

#[derive(Clone, Copy)]
struct Steering {
    gitmodules: Option<ObjectId>,
    lfsconfig: Option<ObjectId>,
}

impl Commit {
    pub(super) fn read(remote: Arc<Remote>, mirror: Arc<Mirror>, id: ObjectId) -> Result<Self> {
        static STEERING: LazyLock<Memo<Steering>> = LazyLock::new(|| Memo::new(1 << 20));
        let repository = mirror.reader()?;
        let commit = repository.find_object(id).map_err(|error| mirror.damaged(error))?.peel_to_commit();
        let root = commit.ok().and_then(|commit| Some(commit.tree_id().ok()?.detach())).ok_or_else(|| unknown(id))?;
        let mut steering = STEERING.get(root, || {
            let tree = repository.find_tree(root).map_err(|error| mirror.damaged(error))?;
            let file = |name: &str| tree.find_entry(name).filter(|e| e.mode().is_blob()).map(|e| e.object_id());
            Ok((Steering { gitmodules: file(".gitmodules"), lfsconfig: file(".lfsconfig") }, 0))
        })?;
        let client = &remote.client;
        steering.gitmodules.take_if(|_| !client.has_submodules());
        let mask = match (steering.gitmodules.is_some(), client.has_lfs()) {
            (false, false) => [0; 32],
            (submodules, lfs) => blake3::keyed_hash(client.scope.as_bytes(), &[submodules.into(), lfs.into()]).into(),
        };
        let (repository, submodules) = (Mutex::new(repository), Mutex::default());
        Ok(Self {
            remote,
            mirror,
            repository,
            root,
            steering,
            mask,
            opened: Arc::default(),
            submodules,
            runtime: Handle::current(),
        })
    }

    /// Puts the mask on, or takes it off.
    fn flip(&self, mut id: ObjectId) -> ObjectId {
        id.as_mut_slice().iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask);
        id
    }

    /// Calls `read` on this commit or on the submodule that has the object, with its id in git.
    fn with<T>(&self, id: ObjectId, read: impl FnOnce(&Self, ObjectId) -> Result<T>) -> Result<T> {
        let submodule = self.submodule_with(id);
        let owner = submodule.as_deref().unwrap_or(self);
        read(owner, owner.flip(id))
    }

    fn submodule_with(&self, id: ObjectId) -> Option<Arc<Self>> {
        self.submodules.lock().values().find_map(|submodule| {
            let has_it = submodule.repository.lock().has_object(submodule.flip(id));
            if has_it { Some(submodule.clone()) } else { submodule.submodule_with(id) }
        })
    }

    fn blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.repository.lock().find_blob(id).map_err(|error| self.mirror.damaged(error))?.take_data())
    }

    fn blob_size(&self, id: ObjectId) -> Result<u64> {
        Ok(self.repository.lock().find_header(id).map_err(|error| self.mirror.damaged(error))?.size())
    }

    fn steering_file(&self, id: ObjectId) -> Result<Vec<u8>> {
        if self.blob_size(id)? > FILE_BYTES {
            return Err(Failure::invalid(format!(".gitmodules or .lfsconfig is larger than {FILE_BYTES} bytes")));
        }
        self.blob(id)
    }

    fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let (sender, outcome) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { sender.send(work.await).is_ok() });
        outcome.recv().unwrap_or_else(|_| Err(Failure::outage("the repo-server is stopping")))
    }
}

impl From<Commit> for Snapshot {
    fn from(commit: Commit) -> Self {
        let root = commit.flip(commit.root);
        Self::new(commit, root)
    }
}

impl Objects for Commit {
    fn entries(&self, id: ObjectId) -> Result<Vec<(String, Entry)>> {
        self.with(id, |owner, id| {
            let repository = owner.repository.lock();
            let tree = repository.find_tree(id).map_err(|error| owner.mirror.damaged(error))?;
            let entries =
                tree.decode().map_err(|_| Failure::invalid(format!("the git tree {id} is malformed")))?.entries;
            let entries = entries.into_iter().map(|entry| {
                let kind = match entry.mode.kind() {
                    EntryKind::Tree => Kind::Folder,
                    EntryKind::Blob => Kind::File,
                    EntryKind::BlobExecutable => Kind::Executable,
                    EntryKind::Link => Kind::Link,
                    EntryKind::Commit => Kind::Submodule,
                };
                let id = if kind == Kind::Submodule { entry.oid.into() } else { owner.flip(entry.oid.into()) };
                (entry.filename.to_string(), Entry { kind, id })
            });
            Ok(entries.collect())
        })
    }

    fn size(&self, id: ObjectId) -> Result<u64> {
        self.with(id, Self::blob_size)
    }

    fn content(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.with(id, Self::blob)
    }

    fn submodule(&self, path: &str, commit: ObjectId) -> Result<Option<ObjectId>> {
        let known = self.submodules.lock().iter().find_map(|(at, submodule)| {
            let rest = path.strip_prefix(at).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some((submodule.clone(), rest))
        });
        match known {
            Some((submodule, "")) => return Ok(Some(submodule.flip(submodule.root))),
            Some((outer, rest)) => return outer.submodule(&rest[1..], commit),
            None => {}
        }
        let Some(gitmodules) = self.steering.gitmodules else { return Ok(None) };
        let Some(url) = steering::submodule_url(&self.steering_file(gitmodules)?, path)? else { return Ok(None) };
        if self.opened.fetch_add(1, Ordering::Relaxed) >= SUBMODULES {
            return Err(Failure::invalid(format!("the render reads more than the limit of {SUBMODULES} submodules")));
        }
        let remote = self.remote.clone();
        let opened = self.wait_for(async move { remote.submodule(&url).await?.open(commit).await })?;
        let opened = Self { opened: self.opened.clone(), ..opened };
        let root = opened.flip(opened.root);
        self.submodules.lock().entry(path.to_owned()).or_insert(opened.into());
        Ok(Some(root))
    }

    fn large_file(&self, id: ObjectId, pointer: &[u8]) -> Result<Option<Vec<u8>>> {
        self.with(id, |owner, _| {
            if !owner.remote.client.has_lfs() {
                return Ok(None);
            }
            let (pointer, storage) = (Pointer::parse(pointer)?, owner.mirror.folder.join("lfs"));
            let Pointer { oid, size } = &pointer;
            let is_whole = |content: &Vec<u8>| content.len() as u64 == *size;
            let stored = std::fs::read(storage.join(format!("objects/{}/{}/{oid}", &oid[..2], &oid[2..4])));
            if let Some(content) = stored.ok().filter(is_whole) {
                return Ok(Some(content));
            }
            let config = owner.steering.lfsconfig.map(|id| owner.steering_file(id)).transpose()?;
            let server = steering::lfs_server(&config.unwrap_or_default())?;
            let (client, mirror, text) = (owner.remote.client.clone(), owner.mirror.clone(), pointer.to_string());
            let download = async move { mirror.grow(&client, client.smudge(&storage, &text, server.as_deref())).await };
            let content = Some(owner.wait_for(download)?).filter(is_whole);
            content.map(Some).ok_or_else(|| Failure::invalid("git-lfs did not deliver the file"))
        })
    }
}
