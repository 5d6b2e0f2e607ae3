//! A reply's body, in either protocol.

use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use hyper::body::Body as _;

use super::connection::{Failure, Reservation, lost};
use crate::{Error, ErrorKind};

const BODY_LIMIT: usize = 512 << 20;

pub(super) enum Incoming {
    Http1(hyper::body::Incoming),
    Http2(h2::RecvStream),
}

/// A reply's body. It holds its stream until it is dropped.
pub(crate) struct Body {
    pub(super) incoming: Incoming,
    pub(super) reservation: Reservation,
}

impl Body {
    pub(crate) fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        Poll::Ready(match &mut self.incoming {
            Incoming::Http1(body) => {
                let frame = ready!(std::pin::Pin::new(body).poll_frame(context)).transpose();
                frame.map(|frame| frame.and_then(|frame| frame.into_data().ok())).map_err(|error| lost(&error))
            }
            Incoming::Http2(stream) => {
                let chunk = ready!(stream.poll_data(context)).transpose().map_err(|error| lost(&error))?;
                stream.flow_control().release_capacity(chunk.as_ref().map_or(0, Bytes::len)).ok();
                Ok(chunk)
            }
        })
    }

    pub(crate) async fn collect(mut self) -> Result<Bytes, Failure> {
        let mut whole = BytesMut::new();
        while let Some(chunk) = std::future::poll_fn(|cx| self.poll_chunk(cx)).await.map_err(Failure::Interrupted)? {
            if whole.len() + chunk.len() > BODY_LIMIT {
                return Err(Failure::Final(Error::new(ErrorKind::Internal, "the server's reply is over 512 MiB")));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.freeze())
    }

    /// Closes every connection of the pool, for a reader that has found this one dead.
    pub(crate) fn drop_pool(&self) {
        self.reservation.connection.drop_pool();
    }
}
