//! What is known of the objects of one kind. It does no I/O.
//!
//! News comes from the stream (lists and the watch), which is in order, and from the answers to our own requests,
//! which may be ahead of it or behind it.

mod sketches;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use argosy_engine::desired::Manifest;
use argosy_engine::diff::Verdict;
use argosy_engine::live::{Change, Lens, Live};
use argosy_engine::tracking::Header;
use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::status::HealthCode;
use serde_json::Value;
pub(super) use sketches::Sketches;

use crate::inbox::{Cause, Inbox, ObjectChange};

/// `namespace/name`.
pub(super) type Name = Arc<str>;
type Instance = Arc<str>;

pub(super) fn name_of(namespace: &str, name: &str) -> Name {
    format!("{namespace}/{name}").into()
}

pub(super) struct Store {
    kind: GroupKind,
    lens: Arc<Lens>,
    hasher: RandomState,
    /// Every object, by the hash of its name, with the application that it is marked for.
    existing: HashMap<u64, Option<Instance>>,
    claims: HashMap<Instance, BTreeSet<Name>>,
    viewers: HashMap<u64, Viewer>,
    viewers_by_instance: BTreeSet<(Instance, u64)>,
    entries: BTreeMap<(Name, u64), Entry>,
    /// How far the stream has come.
    position: u64,
    /// Objects of which we know more than the stream has told so far.
    ahead: HashMap<u64, Ahead>,
    /// Only in a store that serves resource trees, and so has no views.
    pub(super) sketches: Option<Sketches>,
}

struct Viewer {
    instance: Instance,
    inbox: Arc<Inbox>,
    names: HashSet<Name>,
}

enum Ahead {
    At(u64),
    /// With the last version that was seen of it.
    Deleted {
        uid: String,
        version: u64,
    },
}

impl Ahead {
    fn outdates(&self, header: &Header) -> bool {
        let other = version_of(&header.resource_version);
        match self {
            Self::At(version) => *version > other,
            Self::Deleted { uid, version } => *uid == header.uid || *version > other,
        }
    }
}

/// One object, as one view sees it.
#[derive(Clone)]
pub(super) struct Entry {
    /// `None` for an object that is only marked as the application's.
    pub(super) manifest: Option<Arc<Manifest>>,
    pub(super) seen: Seen,
    /// The `resourceVersion` of `seen`, or 0.
    pub(super) version: u64,
}

#[derive(Clone)]
pub(super) enum Seen {
    /// It exists, but came by before anyone cared for more than that.
    Unread,
    Absent,
    Present(Arc<Live>),
}

impl Seen {
    pub(super) fn live(&self) -> Option<&Arc<Live>> {
        match self {
            Self::Present(live) => Some(live),
            _ => None,
        }
    }
}

/// The objects that a list has shown so far.
#[derive(Default)]
pub(super) struct Listing(HashSet<u64>);

/// 0 for the version of a server that does not count.
pub(crate) fn version_of(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}

impl Store {
    pub(super) fn new(kind: GroupKind, lens: Arc<Lens>) -> Self {
        Self {
            kind,
            lens,
            hasher: RandomState::new(),
            existing: HashMap::new(),
            claims: HashMap::new(),
            viewers: HashMap::new(),
            viewers_by_instance: BTreeSet::new(),
            entries: BTreeMap::new(),
            position: 0,
            ahead: HashMap::new(),
            sketches: None,
        }
    }

    pub(super) fn key(&self, name: &str) -> ResourceKey {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        ResourceKey::new(&self.kind.group, &self.kind.kind, namespace, name)
    }

    /// How many objects applications care for.
    pub(super) fn weight(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn wake_all(&self) {
        self.viewers.values().for_each(|viewer| viewer.inbox.wake(Cause::Cluster));
    }

    /// Sets the manifests of a view. What is known of an object stays while its manifest does.
    pub(super) fn aim(&mut self, view: u64, instance: &Instance, inbox: &Arc<Inbox>, manifests: &[&Arc<Manifest>]) {
        self.viewers_by_instance.insert((instance.clone(), view));
        let viewer = || Viewer { instance: instance.clone(), inbox: inbox.clone(), names: HashSet::new() };
        let viewer = self.viewers.entry(view).or_insert_with(viewer);
        let mut wanted: HashMap<_, _> = manifests
            .iter()
            .map(|&manifest| (name_of(&manifest.key.namespace, &manifest.key.name), manifest))
            .collect();
        let claims = self.claims.get(instance);
        viewer.names.retain(|name| {
            let place = (name.clone(), view);
            let Some(entry) = self.entries.get_mut(&place) else { return false };
            match (&entry.manifest, wanted.get(name)) {
                (Some(old), Some(new)) if old.digest == new.digest => entry.manifest = wanted.remove(name).cloned(),
                (_, None) if claims.is_some_and(|claims| claims.contains(name)) => entry.manifest = None,
                _ => return self.entries.remove(&place).is_none(),
            }
            true
        });
        for (name, manifest) in wanted {
            self.entries.insert(
                (name.clone(), view),
                Entry { manifest: Some(manifest.clone()), seen: Seen::Unread, version: 0 },
            );
            viewer.names.insert(name);
        }
    }

    pub(super) fn leave(&mut self, view: u64) {
        let Some(viewer) = self.viewers.remove(&view) else { return };
        self.viewers_by_instance.remove(&(viewer.instance, view));
        for name in viewer.names {
            self.entries.remove(&(name, view));
        }
    }

    /// A view's objects. Only call this once a list is complete: before that, nothing is known to be absent.
    pub(super) fn read(&mut self, view: u64) -> Vec<(Name, Entry)> {
        let Some(viewer) = self.viewers.get_mut(&view) else { return Vec::new() };
        for name in self.claims.get(&viewer.instance).into_iter().flatten() {
            if viewer.names.insert(name.clone()) {
                self.entries.insert((name.clone(), view), Entry { manifest: None, seen: Seen::Unread, version: 0 });
            }
        }
        let read = |name: &Name| {
            let entry = self.entries.get_mut(&(name.clone(), view))?;
            if matches!(entry.seen, Seen::Unread) && !self.existing.contains_key(&self.hasher.hash_one(name)) {
                entry.seen = Seen::Absent;
            }
            Some((name.clone(), entry.clone()))
        };
        viewer.names.iter().filter_map(read).collect()
    }

    /// A view's objects as they stand, read or not.
    pub(super) fn peek(&self, view: u64) -> impl Iterator<Item = (ResourceKey, &Entry)> {
        let names = self.viewers.get(&view).into_iter().flat_map(|viewer| &viewer.names);
        names.filter_map(move |name| Some((self.key(name), self.entry(view, name)?)))
    }

    pub(super) fn entry(&self, view: u64, name: &Name) -> Option<&Entry> {
        self.entries.get(&(name.clone(), view))
    }

    /// A list that begins now knows everything that we do.
    pub(super) fn begin_list(&mut self) -> Listing {
        self.ahead.clear();
        Listing::default()
    }

    pub(super) fn listed(&mut self, listing: &mut Listing, json: &[u8]) -> serde_json::Result<()> {
        let header = Header::parse(json)?;
        listing.0.insert(self.hasher.hash_one(name_of(&header.namespace, &header.name)));
        self.streamed(&header, json)
    }

    pub(super) fn end_list(&mut self, listing: &Listing, version: u64) {
        self.position = version;
        self.ahead.retain(|hash, ahead| match ahead {
            Ahead::At(ours) => *ours > version || *ours == 0,
            Ahead::Deleted { .. } => listing.0.contains(hash),
        });
        let is_gone = |hash: &u64| !listing.0.contains(hash) && !self.ahead.contains_key(hash);
        let named = self.entries.keys().map(|(name, _)| name).chain(self.claims.values().flatten());
        let gone: Vec<_> = named.filter(|name| is_gone(&self.hasher.hash_one(name))).cloned().collect();
        for name in gone {
            self.remove(&name, version);
        }
        self.existing.retain(|hash, _| listing.0.contains(hash) || self.ahead.contains_key(hash));
        self.sketches.iter_mut().for_each(|sketches| sketches.keep(&listing.0));
    }

    pub(super) fn watched(&mut self, json: &[u8], deleted: bool) -> serde_json::Result<()> {
        let header = Header::parse(json)?;
        self.position = version_of(&header.resource_version);
        if !deleted {
            return self.streamed(&header, json);
        }
        let name = name_of(&header.namespace, &header.name);
        let hash = self.hasher.hash_one(&name);
        self.sketches.iter_mut().for_each(|sketches| sketches.erase(hash));
        match self.ahead.get(&hash) {
            Some(Ahead::At(ours)) if *ours > self.position => {}
            Some(Ahead::Deleted { uid, .. }) if *uid != header.uid => {}
            _ => {
                self.ahead.remove(&hash);
                self.remove(&name, self.position);
            }
        }
        Ok(())
    }

    fn streamed(&mut self, header: &Header, json: &[u8]) -> serde_json::Result<()> {
        let name = name_of(&header.namespace, &header.name);
        let hash = self.hasher.hash_one(&name);
        if self.ahead.get(&hash).is_some_and(|ahead| ahead.outdates(header)) {
            return Ok(());
        }
        if let Some(sketches) = &mut self.sketches {
            return sketches.draw(hash, &self.lens, &self.kind, header, json);
        }
        self.ahead.remove(&hash);
        self.index(&name, header);
        self.show(&name, header, json, |_| true)
    }

    /// Takes in the server's answer to a request of ours.
    pub(super) fn answered(&mut self, header: &Header, json: &[u8]) -> serde_json::Result<()> {
        let name = name_of(&header.namespace, &header.name);
        let hash = self.hasher.hash_one(&name);
        let version = version_of(&header.resource_version);
        let outdated = self.ahead.get(&hash).is_some_and(|ahead| ahead.outdates(header));
        if outdated || self.entries_of(&name).any(|(_, entry)| entry.version > version) {
            return Ok(());
        }
        if version > self.position || version == 0 {
            self.ahead.insert(hash, Ahead::At(version));
            self.index(&name, header);
        } else if !self.existing.contains_key(&hash) {
            return Ok(());
        }
        self.show(&name, header, json, |entry| entry.version < version || version == 0)
    }

    /// The server has said that the object is gone. `version` is what the view had seen before it asked:
    /// if it has seen another since, that may be the newer news.
    pub(super) fn missing(&mut self, view: u64, name: &Name, version: u64) {
        let Some(entry) = self.entry(view, name).filter(|entry| entry.version == version) else { return };
        if let Some(live) = entry.seen.live() {
            self.ahead.insert(self.hasher.hash_one(name), Ahead::Deleted { uid: live.uid.clone(), version });
        }
        self.remove(name, version);
    }

    /// Remembers what the server has shown, for as long as the object is as in `about`.
    pub(super) fn settle(&mut self, name: &Name, manifest: &Manifest, about: &Live, verdict: &Verdict, accepted: bool) {
        for (_, entry) in self.entries.range_mut((name.clone(), 0)..=(name.clone(), u64::MAX)) {
            if let (Some(own), Seen::Present(live)) = (&entry.manifest, &mut entry.seen)
                && (own.digest, &live.uid, live.projection) == (manifest.digest, &about.uid, about.projection)
                && !matches!(live.verdict, Verdict::Error(_))
            {
                let live = Arc::make_mut(live);
                (live.verdict, live.accepted) = (verdict.clone(), accepted);
            }
        }
    }

    /// An object is by definition what an apply of its manifest has just made it.
    pub(super) fn vouch(&mut self, manifest: &Manifest, header: &Header, object: &Value) {
        let applied = self.lens.record(&self.kind, header, object, Some(manifest), None);
        self.settle(&name_of(&header.namespace, &header.name), manifest, &applied, &Verdict::Same, true);
    }

    fn entries_of(&self, name: &Name) -> impl Iterator<Item = (u64, &Entry)> {
        self.entries.range((name.clone(), 0)..=(name.clone(), u64::MAX)).map(|((_, view), entry)| (*view, entry))
    }

    fn index(&mut self, name: &Name, header: &Header) {
        let hash = self.hasher.hash_one(name);
        let claimant = self.lens.claimant(&self.kind, header);
        if self.existing.get(&hash).is_some_and(|known| known.as_deref() == claimant) {
            return;
        }
        self.unindex(name);
        let instance = claimant.map(|claimant| match self.claims.get_key_value(claimant) {
            Some((shared, _)) => shared.clone(),
            None => claimant.into(),
        });
        self.existing.insert(hash, instance.clone());
        let Some(instance) = instance else { return };
        self.claims.entry(instance.clone()).or_default().insert(name.clone());
        for (_, view) in self.viewers_by_instance.range((instance.clone(), 0)..=(instance, u64::MAX)) {
            if self.viewers.get_mut(view).is_some_and(|viewer| viewer.names.insert(name.clone())) {
                self.entries.insert((name.clone(), *view), Entry { manifest: None, seen: Seen::Absent, version: 0 });
            }
        }
    }

    /// Also ends the entries that stood only for the object's mark.
    fn unindex(&mut self, name: &Name) {
        let Some(Some(instance)) = self.existing.remove(&self.hasher.hash_one(name)) else { return };
        if self.claims.get_mut(&instance).is_some_and(|names| names.remove(name) && names.is_empty()) {
            self.claims.remove(&instance);
        }
        let unwanted = self.entries_of(name).filter(|(_, entry)| entry.manifest.is_none());
        for view in unwanted.map(|(view, _)| view).collect::<Vec<_>>() {
            self.entries.remove(&(name.clone(), view));
            let key = self.key(name);
            if let Some(viewer) = self.viewers.get_mut(&view) {
                viewer.names.remove(name);
                viewer.inbox.wake(Cause::Object(key, ObjectChange::Deleted));
            }
        }
    }

    fn remove(&mut self, name: &Name, version: u64) {
        self.unindex(name);
        self.update(name, version, |_| Some(Seen::Absent));
    }

    fn show(
        &mut self,
        name: &Name,
        header: &Header,
        json: &[u8],
        is_due: impl Fn(&Entry) -> bool,
    ) -> serde_json::Result<()> {
        if !self.entries_of(name).any(|(_, entry)| is_due(entry)) {
            return Ok(());
        }
        let object = serde_json::from_slice(json)?;
        let (lens, kind) = (self.lens.clone(), self.kind.clone());
        self.update(name, version_of(&header.resource_version), |entry| {
            let record = || {
                lens.record(&kind, header, &object, entry.manifest.as_deref(), entry.seen.live().map(|live| &**live))
            };
            is_due(entry).then(|| Seen::Present(Arc::new(record())))
        });
        Ok(())
    }

    /// Wakes only the applications for which something has changed.
    fn update(&mut self, name: &Name, version: u64, seen: impl Fn(&Entry) -> Option<Seen>) {
        let mut changes = Vec::new();
        for ((_, view), entry) in self.entries.range_mut((name.clone(), 0)..=(name.clone(), u64::MAX)) {
            let Some(new) = seen(entry) else { continue };
            // Whoever has not read an object yet is about to.
            if !matches!(entry.seen, Seen::Unread) {
                changes.extend(describe(entry.seen.live(), new.live()).map(|change| (*view, change)));
            }
            (entry.seen, entry.version) = (new, version);
        }
        for (view, change) in changes {
            self.viewers[&view].inbox.wake(Cause::Object(self.key(name), change));
        }
    }
}

fn describe(old: Option<&Arc<Live>>, new: Option<&Arc<Live>>) -> Option<ObjectChange> {
    let code = |live: Option<&Arc<Live>>| live?.health.as_ref().map(|health| health.status);
    Some(match Change::between(old.map(|live| &**live), new.map(|live| &**live))? {
        Change::Created => ObjectChange::Created,
        Change::Deleted => ObjectChange::Deleted,
        Change::Fields => ObjectChange::Fields(match &new?.verdict {
            Verdict::Differs(drift) | Verdict::InDoubt(drift) => Some(drift.clone()),
            Verdict::Same | Verdict::Error(_) => None,
        }),
        Change::Health if code(old) == code(new) && code(new) == Some(HealthCode::Healthy) => ObjectChange::Progress,
        Change::Health if code(old) == code(new) => ObjectChange::HealthMessage,
        Change::Health => ObjectChange::Health,
        Change::Progress => ObjectChange::Progress,
    })
}
