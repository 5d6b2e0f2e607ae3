//! Wakes the followers of a commit, first those whose inputs it has changed. This orders their refreshes, and spares
//! none of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use argosy_proto::repo::{Repository, ResolveRequest, Target};
use tokio::time::{sleep, timeout};

use super::replicas::RepoServers;
use super::{Change, Wake};

/// So few do not hold each other up.
const FEW: usize = 16;
/// The answer takes a fetch, which the renders would wait for too. But they would report a repository that hangs.
const PATIENCE: Duration = Duration::from_secs(5);
/// The rest is bookkeeping, which would compete for the repo-server and the API server, also from other shards.
const HEAD_START: Duration = Duration::from_millis(500);

/// The repo-server's marks for the paths that an application's last render read.
pub(crate) type Footprint = Arc<[u32]>;

/// A target revision has moved from one commit to another.
pub(super) struct Move {
    pub from: String,
    pub to: String,
    /// Each with its footprint, if it has rendered.
    pub followers: Vec<(Wake, Option<Footprint>)>,
}

impl Move {
    pub(super) fn is_worth_ordering(&self) -> bool {
        self.followers.iter().filter(|(_, footprint)| footprint.is_some()).count() > FEW
    }

    pub(super) fn wake_all(self) {
        self.followers.iter().for_each(|(wake, _)| wake(Change::Commit { revision: self.to.clone() }));
    }

    pub(super) async fn wake_in_order(mut self, servers: Arc<dyn RepoServers>, repository: Repository) {
        let Some(changes) = self.changes(&*servers, repository).await else { return self.wake_all() };
        let is_elsewhere = |marks: &Footprint| !marks.iter().any(|mark| changes.contains(mark));
        let later: Vec<_> =
            self.followers.extract_if(.., |(_, marks)| marks.as_ref().is_some_and(is_elsewhere)).collect();
        let revision = self.to.clone();
        self.wake_all();
        sleep(HEAD_START).await;
        later.iter().for_each(|(wake, _)| wake(Change::CommitElsewhere { revision: revision.clone() }));
    }

    async fn changes(&self, servers: &dyn RepoServers, repository: Repository) -> Option<HashSet<u32>> {
        let target = Target { revision: self.to.clone(), changes_since: self.from.clone(), ..Target::default() };
        let request = ResolveRequest { repository: Some(repository), targets: vec![target], max_age_ms: u64::MAX };
        let marks = timeout(PATIENCE, servers.resolve(request)).await.ok()?.ok()?.resolutions.pop()?.changes;
        (!marks.is_empty()).then(|| marks.into_iter().collect())
    }
}
