//! A limit on work at a time, of which no one repository or server can take all.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Turns {
    all: Arc<Semaphore>,
    share: usize,
    groups: Mutex<HashMap<String, Weak<Semaphore>>>,
}

pub(crate) struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Turns {
    /// `share` is the most for one group.
    pub(crate) fn new(limit: usize, share: usize) -> Self {
        Self { all: Semaphore::new(limit).into(), share: share.max(1), groups: Mutex::default() }
    }

    /// Only a group's share gets into the common queue, so a long backlog delays others no more than a short one.
    pub(crate) async fn take(&self, group: &str) -> Turn {
        let own = self.group(group).acquire_owned().await.ok();
        Turn { _permits: [self.all.clone().acquire_owned().await.ok(), own] }
    }

    fn group(&self, name: &str) -> Arc<Semaphore> {
        let mut groups = self.groups.lock();
        groups.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            groups.retain(|_, group| group.strong_count() > 0);
            let group = Arc::new(Semaphore::new(self.share));
            groups.insert(name.to_owned(), Arc::downgrade(&group));
            group
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_newcomer_does_not_wait_for_the_backlog_of_others() {
        for (backlogs, longest_wait, all_done) in [(&["a"][..], 0, 150), (&["a", "b"], 1, 201)] {
            let (turns, start) = (Turns::new(3, 2), Instant::now());
            let work = async |group| {
                let _turn = turns.take(group).await;
                let waited = start.elapsed().as_secs();
                sleep(Duration::from_secs(1)).await;
                waited
            };
            let groups = backlogs.iter().flat_map(|group| [*group; 300]).chain(["new"]);
            assert_eq!(join_all(groups.map(work)).await.pop(), Some(longest_wait));
            assert_eq!(start.elapsed().as_secs(), all_done);
        }
    }
}
