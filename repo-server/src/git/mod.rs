//! Git repositories: their refs, and their commits' files.

mod address;
mod client;
mod listing;
mod mirror;
mod remote;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_proto::repo::{Repository, RepositoryType};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Semaphore;

use self::client::Client;
use self::mirror::Mirror;
pub(crate) use self::remote::{Freshness, Remote};
use crate::failure::{Failure, Result};

const CONNECTIONS: usize = 64;
/// Credentials that nobody has sent for this long leave memory.
const IDLE: Duration = Duration::from_secs(3600);

pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    pub(crate) local_repositories: bool,
    /// Git runs with the user's environment and configuration, as a command-line tool should.
    pub(crate) ambient_credentials: bool,
}

/// What all git commands of this process share.
struct Host {
    settings: Settings,
    scratch: PathBuf,
    /// An empty repository, so that git never discovers one around the data folder.
    blank: PathBuf,
    connections: Semaphore,
}

pub(crate) struct Repositories {
    host: Arc<Host>,
    folder: PathBuf,
    remotes: moka::future::Cache<blake3::Hash, Arc<Remote>>,
    mirrors: Mutex<HashMap<String, Weak<Mirror>>>,
}

impl Repositories {
    pub(crate) fn new(folder: PathBuf, scratch: &Path, settings: Settings) -> std::io::Result<Self> {
        let blank = scratch.join("blank.git");
        mirror::initialize(&blank)?;
        let host = Host { settings, scratch: scratch.to_owned(), blank, connections: Semaphore::new(CONNECTIONS) };
        let remotes = moka::future::Cache::builder().time_to_idle(IDLE).build();
        Ok(Self { host: Arc::new(host), folder, remotes, mirrors: Mutex::default() })
    }

    pub(crate) async fn remote(&self, repository: &Repository) -> Result<Arc<Remote>> {
        match repository.r#type() {
            RepositoryType::Git => {}
            RepositoryType::Helm => return Err(Failure::unsupported("a chart from a Helm repository")),
            RepositoryType::Oci => return Err(Failure::unsupported("an OCI source")),
        }
        let connect = async {
            let client = Client::new(self.host.clone(), repository)?;
            let mirror = self.mirror(client.url())?;
            Ok::<_, Failure>(Arc::new(Remote::new(client, mirror)))
        };
        let key = blake3::hash(&repository.encode_to_vec());
        self.remotes.try_get_with(key, connect).await.map_err(Arc::unwrap_or_clone)
    }

    fn mirror(&self, url: &str) -> Result<Arc<Mirror>> {
        let mut mirrors = self.mirrors.lock();
        if let Some(mirror) = mirrors.get(url).and_then(Weak::upgrade) {
            return Ok(mirror);
        }
        mirrors.retain(|_, mirror| mirror.strong_count() > 0);
        let mirror = Arc::new(Mirror::open(self.folder.join(&blake3::hash(url.as_bytes()).to_hex()[..32]))?);
        mirrors.insert(url.to_owned(), Arc::downgrade(&mirror));
        Ok(mirror)
    }
}
