//! A repo-server in this process, for commands that run with no service.

use std::sync::Arc;

use argosy_kubernetes::control::Config;
use argosy_proto::repo::repo_server_server::RepoServer;
use argosy_proto::repo::{BrowseRequest, Found, RenderRequest, ResolveRequest, ResolveResponse};
use futures::future::BoxFuture;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status};

use super::replicas::{Reply, RepoServers, gather_found, gather_render};
use super::{SourceError, Sources};

struct Embedded<S>(S);

impl Sources {
    pub(crate) fn embedded(server: impl RepoServer, config: watch::Receiver<Arc<Config>>) -> Self {
        Self::with_servers(Arc::new(Embedded(server)), config, CancellationToken::new())
    }
}

impl<S: RepoServer> RepoServers for Embedded<S> {
    fn resolve(&self, request: ResolveRequest) -> BoxFuture<'_, Result<ResolveResponse, SourceError>> {
        // Every listing is of this run, and one for each repository will do.
        let request = Request::new(ResolveRequest { max_age_ms: u64::MAX, ..request });
        Box::pin(async { Ok(self.0.resolve(request).await.map_err(refused)?.into_inner()) })
    }

    fn render(&self, request: RenderRequest) -> BoxFuture<'_, Result<Reply, SourceError>> {
        Box::pin(async {
            let stream = self.0.render(Request::new(request)).await.map_err(refused)?.into_inner();
            gather_render(stream).await.map_err(refused)
        })
    }

    fn browse(&self, request: BrowseRequest) -> BoxFuture<'_, Result<Vec<Found>, SourceError>> {
        Box::pin(async {
            let stream = self.0.browse(Request::new(request)).await.map_err(refused)?.into_inner();
            gather_found(stream).await.map_err(refused)?
        })
    }
}

fn refused(status: Status) -> SourceError {
    SourceError::permanent(status.message())
}
