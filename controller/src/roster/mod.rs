//! Knows a little of every Application, and keeps one task running for each that is this shard's.

mod index;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use argosy_engine::project::permits_home;
use argosy_kubernetes::control::{AppEvent, AppObject, watch_applications};
use argosy_model::application::AppKey;
use argosy_model::project::Project;
use argosy_model::settings::ClusterScope;
use futures::{FutureExt, StreamExt};
use index::{Entry, Index};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::app::{self, Executor};
use crate::cluster::version_of;
use crate::inbox::Inbox;
use crate::pen::Pen;
use crate::projects;
use crate::shard::Shard;

/// How long the first list waits for slots. What it shows before then is not kept, and costs a request later.
const PLACEMENT: Duration = Duration::from_secs(5);

struct Roster {
    shard: Arc<Shard>,
    index: Index,
    /// What the list in progress has shown.
    listed: HashSet<AppKey>,
    owned: HashMap<AppKey, Owned>,
    tasks: JoinSet<AppKey>,
    letting_go: HashMap<AppKey, AbortOnDropHandle<()>>,
    /// Until a list is complete, no project is known to be unused.
    is_complete: bool,
    releasing: HashMap<String, AbortOnDropHandle<()>>,
}

struct Owned {
    uid: Box<str>,
    cluster_key: String,
    inbox: Arc<Inbox>,
    dismissed: CancellationToken,
}

/// Never returns. Dropping it ends every task.
pub(crate) async fn keep(shard: Arc<Shard>) {
    let _ = tokio::time::timeout(PLACEMENT, shard.membership.placed()).await;
    let mut events = watch_applications(&shard.control, shard.config.clone());
    let (mut config, mut slots) = (shard.config.clone(), shard.membership.changes());
    let (index, listed, owned, letting_go, releasing) = Default::default();
    let mut roster =
        Roster { shard, index, listed, owned, tasks: JoinSet::new(), letting_go, is_complete: false, releasing };
    loop {
        tokio::select! {
            Some(event) = events.next() => roster.learn(event),
            Ok(()) = config.changed() => roster.settle_all(),
            Ok(()) = slots.changed() => roster.settle_all(),
            Some(Ok(key)) = roster.tasks.join_next() => {
                roster.owned.remove(&key);
                roster.settle(&key, None);
            }
            else => std::future::pending().await,
        }
        roster.release_projects();
    }
}

impl Roster {
    fn learn(&mut self, event: AppEvent) {
        self.shard.sets.observe(&event);
        match event {
            AppEvent::Listing => (self.listed, self.is_complete) = (HashSet::new(), false),
            AppEvent::Listed(object) => {
                self.listed.insert(object.header.key.clone());
                self.update(object);
            }
            AppEvent::ListDone => {
                let listed = std::mem::take(&mut self.listed);
                let gone: Vec<_> =
                    self.index.iter().map(|(key, _)| key).filter(|key| !listed.contains(key)).cloned().collect();
                gone.iter().for_each(|key| self.remove(key));
                self.is_complete = true;
                self.shard.inspection.complete_count();
            }
            AppEvent::Applied(object) => self.update(object),
            AppEvent::Deleted(object) => self.remove(&object.header.key),
        }
    }

    fn remove(&mut self, key: &AppKey) {
        let old = self.index.remove(key).map(|old| old.group.destination());
        self.shard.inspection.count(old.as_ref(), None);
        self.shard.instances.lock().remove(&self.instance(key));
        self.settle(key, None);
    }

    fn instance(&self, key: &AppKey) -> String {
        key.instance_name(&self.shard.config.borrow().namespace)
    }

    /// While clusters are claimed one by one, Argo CD's controller sees to this.
    fn release_projects(&mut self) {
        let config = self.shard.config.borrow().clone();
        let is_used = |project: &Project| {
            let is_member = |(key, entry): (&AppKey, &Entry)| {
                entry.group.project == project.name && permits_home(project, &key.namespace, &config.namespace).is_ok()
            };
            project.malformed.is_some() || self.index.iter().any(is_member)
        };
        let may_release = self.is_complete && config.settings.clusters == ClusterScope::All;
        let unused =
            config.projects.iter().filter(|project| may_release && projects::is_held(project) && !is_used(project));
        let unused: Vec<_> = unused.map(|project| &project.name).collect();
        self.releasing.retain(|name, _| unused.contains(&name));
        for name in unused {
            let release = || projects::release(self.shard.control.clone(), config.namespace.clone(), name.clone());
            self.releasing.entry(name.clone()).or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(release())));
        }
    }

    fn update(&mut self, object: AppObject) {
        let key = object.header.key.clone();
        let version = version_of(&object.header.resource_version);
        // Most of a repeated list is no news, and would only pile up in the inboxes of busy tasks.
        if version != 0 && self.index.get(&key).is_some_and(|it| it.version == version && *it.uid == object.header.uid)
        {
            return;
        }
        let old = self.index.insert(&object.header).map(|old| (old.group.destination(), old.version));
        self.shard.inspection.count(old.as_ref().map(|(destination, _)| destination), Some(&object.header.destination));
        if old.is_none() {
            self.shard.instances.lock().insert(self.instance(&key));
        }
        // Versions only go back when etcd is restored, and then all that a task remembers is of a lost future.
        let restored = old.is_some_and(|(_, old)| old > version);
        if let Some(owned) = self.owned.get(&key).filter(|_| restored) {
            owned.dismissed.cancel();
        }
        self.settle(&key, Some(object));
    }

    fn settle_all(&mut self) {
        let keys: Vec<_> = self.index.iter().map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| self.settle(key, None));
    }

    /// A task that has to go is not replaced until it has ended, which settles the application again.
    fn settle(&mut self, key: &AppKey, object: Option<AppObject>) {
        let config = self.shard.config.borrow().clone();
        let place = self.index.get(key).and_then(|entry| Some((entry, entry.group.cluster_key(key, &config)?)));
        if let Some(owned) = self.owned.get(key) {
            if !place.is_some_and(|(entry, cluster_key)| entry.uid == owned.uid && cluster_key == owned.cluster_key) {
                owned.dismissed.cancel();
            } else if let Some(object) = object {
                owned.inbox.deliver(object);
            }
            return;
        }
        let Some((entry, cluster_key)) = place else { return drop(self.letting_go.remove(key)) };
        let Some(claim) = self.shard.membership.claim(cluster_key, key) else {
            let executor = entry.executor.as_deref().and_then(Executor::parse);
            if executor.is_some_and(|executor| {
                executor.cluster != cluster_key && executor.holder == self.shard.membership.holder()
            }) {
                let let_go = || app::let_go(self.shard.clone(), key.clone(), entry.uid.clone());
                self.letting_go.entry(key.clone()).or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(let_go())));
            } else {
                self.letting_go.remove(key);
            }
            return;
        };
        self.letting_go.remove(key);
        let (inbox, dismissed) = (Arc::<Inbox>::default(), CancellationToken::new());
        let pen = Arc::new(Pen::new(claim, dismissed.clone()));
        let task = app::run(
            self.shard.clone(),
            key.clone(),
            entry.uid.clone(),
            cluster_key.to_owned(),
            object,
            inbox.clone(),
            pen,
        );
        self.owned.insert(
            key.clone(),
            Owned { uid: entry.uid.clone(), cluster_key: cluster_key.to_owned(), inbox, dismissed },
        );
        let key = key.clone();
        self.tasks.spawn(task.map(|()| key));
    }
}
