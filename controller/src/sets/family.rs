//! The Applications of this shard's sets, kept from the shard's one stream of all Applications.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::{AppEvent, AppHeader, AppObject, application_resource};
use argosy_kubernetes::{Client, Error};
use argosy_service::Backoff;
use futures::TryStreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::child::Child;
use crate::cluster::version_of;

/// Sets arrive in groups, and one list serves a group.
const GATHER: Duration = Duration::from_millis(50);

pub(super) type Children = BTreeMap<String, Arc<Child>>;

#[derive(Default)]
pub(super) struct Families {
    state: Mutex<State>,
    to_load: Notify,
}

#[derive(Default)]
struct State {
    /// By the set's UID.
    families: HashMap<Box<str>, Members>,
    /// The UIDs that have been seen to control an Application. Any other set has none to load.
    parents: HashSet<Box<str>>,
    is_listed: bool,
}

#[derive(Default)]
struct Members {
    namespace: String,
    children: Children,
    /// The version at which each left, so that an older reply cannot bring it back.
    gone: HashMap<String, u64>,
    /// Those that the list in progress has yet to show.
    unconfirmed: HashSet<String>,
    needs_loading: bool,
    changed: Arc<Notify>,
}

/// One set's Applications, which are kept until this is dropped.
pub(super) struct Family<'a> {
    all: &'a Families,
    uid: Box<str>,
    pub(super) changed: Arc<Notify>,
}

impl Families {
    pub(super) fn adopt(&self, set: &AppHeader) -> Family<'_> {
        let (mut state, uid) = (self.state.lock(), Box::<str>::from(&*set.uid));
        let needs_loading = state.parents.contains(&uid);
        let members = Members { namespace: set.key.namespace.clone(), needs_loading, ..Members::default() };
        let changed = members.changed.clone();
        state.families.insert(uid.clone(), members);
        self.to_load.notify_one();
        Family { all: self, uid, changed }
    }

    pub(super) fn forget(&self, uid: &str) {
        self.state.lock().parents.remove(uid);
    }

    pub(super) fn observe(&self, event: &AppEvent) {
        let state = &mut *self.state.lock();
        match event {
            AppEvent::Listing => {
                state.families.values_mut().for_each(|it| it.unconfirmed = it.children.keys().cloned().collect());
            }
            AppEvent::Listed(AppObject { header, raw }) => state.record(header, Some(raw), true),
            AppEvent::ListDone => {
                state.is_listed = true;
                for members in state.families.values_mut() {
                    let unconfirmed = std::mem::take(&mut members.unconfirmed);
                    members.children.retain(|name, _| !unconfirmed.contains(name));
                    members.changed.notify_one();
                }
            }
            AppEvent::Applied(AppObject { header, raw }) => state.record(header, Some(raw), false),
            AppEvent::Deleted(AppObject { header, .. }) => state.record(header, None, false),
        }
    }

    /// Lists the Applications that sets had before they came to this shard. Never returns.
    pub(super) async fn load(&self, client: &Client) {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        loop {
            tokio::time::sleep(GATHER).await;
            let Some((namespace, waiting)) = self.state.lock().next_to_load() else {
                self.to_load.notified().await;
                continue;
            };
            match self.list(client, &namespace).await {
                Ok(()) => {
                    backoff.reset();
                    let mut state = self.state.lock();
                    let is_loaded =
                        |members: &&mut Members| waiting.iter().any(|changed| Arc::ptr_eq(changed, &members.changed));
                    for members in state.families.values_mut().filter(is_loaded) {
                        members.needs_loading = false;
                        members.changed.notify_one();
                    }
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot list the Applications of sets");
                    backoff.wait().await;
                }
            }
        }
    }

    async fn list(&self, client: &Client, namespace: &str) -> Result<(), Error> {
        let mut pages = client.list(&application_resource(), Some(namespace), None);
        while let Some(page) = pages.try_next().await? {
            for (header, raw) in page.items.iter().filter_map(|raw| Some((AppHeader::parse(raw).ok()?, raw))) {
                let mut state = self.state.lock();
                let members = header.controller.as_ref().and_then(|uid| state.families.get_mut(uid));
                if let Some(members) = members.filter(|members| members.needs_loading) {
                    members.record(&header, Some(raw), false);
                }
            }
        }
        Ok(())
    }
}

impl State {
    /// `raw` is `None` for a deletion. A list overrules versions, which go back when etcd is restored.
    fn record(&mut self, header: &AppHeader, raw: Option<&[u8]>, overrules: bool) {
        if let Some(parent) = header.controller.as_ref().filter(|uid| raw.is_some() && !self.parents.contains(*uid)) {
            self.parents.insert(parent.clone());
        }
        for (uid, members) in &mut self.families {
            let is_parent = header.controller.as_ref() == Some(uid);
            if (is_parent || members.children.contains_key(&header.key.name))
                && members.namespace == header.key.namespace
            {
                members.record(header, raw.filter(|_| is_parent), overrules);
            }
        }
    }

    /// A namespace, and the signals of its families that wait. They tell a family from a later one of the same set.
    fn next_to_load(&self) -> Option<(String, Vec<Arc<Notify>>)> {
        let waiting = || self.families.values().filter(|members| members.needs_loading);
        let namespace = &waiting().next()?.namespace;
        Some((
            namespace.clone(),
            waiting().filter(|it| it.namespace == *namespace).map(|it| it.changed.clone()).collect(),
        ))
    }
}

impl Members {
    fn record(&mut self, header: &AppHeader, raw: Option<&[u8]>, overrules: bool) {
        let (name, version) = (&header.key.name, version_of(&header.resource_version));
        self.unconfirmed.remove(name);
        let known = self.children.get(name).map(|child| version_of(&child.version)).or(self.gone.get(name).copied());
        if !overrules && known.is_some_and(|known| known > version || (known == version && raw.is_some())) {
            return;
        }
        let is_news = match raw.and_then(Child::parse) {
            Some(child) => {
                let is_news = !self.children.get(name).is_some_and(|old| old.says_the_same(&child));
                self.children.insert(name.clone(), child.into());
                is_news
            }
            None => {
                self.gone.insert(name.clone(), version);
                self.children.remove(name).is_some()
            }
        };
        if is_news {
            self.changed.notify_one();
        }
    }
}

impl Family<'_> {
    /// `None` while some may be unknown. To be called with no write under way.
    pub(super) fn children(&self) -> Option<Children> {
        let state = &mut *self.all.state.lock();
        let members = state.families.get_mut(&self.uid).filter(|members| state.is_listed && !members.needs_loading)?;
        members.gone = HashMap::new();
        Some(members.children.clone())
    }

    /// Takes in the API server's reply, so that the next decision need not wait for the watch.
    pub(super) fn learn(&self, raw: &[u8]) {
        if let Ok(header) = AppHeader::parse(raw) {
            self.all.state.lock().record(&header, Some(raw), false);
        }
    }

    pub(super) fn note_deleting(&self, name: &str, uid: &str) {
        let mut state = self.all.state.lock();
        let child = state.families.get_mut(&self.uid).and_then(|members| members.children.get_mut(name));
        if let Some(child) = child.filter(|child| child.uid == uid) {
            Arc::make_mut(child).is_deleting = true;
        }
    }

    pub(super) fn note_absent(&self, name: &str, uid: &str) {
        if let Some(members) = self.all.state.lock().families.get_mut(&self.uid) {
            members.children.retain(|known, child| known != name || child.uid != uid);
        }
    }
}

impl Drop for Family<'_> {
    fn drop(&mut self) {
        self.all.state.lock().families.remove(&self.uid);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, version: u8, parent: &str) -> AppObject {
        let owners = json!([{"uid": parent, "controller": true}]);
        let metadata = json!({"name": name, "resourceVersion": version.to_string(), "ownerReferences": owners});
        let raw = json!({"metadata": metadata}).to_string();
        AppObject { header: AppHeader::parse(raw.as_bytes()).unwrap(), raw: raw.into() }
    }

    fn set(uid: &str) -> AppHeader {
        AppHeader { uid: uid.to_owned(), ..AppHeader::default() }
    }

    fn names(family: &Family) -> Option<String> {
        Some(family.children()?.iter().map(|(name, child)| format!("{name}{}", child.version)).collect())
    }

    #[test]
    fn a_family_is_unknown_until_all_of_it_has_been_seen() {
        let all = Families::default();
        let early = all.adopt(&set("early"));
        [object("a", 1, "early"), object("b", 2, "late")].into_iter().for_each(|it| all.observe(&AppEvent::Listed(it)));
        assert_eq!(names(&early), None);
        all.observe(&AppEvent::ListDone);
        assert_eq!(names(&early).as_deref(), Some("a1"));
        assert_eq!(names(&all.adopt(&set("late"))), None);
        assert_eq!(names(&all.adopt(&set("new"))).as_deref(), Some(""));
    }

    #[test]
    fn older_news_undoes_nothing() {
        let all = Families::default();
        let family = all.adopt(&set("set"));
        all.observe(&AppEvent::ListDone);
        family.learn(&object("a", 5, "set").raw);
        all.observe(&AppEvent::Applied(object("a", 4, "other")));
        all.observe(&AppEvent::Deleted(object("b", 7, "set")));
        family.learn(&object("b", 6, "set").raw);
        assert_eq!(names(&family).as_deref(), Some("a5"));

        all.observe(&AppEvent::Applied(object("a", 8, "other")));
        all.observe(&AppEvent::Applied(object("c", 9, "set")));
        assert_eq!(names(&family).as_deref(), Some("c9"));
        [AppEvent::Listing, AppEvent::Listed(object("d", 2, "set")), AppEvent::ListDone]
            .iter()
            .for_each(|it| all.observe(it));
        assert_eq!(names(&family).as_deref(), Some("d2"));
    }
}
