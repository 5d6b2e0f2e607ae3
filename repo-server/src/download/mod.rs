//! What comes from outside git: charts, OCI artifacts and single files, each as a snapshot.
//!
//! All that is remembered is remembered for one set of credentials, so nobody gets what they could not download.

mod archive;
mod charts;
mod index;
mod recent;
mod registry;
pub(crate) mod web;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use argosy_model::versions::{Range, is_version};
use argosy_proto::repo::Repository;
use blake3::Hash;
use moka::future::Cache;
use prost::Message;
use reqwest::Method;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use self::archive::{Layout, Unpacked};
use self::charts::ChartRepository;
pub(crate) use self::index::constraint;
use self::recent::Recent;
use self::registry::{Registry, is_digest};
use self::web::Web;
use crate::cache::Refresh;
use crate::failure::{Failure, Result};
use crate::git::Freshness;
use crate::metrics;
use crate::tree::Snapshot;

/// The name of the one file in the snapshot of a URL.
pub(crate) const FILE_NAME: &str = "download";
/// Packed or unpacked.
const ARCHIVE_BYTES: u64 = 1 << 30;
const FILE_BYTES: u64 = argosy_model::yaml::MAX_SIZE as u64;
const STORE_KIB: u64 = 2 << 20;
const STORE_AGE: Duration = Duration::from_secs(24 * 3600);
/// Credentials that nobody has sent for this long leave memory.
const IDLE: Duration = Duration::from_secs(3600);
const LISTINGS: u64 = 10_000;

pub(crate) struct Downloads {
    scratch: PathBuf,
    timeout: Duration,
    chart_repositories: Cache<Hash, Arc<ChartRepository>>,
    registries: Cache<Hash, Arc<Registry>>,
    tags: Cache<Hash, Arc<Recent<Arc<[String]>>>>,
    digests: Cache<Hash, Arc<Recent<Option<String>>>>,
    store: Cache<Hash, Unpacked>,
}

/// One version of a chart.
#[derive(Clone, Copy)]
pub(crate) struct Chart<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) name: &'a str,
    pub(crate) version: &'a str,
    pub(crate) pass_credentials: bool,
}

/// A revision, and when the listing that gave it began, if one was needed.
type Resolved = (String, Option<Instant>);

impl Downloads {
    pub(crate) fn new(scratch: &Path, timeout: Duration) -> Self {
        fn listings<V: Clone + Send + Sync + 'static>() -> Cache<Hash, V> {
            Cache::builder().max_capacity(LISTINGS).time_to_idle(IDLE).build()
        }
        let store = Cache::builder()
            .max_capacity(STORE_KIB)
            .weigher(|_, unpacked: &Unpacked| u32::try_from(unpacked.bytes / 1024 + 4).unwrap_or(u32::MAX))
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_idle(STORE_AGE)
            .build();
        Self {
            scratch: scratch.to_owned(),
            timeout,
            chart_repositories: listings(),
            registries: listings(),
            tags: listings(),
            digests: listings(),
            store,
        }
    }

    /// The version of a chart that a version or range means.
    pub(crate) async fn resolve_chart(&self, chart: Chart<'_>, freshness: Freshness) -> Result<Resolved> {
        if is_version(chart.version) {
            return Ok((chart.version.to_owned(), None));
        }
        if chart.version.is_empty() {
            return Err(Failure::invalid(format!("the chart {} needs a version or a range, such as *", chart.name)));
        }
        let (version, began) = self.choose(chart, freshness).await?;
        Ok((version, Some(began)))
    }

    /// Unlike `resolve_chart`, takes `1.2` for a range, as Helm does in a dependency.
    pub(crate) async fn choose(&self, chart: Chart<'_>, freshness: Freshness) -> Result<(String, Instant)> {
        let Chart { repository, name, version, .. } = chart;
        if !is_registry(repository) {
            let (index, began) = self.chart_repository(repository).await?.index(freshness, &self.scratch).await?;
            return Ok((index.find(name, version)?.version.clone(), began));
        }
        let (tags, began) = self.list_tags(repository, name, freshness).await?;
        let tags = || tags.iter().map(String::as_str);
        let chosen = tags().find(|tag| *tag == version).or_else(|| constraint(version)?.highest(tags()));
        Ok((chosen.ok_or_else(|| index::no_version(name, version))?.to_owned(), began))
    }

    /// The digest of the artifact that a tag, range or digest means.
    pub(crate) async fn resolve_artifact(
        &self,
        repository: &Repository,
        revision: &str,
        freshness: Freshness,
    ) -> Result<Resolved> {
        if is_digest(revision) {
            return Ok((revision.to_owned(), None));
        }
        let missing = || Failure::invalid(format!("unable to resolve '{revision}' to a digest: no tag matches it"));
        let (digest, began) = match (self.digest(repository, revision, freshness).await?, Range::parse(revision)) {
            ((None, _), Some(range)) => {
                let (tags, _) = self.list_tags(repository, "", freshness).await?;
                let tag = range.highest(tags.iter().map(String::as_str)).ok_or_else(missing)?;
                self.digest(repository, tag, freshness).await?
            }
            (found, _) => found,
        };
        Ok((digest.ok_or_else(missing)?, Some(began)))
    }

    /// The chart's own folder is the root.
    pub(crate) async fn chart(&self, chart: Chart<'_>, refresh: Refresh) -> Result<Snapshot> {
        let Chart { repository, name, version, pass_credentials } = chart;
        let download = async {
            if is_registry(repository) {
                return self.pull(repository, name, version).await;
            }
            let charts = self.chart_repository(repository).await?;
            let max_age = if refresh == Refresh::Hard { Duration::ZERO } else { IDLE };
            let (mut index, _) = charts.index(Freshness::within(max_age), &self.scratch).await?;
            if !index.find(name, version).is_ok_and(|release| release.version == version) {
                (index, _) = charts.index(Freshness::within(Duration::ZERO), &self.scratch).await?;
            }
            let release = index.find(name, version)?;
            // Some indexes only point at a registry, which is another repository and gets no credentials.
            if let Some((url, tag)) = release.url.strip_prefix("oci://").and_then(|url| url.rsplit_once(':')) {
                let credentials = repository.credentials.clone().filter(|_| pass_credentials);
                return self.pull(&Repository { url: url.into(), credentials, ..repository.clone() }, "", tag).await;
            }
            let response = charts.package(release, pass_credentials).await?;
            self.unpack(web::save(response, ARCHIVE_BYTES, &self.scratch).await?.0, Layout::Chart).await
        };
        let key = key(&[&scope(repository), "chart", name, version, &pass_credentials.to_string()]);
        let stored = self.stored("chart", key, refresh, download).await;
        stored.map_err(|failure| failure.about(format_args!("the chart {name} {version}")))
    }

    pub(crate) async fn artifact(&self, repository: &Repository, digest: &str) -> Result<Snapshot> {
        let key = key(&[&scope(repository), "artifact", digest]);
        self.stored("artifact", key, Refresh::Normal, self.pull(repository, "", digest)).await
    }

    /// The file at `repository.url`, as [`FILE_NAME`]. It is downloaded once for each `occasion`.
    pub(crate) async fn file(&self, repository: &Repository, occasion: &str, refresh: Refresh) -> Result<Snapshot> {
        let download = async {
            let web = Web::new(&repository.url, repository, self.timeout).await?;
            let response = web.send(Method::GET, &web.url, web::authorized(web.login.as_ref())).await?;
            let content = web::read(web::success(response, &web.url)?, FILE_BYTES).await?;
            let scratch = self.scratch.clone();
            spawn_blocking(move || archive::single(FILE_NAME, &content, &scratch)).await?
        };
        self.stored("file", key(&[&scope(repository), "file", occasion]), refresh, download).await
    }

    async fn stored(
        &self,
        kind: &str,
        key: Hash,
        refresh: Refresh,
        download: impl Future<Output = Result<Unpacked>>,
    ) -> Result<Snapshot> {
        if refresh == Refresh::Hard {
            self.store.invalidate(&key).await;
        }
        let counted = Box::pin(async {
            let outcome = download.await;
            metrics::downloaded(kind, outcome.is_ok());
            outcome
        });
        Ok(self.store.try_get_with(key, counted).await.map_err(Arc::unwrap_or_clone)?.snapshot)
    }

    async fn pull(&self, repository: &Repository, chart: &str, reference: &str) -> Result<Unpacked> {
        let registry = self.registry(repository, chart).await?;
        let layer = registry.layer(reference).await?;
        let layout = if layer.is_chart() || !chart.is_empty() { Layout::Chart } else { Layout::Plain };
        self.unpack(registry.blob(&layer, ARCHIVE_BYTES, &self.scratch).await?, layout).await
    }

    async fn unpack(&self, file: std::fs::File, layout: Layout) -> Result<Unpacked> {
        let scratch = self.scratch.clone();
        spawn_blocking(move || archive::unpack(file, layout, ARCHIVE_BYTES, &scratch)).await?
    }

    async fn list_tags(
        &self,
        repository: &Repository,
        chart: &str,
        freshness: Freshness,
    ) -> Result<(Arc<[String]>, Instant)> {
        let registry = self.registry(repository, chart).await?;
        let recent = self.tags.entry(key(&[&scope(repository), chart])).or_default().await.into_value();
        recent.get(freshness, |_| async { Ok(registry.tags().await?.into()) }).await
    }

    async fn digest(
        &self,
        repository: &Repository,
        tag: &str,
        freshness: Freshness,
    ) -> Result<(Option<String>, Instant)> {
        let registry = self.registry(repository, "").await?;
        let recent = self.digests.entry(key(&[&scope(repository), tag])).or_default().await.into_value();
        recent.get(freshness, |_| registry.digest(tag)).await
    }

    async fn registry(&self, repository: &Repository, chart: &str) -> Result<Arc<Registry>> {
        let connect = async { Registry::new(repository, chart, self.timeout).await.map(Arc::new) };
        self.registries.try_get_with(key(&[&scope(repository), chart]), connect).await.map_err(Arc::unwrap_or_clone)
    }

    async fn chart_repository(&self, repository: &Repository) -> Result<Arc<ChartRepository>> {
        let connect =
            async { Ok(Arc::new(ChartRepository::new(Web::new(&repository.url, repository, self.timeout).await?))) };
        self.chart_repositories.try_get_with(key(&[&scope(repository)]), connect).await.map_err(Arc::unwrap_or_clone)
    }
}

/// An Application writes a registry of charts with no scheme, and a dependency with one.
fn is_registry(repository: &Repository) -> bool {
    repository.url.split_once("://").is_none_or(|(scheme, _)| scheme.trim() == "oci")
}

/// Stands for a repository with its credentials.
pub(crate) fn scope(repository: &Repository) -> String {
    blake3::hash(&repository.encode_to_vec()).to_string()
}

pub(crate) fn key(parts: &[&str]) -> Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize()
}
