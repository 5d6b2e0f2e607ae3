//! What those who look at a cluster's applications share. None of it exists while nobody looks.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_engine::argocd::{Host, Node};
use argosy_engine::tracking::Header;
use argosy_kubernetes::{Error, Resource, Selector};
use argosy_model::resource::GroupKind;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use super::Cluster;
use super::feed::{Feed, Scope, unreadable};
use super::store::Sketches;

const REQUESTS_AT_ONCE: usize = 8;
/// For a list that is only nice to have. An aggregated API that hangs must not hold up the rest.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Onlookers {
    requests: Semaphore,
    feeds: Mutex<HashMap<Scope, Weak<Feed>>>,
    sweeps: Mutex<HashMap<String, Weak<Sweeps>>>,
}

/// The latest look at the metadata of all kinds in one namespace, or of all cluster-scoped ones.
pub(super) type Sweeps = tokio::sync::Mutex<Option<Arc<Sweep>>>;

pub(super) struct Sweep {
    pub(super) began: Instant,
    pub(super) took: Duration,
    pub(super) nodes: Vec<Arc<Node>>,
}

impl Onlookers {
    pub(super) fn new() -> Self {
        Self { requests: Semaphore::new(REQUESTS_AT_ONCE), feeds: Mutex::default(), sweeps: Mutex::default() }
    }

    /// They have turns of their own, so that no refresh waits for them.
    pub(super) async fn turn(&self) -> SemaphorePermit<'_> {
        self.requests.acquire().await.expect("it is never closed")
    }

    pub(super) fn sweeps(&self, namespace: &str) -> Arc<Sweeps> {
        shared(&self.sweeps, &namespace.to_owned(), Sweeps::default)
    }
}

/// The value that others hold for `key`, or a new one.
pub(super) fn shared<K: Clone + Eq + Hash, V>(
    map: &Mutex<HashMap<K, Weak<V>>>,
    key: &K,
    new: impl FnOnce() -> V,
) -> Arc<V> {
    let mut map = map.lock();
    map.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let value = Arc::new(new());
        map.retain(|_, value| value.strong_count() > 0);
        map.insert(key.clone(), Arc::downgrade(&value));
        value
    })
}

impl Cluster {
    /// It asks the budget for a watch like any feed, with the least claim to one.
    pub(super) fn sketching_feed(&self, scope: &Scope) -> Arc<Feed> {
        shared(&self.onlookers.feeds, scope, || Feed::start(self, scope, Some(Sketches::new(&scope.resource.version))))
    }

    pub(super) fn is_excluded(&self, resource: &Resource) -> bool {
        self.config.borrow().settings.is_excluded(&resource.group, &resource.kind, &self.server)
    }

    /// An empty `namespace` stands for the cluster-scoped kinds. A kind that cannot be listed is left out.
    pub(super) async fn sweep(&self, namespace: &str) -> Result<Sweep, Error> {
        let (began, namespace) = (Instant::now(), Some(namespace).filter(|name| !name.is_empty()));
        let mut resources = self.catalog.current().await?.preferred_resources();
        resources.retain(|each| each.namespaced == namespace.is_some() && each.watchable && !self.is_excluded(each));
        let lists = join_all(resources.iter().map(|resource| self.outlines(resource, namespace))).await;
        Ok(Sweep { began, took: began.elapsed(), nodes: lists.into_iter().flatten().flatten().collect() })
    }

    async fn outlines(&self, resource: &Resource, namespace: Option<&str>) -> Result<Vec<Arc<Node>>, Error> {
        let _turn = self.onlookers.turn().await;
        let (kind, mut nodes) = (GroupKind::new(&resource.group, &resource.kind), Vec::new());
        let mut pages = self.client.list_metadata(resource, namespace, Selector::default());
        while let Ok(Some(page)) = timeout(PATIENCE, pages.next()).await {
            for item in page?.items {
                let header = Header::parse(&item).map_err(unreadable)?;
                let object = serde_json::from_slice(&item).map_err(unreadable)?;
                nodes.push(Arc::new(Node::outline(&self.lens, &kind, &resource.version, &header, &object)));
            }
        }
        Ok(nodes)
    }

    /// `None` for a machine that is gone or may not be read.
    pub(crate) async fn host(&self, name: &str) -> Option<Host> {
        let (nodes, pods) =
            (Resource::new("", "v1", "Node", "nodes", false), Resource::new("", "v1", "Pod", "pods", true));
        if !self.registration.lock().namespaces.is_empty() || self.is_excluded(&nodes) {
            return None;
        }
        let _turn = self.onlookers.turn().await;
        let read = async {
            let mut host = Host::of(&serde_json::from_slice(&self.client.get(&nodes, None, name).await.ok()??).ok()?);
            let mut pages = self.client.list(&pods, None, Selector::fields(format!("spec.nodeName={name}")));
            while let Some(page) = pages.try_next().await.ok()? {
                page.items.iter().flat_map(|item| serde_json::from_slice(item)).for_each(|pod| host.add(&pod));
            }
            Some(host)
        };
        timeout(PATIENCE, read).await.ok()?
    }
}
