//! Kinds of objects, and the paths at which they are served.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Error;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A kind as a server serves it at one version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub listable: bool,
    pub watchable: bool,
}

impl Resource {
    /// A kind that is known without discovery, and can be listed and watched.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let [group, version, kind, plural] = [group, version, kind, plural].map(str::to_owned);
        Self { group, version, kind, plural, namespaced, listable: true, watchable: true }
    }

    /// `v1` or `apps/v1`.
    pub fn api_version(&self) -> String {
        api_version(&self.group, &self.version)
    }

    /// With no namespace, the collection spans them all. A cluster-scoped kind ignores the namespace.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> Result<Target, Error> {
        let mut target = Target::group_version(&self.group, &self.version)?;
        if let Some(namespace) = namespace.filter(|namespace| self.namespaced && !namespace.is_empty()) {
            target = target.segment("namespaces")?.segment(namespace)?;
        }
        target.segment(&self.plural)
    }

    /// The collection that holds one object, which for a namespaced kind takes a namespace.
    pub(crate) fn parent(&self, namespace: Option<&str>) -> Result<Target, Error> {
        if self.namespaced && namespace.is_none_or(str::is_empty) {
            return Err(Error::invalid(format!("a {} needs a namespace", self.kind)));
        }
        self.collection(namespace)
    }

    pub(crate) fn object(&self, namespace: Option<&str>, name: &str) -> Result<Target, Error> {
        self.parent(namespace)?.segment(name)
    }
}

/// As kubectl names it: `configmaps`, `deployments.apps`.
impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(formatter, "{}{dot}{}", self.plural, self.group)
    }
}

pub(crate) fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// Narrows a list or a watch. A plain string converts to a label selector, and `None` to everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    labels: Option<String>,
    fields: Option<String>,
}

impl Selector {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), fields: None }
    }

    /// Such as `metadata.name=argocd-cm`.
    pub fn fields(selector: impl Into<String>) -> Self {
        Self { labels: None, fields: Some(selector.into()) }
    }
}

impl From<&str> for Selector {
    fn from(labels: &str) -> Self {
        Self::labels(labels)
    }
}

impl From<Option<&str>> for Selector {
    fn from(labels: Option<&str>) -> Self {
        labels.map(Self::labels).unwrap_or_default()
    }
}

/// A path and its query, in which users' text stays text.
#[derive(Clone, Debug)]
pub(crate) struct Target(String);

impl Target {
    pub(crate) fn fixed(path: &'static str) -> Self {
        Self(path.to_owned())
    }

    pub(crate) fn group_version(group: &str, version: &str) -> Result<Self, Error> {
        if group.is_empty() { Self::fixed("/api") } else { Self::fixed("/apis").segment(group)? }.segment(version)
    }

    /// The server decodes before it routes, so encoding cannot make these safe: deleting the name "" would delete
    /// the whole collection.
    pub(crate) fn segment(mut self, name: &str) -> Result<Self, Error> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Err(Error::invalid(format!("{name:?} is not a valid name")));
        }
        self.0.push('/');
        self.0.extend(utf8_percent_encode(name, RESERVED));
        Ok(self)
    }

    /// Adds a query parameter, if it has a value.
    pub(crate) fn with<'a>(mut self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
        if let Some(value) = value.into().filter(|value| !value.is_empty()) {
            self.0.push(if self.0.contains('?') { '&' } else { '?' });
            self.0.extend([name, "="]);
            self.0.extend(utf8_percent_encode(value, RESERVED));
        }
        self
    }

    pub(crate) fn selecting(self, selector: &Selector) -> Self {
        self.with("labelSelector", selector.labels.as_deref()).with("fieldSelector", selector.fields.as_deref())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_parameters_stay_text() {
        let roles = Resource::new("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", false);
        let target =
            roles.object(Some("ignored"), "a:b?c#d é").unwrap().with("x", "1&y=2").with("z", None).with("w", "3");
        assert_eq!(
            target.as_str(),
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab%3Fc%23d%20%C3%A9?x=1%26y%3D2&w=3"
        );
    }

    #[test]
    fn a_name_cannot_reach_another_path() {
        let maps = Resource::new("", "v1", "ConfigMap", "configmaps", true);
        assert_eq!(maps.object(Some("n"), "a").unwrap().as_str(), "/api/v1/namespaces/n/configmaps/a");
        assert_eq!(maps.collection(None).unwrap().as_str(), "/api/v1/configmaps");
        assert!(maps.object(None, "a").is_err());
        for bad in ["", ".", "..", "a/status", "a%2Fb"] {
            assert!(maps.object(Some("n"), bad).is_err() && maps.object(Some(bad), "a").is_err(), "{bad:?}");
        }
    }
}
