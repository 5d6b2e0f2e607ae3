//! The bare copy of a repository on disk: fetched by git, read by gix.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use gix::ObjectId;
use gix::hash::Prefix;
use gix::objs::tree::EntryKind;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::Client;
use super::listing::unknown;
use crate::failure::{Cause, Failure, Result};
use crate::tree::{Entry, Kind, Objects, Snapshot};

const BRANCHES_AND_TAGS: &[&str] = &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
/// How long a failed fetch answers for the same commit and credentials.
const FAILURE_AGE: Duration = Duration::from_secs(2);

pub(super) struct Mirror {
    folder: PathBuf,
    /// Replaced after each fetch, which lets go of the packs that git has merged.
    repository: Mutex<gix::ThreadSafeRepository>,
    fetching: tokio::sync::Mutex<Vec<FailedFetch>>,
}

struct FailedFetch {
    client: Weak<Client>,
    wanted: Prefix,
    ended: Instant,
    failure: Failure,
}

impl Mirror {
    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        initialize(&folder)?;
        remove_locks(&folder)?;
        Ok(Self { repository: Mutex::new(open(&folder)?), folder, fetching: tokio::sync::Mutex::default() })
    }

    pub(super) async fn snapshot(self: &Arc<Self>, client: &Arc<Client>, commit: ObjectId) -> Result<Snapshot> {
        let commit = self.expand(client, commit.into()).await?;
        let repository = self.reader();
        let object = repository.find_object(commit).map_err(unreadable)?;
        let root = object.peel_to_commit().map_err(|_| unknown(commit))?.tree_id().map_err(unreadable)?.detach();
        Ok(Snapshot::new(Mutex::new(repository), root))
    }

    /// The full id of an object, which is fetched if the mirror lacks it.
    pub(super) async fn expand(self: &Arc<Self>, client: &Arc<Client>, wanted: Prefix) -> Result<ObjectId> {
        if let Some(id) = self.find(wanted)? {
            return Ok(id);
        }
        // A task of its own, so that a long first fetch survives its callers' deadlines.
        let (mirror, client, asked) = (self.clone(), client.clone(), Instant::now());
        tokio::spawn(async move { mirror.fetch_in_turn(&client, wanted, asked).await }).await?
    }

    async fn fetch_in_turn(&self, client: &Arc<Client>, wanted: Prefix, asked: Instant) -> Result<ObjectId> {
        let mut failures = self.fetching.lock().await;
        if let Some(id) = self.find(wanted)? {
            return Ok(id);
        }
        failures.retain(|failed| asked.saturating_duration_since(failed.ended) <= FAILURE_AGE);
        let applies = |failed: &&FailedFetch| {
            failed.client.as_ptr() == Arc::as_ptr(client)
                && (failed.wanted == wanted || failed.failure.cause == Cause::Outage)
        };
        if let Some(failed) = failures.iter().find(applies) {
            return Err(failed.failure.clone());
        }
        self.fetch(client, wanted).await.inspect_err(|failure| {
            let client = Arc::downgrade(client);
            failures.push(FailedFetch { client, wanted, ended: Instant::now(), failure: failure.clone() });
        })
    }

    async fn fetch(&self, client: &Client, wanted: Prefix) -> Result<ObjectId> {
        self.fetch_refs(client, BRANCHES_AND_TAGS).await?;
        // Pull requests, and commits that rewritten history has dropped, are on no branch.
        if is_whole(wanted) && self.find(wanted)?.is_none() {
            let fetched = self.fetch_refs(client, &[&format!("+{wanted}:refs/commits/{wanted}")]).await;
            fetched.map_err(|failure| if failure.cause == Cause::Outage { failure } else { unknown(wanted) })?;
        }
        self.find(wanted)?.ok_or_else(|| unknown(wanted))
    }

    async fn fetch_refs(&self, client: &Client, refspecs: &[&str]) -> Result<()> {
        let fetched = client.fetch(&self.folder, refspecs).await;
        if fetched.is_err() {
            remove_locks(&self.folder)?;
        }
        *self.repository.lock() = open(&self.folder)?;
        fetched
    }

    fn find(&self, wanted: Prefix) -> Result<Option<ObjectId>> {
        let repository = self.reader();
        if is_whole(wanted) {
            return Ok(repository.has_object(wanted.as_oid()).then(|| wanted.as_oid().to_owned()));
        }
        let found = repository.objects.lookup_prefix(wanted, None).map_err(unreadable)?;
        found.transpose().map_err(|()| Failure::invalid(format!("the revision {wanted} is ambiguous")))
    }

    fn reader(&self) -> gix::Repository {
        self.repository.lock().to_thread_local()
    }
}

fn is_whole(prefix: Prefix) -> bool {
    prefix.hex_len() == prefix.as_oid().kind().len_in_hex()
}

/// Makes a bare repository, or completes one that a killed process began.
pub(super) fn initialize(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder.join("objects/pack"))?;
    std::fs::create_dir_all(folder.join("refs"))?;
    std::fs::write(folder.join("config"), "[core]\nrepositoryformatversion = 0\nbare = true\n")?;
    std::fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")
}

fn open(folder: &Path) -> Result<gix::ThreadSafeRepository> {
    let options = gix::open::Options::isolated().open_path_as_is(true);
    gix::ThreadSafeRepository::open_opts(folder, options).map_err(unreadable)
}

/// A git that was killed leaves locks, which would fail every later fetch, and half a pack.
fn remove_locks(folder: &Path) -> std::io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            remove_locks(&entry.path())?;
        } else if name.ends_with(".lock") || (folder.ends_with("objects/pack") && name.starts_with("tmp_")) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::outage(format!("cannot read the repository's mirror: {error}"))
}

impl Objects for Mutex<gix::Repository> {
    fn entries(&self, id: ObjectId) -> Result<Vec<(String, Entry)>> {
        let repository = self.lock();
        let tree = repository.find_tree(id).map_err(unreadable)?;
        let entries = tree.decode().map_err(unreadable)?.entries.into_iter().map(|entry| {
            let kind = match entry.mode.kind() {
                EntryKind::Tree => Kind::Folder,
                EntryKind::Blob => Kind::File,
                EntryKind::BlobExecutable => Kind::Executable,
                EntryKind::Link => Kind::Link,
                EntryKind::Commit => Kind::Submodule,
            };
            (entry.filename.to_string(), Entry { kind, id: entry.oid.to_owned() })
        });
        Ok(entries.collect())
    }

    fn size(&self, id: ObjectId) -> Result<u64> {
        Ok(self.lock().find_header(id).map_err(unreadable)?.size())
    }

    fn content(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.lock().find_blob(id).map_err(unreadable)?.take_data())
    }
}
