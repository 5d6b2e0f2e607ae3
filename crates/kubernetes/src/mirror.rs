//! List, then watch, for ever.

use std::time::Duration;

use argosy_service::Backoff;
use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use tokio::time::Instant;

use crate::{Client, Error, ErrorKind, Page, Resource, Selector, Watch, WatchEvent};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// A watch that lasted this long was no part of a run of failures.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MirrorEvent {
    /// A list begins. Forget any earlier one that did not reach `ListDone`.
    Listing,
    Listed(Bytes),
    /// What was `Listed` since `Listing` is all there is.
    ListDone,
    Applied(Bytes),
    Deleted(Bytes),
    /// The view is stale until the next `ListDone`.
    Failed(Error),
}

struct Mirror {
    client: Client,
    resource: Resource,
    namespace: Option<String>,
    selector: Selector,
    trusts_versions: bool,
    backoff: Backoff,
}

enum State {
    Waiting,
    Starting,
    Listing { pages: BoxStream<'static, Result<Page, Error>>, resource_version: String },
    Opening(Watch),
    Watching { watch: Watch, since: Instant },
}

impl Client {
    /// An endless stream from which a copy of the collection can be kept. It tries again by itself after any failure.
    pub fn mirror(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: impl Into<Selector>,
    ) -> BoxStream<'static, MirrorEvent> {
        Mirror::new(self, resource, namespace, selector.into()).events()
    }

    /// As [`Self::mirror`], but goes on after a watch that the server has ended early. A busy server does that to
    /// watchers who lag, and a list of a large collection would make it busier.
    pub(crate) fn mirror_by_versions(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> BoxStream<'static, MirrorEvent> {
        Mirror { trusts_versions: true, ..Mirror::new(self, resource, namespace, Selector::default()) }.events()
    }
}

impl Mirror {
    fn new(client: &Client, resource: &Resource, namespace: Option<&str>, selector: Selector) -> Self {
        Self {
            client: client.clone(),
            resource: resource.clone(),
            namespace: namespace.map(str::to_owned),
            selector,
            trusts_versions: false,
            backoff: Backoff::new(FIRST_DELAY, LONGEST_DELAY),
        }
    }

    fn events(self) -> BoxStream<'static, MirrorEvent> {
        stream::unfold((self, State::Starting), |(mut mirror, state)| async {
            let (events, state) = mirror.step(state).await;
            Some((stream::iter(events), (mirror, state)))
        })
        .flatten()
        .boxed()
    }

    async fn step(&mut self, state: State) -> (Vec<MirrorEvent>, State) {
        let namespace = self.namespace.as_deref();
        match state {
            State::Waiting => {
                self.backoff.wait().await;
                (Vec::new(), State::Starting)
            }
            State::Starting => {
                let pages = self.client.list(&self.resource, namespace, self.selector.clone());
                (vec![MirrorEvent::Listing], State::Listing { pages, resource_version: String::new() })
            }
            State::Listing { mut pages, resource_version } => match pages.next().await {
                Some(Ok(Page { items, resource_version })) => {
                    (items.into_iter().map(MirrorEvent::Listed).collect(), State::Listing { pages, resource_version })
                }
                Some(Err(error)) => (vec![MirrorEvent::Failed(error)], State::Waiting),
                None => {
                    let mut watch =
                        self.client.watch(&self.resource, namespace, self.selector.clone(), resource_version);
                    if self.trusts_versions {
                        watch.trust_versions();
                    }
                    (vec![MirrorEvent::ListDone], State::Opening(watch))
                }
            },
            State::Opening(mut watch) => match watch.established().await {
                Ok(()) => (Vec::new(), State::Watching { watch, since: Instant::now() }),
                Err(error) => self.recover(watch, false, error),
            },
            State::Watching { mut watch, since } => match watch.next().await {
                Some(Ok(WatchEvent::Applied(object))) => {
                    (vec![MirrorEvent::Applied(object)], State::Watching { watch, since })
                }
                Some(Ok(WatchEvent::Deleted(object))) => {
                    (vec![MirrorEvent::Deleted(object)], State::Watching { watch, since })
                }
                Some(Err(error)) => self.recover(watch, since.elapsed() >= STEADY, error),
                None => (Vec::new(), State::Waiting),
            },
        }
    }

    fn recover(&mut self, mut watch: Watch, was_steady: bool, error: Error) -> (Vec<MirrorEvent>, State) {
        if was_steady {
            self.backoff.reset();
        }
        match error.kind() {
            ErrorKind::Gone => (Vec::new(), State::Waiting),
            // A single broken connection is not worth a list.
            ErrorKind::Unreachable if was_steady => {
                watch.resume();
                (Vec::new(), State::Opening(watch))
            }
            _ => (vec![MirrorEvent::Failed(error)], State::Waiting),
        }
    }
}
