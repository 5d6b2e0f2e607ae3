//! Which kinds a server serves.

mod fetch;
mod interner;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;

pub use fetch::{discover, server_version};
use http::HeaderValue;

use crate::{Resource, resource::api_version};

/// What a server served at one moment. Clusters share the groups that they have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Discovery {
    version: String,
    /// From `/api`.
    core: Catalog,
    /// From `/apis`.
    named: Catalog,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Served(Resource),
    Absent,
    /// The group's own server does not answer, and the kind is not among those last known.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Catalog {
    etag: Option<HeaderValue>,
    /// Sorted by name.
    groups: Box<[Arc<Group>]>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Group {
    name: Box<str>,
    /// The preferred one first.
    versions: Box<[Version]>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Version {
    name: Box<str>,
    stale: bool,
    /// Sorted by name.
    kinds: Box<[Kind]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Kind {
    name: Box<str>,
    plural: Box<str>,
    namespaced: bool,
    listable: bool,
    watchable: bool,
}

impl Discovery {
    /// As Argo CD gives it to Helm: `v1.34.1`, with no vendor's suffix.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn lookup(&self, group: &str, version: &str, kind: &str) -> Lookup {
        self.find(group, kind, |candidate| *candidate.name == *version)
    }

    /// The kind at the most preferred version that has it.
    pub fn preferred(&self, group: &str, kind: &str) -> Lookup {
        self.find(group, kind, |_| true)
    }

    /// Each kind once, at its most preferred version.
    pub fn preferred_resources(&self) -> Vec<Resource> {
        let groups = self.core.groups.iter().chain(&self.named.groups);
        let kinds = groups.flat_map(|group| {
            group.versions.iter().flat_map(|version| &version.kinds).map(|kind| (&group.name, &kind.name))
        });
        let served =
            kinds.collect::<std::collections::BTreeSet<_>>().into_iter().filter_map(|(group, kind)| {
                match self.preferred(group, kind) {
                    Lookup::Served(resource) => Some(resource),
                    Lookup::Absent | Lookup::Unknown => None,
                }
            });
        served.collect()
    }

    /// As Argo CD gives them to Helm: `apps/v1` and `apps/v1/Deployment`, sorted, for all that can be watched.
    pub fn api_versions(&self) -> Vec<String> {
        let mut all = Vec::new();
        for group in self.core.groups.iter().chain(&self.named.groups) {
            for version in &group.versions {
                let prefix = api_version(&group.name, &version.name);
                let before = all.len();
                let kinds = version.kinds.iter().filter(|kind| kind.listable && kind.watchable);
                all.extend(kinds.map(|kind| format!("{prefix}/{}", kind.name)));
                if all.len() > before {
                    all.push(prefix);
                }
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    fn find(&self, group: &str, kind: &str, wanted: impl Fn(&Version) -> bool) -> Lookup {
        let catalog = if group.is_empty() { &self.core } else { &self.named };
        let mut otherwise = Lookup::Absent;
        for version in catalog.versions(group).iter().filter(|version| wanted(version)) {
            if let Ok(index) = version.kinds.binary_search_by(|candidate| (*candidate.name).cmp(kind)) {
                let Kind { plural, namespaced, listable, watchable, .. } = &version.kinds[index];
                let resource = Resource::new(group, &version.name, kind, plural, *namespaced);
                return Lookup::Served(Resource { listable: *listable, watchable: *watchable, ..resource });
            }
            if version.stale {
                otherwise = Lookup::Unknown;
            }
        }
        otherwise
    }
}

impl Catalog {
    /// A stale version keeps the kinds that it had in `previous`.
    fn new(etag: Option<HeaderValue>, mut groups: Vec<Group>, previous: Option<&Self>) -> Self {
        static GROUPS: interner::Interner<Group> = interner::Interner::new();

        for group in &mut groups {
            let known = previous.map_or(&[][..], |previous| previous.versions(&group.name));
            for version in &mut group.versions {
                if version.stale
                    && version.kinds.is_empty()
                    && let Some(known) = known.iter().find(|known| known.name == version.name)
                {
                    version.kinds = known.kinds.clone();
                }
                version.kinds.sort_by(|a, b| a.name.cmp(&b.name));
            }
        }
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        Self { etag, groups: groups.into_iter().map(|group| GROUPS.intern(group)).collect() }
    }

    fn versions(&self, group: &str) -> &[Version] {
        let found = self.groups.binary_search_by(|candidate| (*candidate.name).cmp(group));
        found.map_or(&[], |index| &self.groups[index].versions)
    }
}
