//! Every object of a store as a node, for the resource trees that are being looked at.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use argosy_engine::argocd::Node;
use argosy_engine::live::Lens;
use argosy_engine::tracking::Header;
use argosy_model::resource::GroupKind;

pub(in crate::cluster) struct Sketches {
    version: String,
    /// By the hash of the name, each with its `resourceVersion`.
    nodes: HashMap<u64, (String, Arc<Node>)>,
    pub(in crate::cluster) changes: u64,
}

impl Sketches {
    pub(in crate::cluster) fn new(version: &str) -> Self {
        Self { version: version.to_owned(), nodes: HashMap::new(), changes: 0 }
    }

    pub(in crate::cluster) fn nodes(&self) -> impl Iterator<Item = Arc<Node>> {
        self.nodes.values().map(|(_, node)| node.clone())
    }

    pub(super) fn draw(
        &mut self,
        hash: u64,
        lens: &Lens,
        kind: &GroupKind,
        header: &Header,
        json: &[u8],
    ) -> serde_json::Result<()> {
        if self.nodes.get(&hash).is_none_or(|(known, _)| known.is_empty() || *known != header.resource_version) {
            let node = Node::of(lens, kind, &self.version, header, &serde_json::from_slice(json)?);
            self.nodes.insert(hash, (header.resource_version.clone(), Arc::new(node)));
            self.changes += 1;
        }
        Ok(())
    }

    pub(super) fn erase(&mut self, hash: u64) {
        self.changes += u64::from(self.nodes.remove(&hash).is_some());
    }

    pub(super) fn keep(&mut self, listed: &HashSet<u64>) {
        self.changes += self.nodes.extract_if(|hash, _| !listed.contains(hash)).count() as u64;
    }
}
