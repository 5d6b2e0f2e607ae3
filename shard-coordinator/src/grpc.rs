//! The shards' streams of demand, grants and webhooks' events.

use std::sync::Arc;
use std::time::Duration;

use argosy_coordination::{clock, wire};
use argosy_proto::coordinator::coordinator_server::{self, CoordinatorServer};
use argosy_proto::coordinator::{
    AnnounceResponse, Announcement, ListWatchUsageRequest, ListWatchUsageResponse, WatchOrder, WatchReport,
    WatchRepositoriesRequest,
};
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::coordinator::Coordinator;
use crate::overview;

/// A first report holds all of a shard's demand, and a list of usage all of the fleet's.
pub(crate) const LARGEST_MESSAGE: usize = 64 << 20;

pub(crate) fn routes(coordinator: Arc<Coordinator>) -> Routes {
    Routes::new(CoordinatorServer::new(Server(coordinator)).max_decoding_message_size(LARGEST_MESSAGE))
}

struct Server(Arc<Coordinator>);

#[tonic::async_trait]
impl coordinator_server::Coordinator for Server {
    type NegotiateWatchesStream = BoxStream<'static, Result<WatchOrder, Status>>;

    async fn negotiate_watches(
        &self,
        request: Request<Streaming<WatchReport>>,
    ) -> Result<Response<Self::NegotiateWatchesStream>, Status> {
        let mut reports = request.into_inner();
        let (session, everything) = wire::decode_report(reports.message().await?.unwrap_or_default());
        let session = session.ok_or_else(|| Status::invalid_argument("the first report must name its session"))?;
        let orders = self.0.change(|state| state.open(&session, everything)).ok_or_else(not_leading)?;

        let coordinator = self.0.clone();
        tokio::spawn(async move {
            while let Ok(Some(message)) = reports.message().await {
                coordinator.change(|state| state.ledger.record(&session, wire::decode_report(message).1));
            }
            coordinator.change(|state| state.close(&session));
        });
        Ok(Response::new(UnboundedReceiverStream::new(orders).map(wire::encode_order).map(Ok).boxed()))
    }

    async fn list_watch_usage(
        &self,
        _: Request<ListWatchUsageRequest>,
    ) -> Result<Response<ListWatchUsageResponse>, Status> {
        let usage = overview::watch_usage(&self.0.state.lock()).ok_or_else(not_leading)?;
        Ok(Response::new(ListWatchUsageResponse { usage }))
    }

    type WatchRepositoriesStream = BoxStream<'static, Result<Announcement, Status>>;

    async fn watch_repositories(
        &self,
        _: Request<WatchRepositoriesRequest>,
    ) -> Result<Response<Self::WatchRepositoriesStream>, Status> {
        Ok(Response::new(self.0.bulletin.read().map(Ok).boxed()))
    }

    async fn announce(&self, request: Request<Announcement>) -> Result<Response<AnnounceResponse>, Status> {
        if !self.0.state.lock().leader.is_leading(clock::now()) {
            return Err(not_leading());
        }
        let Announcement { event, age_ms } = request.into_inner();
        self.0.bulletin.post(event.unwrap_or_default(), Duration::from_millis(age_ms));
        Ok(Response::new(AnnounceResponse {}))
    }
}

fn not_leading() -> Status {
    Status::failed_precondition("this coordinator is not the leader")
}
