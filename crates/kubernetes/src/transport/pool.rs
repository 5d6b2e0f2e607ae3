//! Connections to one server. A request never waits for a stream: when all are taken, another connection opens.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;
use rustls::sign::CertifiedKey;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    body::Body,
    connection::{Connection, Failure, Lane, Reservation},
    route::{Protocol, Route},
};
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Pool {
    route: Arc<Route>,
    state: Mutex<State>,
    /// For each lane: held while a connection opens, with the last failure to open one.
    opening: [tokio::sync::Mutex<Option<(Instant, Error)>>; 2],
}

#[derive(Default)]
struct State {
    connections: Vec<(Lane, Arc<Connection>)>,
    /// Cancelled to close all connections at once.
    generation: CancellationToken,
    /// The protocol and the capacity of the newest connection.
    offered: Option<(Protocol, usize)>,
}

impl Pool {
    pub(crate) fn new(route: Arc<Route>) -> Self {
        Self { route, state: Mutex::default(), opening: Default::default() }
    }

    pub(crate) fn route(&self) -> &Arc<Route> {
        &self.route
    }

    /// Whether the server is known to speak HTTP/2, whose pings find a dead connection.
    pub(crate) fn has_pings(&self) -> bool {
        matches!(self.state.lock().offered, Some((Protocol::Http2, _)))
    }

    pub(crate) async fn send(
        &self,
        lane: Lane,
        identity: Option<&Arc<CertifiedKey>>,
        request: Request<Bytes>,
    ) -> Result<Response<Body>, Failure> {
        let reservation = match self.reserve(lane, identity) {
            Some(reservation) => reservation,
            // Boxed, so that the size of a TLS handshake is not part of every request.
            None => Box::pin(self.grow(lane, identity)).await.map_err(Failure::Final)?,
        };
        reservation.send(request).await
    }

    fn reserve(&self, lane: Lane, identity: Option<&Arc<CertifiedKey>>) -> Option<Reservation> {
        let mut state = self.state.lock();
        state.connections.retain(|(_, connection)| !connection.is_closed());
        let mut in_lane = state.connections.iter().filter(|(its_lane, _)| *its_lane == lane);
        in_lane.find_map(|(_, connection)| connection.reserve(identity.map(Arc::as_ref)))
    }

    /// Requests that arrive together share one new connection, or its failure.
    async fn grow(&self, lane: Lane, identity: Option<&Arc<CertifiedKey>>) -> Result<Reservation, Error> {
        let asked = Instant::now();
        let mut last_failure = self.opening[lane as usize].lock().await;
        if let Some(reservation) = self.reserve(lane, identity) {
            return Ok(reservation);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        let nothing_to_share = matches!(self.state.lock().offered, Some((_, 1)));
        if nothing_to_share {
            drop(last_failure);
            return self.open(lane, identity).await;
        }
        self.open(lane, identity).await.inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))
    }

    async fn open(&self, lane: Lane, identity: Option<&Arc<CertifiedKey>>) -> Result<Reservation, Error> {
        let opening = async {
            let stream = self.route.connect(identity.cloned()).await?;
            Connection::open(stream, lane, identity.cloned(), self.generation()).await
        };
        let reservation = timeout(CONNECT_TIMEOUT, opening).await.map_err(|_| {
            Error::unreachable(format!("cannot connect to {}: no answer within {CONNECT_TIMEOUT:?}", self.route.base()))
        })??;
        let connection = reservation.connection.clone();
        let mut state = self.state.lock();
        state.offered = Some((connection.protocol(), connection.capacity()));
        state.connections.push((lane, connection));
        Ok(reservation)
    }

    fn generation(&self) -> CancellationToken {
        let mut state = self.state.lock();
        if state.generation.is_cancelled() {
            state.generation = CancellationToken::new();
        }
        state.generation.clone()
    }
}
