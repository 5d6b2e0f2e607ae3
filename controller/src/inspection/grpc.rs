//! The shard's gRPC service.

use std::sync::Arc;
use std::time::Duration;

use argosy_model::application::AppKey;
use argosy_proto::shard::shard_server::{Shard, ShardServer};
use argosy_proto::shard::{
    GetDiffRequest, GetDiffResponse, ListRefreshesRequest, ListRefreshesResponse, RankNoiseRequest, RankNoiseResponse,
};
use tokio::time::timeout;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::{Inspection, diff};

const WAIT_FOR_A_TURN: Duration = Duration::from_secs(10);
const TIME_FOR_A_DIFF: Duration = Duration::from_secs(50);

impl Inspection {
    pub(crate) fn routes(self: &Arc<Self>) -> Routes {
        Routes::new(ShardServer::from_arc(self.clone()))
    }

    async fn diff(&self, app: &AppKey) -> Result<GetDiffResponse, Status> {
        let unknown =
            |reason: String| Status::failed_precondition(format!("{app} has no diff: {}", reason.replace('\n', " ")));
        let seen = self.window(app).ok_or_else(not_ours)?.ask();
        let sight = seen.await.ok_or_else(not_ours)?.map_err(unknown)?;
        let _turn = timeout(WAIT_FOR_A_TURN, self.diffs.acquire())
            .await
            .map_err(|_| Status::resource_exhausted("the shard is busy with other diffs; try again"))?;
        diff::of(&sight).await.map_err(unknown)
    }
}

fn not_ours() -> Status {
    Status::not_found("this shard does not own it")
}

#[tonic::async_trait]
impl Shard for Inspection {
    async fn list_refreshes(
        &self,
        request: Request<ListRefreshesRequest>,
    ) -> Result<Response<ListRefreshesResponse>, Status> {
        let ListRefreshesRequest { namespace, name } = request.into_inner();
        self.journal.refreshes(&AppKey { namespace, name }).map(Response::new).ok_or_else(not_ours)
    }

    async fn rank_noise(&self, request: Request<RankNoiseRequest>) -> Result<Response<RankNoiseResponse>, Status> {
        Ok(Response::new(self.journal.rank(request.into_inner().limit as usize)))
    }

    async fn get_diff(&self, request: Request<GetDiffRequest>) -> Result<Response<GetDiffResponse>, Status> {
        let GetDiffRequest { namespace, name } = request.into_inner();
        let app = AppKey { namespace, name };
        let too_slow =
            |_| Status::failed_precondition(format!("{app} has no diff: its cluster or its source is too slow"));
        timeout(TIME_FOR_A_DIFF, self.diff(&app)).await.map_err(too_slow)?.map(Response::new)
    }
}
