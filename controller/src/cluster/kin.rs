//! Follows the objects that may descend from one application's, for as long as its resource tree is looked at.
//!
//! What Kubernetes' own controllers make is known beforehand. What a custom resource's controller makes is found by
//! sweeps over the metadata of all kinds, and is then followed too.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use argosy_engine::argocd::{Node, usual_children};
use argosy_engine::desired::reaches;
use argosy_kubernetes::{Discovery, Lookup};
use futures::future::join_all;

use super::Cluster;
use super::feed::{Feed, Scope};
use super::onlookers::{Sweep, Sweeps};
use crate::trouble::Trouble;

/// Between sweeps while a custom resource is new. It doubles up to `pollInterval`.
const FIRST_PAUSE: Duration = Duration::from_secs(4);
/// A sweep this young will do for a requested refresh.
const RECENT: Duration = Duration::from_millis(200);
/// The pause after a sweep is at least so many times as long as the sweep.
const REST: u32 = 10;

pub(crate) struct Kin {
    cluster: Arc<Cluster>,
    /// Each with whether it can be read. A kind that is forbidden is left out of the tree.
    feeds: BTreeMap<Scope, (Arc<Feed>, bool)>,
    swept: BTreeMap<String, (Arc<Sweeps>, Option<Arc<Sweep>>)>,
    custom_uids: HashSet<String>,
    pause: Duration,
    changes: u64,
}

impl Kin {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Self {
        let (feeds, swept, custom_uids) = Default::default();
        Self { cluster, feeds, swept, custom_uids, pause: FIRST_PAUSE, changes: 0 }
    }

    /// Makes ready to find the children of `node`. A cluster-scoped one may have them in `home`.
    pub(crate) fn expect_children(&mut self, discovery: &Discovery, node: &Node, home: &str) {
        let key = node.key();
        for (group, kind) in usual_children(&key) {
            self.follow(discovery, group, kind, &key.namespace);
        }
        if node.is_custom() && self.custom_uids.insert(node.uid().to_owned()) {
            self.pause = FIRST_PAUSE;
            self.survey(&key.namespace);
            self.survey(if key.namespace.is_empty() { home } else { &key.namespace });
        }
    }

    pub(crate) fn follow(&mut self, discovery: &Discovery, group: &str, kind: &str, namespace: &str) {
        let Lookup::Served(resource) = discovery.preferred(group, kind) else { return };
        let scope = Scope { namespace: resource.namespaced.then(|| namespace.to_owned()), resource };
        if !self.feeds.contains_key(&scope) && self.reaches(namespace) && !self.cluster.is_excluded(&scope.resource) {
            self.feeds.insert(scope.clone(), (self.cluster.sketching_feed(&scope), false));
            self.changes += 1;
        }
    }

    /// Takes in all that is in a namespace.
    pub(crate) fn survey(&mut self, namespace: &str) {
        if !self.swept.contains_key(namespace) && self.reaches(namespace) {
            self.swept.insert(namespace.to_owned(), (self.cluster.onlookers.sweeps(namespace), None));
            self.changes += 1;
        }
    }

    /// How many kinds and namespaces it covers.
    pub(crate) fn breadth(&self) -> usize {
        self.feeds.len() + self.swept.len()
    }

    /// Waits until [`Self::nodes`] is complete. With `fresh`, what has no watch is read anew.
    pub(crate) async fn catch_up(&mut self, fresh: bool) -> Result<(), Trouble> {
        let outcomes = join_all(self.feeds.values().map(|(feed, _)| feed.ready(fresh))).await;
        for ((_, is_readable), outcome) in self.feeds.values_mut().zip(outcomes) {
            let readable = outcome.is_ok();
            outcome.or_else(|trouble| if trouble.away_since.is_some() { Err(trouble) } else { Ok(()) })?;
            self.changes += u64::from(std::mem::replace(is_readable, readable) != readable);
        }
        let pause = self.pause.min(self.cluster.config.borrow().settings.watch_limits.poll_interval);
        for (namespace, (sweeps, known)) in &mut self.swept {
            let mut latest = sweeps.lock().await;
            let is_due =
                |sweep: &Arc<Sweep>| sweep.began.elapsed() > if fresh { RECENT } else { pause.max(sweep.took * REST) };
            if latest.as_ref().is_none_or(is_due) {
                let sweep = self.cluster.sweep(namespace).await;
                *latest = Some(Arc::new(sweep.map_err(|error| Trouble::of_cluster("reach the cluster", &error))?));
                self.pause = if known.is_some() { pause * 2 } else { pause };
            }
            self.changes += u64::from(known.as_ref().map(|it| it.began) != latest.as_ref().map(|it| it.began));
            known.clone_from(&latest);
        }
        Ok(())
    }

    /// Grows whenever [`Self::nodes`] may have changed.
    pub(crate) fn changes(&self) -> u64 {
        let of_feeds = self.feeds.values().filter_map(|(feed, _)| Some(feed.store().sketches.as_ref()?.changes));
        self.changes + of_feeds.sum::<u64>()
    }

    pub(crate) fn nodes(&self) -> Vec<Arc<Node>> {
        let (mut nodes, mut followed) = (Vec::new(), HashSet::new());
        for (Scope { resource, namespace }, (feed, _)) in self.feeds.iter().filter(|(_, (_, is_readable))| *is_readable)
        {
            nodes.extend(feed.store().sketches.iter().flat_map(|sketches| sketches.nodes()));
            followed.insert((resource.group.clone(), resource.kind.clone(), namespace.clone().unwrap_or_default()));
        }
        let swept = self.swept.values().flat_map(|(_, sweep)| sweep).flat_map(|sweep| &sweep.nodes);
        let is_followed = |node: &Node| {
            let key = node.key();
            followed.contains(&(key.group, key.kind, key.namespace))
        };
        nodes.extend(swept.filter(|node| !is_followed(node)).cloned());
        nodes
    }

    fn reaches(&self, namespace: &str) -> bool {
        reaches(&self.cluster.registration.lock(), namespace)
    }
}
