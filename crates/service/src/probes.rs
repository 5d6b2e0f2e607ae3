//! `/healthz`, `/readyz` and `/metrics`.

use axum::{Router, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Whether the service can do its job, as `/readyz` and gRPC's health service report it. It starts as not ready.
#[derive(Clone, Debug, Default)]
pub struct Readiness(watch::Sender<bool>);

impl Readiness {
    pub fn set(&self, ready: bool) {
        self.0.send_if_modified(|current| std::mem::replace(current, ready) != ready);
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<bool> {
        self.0.subscribe()
    }
}

pub(crate) fn routes(readiness: Readiness, shutdown: CancellationToken) -> Router {
    let ready = move || async move {
        if *readiness.0.borrow() && !shutdown.is_cancelled() {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
        }
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics))
}

async fn metrics() -> impl IntoResponse {
    prometheus::TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .map(|text| ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
