//! Git repositories: their refs, and their commits' files.

mod address;
mod call;
mod client;
mod commit;
mod complaint;
mod github_app;
mod listing;
mod mirror;
mod mirrors;
mod relay;
mod remote;
mod steering;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use argosy_proto::repo::{Repository, RepositoryType};
use prost::Message;

use self::client::Client;
use self::mirrors::Mirrors;
pub(crate) use self::remote::{Freshness, Remote};
use crate::failure::{Failure, Result};
use crate::turns::Turns;

const CONNECTIONS: usize = 64;
/// So that a server that hangs leaves room for the others.
const CONNECTIONS_TO_A_SERVER: usize = 24;
/// Credentials that nobody has sent for this long leave memory.
const IDLE: Duration = Duration::from_secs(3600);

pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    /// For all mirrors together.
    pub(crate) disk_bytes: u64,
    pub(crate) submodules: bool,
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
    connections: Turns,
    mirrors: Mirrors,
}

type Remotes = moka::future::Cache<blake3::Hash, Arc<Remote>>;

#[derive(Clone)]
pub(crate) struct Repositories {
    host: Arc<Host>,
    remotes: Arc<Remotes>,
}

impl Repositories {
    pub(crate) fn new(folder: PathBuf, scratch: &Path, settings: Settings) -> std::io::Result<Self> {
        let blank = scratch.join("blank.git");
        mirror::initialize(&blank)?;
        let mirrors = Mirrors::adopt(folder, settings.disk_bytes)?;
        let connections = Turns::new(CONNECTIONS, CONNECTIONS_TO_A_SERVER);
        let host = Host { settings, scratch: scratch.to_owned(), blank, connections, mirrors };
        Ok(Self { host: host.into(), remotes: Remotes::builder().time_to_idle(IDLE).build().into() })
    }

    pub(crate) async fn remote(&self, repository: &Repository) -> Result<Arc<Remote>> {
        match repository.r#type() {
            RepositoryType::Git => {}
            RepositoryType::Helm => return Err(Failure::unsupported("a chart from a Helm repository")),
            RepositoryType::Oci => return Err(Failure::unsupported("an OCI source")),
        }
        let key = blake3::hash(&repository.encode_to_vec());
        let connect = async {
            let client = Client::new(self.host.clone(), repository)?;
            Ok::<_, Failure>(Arc::new(Remote::new(client, Arc::downgrade(&self.remotes))))
        };
        self.remotes.try_get_with(key, connect).await.map_err(Arc::unwrap_or_clone)
    }
}
