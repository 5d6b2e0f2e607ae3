//! A repository as one set of credentials sees it.
//!
//! The mirror is shared by all credentials, so nothing is read from it until these have listed the repository.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gix::ObjectId;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::Client;
use super::commit::Commit;
use super::listing::{self, Found, Listing};
use super::{Remotes, Repositories};
use crate::failure::{Cause, Failure, Result};
use crate::tree::Snapshot;

/// How long a listing proves that its credentials may read the repository.
const ADMISSION: Duration = Duration::from_secs(3600);
/// How long a failed listing answers callers that accept an old one.
const FAILURE_AGE: Duration = Duration::from_secs(1);

pub(crate) struct Remote {
    pub(super) client: Arc<Client>,
    /// For submodules.
    others: Weak<Remotes>,
    state: Mutex<State>,
    listing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// Forgotten when the repository refuses the credentials, kept while it is away.
    listed: Option<Listed>,
    /// With the time at which it ended, if the latest listing failed.
    failed: Option<(Instant, Failure)>,
}

#[derive(Clone)]
struct Listed {
    began: Instant,
    refs: Arc<Listing>,
}

/// Which listings are recent enough for one request.
#[derive(Clone, Copy)]
pub(crate) struct Freshness {
    asked: Instant,
    max_age: Duration,
}

impl Freshness {
    pub(crate) fn within(max_age: Duration) -> Self {
        Self { asked: Instant::now(), max_age }
    }

    pub(crate) fn accepts(self, began: Instant) -> bool {
        self.asked.saturating_duration_since(began) <= self.max_age
    }
}

impl State {
    fn answer(&self, Freshness { asked, max_age }: Freshness) -> Option<Result<Listed>> {
        match (&self.listed, &self.failed) {
            (Some(listed), _) if asked.saturating_duration_since(listed.began) <= max_age => Some(Ok(listed.clone())),
            (_, Some((ended, failure))) if asked.saturating_duration_since(*ended) <= max_age.min(FAILURE_AGE) => {
                Some(Err(failure.clone()))
            }
            _ => None,
        }
    }
}

impl Remote {
    pub(super) fn new(client: Client, others: Weak<Remotes>) -> Self {
        Self { client: Arc::new(client), others, state: Mutex::default(), listing: tokio::sync::Mutex::default() }
    }

    /// The commit that a `targetRevision` means, and when the listing that says so began, if one was needed.
    pub(crate) async fn resolve(
        self: &Arc<Self>,
        revision: &str,
        tag_prefix: &str,
        freshness: Freshness,
    ) -> Result<(ObjectId, Option<Instant>)> {
        if let Some(commit) = listing::commit_id(revision) {
            return Ok((commit, None));
        }
        let Listed { began, refs } = self.list(freshness).await?;
        let commit = match refs.find(revision, tag_prefix)? {
            Found::Commit(commit) => commit,
            Found::Abbreviation(prefix) => self.client.mirror().expand(&self.client, prefix).await?,
        };
        Ok((commit, Some(began)))
    }

    /// The branch that HEAD named in the latest listing.
    pub(crate) fn default_branch(&self) -> Option<String> {
        self.state.lock().listed.as_ref()?.refs.default_branch.clone()
    }

    /// The files of a revision that `resolve` gave.
    pub(crate) async fn snapshot(self: &Arc<Self>, revision: &str) -> Result<Snapshot> {
        let commit = listing::commit_id(revision).ok_or_else(|| listing::unknown(revision))?;
        Ok(self.open(commit).await?.into())
    }

    /// The repository of one of this one's submodules.
    pub(super) async fn submodule(&self, url: &str) -> Result<Arc<Self>> {
        let remotes = self.others.upgrade().ok_or_else(|| Failure::outage("the repo-server is stopping"))?;
        Repositories { host: self.client.host.clone(), remotes }.remote(&self.client.submodule(url)?).await
    }

    pub(super) async fn open(self: &Arc<Self>, commit: ObjectId) -> Result<Commit> {
        match self.list(Freshness::within(ADMISSION)).await {
            Ok(_) => {}
            Err(failure) if failure.cause == Cause::Outage && self.state.lock().listed.is_some() => {}
            Err(failure) => return Err(failure),
        }
        let mirror = self.client.mirror();
        let commit = mirror.expand(&self.client, commit.into()).await?;
        Commit::read(self.clone(), mirror, commit)
    }

    async fn list(self: &Arc<Self>, freshness: Freshness) -> Result<Listed> {
        if let Some(answer) = self.state.lock().answer(freshness) {
            return answer;
        }
        // A task of its own, so that a caller who gives up does not end the listing that others wait for.
        let remote = self.clone();
        tokio::spawn(async move { remote.list_in_turn(freshness).await }).await?
    }

    async fn list_in_turn(&self, freshness: Freshness) -> Result<Listed> {
        let _turn = self.listing.lock().await;
        if let Some(answer) = self.state.lock().answer(freshness) {
            return answer;
        }
        let began = Instant::now();
        let outcome = self.client.list().await.and_then(|output| Listing::parse(&output));
        let outcome = outcome.map(|refs| Listed { began, refs: Arc::new(refs) });
        let mut state = self.state.lock();
        match &outcome {
            Ok(listed) => {
                if state.failed.take().is_some() {
                    tracing::info!(repository = self.client.url(), "the repository answers again");
                }
                state.listed = Some(listed.clone());
            }
            Err(failure) => {
                if state.failed.replace((Instant::now(), failure.clone())).is_none() {
                    tracing::warn!(repository = self.client.url(), %failure, "cannot list the repository");
                }
                if failure.cause != Cause::Outage {
                    state.listed = None;
                }
            }
        }
        outcome
    }
}
