//! The gRPC service.

use std::time::Duration;

use argosy_proto::repo::render_response::Part;
use argosy_proto::repo::repo_server_server::RepoServer;
use argosy_proto::repo::resolution::Outcome;
use argosy_proto::repo::{
    BrowseRequest, BrowseResponse, CapabilitiesNeeded, ChartRepositoriesNeeded, RenderRequest, RenderResponse,
    Resolution, ResolveRequest, ResolveResponse, Summary, browse_response,
};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status};

use crate::git::Freshness;
use crate::renderer::{self, Renderer};

#[tonic::async_trait]
impl RepoServer for Renderer {
    async fn resolve(&self, request: Request<ResolveRequest>) -> Result<Response<ResolveResponse>, Status> {
        let ResolveRequest { repository, targets, max_age_ms } = request.into_inner();
        let freshness = Freshness::within(Duration::from_millis(max_age_ms));
        let repository = repository.unwrap_or_default();
        let mut resolutions = Vec::new();
        let mut listings = Vec::new();
        let asks_for_head = targets.iter().any(|target| target.revision == "HEAD");
        for target in targets {
            let (changes, outcome) = match Renderer::resolve(self, &repository, &target, freshness).await {
                Ok((revision, listed)) => {
                    listings.extend(listed);
                    (self.changes(&repository, &target.changes_since, &revision).await, Outcome::Revision(revision))
                }
                Err(failure) => (None, Outcome::Failure(failure.into())),
            };
            resolutions.push(Resolution { outcome: Some(outcome), changes: changes.unwrap_or_default() });
        }
        let listing_age_ms = listings.iter().min().map_or(0, |began| began.elapsed().as_millis() as u64);
        let remote = if asks_for_head { self.repositories.remote(&repository).await.ok() } else { None };
        let default_branch = remote.and_then(|remote| remote.default_branch()).unwrap_or_default();
        Ok(Response::new(ResolveResponse { resolutions, listing_age_ms, default_branch }))
    }

    type BrowseStream = BoxStream<'static, Result<BrowseResponse, Status>>;

    async fn browse(&self, request: Request<BrowseRequest>) -> Result<Response<Self::BrowseStream>, Status> {
        let parts = match Renderer::browse(self, request.into_inner()).await {
            Ok(found) => found.into_iter().map(browse_response::Part::Found).collect(),
            Err(failure) => vec![browse_response::Part::Failure(failure.into())],
        };
        Ok(Response::new(stream::iter(parts).map(|part| Ok(BrowseResponse { part: Some(part) })).boxed()))
    }

    type RenderStream = BoxStream<'static, Result<RenderResponse, Status>>;

    async fn render(&self, request: Request<RenderRequest>) -> Result<Response<Self::RenderStream>, Status> {
        let mut request = request.into_inner();
        let known_digest = std::mem::take(&mut request.known_digest);
        let (first, lines) = match Renderer::render(self, request).await {
            Ok(renderer::Outcome::Rendered { manifests, source_type, uses_capabilities, footprint }) => {
                let digest = Bytes::copy_from_slice(manifests.digest.as_bytes());
                let size = manifests.lines.len() as u64;
                let lines = if digest == known_digest { Bytes::new() } else { manifests.lines };
                let source_type = source_type.into();
                (Part::Summary(Summary { digest, source_type, uses_capabilities, size, footprint }), lines)
            }
            Ok(renderer::Outcome::CapabilitiesNeeded) => {
                (Part::CapabilitiesNeeded(CapabilitiesNeeded {}), Bytes::new())
            }
            Ok(renderer::Outcome::ChartRepositoriesNeeded(names)) => {
                (Part::ChartRepositoriesNeeded(ChartRepositoriesNeeded { names }), Bytes::new())
            }
            Err(failure) => (Part::Failure(failure.into()), Bytes::new()),
        };
        let parts = std::iter::once(first.into()).chain(RenderResponse::chunks(lines));
        Ok(Response::new(stream::iter(parts.map(Ok)).boxed()))
    }
}
