//! Knows a little of every Application, and keeps one task running for each that is this shard's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use argosy_engine::project::permits_home;
use argosy_kubernetes::control::{AppEvent, AppHeader, AppObject, watch_applications};
use argosy_model::application::AppKey;
use argosy_model::project::Project;
use argosy_model::settings::ClusterScope;
use futures::{FutureExt, StreamExt};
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
    headers: HashMap<AppKey, AppHeader>,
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
    uid: String,
    cluster_key: String,
    inbox: Arc<Inbox>,
    dismissed: CancellationToken,
}

/// Never returns. Dropping it ends every task.
pub(crate) async fn keep(shard: Arc<Shard>) {
    let _ = tokio::time::timeout(PLACEMENT, shard.membership.placed()).await;
    let mut events = watch_applications(&shard.control, shard.config.clone());
    let (mut config, mut slots) = (shard.config.clone(), shard.membership.changes());
    let (headers, listed, owned, letting_go, releasing) = Default::default();
    let mut roster =
        Roster { shard, headers, listed, owned, tasks: JoinSet::new(), letting_go, is_complete: false, releasing };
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
                let gone: Vec<_> = self.headers.keys().filter(|key| !listed.contains(key)).cloned().collect();
                gone.iter().for_each(|key| self.remove(key));
                self.is_complete = true;
                self.shard.inspection.complete_count();
            }
            AppEvent::Applied(object) => self.update(object),
            AppEvent::Deleted(object) => self.remove(&object.header.key),
        }
    }

    fn remove(&mut self, key: &AppKey) {
        self.shard.inspection.count(self.headers.remove(key).as_ref(), None);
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
            let is_member = |app: &AppHeader| {
                app.project == project.name && permits_home(project, &app.key.namespace, &config.namespace).is_ok()
            };
            project.malformed.is_some() || self.headers.values().any(is_member)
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
        let old = self.headers.insert(key.clone(), object.header.clone());
        self.shard.inspection.count(old.as_ref(), Some(&object.header));
        if old.is_none() {
            self.shard.instances.lock().insert(self.instance(&key));
        }
        // Versions only go back when etcd is restored, and then all that a task remembers is of a lost future.
        let restored =
            old.is_some_and(|old| version_of(&old.resource_version) > version_of(&object.header.resource_version));
        if let Some(owned) = self.owned.get(&key).filter(|_| restored) {
            owned.dismissed.cancel();
        }
        self.settle(&key, Some(object));
    }

    fn settle_all(&mut self) {
        let keys: Vec<_> = self.headers.keys().cloned().collect();
        keys.iter().for_each(|key| self.settle(key, None));
    }

    /// A task that has to go is not replaced until it has ended, which settles the application again.
    fn settle(&mut self, key: &AppKey, object: Option<AppObject>) {
        let config = self.shard.config.borrow().clone();
        let header = self.headers.get(key).filter(|header| config.manages(header));
        let place = header.map(|header| (header, config.cluster_key(&header.destination)));
        if let Some(owned) = self.owned.get(key) {
            if !place.is_some_and(|(header, cluster_key)| header.uid == owned.uid && cluster_key == owned.cluster_key) {
                owned.dismissed.cancel();
            } else if let Some(object) = object {
                owned.inbox.deliver(object);
            }
            return;
        }
        let Some((header, cluster_key)) = place else { return drop(self.letting_go.remove(key)) };
        let Some(claim) = self.shard.membership.claim(cluster_key, key) else {
            let executor = header.executor.as_deref().and_then(Executor::parse);
            if executor.is_some_and(|executor| {
                executor.cluster != cluster_key && executor.holder == self.shard.membership.holder()
            }) {
                let start = || AbortOnDropHandle::new(tokio::spawn(app::let_go(self.shard.clone(), header.clone())));
                self.letting_go.entry(key.clone()).or_insert_with(start);
            } else {
                self.letting_go.remove(key);
            }
            return;
        };
        self.letting_go.remove(key);
        let (inbox, dismissed) = (Arc::<Inbox>::default(), CancellationToken::new());
        let pen = Arc::new(Pen::new(claim, dismissed.clone()));
        let task = app::run(self.shard.clone(), header.clone(), cluster_key.to_owned(), object, inbox.clone(), pen);
        self.owned.insert(
            key.clone(),
            Owned { uid: header.uid.clone(), cluster_key: cluster_key.to_owned(), inbox, dismissed },
        );
        let key = key.clone();
        self.tasks.spawn(task.map(|()| key));
    }
}
