//! One connection, in HTTP/2 or HTTP/1.1, and the task that keeps it.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prometheus::{IntGauge, register_int_gauge};
use rustls::sign::CertifiedKey;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    body::{Body, Incoming},
    route::{Io, Protocol},
};
use crate::Error;

const PING_INTERVAL: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the idle limit of common load balancers, which may drop a connection without a word.
const IDLE_LIMIT: Duration = Duration::from_secs(45);

/// A request that is given up after waiting this long casts doubt on its connection. A Lease's renewal cannot wait for
/// the pings to settle that, so further requests take another.
const DOUBT_AFTER: Duration = Duration::from_secs(1);

/// The connection's window covers the windows of all its streams, so unread streams cannot stall the others.
const MOST_STREAMS: usize = 250;
const CONNECTION_WINDOW: u32 = 1 << 30;

static OPEN: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("argosy_kubernetes_connections", "Open connections to API servers").expect("a valid metric")
});

/// Watches and other requests never share a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Requests,
    Watches,
}

impl Lane {
    /// What an unread reply may hold in memory. Lists need a wide one to be quick from far away.
    fn stream_window(self) -> u32 {
        match self {
            Self::Requests => 4 << 20,
            Self::Watches => 512 << 10,
        }
    }
}

/// A request that got no complete answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// No connection or credential was to be had, or time ran out.
    #[error(transparent)]
    Final(Error),
    /// The server did not act on it.
    #[error(transparent)]
    NotSent(Error),
    /// The connection broke, before or after the server acted.
    #[error(transparent)]
    Interrupted(Error),
}

impl From<Failure> for Error {
    fn from((Failure::Final(error) | Failure::NotSent(error) | Failure::Interrupted(error)): Failure) -> Self {
        error
    }
}

enum Sender {
    Http1(Mutex<http1::SendRequest<Full<Bytes>>>),
    Http2(h2::client::SendRequest<Bytes>),
}

pub(super) struct Connection {
    sender: Sender,
    identity: Option<Arc<CertifiedKey>>,
    usage: Arc<Mutex<Usage>>,
    /// The pool's token, which ends all its connections.
    generation: CancellationToken,
    closed: CancellationToken,
    _close_on_drop: DropGuard,
}

struct Usage {
    streams: usize,
    last_used: Instant,
    /// It takes no more requests.
    retired: bool,
}

impl Connection {
    /// The connection comes with its first stream reserved.
    pub(super) async fn open(
        (io, protocol): (Box<dyn Io>, Protocol),
        lane: Lane,
        identity: Option<Arc<CertifiedKey>>,
        generation: CancellationToken,
    ) -> Result<Reservation, Error> {
        let (sender, driver, mut pings) = handshake(io, protocol, lane).await?;
        let closed = generation.child_token();
        let usage = Arc::new(Mutex::new(Usage { streams: 1, last_used: Instant::now(), retired: false }));
        let connection = Arc::new(Self {
            sender,
            identity,
            usage: usage.clone(),
            generation: generation.clone(),
            closed: closed.clone(),
            _close_on_drop: closed.clone().drop_guard(),
        });
        tokio::spawn({
            let closed = closed.clone();
            async move {
                OPEN.inc();
                closed.run_until_cancelled(driver).await;
                closed.cancel();
                OPEN.dec();
            }
        });
        // The server's settings come before its first pong. From then on its stream limit is known.
        if let Some(pings) = &mut pings {
            pings.ping(h2::Ping::opaque()).await.map_err(|error| lost(&error))?;
        }
        tokio::spawn(async move {
            closed.run_until_cancelled(supervise(pings, &usage, &generation)).await;
            closed.cancel();
        });
        Ok(Reservation { connection, waiting_since: None })
    }

    pub(super) fn protocol(&self) -> Protocol {
        match self.sender {
            Sender::Http1(_) => Protocol::Http1,
            Sender::Http2(_) => Protocol::Http2,
        }
    }

    /// How many requests it can carry at once.
    pub(super) fn capacity(&self) -> usize {
        match &self.sender {
            Sender::Http1(_) => 1,
            Sender::Http2(sender) => sender.current_max_send_streams().min(MOST_STREAMS),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub(super) fn drop_pool(&self) {
        self.generation.cancel();
    }

    /// Takes a stream, if one is free and the connection was made with this client certificate.
    pub(super) fn reserve(self: &Arc<Self>, identity: Option<&CertifiedKey>) -> Option<Reservation> {
        let mut usage = self.usage.lock();
        let suits = !usage.retired
            && usage.streams < self.capacity()
            && self.identity.as_ref().map(|own| &own.cert) == identity.map(|wanted| &wanted.cert)
            && match &self.sender {
                Sender::Http1(sender) => sender.lock().is_ready(),
                // Not ready after a GOAWAY, while the streams that it has go on.
                Sender::Http2(sender) => matches!(sender.clone().ready().now_or_never(), Some(Ok(_))),
            };
        suits.then(|| {
            usage.streams += 1;
            Reservation { connection: self.clone(), waiting_since: None }
        })
    }
}

async fn handshake(
    io: Box<dyn Io>,
    protocol: Protocol,
    lane: Lane,
) -> Result<(Sender, BoxFuture<'static, ()>, Option<h2::PingPong>), Error> {
    match protocol {
        Protocol::Http1 => {
            let (sender, driver) = http1::handshake(TokioIo::new(io)).await.map_err(|error| lost(&error))?;
            Ok((Sender::Http1(Mutex::new(sender)), driver.map(drop).boxed(), None))
        }
        Protocol::Http2 => {
            let (sender, mut driver) = h2::client::Builder::new()
                .enable_push(false)
                .initial_window_size(lane.stream_window())
                .initial_connection_window_size(CONNECTION_WINDOW)
                // Cancelled requests cause these, and add up over a long life.
                .max_local_error_reset_streams(None)
                .handshake(io)
                .await
                .map_err(|error| lost(&error))?;
            let pings = driver.ping_pong();
            Ok((Sender::Http2(sender), driver.map(drop).boxed(), pings))
        }
    }
}

/// Returns when the connection is idle or dead. What killed one in silence has likely killed the rest of its pool.
async fn supervise(mut pings: Option<h2::PingPong>, usage: &Mutex<Usage>, generation: &CancellationToken) {
    loop {
        sleep(PING_INTERVAL).await;
        {
            let mut usage = usage.lock();
            if usage.streams == 0 && usage.last_used.elapsed() >= IDLE_LIMIT {
                usage.retired = true;
                return;
            }
        }
        if let Some(pings) = &mut pings
            && timeout(PING_TIMEOUT, pings.ping(h2::Ping::opaque())).await.is_err()
        {
            return generation.cancel();
        }
    }
}

/// The ways in which a connection breaks differ by chance, so they all get the same text.
pub(super) fn lost(error: &(dyn std::error::Error + 'static)) -> Error {
    tracing::debug!(%error, "lost a connection to an API server");
    Error::unreachable("the connection to the server was lost")
}

/// The right to one stream of a connection.
pub(super) struct Reservation {
    pub(super) connection: Arc<Connection>,
    waiting_since: Option<Instant>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut usage = self.connection.usage.lock();
        usage.streams -= 1;
        usage.last_used = Instant::now();
        usage.retired |= self.waiting_since.is_some_and(|since| since.elapsed() >= DOUBT_AFTER);
    }
}

impl Reservation {
    /// Takes a request with an absolute URI. Dropping the future, or the reply's body, cancels it.
    pub(super) async fn send(mut self, request: Request<Bytes>) -> Result<Response<Body>, Failure> {
        self.waiting_since = Some(Instant::now());
        let response = match &self.connection.sender {
            Sender::Http1(sender) => send_http1(sender, request).await?.map(Incoming::Http1),
            Sender::Http2(sender) => send_http2(sender.clone(), request).await?.map(Incoming::Http2),
        };
        self.waiting_since = None;
        Ok(response.map(|incoming| Body { incoming, reservation: self }))
    }
}

/// HTTP/1.1 wants the host in a header, and only the path in the request's line.
pub(super) fn in_origin_form(mut request: Request<Bytes>) -> Request<Bytes> {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    if let Some(host) = uri.authority.and_then(|authority| HeaderValue::from_str(authority.as_str()).ok()) {
        request.headers_mut().insert(header::HOST, host);
    }
    *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
    request
}

async fn send_http1(
    sender: &Mutex<http1::SendRequest<Full<Bytes>>>,
    request: Request<Bytes>,
) -> Result<Response<hyper::body::Incoming>, Failure> {
    let response = sender.lock().try_send_request(in_origin_form(request).map(Full::new));
    response.await.map_err(|mut failure| match failure.take_message() {
        Some(_) => Failure::NotSent(lost(&failure.into_error())),
        None => Failure::Interrupted(lost(&failure.into_error())),
    })
}

async fn send_http2(
    sender: h2::client::SendRequest<Bytes>,
    request: Request<Bytes>,
) -> Result<Response<h2::RecvStream>, Failure> {
    let (mut head, body) = request.into_parts();
    if !body.is_empty() {
        head.headers.insert(header::CONTENT_LENGTH, body.len().into());
    }
    let not_sent = |error: h2::Error| Failure::NotSent(lost(&error));
    let mut sender = sender.ready().await.map_err(not_sent)?;
    let (response, mut stream) =
        sender.send_request(Request::from_parts(head, ()), body.is_empty()).map_err(not_sent)?;
    if !body.is_empty() {
        // If this fails the stream is closed, and the response tells why.
        stream.send_data(body, true).ok();
    }
    response.await.map_err(|error| {
        // A GOAWAY fails only the streams past the last one that the server took up (RFC 9113, 8.7).
        let graceful = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
        let unprocessed = error.is_remote() && (graceful || error.reason() == Some(h2::Reason::REFUSED_STREAM));
        if unprocessed { not_sent(error) } else { Failure::Interrupted(lost(&error)) }
    })
}
