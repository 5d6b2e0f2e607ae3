//! Keeps one worker running for each ApplicationSet that is this shard's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use argosy_kubernetes::control::{AppEvent, AppHeader, AppObject, watch_sets};
use argosy_model::application::AppKey;
use argosy_sharding::Point;
use bytes::Bytes;
use futures::StreamExt;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::worker;
use crate::cluster::version_of;
use crate::pen::Pen;
use crate::shard::Shard;

struct Roster<'a> {
    shard: &'a Arc<Shard>,
    headers: HashMap<AppKey, AppHeader>,
    /// What the list in progress has shown.
    listed: HashSet<AppKey>,
    owned: HashMap<AppKey, Owned>,
    tasks: JoinSet<AppKey>,
}

struct Owned {
    uid: String,
    latest: watch::Sender<Option<Bytes>>,
    dismissed: CancellationToken,
}

/// The right to write for a set, or for other work that is placed like one.
pub(super) fn pen(shard: &Shard, key: &AppKey, dismissed: CancellationToken) -> Option<Pen> {
    Some(Pen::new(shard.membership.claim(Point::of(&key.namespace, &key.name).set_pool(), key)?, dismissed))
}

pub(super) async fn keep(shard: &Arc<Shard>) {
    let (mut events, mut slots) = (watch_sets(&shard.control, shard.config.clone()), shard.membership.changes());
    let (headers, listed, owned) = Default::default();
    let mut roster = Roster { shard, headers, listed, owned, tasks: JoinSet::new() };
    loop {
        tokio::select! {
            Some(event) = events.next() => roster.learn(event),
            Ok(()) = slots.changed() => {
                let keys: Vec<_> = roster.headers.keys().cloned().collect();
                keys.iter().for_each(|key| roster.settle(key, None));
            }
            Some(Ok(key)) = roster.tasks.join_next() => {
                roster.owned.remove(&key);
                roster.settle(&key, None);
            }
            else => std::future::pending().await,
        }
    }
}

impl Roster<'_> {
    fn learn(&mut self, event: AppEvent) {
        match event {
            AppEvent::Listing => self.listed.clear(),
            AppEvent::Listed(object) => {
                self.listed.insert(object.header.key.clone());
                self.update(object);
            }
            AppEvent::ListDone => {
                let listed = std::mem::take(&mut self.listed);
                let gone: Vec<_> = self.headers.extract_if(|key, _| !listed.contains(key)).collect();
                gone.iter().for_each(|(key, _)| self.settle(key, None));
            }
            AppEvent::Applied(object) => self.update(object),
            AppEvent::Deleted(AppObject { header, .. }) => {
                self.headers.remove(&header.key);
                self.shard.sets.families.forget(&header.uid);
                self.settle(&header.key, None);
            }
        }
    }

    fn update(&mut self, AppObject { header, raw }: AppObject) {
        let (key, version) = (header.key.clone(), version_of(&header.resource_version));
        // Versions only go back when etcd is restored.
        let restored =
            self.headers.insert(key.clone(), header).is_some_and(|old| version_of(&old.resource_version) > version);
        if let Some(owned) = self.owned.get(&key).filter(|_| restored) {
            owned.dismissed.cancel();
        }
        self.settle(&key, Some(raw));
    }

    /// A worker that has to go is not replaced until it has ended, which settles the set again.
    fn settle(&mut self, key: &AppKey, object: Option<Bytes>) {
        match (self.owned.get(key), self.headers.get(key)) {
            (Some(owned), Some(header)) if owned.uid == header.uid => {
                drop(object.map(|raw| owned.latest.send(Some(raw))))
            }
            (Some(owned), _) => owned.dismissed.cancel(),
            (None, Some(header)) => {
                let dismissed = CancellationToken::new();
                let Some(pen) = pen(self.shard, key, dismissed.clone()) else { return };
                let (latest, updates) = watch::channel(object);
                self.owned.insert(key.clone(), Owned { uid: header.uid.clone(), latest, dismissed });
                let (task, key) =
                    (worker::run(self.shard.clone(), header.clone(), updates, Arc::new(pen)), key.clone());
                self.tasks.spawn(async {
                    task.await;
                    key
                });
            }
            (None, None) => {}
        }
    }
}
