//! Grows an application's resource tree from its objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use argosy_engine::argocd::{self, Host, Node, Pool, Tree};
use argosy_engine::{orphans, project};
use argosy_model::resource::ResourceKey;
use futures::future::join_all;
use tokio::time::Instant;

use crate::cluster::Kin;
use crate::inspection::Sight;
use crate::shard::Shard;
use crate::trouble::Trouble;

/// Further machines are shown by name only.
const MOST_HOSTS: usize = 50;

pub(super) struct Kinship {
    kin: Kin,
    /// What [`Kin::changes`] was for the last tree.
    drawn_at: Option<u64>,
    hosts: BTreeMap<String, Host>,
    hosts_read: Instant,
}

impl Kinship {
    pub(super) fn new(sight: &Sight) -> Self {
        let kin = Kin::new(sight.glance.cluster.clone());
        Self { kin, drawn_at: None, hosts: BTreeMap::new(), hosts_read: Instant::now() }
    }

    /// For when the roots have changed.
    pub(super) fn outdate(&mut self) {
        self.drawn_at = None;
    }

    /// `None` if the last tree still stands. With `fresh`, what has no watch is read anew.
    pub(super) async fn tree(
        &mut self,
        shard: &Shard,
        sight: &Sight,
        roots: &[&Node],
        fresh: bool,
    ) -> Result<Option<Tree>, Trouble> {
        self.kin.catch_up(fresh).await?;
        if !self.hosts.is_empty() && self.hosts_read.elapsed() > sight.settings.watch_limits.poll_interval {
            (self.hosts, self.drawn_at) = (BTreeMap::new(), None);
        }
        if self.drawn_at == Some(self.kin.changes()) {
            return Ok(None);
        }
        let discovery = sight.glance.cluster.catalog.current().await;
        let discovery = discovery.map_err(|error| Trouble::of_cluster("reach the cluster", &error))?;
        let own: HashSet<_> = roots.iter().map(|root| root.uid()).collect();
        loop {
            let (changes, breadth) = (self.kin.changes(), self.kin.breadth());
            let mut tree = draw(shard, sight, roots, &self.kin.nodes());
            for node in tree.nodes.iter().filter(|node| !node.uid().is_empty()) {
                self.kin.expect_children(&discovery, node, &sight.namespace);
                let key = node.key();
                // A sweep has only its metadata. CRDs are too large to follow.
                if !own.contains(node.uid()) && !key.is_crd() {
                    self.kin.follow(&discovery, &key.group, &key.kind, &key.namespace);
                }
            }
            if sight.project.spec.orphaned_resources.is_some() && !sight.namespace.is_empty() {
                self.kin.survey(&sight.namespace);
            }
            if self.kin.breadth() == breadth {
                self.read_hosts(sight, &tree.nodes).await;
                tree.hosts = argocd::hosts(&tree.nodes, &self.hosts, &sight.settings.display.host_labels);
                self.drawn_at = Some(changes);
                return Ok(Some(tree));
            }
            self.kin.catch_up(false).await?;
        }
    }

    async fn read_hosts(&mut self, sight: &Sight, nodes: &[Node]) {
        if self.hosts.is_empty() {
            self.hosts_read = Instant::now();
        }
        let names: BTreeSet<_> = nodes.iter().filter_map(Node::host).collect();
        let new = names.into_iter().enumerate().filter(|(_, name)| !self.hosts.contains_key(*name));
        let reads: Vec<_> = new.map(|(index, name)| read_host(sight, name, index < MOST_HOSTS)).collect();
        self.hosts.extend(join_all(reads).await);
    }
}

async fn read_host(sight: &Sight, name: &str, in_full: bool) -> (String, Host) {
    let host = if in_full { sight.glance.cluster.host(name).await } else { None };
    (name.to_owned(), host.unwrap_or_default())
}

fn draw(shard: &Shard, sight: &Sight, roots: &[&Node], others: &[Arc<Node>]) -> Tree {
    let Sight { project, registration, desired, namespace, settings, .. } = sight;
    let pool = Pool::new(others.iter().map(|node| &**node));
    let permitted = |key: &ResourceKey| project::permits_resource(project, registration, key).is_ok();
    let nodes = pool.family(roots.to_vec(), permitted, &settings.display.node_labels);
    if project.spec.orphaned_resources.is_none() || namespace.is_empty() {
        return Tree { nodes, ..Tree::default() };
    }
    let (candidates, own) = (pool.roots(namespace), nodes.iter().map(Node::key).collect::<HashSet<_>>());
    let exists = |instance: &str| shard.instances.lock().contains(instance);
    let found: HashSet<_> = orphans::find(&candidates, project, registration, desired, exists).into_iter().collect();
    let orphans = pool.select(|key| found.contains(key) && !own.contains(key));
    Tree { nodes, orphaned_nodes: pool.family(orphans, permitted, &settings.display.node_labels), hosts: Vec::new() }
}
