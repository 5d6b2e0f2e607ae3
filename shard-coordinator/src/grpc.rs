//! The shards' streams of demand and grants.

use std::sync::Arc;

use argosy_coordination::wire;
use argosy_proto::coordinator::coordinator_server::{self, CoordinatorServer};
use argosy_proto::coordinator::{ListWatchUsageRequest, ListWatchUsageResponse, WatchOrder, WatchReport};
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
}

fn not_leading() -> Status {
    Status::failed_precondition("this coordinator is not the leader")
}
