//! The latest events, which shards read at their own pace. One that reconnects misses none.

use std::collections::VecDeque;
use std::time::Duration;

use argosy_proto::coordinator::{Announcement, RepositoryEvent};
use futures::Stream;
use tokio::sync::watch;
use tokio::time::Instant;

/// Longer than an election takes.
pub(super) const LIFETIME: Duration = Duration::from_secs(60);
const CAPACITY: usize = 1024;

#[derive(Default)]
pub(crate) struct Bulletin(watch::Sender<VecDeque<Posted>>);

struct Posted {
    number: u64,
    received: Instant,
    event: RepositoryEvent,
}

impl Bulletin {
    /// Replaces an equal event, so that a busy repository does not crowd out the others.
    pub(crate) fn post(&self, event: RepositoryEvent, age: Duration) {
        let mut received = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
        self.0.send_modify(|posted| {
            let number = posted.back().map_or(0, |last| last.number) + 1;
            let equal = posted.iter().position(|each| each.event == event);
            if let Some(replaced) = equal.and_then(|index| posted.remove(index)) {
                received = received.max(replaced.received);
            } else if posted.len() == CAPACITY {
                posted.pop_front();
            }
            posted.push_back(Posted { number, received, event });
        });
    }

    pub(crate) fn read(&self) -> impl Stream<Item = Announcement> + use<> {
        futures::stream::unfold((self.0.subscribe(), 0), |(mut posted, mut number)| async move {
            loop {
                let next = (posted.borrow_and_update().iter())
                    .find(|each| each.number > number && each.received.elapsed() < LIFETIME)
                    .map(|each| {
                        number = each.number;
                        announcement(&each.event, each.received)
                    });
                match next {
                    Some(next) => return Some((next, (posted, number))),
                    None => posted.changed().await.ok()?,
                }
            }
        })
    }
}

pub(super) fn announcement(event: &RepositoryEvent, received: Instant) -> Announcement {
    Announcement { event: Some(event.clone()), age_ms: received.elapsed().as_millis() as u64 }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_late_reader_gets_each_recent_event_once_with_its_age() {
        let bulletin = Bulletin::default();
        let post = |id: &str| bulletin.post(RepositoryEvent { id: id.into(), ..<_>::default() }, Duration::ZERO);
        post("old");
        tokio::time::advance(LIFETIME).await;
        post("quiet");
        tokio::time::advance(Duration::from_secs(2)).await;
        (0..2 * CAPACITY).for_each(|_| post("busy"));

        let mut reader = bulletin.read().map(|each| (each.event.unwrap().id, each.age_ms)).boxed();
        let mut drain = || std::iter::from_fn(|| reader.next().now_or_never().flatten()).collect::<Vec<_>>();
        assert_eq!(drain(), [("quiet".into(), 2000), ("busy".into(), 0)]);
        post("busy");
        assert_eq!(drain(), [("busy".into(), 0)]);
        (0..2 * CAPACITY).for_each(|n| post(&n.to_string()));
        assert_eq!(bulletin.0.borrow().len(), CAPACITY);
    }
}
