//! One application's subscription to its target revisions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::join_all;
use tokio::time::Instant;

use super::poll::{Board, NEWCOMER_TOLERANCE, Poller, before};
use super::remote::{Answer, Target};
use super::{Footprint, SourceError, Wake};

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Dropping it ends the subscription. A repository is polled for as long as it has one.
pub(crate) struct Following {
    /// One for each source.
    subscriptions: Vec<Subscription>,
}

impl Following {
    pub(super) fn new(sources: impl Iterator<Item = (Arc<Poller>, Target)>, wake: &Wake) -> Self {
        let subscriptions = sources.map(|(poller, target)| {
            let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
            poller.board().targets.entry(target.clone()).or_default().add_follower(id, wake.clone());
            Subscription { poller, target, id, since: Instant::now() }
        });
        Self { subscriptions: subscriptions.collect() }
    }

    /// The resolved revision of each source. Only the first call waits for the repository, unless `fresh` asks for
    /// a new listing. Those two report an outage at once; otherwise the last answer stands for `outageGrace`.
    pub(crate) async fn revisions(&self, fresh: bool) -> Result<Vec<String>, SourceError> {
        let asked = fresh.then(Instant::now);
        join_all(self.subscriptions.iter().map(|each| each.answer(asked))).await.into_iter().collect()
    }

    /// With `None`, the next commit counts as one that concerns the application.
    pub(crate) fn set_footprint(&self, footprint: Option<&Footprint>) {
        for Subscription { poller, target, id, .. } in &self.subscriptions {
            if let Some(answers) = poller.board().targets.get_mut(target) {
                answers.set_footprint(*id, footprint);
            }
        }
    }
}

struct Subscription {
    poller: Arc<Poller>,
    target: Target,
    id: u64,
    since: Instant,
}

impl Subscription {
    async fn answer(&self, fresh_since: Option<Instant>) -> Answer {
        let mut listings = self.poller.listings();
        loop {
            if let Some(answer) = self.try_answer(&mut self.poller.board(), fresh_since) {
                return answer;
            }
            self.poller.replan();
            listings.changed().await.map_err(|_| SourceError::away("the shard is stopping"))?;
        }
    }

    /// The answer, if one is recent enough. Otherwise leaves word that one is wanted.
    fn try_answer(&self, board: &mut Board, fresh_since: Option<Instant>) -> Option<Answer> {
        let (crowded, slow) = (board.is_crowded(), board.slow);
        let answers = board.targets.get_mut(&self.target)?;
        if fresh_since.is_none() {
            if let Some(answer) = answers.told(self.id) {
                return Some(answer);
            }
            // Waiting for a repository that hangs would only hold up a worker. The retries go on.
            if slow && answers.away_since().is_some() {
                return answers.tell(self.id);
            }
        }
        // Users commit and then create the Application, so a newcomer needs a listing newer than itself. In a crowd
        // it makes do with a slightly older one, which is confirmed soon after, but never with an older error.
        let tolerant = fresh_since.is_none() && crowded && !answers.is_failing();
        let needed = fresh_since.unwrap_or(if tolerant { before(self.since, NEWCOMER_TOLERANCE) } else { self.since });
        if !answers.is_listed_since(needed) {
            answers.want_listing_since(needed);
            return None;
        }
        let answer = answers.tell(self.id);
        if !answers.is_listed_since(self.since) {
            board.to_confirm = board.to_confirm.max(Some(self.since));
            self.poller.replan();
        }
        answer
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut board = self.poller.board();
        let Some(answers) = board.targets.get_mut(&self.target) else { return };
        answers.remove_follower(self.id);
        if !answers.is_followed() {
            board.targets.remove(&self.target);
        }
    }
}
