//! What webhooks report, as the leading coordinator streams it.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use argosy_model::repository::locate;
use argosy_proto::coordinator::coordinator_client::CoordinatorClient;
use argosy_proto::coordinator::{self, Announcement, RepositoryEventKind, WatchRepositoriesRequest};
use argosy_service::{Backoff, Dialer};
use argosy_sharding::Holder;
use futures::StreamExt;
use tokio::sync::broadcast;
use tokio::time::Instant;

use super::Sources;
use super::poll::before;
use crate::membership::Membership;

/// How many events a subscriber may fall behind.
pub(super) const BACKLOG: usize = 1024;
const RETRIES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));

/// A hint that a repository is worth a look, and never more: its sender may be anybody, and it may come twice.
pub(crate) struct RepositoryEvent {
    pub details: coordinator::RepositoryEvent,
    /// What was read from the repository after this time is up to date.
    pub received: Instant,
    locations: Vec<String>,
}

impl RepositoryEvent {
    fn new(Announcement { event, age_ms }: Announcement) -> Self {
        let details = event.unwrap_or_default();
        let locations = details.urls.iter().map(|url| locate(url)).collect();
        Self { details, received: before(Instant::now(), Duration::from_millis(age_ms)), locations }
    }

    pub(crate) fn is_pull_request(&self) -> bool {
        self.details.kind() == RepositoryEventKind::PullRequest
    }

    /// Takes a URL of any transport.
    pub(crate) fn is_about(&self, url: &str) -> bool {
        self.locations.contains(&locate(url))
    }

    /// Whether a `targetRevision` of the repository may now mean another commit.
    pub(crate) fn may_move(&self, revision: &str) -> bool {
        let coordinator::RepositoryEvent { branches, default_branch, .. } = &self.details;
        let branch = ["refs/heads/", "heads/"].iter().find_map(|prefix| revision.strip_prefix(prefix));
        let follows_a_request =
            branch.is_none() && ["refs/", "pull/", "merge-requests/"].iter().any(|prefix| revision.starts_with(prefix));
        match branch.unwrap_or(revision) {
            _ if follows_a_request => true,
            _ if self.is_pull_request() => false,
            _ if branches.is_empty() => true,
            "" | "HEAD" => default_branch.is_empty() || branches.contains(default_branch),
            branch => branches.iter().any(|pushed| pushed == branch),
        }
    }
}

impl Sources {
    /// Follows the leader's stream of events until the shard stops.
    pub(crate) fn listen(&self, membership: &Membership, dialer: Dialer) {
        let leases = membership.store().watch_leader();
        let mut leaders = leases.map(|lease| lease.and_then(|lease| Some((lease.holder?, lease.address))));
        let sources = self.clone();
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let mut leader = None::<(Holder, String)>;
            loop {
                let current = leader.clone();
                let stay_connected = async {
                    match &current {
                        Some((_, address)) => sources.stay_connected(&dialer, address).await,
                        None => pending().await,
                    }
                };
                let mut others = leaders.by_ref().filter(|next| ready(*next != current));
                tokio::select! {
                    never = stay_connected => match never {},
                    Some(next) = others.next() => leader = next,
                }
            }
        }));
    }

    /// All events from now on. Those who [`Self::follow`] a revision need none: they are woken if it has moved.
    pub(crate) fn events(&self) -> broadcast::Receiver<Arc<RepositoryEvent>> {
        self.events.subscribe()
    }

    async fn stay_connected(&self, dialer: &Dialer, address: &str) -> Infallible {
        let mut backoff = RETRIES;
        loop {
            let connection = async {
                let mut client = CoordinatorClient::new(dialer.traced_channel(address)?);
                let mut stream = client.watch_repositories(WatchRepositoriesRequest {}).await?.into_inner();
                backoff.reset();
                while let Some(announcement) = stream.message().await? {
                    self.hear(announcement);
                }
                anyhow::Ok(())
            };
            // The stream of watch grants fails with this one, and warns.
            let outcome = connection.await;
            tracing::debug!(address, ?outcome, "the stream of webhooks has ended");
            backoff.wait().await;
        }
    }

    pub(super) fn hear(&self, announcement: Announcement) {
        let event = RepositoryEvent::new(announcement);
        for (remote, poller) in self.pollers.entries() {
            let is_about_it = event.is_about(&remote.url);
            poller.expect_change(event.received, |target| match target.chart.as_str() {
                "" => is_about_it && event.may_move(&target.revision),
                chart => event.is_about(&format!("{}/{chart}", remote.url.trim_end_matches('/'))) || is_about_it,
            });
        }
        self.events.send(Arc::new(event)).ok();
    }
}

#[cfg(test)]
mod tests {
    use RepositoryEventKind::{PullRequest, Push};

    use super::*;

    #[test]
    fn knows_which_revisions_an_event_may_move() {
        let revisions = ["", "main", "refs/heads/main", "topic/a", "1.*", "refs/pull/7/head"];
        for (kind, branches, default_branch, expected) in [
            (Push, &["main"][..], "main", "yyy--y"),
            (Push, &["topic/a"], "main", "---y-y"),
            (Push, &["topic/a"], "", "y--y-y"),
            (Push, &[], "main", "yyyyyy"),
            (PullRequest, &[], "main", "-----y"),
        ] {
            let branches = branches.iter().map(ToString::to_string).collect();
            let (kind, default_branch) = (kind.into(), default_branch.into());
            let event = coordinator::RepositoryEvent { kind, branches, default_branch, ..<_>::default() };
            let event = RepositoryEvent::new(Announcement { event: Some(event), age_ms: 0 });
            let moved = revisions.map(|revision| if event.may_move(revision) { 'y' } else { '-' });
            assert_eq!(String::from_iter(moved), expected);
        }
    }
}
