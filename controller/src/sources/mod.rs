//! The shard's side of the repo-servers: which revision each source is at, and what it renders to.

mod answers;
mod browse;
mod embedded;
mod events;
mod following;
mod poll;
mod precedence;
mod remote;
mod render;
mod replicas;
#[cfg(test)]
mod tests;
mod weak_map;

use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_model::source::Source;
use argosy_proto::repo::Failure;
use argosy_service::Dialer;
use bytes::Bytes;
use futures::future::try_join_all;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;

pub(crate) use self::events::RepositoryEvent;
pub(crate) use self::following::Following;
use self::poll::Poller;
pub(crate) use self::precedence::Footprint;
use self::remote::{Remote, Target};
pub(crate) use self::render::{RenderInput, Rendered};
use self::replicas::{Replicas, RepoServers};
use self::weak_map::WeakMap;
use crate::queue::Gate;

/// Why a source could not be resolved or rendered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SourceError {
    pub message: String,
    /// The repository or every repo-server is away, so the same request may succeed later.
    pub outage: bool,
}

impl SourceError {
    fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), outage: false }
    }

    fn away(message: impl Into<String>) -> Self {
        Self { message: message.into(), outage: true }
    }
}

impl From<Failure> for SourceError {
    fn from(Failure { message, outage }: Failure) -> Self {
        Self { message, outage }
    }
}

/// How the answer for one of an application's revisions changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Commit {
        revision: String,
    },
    /// A commit that seems to have changed none of the application's inputs.
    CommitElsewhere {
        revision: String,
    },
    Failed,
    Recovered,
}

pub(crate) type Wake = Arc<dyn Fn(Change) + Send + Sync>;

/// Shared by all applications of a shard, and cheap to clone.
#[derive(Clone)]
pub(crate) struct Sources {
    servers: Arc<dyn RepoServers>,
    config: watch::Receiver<Arc<Config>>,
    stop: CancellationToken,
    pollers: Arc<WeakMap<Remote, Poller>>,
    /// By digest.
    manifests: Arc<WeakMap<render::Digest, [Bytes]>>,
    gates: Arc<WeakMap<Vec<Remote>, Gate>>,
    events: broadcast::Sender<Arc<RepositoryEvent>>,
}

impl Sources {
    /// `replicas` are `HOST:PORT`. A host with several addresses is several replicas.
    pub(crate) fn new(
        replicas: Vec<String>,
        dialer: Dialer,
        config: watch::Receiver<Arc<Config>>,
        stop: CancellationToken,
    ) -> Self {
        Self::with_servers(Arc::new(Replicas::new(replicas, dialer)), config, stop)
    }

    fn with_servers(
        servers: Arc<dyn RepoServers>,
        config: watch::Receiver<Arc<Config>>,
        stop: CancellationToken,
    ) -> Self {
        let events = broadcast::Sender::new(events::BACKLOG);
        let (pollers, manifests, gates) = Default::default();
        Self { servers, config, stop, pollers, manifests, gates, events }
    }

    /// Where the renders of these repositories take turns.
    pub(crate) fn gate(&self, sources: &[Source]) -> Arc<Gate> {
        self.gates.get_or_insert(sources.iter().map(Remote::of).collect(), Gate::for_repository)
    }

    /// Follows the target revisions of one application until the result is dropped.
    ///
    /// Once [`Following::revisions`] has given an answer, `wake` is called whenever that answer changes. It must not block.
    pub(crate) fn follow(&self, project: &str, sources: &[Source], wake: Wake) -> Following {
        let subscriptions = sources.iter().map(|source| {
            let remote = Remote::of(source);
            let start = || Poller::start(remote.clone(), self.servers.clone(), self.config.clone(), &self.stop);
            (self.pollers.get_or_insert(remote.clone(), start), Target::of(source, project))
        });
        Following::new(subscriptions, &wake)
    }

    /// Resolves the revisions that a sync names, from a new listing. A source with no target keeps its own.
    pub(crate) async fn resolve(
        &self,
        project: &str,
        sources: &[Source],
        targets: &[String],
    ) -> Result<Vec<String>, SourceError> {
        try_join_all(sources.iter().enumerate().map(|(index, source)| async move {
            let mut target = Target::of(source, project);
            if let Some(revision) = targets.get(index).filter(|revision| !revision.is_empty()) {
                target.revision.clone_from(revision);
            }
            let repository = Remote::of(source).repository(&self.config.borrow(), project)?;
            remote::list(&*self.servers, repository, &[target], Duration::ZERO).await.answers.remove(0)
        }))
        .await
    }
}
