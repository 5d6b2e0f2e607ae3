//! What a shard knows of every Application, its own or not. Each shard pays this for the whole fleet, so it is small.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use argosy_kubernetes::control::{AppHeader, Config};
use argosy_model::application::{AppKey, Destination};

use crate::cluster::version_of;

#[derive(Default)]
pub(super) struct Index {
    entries: HashMap<AppKey, Entry>,
    groups: HashSet<Arc<Group>>,
}

pub(super) struct Entry {
    pub(super) uid: Box<str>,
    pub(super) version: u64,
    pub(super) executor: Option<Box<str>>,
    pub(super) group: Arc<Group>,
}

/// What many Applications have in common.
#[derive(Eq, Hash, PartialEq)]
pub(super) struct Group {
    pub(super) project: String,
    server: String,
    cluster_name: String,
    skip_reconcile: bool,
}

impl Group {
    /// Without its namespace.
    pub(super) fn destination(&self) -> Destination {
        Destination { server: self.server.clone(), name: self.cluster_name.clone(), ..Destination::default() }
    }

    /// `None` unless Argosy may act for this member of the group.
    pub(super) fn cluster_key<'a>(&self, key: &AppKey, config: &'a Config) -> Option<&'a str> {
        config.managed_cluster_key(key, &self.destination(), self.skip_reconcile)
    }
}

impl Index {
    pub(super) fn get(&self, key: &AppKey) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&AppKey, &Entry)> {
        self.entries.iter()
    }

    /// Returns the entry that it replaces.
    pub(super) fn insert(&mut self, header: &AppHeader) -> Option<Entry> {
        let group = Group {
            project: header.project.clone(),
            server: header.destination.server.clone(),
            cluster_name: header.destination.name.clone(),
            skip_reconcile: header.skip_reconcile,
        };
        let group = self.groups.get(&group).cloned().unwrap_or_else(|| Arc::new(group));
        self.groups.insert(group.clone());
        let entry = Entry {
            uid: header.uid.as_str().into(),
            version: version_of(&header.resource_version),
            executor: header.executor.as_deref().map(Box::from),
            group,
        };
        self.entries.insert(header.key.clone(), entry).inspect(|old| self.leave(&old.group))
    }

    pub(super) fn remove(&mut self, key: &AppKey) -> Option<Entry> {
        self.entries.remove(key).inspect(|old| self.leave(&old.group))
    }

    /// The last member holds one reference, and the set the other.
    fn leave(&mut self, group: &Arc<Group>) {
        if Arc::strong_count(group) == 2 {
            self.groups.remove(group);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_latest_of_each_application_and_only_the_groups_in_use() {
        let (mut random, mut index, mut expected) = (fastrand::Rng::with_seed(7), Index::default(), HashMap::new());
        for version in 1..2000 {
            let key = AppKey { namespace: "argocd".into(), name: random.u8(..8).to_string() };
            if random.u8(..3) == 0 {
                assert_eq!(index.remove(&key).is_some(), expected.remove(&key).is_some());
            } else {
                let (project, resource_version) = (random.u8(..5).to_string(), version.to_string());
                expected.insert(key.clone(), (project.clone(), version));
                index.insert(&AppHeader { key, project, resource_version, ..AppHeader::default() });
            }
            let known = index.iter().map(|(key, entry)| (key.clone(), (entry.group.project.clone(), entry.version)));
            assert_eq!(known.collect::<HashMap<_, _>>(), expected);
            let projects: HashSet<_> = expected.values().map(|(project, _)| project).collect();
            assert_eq!(index.groups.len(), projects.len());
        }
    }
}
