//! Fetches what a plan needs from other places than its source.
//!
//! A branch, a version range or a URL is looked up once for each revision of the source, as in Argo CD.

use std::sync::Arc;
use std::time::Duration;

use argosy_model::versions::is_version;
use argosy_proto::repo::{RenderRequest, Repository};
use url::Url;

use crate::cache::Refresh;
use crate::download::{self, Chart, Downloads};
use crate::failure::{Failure, Result};
use crate::git::{Freshness, Repositories};
use crate::plan::Need;
use crate::tree::Snapshot;

const PINS: u64 = 100_000;
const PIN_AGE: Duration = Duration::from_secs(24 * 3600);

/// The commits and versions that were looked up.
pub(crate) struct Pins(moka::future::Cache<blake3::Hash, String>);

impl Default for Pins {
    fn default() -> Self {
        Self(moka::future::Cache::builder().max_capacity(PINS).time_to_live(PIN_AGE).build())
    }
}

pub(crate) struct Supplier<'a> {
    pub(crate) repositories: &'a Repositories,
    pub(crate) downloads: &'a Downloads,
    pub(crate) pins: &'a Pins,
    pub(crate) request: &'a RenderRequest,
    pub(crate) refresh: Refresh,
    /// One for the whole render, so that its needs share listings.
    pub(crate) freshness: Freshness,
}

impl Supplier<'_> {
    pub(crate) async fn supply(&self, need: &Need) -> Result<Snapshot> {
        match need {
            Need::Chart { repository, name, version, pass_credentials } => {
                if !repository.contains("://") && !repository.starts_with('@') && !repository.starts_with("alias:") {
                    return Err(Failure::invalid(format!("the chart {name}: its repository is no URL and no @NAME")));
                }
                let found = self.request.chart_repositories.get(repository).filter(|found| !found.url.is_empty());
                let repository = found.ok_or_else(|| {
                    Failure::invalid(format!("the chart {name}: no repository Secret has the name in {repository:?}"))
                })?;
                self.chart(Chart { repository, name, version, pass_credentials: *pass_credentials }).await
            }
            Need::File { url } => {
                let repository = Repository { credentials: None, ..self.neighbour(url) };
                self.downloads.file(&repository, &self.occasion(), self.refresh).await
            }
            Need::Base { url, revision } => {
                let repository = self.neighbour(url);
                let remote = self.repositories.remote(&repository).await?;
                let resolve = async { Ok(remote.resolve(revision, "", self.freshness).await?.0.to_string()) };
                remote.snapshot(&self.pinned(&repository, ["", revision], resolve).await?).await
            }
        }
    }

    async fn chart(&self, chart: Chart<'_>) -> Result<Snapshot> {
        if is_version(chart.version) && chart.version.matches('.').count() >= 2 {
            return self.downloads.chart(chart, self.refresh).await;
        }
        let choose = async { Ok(self.downloads.choose(chart, self.freshness).await?.0) };
        let version = self.pinned(chart.repository, [chart.name, chart.version], choose).await?;
        self.downloads.chart(Chart { version: &version, ..chart }, self.refresh).await
    }

    async fn pinned(
        &self,
        repository: &Repository,
        [name, wanted]: [&str; 2],
        look_up: impl Future<Output = Result<String>>,
    ) -> Result<String> {
        let key = download::key(&[&download::scope(repository), name, wanted, &self.occasion()]);
        if self.refresh == Refresh::Hard {
            self.pins.0.invalidate(&key).await;
        }
        self.pins.0.try_get_with(key, Box::pin(look_up)).await.map_err(Arc::unwrap_or_clone)
    }

    fn occasion(&self) -> String {
        let RenderRequest { repository, revision, refs, .. } = self.request;
        let url = repository.as_ref().map_or("", |repository| &repository.url);
        let parts: Vec<_> = [url, revision].into_iter().chain(refs.iter().map(|other| &*other.revision)).collect();
        download::key(&parts).to_string()
    }

    /// Another repository is reached through the source's proxy. Only on the same server does it get more.
    fn neighbour(&self, url: &str) -> Repository {
        let own = self.request.repository.clone().unwrap_or_default();
        match (server(url), server(&own.url)) {
            (Some(one), Some(other)) if one == other => Repository { url: url.to_owned(), r#type: 0, ..own },
            (Some((scheme, ..)), _) if scheme == "ssh" => Repository { url: url.to_owned(), ..Repository::default() },
            _ => Repository { url: url.to_owned(), proxy: own.proxy, no_proxy: own.no_proxy, ..Repository::default() },
        }
    }
}

/// The scheme, host and port of a URL, or of git's `user@host:path`.
fn server(url: &str) -> Option<(String, String, u16)> {
    let url = match url.trim().split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(url.trim()),
        (host, _) => Url::parse(&format!("ssh://{host}")),
    }
    .ok()?;
    Some((url.scheme().to_owned(), url.host_str()?.to_lowercase(), url.port_or_known_default().unwrap_or(22)))
}

#[cfg(test)]
mod tests {
    use super::server;

    #[test]
    fn a_server_is_its_scheme_host_and_port() {
        for (one, other, same) in [
            ("https://git.example/a", "https://me@Git.example:443/b.git", true),
            ("git@git.example:a/b", "ssh://git@git.example:22/c", true),
            ("https://git.example/a", "http://git.example/a", false),
            ("https://git.example/a", "https://git.example:8443/a", false),
            ("https://git.example/a", "https://git.example@other.example/a", false),
            ("git@git.example:a", "git@git.example.other:a", false),
        ] {
            assert_eq!(server(one).unwrap() == server(other).unwrap(), same, "{one} {other}");
        }
    }
}
