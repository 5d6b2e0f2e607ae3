//! Keeps the store of one kind current: by a watch if the budget grants one, or else by polling.

use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_kubernetes::{Client, Error, ErrorKind, Resource, Selector, WatchEvent};
use argosy_model::resource::GroupKind;
use argosy_service::Backoff;
use futures::StreamExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Catalog;
use super::store::{Sketches, Store, version_of};
use super::{Cluster, poll_pause};
use crate::budget::{Permit, Ticket, WatchKey};
use crate::metrics::METRICS;
use crate::trouble::{Trouble, is_outage};

const RECONNECT: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
/// After a refusal, which takes a person to mend.
const RETRY: Backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(20));
/// An API server that is starting refuses everybody, until it has read its roles.
const STARTING: Duration = Duration::from_secs(10);
/// A watch that has lasted this long was not part of a loop of failures.
const STEADY: Duration = Duration::from_secs(10);

/// A kind, in one namespace or in all.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Scope {
    pub(super) resource: Resource,
    pub(super) namespace: Option<String>,
}

/// Its watch closes when it is dropped.
pub(super) struct Feed {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    scope: Arc<Scope>,
    store: Mutex<Store>,
    state: watch::Sender<State>,
    /// How many lists have been asked for, the first included.
    wanted: watch::Sender<u64>,
    ticket: Ticket,
}

#[derive(Default)]
struct State {
    /// The value of `wanted` when the latest list began that has ended, well or badly.
    served: u64,
    watching: bool,
    /// When the store was last known to be current, or else when it was made.
    confirmed_at: Option<Instant>,
    failure: Option<Failure>,
}

struct Failure {
    error: Error,
    since: Instant,
    /// Whether some application has met it, and so must hear of its end.
    noticed: bool,
}

impl Feed {
    pub(super) fn start(cluster: &Cluster, scope: &Scope, sketches: Option<Sketches>) -> Self {
        let Resource { group, version, kind, plural, .. } = scope.resource.clone();
        let mut store = Store::new(GroupKind::new(&group, &kind), cluster.lens.clone());
        store.sketches = sketches;
        let shared = Arc::new(Shared {
            scope: Arc::new(scope.clone()),
            store: Mutex::new(store),
            state: watch::Sender::new(State { confirmed_at: Some(Instant::now()), ..State::default() }),
            wanted: watch::Sender::new(1),
            ticket: cluster
                .budget
                .demand(&cluster.server, WatchKey { group, version, plural, namespace: scope.namespace.clone() }),
        });
        let task = Task {
            wanted: shared.wanted.subscribe(),
            shared: shared.clone(),
            server: cluster.server.clone(),
            client: cluster.client.clone(),
            catalog: cluster.catalog.clone(),
            config: cluster.config.clone(),
            backoff: RECONNECT,
            retry: RETRY,
            refused_since: None,
            announced: false,
        };
        Self { shared, _task: AbortOnDropHandle::new(tokio::spawn(task.run())) }
    }

    pub(super) fn scope(&self) -> &Arc<Scope> {
        &self.shared.scope
    }

    pub(super) fn resource(&self) -> &Resource {
        &self.shared.scope.resource
    }

    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        self.shared.store.lock()
    }

    /// Tells the budget how much a watch would be worth.
    pub(super) fn weigh(&self) {
        let weight = self.store().weight();
        self.shared.ticket.set_objects(weight);
    }

    /// Waits until the store can be read. With `fresh`, a kind that is not being watched is listed anew.
    pub(super) async fn ready(&self, fresh: bool) -> Result<(), Trouble> {
        let Shared { state, wanted, scope, .. } = &*self.shared;
        let mut needed = 1;
        let is_idle = |state: &State| !state.watching && state.served > 0;
        if fresh && is_idle(&state.borrow()) {
            wanted.send_modify(|wanted| {
                *wanted += 1;
                needed = *wanted;
            });
        }
        let _ = state.subscribe().wait_for(|state| state.served >= needed || state.watching).await;
        let mut trouble = None;
        state.send_if_modified(|state| {
            if let Some(failure) = &mut state.failure {
                failure.noticed = true;
                let met = Trouble::of_cluster(&format!("list {}", scope.resource), &failure.error);
                trouble = Some(Trouble { away_since: met.away_since.and(Some(failure.since)), ..met });
            }
            false
        });
        trouble.map_or(Ok(()), Err)
    }

    pub(super) fn answers(&self) -> bool {
        let state = self.shared.state.borrow();
        let refused =
            |failure: &Failure| matches!(failure.error.kind(), ErrorKind::Unreachable | ErrorKind::Unauthorized);
        state.served > 0 && !state.failure.as_ref().is_some_and(refused)
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.shared.state.borrow().failure.as_ref().map(|failure| failure.error.to_string())
    }

    pub(super) fn age(&self) -> Duration {
        let state = self.shared.state.borrow();
        state.confirmed_at.filter(|_| !state.watching).map(|at| at.elapsed()).unwrap_or_default()
    }
}

struct Task {
    shared: Arc<Shared>,
    wanted: watch::Receiver<u64>,
    server: String,
    client: Client,
    catalog: Arc<Catalog>,
    config: watch::Receiver<Arc<Config>>,
    backoff: Backoff,
    retry: Backoff,
    /// The first of the refusals that have followed an outage.
    refused_since: Option<Instant>,
    /// Whether the applications have been woken for the present failure.
    announced: bool,
}

impl Task {
    async fn run(mut self) {
        loop {
            let serving = *self.wanted.borrow_and_update();
            let listed = self.list().await.map_err(|error| match error.kind() {
                // The server's own trouble, such as with a conversion webhook, comes and goes like an outage.
                ErrorKind::Internal if error.code().is_some() => Error::new(ErrorKind::Unreachable, error.to_string()),
                _ => error,
            });
            match &listed {
                Ok(_) => self.recover(false),
                Err(error) => self.fail(error).await,
            }
            self.shared.state.send_modify(|state| state.served = serving);
            let delay = match listed {
                Ok(version) => self.follow(version).await,
                Err(_) if self.is_away() => self.backoff.next_delay(),
                Err(_) => self.retry.next_delay(),
            };
            self.pause(sleep(delay)).await;
        }
    }

    async fn list(&self) -> Result<String, Error> {
        let Scope { resource, namespace } = &*self.shared.scope;
        let mut listing = self.shared.store.lock().begin_list();
        let mut pages = self.client.list(resource, namespace.as_deref(), Selector::default());
        let mut version = String::new();
        while let Some(page) = pages.next().await.transpose()? {
            for item in &page.items {
                self.shared.store.lock().listed(&mut listing, item).map_err(unreadable)?;
                tokio::task::consume_budget().await;
            }
            version = page.resource_version;
        }
        self.shared.store.lock().end_list(&listing, version_of(&version));
        Ok(version)
    }

    /// Returns when it is time to list again, with how long to wait first.
    async fn follow(&mut self, version: String) -> Duration {
        let shared = self.shared.clone();
        let next_poll = poll_pause(self.config.clone());
        let permit = tokio::select! {
            permit = shared.ticket.permit(), if shared.scope.resource.watchable => permit,
            () = self.pause(next_poll) => {
                self.backoff.reset();
                return Duration::ZERO;
            }
        };
        let ended = self.watch(&permit, version).await;
        drop(permit);
        self.stop_watching();
        match ended {
            None => Duration::ZERO,
            // The server lets us list but not watch.
            Some(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Invalid) && !self.is_away() => {
                self.pause(poll_pause(self.config.clone())).await;
                Duration::ZERO
            }
            Some(_) => self.backoff.next_delay(),
        }
    }

    /// Goes on through outages, until the permit is revoked or only a list can help.
    async fn watch(&mut self, permit: &Permit, version: String) -> Option<Error> {
        let Scope { resource, namespace } = Scope::clone(&self.shared.scope);
        let events = METRICS.cluster_events.with_label_values(&[&self.server, &resource.group, &resource.kind]);
        let mut watch = self.client.watch(&resource, namespace.as_deref(), Selector::default(), version);
        let watching = async {
            loop {
                let started = Instant::now();
                let mut outcome = watch.established().await;
                if outcome.is_ok() {
                    self.recover(true);
                }
                while outcome.is_ok() {
                    outcome = match watch.next().await? {
                        Ok(WatchEvent::Applied(json)) => {
                            self.shared.store.lock().watched(&json, false).map_err(unreadable)
                        }
                        Ok(WatchEvent::Deleted(json)) => {
                            self.shared.store.lock().watched(&json, true).map_err(unreadable)
                        }
                        Err(error) => Err(error),
                    };
                    events.inc_by(outcome.is_ok().into());
                    tokio::task::consume_budget().await;
                }
                if self.stop_watching() && started.elapsed() > STEADY {
                    self.backoff.reset();
                }
                let error = outcome.err()?;
                if error.kind() != ErrorKind::Unreachable {
                    return Some(error);
                }
                self.fail(&error).await;
                let delay = self.backoff.next_delay();
                self.pause(sleep(delay)).await;
                if *self.wanted.borrow() > self.shared.state.borrow().served {
                    return None;
                }
                watch.resume();
            }
        };
        tokio::select! {
            () = permit.revoked() => None,
            ended = watching => ended,
        }
    }

    /// Ends early if someone needs a list.
    async fn pause(&mut self, delay: impl Future<Output = ()>) {
        let served = self.shared.state.borrow().served;
        tokio::select! {
            () = delay => {}
            _ = self.wanted.wait_for(|wanted| *wanted > served) => {}
        }
    }

    fn is_away(&self) -> bool {
        self.shared.state.borrow().failure.as_ref().is_some_and(|failure| is_outage(&failure.error))
    }

    fn stop_watching(&self) -> bool {
        self.shared.state.send_if_modified(|state| {
            state.confirmed_at = if state.watching { Some(Instant::now()) } else { state.confirmed_at };
            std::mem::take(&mut state.watching)
        })
    }

    /// An outage wakes the applications only once it has outlasted its grace.
    async fn fail(&mut self, error: &Error) {
        if is_outage(error) {
            self.refused_since = None;
        } else if self.is_away() && self.refused_since.get_or_insert_with(Instant::now).elapsed() < STARTING {
            return;
        }
        let grace = self.config.borrow().settings.outage_grace;
        let mut due = false;
        self.shared.state.send_modify(|state| {
            let (since, noticed) = state.failure.take().map_or((Instant::now(), false), |old| (old.since, old.noticed));
            due = state.served > 0 && (!is_outage(error) || since.elapsed() >= grace);
            state.failure = Some(Failure { error: error.clone(), since, noticed });
        });
        let kind_is_gone = error.kind() == ErrorKind::NotFound;
        if kind_is_gone {
            let _ = self.catalog.revalidate(Duration::from_millis(200)).await;
        }
        if (due || kind_is_gone) && !std::mem::replace(&mut self.announced, true) {
            if !kind_is_gone {
                tracing::warn!(cluster = self.server, kind = %self.shared.scope.resource, %error, "cannot follow a kind");
            }
            self.shared.store.lock().wake_all();
        }
    }

    fn recover(&mut self, watching: bool) {
        let mut failure = None;
        self.shared.state.send_modify(|state| {
            failure = state.failure.take();
            (state.watching, state.confirmed_at) = (watching, Some(Instant::now()));
        });
        self.announced = false;
        self.retry.reset();
        if failure.is_some_and(|failure| failure.noticed) {
            self.shared.store.lock().wake_all();
        }
    }
}

/// Serde's own message may quote a Secret.
pub(crate) fn unreadable(error: serde_json::Error) -> Error {
    Error::new(
        ErrorKind::Internal,
        format!("the server sent an object that cannot be read (at column {})", error.column()),
    )
}
