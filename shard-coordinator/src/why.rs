//! Why applications are refreshed, gathered from the shards.

use std::time::Duration;

use argosy_proto::shard::shard_client::ShardClient;
use argosy_proto::shard::{self, ListRefreshesRequest, RankNoiseRequest};
use argosy_service::{Dialer, TracedChannel};
use axum::http::StatusCode;
use futures::future::join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tonic::{Code, Response, Status};

use crate::coordinator::Coordinator;

const SHARD_TIMEOUT: Duration = Duration::from_secs(3);
const RANKED: u32 = 15;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refresh {
    pub time: Timestamp,
    pub shard: String,
    pub causes: Vec<String>,
    pub outcome: String,
}

/// The noisiest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ranking {
    pub applications: Vec<Noise>,
    pub objects: Vec<Noise>,
    /// Shards that did not answer, and whose applications are missing here.
    pub silent_shards: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Noise {
    pub application: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object: String,
    /// Each refresh adds one, and the sum halves every ten minutes.
    pub score: f64,
    pub last_cause: String,
}

/// Fails with the shards that did not answer, if no other owns the application.
pub(crate) async fn refreshes(
    coordinator: &Coordinator,
    dialer: &Dialer,
    namespace: String,
    name: String,
) -> Result<Vec<Refresh>, Vec<String>> {
    let request = &ListRefreshesRequest { namespace, name };
    let mut silent = Vec::new();
    for (id, answer) in
        ask_all(coordinator, dialer, |mut shard| async move { shard.list_refreshes(request.clone()).await }).await
    {
        let convert = |shard::Refresh { time, causes, outcome }| Refresh {
            time: Timestamp::from_second(time).unwrap_or_default(),
            shard: id.clone(),
            causes,
            outcome,
        };
        match answer {
            Ok(answer) => return Ok(answer.refreshes.into_iter().map(convert).collect()),
            Err(Code::NotFound) => {}
            Err(_) => silent.push(id),
        }
    }
    Err(silent)
}

pub(crate) async fn ranking(coordinator: &Coordinator, dialer: &Dialer) -> Ranking {
    let convert =
        |shard::Noise { application, object, score, last_cause }| Noise { application, object, score, last_cause };
    let mut ranking = Ranking::default();
    for (id, answer) in
        ask_all(
            coordinator,
            dialer,
            |mut shard| async move { shard.rank_noise(RankNoiseRequest { limit: RANKED }).await },
        )
        .await
    {
        match answer {
            Ok(answer) => {
                ranking.applications.extend(answer.applications.into_iter().map(convert));
                ranking.objects.extend(answer.objects.into_iter().map(convert));
            }
            Err(_) => ranking.silent_shards.push(id),
        }
    }
    for list in [&mut ranking.applications, &mut ranking.objects] {
        list.sort_by(|a, b| b.score.total_cmp(&a.score));
        list.truncate(RANKED as usize);
    }
    ranking
}

/// Each shard that holds its Lease, with a channel unless its address is malformed.
pub(crate) fn members(coordinator: &Coordinator, dialer: &Dialer) -> Vec<(String, Option<TracedChannel>)> {
    let state = coordinator.state.lock();
    let members = state.leader.shards().filter(|(_, lease)| lease.holder.is_some());
    members.map(|(id, lease)| (id.to_string(), dialer.traced_channel(&lease.address).ok())).collect()
}

/// The answer about an application that no shard has claimed, while these shards gave no answer.
pub(crate) fn ownerless(silent: &[String]) -> (StatusCode, String) {
    if silent.is_empty() {
        let text = "no shard owns this application: it does not exist, is skipped, or is being moved\n";
        return (StatusCode::NOT_FOUND, text.to_owned());
    }
    (StatusCode::BAD_GATEWAY, format!("its shard may be one that does not answer: {}\n", silent.join(", ")))
}

async fn ask_all<T, F: Future<Output = Result<Response<T>, Status>>>(
    coordinator: &Coordinator,
    dialer: &Dialer,
    ask: impl Fn(ShardClient<TracedChannel>) -> F,
) -> Vec<(String, Result<T, Code>)> {
    let questions = members(coordinator, dialer).into_iter().map(|(id, channel)| {
        let question = channel.map(|channel| tokio::time::timeout(SHARD_TIMEOUT, ask(ShardClient::new(channel))));
        let answer = async {
            let answer = question.ok_or(Code::Unavailable)?.await.map_err(|_| Code::DeadlineExceeded)?;
            answer.map(Response::into_inner).map_err(|status| status.code())
        };
        async { (id, answer.await) }
    });
    join_all(questions).await
}
