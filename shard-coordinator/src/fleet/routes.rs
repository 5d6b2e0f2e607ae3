//! The API's routes for the fleet and for one Application.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::Client;
use argosy_kubernetes::control::application_resource;
use argosy_model::application::{AppKey, Application};
use argosy_sharding::{Leader, ShardId};
use axum::extract::{Path, Query, State};
use axum::http::header::{ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use super::details::details;
use super::listing::Listing;
use super::stamp;
use crate::api::{NOT_READ_YET, Refusal};
use crate::coordinator::Coordinator;

const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn routes(coordinator: Arc<Coordinator>, control: Client) -> Router {
    Router::new()
        .route("/api/v1/fleet", get(fleet))
        .route("/api/v1/applications/{namespace}/{name}", get(application))
        .with_state((coordinator, control))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Position {
    since: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    #[serde(flatten)]
    listing: Listing,
    absent_shards: BTreeSet<ShardId>,
}

async fn fleet(
    State((coordinator, _)): State<(Arc<Coordinator>, Client)>,
    Query(Position { since }): Query<Position>,
) -> Result<Json<Answer>, Refusal> {
    let (assignment, absent_shards) = {
        let state = coordinator.state.lock();
        (state.leader.assignment().cloned().unwrap_or_default(), absent_shards(&state.leader))
    };
    let listing = coordinator.fleet.listing(&assignment, &since).ok_or(NOT_READ_YET)?;
    Ok(Json(Answer { listing, absent_shards }))
}

/// Those that have slots but no Lease. The status of their applications stays as it was, however well it looks.
fn absent_shards(leader: &Leader) -> BTreeSet<ShardId> {
    let members: BTreeSet<_> = leader.shards().filter(|(_, lease)| lease.holder.is_some()).map(|(id, _)| id).collect();
    let slots = leader.assignment().into_iter().flat_map(|assignment| assignment.slots());
    slots.filter_map(|(_, slot)| slot.owner.as_ref()).filter(|owner| !members.contains(owner)).cloned().collect()
}

/// Asks the control cluster only for an application that the watch knows, and only if the client's copy is outdated.
async fn application(
    State((coordinator, control)): State<(Arc<Coordinator>, Client)>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> axum::response::Result<Response> {
    const MISSING: Refusal = (StatusCode::NOT_FOUND, "there is no such Application\n");
    let tag = |stamp: u32| format!("\"{stamp:x}\"");
    let key = AppKey { namespace, name };
    let current = {
        let index = coordinator.fleet.index.lock();
        tag(index.applications.stamp(&key).ok_or(if index.was_listed { MISSING } else { NOT_READ_YET })?)
    };
    if headers.get(IF_NONE_MATCH).is_some_and(|known| *known == current) {
        return Ok((StatusCode::NOT_MODIFIED, [(ETAG, current)]).into_response());
    }
    let read = async {
        let resource = application_resource();
        let json = tokio::time::timeout(READ_TIMEOUT, control.get(&resource, Some(&key.namespace), &key.name));
        anyhow::Ok(json.await??.map(|json| Application::parse(&json)).transpose()?)
    };
    let unreadable = |error| (StatusCode::BAD_GATEWAY, format!("cannot read it from the control cluster: {error}\n"));
    let app = read.await.map_err(unreadable)?.ok_or(MISSING)?;
    Ok(([(ETAG, tag(stamp(&app.metadata.resource_version)))], Json(details(&app))).into_response())
}
