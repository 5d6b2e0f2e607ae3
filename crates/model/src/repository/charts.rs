//! Finds the Secret for a repository that a chart's dependency names.

use super::address::covers;
use super::{Entry, Repositories, normalize_url};

/// Where a dependency is downloaded from.
#[derive(Debug, PartialEq, Eq)]
pub struct ChartRepository {
    pub url: String,
    /// What to ask [`Repositories::access`] for, since Secrets spell registries in two ways.
    pub registered_as: String,
}

impl Repositories {
    /// `written` is a URL, `@NAME` or `alias:NAME`. `None` if no Secret that `project` may use has that name.
    pub fn chart_repository(&self, written: &str, project: &str) -> Option<ChartRepository> {
        let usable = || self.repositories.values().flatten().filter(|entry| [project, ""].contains(&entry.project()));
        let spelling = |entry: &Entry| entry.get("url").unwrap_or_default().trim().to_owned();
        if let Some(name) = written.strip_prefix('@').or_else(|| written.strip_prefix("alias:")) {
            let named = usable().filter(|entry| entry.get("name") == Some(name));
            let url = spelling(named.min_by_key(|entry| entry.project().is_empty())?);
            return Some(ChartRepository { registered_as: url.clone(), url });
        }
        let wanted = normalize_url(written);
        let registry = wanted.strip_prefix("oci://");
        let spellings = || [wanted.as_str()].into_iter().chain(registry).map(|url| url.trim_end_matches('/'));
        let exact = || usable().find(|entry| spellings().any(|url| url == entry.url.trim_end_matches('/')));
        let templated = || spellings().find(|url| self.template(url).is_some()).map(str::to_owned);
        // As in Argo CD, the Secret of a registry's folder serves what is below it, and that of a chart its folder.
        let related = || {
            let is_related = |entry: &&Entry| spellings().any(|url| covers(&entry.url, url) || covers(url, &entry.url));
            usable().filter(|entry| registry.is_some() && !entry.url.contains('@')).find(is_related)
        };
        let registered_as = exact().map(spelling).or_else(templated).or_else(|| related().map(spelling));
        Some(ChartRepository { url: written.to_owned(), registered_as: registered_as.unwrap_or(written.to_owned()) })
    }
}
