//! A repository's bare mirror: written by git, one fetch at a time, and read with gix.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use gix::ObjectId;
use gix::hash::Prefix;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::complaint::is_damage;
use super::listing::unknown;
use crate::failure::{Cause, Failure, Result};

const BRANCHES_AND_TAGS: &[&str] = &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
/// How long a failed fetch answers for the same commit and credentials.
const FAILURE_AGE: Duration = Duration::from_secs(2);
/// How long a repository that does not fit on the disk is left alone.
const OVERSIZE_PAUSE: Duration = Duration::from_secs(600);
const MEASURING_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Mirror {
    pub(super) folder: PathBuf,
    bytes: AtomicU64,
    /// Closed after each fetch, which lets go of the packs that git has merged.
    repository: Mutex<Option<gix::ThreadSafeRepository>>,
    fetching: tokio::sync::Mutex<Vec<FailedFetch>>,
    /// Why it may not be used, and from when another may take its place.
    condemned: Mutex<Option<(Failure, Instant)>>,
    /// Its folder goes with the last reader.
    discarded: AtomicBool,
}

struct FailedFetch {
    client: Weak<Client>,
    wanted: Prefix,
    ended: Instant,
    failure: Failure,
}

impl Mirror {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self {
            bytes: size(&folder).into(),
            folder,
            repository: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            condemned: Mutex::default(),
            discarded: AtomicBool::new(false),
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(super) fn close(&self) {
        *self.repository.lock() = None;
    }

    pub(super) fn discard(&self) {
        self.discarded.store(true, Ordering::Relaxed);
    }

    pub(super) fn needs_replacing(&self) -> bool {
        self.condemned.lock().as_ref().is_some_and(|(_, from)| *from <= Instant::now())
    }

    fn condemn(&self, failure: Failure, pause: Duration) -> Failure {
        self.discard();
        self.condemned.lock().get_or_insert((failure, Instant::now() + pause)).0.clone()
    }

    pub(super) fn damaged(&self, cause: impl std::fmt::Display) -> Failure {
        tracing::warn!(mirror = %self.folder.display(), %cause, "a mirror is damaged and will be fetched anew");
        self.condemn(Failure::outage("the repository's mirror is damaged, and will be fetched anew"), Duration::ZERO)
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
        let fetched = self.grow(client, client.fetch(&self.folder, refspecs)).await;
        self.close();
        match fetched {
            Err(failure) if is_damage(&failure) => {
                self.condemn(Failure::outage(failure.message), FAILURE_AGE);
                self.reader().map(drop)
            }
            fetched => fetched.inspect_err(|_| drop(remove_locks(&self.folder))),
        }
    }

    /// Runs a download into the mirror, ends it if the mirror outgrows the disk, and then makes room.
    pub(super) async fn grow<T>(&self, client: &Client, download: impl Future<Output = Result<T>>) -> Result<T> {
        let (before, mirrors) = (self.bytes(), &client.host.mirrors);
        let fits = async || {
            let folder = self.folder.clone();
            self.bytes.store(spawn_blocking(move || size(&folder)).await.unwrap_or(0), Ordering::Relaxed);
            let fits = self.bytes() <= mirrors.limit;
            if fits {
                mirrors.trim();
            }
            fits
        };
        let outgrown = async {
            sleep(MEASURING_INTERVAL).await;
            while fits().await {
                sleep(MEASURING_INTERVAL).await;
            }
        };
        tokio::select! {
            outcome = download => if fits().await { return outcome },
            () = outgrown => {}
        }
        // One that has grown over time may fit without its old commits and large files.
        let (cause, pause) =
            if before == 0 { (Cause::Invalid, OVERSIZE_PAUSE) } else { (Cause::Outage, Duration::ZERO) };
        let message = format!("the repository needs more than the repo-server's --disk-mib, {}", mirrors.limit >> 20);
        let (failure, folder) = (self.condemn(Failure { cause, message }, pause), self.folder.clone());
        spawn_blocking(move || std::fs::remove_dir_all(folder)).await.ok();
        self.bytes.store(0, Ordering::Relaxed);
        Err(failure)
    }

    fn find(&self, wanted: Prefix) -> Result<Option<ObjectId>> {
        let repository = self.reader()?;
        if is_whole(wanted) {
            return Ok(repository.has_object(wanted.as_oid()).then(|| wanted.as_oid().to_owned()));
        }
        let found = repository.objects.lookup_prefix(wanted, None).map_err(|error| self.damaged(error))?;
        found.transpose().map_err(|()| Failure::invalid(format!("the revision {wanted} is ambiguous")))
    }

    pub(super) fn reader(&self) -> Result<gix::Repository> {
        if let Some((failure, _)) = &*self.condemned.lock() {
            return Err(failure.clone());
        }
        let mut repository = self.repository.lock();
        if let Some(repository) = &*repository {
            return Ok(repository.to_thread_local());
        }
        if !self.folder.exists() {
            initialize(&self.folder)?;
        }
        let options = gix::open::Options::isolated().open_path_as_is(true);
        let opened =
            gix::ThreadSafeRepository::open_opts(&self.folder, options).map_err(|error| self.damaged(error))?;
        Ok(repository.insert(opened).to_thread_local())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // Renamed first, so that half a mirror is never adopted.
        let trash = self.folder.with_extension("trash");
        if *self.discarded.get_mut() && std::fs::rename(&self.folder, &trash).is_ok() {
            std::thread::spawn(|| std::fs::remove_dir_all(trash));
        }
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

/// A git that was killed leaves locks, which would fail every later fetch, and half a pack.
pub(super) fn remove_locks(folder: &Path) -> std::io::Result<()> {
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

/// Git may be at work, so what has vanished is passed over.
fn size(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let measure = |entry: std::fs::DirEntry| {
        let found = entry.metadata().ok()?;
        Some(found.blocks() * 512 + if found.is_dir() { size(&entry.path()) } else { 0 })
    };
    entries.filter_map(measure).sum()
}
