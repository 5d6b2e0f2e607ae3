//! An application's diff, from the shard that owns it.

use std::sync::Arc;
use std::time::Duration;

use argosy_proto::shard::GetDiffRequest;
use argosy_proto::shard::shard_client::ShardClient;
use argosy_service::Dialer;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tonic::Code;

use crate::coordinator::Coordinator;
use crate::grpc::LARGEST_MESSAGE;
use crate::why;

/// Followed by `/NAMESPACE/NAME`, answers with a shard's `GetDiffResponse` as JSON.
pub const DIFF_PATH: &str = "/api/v1/diff";

/// Longer than a shard works on a diff, so that its own explanation comes first.
const SHARD_TIMEOUT: Duration = Duration::from_secs(55);

pub(crate) async fn serve(
    State((coordinator, dialer)): State<(Arc<Coordinator>, Dialer)>,
    Path((namespace, name)): Path<(String, String)>,
) -> Response {
    let request = &GetDiffRequest { namespace, name };
    let ask = |(id, channel): (String, Option<_>)| async move {
        let answer = async {
            let mut shard = ShardClient::new(channel?).max_decoding_message_size(LARGEST_MESSAGE);
            tokio::time::timeout(SHARD_TIMEOUT, shard.get_diff(request.clone())).await.ok()
        };
        (id, answer.await)
    };
    let mut answers: FuturesUnordered<_> = why::members(&coordinator, &dialer).into_iter().map(ask).collect();
    let mut silent = Vec::new();
    while let Some((id, answer)) = answers.next().await {
        match answer {
            Some(Ok(diff)) => return Json(diff.into_inner()).into_response(),
            Some(Err(status)) if status.code() == Code::NotFound => {}
            Some(Err(status)) if matches!(status.code(), Code::FailedPrecondition | Code::ResourceExhausted) => {
                return (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", status.message())).into_response();
            }
            _ => silent.push(id),
        }
    }
    why::ownerless(&silent).into_response()
}
