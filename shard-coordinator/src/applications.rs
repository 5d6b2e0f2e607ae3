//! Counts the Applications and ApplicationSets that need an owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use argosy_coordination::clock;
use argosy_kubernetes::Client;
use argosy_kubernetes::control::{AppEvent, AppHeader, Config, watch_applications, watch_sets};
use argosy_model::application::AppKey;
use argosy_sharding::{Census, Point};
use futures::{Stream, StreamExt};
use tokio::sync::{mpsc, watch};

use crate::fleet::Fleet;

/// A lone change is counted at once. While changes keep coming, the pause between counts is this long, or as long as
/// it takes to keep counting under a tenth of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// The first census comes once all Applications have been listed, and another after each change that can matter.
/// `fleet` hears of every event.
pub(crate) fn count(
    client: &Client,
    config: watch::Receiver<Arc<Config>>,
    fleet: Arc<Fleet>,
) -> mpsc::Receiver<Census> {
    let (sender, censuses) = mpsc::channel(1);
    let (events, set_events) = (watch_applications(client, config.clone()), watch_sets(client, config.clone()));
    fleet.follow(config.clone());
    tokio::spawn(async move {
        let events = events.inspect(|event| fleet.record_application(event));
        follow(events, set_events.inspect(|event| fleet.record_set(event)), config, sender).await;
    });
    censuses
}

async fn follow(
    mut events: impl Stream<Item = AppEvent> + Unpin,
    mut set_events: impl Stream<Item = AppEvent> + Unpin,
    mut config: watch::Receiver<Arc<Config>>,
    censuses: mpsc::Sender<Census>,
) {
    let (mut index, mut sets) = (Index::default(), Index::default());
    let (mut outdated, mut not_before) = (false, clock::now());
    loop {
        let room = async {
            clock::sleep_until((outdated && index.current.is_some()).then_some(not_before)).await;
            censuses.reserve().await
        };
        tokio::select! {
            event = events.next() => match event {
                Some(event) => outdated |= index.record(event),
                None => return,
            },
            Some(event) = set_events.next() => outdated |= sets.record(event),
            Ok(()) = config.changed() => outdated = true,
            Ok(room) = room => {
                let (started, config) = (clock::now(), config.borrow_and_update().clone());
                room.send(index.census(&sets, &config));
                (outdated, not_before) = (false, started + SHORTEST_PAUSE.max((clock::now() - started) * 10));
            }
        }
    }
}

type Entries = HashMap<AppKey, (Box<AppHeader>, Point)>;

#[derive(Default)]
struct Index {
    /// None until a list is complete: an application that is not yet known must not look deleted.
    current: Option<Entries>,
    listing: Entries,
}

impl Index {
    /// Returns whether the census may have changed.
    fn record(&mut self, event: AppEvent) -> bool {
        match event {
            AppEvent::Listing => self.listing.clear(),
            AppEvent::Listed(app) => drop(insert(&mut self.listing, app.header)),
            AppEvent::ListDone => {
                self.current = Some(std::mem::take(&mut self.listing));
                return true;
            }
            AppEvent::Applied(app) => return self.current.as_mut().is_some_and(|apps| insert(apps, app.header)),
            AppEvent::Deleted(app) => {
                return self.current.as_mut().and_then(|apps| apps.remove(&app.header.key)).is_some();
            }
        }
        false
    }

    /// Applications do not wait for the list of sets, whose CRD may be missing.
    fn census(&self, sets: &Self, config: &Config) -> Census {
        let managed = self.current.iter().flat_map(Entries::values).filter(|(app, _)| config.manages(app));
        let sets = sets.current.iter().flat_map(Entries::values).map(|(_, point)| *point);
        let labelled = config.clusters_to_label().map(|(secret, _)| Point::of(&secret.namespace, &secret.name));
        let others = sets.chain(labelled).map(|point| (point.set_pool(), point));
        managed.map(|(app, point)| (config.cluster_key(&app.destination), *point)).chain(others).collect()
    }
}

/// Returns whether anything changed that decides where the application belongs.
fn insert(entries: &mut Entries, header: AppHeader) -> bool {
    let AppHeader { key, mut destination, skip_reconcile, .. } = header;
    destination.namespace = String::new();
    let header = Box::new(AppHeader { key, destination, skip_reconcile, ..AppHeader::default() });
    let is_news = entries.get(&header.key).is_none_or(|(known, _)| *known != header);
    if is_news {
        let point = Point::of(&header.key.namespace, &header.key.name);
        entries.insert(header.key.clone(), (header, point));
    }
    is_news
}

#[cfg(test)]
mod tests {
    use argosy_kubernetes::control::AppObject;
    use argosy_sharding::HashRange;
    use tokio::time::{Instant, timeout};
    use tokio_stream::wrappers::UnboundedReceiverStream;

    use super::*;

    fn app(name: &str, resource_version: &str) -> AppObject {
        let key = AppKey { namespace: "argocd".to_owned(), name: name.to_owned() };
        let header = AppHeader { key, resource_version: resource_version.to_owned(), ..AppHeader::default() };
        AppObject { header, raw: <_>::default() }
    }

    #[tokio::test(start_paused = true)]
    async fn only_complete_lists_and_real_changes_are_counted() {
        let (_config, config) = watch::channel(Arc::new(Config { namespace: "argocd".to_owned(), ..<_>::default() }));
        let ((events, stream), (sender, mut censuses)) = (mpsc::unbounded_channel(), mpsc::channel(1));
        tokio::spawn(follow(UnboundedReceiverStream::new(stream), futures::stream::pending(), config, sender));
        let mut after = async |batch: Vec<AppEvent>| {
            batch.into_iter().for_each(|event| events.send(event).unwrap());
            Some(timeout(Duration::from_secs(60), censuses.recv()).await.ok()??.weight("", HashRange::WHOLE))
        };

        assert_eq!(after(vec![AppEvent::Listing, AppEvent::Listed(app("a", "1"))]).await, None);
        assert_eq!(after(vec![AppEvent::ListDone]).await, Some(1));
        assert_eq!(after(vec![AppEvent::Applied(app("a", "2"))]).await, None);
        let mut syncing = app("a", "3");
        syncing.header.executor = Some("a shard".to_owned());
        assert_eq!(after(vec![AppEvent::Applied(syncing)]).await, None);
        let start = Instant::now();
        assert_eq!(after(vec![AppEvent::Applied(app("b", "3"))]).await, Some(2));
        assert_eq!(start.elapsed(), Duration::ZERO);
        assert_eq!(after(["a", "b"].map(|name| AppEvent::Deleted(app(name, "4"))).into()).await, Some(0));
        assert_eq!(start.elapsed(), SHORTEST_PAUSE);
    }
}
