//! Finds what descends from an application's objects: Argo CD's `ApplicationTree`.

use std::collections::{BTreeMap, HashMap};

use argosy_model::resource::ResourceKey;
use serde::Serialize;
use serde_json::Value;

use super::node::{Node, Reference, info};
use crate::orphans::Root;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub orphaned_nodes: Vec<Node>,
    pub hosts: Vec<Value>,
}

/// The groups and kinds that an object's controller is known to make, directly or not, in its namespace.
pub fn usual_children(key: &ResourceKey) -> &'static [(&'static str, &'static str)] {
    const POD: (&str, &str) = ("", "Pod");
    const REVISION: (&str, &str) = ("apps", "ControllerRevision");
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") | ("argoproj.io", "Rollout") => &[("apps", "ReplicaSet"), POD],
        ("apps", "StatefulSet") => &[POD, REVISION, ("", "PersistentVolumeClaim")],
        ("apps", "DaemonSet") => &[POD, REVISION],
        ("batch", "CronJob") => &[("batch", "Job"), POD],
        ("apps", "ReplicaSet") | ("", "ReplicationController") | ("batch", "Job") | ("argoproj.io", "Workflow") => {
            &[POD]
        }
        ("", "Service") => &[("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")],
        _ => &[],
    }
}

/// Objects that may or may not be an application's.
pub struct Pool<'a> {
    nodes: Vec<&'a Node>,
    /// By a parent's kind and name, since not every reference has a UID.
    children: HashMap<(&'a str, &'a str), Vec<&'a Node>>,
    /// Claims, by their names without the ordinal.
    claims: HashMap<&'a str, Vec<&'a Node>>,
}

impl<'a> Pool<'a> {
    pub fn new(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut pool = Self { nodes: nodes.into_iter().collect(), children: HashMap::new(), claims: HashMap::new() };
        for &node in &pool.nodes {
            for parent in &node.parent_refs {
                pool.children.entry((&parent.kind, &parent.name)).or_default().push(node);
            }
            if let Some(prefix) = claim_prefix(node) {
                pool.claims.entry(prefix).or_default().push(node);
            }
        }
        pool
    }

    /// Those of a namespace that nothing owns.
    pub fn roots(&self, namespace: &str) -> Vec<Root> {
        self.nodes
            .iter()
            .filter(|node| node.reference.namespace == namespace)
            .filter_map(|node| node.root.clone())
            .collect()
    }

    pub fn select(&self, is_wanted: impl Fn(&ResourceKey) -> bool) -> Vec<&'a Node> {
        self.nodes.iter().copied().filter(|node| is_wanted(&node.key())).collect()
    }

    /// `roots` and all that descends from them through objects that are `permitted`, in the order of their keys.
    pub fn family(
        &self,
        roots: Vec<&'a Node>,
        permitted: impl Fn(&ResourceKey) -> bool,
        shown_labels: &[String],
    ) -> Vec<Node> {
        let mut family: BTreeMap<_, _> = roots.iter().map(|&root| (root.key(), root.clone())).collect();
        let mut unvisited = roots;
        while let Some(parent) = unvisited.pop() {
            for child in self.children_of(parent).filter(|child| permitted(&child.key())) {
                let member = family.entry(child.key()).or_insert_with(|| {
                    unvisited.push(child);
                    child.clone()
                });
                // The web UI joins nodes by UID, and needs a cluster-scoped parent to have no namespace.
                member.parent_refs.retain(|other| !names(other, &parent.reference));
                member.parent_refs.push(parent.reference.clone());
            }
        }
        let finish = |mut node: Node| {
            node.parent_refs.sort();
            node.info.extend(shown_labels.iter().filter_map(|name| Some(info(name, node.labels.get(name)?))));
            node
        };
        family.into_values().map(finish).collect()
    }

    fn children_of(&self, parent: &'a Node) -> impl Iterator<Item = &'a Node> {
        let own = &parent.reference;
        let named = self.children.get(&(own.kind.as_str(), own.name.as_str())).into_iter().flatten();
        let owned = named.filter(move |child| child.parent_refs.iter().any(|reference| names(reference, own)));
        let claims = parent.claim_prefixes.iter().filter_map(|prefix| self.claims.get(prefix.as_str())).flatten();
        // An owner reference cannot cross namespaces, or anyone could put an object into another's tree.
        let is_near = move |child: &&Node| own.namespace.is_empty() || child.reference.namespace == own.namespace;
        owned.chain(claims).copied().filter(is_near).filter(move |_| !own.uid.is_empty())
    }
}

fn names(reference: &Reference, object: &Reference) -> bool {
    (&reference.group, &reference.kind, &reference.name) == (&object.group, &object.kind, &object.name)
        && (reference.uid.is_empty() || reference.uid == object.uid)
}

/// A StatefulSet names its claims `TEMPLATE-SET-ORDINAL`, and by default does not own them.
fn claim_prefix(node: &Node) -> Option<&str> {
    let Reference { group, kind, name, .. } = &node.reference;
    let (prefix, ordinal) = name.rsplit_once('-')?;
    (group.is_empty() && kind == "PersistentVolumeClaim" && ordinal.parse::<u32>().is_ok()).then_some(prefix)
}
