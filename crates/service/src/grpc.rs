//! The gRPC server, with the standard health and reflection services.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tonic::{service::Routes, transport::Server};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Readiness, tls::Tls, traces::Traced};

pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(10);
pub(crate) const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// The connection's window is many times a stream's, so that unread streams do not stall the others.
pub(crate) const STREAM_WINDOW: u32 = 1 << 20;
pub(crate) const CONNECTION_WINDOW: u32 = 1 << 30;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const CONCURRENT_HANDSHAKES: usize = 256;

/// Serves until `close` is cancelled and the calls in progress have ended.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    routes: Routes,
    health: HealthReporter,
    close: CancellationToken,
) -> anyhow::Result<()> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(argosy_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let health = tonic_health::server::HealthService::from_health_reporter(health);
    let server = Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .layer(tower::layer::layer_fn(Traced::server))
        .add_routes(routes)
        .add_service(tonic_health::pb::health_server::HealthServer::new(health))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);

    let (connections, close) = (connections(listener), close.cancelled_owned());
    match tls {
        None => server.serve_with_incoming_shutdown(connections.map(Ok::<_, Infallible>), close).await?,
        Some(tls) => {
            let admitted = connections
                .map(move |stream| admit(tls.clone(), stream))
                .buffer_unordered(CONCURRENT_HANDSHAKES)
                .filter_map(std::future::ready);
            server.serve_with_incoming_shutdown(admitted.map(Ok::<_, Infallible>), close).await?;
        }
    }
    Ok(())
}

fn connections(listener: TcpListener) -> impl Stream<Item = TcpStream> {
    stream::unfold(listener, |mut listener| async {
        // Axum's accept pauses when descriptors run out, where a plain loop would spin.
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        stream.set_nodelay(true).ok();
        Some((stream, listener))
    })
}

async fn admit(tls: Arc<Tls>, stream: TcpStream) -> Option<tokio_rustls::server::TlsStream<TcpStream>> {
    let peer = stream.peer_addr().ok()?;
    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await.ok()?;
    handshake.inspect_err(|error| tracing::debug!(%peer, %error, "refused a connection")).ok()
}

/// Keeps the health service in step with `/readyz`.
pub(crate) async fn report_health(health: HealthReporter, readiness: Readiness, shutdown: CancellationToken) {
    let mut ready = readiness.subscribe();
    while !shutdown.is_cancelled() {
        let status = if *ready.borrow_and_update() { ServingStatus::Serving } else { ServingStatus::NotServing };
        health.set_service_status("", status).await;
        shutdown.run_until_cancelled(ready.changed()).await;
    }
    health.set_service_status("", ServingStatus::NotServing).await;
}
