//! Watches that renew themselves.

mod events;

use std::{
    fmt,
    ops::Range,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, Stream, future::BoxFuture};
use tokio::time::{Instant, Sleep, sleep_until};

use self::events::Decoder;
use crate::{Client, Error, ErrorKind, Resource, Selector, client::Request, resource::Target, transport::Body};

/// Seconds after which the server ends a request. They vary, so that renewals spread out.
const TIMEOUT_WITH_PINGS: Range<u64> = 300..600;
/// Without pings, a missed end is the only sign of a dead connection.
const TIMEOUT_WITHOUT_PINGS: Range<u64> = 22..30;
/// How long the server may be silent past its timeout.
const GRACE: Duration = Duration::from_secs(10);
/// An end this close to the timeout is the timeout: the server's clock started before its answer came.
const END_SLACK: Duration = Duration::from_secs(5);
/// A request that ends sooner with no progress is not renewed, since that could become a busy loop.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchEvent {
    /// Added or changed.
    Applied(Bytes),
    /// With the object's last state.
    Deleted(Bytes),
}

/// A stream of changes that goes on until its first error, and closes when it is dropped.
///
/// After [`ErrorKind::Gone`], list again. After any other error nothing is lost: wait, then [`resume`](Self::resume).
pub struct Watch {
    client: Client,
    target: Result<Target, Error>,
    /// A changed CRD ends its watches, and its objects may then differ at the same versions. Other watches end early
    /// only because the server is busy or stopping, and can go on.
    schema_can_change: bool,
    resource_version: String,
    state: State,
}

enum State {
    Closed,
    Opening(BoxFuture<'static, Result<Box<Open>, Error>>),
    Open(Box<Open>),
    Failed(Error),
}

/// One request of a watch.
struct Open {
    body: Body,
    decoder: Decoder,
    /// An end before this calls for a list.
    earliest_end: Instant,
    deadline: Pin<Box<Sleep>>,
}

impl Client {
    /// Changes after `resource_version`, which comes from a list. Nothing is sent until the watch is polled.
    pub fn watch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: impl Into<Selector>,
        resource_version: impl Into<String>,
    ) -> Watch {
        let target = resource
            .collection(namespace)
            .map(|target| target.selecting(&selector.into()).with("watch", "true").with("allowWatchBookmarks", "true"));
        // A CRD's group must have a dot.
        let schema_can_change = resource.group.contains('.');
        Watch {
            client: self.clone(),
            target,
            schema_can_change,
            resource_version: resource_version.into(),
            state: State::Closed,
        }
    }
}

impl Watch {
    /// For a reader to whom an object at a known version is never news, so that an early end needs no list.
    pub(crate) fn trust_versions(&mut self) {
        self.schema_can_change = false;
    }

    /// Waits until the server has accepted the watch. An expired version shows only afterwards, as the first item.
    pub async fn established(&mut self) -> Result<(), Error> {
        std::future::poll_fn(|context| self.poll_established(context)).await
    }

    /// The version of the last event or bookmark.
    pub fn resource_version(&self) -> &str {
        &self.resource_version
    }

    /// Lets a watch that has failed go on from its last version.
    pub fn resume(&mut self) {
        if matches!(self.state, State::Failed(_)) {
            self.state = State::Closed;
        }
    }

    fn poll_established(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            self.state = match &mut self.state {
                State::Closed => {
                    let target =
                        self.target.clone().map(|target| target.with("resourceVersion", &*self.resource_version));
                    State::Opening(Open::request(self.client.clone(), target, self.schema_can_change).boxed())
                }
                State::Opening(opening) => ready!(opening.poll_unpin(context)).map_or_else(State::Failed, State::Open),
                State::Open(_) => return Poll::Ready(Ok(())),
                State::Failed(error) => return Poll::Ready(Err(error.clone())),
            };
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<WatchEvent, Error>> {
        loop {
            let State::Open(open) = &mut self.state else {
                ready!(self.poll_established(context))?;
                continue;
            };
            if let Some(decoded) = open.decoder.next()? {
                if !self.schema_can_change && self.resource_version != decoded.resource_version {
                    open.earliest_end = Instant::now();
                }
                self.resource_version = decoded.resource_version;
                if let Some(event) = decoded.event {
                    return Poll::Ready(Ok(event));
                }
            } else if !ready!(open.poll_more(context))? {
                self.state = State::Closed;
            }
        }
    }
}

impl Open {
    async fn request(
        client: Client,
        target: Result<Target, Error>,
        schema_can_change: bool,
    ) -> Result<Box<Self>, Error> {
        let seconds = fastrand::u64(if client.has_pings() { TIMEOUT_WITH_PINGS } else { TIMEOUT_WITHOUT_PINGS });
        let body = client.open(Request::get(target?.with("timeoutSeconds", &*seconds.to_string()))).await?;
        let end = Instant::now() + Duration::from_secs(seconds);
        let deadline = Box::pin(sleep_until(end + GRACE));
        let earliest_end = if schema_can_change { end - END_SLACK } else { Instant::now() + SHORTEST_LIFE };
        Ok(Box::new(Self { body, decoder: Decoder::default(), earliest_end, deadline }))
    }

    /// Feeds the decoder. False means that the request is over and can be renewed.
    fn poll_more(&mut self, context: &mut Context<'_>) -> Poll<Result<bool, Error>> {
        let Poll::Ready(chunk) = self.body.poll_chunk(context)? else {
            ready!(self.deadline.poll_unpin(context));
            self.body.drop_pool();
            return Poll::Ready(Err(Error::unreachable("the connection to the server was lost")));
        };
        let now = Instant::now();
        Poll::Ready(match chunk {
            Some(chunk) => {
                // A reader that is behind still gets data after the timeout, and that connection is alive.
                if self.deadline.deadline() < now + GRACE {
                    self.deadline.as_mut().reset(now + GRACE);
                }
                self.decoder.feed(chunk);
                Ok(true)
            }
            None if self.decoder.is_mid_event() => Err(Error::unreachable("the watch broke off within an event")),
            None if now < self.earliest_end => Err(Error::new(ErrorKind::Gone, "the server ended the watch early")),
            None => Ok(false),
        })
    }
}

impl Stream for Watch {
    type Item = Result<WatchEvent, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if matches!(self.state, State::Failed(_)) {
            return Poll::Ready(None);
        }
        let item = ready!(self.poll_event(context));
        if let Err(error) = &item {
            self.state = State::Failed(error.clone());
        }
        Poll::Ready(Some(item))
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Watch").field("target", &self.target).finish_non_exhaustive()
    }
}
