//! One application's subscription to a cluster, for one set of manifests.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use argosy_engine::desired::{Desired, Manifest, reaches};
use argosy_engine::diff::{Verdict, is_confirmed};
use argosy_engine::digest::Digest;
use argosy_engine::live::{Object, Observation};
use argosy_engine::tracking::Header;
use argosy_engine::write::Write;
use argosy_kubernetes::{Client, Discovery, Error, ErrorKind, Lookup};
use argosy_model::cluster;
use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::Settings;
use argosy_model::status::ResourceStatus;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::catalog::Interest;
use super::feed::{Feed, Scope, unreadable};
use super::store::{Entry, Name, Seen, name_of};
use super::{Cluster, writer};
use crate::inbox::Inbox;
use crate::queue::aside;
use crate::trouble::Trouble;

/// Dry-runs cost the server as much as writes.
const READS_AT_ONCE: usize = 8;

/// What a view should cover.
pub(crate) struct Aim<'a> {
    pub(crate) desired: &'a Desired,
    /// The kinds of hooks are only followed while hooks may run, or while some are left over.
    pub(crate) with_hooks: bool,
    /// Objects that the status names, with their versions. They say where to look, and prove nothing.
    pub(crate) hints: &'a [(ResourceKey, String)],
    pub(crate) uses_capabilities: bool,
    pub(crate) discovery: &'a Discovery,
    pub(crate) registration: &'a cluster::Cluster,
    pub(crate) settings: &'a Settings,
    pub(crate) permits: &'a (dyn Fn(&ResourceKey) -> bool + Sync),
}

#[derive(Clone, Copy)]
pub(crate) struct Effort<'a> {
    /// List anew the kinds that have no watch.
    pub(crate) fresh: bool,
    /// Resolve doubts by dry-runs, as this client.
    pub(crate) probing: Option<&'a Client>,
}

/// Why dry-runs failed, by the manifest's digest.
type Refusals = Mutex<Vec<(Digest, Error)>>;

pub(crate) struct View {
    pub(super) id: u64,
    pub(crate) cluster: Arc<Cluster>,
    pub(super) instance: Arc<str>,
    inbox: Arc<Inbox>,
    pub(super) feeds: BTreeMap<Arc<Scope>, Arc<Feed>>,
    /// A shard keeps none.
    refusals: Option<Box<Refusals>>,
}

impl View {
    pub(crate) fn new(cluster: Arc<Cluster>, instance: &str, inbox: Arc<Inbox>) -> Self {
        static VIEWS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: VIEWS.fetch_add(1, Ordering::Relaxed),
            cluster,
            instance: instance.into(),
            inbox,
            feeds: BTreeMap::new(),
            refusals: None,
        }
    }

    pub(crate) fn noting_refusals(mut self) -> Self {
        self.refusals = Some(Box::default());
        self
    }

    pub(crate) fn refusal(&self, manifest: &Manifest) -> Option<Error> {
        let refusals = self.refusals.as_ref()?.lock();
        refusals.iter().find(|(digest, _)| *digest == manifest.digest).map(|(_, error)| error.clone())
    }

    /// Fails unless every object is known to be either present or absent.
    pub(crate) async fn observe(&mut self, aim: &Aim<'_>, effort: Effort<'_>) -> Result<Observation, Trouble> {
        let mut observation = Observation { instance: self.instance.to_string(), ..Observation::default() };
        let subscribed = self.subscribe(aim, &mut observation);
        let awaiting = subscribed.is_err() || !observation.unserved.is_empty();
        let listen = |interest| self.cluster.catalog.listen(self.id, &self.inbox, interest);
        listen(if awaiting { Some(Interest::Awaiting) } else { aim.uses_capabilities.then_some(Interest::Affected) });
        subscribed?;
        let ready = aside(try_join_all(self.feeds.values().map(|feed| feed.ready(effort.fresh)))).await;
        if ready.is_err() && !awaiting {
            listen(Some(Interest::Affected));
        }
        ready?;

        let mut entries = self.read(aim);
        let unclear: Vec<_> = entries.iter().filter(|(_, _, entry)| is_unclear(entry, effort)).collect();
        if !unclear.is_empty() {
            let clarify: Vec<_> =
                unclear.into_iter().map(|(feed, key, entry)| self.clarify(feed, key, entry, effort)).collect();
            stream::iter(clarify).buffer_unordered(READS_AT_ONCE).try_collect::<()>().await?;
            entries = self.read(aim);
        }
        for (feed, key, Entry { manifest, seen, .. }) in entries {
            if matches!(seen, Seen::Unread) {
                return Err(Trouble::away(format!("{key} changed while it was being read"), Instant::now()));
            }
            let object = Object { version: feed.resource().version.clone(), manifest, live: seen.live().cloned() };
            // With two versions of a kind in use, an object shows in both.
            if object.manifest.is_some() || !observation.objects.contains_key(&key) {
                observation.objects.insert(key, object);
            }
        }
        Ok(observation)
    }

    /// Stops following the kinds that were only looked at for objects that have since gone.
    pub(crate) fn narrow(&mut self, resources: &[ResourceStatus]) {
        let is_unused = |Scope { resource, namespace }: &Scope| {
            !resources.iter().any(|each| {
                (&each.group, &each.kind) == (&resource.group, &resource.kind)
                    && namespace.as_ref().is_none_or(|namespace| *namespace == each.namespace)
            })
        };
        for (_, feed) in self.feeds.extract_if(.., |scope, _| is_unused(scope)) {
            feed.store().leave(self.id);
        }
    }

    /// Follows the kinds in use, and adds to `observation` the manifests that no feed covers.
    fn subscribe(&mut self, aim: &Aim, observation: &mut Observation) -> Result<(), Trouble> {
        let mut scopes: BTreeMap<Scope, Vec<&Arc<Manifest>>> = BTreeMap::new();
        let hinted: HashSet<_> = aim.hints.iter().map(|(key, _)| key.group_kind()).collect();
        let mut versions = BTreeMap::<GroupKind, &str>::new();
        for manifest in &aim.desired.manifests {
            let kind = manifest.key.group_kind();
            let is_followed = manifest.forbidden.is_none()
                && (!manifest.is_hook() || aim.with_hooks && manifest.can_run() || hinted.contains(&kind));
            let scope = if is_followed { scope(aim, &manifest.key, Some(&manifest.version))? } else { None };
            let is_named = !manifest.key.name.is_empty();
            match scope {
                Some(scope) => scopes.entry(scope).or_default().extend(is_named.then_some(manifest)),
                None => {
                    observation.unserved.extend(is_followed.then(|| (kind.clone(), manifest.version.clone())));
                    let object =
                        Object { version: manifest.version.clone(), manifest: Some(manifest.clone()), live: None };
                    observation.objects.extend(is_named.then(|| (manifest.key.clone(), object)));
                    continue;
                }
            }
            versions.insert(kind, &manifest.version);
        }

        let mut places = BTreeSet::new();
        for (key, version) in aim.hints {
            let is_open = || {
                reaches(aim.registration, &key.namespace)
                    && !aim.settings.is_excluded(&key.group, &key.kind, &aim.registration.server)
                    && (aim.permits)(key)
            };
            let place = (&key.group, &key.kind, &key.namespace);
            if !places.contains(&place) && is_open() {
                places.insert(place);
                let version = *versions.entry(key.group_kind()).or_insert(version);
                let found =
                    scope(aim, key, Some(version))?.map_or_else(|| scope(aim, key, None), |scope| Ok(Some(scope)))?;
                if let Some(scope) = found {
                    scopes.entry(scope).or_default();
                }
            }
        }

        for (_, feed) in self.feeds.extract_if(.., |scope, _| !scopes.contains_key(&**scope)) {
            feed.store().leave(self.id);
        }
        for (scope, manifests) in scopes {
            let feed = self.feeds.get(&scope).cloned().unwrap_or_else(|| self.cluster.feed(&scope));
            let feed = self.feeds.entry(feed.scope().clone()).or_insert(feed);
            feed.store().aim(self.id, &self.instance, &self.inbox, &manifests);
            feed.weigh();
        }
        Ok(())
    }

    fn read(&self, aim: &Aim) -> Vec<(&Feed, ResourceKey, Entry)> {
        let mut entries = Vec::new();
        for feed in self.feeds.values() {
            let mut store = feed.store();
            let read = store.read(self.id);
            entries.extend(read.into_iter().map(|(name, entry)| (&**feed, store.key(&name), entry)));
        }
        entries.retain(|(_, key, entry)| entry.manifest.is_some() || (aim.permits)(key));
        entries
    }

    /// Reads an object whole, and asks the server if that does not settle it.
    async fn clarify(&self, feed: &Feed, key: &ResourceKey, entry: &Entry, effort: Effort<'_>) -> Result<(), Trouble> {
        let failed = |error: Error| Trouble::of_cluster(&format!("compare {key}"), &error);
        let name = name_of(&key.namespace, &key.name);
        // Another write between the read and the dry-run would show as a difference.
        for last_try in [false, false, true] {
            let Some(object) = self.fetch(feed, key).await.map_err(failed)? else { return Ok(()) };
            let live = feed.store().entry(self.id, &name).and_then(|entry| entry.seen.live().cloned());
            let (Some(client), Some(manifest), Some(live)) = (effort.probing, &entry.manifest, live) else { break };
            let Verdict::InDoubt(drift) = &live.verdict else { break };
            let probe = Write::probe(manifest.clone(), Some(live.clone()));
            let (same, accepted) = match writer::dry_run(client, feed.resource(), &probe, Some(&object)).await {
                Ok(result) if version(&result) != version(&object) && !last_try => continue,
                Ok(result) => (is_confirmed(manifest, &object, &result), true),
                Err(error) if error.kind() == ErrorKind::Conflict && !last_try => continue,
                // It is not what git says if git's cannot even be applied. A sync will tell why.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Forbidden | ErrorKind::Conflict) =>
                {
                    self.refusals.iter().for_each(|all| all.lock().push((manifest.digest, error.clone())));
                    (false, false)
                }
                Err(error) => return Err(failed(error)),
            };
            let verdict = if same { Verdict::Same } else { Verdict::Differs(drift.clone()) };
            feed.store().settle(&name, manifest, &live, &verdict, accepted);
            break;
        }
        Ok(())
    }

    /// Reads an object, and lets the store learn from it.
    pub(super) async fn fetch(&self, feed: &Feed, key: &ResourceKey) -> Result<Option<Value>, Error> {
        let name = name_of(&key.namespace, &key.name);
        let before = self.version(feed, &name);
        let Some(json) = self.cluster.client.get(feed.resource(), namespace(key), &key.name).await? else {
            feed.store().missing(self.id, &name, before);
            return Ok(None);
        };
        absorb(feed, &json).map(|(_, object)| Some(object))
    }

    pub(super) fn version(&self, feed: &Feed, name: &Name) -> u64 {
        feed.store().entry(self.id, name).map_or(0, |entry| entry.version)
    }

    pub(super) fn feed(&self, key: &ResourceKey, version: &str) -> Option<&Feed> {
        let covers = |Scope { resource, namespace }: &Scope| {
            key.is(&resource.group, &resource.kind)
                && resource.version == version
                && namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
        };
        self.feeds.iter().find(|(scope, _)| covers(scope)).map(|(_, feed)| &**feed)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.cluster.catalog.listen(self.id, &self.inbox, None);
        self.feeds.values().for_each(|feed| feed.store().leave(self.id));
    }
}

/// Lets the store learn from an answer, and returns that parsed.
pub(super) fn absorb(feed: &Feed, json: &[u8]) -> Result<(Header, Value), Error> {
    let header = Header::parse(json).map_err(unreadable)?;
    feed.store().answered(&header, json).map_err(unreadable)?;
    Ok((header, serde_json::from_slice(json).map_err(unreadable)?))
}

pub(super) fn namespace(key: &ResourceKey) -> Option<&str> {
    Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty())
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}

fn is_unclear(entry: &Entry, effort: Effort) -> bool {
    match &entry.seen {
        Seen::Unread => true,
        Seen::Absent => false,
        Seen::Present(live) => {
            effort.probing.is_some() && entry.manifest.is_some() && matches!(live.verdict, Verdict::InDoubt(_))
        }
    }
}

/// Where an object is followed, at a version or at the preferred one. `None` if the cluster does not serve it.
fn scope(aim: &Aim, key: &ResourceKey, version: Option<&str>) -> Result<Option<Scope>, Trouble> {
    let found = match version {
        Some(version) => aim.discovery.lookup(&key.group, version, &key.kind),
        None => aim.discovery.preferred(&key.group, &key.kind),
    };
    match found {
        Lookup::Served(resource) if !resource.listable => {
            Err(Trouble::lasting(format!("{key} cannot be managed, since its kind cannot be listed")))
        }
        Lookup::Served(resource) => {
            let confined = resource.namespaced && !aim.registration.namespaces.is_empty();
            Ok(Some(Scope { resource, namespace: confined.then(|| key.namespace.clone()) }))
        }
        Lookup::Absent => Ok(None),
        Lookup::Unknown => {
            Err(Trouble::away(format!("The API of {} does not answer", key.group_kind()), Instant::now()))
        }
    }
}
