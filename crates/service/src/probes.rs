//! `/healthz`, `/readyz` and `/metrics`.

use axum::{Router, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Role;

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

/// The one series that every service has from its start, so that an alert can miss it.
pub(crate) fn describe_build(role: Role) {
    let options = prometheus::Opts::new("argosy_build_info", "Which service this is, and its version");
    let options = options.const_label("component", role.name()).const_label("version", env!("CARGO_PKG_VERSION"));
    if let Ok(gauge) = prometheus::register_int_gauge!(options) {
        gauge.set(1);
    }
}

async fn metrics() -> impl IntoResponse {
    prometheus::TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .map(|text| ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
