//! The kinds that a cluster serves. There is no watch on CRDs: discovery is revalidated when there is a reason to.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_kubernetes::{Client, Discovery, Error, discover};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::inbox::{Cause, Inbox};

/// A failure is the answer for this long, so that a dead cluster is not asked once for each application.
const FAILURE_STANDS: Duration = Duration::from_secs(1);

pub(crate) struct Catalog {
    client: Client,
    state: Mutex<State>,
    asking: tokio::sync::Mutex<()>,
    _poller: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    known: Option<Arc<Discovery>>,
    /// When the latest successful request was sent.
    asked_at: Option<Instant>,
    failure: Option<(Instant, Error)>,
    listeners: HashMap<u64, (Arc<Inbox>, Interest)>,
}

/// Why a view wants to hear of a change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interest {
    /// It waits for a kind. As long as one does, discovery is polled.
    Awaiting,
    /// Its chart reads the cluster's capabilities, or its kind may be going away.
    Affected,
}

impl Catalog {
    pub(super) fn new(client: Client, config: watch::Receiver<Arc<Config>>) -> Arc<Self> {
        Arc::new_cyclic(|catalog| Self {
            client,
            state: Mutex::default(),
            asking: tokio::sync::Mutex::new(()),
            _poller: AbortOnDropHandle::new(tokio::spawn(poll(catalog.clone(), config))),
        })
    }

    /// What is known, however old.
    pub(crate) async fn current(&self) -> Result<Arc<Discovery>, Error> {
        match self.known() {
            Some(known) => Ok(known),
            None => self.revalidate(Duration::MAX).await,
        }
    }

    /// An answer that was asked for at most `max_age` before this call. Concurrent callers share one request.
    pub(crate) async fn revalidate(&self, max_age: Duration) -> Result<Arc<Discovery>, Error> {
        let called = Instant::now();
        let _asking = self.asking.lock().await;
        let previous = {
            let state = self.state.lock();
            match (&state.failure, &state.known, state.asked_at) {
                (Some((at, error)), ..) if called.duration_since(*at) < FAILURE_STANDS => return Err(error.clone()),
                (_, Some(known), Some(at)) if called.duration_since(at) <= max_age => return Ok(known.clone()),
                _ => state.known.clone(),
            }
        };
        let asked_at = Instant::now();
        let answer = discover(&self.client, previous.as_ref()).await;
        let mut state = self.state.lock();
        state.failure = answer.as_ref().err().map(|error| (Instant::now(), error.clone()));
        let discovery = answer?;
        (state.known, state.asked_at) = (Some(discovery.clone()), Some(asked_at));
        if previous.is_some_and(|previous| !Arc::ptr_eq(&previous, &discovery)) {
            state.listeners.values().for_each(|(inbox, _)| inbox.wake(Cause::Cluster));
        }
        Ok(discovery)
    }

    pub(super) fn listen(&self, view: u64, inbox: &Arc<Inbox>, interest: Option<Interest>) {
        let listeners = &mut self.state.lock().listeners;
        match interest {
            Some(interest) => listeners.insert(view, (inbox.clone(), interest)),
            None => listeners.remove(&view),
        };
    }

    pub(super) fn known(&self) -> Option<Arc<Discovery>> {
        self.state.lock().known.clone()
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.state.lock().failure.as_ref().map(|(_, error)| error.to_string())
    }

    pub(super) fn answers(&self) -> bool {
        let state = self.state.lock();
        state.known.is_some() && state.failure.is_none()
    }
}

async fn poll(catalog: Weak<Catalog>, config: watch::Receiver<Arc<Config>>) {
    loop {
        super::poll_pause(config.clone()).await;
        let interval = config.borrow().settings.watch_limits.poll_interval;
        let Some(catalog) = catalog.upgrade() else { continue };
        let awaited = catalog.state.lock().listeners.values().any(|(_, interest)| *interest == Interest::Awaiting);
        if awaited {
            // Those who wait learn of a failure from their own kinds.
            let _ = catalog.revalidate(interval / 2).await;
        }
    }
}
