//! Where an application's task and those who look at it meet. Unused, it is a few bytes.

use std::sync::Arc;
use std::time::Duration;

use argosy_model::application::AppKey;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Inspection, Sight, argocd};
use crate::pen::Pen;
use crate::shard::Shard;

/// A sight, or why there is none.
pub(super) type Seen = Result<Arc<Sight>, String>;

#[derive(Default)]
pub(super) struct Window {
    state: Mutex<State>,
    /// For the application's task.
    knock: Notify,
    /// For the publisher.
    pub(super) news: Notify,
}

#[derive(Default)]
struct State {
    askers: Vec<oneshot::Sender<Seen>>,
    /// While set, the application is kept in Argo CD's Redis.
    showing: Option<Box<Showing>>,
}

struct Showing {
    until: Instant,
    has_publisher: bool,
    news: News,
}

#[derive(Default)]
pub(super) struct News {
    pub(super) seen: Option<Seen>,
    /// Requested refreshes, which go on when these are dropped.
    pub(super) awaited_by: Vec<oneshot::Sender<()>>,
}

impl Window {
    /// `None` if the shard lets the application go first.
    pub(super) fn ask(&self) -> impl Future<Output = Option<Seen>> + use<> {
        let (asker, answer) = oneshot::channel();
        let askers = &mut self.state.lock().askers;
        askers.retain(|asker| !asker.is_closed());
        askers.push(asker);
        self.knock.notify_one();
        async { answer.await.ok() }
    }

    /// Has the application published for at least so long.
    pub(super) fn keep_open(&self, time: Duration) {
        let until = Instant::now() + time;
        let mut state = self.state.lock();
        let showing = state
            .showing
            .get_or_insert_with(|| Box::new(Showing { until, has_publisher: false, news: News::default() }));
        showing.until = until.max(showing.until);
        if !showing.has_publisher {
            self.knock.notify_one();
        }
    }

    /// `None` once the time is over, and the publisher must end.
    pub(super) fn take_news(&self) -> Option<News> {
        let mut state = self.state.lock();
        state.showing.take_if(|showing| showing.until < Instant::now());
        state.showing.as_mut().map(|showing| std::mem::take(&mut showing.news))
    }
}

/// The application's side of its window, which closes when this is dropped.
pub(crate) struct Frame {
    inspection: Arc<Inspection>,
    app: AppKey,
    window: Arc<Window>,
    publisher: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Frame {
    pub(crate) fn open(shard: &Shard, app: &AppKey) -> Self {
        let (inspection, window) = (shard.inspection.clone(), Arc::<Window>::default());
        inspection.windows.lock().insert(app.clone(), window.clone());
        // The last owner may have died, or have been Argo CD's controller, whose entries last for an hour.
        if let Some(redis) = &inspection.redis {
            redis.withdraw(app.instance_name(&shard.config.borrow().namespace));
        }
        Self { inspection, app: app.clone(), window, publisher: Mutex::default() }
    }

    /// Completes when it is time for [`Self::show`].
    pub(crate) async fn knocked(&self) {
        self.window.knock.notified().await;
    }

    /// Calls `sight` only if someone is looking.
    pub(crate) fn show(&self, shard: &Arc<Shard>, pen: &Arc<Pen>, sight: impl FnOnce() -> Result<Sight, String>) {
        self.hand_out(shard, pen, sight, None);
    }

    /// Starts to feed Argo CD's Redis. The result completes once that has been done, or cannot be.
    pub(crate) fn publish(
        &self,
        shard: &Arc<Shard>,
        pen: &Arc<Pen>,
        sight: impl FnOnce() -> Result<Sight, String>,
    ) -> oneshot::Receiver<()> {
        let (awaiting, published) = oneshot::channel();
        if let Some(redis) = &self.inspection.redis {
            self.window.keep_open(redis.time_after_a_request());
            self.hand_out(shard, pen, sight, Some(awaiting));
        }
        published
    }

    fn hand_out(
        &self,
        shard: &Arc<Shard>,
        pen: &Arc<Pen>,
        sight: impl FnOnce() -> Result<Sight, String>,
        awaiting: Option<oneshot::Sender<()>>,
    ) {
        let mut state = self.window.state.lock();
        if state.askers.is_empty() && state.showing.is_none() {
            return;
        }
        let seen = sight().map(Arc::new);
        for asker in std::mem::take(&mut state.askers) {
            let _ = asker.send(seen.clone());
        }
        let (Some(showing), Some(redis)) = (&mut state.showing, &self.inspection.redis) else { return };
        showing.news.seen = Some(seen);
        showing.news.awaited_by.extend(awaiting.filter(|_| !redis.is_away()));
        self.window.news.notify_one();
        if !std::mem::replace(&mut showing.has_publisher, true) {
            let name = self.app.instance_name(&shard.config.borrow().namespace);
            let publisher = argocd::publish(shard.clone(), redis.clone(), name, self.window.clone(), pen.clone());
            *self.publisher.lock() = Some(AbortOnDropHandle::new(tokio::spawn(publisher)));
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        self.inspection.windows.lock().remove(&self.app);
        self.window.state.lock().askers.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_window_stays_open_for_the_longest_wish_and_then_holds_nothing() {
        let window = Window::default();
        assert!(window.take_news().is_none());
        [60, 10].into_iter().for_each(|seconds| window.keep_open(Duration::from_secs(seconds)));
        tokio::time::advance(Duration::from_secs(59)).await;
        assert!(window.take_news().is_some());
        tokio::time::advance(Duration::from_secs(2)).await;
        assert!(window.take_news().is_none() && window.state.lock().showing.is_none());
    }
}
