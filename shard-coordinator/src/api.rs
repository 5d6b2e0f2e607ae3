//! The read-only API, and the dashboard that shows it.

mod conditional;
mod masking;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::Client;
use argosy_proto::coordinator::coordinator_client::CoordinatorClient;
use argosy_proto::coordinator::{ListWatchUsageRequest, WatchUsage};
use argosy_service::Dialer;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use crate::budgets::budgets;
use crate::coordinator::Coordinator;
use crate::grpc::LARGEST_MESSAGE;
use crate::overview::{self, Overview};
use crate::{fleet, page, why};

/// Answers with an [`Overview`].
pub const SHARDS_PATH: &str = "/api/v1/shards";
/// Followed by `/NAMESPACE/NAME`, answers with a list of [`why::Refresh`].
pub const REFRESHES_PATH: &str = "/api/v1/refreshes";
/// Answers with a [`why::Ranking`].
pub const NOISE_PATH: &str = "/api/v1/noise";

const LEADER_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) type Refusal = (StatusCode, &'static str);
pub(crate) const NOT_READ_YET: Refusal =
    (StatusCode::SERVICE_UNAVAILABLE, "the control cluster has not been read yet\n");

pub(crate) fn routes(coordinator: Arc<Coordinator>, control: Client, dialer: Dialer, hosts: Vec<String>) -> Router {
    let fleet = fleet::routes(coordinator.clone(), control);
    let router = Router::new()
        .route("/api/v1/watches", get(watches))
        .route(SHARDS_PATH, get(shards))
        .route(&format!("{REFRESHES_PATH}/{{namespace}}/{{name}}"), get(refreshes))
        .route(NOISE_PATH, get(noise))
        .route(&format!("{}/{{namespace}}/{{name}}", crate::DIFF_PATH), get(crate::diff::serve))
        .with_state((coordinator, dialer));
    router
        .merge(fleet)
        .layer(middleware::map_response(masking::mask_response))
        .merge(page::routes())
        .layer(middleware::from_fn(conditional::answer))
        .layer(middleware::map_response(page::confine))
        .layer(middleware::from_fn_with_state(Arc::from(hosts), check_host))
}

async fn shards(State((coordinator, dialer)): State<(Arc<Coordinator>, Dialer)>) -> Result<Json<Overview>, Refusal> {
    let (mut overview, usage) = survey(&coordinator, &dialer).await?;
    if let Some(usage) = usage {
        overview.set_watches(usage);
    }
    Ok(Json(overview))
}

async fn watches(State((coordinator, dialer)): State<(Arc<Coordinator>, Dialer)>) -> Result<Response, Refusal> {
    let (_, usage) = survey(&coordinator, &dialer).await?;
    let usage = usage.ok_or((StatusCode::SERVICE_UNAVAILABLE, "no leading coordinator answers\n"))?;
    let config = coordinator.fleet.config().ok_or(NOT_READ_YET)?;
    Ok(Json(budgets(usage, &config.settings.watch_limits)).into_response())
}

/// Only the leader knows the watches, so a standby asks it.
async fn survey(coordinator: &Coordinator, dialer: &Dialer) -> Result<(Overview, Option<Vec<WatchUsage>>), Refusal> {
    let (overview, usage) = {
        let state = coordinator.state.lock();
        state.leader.census().ok_or(NOT_READ_YET)?;
        (Overview::of(&state), overview::watch_usage(&state))
    };
    let usage = match (usage, &overview.leader) {
        (None, Some(leader)) => ask_leader(dialer, leader).await.ok(),
        (usage, _) => usage,
    };
    Ok((overview, usage))
}

async fn refreshes(
    State((coordinator, dialer)): State<(Arc<Coordinator>, Dialer)>,
    Path((namespace, name)): Path<(String, String)>,
) -> Response {
    match why::refreshes(&coordinator, &dialer, namespace, name).await {
        Ok(refreshes) => Json(refreshes).into_response(),
        Err(silent) => why::ownerless(&silent).into_response(),
    }
}

async fn noise(State((coordinator, dialer)): State<(Arc<Coordinator>, Dialer)>) -> Json<why::Ranking> {
    Json(why::ranking(&coordinator, &dialer).await)
}

async fn ask_leader(dialer: &Dialer, address: &str) -> anyhow::Result<Vec<WatchUsage>> {
    let mut client = CoordinatorClient::new(dialer.traced_channel(address)?).max_decoding_message_size(LARGEST_MESSAGE);
    let reply = tokio::time::timeout(LEADER_TIMEOUT, client.list_watch_usage(ListWatchUsageRequest {})).await??;
    Ok(reply.into_inner().usage)
}

/// A web page can point a name of its own at loopback, and so have a browser read this API for it.
async fn check_host(State(hosts): State<Arc<[String]>>, request: Request, next: Next) -> Response {
    if request.headers().get(HOST).and_then(|host| host.to_str().ok()).is_some_and(|host| is_ours(host, &hosts)) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "this host name is not in the coordinator's --api-hosts\n").into_response()
    }
}

fn is_ours(header: &str, hosts: &[String]) -> bool {
    let Ok(authority) = header.parse::<Authority>() else { return false };
    let host = authority.host();
    // A name may be listed as a browser shows it, with a port.
    let mut names = hosts.iter().filter_map(|name| name.trim().split(':').next()).chain(["localhost"]);
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.any(|name| name.eq_ignore_ascii_case(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_and_listed_names_are_ours() {
        let hosts = ["argosy.example.com".to_owned(), "fleet.example.com:8443".to_owned()];
        assert!(is_ours("fleet.example.com:8443", &hosts));
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7422", "[::1]:7422", "Argosy.example.com:443"] {
            assert!(is_ours(host, &hosts), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com", "localhost@example.com"] {
            assert!(!is_ours(host, &hosts), "{host}");
        }
    }
}
